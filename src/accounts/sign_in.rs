//! Checking a password, at a rate that makes guessing hopeless.

use std::time::Duration;

use super::{Accounts, Error, Result, User, digest, password};
use crate::store::sign_ins::Attempts;
use crate::store::{Actor, Origin};

/// How long a failed attempt counts.
pub const WINDOW: Duration = Duration::from_secs(5 * 60);

/// The tightest limit is on the pair, so that a stranger's guesses from one address do not lock the user out.
fn is_too_many(attempts: Attempts) -> bool {
    attempts.same_both > 5 || attempts.same_account > 25 || attempts.same_address > 50
}

impl Accounts {
    pub async fn check_password(&self, name: &str, password: &str, address: &str) -> Result<User> {
        let user = self.store.user(name).await?;
        // The stored spelling, or each way of writing one name would get attempts of its own.
        let account = digest(&user.as_ref().map_or(name, |user| &user.name).to_lowercase());
        let attempts = self.store.note_attempt(&account, address, WINDOW).await?;
        if is_too_many(attempts) {
            self.store.forget_attempt(attempts.id).await?;
            return Err(Error::Throttled);
        }
        let hash = match &user {
            Some(user) if !user.disabled => self.store.password_hash(user.id).await?,
            _ => None,
        };
        match (password::verify(password, hash).await, user) {
            (true, Some(user)) => {
                self.store.forget_attempts(&account, address, WINDOW).await?;
                Ok(user)
            }
            (false, Some(user)) => {
                let actor = Actor { name: user.name, origin: Origin::Dashboard };
                self.log(&actor, "session.refuse", &actor.name, &format!("from {address}")).await?;
                Err(Error::WrongPassword)
            }
            (_, None) => Err(Error::WrongPassword),
        }
    }
}

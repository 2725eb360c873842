//! Checks a password, and records the attempt for the rate limit.

use super::rate_limit::{ATTEMPT_WINDOW, is_too_many};
use super::{Accounts, Error, Result, User, digest, password};
use crate::store::{Actor, Origin};

impl Accounts {
    pub async fn check_password(&self, name: &str, password: &str, address: &str) -> Result<User> {
        let user = self.store.users().get(name).await?;
        // Use the stored spelling of the name. Otherwise each way of writing the same name would get its own limit.
        let account = digest(&user.as_ref().map_or(name, |user| &user.name).to_lowercase());
        let attempts = self.store.sign_ins().record(&account, address, ATTEMPT_WINDOW).await?;
        if is_too_many(attempts) {
            self.store.sign_ins().forget(attempts.id).await?;
            return Err(Error::Throttled);
        }
        let hash = match &user {
            Some(user) if !user.disabled => self.store.users().password_hash(user.id).await?,
            _ => None,
        };
        match (password::verify(password, hash).await, user) {
            (true, Some(user)) => {
                self.store.sign_ins().forget_all(&account, address, ATTEMPT_WINDOW).await?;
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

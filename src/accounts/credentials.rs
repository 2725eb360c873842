use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Accounts, Error, Result, User};
use crate::mysql::Secret;
use crate::store::credentials::{Bearer, CredentialKind};
use crate::store::{Actor, Origin};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const LONGEST_LABEL: usize = 100;
const MOST_TOKEN_DAYS: u32 = 3650;

/// 256 random bits, in hex.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// What is kept of a secret. A fast hash will do, since a random secret cannot be guessed.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Accounts {
    /// Whom a secret stands for, if it is live.
    pub async fn identify(&self, kind: CredentialKind, secret: &Secret) -> Result<Option<Bearer>> {
        Ok(self.store.bearer(kind, &digest(secret.expose())).await?)
    }

    /// For a user who has shown who they are.
    pub async fn start_session(&self, user: &User, address: &str) -> Result<Secret> {
        let (_, secret) = self.issue(CredentialKind::Session, Some(user), address, Some(SESSION_LIFETIME)).await?;
        let actor = Actor { name: user.name.clone(), origin: Origin::Dashboard };
        self.log(&actor, "session.start", &user.name, &format!("from {address}")).await?;
        Ok(secret)
    }

    /// A bearer token that acts as the user, with whatever role they have when it is used.
    pub async fn add_token(&self, actor: &Actor, name: &str, label: &str, days: Option<u32>) -> Result<Secret> {
        let user = self.user(name).await?;
        if user.disabled {
            return Err(Error::Invalid(format!("{} is disabled: enable the user first", user.name)));
        }
        if label.chars().count() > LONGEST_LABEL {
            return Err(Error::Invalid(format!("the label is too long: give at most {LONGEST_LABEL} characters")));
        }
        if let Some(days) = days.filter(|days| !(1..=MOST_TOKEN_DAYS).contains(days)) {
            return Err(Error::Invalid(format!("a token cannot last {days} days: give 1 to {MOST_TOKEN_DAYS}")));
        }
        let lifetime = days.map(|days| Duration::from_secs(24 * 3600) * days);
        let (id, secret) = self.issue(CredentialKind::Token, Some(&user), label, lifetime).await?;
        self.log(actor, "token.add", &user.name, format!("token {id} {label}").trim_end()).await?;
        Ok(secret)
    }

    /// Ends a session or token. With an `owner`, only one of theirs.
    pub async fn revoke(&self, actor: &Actor, id: i64, owner: Option<&User>) -> Result<()> {
        let held = self.store.credentials(owner.map(|user| user.id)).await?;
        let credential = held.into_iter().find(|credential| credential.id == id).ok_or(Error::NoSuchCredential(id))?;
        self.store.remove_credential(id).await?;
        let action = if credential.kind == CredentialKind::Token { "token.revoke" } else { "session.end" };
        self.log(actor, action, &credential.user, &format!("{} {id}", credential.kind)).await
    }

    pub(super) async fn issue(
        &self,
        kind: CredentialKind,
        user: Option<&User>,
        label: &str,
        lifetime: Option<Duration>,
    ) -> Result<(i64, Secret)> {
        // The prefix lets a secret scanner know a token that has leaked.
        let prefix = if kind == CredentialKind::Token { "rowferry_" } else { "" };
        let secret = format!("{prefix}{}", random_secret());
        let id = self.store.add_credential(kind, user.map(|user| user.id), &digest(&secret), label, lifetime).await?;
        Ok((id, Secret::new(secret)))
    }
}

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Accounts, Error, Result, User};
use crate::mysql::Secret;
use crate::store::accounts::{CredentialKind, CredentialOwner};
use crate::store::{Actor, Origin};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_LABEL_LENGTH: usize = 100;
const MAX_TOKEN_DAYS: u32 = 3650;

/// Returns 256 random bits, in hex.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Returns the hash that is stored in place of a secret. A fast hash is enough, because a random secret cannot be
/// guessed.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Accounts {
    /// Returns the owner of a session or token, unless it has expired or been revoked.
    pub async fn identify(&self, kind: CredentialKind, secret: &Secret) -> Result<Option<CredentialOwner>> {
        Ok(self.store.credentials().find_owner(kind, &digest(secret.expose())).await?)
    }

    /// Starts a session for a user who has already been authenticated.
    pub async fn start_session(&self, user: &User, address: &str) -> Result<Secret> {
        let (_, secret) = self.issue(CredentialKind::Session, Some(user), address, Some(SESSION_LIFETIME)).await?;
        let actor = Actor { name: user.name.clone(), origin: Origin::Dashboard };
        self.log(&actor, "session.start", &user.name, &format!("from {address}")).await?;
        Ok(secret)
    }

    /// Creates a bearer token that acts as the user, with the role that the user has at the time of each request.
    pub async fn add_token(&self, actor: &Actor, name: &str, label: &str, days: Option<u32>) -> Result<Secret> {
        let user = self.user(name).await?;
        if user.disabled {
            return Err(Error::Invalid(format!("the user {} is disabled: enable the user first", user.name)));
        }
        if label.chars().count() > MAX_LABEL_LENGTH {
            return Err(Error::Invalid(format!("the label is too long: use at most {MAX_LABEL_LENGTH} characters")));
        }
        if let Some(days) = days.filter(|days| !(1..=MAX_TOKEN_DAYS).contains(days)) {
            return Err(Error::Invalid(format!(
                "a token cannot last {days} days: choose between 1 and {MAX_TOKEN_DAYS} days"
            )));
        }
        let lifetime = days.map(|days| Duration::from_secs(24 * 3600) * days);
        let (id, secret) = self.issue(CredentialKind::Token, Some(&user), label, lifetime).await?;
        self.log(actor, "token.add", &user.name, format!("token {id} {label}").trim_end()).await?;
        Ok(secret)
    }

    /// Revokes a session or token. If `owner` is given, it must belong to that user.
    pub async fn revoke(&self, actor: &Actor, id: i64, owner: Option<&User>) -> Result<()> {
        let credentials = self.store.credentials().list(owner.map(|user| user.id)).await?;
        let credential =
            credentials.into_iter().find(|credential| credential.id == id).ok_or(Error::NoSuchCredential(id))?;
        self.store.credentials().remove(id).await?;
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
        // The prefix lets a secret scanner recognize a leaked token.
        let prefix = if kind == CredentialKind::Token { "rowferry_" } else { "" };
        let secret = format!("{prefix}{}", random_secret());
        let id =
            self.store.credentials().add(kind, user.map(|user| user.id), &digest(&secret), label, lifetime).await?;
        Ok((id, Secret::new(secret)))
    }
}

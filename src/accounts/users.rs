use std::time::Duration;

use strum::VariantArray;

use super::{Accounts, Error, Result, Role, User, digest, password};
use crate::mysql::{self, ErrorClass, Secret};
use crate::store::credentials::CredentialKind;
use crate::store::{Actor, Origin};

const LONGEST_NAME: usize = 64;
const SETUP_LINK_LIFETIME: Duration = Duration::from_secs(24 * 3600);

impl Accounts {
    pub async fn user(&self, name: &str) -> Result<User> {
        self.store.user(name).await?.ok_or_else(|| Error::NoSuchUser(name.to_owned()))
    }

    /// A user without a password can use tokens only.
    pub async fn add_user(&self, actor: &Actor, name: &str, role: Role, password: Option<&str>) -> Result<User> {
        check_name(name)?;
        let hash = match password {
            Some(password) => Some(password::hash(password).await?),
            None => None,
        };
        self.store.add_user(name, role, hash.as_deref()).await.map_err(|error| taken(name, error))?;
        self.log(actor, "user.add", name, &format!("as {role}")).await?;
        self.user(name).await
    }

    pub async fn set_role(&self, actor: &Actor, name: &str, role: Role) -> Result<()> {
        let user = self.user(name).await?;
        self.set_standing(&user, role, user.disabled).await?;
        self.log(actor, "user.role", &user.name, &format!("from {} to {role}", user.role)).await
    }

    /// Disabling also revokes the user's sessions and tokens, for good.
    pub async fn set_disabled(&self, actor: &Actor, name: &str, disabled: bool) -> Result<()> {
        let user = self.user(name).await?;
        self.set_standing(&user, user.role, disabled).await?;
        if disabled {
            self.store.remove_credentials(user.id, None).await?;
        }
        self.log(actor, if disabled { "user.disable" } else { "user.enable" }, &user.name, "").await
    }

    /// Also ends the user's sessions.
    pub async fn set_password(&self, actor: &Actor, name: &str, password: &str) -> Result<()> {
        let user = self.user(name).await?;
        self.store.set_password_hash(user.id, &password::hash(password).await?).await?;
        self.store.remove_credentials(user.id, Some(CredentialKind::Session)).await?;
        self.log(actor, "user.password", &user.name, "").await
    }

    /// The secret of a link that creates the first admin. `None` once there is one.
    pub async fn setup_link(&self) -> Result<Option<Secret>> {
        if self.store.has_admin().await? {
            return Ok(None);
        }
        Ok(Some(self.issue(CredentialKind::Setup, None, "", Some(SETUP_LINK_LIFETIME)).await?.1))
    }

    pub async fn check_setup_link(&self, secret: &str) -> Result<()> {
        if self.store.is_setup_link(&digest(secret)).await? { Ok(()) } else { Err(Error::SpentLink) }
    }

    pub async fn add_first_admin(&self, link_secret: &str, name: &str, password: &str) -> Result<User> {
        self.check_setup_link(link_secret).await?;
        check_name(name)?;
        let hash = password::hash(password).await?;
        if !self.store.add_first_admin(&digest(link_secret), name, &hash).await.map_err(|error| taken(name, error))? {
            return Err(Error::SpentLink);
        }
        let actor = Actor { name: name.to_owned(), origin: Origin::Dashboard };
        self.log(&actor, "user.add", name, "as admin, by the setup link").await?;
        self.user(name).await
    }

    /// One user for each role, named after it, with no password.
    pub async fn add_demo_users(&self) -> Result<()> {
        for &role in Role::VARIANTS {
            match self.store.add_user(&role.to_string(), role, None).await {
                Err(error) if error.class != ErrorClass::Duplicate => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) async fn log(&self, actor: &Actor, action: &str, user: &str, detail: &str) -> Result<()> {
        Ok(self.store.log_action(actor, action, &format!("user {user}"), detail).await?)
    }

    async fn set_standing(&self, user: &User, role: Role, disabled: bool) -> Result<()> {
        if !self.store.set_standing(user.id, role, disabled).await? {
            return Err(Error::LastAdmin(user.name.clone()));
        }
        Ok(self.store.recount_approvals().await?)
    }
}

fn taken(name: &str, error: mysql::Error) -> Error {
    if error.class == ErrorClass::Duplicate { Error::NameTaken(name.to_owned()) } else { error.into() }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.chars().count() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot be a user's name: use up to {LONGEST_NAME} letters, digits and . _ - @ +, \
         starting with a letter or digit"
    )))
}

use std::time::Duration;

use strum::VariantArray;

use super::{Accounts, Error, Result, Role, User, digest, password};
use crate::mysql::{self, ErrorClass, Secret};
use crate::store::accounts::CredentialKind;
use crate::store::{Actor, Origin};

const MAX_NAME_LENGTH: usize = 64;
const SETUP_LINK_LIFETIME: Duration = Duration::from_secs(24 * 3600);

impl Accounts {
    /// A user without a password can use tokens only.
    pub async fn add_user(&self, actor: &Actor, name: &str, role: Role, password: Option<&str>) -> Result<User> {
        check_name(name)?;
        let hash = match password {
            Some(password) => Some(password::hash(password).await?),
            None => None,
        };
        self.store.users().add(name, role, hash.as_deref()).await.map_err(|error| name_taken_or(name, error))?;
        self.log(actor, "user.add", name, &format!("as {role}")).await?;
        self.user(name).await
    }

    pub async fn set_role(&self, actor: &Actor, name: &str, role: Role) -> Result<()> {
        let user = self.user(name).await?;
        self.set_access(&user, role, user.disabled).await?;
        self.log(actor, "user.role", &user.name, &format!("from {} to {role}", user.role)).await
    }

    /// Disabling a user also permanently revokes their sessions and tokens.
    pub async fn set_disabled(&self, actor: &Actor, name: &str, disabled: bool) -> Result<()> {
        let user = self.user(name).await?;
        self.set_access(&user, user.role, disabled).await?;
        if disabled {
            self.store.credentials().remove_all(user.id, None).await?;
        }
        self.log(actor, if disabled { "user.disable" } else { "user.enable" }, &user.name, "").await
    }

    /// Also ends the user's sessions.
    pub async fn set_password(&self, actor: &Actor, name: &str, password: &str) -> Result<()> {
        let user = self.user(name).await?;
        self.store.users().set_password_hash(user.id, &password::hash(password).await?).await?;
        self.store.credentials().remove_all(user.id, Some(CredentialKind::Session)).await?;
        self.log(actor, "user.password", &user.name, "").await
    }

    /// Returns the secret of a link that creates the first admin, or `None` if there already is an admin.
    pub async fn setup_link(&self) -> Result<Option<Secret>> {
        if self.store.users().has_admin().await? {
            return Ok(None);
        }
        Ok(Some(self.issue(CredentialKind::Setup, None, "", Some(SETUP_LINK_LIFETIME)).await?.1))
    }

    pub async fn check_setup_link(&self, secret: &str) -> Result<()> {
        if self.store.credentials().is_setup_link(&digest(secret)).await? {
            Ok(())
        } else {
            Err(Error::InvalidSetupLink)
        }
    }

    pub async fn add_first_admin(&self, link_secret: &str, name: &str, password: &str) -> Result<User> {
        self.check_setup_link(link_secret).await?;
        check_name(name)?;
        let hash = password::hash(password).await?;
        if !self
            .store
            .users()
            .add_first_admin(&digest(link_secret), name, &hash)
            .await
            .map_err(|error| name_taken_or(name, error))?
        {
            return Err(Error::InvalidSetupLink);
        }
        let actor = Actor { name: name.to_owned(), origin: Origin::Dashboard };
        self.log(&actor, "user.add", name, "as admin, by the setup link").await?;
        self.user(name).await
    }

    /// Adds one user for each role, named after the role and without a password.
    pub async fn add_demo_users(&self) -> Result<()> {
        for &role in Role::VARIANTS {
            match self.store.users().add(&role.to_string(), role, None).await {
                Err(error) if error.class != ErrorClass::Duplicate => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn set_access(&self, user: &User, role: Role, disabled: bool) -> Result<()> {
        if !self.store.users().set_access(user.id, role, disabled).await? {
            return Err(Error::LastAdmin(user.name.clone()));
        }
        Ok(crate::plan::recount_approvals(&self.store).await?)
    }
}

fn name_taken_or(name: &str, error: mysql::Error) -> Error {
    if error.class == ErrorClass::Duplicate { Error::NameTaken(name.to_owned()) } else { error.into() }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.chars().count() <= MAX_NAME_LENGTH {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} is not a valid user name: use up to \
             {MAX_NAME_LENGTH} letters, digits and . _ - @ +, starting with a letter or digit"
    )))
}

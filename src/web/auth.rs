use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpMessage, HttpRequest};

use super::App;
use super::problem::Problem;
use crate::accounts::{self, Role, User};
use crate::mysql::Secret;
use crate::store::accounts::CredentialKind;
use crate::store::{Actor, Origin};

/// The user who made a request, and their credential. `access_control` has already checked their role.
#[derive(Debug, Clone)]
pub struct Authentication {
    pub user: User,
    pub kind: CredentialKind,
    pub credential_id: i64,
    secret: Secret,
}

impl Authentication {
    pub async fn identify(app: &App, kind: CredentialKind, secret: Secret) -> Result<Option<Self>, Problem> {
        let bearer = app.accounts.identify(kind, &secret).await?;
        Ok(bearer.map(|bearer| Self { user: bearer.user, kind, credential_id: bearer.credential_id, secret }))
    }

    /// Whether their credential has since been revoked, or their role changed.
    pub async fn is_revoked(&self, app: &App) -> bool {
        let now = Self::identify(app, self.kind, self.secret.clone()).await;
        now.is_ok_and(|now| now.is_none_or(|now| now.user.role != self.user.role))
    }

    /// Whether they have that role or a higher one.
    pub fn has_role(&self, role: Role) -> bool {
        self.user.role >= role
    }

    pub fn actor(&self) -> Actor {
        let origin = if self.kind == CredentialKind::Session { Origin::Dashboard } else { Origin::Api };
        Actor { name: self.user.name.clone(), origin }
    }

    /// The token is derived from the session's secret, so only pages that were served to this session know it.
    pub fn csrf_token(&self) -> String {
        accounts::digest(&format!("csrf:{}", self.secret.expose()))
    }
}

impl FromRequest for Authentication {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(request.extensions().get().cloned().ok_or_else(Problem::not_signed_in))
    }
}

//! The middleware that runs before every handler. It authenticates the user, checks their role, and prevents CSRF.

use actix_web::body::BoxBody;
use actix_web::cookie::Cookie;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::problem::Problem;
use super::{Access, App, Authentication, client, reply, session_cookie};
use crate::accounts::Role;
use crate::mysql::Secret;
use crate::store::accounts::CredentialKind;

pub async fn middleware(
    access: Access,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut new_session = None;
    let mut response = match authorize(access, &mut request, &mut new_session).await {
        Err(problem) => request.error_response(problem),
        Ok(()) if request.method().is_safe() => next.call(request).await?,
        // A handler is dropped when its client disconnects. Spawn it, so that no change is half made or unlogged.
        Ok(()) => {
            let change = actix_web::rt::spawn(async move { next.call(request).await });
            change.await.map_err(actix_web::error::ErrorInternalServerError)??
        }
    };
    response = reply::finish(response);
    if let Some(cookie) = new_session {
        response.response_mut().add_cookie(&cookie)?;
    }
    Ok(response)
}

async fn authorize(
    access: Access,
    request: &mut ServiceRequest,
    new_session: &mut Option<Cookie<'static>>,
) -> Result<(), Problem> {
    let is_write = !request.method().is_safe();
    if is_write && client::is_cross_site(request.request()) {
        return Err(Problem::forbidden("this request came from another site, so it was rejected"));
    }
    let Access::From(needed) = access else { return Ok(()) };
    let auth = match identify(request.request()).await? {
        Some(auth) => auth,
        None => demo_sign_in(request.request(), new_session).await?.ok_or_else(Problem::not_signed_in)?,
    };
    request.extensions_mut().insert(auth.clone());
    if !auth.has_role(needed) {
        let (name, role) = (&auth.user.name, auth.user.role);
        return Err(Problem::forbidden(format!(
            "this action needs the {needed} role, but {name} has the {role} role. Ask an admin for access"
        )));
    }
    match auth.kind {
        _ if !is_write => Ok(()),
        CredentialKind::Session => check_csrf_token(request, &auth).await,
        _ if client::is_api(request.request()) => Ok(()),
        // Otherwise a leaked token could be used to create more tokens.
        _ => Err(Problem::forbidden("an API token can make changes only through URLs under /api/")),
    }
}

async fn identify(request: &HttpRequest) -> Result<Option<Authentication>, Problem> {
    // Any scheme other than Bearer belongs to a proxy's own authentication, and is ignored.
    let token = client::header(request, header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (kind, secret) = match (token, session_cookie::secret(request)) {
        (Some((_, token)), _) => (CredentialKind::Token, Secret::new(token.trim())),
        (None, Some(secret)) => (CredentialKind::Session, secret),
        (None, None) => return Ok(None),
    };
    Authentication::identify(App::of(request), kind, secret).await
}

/// In the demo, anyone who opens a page is signed in as the admin.
async fn demo_sign_in(
    request: &HttpRequest,
    cookie: &mut Option<Cookie<'static>>,
) -> Result<Option<Authentication>, Problem> {
    let app = App::of(request);
    if !(app.is_demo && client::wants_page(request) && client::has_literal_host(request)) {
        return Ok(None);
    }
    let admin = app.accounts.user(&Role::Admin.to_string()).await?;
    let secret = app.accounts.start_session(&admin, &client::address(request)).await?;
    *cookie = Some(session_cookie::cookie(request, &secret));
    Authentication::identify(app, CredentialKind::Session, secret).await
}

async fn check_csrf_token(request: &mut ServiceRequest, auth: &Authentication) -> Result<(), Problem> {
    #[derive(Default, Deserialize)]
    struct Field {
        csrf: String,
    }

    let given = match client::header(request.request(), "x-csrf-token") {
        Some(token) => token.to_owned(),
        None => {
            let body = request.extract::<Bytes>().await.map_err(|error| Problem::of(&error))?;
            request.set_payload(Payload::from(body.clone()));
            serde_urlencoded::from_bytes::<Field>(&body).unwrap_or_default().csrf
        }
    };
    if given.as_bytes().ct_eq(auth.csrf_token().as_bytes()).into() {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "this form belongs to another session. Reload the page and try again"))
}

//! What every request passes before its handler: who asks, whether their role suffices, and whether they meant it.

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
use super::{Access, App, Visitor, client, reply, session};
use crate::accounts::Role;
use crate::mysql::Secret;
use crate::store::credentials::CredentialKind;

pub async fn pass(
    access: Access,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut new_session = None;
    let mut response = match admit(access, &mut request, &mut new_session).await {
        Err(problem) => request.error_response(problem),
        Ok(()) if request.method().is_safe() => next.call(request).await?,
        // A handler is dropped when its client hangs up, which must not leave a change half made or unlogged.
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

async fn admit(
    access: Access,
    request: &mut ServiceRequest,
    new_session: &mut Option<Cookie<'static>>,
) -> Result<(), Problem> {
    let changes = !request.method().is_safe();
    if changes && client::is_cross_site(request.request()) {
        return Err(Problem::forbidden("this request came from another site, so it was not carried out"));
    }
    let Access::From(needed) = access else { return Ok(()) };
    let visitor = match identify(request.request()).await? {
        Some(visitor) => visitor,
        None => enter_demo(request.request(), new_session).await?.ok_or_else(Problem::not_signed_in)?,
    };
    request.extensions_mut().insert(visitor.clone());
    if !visitor.is(needed) {
        let (name, role) = (&visitor.user.name, visitor.user.role);
        return Err(Problem::forbidden(format!("this needs the role {needed}, and {name} has {role}: ask an admin")));
    }
    match visitor.kind {
        _ if !changes => Ok(()),
        CredentialKind::Session => check_csrf_token(request, &visitor).await,
        _ if client::is_program(request.request()) => Ok(()),
        // Otherwise a token that leaked could make more of itself.
        _ => Err(Problem::forbidden("a token can make changes only under /api/")),
    }
}

async fn identify(request: &HttpRequest) -> Result<Option<Visitor>, Problem> {
    // Any other scheme is a proxy's own sign-in.
    let token = client::header(request, header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (kind, secret) = match (token, session::secret(request)) {
        (Some((_, token)), _) => (CredentialKind::Token, Secret::new(token.trim())),
        (None, Some(secret)) => (CredentialKind::Session, secret),
        (None, None) => return Ok(None),
    };
    Visitor::identify(App::of(request), kind, secret).await
}

/// The demo signs in whoever opens a page.
async fn enter_demo(request: &HttpRequest, cookie: &mut Option<Cookie<'static>>) -> Result<Option<Visitor>, Problem> {
    let app = App::of(request);
    if !(app.is_demo && client::wants_page(request) && client::came_directly(request)) {
        return Ok(None);
    }
    let admin = app.accounts.user(&Role::Admin.to_string()).await?;
    let secret = app.accounts.start_session(&admin, &client::address(request)).await?;
    *cookie = Some(session::cookie(request, &secret));
    Visitor::identify(app, CredentialKind::Session, secret).await
}

async fn check_csrf_token(request: &mut ServiceRequest, visitor: &Visitor) -> Result<(), Problem> {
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
    if given.as_bytes().ct_eq(visitor.csrf_token().as_bytes()).into() {
        return Ok(());
    }
    Err(Problem::new(StatusCode::FORBIDDEN, "this form belongs to another session: reload the page and try again"))
}

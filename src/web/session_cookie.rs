//! The cookie that holds a session's secret.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite, time};

use super::client;
use crate::accounts::SESSION_LIFETIME;
use crate::mysql::Secret;

const NAME: &str = "rowferry_session";

pub fn secret(request: &HttpRequest) -> Option<Secret> {
    request.cookie(NAME).map(|cookie| Secret::new(cookie.value()))
}

/// The cookie is SameSite=Lax, so that a user who follows a link from a chat message is still signed in.
pub fn cookie(request: &HttpRequest, secret: &Secret) -> Cookie<'static> {
    Cookie::build(NAME, secret.expose().to_owned())
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(client::is_https(request))
        .max_age(time::Duration::seconds(SESSION_LIFETIME.as_secs().cast_signed()))
        .finish()
}

pub fn removal(request: &HttpRequest) -> Cookie<'static> {
    let mut cookie = cookie(request, &Secret::default());
    cookie.make_removal();
    cookie
}

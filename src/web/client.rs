//! Reads facts about the client from a request's headers.

use std::net::IpAddr;

use actix_web::HttpRequest;
use actix_web::http::header::{self, AsHeaderName};

use super::App;

pub fn header(request: &HttpRequest, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

/// Whether the request is for the API or the metrics, whose errors are sent as JSON.
pub fn is_api(request: &HttpRequest) -> bool {
    request.path().starts_with("/api/") || request.path() == "/metrics"
}

pub fn is_htmx(request: &HttpRequest) -> bool {
    request.headers().contains_key("hx-request")
}

/// Whether the request is for a page that a browser will show.
pub fn wants_page(request: &HttpRequest) -> bool {
    request.method().is_safe() && !is_api(request) && header(request, header::ACCEPT) != Some("text/event-stream")
}

/// Whether the browser reports that another site made the request. The sign-in form has no other CSRF protection.
pub fn is_cross_site(request: &HttpRequest) -> bool {
    if let Some(site) = header(request, "sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    // Over plain HTTP to another machine, browsers send only the Origin header.
    header(request, header::ORIGIN).is_some_and(|origin| {
        let is_public_url = App::of(request).public_url().is_some_and(|url| url == origin);
        !is_public_url && origin.split_once("://").is_none_or(|(_, host)| host != request.connection_info().host())
    })
}

/// Whether the Host header is an IP address or `localhost`. Any other name could be a DNS rebinding attack.
pub fn has_literal_host(request: &HttpRequest) -> bool {
    let Some(Ok(authority)) = header(request, header::HOST).map(str::parse::<actix_web::http::uri::Authority>) else {
        return false;
    };
    authority.host() == "localhost" || authority.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The client's IP address. A `public_url` implies a proxy, and only the last address in X-Forwarded-For was added by
/// that proxy and can be trusted.
pub fn address(request: &HttpRequest) -> String {
    let forwarded = App::of(request).public_url().and_then(|_| {
        let hops = request.headers().get_all("x-forwarded-for").last()?.to_str().ok()?;
        hops.rsplit(',').next()?.trim().parse::<IpAddr>().ok()
    });
    forwarded.or(request.peer_addr().map(|peer| peer.ip())).map(|address| address.to_string()).unwrap_or_default()
}

pub fn is_https(request: &HttpRequest) -> bool {
    request.connection_info().scheme() == "https"
        || App::of(request).public_url().is_some_and(|url| url.starts_with("https:"))
}

//! What a request says about whoever sent it.

use std::net::IpAddr;

use actix_web::HttpRequest;
use actix_web::http::header::{self, AsHeaderName};

use super::App;

pub fn header(request: &HttpRequest, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}

/// Whether the route is one for programs, which get their errors as JSON.
pub fn is_program(request: &HttpRequest) -> bool {
    request.path().starts_with("/api/") || request.path() == "/metrics"
}

pub fn is_htmx(request: &HttpRequest) -> bool {
    request.headers().contains_key("hx-request")
}

/// Whether it asks for something that a browser will show.
pub fn wants_page(request: &HttpRequest) -> bool {
    request.method().is_safe() && !is_program(request) && header(request, header::ACCEPT) != Some("text/event-stream")
}

/// Whether a browser says that another site's page made the request. This alone guards the sign-in form.
pub fn is_cross_site(request: &HttpRequest) -> bool {
    if let Some(site) = header(request, "sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    // Over plain HTTP to another machine, browsers send only this.
    header(request, header::ORIGIN).is_some_and(|origin| {
        let is_public_url = App::of(request).public_url().is_some_and(|url| url == origin);
        !is_public_url && origin.split_once("://").is_none_or(|(_, host)| host != request.connection_info().host())
    })
}

/// Whether it names this machine by number or as `localhost`. Another site could point a name of its own at loopback.
pub fn came_directly(request: &HttpRequest) -> bool {
    let Some(Ok(authority)) = header(request, header::HOST).map(str::parse::<actix_web::http::uri::Authority>) else {
        return false;
    };
    authority.host() == "localhost" || authority.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// The client's address. With a `public_url` there is a proxy, and the last address that it forwards is the one it saw.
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

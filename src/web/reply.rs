//! Formats a handler's redirect or error for the kind of client: a browser, htmx or an API client.

use actix_web::cookie::{Cookie, SameSite};
use actix_web::dev::ServiceResponse;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;

use super::page_context::{NOTICE_COOKIE, PageContext};
use super::problem::Problem;
use super::{client, filters, links};

/// Redirects after a form.
pub fn redirect(path: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((header::LOCATION, path)).finish()
}

/// Redirects after a form, with a message for the next page to show.
pub fn redirect_with_notice(path: &str, notice: &str) -> HttpResponse {
    let cookie = Cookie::build(NOTICE_COOKIE, notice).path("/").http_only(true).same_site(SameSite::Strict).finish();
    HttpResponse::SeeOther()
        .insert_header((header::LOCATION, path))
        .insert_header((header::SET_COOKIE, cookie.encoded().to_string()))
        .finish()
}

pub fn finish(mut response: ServiceResponse) -> ServiceResponse {
    let request = response.request().clone();
    if let Some(problem) = response.response().error().map(Problem::of) {
        if problem.status.is_server_error() {
            tracing::warn!(method = %request.method(), path = request.path(), "request failed: {problem}");
        }
        response = response.into_response(error_response(&request, &problem));
    }
    if client::is_htmx(&request) {
        // The browser would follow a normal redirect itself, and htmx would swap the whole new page into one element.
        if let Some(location) = response.headers_mut().remove(header::LOCATION).next() {
            *response.response_mut().status_mut() = StatusCode::NO_CONTENT;
            response.headers_mut().insert(HeaderName::from_static("hx-redirect"), location);
        }
    } else if request.method() == Method::GET && request.cookie(NOTICE_COOKIE).is_some() && is_html(&response) {
        let removal = HeaderValue::from_str(&format!("{NOTICE_COOKIE}=; Path=/; Max-Age=0"));
        response.headers_mut().append(header::SET_COOKIE, removal.expect("the name is plain"));
    }
    response
}

fn is_html(response: &ServiceResponse) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

#[derive(Template)]
#[template(path = "problem/_problem.html")]
pub struct Fragment<'a> {
    pub problem: &'a Problem,
}

#[derive(Template)]
#[template(path = "problem/page.html")]
struct Page<'a> {
    context: PageContext,
    problem: &'a Problem,
}

/// The error page for someone who is not signed in. It reveals nothing about the installation.
#[derive(Template)]
#[template(path = "problem/anonymous.html")]
struct SignedOutPage<'a> {
    problem: &'a Problem,
    reloads: bool,
}

fn error_response(request: &HttpRequest, problem: &Problem) -> HttpResponse {
    let context = PageContext::of(request);
    // A database error can name hosts and accounts, so only signed-in users see it. It is also in the log.
    let redacted =
        Problem::new(problem.status, "the tracking tables cannot be read. See the Rowferry server's log for the cause");
    let problem = if context.is_none() && problem.status.is_server_error() { &redacted } else { problem };

    let mut response = HttpResponse::build(problem.status);
    if problem.status == StatusCode::UNAUTHORIZED {
        if client::wants_page(request) || client::is_htmx(request) {
            let wanted = request.uri().path_and_query().filter(|_| !client::is_htmx(request));
            return redirect(&links::sign_in(wanted.map_or("/", |wanted| wanted.as_str())));
        }
        response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
    }
    if client::is_api(request) {
        return response.json(super::openapi_operation::Failure { error: problem.message.clone() });
    }
    let html = match context {
        _ if client::is_htmx(request) => Fragment { problem }.render(),
        Some(context) => Page { context, problem }.render(),
        None => {
            let reloads = problem.status == StatusCode::SERVICE_UNAVAILABLE && request.method().is_safe();
            SignedOutPage { problem, reloads }.render()
        }
    };
    response.content_type(header::ContentType::html()).body(html.unwrap_or_default())
}

//! The files under `static/`, which are built into the binary.

use std::sync::LazyLock;

use actix_web::http::header;
use actix_web::{HttpResponse, web};

use super::problem::Problem;
use super::{Access, Route};
use crate::accounts::digest;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("app.css", "text/css; charset=utf-8", include_str!("../../static/app.css")),
    ("app.js", SCRIPT, include_str!("../../static/app.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../static/icon.svg")),
    ("htmx.js", SCRIPT, include_str!("../../static/vendor/htmx-2.0.11.min.js")),
    ("sse.js", SCRIPT, include_str!("../../static/vendor/htmx-ext-sse-2.2.4.min.js")),
];

pub fn routes() -> Vec<Route> {
    vec![Route::get("/static/{file}", Access::Open, file)]
}

/// Returns a file's URL. The URL changes whenever any of the files does, so browsers may cache them indefinitely.
pub fn url(name: &str) -> String {
    static VERSION: LazyLock<String> = LazyLock::new(|| digest(&FILES.iter().map(|file| file.2).collect::<String>()));
    format!("/static/{name}?v={}", &VERSION[..12])
}

async fn file(name: web::Path<String>) -> Result<HttpResponse, Problem> {
    let found = FILES.iter().find(|file| file.0 == *name);
    let &(_, kind, text) = found.ok_or_else(Problem::no_such_page)?;
    let caching = (header::CACHE_CONTROL, "public, max-age=31536000, immutable");
    Ok(HttpResponse::Ok().content_type(kind).insert_header(caching).body(text))
}

//! The JSON API. Each route's [`Operation`] puts it into the OpenAPI document.

mod history;
mod jobs;
mod locks;
pub mod openapi;
mod plans;
mod roots;
mod runs;
mod site;
mod validations;

use schemars::JsonSchema;
use serde::Serialize;

use super::Route;
use openapi::Operation;

pub fn routes() -> Vec<Route> {
    [
        history::routes(),
        jobs::routes(),
        locks::routes(),
        plans::routes(),
        roots::routes(),
        runs::routes(),
        site::routes(),
        validations::routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The body of every answer that is not a success.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    pub error: String,
}

/// Declares the answer for one `store::Page`, with its entries under a name of their own.
macro_rules! listing {
    ($name:ident, $field:ident: $entry:ty) => {
        #[derive(serde::Serialize, schemars::JsonSchema)]
        struct $name {
            /// Newest first.
            $field: Vec<$entry>,
            /// The `before` that gives the next page, if there is one.
            next: Option<i64>,
        }

        impl $name {
            fn of(page: crate::store::Page<$entry>) -> actix_web::web::Json<Self> {
                actix_web::web::Json(Self { $field: page.items, next: page.next })
            }
        }
    };
}
use listing;

//! The table of routes. Nothing is served except through it, and each entry says who may use it.

use actix_web::middleware::from_fn;
use actix_web::web::{self, Json};
use serde_json::Value;

use super::openapi_operation::Operation;
use super::problem::Problem;
use super::{Access, Route, access_control, api, assets, monitoring, openapi, pages};
use crate::accounts::Role;

/// Every route that the server answers.
pub fn routes() -> Vec<Route> {
    let openapi = Route::get("/api/v1/openapi.json", Role::Viewer, async || Json(openapi::document(routes())))
        .documented(Operation::new::<Value>("getOpenApi", "Get this OpenAPI document"));
    [assets::routes(), pages::routes(), api::routes(), vec![openapi], monitoring::routes()]
        .into_iter()
        .flatten()
        .collect()
}

pub(super) fn register(service: &mut web::ServiceConfig) {
    for route in routes() {
        service.route(route.path, with_access_control(route.handler, route.access));
    }
    let unknown = web::to(async || Err::<String, _>(Problem::no_such_page()));
    service.default_service(with_access_control(unknown, Role::Viewer.into()));
}

fn with_access_control(handler: actix_web::Route, access: Access) -> actix_web::Route {
    handler.wrap(from_fn(move |request, next| access_control::middleware(access, request, next)))
}

//! The table of routes. Nothing is served except through it, and each entry says who may use it.

use actix_web::http::Method;
use actix_web::middleware::from_fn;
use actix_web::{FromRequest, Handler, Responder, guard, web};

use super::api::openapi::Operation;
use super::problem::Problem;
use super::{api, assets, gate, monitoring, pages};
use crate::accounts::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// No sign-in is needed.
    Open,
    /// This role, or a higher one.
    From(Role),
}

impl From<Role> for Access {
    fn from(role: Role) -> Self {
        Self::From(role)
    }
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    /// Its entry in the OpenAPI document.
    pub(super) operation: Option<Operation>,
    handler: actix_web::Route,
}

/// Every route that the server answers.
pub fn routes() -> Vec<Route> {
    [assets::routes(), pages::routes(), api::routes(), monitoring::routes()].into_iter().flatten().collect()
}

impl Route {
    /// A route that changes nothing.
    pub(super) fn get<F, Args>(path: &'static str, access: impl Into<Access>, handler: F) -> Self
    where
        F: Handler<Args, Output: Responder + 'static>,
        Args: FromRequest + 'static,
    {
        let handler = web::route().guard(guard::Any(guard::Get()).or(guard::Head())).to(handler);
        Self { method: Method::GET, path, access: access.into(), operation: None, handler }
    }

    pub(super) fn post<F, Args>(path: &'static str, access: impl Into<Access>, handler: F) -> Self
    where
        F: Handler<Args, Output: Responder + 'static>,
        Args: FromRequest + 'static,
    {
        Self { method: Method::POST, path, access: access.into(), operation: None, handler: web::post().to(handler) }
    }

    pub(super) fn documented(self, operation: Operation) -> Self {
        Self { operation: Some(operation), ..self }
    }
}

pub(super) fn register(service: &mut web::ServiceConfig) {
    for route in routes() {
        service.route(route.path, gated(route.handler, route.access));
    }
    let unknown = web::to(async || Err::<String, _>(Problem::no_such_page()));
    service.default_service(gated(unknown, Role::Viewer.into()));
}

fn gated(handler: actix_web::Route, access: Access) -> actix_web::Route {
    handler.wrap(from_fn(move |request, next| gate::pass(access, request, next)))
}

//! One entry in the table of routes: its handler, and who may use it.

use actix_web::http::Method;
use actix_web::{FromRequest, Handler, Responder, guard, web};

use super::openapi_operation::Operation;
use crate::accounts::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// No sign-in is needed.
    Open,
    /// The user needs this role or a higher one.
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
    /// The route's entry in the OpenAPI document.
    pub(super) operation: Option<Operation>,
    pub(super) handler: actix_web::Route,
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

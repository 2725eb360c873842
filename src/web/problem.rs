use actix_web::ResponseError;
use actix_web::http::StatusCode;

use crate::error::{Failure, Refusal};
use crate::mysql::{self, ErrorClass};
use crate::{accounts, config};

/// Why a request failed. [`super::reply`] renders it as a page, a fragment or JSON.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub status: StatusCode,
    /// Names the object, says what is wrong, and says what to do.
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_signed_in() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "sign in, or send a valid API token as `Authorization: Bearer TOKEN`")
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn no_such_page() -> Self {
        Self::not_found("there is nothing at this address")
    }

    /// The request is valid, but the current state does not allow it.
    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    /// Converts any error from a handler or an extractor.
    pub fn of(error: &actix_web::Error) -> Self {
        Self::new(error.as_response_error().status_code(), error.to_string())
    }

    pub fn title(&self) -> &'static str {
        match self.status {
            StatusCode::UNAUTHORIZED => "Not signed in",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "A database is not answering",
            status if status.is_server_error() => "Server error",
            _ => "The request could not be completed",
        }
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }
}

impl From<mysql::Error> for Problem {
    fn from(error: mysql::Error) -> Self {
        // Tables are missing while a server that has just come back is still being migrated.
        let is_temporary = error.is_transient() || error.class == ErrorClass::Missing;
        let status = if is_temporary { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self::new(status, error.to_string())
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<accounts::Error> for Problem {
    fn from(error: accounts::Error) -> Self {
        use accounts::Error::*;
        let status = match error {
            Database(error) => return error.into(),
            Invalid(_) => StatusCode::BAD_REQUEST,
            NameTaken(_) | LastAdmin(_) => StatusCode::CONFLICT,
            NoSuchUser(_) | NoSuchCredential(_) => StatusCode::NOT_FOUND,
            WrongPassword | InvalidSetupLink => StatusCode::FORBIDDEN,
            Throttled => StatusCode::TOO_MANY_REQUESTS,
        };
        Self::new(status, error.to_string())
    }
}

/// Once a config is loaded, the only error that it can return is for an unknown job.
impl From<config::Error> for Problem {
    fn from(error: config::Error) -> Self {
        Self::not_found(error.to_string())
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Database(error) => error.into(),
            Refusal::NeedsPlan(why) => Self::forbidden(why),
            Refusal::NoSuchPlan(_) => Self::not_found(refusal.to_string()),
            Refusal::Plan(why) | Refusal::OtherSource(why) => Self::conflict(why),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure {
            Failure::Usage(_) => StatusCode::BAD_REQUEST,
            Failure::Unreachable(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, failure.to_string())
    }
}

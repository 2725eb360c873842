//! The dashboard and the API.
//!
//! This module never calls the engine. It writes requests to the tracking tables and reads progress from them, so it
//! shows a run live whichever process executes it. `pages` and `api` share the same `actions` and `queries`, and
//! every request goes through `access_control`.

mod access_control;
mod actions;
mod api;
mod app;
mod assets;
mod auth;
mod chart;
mod client;
mod diagram;
mod export;
mod filters;
mod findings;
mod input;
mod job_or_run;
mod links;
mod live;
mod live_topics;
mod monitoring;
mod openapi;
mod openapi_operation;
mod page_context;
mod pages;
mod plan_status;
mod problem;
mod queries;
mod reply;
mod route_entry;
mod routes;
mod run_status;
mod server;
mod session_cookie;
mod source_health;

use app::App;
use auth::Authentication;
use page_context::PageContext;
use problem::Problem;
pub use route_entry::{Access, Route};
pub use routes::routes;
pub use server::Dashboard;

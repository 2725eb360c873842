//! The dashboard and the API.
//!
//! It never calls the engine. It writes requests to the tracking tables and reads progress from them, so a run is live
//! here whichever process works on it. `pages` and `api` are two faces of the same `actions` and `queries`, and every
//! request passes the `gate`.

mod actions;
mod api;
mod app;
mod assets;
mod chart;
mod client;
mod diagram;
mod export;
mod filters;
mod findings;
mod frame;
mod gate;
mod input;
mod links;
mod live;
mod monitoring;
mod owner;
mod pages;
mod plan_standing;
mod problem;
mod queries;
mod reply;
mod routes;
mod server;
mod session;
mod source_health;
mod standing;
mod visitor;

use app::App;
use frame::Frame;
use problem::Problem;
pub use routes::{Access, Route, routes};
pub use server::Dashboard;
use visitor::Visitor;

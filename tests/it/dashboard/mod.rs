//! The dashboard and the API.

mod access;
mod accounts;
mod api;
mod first_use;
mod runs;
mod trouble;

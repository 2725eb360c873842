//! The dashboard and the API.

mod access;
mod accounts;
mod api;
mod first_use;
mod live;
mod runs;
mod there_and_back;
mod trouble;

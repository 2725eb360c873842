//! The dashboard and the API.

mod access;
mod accounts;
mod first_use;

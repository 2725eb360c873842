//! Talking to MySQL and MariaDB: quoting, connections, error classes and what differs between the servers.

mod endpoint;
mod error;
mod quote;
mod server;
mod text;

pub use endpoint::{Endpoint, Secret, Tls};
pub use error::{Error, ErrorClass};
pub use quote::{ident, idents, literal, push_literal, qualified};
pub use server::{Flavor, Server, Version};
pub use text::{TextRow, execute, query, query_one};

pub type Connection = sqlx::MySqlConnection;
pub type Result<T, E = Error> = std::result::Result<T, E>;

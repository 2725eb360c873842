//! Talking to MySQL and MariaDB: quoting, connections, error classes and what differs between the servers.

mod cancel;
mod endpoint;
mod error;
mod quote;
mod server;
mod session;
mod text;

pub use cancel::{Cancellation, finish_cancellations};
pub use endpoint::{Endpoint, Secret, Tls};
pub use error::{Error, ErrorClass};
pub use quote::{derived_name, ident, idents, literal, push_literal, qualified};
pub use server::{Flavor, IDENTITY, NOW_MICROS, Server, Version};
pub use session::{DATA_MODE, LAX_DATA_MODE, enter_client_settings, leave_client_settings};
pub use text::{TextRow, execute, for_each, for_each_numbered, query, query_one, release_buffers, within};

pub type Connection = sqlx::MySqlConnection;
pub type Result<T, E = Error> = std::result::Result<T, E>;

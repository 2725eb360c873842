//! Access to MySQL and MariaDB: quoting, connections, error classes, and the differences between the two servers.

mod cancel;
mod deadlock;
mod endpoint;
mod error;
mod quote;
mod server;
mod session_settings;
mod text;

pub use cancel::{Cancellation, finish_cancellations};
pub use deadlock::{MaybeDeadlock, retry_deadlocks};
pub use endpoint::{Endpoint, Secret, Tls};
pub use error::{Error, ErrorClass, Result};
pub use quote::{derived_name, ident, idents, literal, push_literal, qualified};
pub use server::{Flavor, NOW_MICROS, SERVER_IDENTITY, Server, Version};
pub use session_settings::{DATA_MODE, LAX_DATA_MODE, enter_client_settings, leave_client_settings};
pub use text::{TextRow, execute, for_each, for_each_numbered, query, query_one, release_buffers, with_timeout};

pub type Connection = sqlx::MySqlConnection;

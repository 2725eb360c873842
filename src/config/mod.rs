//! Reads and validates the config file, and fills in every default.

mod database;
mod error;
mod field;
mod file;
mod filter;
mod job;
mod load;
mod logging;
mod mode;
mod notifications;
mod read_job;
mod read_relations;
mod replication;
mod review;
mod schedule;
mod setting;
#[cfg(test)]
mod tests;
mod top_level;
mod watched;
mod window;
mod yaml;

pub use database::Database;
pub use error::{Error, Problem};
pub use filter::{Comparison, Filter, Form, Operand, Select, Subquery};
pub use job::{Action, Dependency, Job, Method, OnConflict, Processing, Relation, Verification, VerificationLevel};
pub use logging::{LogFormat, LogLevel, LogOutput, Logging};
pub use mode::Mode;
pub use notifications::{Webhook, WebhookEvent};
pub use read_relations::is_name;
pub use replication::{Replica, Replication};
pub use review::Review;
pub use schedule::Schedule;
pub use setting::{Setting, SettingOrigin};
pub use top_level::{Config, Safety, Server};
pub use watched::WatchedConfig;
pub use window::Window;

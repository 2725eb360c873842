//! The config file: read, checked, and with every default filled in.

mod error;
mod field;
mod filter;
mod job;
mod load;
mod logging;
mod mode;
mod notifications;
mod read_database;
mod read_job;
mod read_relations;
mod replication;
mod review;
mod schedule;
mod setting;
mod site;
#[cfg(test)]
mod tests;
mod watched;
mod window;
mod yaml;

pub use error::{Error, Problem};
pub use filter::{Comparison, Filter, Form, Operand, Select, Subquery};
pub use job::{Action, Check, Dependency, Job, Method, OnConflict, Processing, Relation, Verification};
pub use logging::{LogFormat, LogLevel, LogOutput, Logging};
pub use mode::Mode;
pub use notifications::{Occasion, Webhook};
pub use read_relations::is_name;
pub use replication::{Replica, Replication};
pub use review::Review;
pub use schedule::Schedule;
pub use setting::{Setting, SettingOrigin};
pub use site::{Config, Database, Safety, Server};
pub use watched::Watched;
pub use window::Window;

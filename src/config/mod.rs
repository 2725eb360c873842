//! The config file.

mod filter;
mod job;
mod mode;
mod site;

pub use filter::Filter;
pub use job::{Action, Dependency, Job, Method, Processing, Relation, Verification};
pub use mode::Mode;
pub use site::{Config, Database, Safety};

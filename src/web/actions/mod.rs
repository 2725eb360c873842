//! The actions that a user can take, each with its checks and its audit log entry. The pages and the API share them.

pub mod control;
pub mod draft;
pub mod find;
pub mod launch;
pub mod plans;
pub mod preview;
pub mod unlock;
pub mod validate;

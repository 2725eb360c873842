//! What a visitor can do, with its rules and its entry in the audit log. A page and the API both call these.

pub mod control;
pub mod draft;
pub mod find;
pub mod launch;
pub mod plans;
pub mod preview;
pub mod unlock;
pub mod validate;

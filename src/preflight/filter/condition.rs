use crate::config::Filter;

/// A condition on one table of the connection's schema.
pub struct Condition<'a> {
    /// Where the condition was written: a config key or a command line option.
    pub subject: &'a str,
    pub table: &'a str,
    pub filter: &'a Filter,
    pub sql_mode: String,
}

//! One check to a file, each a function of the facts alone.

mod archive_constraints;
mod columns;
mod coverage;
mod durability;
mod indexes;
mod keys;
mod links;
mod nesting;
mod privileges;
mod same_data;
mod tables;
mod triggers;
mod unique_keys;
mod version;
mod writable;

use super::Finding;
use super::facts::Facts;

pub fn all(facts: &Facts) -> Vec<Finding> {
    let checks = [
        version::check,
        same_data::check,
        writable::check,
        durability::check,
        tables::check,
        keys::check,
        columns::check,
        unique_keys::check,
        archive_constraints::check,
        coverage::check,
        nesting::check,
        links::check,
        indexes::check,
        triggers::check,
        privileges::check,
    ];
    checks.iter().flat_map(|check| check(facts)).collect()
}

/// A key as the config file has it: `id`, or `[a, b]`.
fn yaml_key(columns: &[String]) -> String {
    match columns {
        [column] => column.clone(),
        columns => format!("[{}]", columns.join(", ")),
    }
}

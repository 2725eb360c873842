//! Each file has one check, which depends only on the gathered facts.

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

use super::facts::Facts;
use super::{Code, Finding};

pub fn all(facts: &Facts) -> Vec<Finding> {
    let same_data = same_data::check(facts);
    // If both sides are the same data, report nothing else, because a remedy that is meant for the archive would be
    // applied to production.
    if same_data.iter().any(|finding| finding.code == Code::SameData) {
        return same_data;
    }
    let checks = [
        version::check,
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
    checks.iter().flat_map(|check| check(facts)).chain(same_data).collect()
}

//! Checks that no unique key in the archive rejects rows that can exist together in the source.

use itertools::Itertools;

use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};
use crate::schema::{Collation, ImplicitValue, Index, Table};

pub fn check(facts: &Facts) -> Vec<Finding> {
    // A restore is not checked. The source's unique keys are the application's rules, and a duplicate stops the run.
    if facts.restores() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (source, archive) in facts.pairs() {
        for index in archive.indexes.iter().filter(|index| index.unique && !is_always_unique(index, source, archive)) {
            match source.indexes.iter().find(|own| own.unique && implies(own, index)) {
                Some(own) => findings.extend(own.columns.iter().filter_map(|c| collation(facts, source, archive, c))),
                None => findings.push(stricter(facts, archive, index)),
            }
        }
    }
    findings
}

/// Whether the key includes an archive-only column that keeps it unique: an AUTO_INCREMENT column, or one that stays
/// NULL.
fn is_always_unique(index: &Index, source: &Table, archive: &Table) -> bool {
    let own = index.columns.iter().filter(|name| source.column(name).is_none()).filter_map(|name| archive.column(name));
    own.into_iter().any(|column| {
        archive.implicit_values.get(&column.name) == Some(&ImplicitValue::AutoIncrement)
            || (column.nullable && !column.generated)
    })
}

/// Whether rows that differ in the source's key differ in the archive's too.
fn implies(source: &Index, archive: &Index) -> bool {
    let length = |index: &Index, column: &String| index.prefixes.get(column).copied().unwrap_or(u32::MAX);
    source.columns.iter().all(|column| {
        let partner = archive.columns.iter().find(|other| other.eq_ignore_ascii_case(column));
        partner.is_some_and(|other| length(archive, other) >= length(source, column))
    })
}

fn stricter(facts: &Facts, archive: &Table, index: &Index) -> Finding {
    let message = format!(
        "The table's unique key {} ({}) is stricter than any key in the source, so two rows from the source could be \
         rejected as duplicates.",
        index.name,
        index.columns.join(", ")
    );
    let part = |column: &String| match index.prefixes.get(column) {
        Some(length) => format!("{}({length})", ident(column)),
        None => ident(column),
    };
    // A hash index, an index on an expression or the primary key cannot simply be replaced with a non-unique index.
    let remedy = match !index.usable || index.name == "PRIMARY" || index.columns.iter().any(String::is_empty) {
        true => "Drop the key, or replace it with the source's key.".to_owned(),
        false => {
            let (name, parts) = (ident(&index.name), index.columns.iter().map(part).join(", "));
            let alter =
                facts.destination.alter(&archive.name, &format!("DROP INDEX {name}, ADD INDEX {name} ({parts})"));
            format!("Replace it with a non-unique index:\n{alter}")
        }
    };
    Finding::error(Code::UniqueKey, facts.destination.subject(&archive.name), message, remedy)
}

fn collation(facts: &Facts, source: &Table, archive: &Table, name: &str) -> Option<Finding> {
    let (from, to) = (source.column(name)?, archive.column(name)?);
    let (from_name, to_name) = (from.collation.as_ref()?, to.collation.as_ref()?);
    let (there, here) = (Collation::named(from_name), Collation::named(to_name));
    if here.distinguishes_all_of(&there) || !from.labels().is_empty() {
        return None;
    }
    let message = format!(
        "The column is part of a unique key, and its collation is {to_name} in the archive but {from_name} in the \
         source. Keys that differ in the source can be equal in the archive, which would stop a run."
    );
    let remedy = match here.is_less_sensitive_than(&there) {
        true => facts.prepare_remedy("Use the source's collation"),
        false => "If a run stops because of such a key, change the column to the source's collation.".to_owned(),
    };
    let subject = facts.destination.column_subject(&archive.name, name);
    // Other differences between collations only affect rare letters, and the run stops safely if it meets one.
    Some(Finding::error(Code::KeyCollation, subject, message, remedy).error_if(here.is_less_sensitive_than(&there)))
}

//! Rows that live side by side in the source must be able to do so in the archive.

use itertools::Itertools;

use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding};
use crate::schema::{Collation, Fill, Index, Table};

pub fn check(facts: &Facts) -> Vec<Finding> {
    // In a restore the source's keys are the application's rules, and a clash stops the run.
    if facts.restores() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (source, archive) in facts.pairs() {
        for index in archive.indexes.iter().filter(|index| index.unique && !fills_itself(index, source, archive)) {
            match source.indexes.iter().find(|own| own.unique && implies(own, index)) {
                Some(own) => findings.extend(own.columns.iter().filter_map(|c| collation(facts, source, archive, c))),
                None => findings.push(stricter(facts, archive, index)),
            }
        }
    }
    findings
}

/// Whether the archive keeps the key unique with a column of its own: a counter, or one that stays NULL.
fn fills_itself(index: &Index, source: &Table, archive: &Table) -> bool {
    let own = index.columns.iter().filter(|name| source.column(name).is_none()).filter_map(|name| archive.column(name));
    own.into_iter().any(|column| {
        archive.fills.get(&column.name) == Some(&Fill::AutoIncrement) || (column.nullable && !column.generated)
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
        "Its unique key {} ({}) is stricter than any in the source, so two of the source's rows can clash there.",
        index.name,
        index.columns.join(", ")
    );
    let part = |column: &String| match index.prefixes.get(column) {
        Some(length) => format!("{}({length})", ident(column)),
        None => ident(column),
    };
    // A hash, an expression or the primary key has no plain index that could simply take its place.
    let remedy = match !index.usable || index.name == "PRIMARY" || index.columns.iter().any(String::is_empty) {
        true => "Drop it, or replace it with the source's key.".to_owned(),
        false => {
            let (name, parts) = (ident(&index.name), index.columns.iter().map(part).join(", "));
            let alter =
                facts.destination.alter(&archive.name, &format!("DROP INDEX {name}, ADD INDEX {name} ({parts})"));
            format!("Make it a plain index:\n{alter}")
        }
    };
    Finding::error(Code::UniqueKey, facts.destination.subject(&archive.name), message, remedy)
}

fn collation(facts: &Facts, source: &Table, archive: &Table, name: &str) -> Option<Finding> {
    let (from, to) = (source.column(name)?, archive.column(name)?);
    let (from_name, to_name) = (from.collation.as_ref()?, to.collation.as_ref()?);
    let (there, here) = (Collation::named(from_name), Collation::named(to_name));
    if here.separates_all_of(&there) || !from.labels().is_empty() {
        return None;
    }
    let message = format!(
        "It is part of a unique key and compares as {to_name}; the source compares as {from_name}. Keys that differ \
         there can be equal here, which would stop a run."
    );
    let remedy = match here.is_blinder_than(&there) {
        true => facts.by_prepare("Use the source's collation"),
        false => "If a run stops at such a key, give the column the source's collation.".to_owned(),
    };
    let subject = facts.destination.subject(&format!("{}.{name}", archive.name));
    // Other differences concern rare letters, and the run stops safely if it meets them.
    Some(Finding::error(Code::KeyCollation, subject, message, remedy).only_if(here.is_blinder_than(&there)))
}

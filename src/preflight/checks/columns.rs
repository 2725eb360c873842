//! Checks that the receiving table can store every value. Its columns may be wider or in another order, and it may have
//! extra columns, but none may be narrower.

use crate::mysql::qualified;
use crate::preflight::facts::{Facts, Side};
use crate::preflight::{Code, Finding};
use crate::schema::{Column, Fit, Table, versions_table, widened};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let Some(receiver) = facts.receiver() else { return Vec::new() };
    let mut findings = Vec::new();
    for side in facts.sides() {
        let hiding = facts.moving().filter(|node| side.grants.may_hide_columns(&side.schema, &node.name));
        findings.extend(hiding.map(|node| hidden_columns(side, &node.name)));
    }
    for (from, to) in facts.pairs() {
        for column in &from.columns {
            let pair = ColumnCheck { facts, receiver, table: &to.name, from: column };
            findings.extend(match to.column(&column.name) {
                _ if column.kind().is_none() => Some(pair.unsupported()),
                None => pair.missing(),
                Some(target) if facts.restores() => pair.for_restore(target),
                Some(target) => pair.for_archive(target),
            });
        }
        findings.extend(different_expressions(facts, from, to));
        findings.extend(to.columns.iter().filter_map(|column| extra_column(facts, receiver, from, to, column)));
    }
    findings
}

fn hidden_columns(side: &Side, table: &str) -> Finding {
    let message = "The account has privileges only on individual columns of this table. Any other column is hidden \
                   from it, and would not be copied.";
    let remedy = format!("Grant SELECT on the whole table:\n{}", side.grant("SELECT", &qualified(&side.schema, table)));
    Finding::error(Code::ColumnsUnseen, side.subject(table), message, remedy)
}

/// Warns about generated columns whose expressions differ, because a column that both sides generate is neither written
/// nor compared. MySQL and MariaDB print the same expression differently, so only servers of the same kind are
/// compared.
fn different_expressions(facts: &Facts, from: &Table, to: &Table) -> Vec<Finding> {
    let (archive, comparable) = (&facts.destination, facts.source.server.flavor == facts.destination.server.flavor);
    let differs = |column: &Column| {
        let (there, here) = (from.expressions.get(&column.name)?, to.expressions.get(&to.column(&column.name)?.name)?);
        (comparable && !facts.restores() && !here.eq_ignore_ascii_case(there)).then(|| {
            let message = format!(
                "The column is generated as {here} in the archive and as {there} in the source, so its values may \
                 differ."
            );
            let remedy = "Convert it to an ordinary column that keeps its current values, so that the source's \
                          values are copied into it.";
            Finding::warning(Code::GeneratedColumn, archive.column_subject(&to.name, &column.name), message, remedy)
        })
    };
    from.columns.iter().filter_map(differs).collect()
}

fn extra_column(facts: &Facts, receiver: &Side, from: &Table, to: &Table, column: &Column) -> Option<Finding> {
    if from.column(&column.name).is_some() || !to.requires(column) {
        return None;
    }
    let message = format!(
        "The column is NOT NULL without a default, and the {} has no such column to copy values from.",
        facts.sender().place
    );
    let remedy = facts.prepare_remedy(match facts.restores() {
        true => "Add the column to the archive, where existing rows get the empty value of its type",
        false => "Allow NULL in the column",
    });
    Some(Finding::error(Code::ExtraColumn, receiver.column_subject(&to.name, &column.name), message, remedy))
}

/// A column on the sending side, and the table that receives its values.
struct ColumnCheck<'a> {
    facts: &'a Facts<'a>,
    receiver: &'a Side,
    table: &'a str,
    from: &'a Column,
}

impl ColumnCheck<'_> {
    fn error(&self, code: Code, message: impl Into<String>, remedy: impl Into<String>) -> Finding {
        Finding::error(code, self.receiver.column_subject(self.table, &self.from.name), message, remedy)
    }

    fn unsupported(&self) -> Finding {
        let message = format!("The column's type is {}, which Rowferry cannot copy exactly.", self.from.column_type);
        self.error(Code::UnsupportedType, message, "Leave the table out of the job, or change the column's type.")
    }

    fn missing(&self) -> Option<Finding> {
        if self.facts.restores() {
            let message = format!(
                "The source no longer has this column, so its values cannot be restored. They are kept in {}.",
                versions_table(self.table)
            );
            let finding =
                self.error(Code::MissingColumn, message, "To restore them too, add the column to the source first.");
            return (!self.from.generated).then(|| finding.error_if(false));
        }
        let message = "The source has this column and the archive does not, so its values would be lost.";
        let remedy =
            self.facts.prepare_remedy("Add the column to the archive, where existing rows get the source's default");
        Some(self.error(Code::MissingColumn, message, remedy))
    }

    fn for_archive(&self, to: &Column) -> Option<Finding> {
        let from = self.from;
        if to.generated && !from.generated {
            let message = "The column is generated in the archive but not in the source, so the source's values \
                           cannot be written to it.";
            let remedy = "Convert it to an ordinary column that keeps its current values.";
            return Some(self.error(Code::GeneratedColumn, message, remedy));
        }
        match to.fit_for(from) {
            Fit::Narrower => {
                let (here, there) = (to.describe_type(), from.describe_type());
                let message = format!(
                    "The column is {here} in the archive and {there} in the source, so the archive cannot store \
                     every value exactly."
                );
                // Simply using the source's type could round or truncate values that are already archived.
                let remedy = match widened(to, from) {
                    Some(_) => self.facts.prepare_remedy("Widen the column"),
                    None => "Rowferry cannot widen this column safely, and converting it could change archived \
                             values. Archive to a new schema from now on."
                        .to_owned(),
                };
                Some(self.error(Code::NarrowerColumn, message, remedy))
            }
            _ if from.nullable && !to.nullable => {
                let remedy = self.facts.prepare_remedy("Allow NULL in the column");
                Some(self.error(
                    Code::NotNull,
                    "The column is NOT NULL in the archive, but the source allows NULL.",
                    remedy,
                ))
            }
            Fit::JsonAsText => {
                let message = "The archive stores this JSON column as text, so dates and decimals in a document \
                               become plain strings and numbers.";
                let remedy = "If the application relies on those types, archive to a JSON column on MySQL.";
                Some(self.error(Code::JsonAsText, message, remedy).error_if(false))
            }
            Fit::Exact => None,
        }
    }

    /// Checks a column for a restore. Values that came from the source still fit there, even if the archive's column is
    /// wider. Strict mode and verification catch any value that does not.
    fn for_restore(&self, to: &Column) -> Option<Finding> {
        let related = to.fit_for(self.from) != Fit::Narrower || self.from.fit_for(to) != Fit::Narrower;
        (!related).then(|| {
            let (here, there) = (to.describe_type(), self.from.describe_type());
            let message = format!(
                "The column is {here} in the source and {there} in the archive, and neither type can store all \
                 values of the other."
            );
            let remedy = "Converting either column could change its values. Copy the rows that you need back with \
                          your own SQL, and convert the values explicitly.";
            self.error(Code::NarrowerColumn, message, remedy)
        })
    }
}

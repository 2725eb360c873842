//! The receiver may be looser, reordered or have more columns, and is never narrower.

use crate::mysql::qualified;
use crate::preflight::facts::{Facts, Side};
use crate::preflight::{Code, Finding};
use crate::schema::{Column, Fit, Table, versions_table, widened};

pub fn check(facts: &Facts) -> Vec<Finding> {
    let Some(receiver) = facts.receiver() else { return Vec::new() };
    let mut findings = Vec::new();
    for side in facts.sides() {
        let hiding = facts.moving().filter(|node| side.grants.hide_columns(&side.schema, &node.name));
        findings.extend(hiding.map(|node| unseen(side, &node.name)));
    }
    for (from, to) in facts.pairs() {
        for column in &from.columns {
            let pair = Pair { facts, receiver, table: &to.name, from: column };
            findings.extend(match to.column(&column.name) {
                _ if column.kind().is_none() => Some(pair.unsupported()),
                None => pair.missing(),
                Some(target) if facts.restores() => pair.coming_back(target),
                Some(target) => pair.going_out(target),
            });
        }
        findings.extend(computed_otherwise(facts, from, to));
        findings.extend(to.columns.iter().filter_map(|column| extra(facts, receiver, from, to, column)));
    }
    findings
}

fn unseen(side: &Side, table: &str) -> Finding {
    let message = "The account's privileges name single columns. Any other is hidden from it, and would not be copied.";
    let remedy = format!("Grant the whole table:\n{}", side.grant("SELECT", &qualified(&side.schema, table)));
    Finding::error(Code::ColumnsUnseen, side.subject(table), message, remedy)
}

/// A column that both sides generate is neither written nor compared. Two kinds of server print one expression differently.
fn computed_otherwise(facts: &Facts, from: &Table, to: &Table) -> Vec<Finding> {
    let (archive, comparable) = (&facts.destination, facts.source.server.flavor == facts.destination.server.flavor);
    let differs = |column: &Column| {
        let (there, here) = (from.expressions.get(&column.name)?, to.expressions.get(&to.column(&column.name)?.name)?);
        (comparable && !facts.restores() && !here.eq_ignore_ascii_case(there)).then(|| {
            let message = format!("It is computed as {here}, and in the source as {there}, so its values may differ.");
            let remedy = "Make it a plain column that keeps its present values, so that the source's are copied.";
            Finding::warning(
                Code::GeneratedColumn,
                archive.subject(&format!("{}.{}", to.name, column.name)),
                message,
                remedy,
            )
        })
    };
    from.columns.iter().filter_map(differs).collect()
}

fn extra(facts: &Facts, receiver: &Side, from: &Table, to: &Table, column: &Column) -> Option<Finding> {
    if from.column(&column.name).is_some() || !to.requires(column) {
        return None;
    }
    let message = format!("It is NOT NULL without a default, and the {} has no such column.", facts.sender().place);
    let remedy = facts.by_prepare(match facts.restores() {
        true => "Add it to the archive, where the rows get its type's empty value",
        false => "Allow NULL",
    });
    Some(Finding::error(Code::ExtraColumn, receiver.subject(&format!("{}.{}", to.name, column.name)), message, remedy))
}

/// A column of the sender, and where its values go.
struct Pair<'a> {
    facts: &'a Facts<'a>,
    receiver: &'a Side,
    table: &'a str,
    from: &'a Column,
}

impl Pair<'_> {
    fn error(&self, code: Code, message: impl Into<String>, remedy: impl Into<String>) -> Finding {
        Finding::error(code, self.receiver.subject(&format!("{}.{}", self.table, self.from.name)), message, remedy)
    }

    fn unsupported(&self) -> Finding {
        let message = format!("Its type is {}, which Rowferry cannot copy exactly.", self.from.column_type);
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
            return (!self.from.generated).then(|| finding.only_if(false));
        }
        let message = "The source has this column and the archive does not, so its values would be lost.";
        let remedy = self.facts.by_prepare("Add it, with the source's default for the rows that are archived");
        Some(self.error(Code::MissingColumn, message, remedy))
    }

    fn going_out(&self, to: &Column) -> Option<Finding> {
        let from = self.from;
        if to.generated && !from.generated {
            let message = "It is generated here and stored in the source, so the source's values cannot be written.";
            let remedy = "Make it a plain column that keeps its present values.";
            return Some(self.error(Code::GeneratedColumn, message, remedy));
        }
        match to.fit_for(from) {
            Fit::Narrower => {
                let (here, there) = (to.describe_type(), from.describe_type());
                let message = format!("It is {here}, which cannot hold every value of the source's {there} exactly.");
                // The source's own type could round or cut what is archived already.
                let remedy = match widened(to, from) {
                    Some(_) => self.facts.by_prepare("Widen it"),
                    None => "Rowferry knows no safe way to widen it, and converting it could change archived values. Archive to a new \
                             schema from now on."
                        .to_owned(),
                };
                Some(self.error(Code::NarrowerColumn, message, remedy))
            }
            _ if from.nullable && !to.nullable => {
                let remedy = self.facts.by_prepare("Allow NULL");
                Some(self.error(Code::NotNull, "It is NOT NULL, and the source allows NULL.", remedy))
            }
            Fit::JsonAsText => {
                let message =
                    "JSON is kept as text here, so dates and decimals in a document become plain strings and numbers.";
                let remedy = "If the application relies on those types, archive to a JSON column on MySQL.";
                Some(self.error(Code::JsonAsText, message, remedy).only_if(false))
            }
            Fit::Exact => None,
        }
    }

    /// What came from the source fits it again, however loose the archive. Strict mode and the comparison catch the rest.
    fn coming_back(&self, to: &Column) -> Option<Finding> {
        let related = to.fit_for(self.from) != Fit::Narrower || self.from.fit_for(to) != Fit::Narrower;
        (!related).then(|| {
            let (here, there) = (to.describe_type(), self.from.describe_type());
            let message = format!("It is {here} and the archive's is {there}: neither holds the other's values.");
            let remedy = "Converting either column could change its values. Copy the rows that you need back with SQL \
                          that converts them as you mean.";
            self.error(Code::NarrowerColumn, message, remedy)
        })
    }
}

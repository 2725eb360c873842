//! Finds the rows that the source would reject, because a key is already in use there or a parent row is missing.

use itertools::Itertools;

use super::integrity::CheckResult;
use crate::archive::{self, CopyState, not_restored};
use crate::engine::discover::RefusedRow;
use crate::error::{BatchError, unless_absent};
use crate::graph::{ROOT, TableId};
use crate::mysql::{ident, qualified};
use crate::row::{Field, KeySet, Layout, Lock, Projection, Ranges, TableAccess, Tuples, Zone};
use crate::schema::{self, ForeignKey, Index, Kind};
use crate::session::Session;
use crate::store::Note;
use crate::tables::{JobTable, ResolvedJob, Step};

#[derive(Default)]
pub struct Obstacles {
    /// The foreign keys of the job's tables in the source that a restored row could violate.
    constraints: Vec<ForeignKey>,
}

/// A unique key or foreign key of the source, with the values that the rows have in its columns.
struct Rule<'a> {
    kind: RuleKind<'a>,
    /// The positions of its columns in the layout.
    positions: Vec<usize>,
    values: KeySet,
    /// For each row with no NULL in those columns, its index in the discovered keys and the index of its value in
    /// `values`.
    rows: Vec<(usize, usize)>,
}

enum RuleKind<'a> {
    Unique(&'a Index),
    Parent(&'a ForeignKey),
}

impl Obstacles {
    pub async fn load(resolved: &ResolvedJob, source: &mut Session) -> Result<Self, BatchError> {
        let (schema, tables) = (&source.database.clone(), resolved.graph.moving_names().collect_vec());
        let constraints =
            source.call(async |connection| schema::outgoing_foreign_keys(connection, schema, &tables).await);
        let mut constraints = constraints.await?;
        // A row that only one relation reaches was found through this parent, so the parent is restored with it.
        constraints.retain(|key| {
            !resolved.steps.iter().any(|Step { edge, .. }| {
                edge.child != ROOT && !resolved.is_shared(edge.child) && resolved.graph.matches_constraint(edge, key)
            })
        });
        Ok(Self { constraints })
    }

    /// Returns the rows that the source would reject. The last argument is the result of the integrity check for the
    /// same rows, and notes are added to it.
    pub async fn find(
        &self,
        archive: &mut Session,
        source: &mut archive::Connection,
        resolved: &ResolvedJob,
        table: TableId,
        keys: &KeySet,
        CheckResult { provisional, notes, .. }: &mut CheckResult,
    ) -> Result<Vec<RefusedRow>, BatchError> {
        let job_table = &resolved.tables[&table];
        let (mut reasons, mut new) = (Vec::new(), KeySet::default());
        let states = source.compare(archive, job_table, keys, Lock::None).await?;
        for (position, (key, state)) in keys.iter().zip(states).enumerate() {
            match state {
                CopyState::Missing => new.extend([key]),
                // Restoring it could bring back related rows that the application has since deleted.
                _ if table == ROOT && provisional.contains(key) => {
                    reasons.push((
                        position,
                        "it is still in the source, and the archive has only a copy that copy-only made, so \
                             there is nothing to restore"
                            .to_owned(),
                    ));
                }
                CopyState::Different => {
                    reasons.push((position, not_restored(job_table, key, "has the same key but different values")))
                }
                CopyState::Identical => {}
            }
        }
        let only_copied = new.iter().filter(|key| table == ROOT && provisional.contains(key)).count();
        if only_copied > 0 {
            let text = format!(
                "Rows of {} were copied by copy-only, and later deleted by a purge or by the application. They are \
                 restored as they were when they were copied",
                job_table.name()
            );
            notes.push(Note { text, rows: only_copied as u64, is_shortfall: false });
        }
        let mut rules = self.rules(job_table);
        if !rules.is_empty() {
            let collect = |_, row: &[u8]| {
                let position = keys.index_of(job_table.layout.key(row)).expect("only these keys are read");
                rules.iter_mut().for_each(|rule| rule.add(position, row));
                Ok(())
            };
            archive.each_row(job_table.from.access.by_key(Projection::Rows, Lock::None), &new, collect).await?;
        }
        for rule in &rules {
            let violations = rule.violations(archive, source.session(), resolved, job_table, notes).await?;
            reasons.extend(
                violations
                    .into_iter()
                    .map(|(position, value)| (position, rule.explain(job_table, keys.get(position), value))),
            );
        }
        Ok(reasons.into_iter().map(|(place, reason)| RefusedRow { table, index: place, reason }).collect())
    }

    /// Returns the rules that can be checked in advance: those on whole columns that are copied. The source itself
    /// rejects a row that violates any other.
    fn rules<'a>(&'a self, job_table: &'a JobTable) -> Vec<Rule<'a>> {
        let (layout, server_table) = (&job_table.layout, &job_table.target().server_table);
        // The primary key has already been looked up, but a text key may also exist in a spelling that compares as
        // equal.
        let is_checked = |index: &Index| index.name == server_table.access.key_index && !has_text(layout.key_fields());
        let unique = server_table
            .table
            .indexes
            .iter()
            .filter(|index| index.unique && index.prefixes.is_empty() && !is_checked(index));
        let parents = self.constraints.iter().filter(|key| key.table == job_table.name());
        let all = (unique.map(|index| (RuleKind::Unique(index), &index.columns)))
            .chain(parents.map(|key| (RuleKind::Parent(key), &key.columns)));
        let rule = |(kind, columns): (_, &Vec<String>)| {
            Some(Rule { kind, positions: layout.positions(columns)?, values: KeySet::default(), rows: Vec::new() })
        };
        all.filter_map(rule).collect()
    }
}

impl Rule<'_> {
    fn add(&mut self, position: usize, row: &[u8]) {
        let mut value = Tuples::default();
        if value.push_projection(row, &self.positions) {
            self.values.insert(value.get(0));
            self.rows.extend(self.values.index_of(value.get(0)).map(|value| (position, value)));
        }
    }

    /// Returns the entries of [`Self::rows`] that violate the rule.
    async fn violations(
        &self,
        archive: &mut Session,
        source: &mut Session,
        resolved: &ResolvedJob,
        job_table: &JobTable,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<(usize, usize)>, BatchError> {
        let (access, fields) = (&job_table.target().server_table.access, self.fields(job_table));
        let key = match self.kind {
            RuleKind::Parent(key) => key,
            RuleKind::Unique(_) => {
                let mut taken = values_exist(source, access, &ident(job_table.name()), &fields, &self.values).await?;
                // If two archived rows have the same value, only the first is restored.
                return Ok(self
                    .rows
                    .iter()
                    .copied()
                    .filter(|&(_, value)| std::mem::replace(&mut taken[value], true))
                    .collect());
            }
        };
        let (parent, mut missing) = (&key.referenced_table, self.values.clone());
        // An archived parent in one of the job's own tables is either restored too, or the job's relations cause its
        // children to be skipped.
        if !key.crosses_schemas() && resolved.graph.moving_names().contains(parent.as_str()) {
            missing = without(
                &missing,
                values_exist(archive, &job_table.from.access, &ident(parent), &fields, &missing).await?,
            );
        }
        match unless_absent(
            values_exist(source, access, &qualified(&key.referenced_schema, parent), &fields, &missing).await,
        )? {
            Some(found) => missing = without(&missing, found),
            None => {
                let text = format!(
                    "The account cannot read {parent}, so references to it are not checked in advance. The source's \
                     foreign key still checks them"
                );
                notes.push(Note { text, rows: self.rows.len() as u64, is_shortfall: false });
                return Ok(Vec::new());
            }
        }
        Ok(self.rows.iter().copied().filter(|&(_, value)| missing.contains(self.values.get(value))).collect())
    }

    /// Returns the rule's fields, with the column names of the table that is queried.
    fn fields(&self, job_table: &JobTable) -> Vec<Field> {
        let names = match self.kind {
            RuleKind::Unique(index) => &index.columns,
            RuleKind::Parent(key) => &key.referenced_columns,
        };
        let field = |(&position, name): (&usize, &String)| Field {
            name: name.clone(),
            ..job_table.layout.fields[position].clone()
        };
        self.positions.iter().zip(names).map(field).collect()
    }

    fn explain(&self, job_table: &JobTable, key: &[u8], value: usize) -> String {
        match self.kind {
            RuleKind::Unique(index) => not_restored(
                job_table,
                key,
                &format!("has the same {} (unique key {})", index.columns.join(", "), index.name),
            ),
            RuleKind::Parent(constraint) => {
                let (table, fields) = (constraint.referenced_table.clone(), self.fields(job_table));
                let parent = Layout { table, key_width: fields.len(), link_width: fields.len(), fields };
                format!(
                    "row {} of {} refers to row {} of {}, which is not in the source. Put that row back in the \
                     source first",
                    job_table.layout.key_text(key),
                    job_table.name(),
                    parent.key_text(self.values.get(value)),
                    parent.table
                )
            }
        }
    }
}

/// Returns, for each of the values, whether a row of the table has it. The server does the comparing.
async fn values_exist(
    session: &mut Session,
    access: &TableAccess,
    table: &str,
    fields: &[Field],
    values: &KeySet,
) -> Result<Vec<bool>, BatchError> {
    let (matcher, mut found, mut found_any) = (access.matcher(fields, Ranges::Never), vec![false; values.len()], false);
    let (columns, mut value) = (fields.iter().map(|field| field.select("", Zone::Utc)).join(", "), Tuples::default());
    let statements = matcher.conditions(values.iter()).into_iter();
    let each = |answer: &crate::mysql::TextRow| {
        value.clear();
        fields
            .iter()
            .enumerate()
            .try_for_each(|(position, field)| field.push_exact(answer.bytes(position), &mut value))?;
        value.end();
        found_any = true;
        values.index_of(value.get(0)).inspect(|&position| found[position] = true);
        Ok(())
    };
    session
        .for_each(
            statements.map(|condition| format!("SELECT DISTINCT {columns} FROM {table} WHERE {}", condition.sql)),
            each,
        )
        .await?;
    if found_any && has_text(fields) {
        // With a collation, a row can match a value that is spelled differently. Only a separate statement for each
        // value shows which value it matched.
        let not_found = found.iter().positions(|found| !found).collect_vec();
        let statements = not_found.into_iter().flat_map(|position| {
            let conditions = matcher.conditions(std::iter::once(values.get(position)));
            conditions
                .into_iter()
                .map(move |condition| format!("SELECT {position} FROM {table} WHERE {} LIMIT 1", condition.sql))
        });
        session.for_each(statements, |answer| answer.parse(0).map(|position: usize| found[position] = true)).await?;
    }
    Ok(found)
}

fn without(values: &KeySet, found: Vec<bool>) -> KeySet {
    values.iter().zip(found).filter(|(_, found)| !found).map(|(value, _)| value).collect()
}

fn has_text(fields: &[Field]) -> bool {
    fields.iter().any(|field| field.kind == Kind::Text)
}

//! Finds what the source would refuse: a key that is in use there, or a parent that it no longer has.

use itertools::Itertools;

use crate::engine::Setback;
use crate::engine::conflict::not_restored;
use crate::engine::member::Member;
use crate::engine::route::Route;
use crate::engine::session::Session;
use crate::engine::setback::unless_absent;
use crate::engine::shape::{Shape, Step};
use crate::engine::survey::Refusal;
use crate::engine::twins::{self, CopyState};
use crate::graph::{ROOT, TableId};
use crate::mysql::{ident, qualified};
use crate::row::{Access, Field, KeySet, Layout, Lock, Projection, Ranges, Tuples, Zone};
use crate::schema::{self, ForeignKey, Index, Kind};
use crate::store::Note;

pub struct Obstacles {
    /// Those of the job's tables in the source that a restored row could break.
    constraints: Vec<ForeignKey>,
}

/// A rule of the source, with the values that the rows have in its columns.
struct Rule<'a> {
    kind: RuleKind<'a>,
    /// In the layout.
    places: Vec<usize>,
    values: KeySet,
    /// Each row that has a value: its place in the harvest, and that value's place.
    rows: Vec<(usize, usize)>,
}

enum RuleKind<'a> {
    Unique(&'a Index),
    Parent(&'a ForeignKey),
}

impl Obstacles {
    pub async fn load(shape: &Shape, route: &Route, source: &mut Session) -> Result<Self, Setback> {
        let (schema, tables) = (&route.to.endpoint.database, shape.graph.moving_names().collect_vec());
        let constraints =
            source.call(async |connection| schema::outgoing_foreign_keys(connection, schema, &tables).await);
        let mut constraints = constraints.await?;
        // A row that only one relation reaches was found through this very parent.
        constraints.retain(|key| {
            !shape.steps.iter().any(|Step { edge, .. }| {
                let name = |table: TableId| shape.members[&table].name();
                edge.child != ROOT
                    && !shape.is_shared(edge.child)
                    && !key.crosses_schemas()
                    && (name(edge.child), &edge.foreign_key) == (&key.table, &key.columns)
                    && (name(edge.parent), &edge.references) == (&key.referenced_table, &key.referenced_columns)
            })
        });
        Ok(Self { constraints })
    }

    /// `provisional` are those of the table's keys that only `copy-only` has put in the archive.
    pub async fn find(
        &self,
        archive: &mut Session,
        source: &mut Session,
        shape: &Shape,
        (table, keys, provisional): (TableId, &KeySet, &KeySet),
        notes: &mut Vec<Note>,
    ) -> Result<Vec<Refusal>, Setback> {
        let member = &shape.members[&table];
        let (mut reasons, mut new) = (Vec::new(), KeySet::default());
        let states = twins::compare(member, archive, source, keys, Lock::None).await?;
        for (place, (key, state)) in keys.iter().zip(states).enumerate() {
            match state {
                CopyState::Missing => new.extend([key]),
                // The copy may have related rows that the application has deleted since.
                _ if table == ROOT && provisional.contains(key) => {
                    reasons
                        .push((place, "it is still in the source, and the archive has only a copy of it".to_owned()));
                }
                CopyState::Different => {
                    reasons.push((place, not_restored(member, key, "has the same key and other values")))
                }
                CopyState::Identical => {}
            }
        }
        let only_copied = new.iter().filter(|key| table == ROOT && provisional.contains(key)).count();
        if only_copied > 0 {
            let text = format!(
                "Rows of {} were copied by copy-only, and deleted later by a purge or by the application. They go back as \
                 they were copied",
                member.name()
            );
            notes.push(Note { text, rows: only_copied as u64, is_shortfall: false });
        }
        let mut rules = self.rules(member);
        if !rules.is_empty() {
            let collect = |_, row: &[u8]| {
                let place = keys.place(member.layout.key(row)).expect("only these keys are read");
                rules.iter_mut().for_each(|rule| rule.add(place, row));
                Ok(())
            };
            archive.each_row(member.from.access.by_key(Projection::Rows, Lock::None), &new, collect).await?;
        }
        for rule in &rules {
            let broken = rule.broken(archive, source, shape, member, notes).await?;
            reasons
                .extend(broken.into_iter().map(|(place, value)| (place, rule.explain(member, keys.get(place), value))));
        }
        Ok(reasons.into_iter().map(|(place, reason)| Refusal { table, place, reason }).collect())
    }

    /// Those over whole columns that travel. The source itself refuses a row that breaks any other.
    fn rules<'a>(&'a self, member: &'a Member) -> Vec<Rule<'a>> {
        let (layout, placed) = (&member.layout, &member.target().placed);
        // The key has been looked up already, but for other spellings of a text.
        let is_done = |index: &Index| index.name == placed.access.key_index && !has_text(layout.key_fields());
        let unique =
            placed.table.indexes.iter().filter(|index| index.unique && index.prefixes.is_empty() && !is_done(index));
        let parents = self.constraints.iter().filter(|key| key.table == member.name());
        let all = (unique.map(|index| (RuleKind::Unique(index), &index.columns)))
            .chain(parents.map(|key| (RuleKind::Parent(key), &key.columns)));
        let rule = |(kind, columns): (_, &Vec<String>)| {
            Some(Rule { kind, places: layout.positions(columns)?, values: KeySet::default(), rows: Vec::new() })
        };
        all.filter_map(rule).collect()
    }
}

impl Rule<'_> {
    fn add(&mut self, place: usize, row: &[u8]) {
        let mut value = Tuples::default();
        if value.push_projection(row, &self.places) {
            self.values.insert(value.get(0));
            self.rows.extend(self.values.place(value.get(0)).map(|value| (place, value)));
        }
    }

    /// Those of [`Self::rows`] that break it.
    async fn broken(
        &self,
        archive: &mut Session,
        source: &mut Session,
        shape: &Shape,
        member: &Member,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<(usize, usize)>, Setback> {
        let (access, fields) = (&member.target().placed.access, self.fields(member));
        let key = match self.kind {
            RuleKind::Parent(key) => key,
            RuleKind::Unique(_) => {
                let mut taken = exist(source, access, &ident(member.name()), &fields, &self.values).await?;
                // Of two archived rows with one value, the first goes back.
                return Ok(self
                    .rows
                    .iter()
                    .copied()
                    .filter(|&(_, value)| std::mem::replace(&mut taken[value], true))
                    .collect());
            }
        };
        let (parent, mut missing) = (&key.referenced_table, self.values.clone());
        // A parent in one of the job's own tables comes back too, or else the relations hold its rows back.
        if !key.crosses_schemas() && shape.graph.moving_names().contains(parent.as_str()) {
            missing = without(&missing, exist(archive, &member.from.access, &ident(parent), &fields, &missing).await?);
        }
        match unless_absent(exist(source, access, &qualified(&key.referenced_schema, parent), &fields, &missing).await)?
        {
            Some(found) => missing = without(&missing, found),
            None => {
                let text = format!(
                    "The account may not read {parent}, so only the source's constraint checks the references to it"
                );
                notes.push(Note { text, rows: self.rows.len() as u64, is_shortfall: false });
                return Ok(Vec::new());
            }
        }
        Ok(self.rows.iter().copied().filter(|&(_, value)| missing.contains(self.values.get(value))).collect())
    }

    /// Under the names that they have in the table that is asked.
    fn fields(&self, member: &Member) -> Vec<Field> {
        let names = match self.kind {
            RuleKind::Unique(index) => &index.columns,
            RuleKind::Parent(key) => &key.referenced_columns,
        };
        let field =
            |(&place, name): (&usize, &String)| Field { name: name.clone(), ..member.layout.fields[place].clone() };
        self.places.iter().zip(names).map(field).collect()
    }

    fn explain(&self, member: &Member, key: &[u8], value: usize) -> String {
        match self.kind {
            RuleKind::Unique(index) => not_restored(
                member,
                key,
                &format!("has the same {} (unique key {})", index.columns.join(", "), index.name),
            ),
            RuleKind::Parent(constraint) => {
                let (table, fields) = (constraint.referenced_table.clone(), self.fields(member));
                let parent = Layout { table, key_width: fields.len(), link_width: fields.len(), fields };
                format!(
                    "row {} of {} refers to row {} of {}, which the source does not have. Put that row back first",
                    member.layout.key_text(key),
                    member.name(),
                    parent.key_text(self.values.get(value)),
                    parent.table
                )
            }
        }
    }
}

/// For each of the values, whether a row of the table has it, as the server compares them.
async fn exist(
    session: &mut Session,
    access: &Access,
    table: &str,
    fields: &[Field],
    values: &KeySet,
) -> Result<Vec<bool>, Setback> {
    let (matcher, mut found, mut met_any) = (access.matcher(fields, Ranges::Never), vec![false; values.len()], false);
    let (columns, mut value) = (fields.iter().map(|field| field.select("", Zone::Utc)).join(", "), Tuples::default());
    let statements = matcher.conditions(values.iter()).into_iter();
    let each = |answer: &crate::mysql::TextRow| {
        value.clear();
        fields.iter().enumerate().try_for_each(|(place, field)| field.push_exact(answer.bytes(place), &mut value))?;
        value.end();
        met_any = true;
        values.place(value.get(0)).inspect(|&place| found[place] = true);
        Ok(())
    };
    session
        .for_each(statements.map(|some| format!("SELECT DISTINCT {columns} FROM {table} WHERE {}", some.sql)), each)
        .await?;
    if met_any && has_text(fields) {
        // A collation lets another spelling answer, and only a statement for each value shows for which.
        let rest = found.iter().positions(|found| !found).collect_vec();
        let statements = rest.into_iter().flat_map(|place| {
            let conditions = matcher.conditions(std::iter::once(values.get(place)));
            conditions.into_iter().map(move |one| format!("SELECT {place} FROM {table} WHERE {} LIMIT 1", one.sql))
        });
        session.for_each(statements, |answer| answer.parse(0).map(|place: usize| found[place] = true)).await?;
    }
    Ok(found)
}

fn without(values: &KeySet, found: Vec<bool>) -> KeySet {
    values.iter().zip(found).filter(|(_, found)| !found).map(|(value, _)| value).collect()
}

fn has_text(fields: &[Field]) -> bool {
    fields.iter().any(|field| field.kind == Kind::Text)
}

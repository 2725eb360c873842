//! Counts the rows that already have an identical copy in the archive, by the comparison that a run makes.

use std::collections::BTreeMap;

use super::Setback;
use super::member::{Member, describe};
use super::recover::hashes;
use super::session::{Role, Session, Side};
use super::shape::Shape;
use super::tree::{LEAF, Tree};
use super::walk::Harvest;
use crate::config::Mode;
use crate::graph::TableId;
use crate::mysql::{ErrorClass, ident};
use crate::row::{KeySet, Lock, Tuples};
use crate::schema::Kind;

#[derive(Default)]
pub struct Twins {
    archive: Option<Session>,
    /// Only the tables that the archive has, with every column and some row.
    tables: BTreeMap<TableId, Twin>,
}

struct Twin {
    member: Member,
    /// A condition on [`LEAF`] that rules out the keys beyond the archive's first and last.
    within: String,
    identical: u64,
}

impl Twins {
    pub async fn load(archive: &Side, shape: &Shape, source: &Session) -> Result<Self, Setback> {
        let Some(mut session) = unless_absent(Session::open(archive, Role::Scanner, None).await)? else {
            return Ok(Self::default());
        };
        let mut tables = BTreeMap::new();
        for (table, own) in shape.moving() {
            let described = unless_absent(describe(&mut session, &archive.endpoint.database, &[own.name()]).await)?;
            let Some(target) = described.and_then(|mut tables| tables.pop()) else { continue };
            let origin = (own.from.table.clone(), own.from.definition.clone());
            // A table that an archive run would refuse holds no whole copy.
            let Ok(member) =
                Member::new(Mode::Archive, (origin, source), Some((target, &session)), &own.layout.key_names(), &[])
            else {
                continue;
            };
            if let Some(within) = unless_absent(bounds(&mut session, &member).await)?.flatten() {
                tables.insert(table, Twin { member, within, identical: 0 });
            }
        }
        Ok(Self { archive: Some(session), tables })
    }

    pub async fn compare_harvest(&mut self, source: &mut Session, harvest: &Harvest) -> Result<(), Setback> {
        let Some(archive) = &mut self.archive else { return Ok(()) };
        for (&table, twin) in &mut self.tables {
            twin.compare(source, archive, &harvest.keys[table]).await?;
        }
        Ok(())
    }

    pub async fn compare_tree(&mut self, source: &mut Session, tree: &Tree<'_>, roots: &Tuples) -> Result<(), Setback> {
        let Some(archive) = &mut self.archive else { return Ok(()) };
        for (&table, twin) in &mut self.tables {
            let keys = tree.keys(source, roots, table, &twin.within).await?;
            twin.compare(source, archive, &keys).await?;
        }
        Ok(())
    }

    pub fn identical(&self, table: TableId) -> u64 {
        self.tables.get(&table).map_or(0, |twin| twin.identical)
    }

    pub async fn close(self) {
        if let Some(session) = self.archive {
            session.close().await;
        }
    }
}

impl Twin {
    /// The archive goes first, so that production reads only the rows that have a namesake there.
    async fn compare(&mut self, source: &mut Session, archive: &mut Session, keys: &KeySet) -> Result<(), Setback> {
        let at_table = |setback: Setback| setback.at(self.member.name());
        let copies = hashes(archive, &self.member.target().placed.access, keys, Lock::None).await.map_err(at_table)?;
        let found: KeySet = keys.iter().zip(&copies).filter(|(_, copy)| copy.is_some()).map(|(key, _)| key).collect();
        let originals = hashes(source, &self.member.from.access, &found, Lock::None).await.map_err(at_table)?;
        let pairs = copies.into_iter().flatten().zip(originals);
        self.identical += pairs.filter(|(copy, original)| Some(copy) == original.as_ref()).count() as u64;
        Ok(())
    }
}

/// `None` for an empty table.
async fn bounds(archive: &mut Session, member: &Member) -> Result<Option<String>, Setback> {
    let leading = &member.layout.fields[member.target().placed.access.key_order[0]];
    let sql = format!("SELECT MIN({0}), MAX({0}) FROM {1}", leading.column(""), ident(member.name()));
    let ends = archive.query(sql).await?.remove(0);
    Ok(ends.bytes(0).map(|_| match (leading.kind, ends.parse::<i128>(0), ends.parse::<i128>(1)) {
        (Kind::Integer, Ok(low), Ok(high)) => format!("{} BETWEEN {low} AND {high}", leading.column(LEAF)),
        _ => "TRUE".to_owned(),
    }))
}

/// A purge needs no archive. What is not there, or not to be seen, counts as no copy.
fn unless_absent<T>(answer: Result<T, Setback>) -> Result<Option<T>, Setback> {
    match answer {
        Err(Setback::Database { error, .. }) if matches!(error.class, ErrorClass::Missing | ErrorClass::Denied) => {
            Ok(None)
        }
        answer => answer.map(Some),
    }
}

//! Counts the rows that already have an identical copy in the archive, by the comparison that a run makes.

use std::collections::BTreeMap;

use super::Setback;
use super::member::{Member, describe};
use super::recover::hashes;
use super::session::{Role, Session, Side};
use super::setback::unless_absent;
use super::shape::Shape;
use super::tree::{LEAF, Tree};
use super::walk::Harvest;
use crate::config::Mode;
use crate::graph::TableId;
use crate::mysql::ident;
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
    different: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyState {
    Missing,
    Different,
    Identical,
}

impl Twins {
    pub async fn load(archive: &Side, shape: &Shape, source: &Session) -> Result<Self, Setback> {
        let Some(mut session) = unless_absent(Session::open(archive, Role::Scanner, None).await)? else {
            return Ok(Self::default());
        };
        let mut tables = BTreeMap::new();
        for (table, own) in shape.moving() {
            let Some(member) = with_archive(own, source, &mut session, archive).await? else { continue };
            if let Some(within) = unless_absent(bounds(&mut session, &member).await)?.flatten() {
                tables.insert(table, Twin { member, within, identical: 0, different: 0 });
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

    /// How many of a table's rows have an identical copy, and how many one that differs.
    pub fn counts(&self, table: TableId) -> (u64, u64) {
        self.tables.get(&table).map_or((0, 0), |twin| (twin.identical, twin.different))
    }

    pub async fn close(self) {
        if let Some(session) = self.archive {
            session.close().await;
        }
    }
}

impl Twin {
    async fn compare(&mut self, source: &mut Session, archive: &mut Session, keys: &KeySet) -> Result<(), Setback> {
        for state in compare(&self.member, source, archive, keys, Lock::None).await? {
            self.identical += u64::from(state == CopyState::Identical);
            self.different += u64::from(state == CopyState::Different);
        }
        Ok(())
    }
}

/// A purge's table together with the archive's. `None` where that holds no whole copy, since an archive run would
/// refuse it, or is not there: a purge needs no archive.
pub async fn with_archive(
    own: &Member,
    source: &Session,
    archive: &mut Session,
    side: &Side,
) -> Result<Option<Member>, Setback> {
    let described = unless_absent(describe(archive, &side.endpoint.database, &[own.name()]).await)?;
    let origin = (own.from.table.clone(), own.from.definition.clone());
    Ok(described.and_then(|mut tables| tables.pop()).and_then(|target| {
        Member::new(Mode::Archive, (origin, source), Some((target, archive)), &own.layout.key_names(), &[]).ok()
    }))
}

/// For each of the keys, how the row of the member's target compares with the member's own. The target goes first, so
/// that only the rows that have a namesake there are read on the other side. `lock` is for the target.
pub async fn compare(
    member: &Member,
    from: &mut Session,
    to: &mut Session,
    keys: &KeySet,
    lock: Lock,
) -> Result<Vec<CopyState>, Setback> {
    let at_table = |setback: Setback| setback.at(member.name());
    let copies = from.beside(async |_| Ok(()), hashes(to, &member.target().placed.access, keys, lock));
    let ((), copies) = copies.await.map_err(at_table)?;
    let found: KeySet = keys.iter().zip(&copies).filter(|(_, copy)| copy.is_some()).map(|(key, _)| key).collect();
    let mut originals = hashes(from, &member.from.access, &found, Lock::None).await.map_err(at_table)?.into_iter();
    let state = |copy| match copy {
        None => CopyState::Missing,
        Some(_) if originals.next() == Some(copy) => CopyState::Identical,
        Some(_) => CopyState::Different,
    };
    Ok(copies.into_iter().map(state).collect())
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

//! Writes a batch's rows to the other side, within one open transaction there. It never overwrites a row.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::member::Member;
use super::outdated::Outdated;
use super::recover::Owned;
use super::session::Session;
use super::shape::Shape;
use super::verify::Verifier;
use super::{Setback, conflict, retouch};
use crate::config::{Check, Mode};
use crate::graph::TableId;
use crate::mysql::{self, ErrorClass};
use crate::row::{InsertError, KeySet, Lock, Lookup, Projection, Ranges, Tuples, hash};
use crate::store::Copies;

/// Errors that are about one row: NULL, a value that does not fit, a missing parent or partition, a failed CHECK.
const ROW_REFUSED: [u16; 11] = [1048, 1216, 1264, 1265, 1292, 1366, 1406, 1452, 1526, 3819, 4025];

pub struct Copier<'a> {
    shape: &'a Shape,
    pub verifier: Verifier<'a>,
    /// The copies that an earlier attempt at this batch wrote.
    owned: Option<&'a Owned>,
    pub outdated: Outdated<'a>,
    /// Whether the other side had a row under one of the keys, and so may have more of an older copy of the family.
    pub met_older_copies: bool,
    /// Every row here is in the open transaction, and was either found identical or given to the verifier.
    pub copies: BTreeMap<TableId, Copies>,
    pub bytes: usize,
    pub largest_row: usize,
    pub copying: Duration,
}

impl<'a> Copier<'a> {
    pub fn new(shape: &'a Shape, check: Check, owned: Option<&'a Owned>, outdated: Outdated<'a>) -> Self {
        Self {
            shape,
            verifier: Verifier::new(check),
            owned,
            outdated,
            met_older_copies: false,
            copies: BTreeMap::new(),
            bytes: 0,
            largest_row: 0,
            copying: Duration::ZERO,
        }
    }

    pub async fn copy(&mut self, to: &mut Session, table: TableId, page: Tuples) -> Result<(), Setback> {
        let member = &self.shape.members[&table];
        self.bytes += page.size();
        self.largest_row = page.iter().map(<[u8]>::len).fold(self.largest_row, usize::max);
        // A trigger that a restore was told to let fire may change rows of other tables.
        if member.target().has_triggers {
            self.verifier.finish(to).await?;
        }

        let started = Instant::now();
        let written =
            self.write(to, table, page.iter().collect()).await.map_err(|setback| setback.at(member.name()))?;
        let copies = self.copies.entry(table).or_default();
        written.iter().for_each(|row| copies.add(member.layout.key(row), &hash(row), row.len(), false));
        self.copying += started.elapsed();

        let written = if written.len() == page.len() { page } else { written.into_iter().collect() };
        self.verifier.add(to, member, written).await
    }

    /// Inserts the rows that are not there yet, and gives them back.
    async fn write<'r>(
        &mut self,
        to: &mut Session,
        table: TableId,
        mut rows: Vec<&'r [u8]>,
    ) -> Result<Vec<&'r [u8]>, Setback> {
        let member = &self.shape.members[&table];
        if self.owned.is_some() || member.target().looks_first.get() {
            rows = self.missing(to, table, &rows).await?;
        }
        let mut done = 0;
        while done < rows.len() {
            let next = &rows[done..][..retouch::rows_at_a_time(member).min(rows.len() - done)];
            match insert(to, member, next).await {
                Ok(count) => {
                    if member.target().has_triggers {
                        retouch::undo_triggers(to, member, &next[..count]).await?;
                    }
                    done += count;
                }
                Err(Setback::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                    let moved = self.outdated.rows_moved();
                    let missing = self.missing(to, table, &rows[done..]).await?;
                    let is_unchanged = done + missing.len() == rows.len() && moved == self.outdated.rows_moved();
                    if is_unchanged && !self.clear_unique_keys(to, table, &missing, &rows[..done]).await? {
                        return Err(self.find_clash(to, member, &missing).await);
                    }
                    rows.splice(done.., missing);
                }
                Err(Setback::Database { error, .. })
                    if self.shape.mode == Mode::Restore && error.number.is_some_and(|n| ROW_REFUSED.contains(&n)) =>
                {
                    return Err(Setback::Unfit(format!("the source refuses a row of {}: {error}", member.name())));
                }
                Err(setback) => return Err(setback),
            }
        }
        Ok(rows)
    }

    /// Compares the rows with any that the other side has under their keys, whatever the job's method: nothing else
    /// shows that a row which this batch did not just write is a copy. Gives back those that are not there,
    /// or whose older copy has given way.
    async fn missing<'r>(
        &mut self,
        to: &mut Session,
        table: TableId,
        rows: &[&'r [u8]],
    ) -> Result<Vec<&'r [u8]>, Setback> {
        let member = &self.shape.members[&table];
        let (layout, target) = (&member.layout, member.target());
        let keys: KeySet = rows.iter().map(|row| layout.key(row)).collect();
        let (mut present, mut different, mut columns) = (vec![false; rows.len()], KeySet::default(), Vec::new());
        let compare = |place: usize, theirs: &[u8]| {
            let (ours, key) = (rows[place], keys.get(place));
            if theirs != ours {
                columns.extend(different.insert(key).then(|| layout.differences(ours, theirs)));
                return Ok(());
            }
            let is_own = self.owned.is_some_and(|owned| owned.contains(member.name(), key));
            self.copies.entry(table).or_default().add(key, &hash(ours), ours.len(), !is_own);
            present[place] = true;
            Ok(())
        };
        to.each_row(target.placed.access.by_key(Projection::Rows, Lock::Share), &keys, compare).await?;
        let met_any = present.contains(&true) || !different.is_empty();
        target.looks_first.set(met_any);
        self.met_older_copies |= met_any;
        if !different.is_empty()
            && let Some(row) = self.outdated.clear(to, table, &different).await?
        {
            let (key, columns) = (different.get(row.place), &columns[row.place]);
            return Err(conflict::different(self.shape.mode, member, key, columns, &row.trail));
        }
        Ok(rows.iter().zip(present).filter(|(_, present)| !present).map(|(row, _)| *row).collect())
    }

    /// Says whether older copies have given way that had the rows' values in a unique key. That includes the key itself,
    /// where a collation takes another spelling for the same. `written` are the rows of this page that are in already.
    async fn clear_unique_keys(
        &mut self,
        to: &mut Session,
        table: TableId,
        rows: &[&[u8]],
        written: &[&[u8]],
    ) -> Result<bool, Setback> {
        let member = &self.shape.members[&table];
        let (layout, placed, mut own) = (&member.layout, &member.target().placed, KeySet::default());
        for copies in self.copies.get(&table).into_iter().flat_map(|copies| [&copies.written, &copies.found]) {
            own.extend(copies.keys().iter());
        }
        own.extend(written.iter().map(|row| layout.key(row)));
        let mut in_the_way = KeySet::default();
        for index in placed.table.indexes.iter().filter(|index| index.unique && index.usable) {
            let Some(places) = layout.positions(&index.columns) else { continue };
            let (by, mut values) =
                (places.iter().map(|&place| layout.fields[place].clone()).collect_vec(), Tuples::default());
            for row in rows {
                values.push_projection(row, &places);
            }
            let plain = placed.access.by_key(Projection::Links, Lock::None);
            let lookup = Lookup { by: &by, index: Some(&index.name), ranges: Ranges::Never, ..plain };
            in_the_way.extend(
                to.all_rows(lookup, values).await?.iter().map(|row| layout.key(row)).filter(|key| !own.contains(key)),
            );
        }
        self.met_older_copies = true;
        Ok(!in_the_way.is_empty() && self.outdated.clear(to, table, &in_the_way).await?.is_none())
    }

    /// Inserts ever fewer rows until one alone is refused. The transaction is lost in any case.
    async fn find_clash(&self, to: &mut Session, member: &Member, mut rows: &[&[u8]]) -> Setback {
        let mut count = rows.len();
        while !rows.is_empty() {
            match insert(to, member, &rows[..count.min(rows.len())]).await {
                Ok(inserted) => rows = &rows[inserted..],
                Err(Setback::Database { error, .. }) if error.class == ErrorClass::Duplicate => {
                    if count == 1 {
                        return conflict::clash(self.shape.mode, member, member.layout.key(rows[0]), &error);
                    }
                    count = count.div_ceil(2);
                }
                Err(setback) => return setback,
            }
        }
        Setback::Busy(format!("a row of {} was in the way of a copy, and has gone", member.name()))
    }
}

async fn insert(to: &mut Session, member: &Member, rows: &[&[u8]]) -> Result<usize, Setback> {
    let distant = to.is_distant();
    let inserted = to.call(async |connection| match member.target().inserter.insert(connection, rows, distant).await {
        Err(InsertError::Database(error)) => Err(error),
        Err(InsertError::Unfit(why)) => Ok::<_, mysql::Error>(Err(why)),
        Ok(count) => Ok(Ok(count)),
    });
    inserted.await?.map_err(|why| {
        Setback::Unfit(format!("row {} of {} {why}", member.layout.key_text(member.layout.key(rows[0])), member.name()))
    })
}

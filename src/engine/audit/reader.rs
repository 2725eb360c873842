//! Reads each batch's rows where they are now, and compares them with their marks and their digest.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::removals::{Removal, Removals};
use super::{Audit, Damage};
use crate::config::{Config, Mode};
use crate::engine::member::describe;
use crate::engine::session::{Role, Session};
use crate::engine::trail::trails;
use crate::engine::{Failure, Place, Setback, digested};
use crate::mysql::{ErrorClass, ident};
use crate::row::{Access, Digest, KeySet, Layout, Lock, Lookup, Mark, Projection, Ranges, hash, mark_of};
use crate::schema::{Table, versions_table};
use crate::store::history::History;
use crate::store::trail::Deposit;
use crate::store::{BatchTable, KeyPart, Store};

/// How many keys are named for each kind of damage to a table of a batch.
const EXAMPLES: usize = 5;

pub struct Auditor<'a> {
    store: &'a Store,
    config: &'a Config,
    audit: Audit,
    /// With the schema that it is in.
    session: Option<(String, Session)>,
    /// By layout and the name of the table that is read.
    tables: HashMap<(String, String), Readable>,
    /// By layout, for the archive's own tables. Each learns how many of its rows make a page.
    readers: HashMap<String, Rc<Access>>,
    removals: Removals,
}

/// A table with the layout that reads it as it was digested, or why that cannot be done.
type Readable = Result<(Rc<Layout>, Rc<Table>), String>;

/// What one table's rows of one batch came to.
#[derive(Default)]
struct Tally {
    digest: Digest,
    intact: u64,
    versions: u64,
    restored: u64,
    /// Copies that someone deleted as outdated, and that a later batch has written again.
    rewritten: u64,
    damage: Damage,
}

impl<'a> Auditor<'a> {
    pub async fn new(store: &'a Store, config: &'a Config, audit: Audit) -> Result<Self, Failure> {
        let mut removals = Removals::default();
        removals.refresh(store).await?;
        Ok(Self { store, config, audit, session: None, tables: HashMap::new(), readers: HashMap::new(), removals })
    }

    pub async fn finish(self) -> Audit {
        if let Some((_, session)) = self.session {
            session.close().await;
        }
        self.audit
    }

    pub async fn batch(&mut self, deposit: &Deposit) -> Result<(), Failure> {
        let (parts, schema) = (self.store.keys_of(deposit.id).await?, &deposit.binding.archive_schema);
        if self.session.as_ref().is_some_and(|(open, _)| open != schema) {
            (self.session, self.tables, self.readers) = Default::default();
        }
        for table in deposit.tables.iter() {
            let tally = loop {
                let tally = self.table(deposit, table, &parts).await?;
                // A restore may be running just now.
                if !tally.is_damaged() || !self.removals.refresh(self.store).await? {
                    break tally;
                }
            };
            let audit = &mut self.audit;
            audit.intact += if tally.damage.other.is_some() { 0 } else { tally.intact };
            (audit.versions, audit.restored) = (audit.versions + tally.versions, audit.restored + tally.restored);
            audit.damage.extend(tally.is_damaged().then_some(tally.damage));
            audit.tables.extend((!audit.tables.contains(&table.table)).then(|| table.table.clone()));
        }
        self.audit.archives.extend((!self.audit.archives.contains(schema)).then(|| schema.clone()));
        self.audit.batches += 1;
        Ok(())
    }

    async fn table(&mut self, deposit: &Deposit, table: &BatchTable, parts: &[KeyPart]) -> Result<Tally, Failure> {
        let damage = Damage { batch: deposit.id, run: deposit.run_id, table: table.table.clone(), ..Damage::default() };
        let (mut tally, mut listed) = (Tally { damage, ..Tally::default() }, 0);
        // By `_rowferry_version`, and `None` for the rows that are still in the table.
        let mut places: BTreeMap<Option<i64>, (KeySet, Vec<Mark>)> = BTreeMap::new();
        for part in parts.iter().filter(|part| part.table == table.table) {
            part.for_each(|key, mark| {
                listed += 1;
                let version = match self.removals.after(&deposit.binding.archive_schema, part, key) {
                    Some(Removal::Restored) => return tally.restored += 1,
                    Some(Removal::MovedToVersions(id)) => Some(id),
                    None => None,
                };
                let (keys, marks) = places.entry(version).or_default();
                marks.extend(keys.insert(key).then_some(mark));
            })?;
        }
        for (version, (keys, marks)) in places {
            match self.access(deposit, table, version).await? {
                Ok(access) => {
                    let intact = self.compare(deposit, &access, (&keys, &marks), &mut tally).await?;
                    tally.intact += intact;
                    tally.versions += version.map_or(0, |_| intact);
                }
                Err(why) => tally.damage.other = Some(why),
            }
        }
        // The marks name rows, and the whole digest has the last word. It no longer applies once rows have left.
        let digest_differs = tally.restored + tally.rewritten == 0 && Some(tally.digest.to_string()) != table.digest;
        if !tally.is_damaged() && (digest_differs || listed != table.rows) {
            tally.damage.other = Some("its rows do not add up to the digest in the ledger".to_owned());
        }
        Ok(tally)
    }

    /// Gives the number of intact rows.
    async fn compare(
        &mut self,
        deposit: &Deposit,
        access: &Access,
        (keys, marks): (&KeySet, &[Mark]),
        tally: &mut Tally,
    ) -> Result<u64, Failure> {
        let (schema, session) = self.session.as_mut().expect("the table was read on it");
        let mut found = vec![None; keys.len()];
        let note = |place: usize, row: &[u8]| {
            if found[place].is_none() {
                let hash = hash(row);
                tally.digest.add(&hash);
                found[place] = Some(mark_of(&hash));
            }
            Ok(())
        };
        session
            .each_row(Lookup { ranges: Ranges::Loose, ..access.by_key(Projection::Rows, Lock::None) }, keys, note)
            .await?;
        let wrong: Vec<usize> = (0..keys.len()).filter(|&place| found[place] != Some(marks[place])).collect();
        let mut rewritten = vec![false; wrong.len()];
        if deposit.mode == Mode::CopyOnly && !wrong.is_empty() {
            let history = History::new(&self.config.with_archive(schema), None);
            let wrong_keys = wrong.iter().map(|&place| keys.get(place)).collect();
            let trails = trails(session, &history, &access.layout.table, &wrong_keys, None).await?;
            let is_rewritten = |trail: &crate::engine::trail::Trail| {
                trail.entries().skip_while(|entry| entry.batch != deposit.id).skip(1).any(|entry| !entry.found)
            };
            rewritten = trails.iter().map(is_rewritten).collect();
        }
        for (&place, is_rewritten) in wrong.iter().zip(rewritten) {
            let Damage { changed, changed_keys, removed, removed_keys, .. } = &mut tally.damage;
            let (count, examples) =
                if found[place].is_some() { (changed, changed_keys) } else { (removed, removed_keys) };
            if is_rewritten {
                tally.rewritten += 1;
            } else {
                *count += 1;
                examples.extend((examples.len() < EXAMPLES).then(|| access.layout.key_text(keys.get(place))));
            }
        }
        Ok((keys.len() - wrong.len()) as u64)
    }

    async fn access(
        &mut self,
        deposit: &Deposit,
        table: &BatchTable,
        version: Option<i64>,
    ) -> Result<Result<Rc<Access>, String>, Failure> {
        if let Some(known) = self.readers.get(&table.layout).filter(|_| version.is_none()) {
            return Ok(Ok(known.clone()));
        }
        let name = version.map_or_else(|| table.table.clone(), |_| versions_table(&table.table));
        let known = (table.layout.clone(), name.clone());
        if !self.tables.contains_key(&known) {
            let readable = self.describe(&deposit.binding.archive_schema, &name, &table.layout).await?;
            self.tables.insert(known.clone(), readable);
        }
        Ok(self.tables[&known].clone().and_then(|(layout, now)| {
            let server = self.session.as_ref().expect("the table was read on it").1.server;
            if let Some(id) = version {
                let rows = format!("SELECT * FROM {} WHERE _rowferry_version = {id}", ident(&name));
                return Ok(Rc::new(Access::through_query(layout, &now, server, rows)));
            }
            let access = Rc::new(Access::new(layout, &now, server).map_err(|error| error.to_string())?);
            Ok(self.readers.entry(table.layout.clone()).or_insert(access).clone())
        }))
    }

    async fn describe(&mut self, schema: &str, name: &str, layout: &str) -> Result<Readable, Failure> {
        let layout = self.store.layout(layout).await?;
        let described = async {
            let side = Place::Archive.route(&self.config.with_archive(schema)).from;
            let (_, session) = match &mut self.session {
                Some(open) => open,
                none => none.insert((schema.to_owned(), Session::open(&side, Role::Scanner, None).await?)),
            };
            Ok::<_, Setback>(describe(session, schema, &[name]).await?.remove(0).0)
        };
        match described.await {
            Err(setback) if setback.is(ErrorClass::Missing) => {
                Ok(Err(format!("the table {name} is gone from schema {schema}")))
            }
            Err(setback) => Err(setback.into()),
            Ok(now) => Ok(digested::layout(layout, &now).map(|layout| (layout, Rc::new(now)))),
        }
    }
}

impl Tally {
    fn is_damaged(&self) -> bool {
        self.damage.changed + self.damage.removed > 0 || self.damage.other.is_some()
    }
}

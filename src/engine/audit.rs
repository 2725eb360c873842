//! Reads the archive again and compares it with the ledger's digests.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use serde::Serialize;

use super::member::describe;
use super::session::{Role, Session, Side};
use super::{Failure, Setback};
use crate::config::{Config, Job};
use crate::mysql::ErrorClass;
use crate::row::{Access, Digest, KeySet, Lock, Lookup, Projection, Ranges, hash, mark_of};
use crate::schema::Kind;
use crate::store::trail::Deposit;
use crate::store::{BatchId, BatchTable, KeyPart, RunId, Store};

/// How many keys are named for each kind of damage to a table of a batch.
const EXAMPLES: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub job: String,
    pub batches: u64,
    /// Rows that are as they were verified.
    pub intact: u64,
    /// Rows that a restore has taken out of the archive since.
    pub restored: u64,
    pub damage: Vec<Damage>,
}

/// What is wrong with one table's rows of one batch.
#[derive(Debug, Default, Serialize)]
pub struct Damage {
    pub batch: BatchId,
    pub run: RunId,
    pub table: String,
    pub changed: u64,
    pub removed: u64,
    pub changed_keys: Vec<String>,
    pub removed_keys: Vec<String>,
    /// Damage that no row can be named for.
    pub other: Option<String>,
}

/// `run` narrows it to one run's batches.
pub async fn audit(store: &Store, config: &Config, job: &Job, run: Option<RunId>) -> Result<Audit, Failure> {
    let audit = Audit { job: job.name.clone(), ..Audit::default() };
    let job_id = if store.open_existing().await? { store.job_id(&job.name).await? } else { None };
    let Some(job_id) = job_id else { return Ok(audit) };
    let mut auditor =
        Auditor { store, config, audit, session: None, tables: HashMap::new(), restored: Restored::default() };
    auditor.restored.refresh(store).await?;
    let mut after = 0;
    loop {
        let deposits = store.deposits(job_id, run, after).await?;
        let Some(last) = deposits.last() else { break };
        after = last.id;
        for deposit in &deposits {
            auditor.batch(deposit).await?;
        }
    }
    if let Some((_, session)) = auditor.session {
        session.close().await;
    }
    Ok(auditor.audit)
}

/// For each row that was restored, by a hash of its table and key: the latest batch that did so.
#[derive(Default)]
struct Restored {
    rows: HashMap<u64, BatchId>,
    batches: HashSet<BatchId>,
    hasher: RandomState,
}

impl Restored {
    /// Whether there were new restores.
    async fn refresh(&mut self, store: &Store) -> Result<bool, Failure> {
        let known = self.batches.len();
        for batch in store.restores().await?.into_iter().filter(|&batch| self.batches.insert(batch)) {
            for part in store.keys_of(batch).await? {
                part.for_each(|key, _| {
                    let latest = self.rows.entry(self.hasher.hash_one((&part.table, key))).or_default();
                    *latest = batch.max(*latest);
                })?;
            }
        }
        Ok(self.batches.len() > known)
    }

    fn since(&self, batch: BatchId, table: &String, key: &[u8]) -> bool {
        !self.rows.is_empty()
            && self.rows.get(&self.hasher.hash_one((table, key))).is_some_and(|&restore| restore > batch)
    }
}

struct Auditor<'a> {
    store: &'a Store,
    config: &'a Config,
    audit: Audit,
    /// With the schema that it is in.
    session: Option<(String, Session)>,
    /// By layout: how to read the table as it was digested, or why that cannot be done.
    tables: HashMap<String, Result<Rc<Access>, String>>,
    restored: Restored,
}

impl Auditor<'_> {
    async fn batch(&mut self, deposit: &Deposit) -> Result<(), Failure> {
        let parts = self.store.keys_of(deposit.id).await?;
        for table in deposit.tables.iter() {
            let (damage, intact, restored) = loop {
                let found = self.table(deposit, table, &parts).await?;
                // A restore may be running just now.
                if found.0.is_none() || !self.restored.refresh(self.store).await? {
                    break found;
                }
            };
            self.audit.damage.extend(damage);
            (self.audit.intact, self.audit.restored) = (self.audit.intact + intact, self.audit.restored + restored);
        }
        self.audit.batches += 1;
        Ok(())
    }

    /// Gives any damage, and the numbers of intact and of restored rows.
    async fn table(
        &mut self,
        deposit: &Deposit,
        table: &BatchTable,
        parts: &[KeyPart],
    ) -> Result<(Option<Damage>, u64, u64), Failure> {
        let mut damage =
            Damage { batch: deposit.id, run: deposit.run_id, table: table.table.clone(), ..Damage::default() };
        let (mut keys, mut marks, mut restored) = (KeySet::default(), Vec::new(), 0);
        for part in parts.iter().filter(|part| part.table == table.table) {
            part.for_each(|key, mark| match self.restored.since(deposit.id, &table.table, key) {
                true => restored += 1,
                false => marks.extend(keys.insert(key).then_some(Some(mark))),
            })?;
        }
        if keys.is_empty() && restored == table.rows {
            return Ok((None, 0, restored));
        }
        let access = match self.access(deposit, table).await? {
            Ok(access) => access,
            Err(why) => return Ok((Some(Damage { other: Some(why), ..damage }), 0, restored)),
        };
        let (session, mut digest) =
            (&mut self.session.as_mut().expect("the table was read on it").1, Digest::default());
        let note = |count: &mut u64, examples: &mut Vec<String>, key: &[u8]| {
            *count += 1;
            examples.extend((examples.len() < EXAMPLES).then(|| access.layout.key_text(key)));
        };
        let compare = |place: usize, row: &[u8]| {
            let Some(mark) = marks[place].take() else { return Ok(()) };
            let hash = hash(row);
            digest.add(&hash);
            if mark_of(&hash) != mark {
                note(&mut damage.changed, &mut damage.changed_keys, keys.get(place));
            }
            Ok(())
        };
        let lookup = Lookup { ranges: Ranges::Loose, ..access.by_key(Projection::Rows, Lock::None) };
        session.each_row(lookup, &keys, compare).await?;
        let unseen = keys.iter().zip(&marks).filter(|(_, mark)| mark.is_some());
        unseen.for_each(|(key, _)| note(&mut damage.removed, &mut damage.removed_keys, key));
        let named = damage.changed + damage.removed;
        // The marks name rows, and the whole digest has the last word. It no longer applies once rows have been restored.
        let digest_differs = restored == 0 && Some(digest.to_string()) != table.digest;
        if named == 0 && (digest_differs || keys.len() as u64 + restored != table.rows) {
            damage.other = Some("its rows do not add up to the digest in the ledger".to_owned());
        }
        let intact = if damage.other.is_some() { 0 } else { keys.len() as u64 - named };
        Ok(((named > 0 || damage.other.is_some()).then_some(damage), intact, restored))
    }

    async fn access(&mut self, deposit: &Deposit, table: &BatchTable) -> Result<Result<Rc<Access>, String>, Failure> {
        let schema = &deposit.archive_schema;
        if self.session.as_ref().is_some_and(|(open, _)| open != schema) {
            (self.session, self.tables) = (None, HashMap::new());
        }
        if let Some(known) = self.tables.get(&table.layout) {
            return Ok(known.clone());
        }
        let mut layout = self.store.layout(&table.layout).await?;
        let described = async {
            let side = Side { name: "destination", endpoint: self.config.destination.endpoint.with_database(schema) };
            let (_, session) = match &mut self.session {
                Some(open) => open,
                none => none.insert((schema.clone(), Session::open(&side, Role::Scanner, None).await?)),
            };
            Ok((describe(session, schema, &[&table.table]).await?.remove(0).0, session.server))
        };
        let access = match described.await {
            Err(Setback::Database { error, .. }) if error.class == ErrorClass::Missing => {
                Err(format!("the table is gone from schema {schema}"))
            }
            Err(setback) => return Err(setback.into()),
            Ok((now, server)) => match layout.fields.iter().find(|field| now.column(&field.name).is_none()) {
                Some(field) => Err(format!("its column {} is gone", field.name)),
                None => {
                    // A column that was widened to another character set is read back in the one that was digested.
                    for field in layout.fields.iter_mut().filter(|field| field.kind == Kind::Text) {
                        field.converted = now.column(&field.name).is_some_and(|column| column.charset != field.charset);
                    }
                    Access::new(Rc::new(layout), &now, server).map(Rc::new).map_err(|error| error.to_string())
                }
            },
        };
        Ok(self.tables.entry(table.layout.clone()).or_insert(access).clone())
    }
}

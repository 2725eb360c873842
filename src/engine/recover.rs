//! Settles a batch that was marked copied and never completed, by looking at both sides under the source's locks.

use std::collections::HashMap;

use itertools::Itertools;

use super::Setback;
use super::delete::Deletion;
use super::member::Member;
use super::pass::Pass;
use super::route::{Links, Route};
use super::session::Session;
use super::trail::trails;
use super::versions::{self, Reason};
use crate::config::Mode;
use crate::row::{Access, Hash, KeySet, Lock, Projection, Tuples, hash};
use crate::store::{BatchId, BatchState, BatchTable, Copies, KeyPart, Ledger, Manifest, Recorded, Rewrite};

/// Copies that the batch wrote, of rows that are in the source and locked now, while its delete cannot have committed.
/// These, and no others, it may replace or take back.
#[derive(Default)]
pub struct Owned(HashMap<String, KeySet>);

pub enum Verdict {
    /// The delete did not happen. Outdated copies are gone from the open transaction, and the batch can go on.
    Ours(Owned),
    /// The delete happened, or may have. The batch is over, with these rows to its name; the roots that are in the
    /// source are left to another batch.
    Over { tables: Vec<BatchTable>, remaining: Tuples },
}

/// What is known of a batch beside the rows on the two sides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    /// This process never sent the COMMIT of its delete.
    Undeleted,
    SameServer,
    /// It ran on another server, whose rows may have had nothing but their keys in common with this one's.
    OtherServer,
}

/// What became of one table's rows.
#[derive(Default)]
struct Fates {
    identical: KeySet,
    /// Whether any row is still the same on both sides, whoever wrote its copy.
    has_identical: bool,
    outdated: Tuples,
    /// Copies that it wrote, of rows that are no longer in the source.
    orphaned: KeySet,
    /// Copies that are not merely duplicates of rows in the source.
    lasting: Copies,
}

/// `None` if the batch has committed nothing on either side. `members` are its tables, in its order.
/// Both sides have a transaction open.
pub async fn settle(
    links: &mut Links,
    (pass, route): (&Pass<'_>, &Route),
    batch: &Recorded,
    members: &[&Member],
    knowledge: Knowledge,
) -> Result<Option<Verdict>, Setback> {
    let over = || Some(Verdict::Over { tables: batch.tables.clone(), remaining: Tuples::default() });
    match (batch.state, batch.mode, members.first()) {
        (BatchState::Completed | BatchState::Dropped, ..) | (BatchState::Copied, Mode::CopyOnly, _) => Ok(over()),
        (BatchState::Copied, ..) => examine(links, (pass, route), batch, members, knowledge).await.map(Some),
        // A purge has written its counts. Its delete was all or nothing.
        (BatchState::Discovered, _, Some(root)) if knowledge != Knowledge::Undeleted => {
            let remaining = lock_roots(&mut links.from, root, &root_keys(root, batch)?).await?;
            Ok(over().filter(|_| remaining.is_empty()))
        }
        (BatchState::Discovered, ..) => Ok(None),
    }
}

/// Commits the open transactions, with the batch marked as having moved nothing.
pub async fn drop_batch(links: &mut Links, ledger: &Ledger, batch: BatchId) -> Result<(), Setback> {
    let (empty, rewrite) = (Manifest::default(), Rewrite { roots: false, keys: true });
    let session = links.ledger_with_copies().await?;
    session
        .call(async |connection| ledger.commit_manifest(connection, batch, BatchState::Dropped, &empty, rewrite).await)
        .await?;
    links.from.execute("COMMIT").await.map(drop)
}

async fn examine(
    links: &mut Links,
    (Pass { ledger, source, .. }, route): (&Pass<'_>, &Route),
    batch: &Recorded,
    members: &[&Member],
    knowledge: Knowledge,
) -> Result<Verdict, Setback> {
    let root =
        members.first().ok_or_else(|| Setback::Fatal(format!("the ledger lists no table for batch {}", batch.id)))?;
    let roots = root_keys(root, batch)?;
    let remaining = lock_roots(&mut links.from, root, &roots).await?;
    let parts = links.ledger().call(async |connection| ledger.keys(connection, batch.id).await).await?;
    let last_part = parts.last().map_or(i64::MAX, |part| part.id);
    let adopted = links.ledger().call(async |connection| ledger.adopted(connection, last_part, source).await).await?;
    let versions = links.ledger().call(async |connection| ledger.versions_since(connection, last_part).await).await?;

    let (mut fates, mut accounted_for) = (Vec::new(), remaining.iter().collect::<KeySet>());
    for member in members {
        let of_table = |part: &&KeyPart| part.table == member.name();
        let (mut fate, mut relied_on, mut superseded) = (Fates::default(), KeySet::default(), KeySet::default());
        for (part, is_same_source) in adopted.iter().filter(|(part, _)| of_table(&part)) {
            let keys = part.keys()?;
            relied_on.extend(keys.iter());
            // A later batch saw such a root in the source, so it was not this batch's delete that took it.
            if member.name() == root.name() && *is_same_source {
                accounted_for.extend(roots.iter().filter(|key| keys.contains(key)));
            }
        }
        for part in versions.iter().map(|version| &version.keys).filter(of_table) {
            superseded.extend(part.keys()?.iter());
        }
        for part in parts.iter().filter(of_table) {
            let keys = part.keys()?.iter().filter(|key| !superseded.contains(key)).collect();
            let traced = fate.trace(links, (ledger, batch), member, (&keys, part.found), &relied_on).await;
            traced.map_err(|setback| setback.at(member.name()))?;
        }
        fates.push(fate);
    }

    // Applications reuse keys, so keys that are all still there do not show that the rows are.
    let plainly_undeleted = accounted_for.len() == roots.len() && fates.iter().any(|fate| fate.has_identical);
    let is_undeleted = knowledge == Knowledge::Undeleted || (knowledge == Knowledge::SameServer && plainly_undeleted);
    if batch.mode == Mode::Archive && is_undeleted {
        for (member, fate) in members.iter().zip(&fates) {
            set_aside(&mut links.to, route, batch.id, member, &fate.orphaned).await?;
        }
        let outdated: Vec<_> =
            members.iter().zip(&fates).map(|(&member, fate)| (member, fate.outdated.clone())).collect();
        remove_copies(links, route, &outdated).await?;
        let owned = members.iter().zip(fates).map(|(member, fate)| (member.name().to_owned(), fate.identical));
        return Ok(Verdict::Ours(Owned(owned.collect())));
    }
    let tables = close(links, ledger, batch, members, (fates, &remaining)).await?;
    Ok(Verdict::Over { tables, remaining })
}

/// The batch's delete did not happen, so the application has deleted these rows, unless another batch took them.
async fn set_aside(
    archive: &mut Session,
    route: &Route,
    batch: BatchId,
    member: &Member,
    keys: &KeySet,
) -> Result<(), Setback> {
    archive.present(member.target().placed.access.by_key(Projection::Links, Lock::Update), keys).await?;
    let trails = keys.iter().zip(trails(archive, &route.history, member.name(), keys, None).await?);
    let deleted =
        trails.filter(|(_, trail)| trail.entries().all(|entry| entry.batch == batch || entry.mode == Mode::CopyOnly));
    let deleted: Tuples = deleted.map(|(key, _)| key).collect();
    if !deleted.is_empty() {
        let note = versions::move_out(archive, (route, batch), member, &deleted, Reason::Gone).await?;
        tracing::info!("{note}");
    }
    Ok(())
}

impl Owned {
    pub fn contains(&self, table: &str, key: &[u8]) -> bool {
        self.0.get(table).is_some_and(|keys| keys.contains(key))
    }

    /// Takes back the copies of rows that no longer go with the batch.
    pub async fn take_back(
        &self,
        links: &mut Links,
        route: &Route,
        members: &[&Member],
        goes: impl Fn(&Member, &[u8]) -> bool,
    ) -> Result<(), Setback> {
        let staying = |&member: &&'_ Member| {
            let keys = self.0.get(member.name()).into_iter().flat_map(|keys| keys.iter());
            keys.filter(|key| !goes(member, key)).collect::<Tuples>()
        };
        let staying: Vec<_> = members.iter().copied().zip(members.iter().map(staying)).collect();
        remove_copies(links, route, &staying).await
    }
}

pub fn root_keys(root: &Member, batch: &Recorded) -> Result<Tuples, Setback> {
    let mut keys = Tuples::default();
    batch.roots.iter().try_for_each(|text| root.layout.parse_key(text, &mut keys)).map_err(Setback::Fatal)?;
    Ok(keys)
}

/// Locks those of the roots that are there, and gives their keys.
async fn lock_roots(from: &mut Session, root: &Member, keys: &Tuples) -> Result<Tuples, Setback> {
    from.present(root.from.access.by_key(Projection::Links, Lock::Update), keys).await
}

impl Fates {
    async fn trace(
        &mut self,
        links: &mut Links,
        (ledger, batch): (&Ledger, &Recorded),
        member: &Member,
        (keys, found): (&KeySet, bool),
        relied_on: &KeySet,
    ) -> Result<(), Setback> {
        let originals = hashes(&mut links.from, &member.from.access, keys, Lock::Update).await?;
        let copies = hashes(&mut links.to, &member.target().placed.access, keys, Lock::Share).await?;
        for ((key, original), copy) in keys.iter().zip(originals).zip(copies) {
            let written = !found && !relied_on.contains(key);
            match (original, copy) {
                (None, None) if batch.mode == Mode::Archive => return Err(lost(ledger.schema(), batch, member, key)),
                (_, None) => {}
                (Some(original), Some(copy)) if original == copy => {
                    self.has_identical |= !relied_on.contains(key);
                    if written {
                        self.identical.insert(key);
                    }
                }
                (original, Some((hash, bytes))) => {
                    if written && original.is_some() {
                        self.outdated.push(key);
                    } else if written {
                        self.orphaned.insert(key);
                    }
                    self.lasting.add(key, &hash, bytes, found);
                }
            }
        }
        Ok(())
    }
}

/// The hash and size of each of the rows that is there.
pub async fn hashes(
    session: &mut Session,
    access: &Access,
    keys: &KeySet,
    lock: Lock,
) -> Result<Vec<Option<(Hash, usize)>>, Setback> {
    let mut hashes = vec![None; keys.len()];
    let note = |place: usize, row: &[u8]| {
        hashes[place] = Some((hash(row), row.len()));
        Ok(())
    };
    session.each_row(access.by_key(Projection::Rows, lock), keys, note).await?;
    Ok(hashes)
}

/// Cuts the batch's record down to the rows that did move, so that it claims no row that is still in the source.
async fn close(
    links: &mut Links,
    ledger: &Ledger,
    batch: &Recorded,
    members: &[&Member],
    (fates, remaining): (Vec<Fates>, &Tuples),
) -> Result<Vec<BatchTable>, Setback> {
    if fates.iter().zip(&batch.tables).all(|(fate, table)| fate.lasting.rows() == table.rows) {
        links.to.execute("COMMIT").await?;
        return Ok(batch.tables.clone());
    }
    let (layout, mut manifest, mut lasting_roots) = (&members[0].layout, Manifest::default(), KeySet::default());
    for marks in [&fates[0].lasting.written, &fates[0].lasting.found] {
        lasting_roots.extend(marks.keys().iter());
    }
    let stayed = remaining.iter().filter(|key| !lasting_roots.contains(key)).map(|key| layout.key_text(key));
    let stayed: std::collections::HashSet<String> = stayed.collect();
    manifest.roots = batch.roots.iter().filter(|root| !stayed.contains(*root)).cloned().collect();
    members.iter().zip(fates).for_each(|(member, fate)| manifest.add(&member.layout, &member.layout_id, fate.lasting));
    let layouts = members.iter().map(|member| &*member.layout).collect_vec();
    let session = links.ledger_with_copies().await?;
    let rewrite = Rewrite { roots: true, keys: true };
    let state = if manifest.tables.is_empty() { BatchState::Dropped } else { BatchState::Completed };
    let record = async |connection: &mut _| {
        ledger.save_layouts(connection, &layouts).await?;
        crate::mysql::execute(connection, "BEGIN").await?;
        ledger.commit_manifest(connection, batch.id, state, &manifest, rewrite).await
    };
    session.call(record).await?;
    Ok(manifest.tables)
}

/// Constraints are off meanwhile: a copy's children must neither hinder this nor go by cascade.
async fn remove_copies(links: &mut Links, route: &Route, copies: &[(&Member, Tuples)]) -> Result<(), Setback> {
    if copies.iter().all(|(_, keys)| keys.is_empty()) {
        return Ok(());
    }
    links.to.execute("SET foreign_key_checks = 0").await?;
    for (member, keys) in copies {
        for some in &keys.iter().chunks(10_000) {
            let mut deletion = Deletion::default();
            deletion.add(&mut links.to, &member.target().placed.access, some, None).await?;
            deletion.send(&mut links.to).await?;
            // Had the originals' locks gone with their connection before now, another batch could have deleted them
            // on the strength of these copies. From now on it has to wait for this transaction.
            links.from.execute("DO 0").await?;
        }
    }
    links.to.execute(route.constraint_setting()).await.map(drop)
}

fn lost(ledger: &str, batch: &Recorded, member: &Member, key: &[u8]) -> Setback {
    let (id, table, key) = (batch.id, member.name(), member.layout.key_text(key));
    Setback::Mismatch(format!(
        "row {key} of {table} is in neither the source nor the archive, although batch {id} copied and verified it.\n\
         Something else has removed it from the archive. Put the row back in the archive from a backup of either side. \
         Or go on without it, and leave it for `rowferry audit` to report, with this on the destination:\n\
         UPDATE {ledger}.rowferry_batch SET state = 2, completed_at = UTC_TIMESTAMP() WHERE id = {id} AND state = 1;"
    ))
}

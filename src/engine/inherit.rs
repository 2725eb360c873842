//! Closes what GoArchive left unfinished, once a pass has been over the whole table.
//!
//! The pass itself finishes a family whose children GoArchive had already deleted: what is left of it has an identical
//! copy. So no row is touched here. The log is brought into line with both sides, and never taken as proof.

use itertools::Itertools;

use super::Halt;
use super::pass::Pass;
use super::session::Side;
use crate::config::Mode;
use crate::row::{Access, KeySet, Lock, Projection, Tuples};
use crate::store::EventKind;

const KEYS_SHOWN: usize = 10;

pub async fn settle(pass: &Pass<'_>) -> Result<(), Halt> {
    if !pass.mode().deletes_in_source() {
        return Ok(());
    }
    let (root, purges) = (pass.shape.root(), pass.mode() == Mode::Purge);
    let (mut after, mut split, mut missing) = (0, Vec::new(), Vec::new());
    loop {
        let mut entries = pass.with_ledger(async |connection| pass.ledger.inherited(connection, after).await).await?;
        let Some(last) = entries.last() else { break };
        after = last.id;
        let mut keys = Tuples::default();
        entries.retain(|entry| root.layout.parse_key(&entry.root_key, &mut keys).is_ok());
        let in_source = present(pass, &pass.route.from, &root.from.access, &keys).await?;
        let in_archive = if purges {
            KeySet::default()
        } else {
            present(pass, &pass.route.to, &root.target().placed.access, &keys).await?
        };
        let (mut completed, mut dropped) = (Vec::new(), Vec::new());
        for (entry, key) in entries.into_iter().zip(keys.iter()) {
            match (in_source.contains(key), purges || in_archive.contains(key)) {
                (false, true) => completed.push(entry.id),
                _ if entry.is_pending && !purges => dropped.push(entry.id),
                (true, _) => split.push(entry.root_key),
                (false, false) => missing.push(entry.root_key),
            }
        }
        pass.with_ledger(async |connection| pass.ledger.settle_inherited(connection, &completed, &dropped).await)
            .await?;
    }
    let stayed = "stay in the source, since this run did not take them. GoArchive may have deleted some of their related rows: \
        widen the filter to take the rest, or restore these roots. Where a root has changed since it was copied, first \
        UPDATE its copy in the archive to the source's values";
    warn(pass, &split, stayed);
    warn(pass, &missing, "are in neither the source nor the archive. Look for them in a backup");
    Ok(())
}

async fn present(pass: &Pass<'_>, side: &Side, access: &Access, keys: &Tuples) -> Result<KeySet, Halt> {
    let lookup = access.by_key(Projection::Links, Lock::None);
    Ok(pass.with_session(side, async |session| session.present(lookup, keys).await).await?.iter().collect())
}

fn warn(pass: &Pass<'_>, keys: &[String], what: &str) {
    if !keys.is_empty() {
        let (table, shown) = (&pass.job.root_table, keys.iter().take(KEYS_SHOWN).join(", "));
        let more =
            if keys.len() > KEYS_SHOWN { format!(" and {} more", keys.len() - KEYS_SHOWN) } else { String::new() };
        pass.signals.note(
            EventKind::Interrupted,
            format!("Roots of {table} that GoArchive left unfinished ({shown}{more}) {what}."),
        );
    }
}

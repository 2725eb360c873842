//! Closes the unfinished entries in GoArchive's log, once a pass has covered the whole table.
//!
//! If GoArchive had already deleted some of a root's children, the pass itself moves the rest, which have identical
//! copies. So no row is changed here. The log is updated to match both servers, and is never trusted as proof.

use itertools::Itertools;

use super::control::{Interruption, Signals};
use super::retry::with_retries;
use super::spare_session::SpareSession;
use crate::engine::connections::Route;
use crate::row::{KeySet, Lock, Projection, Tuples};
use crate::store::EventKind;
use crate::tables::ResolvedJob;

const MAX_KEYS_SHOWN: usize = 10;

pub async fn close_log(spare: &SpareSession<'_>, route: &Route, resolved: &ResolvedJob) -> Result<(), Interruption> {
    if !resolved.mode.deletes_in_source() {
        return Ok(());
    }
    let (root, purges) = (resolved.root(), !resolved.mode.copies());
    let (mut after, mut left_in_source, mut missing) = (0, Vec::new(), Vec::new());
    loop {
        let mut entries =
            spare.with_ledger(async |ledger, connection| ledger.goarchive_entries(connection, after).await).await?;
        let Some(last) = entries.last() else { break };
        after = last.id;
        let mut keys = Tuples::default();
        entries.retain(|entry| root.layout.parse_key(&entry.root_key, &mut keys).is_ok());
        let lookup = root.from.access.by_key(Projection::Links, Lock::None);
        let in_source = spare.on(&route.from, async |session| session.present(lookup, &keys).await).await?;
        let in_archive = async || {
            let Some(archive) = route.to.as_ref().filter(|_| !purges) else { return Ok(Tuples::default()) };
            let mut archive = archive.open_writer(None).await?;
            let present = archive.present(root, &keys, Lock::None).await;
            archive.close().await;
            present
        };
        let in_archive = with_retries(spare.signals, in_archive).await?;
        let [in_source, in_archive] = [in_source, in_archive].map(|keys| keys.iter().collect::<KeySet>());
        let (mut completed, mut dropped) = (Vec::new(), Vec::new());
        for (entry, key) in entries.into_iter().zip(keys.iter()) {
            match (in_source.contains(key), purges || in_archive.contains(key)) {
                (false, true) => completed.push(entry.id),
                _ if entry.is_pending && !purges => dropped.push(entry.id),
                (true, _) => left_in_source.push(entry.root_key),
                (false, false) => missing.push(entry.root_key),
            }
        }
        spare
            .with_ledger(async |ledger, connection| {
                ledger.close_goarchive_entries(connection, &completed, &dropped).await
            })
            .await?;
    }
    let still_in_source = "are still in the source, because this run did not take them. GoArchive may have deleted \
        some of their related rows. Widen the filter to take the rest, or restore these rows. If one of them has \
        changed since it was copied, first UPDATE its copy in the archive to the source's values";
    warn(spare.signals, root.name(), &left_in_source, still_in_source);
    warn(spare.signals, root.name(), &missing, "are in neither the source nor the archive. Look for them in a backup");
    Ok(())
}

fn warn(signals: &Signals<'_>, table: &str, keys: &[String], problem: &str) {
    if !keys.is_empty() {
        let shown = keys.iter().take(MAX_KEYS_SHOWN).join(", ");
        let more = if keys.len() > MAX_KEYS_SHOWN {
            format!(" and {} more", keys.len() - MAX_KEYS_SHOWN)
        } else {
            String::new()
        };
        signals.add_event(
            EventKind::Interrupted,
            format!("Rows of {table} that GoArchive left unfinished ({shown}{more}) {problem}."),
        );
    }
}

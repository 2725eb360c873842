//! A filter that reads other rows can match more rows as others are deleted. If it selects the oldest day, for example,
//! the next day becomes the oldest. So it is evaluated once, before the pass deletes anything, and the pass moves only
//! the roots on the resulting list.

use super::control::Interruption;
use super::retry::Retry;
use super::spare_session::SpareSession;
use super::start_gate::StartGate;
use crate::engine::discover::Feed;
use crate::error::Failure;
use crate::store::ledger::{ListPart, RootList};

/// Returns the list of roots for the pass. If no earlier run has stored a complete list, it is first built from `scan`.
pub async fn read_or_write(
    spare: &SpareSession<'_>,
    scan: Feed<'_>,
    gate: &mut StartGate,
) -> Result<RootList, Interruption> {
    let read = async || spare.with_ledger(async |ledger, connection| ledger.root_list(connection).await).await;
    if let Some(list) = read().await? {
        return Ok(list);
    }
    write(spare, scan, gate).await?;
    read()
        .await?
        .ok_or_else(|| Failure::Other("the run's list of rows is missing from the tracking tables".to_owned()).into())
}

async fn write(spare: &SpareSession<'_>, mut feed: Feed<'_>, gate: &mut StartGate) -> Result<(), Interruption> {
    let (signals, mut part, mut retry) = (spare.signals, ListPart::default(), Retry::default());
    let store = async |part: &ListPart| {
        spare.with_ledger(async |ledger, connection| ledger.write_root_list_part(connection, part).await).await
    };
    spare.close().await;
    while !feed.done {
        gate.wait(signals).await?;
        match signals.halt.run_until_cancelled(feed.page()).await.ok_or(Interruption::Stopped)? {
            Ok(page) => {
                for key in page.keys.iter() {
                    part.push(&feed.root.key_text(key));
                    if let Some(full) = part.is_full().then(|| part.take()).flatten() {
                        store(&full).await?;
                    }
                }
                retry = Retry::default();
            }
            Err(error) => retry.wait_or_give_up(error, signals).await?,
        }
    }
    feed.close().await;
    if let Some(last) = part.take() {
        store(&last).await?;
    }
    store(&part).await
}

//! A filter that reads other rows can select more as rows go: the oldest day is soon another day. So it is evaluated
//! once, before the pass deletes anything, and the pass takes no root that is not on that list.

use super::Halt;
use super::feed::{Feed, Source};
use super::gate::Gate;
use super::pass::Pass;
use super::retry::Retry;
use super::scan::Scanner;
use crate::store::{ListPart, RootList};

/// The pass's list, which is written first if no earlier run has finished that.
pub async fn roots(pass: &Pass<'_>, gate: &mut Gate) -> Result<RootList, Halt> {
    let open = async |connection: &mut _| RootList::of_pass(connection, &pass.config.job_schema, pass.record.id).await;
    loop {
        match pass.with_ledger(&open).await? {
            Some(list) => return Ok(list),
            None => write(pass, gate).await?,
        }
    }
}

async fn write(pass: &Pass<'_>, gate: &mut Gate) -> Result<(), Halt> {
    let (root, signals) = (pass.shape.root(), pass.signals);
    let scanner = Scanner::new(&root.from.access, &pass.selection, None);
    let mut feed = Feed::new(Source::Scan(scanner), &pass.route, &root.layout, Some(pass.names));
    let (mut part, mut retry) = (ListPart::default(), Retry::default());
    let store = async |part: &ListPart| {
        pass.with_ledger(async |connection| pass.ledger.list_roots(connection, part).await).await
    };
    pass.close_spare().await;
    while !feed.done {
        gate.wait(signals).await?;
        match signals.halt.run_until_cancelled(feed.page()).await.ok_or(None)? {
            Ok(page) => {
                for key in page.keys.iter() {
                    part.push(&root.layout.key_text(key));
                    if let Some(full) = part.is_full().then(|| part.take()).flatten() {
                        store(&full).await?;
                    }
                }
                retry = Retry::default();
            }
            Err(setback) => retry.outlast(setback, signals, pass.patience).await?,
        }
    }
    feed.close().await;
    if let Some(last) = part.take() {
        store(&last).await?;
    }
    store(&part).await
}

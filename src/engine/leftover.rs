//! Settles a batch that was left unfinished under another mode or definition or on another server, or that is in the way of another.
//! Nothing is deleted from the side that it read: its copies are taken back where they are its own, and the
//! present pass takes what it selects afresh.

use super::Setback;
use super::member::{Member, describe};
use super::pass::Pass;
use super::recover::{self, Knowledge, Verdict};
use super::route::{Links, Route};
use super::session::{Role, Session};
use crate::store::{BatchState, Completion, Recorded, Timings, Unfinished};

pub async fn settle(pass: &Pass<'_>, unfinished: &Unfinished) -> Result<(), Setback> {
    let (ledger, id) = (&pass.ledger, unfinished.id);
    let mut session = Session::open(pass.route.tracking(), Role::Writer, None).await?;
    let batch = session.call(async |connection| ledger.recorded(connection, id).await).await?;
    session.close().await;
    let config = pass.config.with_archive(unfinished.archive_schema.as_ref().unwrap_or(&pass.config.job_schema));
    let route = Route::of_source(&config, batch.mode, Some(pass.source));
    let mut links = route.connect(pass.names, 0).await?;
    let knowledge = if unfinished.is_on_this_server { Knowledge::SameServer } else { Knowledge::OtherServer };
    let members = members(pass, &mut links, &route, &batch).await?;
    let members: Vec<&Member> = members.iter().collect();
    tokio::try_join!(links.from.execute("BEGIN"), links.to.execute("BEGIN"))?;
    let moved = match recover::settle(&mut links, (pass, &route), &batch, &members, knowledge).await? {
        Some(Verdict::Over { tables, .. }) => !tables.is_empty(),
        verdict => {
            if let Some(Verdict::Ours(owned)) = verdict {
                owned.take_back(&mut links, &route, &members, |_, _| false).await?;
            }
            recover::drop_batch(&mut links, ledger, id).await?;
            false
        }
    };
    let state = if moved { BatchState::Completed } else { BatchState::Dropped };
    let (batch, progress) = (Some((id, state, Timings::default())), &pass.tracker.progress());
    let completion = Completion { batch, position: None, progress, held: &[], released: &[] };
    links.ledger().call(async |connection| ledger.complete(connection, completion).await).await?;
    links.close().await;
    Ok(())
}

/// The batch's tables as they are now, with the keys that it recorded.
async fn members(pass: &Pass<'_>, links: &mut Links, route: &Route, batch: &Recorded) -> Result<Vec<Member>, Setback> {
    let mut members = Vec::new();
    for table in &batch.tables {
        let layout =
            links.ledger().call(async |connection| pass.ledger.layout(connection, &table.layout).await).await?;
        let origin = describe(&mut links.from, &route.from.endpoint.database, &[&table.table]).await?.remove(0);
        let target = match batch.mode.copies() {
            true => describe(&mut links.to, &route.to.endpoint.database, &[&table.table]).await?.pop(),
            false => None,
        };
        members.push(Member::new(
            batch.mode,
            (origin, &links.from),
            target.zip(Some(&links.to)),
            &layout.key_names(),
            &[],
        )?);
    }
    Ok(members)
}

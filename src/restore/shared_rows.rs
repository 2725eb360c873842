//! Decides which related rows a restore brings back, when some also belong to a root row that stays in the archive.

use std::rc::Rc;

use super::other_jobs::OtherJobs;
use crate::archive::{self, Archive};
use crate::config::Action;
use crate::engine::discover::{SkipCause, StuckRow, Walk, WalkOptions};
use crate::error::BatchError;
use crate::graph::ROOT;
use crate::row::{KeySet, Tuples};
use crate::session::Session;
use crate::tables::joins::{self, End};
use crate::tables::{AbsentRows, DiscoveredRows};

/// Finds the rows to restore. It leaves out those that also belong to an archived row of another job, unless restoring
/// that job's row would not bring back all their descendants.
pub async fn walk<'a>(
    archive: &mut Session,
    source: &mut archive::Connection,
    history: Option<&Rc<Archive>>,
    other_jobs: &OtherJobs,
    options: WalkOptions<'a>,
    roots: &Tuples,
) -> Result<(DiscoveredRows, Vec<StuckRow<'a>>), BatchError> {
    let all_rows = walk_restorable(archive, history, options, roots, AbsentRows::default()).await?;
    let waiting = other_jobs.waiting_rows(archive, source, options.resolved, &all_rows.0).await?;
    if waiting.count == 0 {
        return Ok(all_rows);
    }
    let (discovered, stuck) = walk_restorable(archive, history, options, roots, waiting.rows).await?;
    let left_behind = all_rows.0.rows().saturating_sub(discovered.rows());
    if waiting.may_orphan && left_behind > waiting.count {
        return Ok(all_rows);
    }
    if stuck.is_empty() {
        tracing::warn!(
            "Some related rows stay in the archive, because they also belong to an archived row of another job. They \
             come back when that row is restored. Rows left in the archive: {left_behind} ({})",
            waiting.links.join(", ")
        );
    }
    Ok((discovered, stuck))
}

/// Leaves out each row that also belongs to a root row that stays in the archive, because it is restored with that one.
/// Returns the remaining rows, and those among them that cannot be restored while a parent is still in the archive.
async fn walk_restorable<'a>(
    session: &mut Session,
    history: Option<&Rc<Archive>>,
    options: WalkOptions<'a>,
    roots: &Tuples,
    left_in_archive: AbsentRows,
) -> Result<(DiscoveredRows, Vec<StuckRow<'a>>), BatchError> {
    let resolved = options.resolved;
    loop {
        let discovered = Walk::start(session, WalkOptions { left_out: Some(&left_in_archive), ..options }, roots)
            .await?
            .finish(session)
            .await?;
        let (mut stuck, mut to_leave) = (Vec::new(), Vec::new());
        for step in resolved.steps.iter().filter(|step| resolved.is_shared(step.edge.child)) {
            let (edge, children) = (&step.edge, &discovered.keys[step.edge.child]);
            let (mut parents, mut links) = (KeySet::default(), Vec::new());
            let each = |parent: &[u8], child: &[u8]| {
                if !discovered.keys[edge.parent].contains(parent) && !options.is_absent(edge.parent, parent) {
                    parents.insert(parent);
                    links.extend(parents.index_of(parent).zip(children.index_of(child)));
                }
            };
            joins::pairs(session, resolved, step, End::Child, children, each).await?;
            // A parent that only `copy-only` has copied never left the source, so there is no later restore to wait
            // for.
            if let Some(history) = history {
                let histories =
                    history.on(session).histories(resolved.tables[&edge.parent].name(), &parents, None).await?;
                links.retain(|&(parent, _)| !histories[parent].is_provisional());
            }
            for (_, place) in links {
                if edge.action == Action::Block || (edge.child == ROOT && place < discovered.roots) {
                    stuck.push(StuckRow { table: edge.child, index: place, cause: SkipCause::ParentArchived(step) });
                } else {
                    to_leave.push((edge.child, place));
                }
            }
        }
        if to_leave.is_empty() {
            return Ok((discovered, stuck));
        }
        to_leave
            .into_iter()
            .for_each(|(table, place)| left_in_archive.insert(table, discovered.keys[table].get(place)));
    }
}

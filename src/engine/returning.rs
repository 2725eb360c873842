//! Which rows of its families a restore brings back, where some also belong to a family that stays in the archive.

use super::joins::{self, End};
use super::session::Session;
use super::survey::{Cause, Stuck};
use super::trail::trails;
use super::walk::{Absent, Harvest, Manner, Walk};
use super::{Setback, claims};
use crate::config::Action;
use crate::graph::ROOT;
use crate::row::{KeySet, Tuples};
use crate::store::history::History;

/// Leaves out the rows that wait for a family of another job, unless that family would not bring back all under them.
pub async fn walk<'a>(
    archive: &mut Session,
    source: Option<&mut Session>,
    history: Option<&History>,
    manner: Manner<'a>,
    roots: &Tuples,
) -> Result<(Harvest, Vec<Stuck<'a>>), Setback> {
    let whole = walk_restorable(archive, history, manner, roots, Absent::default()).await?;
    let Some(source) = source else { return Ok(whole) };
    let claimed = claims::find(archive, source, manner.shape, &whole.0).await?;
    if claimed.count == 0 {
        return Ok(whole);
    }
    let (harvest, stuck) = walk_restorable(archive, history, manner, roots, claimed.rows).await?;
    let left = whole.0.rows().saturating_sub(harvest.rows());
    if claimed.may_strand && left > claimed.count {
        return Ok(whole);
    }
    if stuck.is_empty() {
        tracing::warn!(
            "Rows that also belong to an archived family of another job stay in the archive, and come back with it: {left} ({})",
            claimed.links.join(", ")
        );
    }
    Ok((harvest, stuck))
}

/// A row that also belongs to a family that stays in the archive stays with that one, and comes back with it.
/// Gives the rest, and those of them that cannot come back without a row that stays.
async fn walk_restorable<'a>(
    session: &mut Session,
    history: Option<&History>,
    manner: Manner<'a>,
    roots: &Tuples,
    mut staying: Absent,
) -> Result<(Harvest, Vec<Stuck<'a>>), Setback> {
    let shape = manner.shape;
    loop {
        let is_absent = |table, key: &[u8]| staying.contains(table, key) || (manner.is_absent)(table, key);
        let harvest =
            Walk::start(session, Manner { is_absent: &is_absent, ..manner }, roots).await?.finish(session).await?;
        let (mut stuck, mut anchored) = (Vec::new(), Vec::new());
        for step in shape.steps.iter().filter(|step| shape.is_shared(step.edge.child)) {
            let (edge, children) = (&step.edge, &harvest.keys[step.edge.child]);
            let (mut parents, mut links) = (KeySet::default(), Vec::new());
            let each = |parent: &[u8], child: &[u8]| {
                if !harvest.keys[edge.parent].contains(parent) && !(manner.is_absent)(edge.parent, parent) {
                    parents.insert(parent);
                    links.extend(parents.place(parent).zip(children.place(child)));
                }
            };
            joins::pairs(session, shape, step, (End::Child, children), each).await?;
            // A parent that only `copy-only` has put here never left the source, so no restore of it is to come.
            if let Some(history) = history {
                let trails = trails(session, history, shape.members[&edge.parent].name(), &parents, None).await?;
                links.retain(|&(parent, _)| !trails[parent].is_provisional());
            }
            for (_, place) in links {
                if edge.action == Action::Block || (edge.child == ROOT && place < harvest.roots) {
                    stuck.push((edge.child, place, Cause::ParentArchived(step)));
                } else {
                    anchored.push((edge.child, place));
                }
            }
        }
        if anchored.is_empty() {
            return Ok((harvest, stuck));
        }
        anchored.into_iter().for_each(|(table, place)| staying.insert(table, harvest.keys[table].get(place)));
    }
}

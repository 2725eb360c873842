//! Counts the rows that a relation takes along although they also belong to a family that stays.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Setback;
use super::joins::{self, End};
use super::selection::Selection;
use super::session::Session;
use super::shape::Shape;
use super::walk::{Absent, Harvest};
use crate::config::Action;
use crate::graph::{ROOT, TableId};
use crate::row::{KeySet, Tuples};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Pull {
    pub relation: String,
    pub rows: u64,
}

#[derive(Default)]
pub struct Pulls {
    /// The parents that have gone with some batch.
    gone: Absent,
    /// For each row with a parent outside its batch, and each such parent: the row's number, the step that took it, the parent.
    doubts: Vec<(u64, usize, TableId, u64)>,
    rows_seen: u64,
    /// By step.
    certain: BTreeMap<usize, u64>,
}

impl Pulls {
    pub async fn add(
        &mut self,
        session: &mut Session,
        shape: &Shape,
        selection: &Selection,
        harvest: &Harvest,
    ) -> Result<(), Setback> {
        for table in shape.graph.copy_order().filter(|&table| shape.is_shared(table)) {
            let keys = &harvest.keys[table];
            let (mut taken_by, mut outside) = (vec![None; keys.len()], Vec::new());
            for (number, step) in shape
                .steps
                .iter()
                .enumerate()
                .filter(|(_, step)| step.edge.child == table && step.edge.action == Action::Move)
            {
                let parents = &harvest.keys[step.edge.parent];
                parents.iter().for_each(|key| self.gone.insert(step.edge.parent, key));
                let each = |parent: &[u8], child: &[u8]| match keys.place(child) {
                    Some(place) if parents.contains(parent) => taken_by[place] = taken_by[place].or(Some(number)),
                    Some(place) => outside.push((place, step.edge.parent, self.gone.token(parent))),
                    None => {}
                };
                joins::pairs(session, shape, step, (End::Child, keys), each).await?;
            }
            if table == ROOT {
                // A row of the root table is a family of its own, which stays unless it matches too.
                let others: Tuples = keys.range(harvest.roots..keys.len()).collect();
                let matching: KeySet =
                    selection.matching(session, &shape.root().from.access, &others).await?.iter().collect();
                let pulled = (harvest.roots..keys.len()).filter(|&place| !matching.contains(keys.get(place)));
                pulled.filter_map(|place| taken_by[place]).for_each(|step| *self.certain.entry(step).or_default() += 1);
                continue;
            }
            let doubt = |(place, parent, token): (usize, _, _)| {
                Some((self.rows_seen + place as u64, taken_by[place]?, parent, token))
            };
            self.doubts.extend(outside.into_iter().filter_map(doubt));
            self.rows_seen += keys.len() as u64;
        }
        Ok(())
    }

    /// Only at the end is it known which parents stay.
    pub fn finish(mut self, shape: &Shape) -> Vec<Pull> {
        self.doubts.retain(|&(_, _, table, token)| !self.gone.has_token(table, token));
        self.doubts.sort_unstable();
        self.doubts.dedup_by_key(|doubt| doubt.0);
        self.doubts.iter().for_each(|doubt| *self.certain.entry(doubt.1).or_default() += 1);
        let pull = |(step, rows): (usize, u64)| Pull { relation: shape.graph.describe(&shape.steps[step].edge), rows };
        self.certain.into_iter().map(pull).collect()
    }
}

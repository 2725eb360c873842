//! A purge that was approved because the archive has copies deletes no more rows without one than its plan showed.

use std::collections::BTreeMap;

use super::Setback;
use super::allowance::Allowance;
use super::member::Member;
use super::route::Route;
use super::session::Session;
use super::shape::Shape;
use super::survey::{Discovery, Refusal};
use super::twins::{self, CopyState};
use crate::graph::TableId;
use crate::row::Lock;
use crate::store::BatchId;
use crate::store::plans::Plan;

/// By table, for those in which the plan counted any copy.
#[derive(Default)]
pub struct RequiredCopies(BTreeMap<TableId, Required>);

struct Required {
    /// `None` where the archive has lost the table, or a column.
    member: Option<Member>,
    /// How many of its rows the plan showed as gone for good.
    may_lack: u64,
    /// Whether some of those had a copy that was out of date.
    may_differ: bool,
}

impl RequiredCopies {
    pub async fn load(
        plan: &Plan,
        shape: &Shape,
        route: &Route,
        source: &Session,
        archive: &mut Session,
    ) -> Result<Self, Setback> {
        let mut tables = BTreeMap::new();
        for (table, own) in shape.moving() {
            let Some(reviewed) = plan.tables.iter().find(|reviewed| reviewed.table == own.name()) else { continue };
            if let Some(copies) = reviewed.copies.filter(|&copies| copies > 0) {
                let member = twins::with_archive(own, source, archive, &route.archive).await?;
                let (may_lack, may_differ) = (reviewed.rows - copies, reviewed.outdated_copies > 0);
                tables.insert(table, Required { member, may_lack, may_differ });
            }
        }
        Ok(Self(tables))
    }

    pub fn may_lack(&self, table: TableId) -> Option<u64> {
        self.0.get(&table).map(|required| required.may_lack)
    }

    /// Compares the locked rows with their copies, and gives the number of identical ones in each table.
    pub async fn check(
        &self,
        source: &mut Session,
        archive: &mut Session,
        (allowance, batch): (&Allowance, BatchId),
        shape: &Shape,
        discovery: &mut Discovery<'_>,
    ) -> Result<BTreeMap<TableId, u64>, Setback> {
        let (mut found, mut refusals) = (BTreeMap::new(), Vec::new());
        allowance.usage.borrow_mut().unfinished.remove(&batch);
        for (&table, required) in &self.0 {
            let (keys, own) = (&discovery.harvest.keys[table], &shape.members[&table]);
            let states = match &required.member {
                Some(member) => twins::compare(member, source, archive, keys, Lock::Share).await?,
                None => vec![CopyState::Missing; keys.len()],
            };
            let mut room = required.may_lack.saturating_sub(allowance.usage.borrow().without_copy(own.name()));
            for (place, state) in states.into_iter().enumerate() {
                let what = match state {
                    CopyState::Identical => {
                        *found.entry(table).or_default() += 1;
                        continue;
                    }
                    _ if room > 0 && (state == CopyState::Missing || required.may_differ) => {
                        room -= 1;
                        continue;
                    }
                    CopyState::Different => "differs from its copy in the archive",
                    CopyState::Missing => "has no copy in the archive",
                };
                let (key, plan) = (own.layout.key_text(keys.get(place)), allowance.plan.id);
                let reason = format!(
                    "row {key} of {} {what}, and plan {plan} was approved on the strength of those copies. \
                     Run copy-only again, and propose a new plan",
                    own.name()
                );
                refusals.push(Refusal { table, place, reason });
            }
        }
        discovery.refuse(refusals);
        Ok(found)
    }
}

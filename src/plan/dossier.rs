//! A plan with all that a reviewer is shown of it.

use serde::Serialize;

use super::{Contents, Definition};
use crate::config::Mode;
use crate::mysql;
use crate::store::Store;
use crate::store::plans::{Basis, Plan, PlanId, Remark};
use crate::wording::with_noun;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Dossier {
    #[serde(flatten)]
    pub plan: Plan,
    /// What its run does, in a sentence or two. `None` unless it was built to the end, like `basis`.
    pub consequence: Option<String>,
    pub basis: Option<Basis>,
    #[serde(flatten)]
    pub contents: Contents,
    pub since_last_plan: Option<Comparison>,
    /// Comments and verdicts, oldest first.
    pub remarks: Vec<Remark>,
}

/// How a plan differs from the job's one before it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Comparison {
    pub plan: PlanId,
    /// Apart from the counts.
    pub changes: Vec<String>,
    /// What that plan took from each table.
    pub rows: std::collections::BTreeMap<String, u64>,
}

impl Comparison {
    pub fn total(&self) -> u64 {
        self.rows.values().sum()
    }
}

impl Dossier {
    pub async fn read(store: &Store, plan: Plan) -> mysql::Result<Self> {
        let contents: Contents = store.plan_contents(plan.id).await?.unwrap_or_default();
        let (basis, mut since_last_plan) = (store.plan_basis(plan.id).await?, None);
        if let Some((basis, last)) = basis.as_ref().zip(store.previous_plan(&plan).await?) {
            let then: Contents = store.plan_contents(last.id).await?.unwrap_or_default();
            let mut changes = edits(&then.definition, &contents.definition);
            if last.mode != plan.mode {
                changes.push(format!("the mode was {}", last.mode));
            }
            let mut footing = store.plan_basis(last.id).await?.unwrap_or_default();
            // A table that only one of them has is a change of the job, or of the mode.
            footing.source.tables.retain(|table, _| basis.source.tables.contains_key(table));
            if last.mode != plan.mode {
                footing.destination.clone_from(&basis.destination);
            }
            footing.destination.tables.retain(|table, _| basis.destination.tables.contains_key(table));
            changes.extend(basis.changes_since(&footing));
            let rows = last.tables.iter().map(|table| (table.table.clone(), table.rows)).collect();
            since_last_plan = Some(Comparison { plan: last.id, changes, rows });
        }
        let consequence = basis.as_ref().map(|basis| consequence(&plan, &basis.source.address));
        Ok(Self { remarks: store.remarks(plan.id).await?, plan, consequence, basis, contents, since_last_plan })
    }
}

fn consequence(plan: &Plan, source: &str) -> String {
    let tables = plan.tables.iter().filter(|table| table.rows > 0).count() as u64;
    let deletes = format!("Deletes {} from {} on {source}", with_noun(plan.rows, "row"), with_noun(tables, "table"));
    match (plan.mode, plan.copies()) {
        _ if plan.rows == 0 => format!("Deletes nothing on {source}: no root is eligible."),
        (Mode::Purge, 0) => format!("{deletes}. None has a copy in the archive."),
        (Mode::Purge, all) if all == plan.rows => format!("{deletes}. Each has an identical copy in the archive."),
        (Mode::Purge, some) => format!(
            "{deletes}. {} would be gone for good; the archive has an identical copy of {}.",
            indicatif::HumanCount(plan.rows - some),
            indicatif::HumanCount(some)
        ),
        _ => format!("{deletes}, each once its copy is in the archive."),
    }
}

fn edits(then: &Definition, now: &Definition) -> Vec<String> {
    let mut edits = Vec::new();
    if (&then.root_table, &then.primary_key) != (&now.root_table, &now.primary_key) {
        edits.push(format!("the root was {} ({})", then.root_table, then.primary_key.join(", ")));
    }
    if then.filter != now.filter {
        edits.push(format!("the filter was: {}", then.filter));
    }
    let (old, new) = (relations(then), relations(now));
    edits.extend(
        new.iter().filter(|relation| !old.contains(relation)).map(|relation| format!("relation added: {relation}")),
    );
    edits.extend(
        old.iter().filter(|relation| !new.contains(relation)).map(|relation| format!("relation removed: {relation}")),
    );
    edits
}

fn relations(definition: &Definition) -> Vec<String> {
    let graph = definition.graph();
    let in_full = |edge: &crate::graph::Edge| {
        let matches: String = edge.matches.iter().map(|(column, value)| format!(", {column} = {value}")).collect();
        format!("{}({}){matches}, {}", graph.describe(edge), edge.references.join(", "), edge.action)
    };
    graph.edges.iter().map(in_full).collect()
}

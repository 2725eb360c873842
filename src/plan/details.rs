//! A plan with everything that is shown to its reviewers.

use serde::Serialize;

use super::{Contents, Definition};
use crate::config::Mode;
use crate::mysql;
use crate::store::plans::{Basis, Plan, ReviewEntry};
use crate::store::{PlanId, Store};
use crate::wording::pluralize;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct PlanDetails {
    #[serde(flatten)]
    pub plan: Plan,
    /// What the plan's run will do, in one or two sentences. This and `basis` are null unless the plan was built
    /// successfully.
    pub consequence: Option<String>,
    pub basis: Option<Basis>,
    #[serde(flatten)]
    pub contents: Contents,
    pub since_last_plan: Option<Comparison>,
    /// The comments, approvals and other review actions, oldest first.
    pub remarks: Vec<ReviewEntry>,
}

/// How a plan differs from the previous plan of the same job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Comparison {
    /// The previous plan.
    pub plan: PlanId,
    /// The differences other than row counts.
    pub changes: Vec<String>,
    /// The number of rows that the previous plan counted in each table.
    pub rows: std::collections::BTreeMap<String, u64>,
}

impl Comparison {
    pub fn total(&self) -> u64 {
        self.rows.values().sum()
    }
}

impl PlanDetails {
    pub async fn read(store: &Store, plan: Plan) -> mysql::Result<Self> {
        let contents: Contents = store.plans().contents(plan.id).await?.unwrap_or_default();
        let (basis, mut since_last_plan) = (store.plans().basis(plan.id).await?, None);
        if let Some((basis, last)) = basis.as_ref().zip(store.plans().previous(&plan).await?) {
            let previous: Contents = store.plans().contents(last.id).await?.unwrap_or_default();
            let mut changes = definition_changes(&previous.definition, &contents.definition);
            if last.mode != plan.mode {
                changes.push(format!("the mode changed from {} to {}", last.mode, plan.mode));
            }
            let mut previous_basis = store.plans().basis(last.id).await?.unwrap_or_default();
            // If only one of the plans has a table, the job or the mode has changed, which is reported above.
            previous_basis.source.tables.retain(|table, _| basis.source.tables.contains_key(table));
            if last.mode != plan.mode {
                previous_basis.destination.clone_from(&basis.destination);
            }
            previous_basis.destination.tables.retain(|table, _| basis.destination.tables.contains_key(table));
            changes.extend(basis.changes_since(&previous_basis));
            let rows = last.tables.iter().map(|table| (table.table.clone(), table.rows)).collect();
            since_last_plan = Some(Comparison { plan: last.id, changes, rows });
        }
        let root_table = &contents.definition.root_table;
        let consequence = basis.as_ref().map(|basis| consequence(&plan, root_table, basis));
        Ok(Self { remarks: store.plans().remarks(plan.id).await?, plan, consequence, basis, contents, since_last_plan })
    }
}

fn consequence(plan: &Plan, root_table: &str, basis: &Basis) -> String {
    let source = format!("in schema {} on {}", basis.source.schema, basis.source.address);
    let tables = plan.tables.iter().filter(|table| table.rows > 0).count() as u64;
    let deletes = format!("Deletes {} from {} {source}", pluralize(plan.rows, "row"), pluralize(tables, "table"));
    match (plan.mode, plan.copies()) {
        _ if plan.rows == 0 => format!(
            "Deletes nothing {source}: no rows of {root_table} match the filter, or all that match are skipped."
        ),
        (Mode::Purge, 0) => format!("{deletes}. None has a copy in the archive."),
        (Mode::Purge, all) if all == plan.rows => format!("{deletes}. Each has an identical copy in the archive."),
        (Mode::Purge, some) => format!(
            "{deletes}. {} of them would be lost permanently; the archive has an identical copy of the other {}.",
            indicatif::HumanCount(plan.rows - some),
            indicatif::HumanCount(some)
        ),
        _ => format!("{deletes}, after copying them to the archive."),
    }
}

fn definition_changes(previous: &Definition, current: &Definition) -> Vec<String> {
    let mut edits = Vec::new();
    if (&previous.root_table, &previous.primary_key) != (&current.root_table, &current.primary_key) {
        edits.push(format!(
            "the previous plan's root table was {}, with the key ({})",
            previous.root_table,
            previous.primary_key.join(", ")
        ));
    }
    if previous.filter != current.filter {
        edits.push(format!("the previous plan's filter was: {}", previous.filter));
    }
    let (old, new) = (relations(previous), relations(current));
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
    let describe_fully = |edge: &crate::graph::Edge| {
        let matches: String = edge.matches.iter().map(|(column, value)| format!(", {column} = {value}")).collect();
        format!("{}({}){matches}, {}", graph.describe(edge), edge.references.join(", "), edge.action)
    };
    graph.edges.iter().map(describe_fully).collect()
}

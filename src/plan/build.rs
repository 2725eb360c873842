//! Builds a plan that was proposed: checks, counts, lists the roots, and opens the review.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Contents, Definition, Estimate};
use crate::config::{Config, Job, Mode};
use crate::engine::{self, Failure};
use crate::mysql;
use crate::preflight::{self, Code, Report, Scope};
use crate::store::Store;
use crate::store::plans::{Basis, Builder, Built, Plan, PlanId};

/// How often progress is written, and a cancellation noticed.
const HEARTBEAT: Duration = Duration::from_millis(400);
/// With one of these errors, to count the rows could be harmful or slow.
const FORBID_COUNTING: [Code; 5] =
    [Code::Unreachable, Code::Refused, Code::FilterRefused, Code::FilterWrites, Code::MissingIndex];

/// Gives the plan as it then is, or `None` if it was not this process's to build. On `shutdown` it is left to another.
pub async fn build(
    store: &Store,
    (config, job): (&Config, &Job),
    id: PlanId,
    shutdown: &CancellationToken,
) -> mysql::Result<Option<Plan>> {
    let Some(builder) = store.take_up(id).await? else { return Ok(None) };
    let definition = Definition {
        root_table: job.root_table.clone(),
        primary_key: job.primary_key.clone(),
        filter: job.filter.to_string(),
        relations: job.relations.clone(),
    };
    let mut contents = Contents { definition, ..Contents::default() };
    let over = shutdown.child_token();
    let work = async {
        let _over = over.drop_guard_ref();
        over.run_until_cancelled(Box::pin(work(store, (config, job), &builder, &mut contents))).await
    };
    let heart = async {
        while over.run_until_cancelled(tokio::time::sleep(HEARTBEAT)).await.is_some() {
            if builder.beat().await.is_ok_and(|is_owned| !is_owned) {
                over.cancel();
            }
        }
    };
    match tokio::join!(work, heart).0 {
        Some(Ok(())) => {}
        Some(Err(failure)) => builder.fail(&failure.to_string(), &contents).await?,
        None => builder.give_back().await?,
    }
    builder.discard().await?;
    store.plan(id).await
}

async fn work(
    store: &Store,
    (config, job): (&Config, &Job),
    builder: &Builder<'_>,
    contents: &mut Contents,
) -> Result<(), Failure> {
    let Plan { mode, force_triggers, .. } = builder.plan;
    builder.plan.change_in(config, job).map_or(Ok(()), |change| Err(Failure::Other(change)))?;
    let mut report = preflight::check(config, job, Scope { force_triggers, ..Scope::full(mode) }).await;
    if force_triggers {
        // Reviewers accept the triggers that they are shown, so the account must see them all.
        let unforced = preflight::check(config, job, Scope::full(mode)).await.findings.into_iter();
        let unseen =
            unforced.filter(|finding| finding.code == Code::TriggersUnseen && !report.findings.contains(finding));
        report.findings.splice(..0, unseen.collect::<Vec<_>>());
    }
    contents.findings.clone_from(&report.findings);
    if let Some(finding) = report.errors().find(|finding| FORBID_COUNTING.contains(&finding.code)) {
        return Err(Failure::Other(format!("{}: {}", finding.subject, finding.message)));
    }
    // Before the count, so that a table which changes meanwhile makes the plan stale.
    let basis = Basis::read(config, job, mode).await?;
    let mut appraisal = Box::pin(engine::appraise(config, job, builder)).await?;
    let has_copies = appraisal.tables.iter().any(|table| table.copies > Some(0));
    if has_copies && is_same_data(&preflight::check(config, job, Scope::full(Mode::Archive)).await) {
        appraisal.tables.iter_mut().for_each(|table| table.copies = Some(0));
    }
    contents.expected_duration = Some(Estimate::make(store, job, mode, &appraisal.preview).await?);
    (contents.held, contents.pulled) = (appraisal.preview.held, appraisal.preview.pulled);
    (contents.largest_families, contents.samples) = (appraisal.largest, appraisal.samples);
    (contents.statements, contents.root_layout) = (appraisal.statements, Some(appraisal.root));

    let (clock, failing_checks) = (appraisal.preview.clock, report.errors().count());
    let demand = store.plan_demand(config, job, mode).await?;
    builder.finish(Built { clock, tables: &appraisal.tables, basis: &basis, failing_checks, demand }, contents).await?;
    Ok(())
}

/// Rows in the source itself, or in its replica, are no copies: the purge removes them too.
fn is_same_data(report: &Report) -> bool {
    report.errors().any(|finding| matches!(finding.code, Code::SameData | Code::ReplicationUnseen))
}

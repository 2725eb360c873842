//! Builds a proposed plan: runs the preflight checks, counts the rows, lists the root keys, and opens the review.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::changes::read_basis;
use super::{Contents, Definition, Estimate, plan_requirement, record_rules};
use crate::config::{Config, Job, Mode};
use crate::error::Failure;
use crate::mysql;
use crate::preflight::{self, Code, Report, Scope};
use crate::preview::{self, CopyCheck, PlanStats};
use crate::source::{self, IfUnreachable};
use crate::store::plans::{BuildResult, Builder, Plan, Proposal};
use crate::store::{Actor, JobOnSource, PlanId, Store};

/// How often the builder writes its progress, which is also when it notices a cancellation.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(400);
/// After one of these errors the rows are not counted, because counting could be harmful or slow.
const ERRORS_THAT_PREVENT_COUNTING: [Code; 5] =
    [Code::Unreachable, Code::Refused, Code::FilterRefused, Code::FilterWrites, Code::MissingIndex];

/// Records a new plan, which an executor then builds.
pub async fn propose(
    store: &Store,
    config: &Config,
    job: &Job,
    proposal: &Proposal,
    actor: &Actor,
) -> mysql::Result<Plan> {
    record_rules(store, config, actor.origin).await?;
    let requirement = plan_requirement(store, config, job, proposal.mode).await?;
    let source = source::register(store, config, IfUnreachable::AssumeLastSeen).await?;
    store.plans().add(JobOnSource { config, job, source: &source }, proposal, requirement.approvals, actor).await
}

/// Builds a plan and returns its new state, or `None` if another process has claimed it or it was cancelled. On
/// `shutdown`, the plan is released for another executor to build.
pub async fn build(
    store: &Store,
    config: &Config,
    job: &Job,
    id: PlanId,
    shutdown: &CancellationToken,
) -> mysql::Result<Option<Plan>> {
    let Some(builder) = store.plans().start_building(id).await? else { return Ok(None) };
    let definition = Definition {
        root_table: job.root_table.clone(),
        primary_key: job.primary_key.clone(),
        filter: job.filter.to_string(),
        relations: job.relations.clone(),
    };
    let mut contents = Contents { definition, ..Contents::default() };
    let done = shutdown.child_token();
    let work = async {
        let _cancel_when_done = done.drop_guard_ref();
        done.run_until_cancelled(Box::pin(check_and_count(store, config, job, &builder, &mut contents))).await
    };
    let heartbeat = async {
        while done.run_until_cancelled(tokio::time::sleep(HEARTBEAT_INTERVAL)).await.is_some() {
            if builder.heartbeat().await.is_ok_and(|is_owned| !is_owned) {
                done.cancel();
            }
        }
    };
    match tokio::join!(work, heartbeat).0 {
        Some(Ok(())) => {}
        Some(Err(failure)) => builder.fail(&failure.to_string(), &contents).await?,
        None => builder.release().await?,
    }
    builder.discard().await?;
    store.plans().get(id).await
}

async fn check_and_count(
    store: &Store,
    config: &Config,
    job: &Job,
    builder: &Builder<'_>,
    contents: &mut Contents,
) -> Result<(), Failure> {
    let Plan { mode, force_triggers, .. } = builder.plan;
    builder.plan.config_change(config, job).map_or(Ok(()), |change| Err(Failure::Other(change)))?;
    let mut report = preflight::check(config, job, Scope { force_triggers, ..Scope::full(mode) }).await;
    if force_triggers {
        // Reviewers accept only the triggers that they are shown, so the account must be able to see all of them.
        let without_force = preflight::check(config, job, Scope::full(mode)).await.findings.into_iter();
        let unseen =
            without_force.filter(|finding| finding.code == Code::TriggersUnseen && !report.findings.contains(finding));
        report.findings.splice(..0, unseen.collect::<Vec<_>>());
    }
    contents.findings.clone_from(&report.findings);
    if let Some(finding) = report.errors().find(|finding| ERRORS_THAT_PREVENT_COUNTING.contains(&finding.code)) {
        return Err(Failure::Other(format!("{}: {}", finding.subject, finding.message)));
    }
    // The definitions are read before the count, so that a table which is altered meanwhile makes the plan stale.
    let basis = read_basis(config, job, mode).await?;
    let stats = count_rows(config, job, builder).await?;
    contents.expected_duration = Some(Estimate::make(store, job, mode, &stats.preview).await?);
    (contents.held, contents.pulled) = (stats.preview.held, stats.preview.pulled);
    (contents.largest_families, contents.samples) = (stats.largest, stats.samples);
    (contents.statements, contents.root_layout) = (stats.statements, Some(stats.root));

    let (clock, failing_checks) = (stats.preview.clock, report.errors().count());
    let requirement = plan_requirement(store, config, job, mode).await?;
    let (approvals_needed, lifetime) = (requirement.approvals, requirement.lifetime);
    builder
        .finish(
            BuildResult { clock, tables: &stats.tables, basis: &basis, failing_checks, approvals_needed, lifetime },
            contents,
        )
        .await?;
    Ok(())
}

/// Counts the plan's rows and their copies. If a table has rows both with and without a copy, the run must know which
/// are which, so the rows are counted a second time to list those without one. Other plans need no such list.
async fn count_rows(config: &Config, job: &Job, builder: &Builder<'_>) -> Result<PlanStats, Failure> {
    let mut stats = Box::pin(preview::plan_stats(config, job, builder, &CopyCheck::Count)).await?;
    let with_copies = stats.tables.iter().filter(|table| table.copies > Some(0)).collect::<Vec<_>>();
    if !with_copies.is_empty() && is_same_data(&preflight::check(config, job, Scope::full(Mode::Archive)).await) {
        stats.tables.iter_mut().for_each(|table| table.copies = Some(0));
    } else if with_copies.iter().any(|table| table.copies < Some(table.rows)) {
        let check = CopyCheck::ListUncopied(with_copies.iter().map(|table| table.table.clone()).collect());
        builder.start_over().await?;
        stats = Box::pin(preview::plan_stats(config, job, builder, &check)).await?;
    }
    Ok(stats)
}

/// Whether the archive is, or may be, the source itself or its replica. Rows there do not count as copies, because the
/// purge removes them too.
fn is_same_data(report: &Report) -> bool {
    report.errors().any(|finding| matches!(finding.code, Code::SameData | Code::ReplicationUnseen))
}

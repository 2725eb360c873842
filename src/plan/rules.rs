//! Review rules, which record the config's `review` blocks in the tracking tables. A config can make a rule stricter,
//! but only an admin can lift it.
//!
//! A rule names a schema and its tables rather than an address or a job, so that it still applies after a job is
//! renamed and after a failover.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql::{self, ErrorClass};
use crate::schema::SchemaFingerprint;
use crate::store::plans::{RuleEntry, RuleScope, RuleTerms};
use crate::store::{Actor, Origin, Store, UtcTime};
use crate::wording::pluralize;

/// If the source takes longer than this to identify itself, a rule is recorded without the source's identity.
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(2);

/// What the review rules require of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Requirement {
    /// The number of approvals. If it is zero, the run needs no plan.
    pub approvals: u32,
    /// How long a plan stays valid after it is built.
    pub lifetime: Duration,
    /// Whether a recorded rule requires more approvals than the job's own config does.
    pub is_recorded: bool,
}

/// The recorded review rule for one root table and its related tables.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Rule {
    pub id: i64,
    pub schema: String,
    pub root_table: String,
    pub tables: Vec<String>,
    /// The job from whose config the rule was first recorded.
    pub job: String,
    pub purge_approvals: u32,
    pub archive_approvals: u32,
    pub lifetime_ms: u64,
    pub recorded_at: UtcTime,
    /// Whether the current config requires everything that the rule does, so that a lifted rule would be recorded
    /// again.
    pub is_in_config: bool,
}

impl RuleTerms {
    fn of(job: &Job) -> Self {
        let (purge_approvals, archive_approvals) = (job.review.purge_approvals, job.review.archive_approvals);
        Self { purge_approvals, archive_approvals, lifetime_ms: job.review.expires_after.as_millis() as u64 }
    }

    fn stricter(self, other: Self) -> Self {
        Self {
            purge_approvals: self.purge_approvals.max(other.purge_approvals),
            archive_approvals: self.archive_approvals.max(other.archive_approvals),
            lifetime_ms: self.lifetime_ms.min(other.lifetime_ms),
        }
    }

    /// Whether these terms are at least as strict as `other` in every respect.
    fn covers(self, other: Self) -> bool {
        self.purge_approvals >= other.purge_approvals
            && self.archive_approvals >= other.archive_approvals
            && self.lifetime_ms <= other.lifetime_ms
    }

    fn approvals(self, mode: Mode) -> u32 {
        if mode == Mode::Purge { self.purge_approvals } else { self.archive_approvals }
    }
}

impl RuleEntry {
    fn is_for(&self, config: &Config, job: &Job, table: &str) -> bool {
        (&self.source_schema, &self.root_table, &*self.table_name)
            == (&schema(config), &job.root_table.to_lowercase(), table)
    }
}

impl Requirement {
    /// The message that refuses a run because it has no plan.
    pub fn explain(&self, job: &Job, mode: Mode) -> String {
        let name = &job.name;
        let recorded = " A review rule was recorded for the job's tables from a `review` block. \
             It applies to every job and every config until an admin lifts it.";
        format!(
            "{mode} of job {name} needs a plan with {}.{} Propose a plan in the dashboard or through the API. \
             Once it is approved, run it there, or with `rowferry {mode} --job {} --plan ID`.",
            pluralize(self.approvals.into(), "approval"),
            if self.is_recorded { recorded } else { "" },
            shlex::try_quote(name).unwrap_or_default(),
        )
    }
}

/// Returns what is required of a run from `origin`. Without a `review` block, the defaults apply to every run except
/// those from a terminal.
pub(super) async fn requirement(
    store: &Store,
    config: &Config,
    job: &Job,
    mode: Mode,
    origin: Origin,
) -> mysql::Result<Requirement> {
    let config_applies = origin != Origin::Terminal || job.review.applies_to_cli;
    let configured = if config_applies { job.review.approvals(mode) } else { 0 };
    let mut requirement = Requirement { approvals: configured, lifetime: job.review.expires_after, is_recorded: false };
    if !mode.deletes_in_source() {
        return Ok(requirement);
    }
    for entry in entries_for_job(store, config, job).await? {
        requirement.approvals = requirement.approvals.max(entry.terms.approvals(mode));
        requirement.lifetime = requirement.lifetime.min(Duration::from_millis(entry.terms.lifetime_ms));
    }
    Ok(Requirement { is_recorded: requirement.approvals > configured, ..requirement })
}

/// Returns what is required of a plan, regardless of where its run is later started.
pub async fn plan_requirement(store: &Store, config: &Config, job: &Job, mode: Mode) -> mysql::Result<Requirement> {
    requirement(store, config, job, mode, Origin::Dashboard).await
}

/// Records the config's `review` blocks where they are stricter than the existing rules.
pub async fn record_rules(store: &Store, config: &Config, origin: Origin) -> mysql::Result<()> {
    if jobs_requiring_review(config).next().is_none() {
        return Ok(());
    }
    let (entries, mut server) = (store.review_rules().list(&config.tracking.database).await?, None);
    for job in jobs_requiring_review(config) {
        let (terms, tables) = (RuleTerms::of(job), tables_deleted_from(job));
        let is_recorded =
            |table| entries.iter().any(|entry| entry.is_for(config, job, table) && entry.terms.covers(terms));
        if tables.iter().all(|table| is_recorded(table)) {
            continue;
        }
        if server.is_none() {
            server = Some(source_identity(config).await.unwrap_or_default());
        }
        let scope = RuleScope { schema: &schema(config), root_table: &job.root_table.to_lowercase(), tables: &tables };
        store.review_rules().tighten(scope, server.as_deref().unwrap_or_default(), &job.name, terms).await?;
        let actor = Actor { name: "config".to_owned(), origin };
        let subject = format!("table {}.{}", schema(config), job.root_table.to_lowercase());
        let detail =
            format!("from job {}: {}", job.name, describe_approvals(terms.purge_approvals, terms.archive_approvals));
        store.audit_log().add(&actor, "rule.record", &subject, &detail).await?;
    }
    Ok(())
}

pub async fn recorded_rules(store: &Store, config: &Config) -> mysql::Result<Vec<Rule>> {
    let reviewed_jobs: Vec<_> = jobs_requiring_review(config).map(|job| (job, tables_deleted_from(job))).collect();
    let is_in_config = |entry: &RuleEntry| {
        let jobs =
            reviewed_jobs.iter().filter(|(job, tables)| tables.iter().any(|table| entry.is_for(config, job, table)));
        jobs.map(|(job, _)| RuleTerms::of(job))
            .reduce(RuleTerms::stricter)
            .is_some_and(|terms| terms.covers(entry.terms))
    };
    let entries = store.review_rules().list(&config.tracking.database).await?;
    let rule = |entries: &[RuleEntry]| {
        let first = &entries[0];
        let terms = entries.iter().map(|entry| entry.terms).fold(first.terms, RuleTerms::stricter);
        Rule {
            id: first.id,
            schema: first.source_schema.clone(),
            root_table: first.root_table.clone(),
            tables: entries.iter().map(|entry| entry.table_name.clone()).collect(),
            job: first.job.clone(),
            purge_approvals: terms.purge_approvals,
            archive_approvals: terms.archive_approvals,
            lifetime_ms: terms.lifetime_ms,
            recorded_at: first.recorded_at,
            is_in_config: entries.iter().all(is_in_config),
        }
    };
    let groups = entries.chunk_by(|a, b| (&a.source_schema, &a.root_table) == (&b.source_schema, &b.root_table));
    Ok(groups.map(rule).collect())
}

/// Removes a rule, adds an entry to the audit log, and then records whatever the config still requires.
pub async fn lift_rule(store: &Store, config: &Config, rule: &Rule, actor: &Actor) -> mysql::Result<()> {
    let detail = format!("the rule required {}", describe_approvals(rule.purge_approvals, rule.archive_approvals));
    store.review_rules().remove(&rule.schema, &rule.root_table, actor, &detail).await?;
    record_rules(store, config, actor.origin).await
}

/// Returns the rule entries for the tables that a job deletes from. Entries in the server's other tracking schemas also
/// count if they were recorded for the same source. Otherwise a change of `job_schema` would bypass them.
async fn entries_for_job(store: &Store, config: &Config, job: &Job) -> mysql::Result<Vec<RuleEntry>> {
    let (schema, tables) = (schema(config), tables_deleted_from(job));
    let applies = |entry: &RuleEntry| entry.source_schema == schema && tables.contains(&entry.table_name);
    let mut entries = Vec::new();
    for other in store.review_rules().other_tracking_schemas().await? {
        match store.review_rules().list(&other).await {
            Err(error) if matches!(error.class, ErrorClass::Missing | ErrorClass::Denied) => {}
            found => entries.extend(found?.into_iter().filter(applies)),
        }
    }
    if !entries.is_empty() {
        let server = source_identity(config).await?;
        entries.retain(|entry| entry.server.is_empty() || entry.server == server);
    }
    entries.extend(store.review_rules().list(&config.tracking.database).await?.into_iter().filter(applies));
    Ok(entries)
}

fn jobs_requiring_review(config: &Config) -> impl Iterator<Item = &Job> {
    let requires_approval = |job: &&Job| job.review.purge_approvals + job.review.archive_approvals > 0;
    config.jobs.values().filter(|job| job.review.applies_to_cli).filter(requires_approval)
}

fn schema(config: &Config) -> String {
    config.source.endpoint.database.to_lowercase()
}

fn tables_deleted_from(job: &Job) -> Vec<String> {
    Graph::new(job).moving_names().map(str::to_lowercase).unique().collect()
}

async fn source_identity(config: &Config) -> mysql::Result<String> {
    Ok(mysql::with_timeout(IDENTITY_TIMEOUT, SchemaFingerprint::read(&config.source.endpoint, &[])).await?.server)
}

fn describe_approvals(purge_approvals: u32, archive_approvals: u32) -> String {
    format!("purge_approvals {purge_approvals}, archive_approvals {archive_approvals}")
}

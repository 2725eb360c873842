//! `review` blocks, as the tracking tables remember them. A config can make a rule stricter; only an admin lifts it.
//!
//! A rule names a schema and its tables, and no address or job, so that it outlasts a renaming and a failover.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use sqlx::{AssertSqlSafe, QueryBuilder};

use crate::config::{Config, Job, Mode};
use crate::graph::Graph;
use crate::mysql::{self, ErrorClass, ident};
use crate::schema::Footing;
use crate::store::{Actor, Moment, Origin, Store};
use crate::wording::with_noun;

/// A rule is recorded without the source's identity rather than late.
const IDENTITY_PATIENCE: Duration = Duration::from_secs(2);

/// What a run has to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    /// With none, it needs no plan.
    pub approvals: u32,
    pub lifetime: Duration,
    /// Whether a recorded rule asks for more than the job's own config does.
    pub is_recorded: bool,
}

/// The rule for one root table, and for the tables that go with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Rule {
    pub id: i64,
    pub schema: String,
    pub root_table: String,
    pub tables: Vec<String>,
    /// The job whose config first had it.
    pub job: String,
    pub purge_approvals: u32,
    pub archive_approvals: u32,
    pub lifetime_ms: u64,
    pub recorded_at: Moment,
    /// Whether the config in force asks for all of it, and so would record it again.
    pub is_in_config: bool,
}

#[derive(Debug, Clone, sqlx::FromRow)]
struct Entry {
    id: i64,
    source_schema: String,
    root_table: String,
    table_name: String,
    server: String,
    job: String,
    #[sqlx(flatten)]
    terms: Terms,
    recorded_at: Moment,
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
struct Terms {
    purge_approvals: u32,
    archive_approvals: u32,
    lifetime_ms: u64,
}

impl Terms {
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

    fn covers(self, other: Self) -> bool {
        self.purge_approvals >= other.purge_approvals
            && self.archive_approvals >= other.archive_approvals
            && self.lifetime_ms <= other.lifetime_ms
    }

    fn approvals(self, mode: Mode) -> u32 {
        if mode == Mode::Purge { self.purge_approvals } else { self.archive_approvals }
    }
}

impl Entry {
    fn is_for(&self, config: &Config, job: &Job, table: &str) -> bool {
        (&self.source_schema, &self.root_table, &*self.table_name)
            == (&schema(config), &job.root_table.to_lowercase(), table)
    }
}

impl Demand {
    pub fn explain(&self, job: &Job, mode: Mode) -> String {
        let name = &job.name;
        let recorded =
            " A `review` block was recorded for its tables, and binds every job and config until an admin lifts it.";
        format!(
            "{mode} of job {name} needs a plan with {}.{} Propose one in the dashboard or through the API. \
             Once it is approved, run it there, or with `rowferry {mode} --job {} --plan ID`.",
            with_noun(self.approvals.into(), "approval"),
            if self.is_recorded { recorded } else { "" },
            shlex::try_quote(name).unwrap_or_default(),
        )
    }
}

impl Store {
    /// What a run from `origin` has to show. Without a `review` block, the defaults bind all but a terminal.
    pub async fn demand(&self, config: &Config, job: &Job, mode: Mode, origin: Origin) -> mysql::Result<Demand> {
        let binds = origin != Origin::Terminal || job.review.binds_terminal;
        let own = if binds { job.review.approvals(mode) } else { 0 };
        let mut demand = Demand { approvals: own, lifetime: job.review.expires_after, is_recorded: false };
        if !mode.deletes_in_source() {
            return Ok(demand);
        }
        for entry in self.entries_over(config, job).await? {
            demand.approvals = demand.approvals.max(entry.terms.approvals(mode));
            demand.lifetime = demand.lifetime.min(Duration::from_millis(entry.terms.lifetime_ms));
        }
        Ok(Demand { is_recorded: demand.approvals > own, ..demand })
    }

    /// What a plan has to get, wherever it is then run from.
    pub async fn plan_demand(&self, config: &Config, job: &Job, mode: Mode) -> mysql::Result<Demand> {
        self.demand(config, job, mode, Origin::Dashboard).await
    }

    /// Records what the config's `review` blocks ask beyond the rules that there are.
    pub async fn record_rules(&self, config: &Config, origin: Origin) -> mysql::Result<()> {
        if gated(config).next().is_none() {
            return Ok(());
        }
        let (entries, mut server) = (self.entries(&config.job_schema).await?, None);
        for job in gated(config) {
            let (terms, tables) = (Terms::of(job), deleted_from(job));
            let has = |table| entries.iter().any(|entry| entry.is_for(config, job, table) && entry.terms.covers(terms));
            if tables.iter().all(|table| has(table)) {
                continue;
            }
            if server.is_none() {
                server = Some(source_identity(config).await.unwrap_or_default());
            }
            let mut insert = QueryBuilder::new(
                "INSERT INTO rowferry_review_rule (source_schema, root_table, table_name, server, job, \
                 purge_approvals, archive_approvals, lifetime_ms) ",
            );
            insert.push_values(&tables, |mut row, table| {
                row.push_bind(schema(config)).push_bind(job.root_table.to_lowercase()).push_bind(table);
                row.push_bind(&server).push_bind(&job.name);
                row.push_bind(terms.purge_approvals).push_bind(terms.archive_approvals).push_bind(terms.lifetime_ms);
            });
            let Terms { purge_approvals, archive_approvals, lifetime_ms } = terms;
            insert.push(format_args!(
                " ON DUPLICATE KEY UPDATE purge_approvals = GREATEST(purge_approvals, {purge_approvals}), \
                 archive_approvals = GREATEST(archive_approvals, {archive_approvals}), \
                 lifetime_ms = LEAST(lifetime_ms, {lifetime_ms})"
            ));
            insert.build().execute(&self.pool).await?;
            let actor = Actor { name: "config".to_owned(), origin };
            let subject = format!("table {}.{}", schema(config), job.root_table.to_lowercase());
            let detail = format!("from job {}: {}", job.name, in_words(purge_approvals, archive_approvals));
            self.log_action(&actor, "rule.record", &subject, &detail).await?;
        }
        Ok(())
    }

    pub async fn rules(&self, config: &Config) -> mysql::Result<Vec<Rule>> {
        let asked: Vec<_> = gated(config).map(|job| (job, deleted_from(job))).collect();
        let is_in_config = |entry: &Entry| {
            let jobs = asked.iter().filter(|(job, tables)| tables.iter().any(|table| entry.is_for(config, job, table)));
            jobs.map(|(job, _)| Terms::of(job)).reduce(Terms::stricter).is_some_and(|terms| terms.covers(entry.terms))
        };
        let entries = self.entries(&config.job_schema).await?;
        let rule = |entries: &[Entry]| {
            let first = &entries[0];
            let terms = entries.iter().map(|entry| entry.terms).fold(first.terms, Terms::stricter);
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

    /// Removes a rule together with its entry in the audit log, and records whatever the config still asks for.
    pub async fn lift_rule(&self, config: &Config, rule: &Rule, actor: &Actor) -> mysql::Result<()> {
        let mut transaction = self.pool.begin().await?;
        let delete = sqlx::query("DELETE FROM rowferry_review_rule WHERE source_schema = ? AND root_table = ?");
        delete.bind(&rule.schema).bind(&rule.root_table).execute(&mut *transaction).await?;
        let subject = format!("table {}.{}", rule.schema, rule.root_table);
        let detail = format!("it asked for {}", in_words(rule.purge_approvals, rule.archive_approvals));
        crate::store::audit_log::add(&mut transaction, actor, "rule.lift", &subject, &detail).await?;
        transaction.commit().await?;
        self.record_rules(config, actor.origin).await
    }

    /// The entries for the tables that a job deletes from. Those in the server's other tracking schemas count too, or
    /// a change of `job_schema` would shed them, but only if they were recorded for the same source.
    async fn entries_over(&self, config: &Config, job: &Job) -> mysql::Result<Vec<Entry>> {
        let (schema, tables) = (schema(config), deleted_from(job));
        let applies = |entry: &Entry| entry.source_schema == schema && tables.contains(&entry.table_name);
        let others = "SELECT table_schema FROM information_schema.tables \
            WHERE table_name = 'rowferry_review_rule' AND table_schema <> DATABASE()";
        let others = mysql::query(&mut *self.connection().await?, others).await?;
        let mut entries = Vec::new();
        for other in others {
            match self.entries(&other.text(0)).await {
                Err(error) if matches!(error.class, ErrorClass::Missing | ErrorClass::Denied) => {}
                found => entries.extend(found?.into_iter().filter(applies)),
            }
        }
        if !entries.is_empty() {
            let server = source_identity(config).await?;
            entries.retain(|entry| entry.server.is_empty() || entry.server == server);
        }
        entries.extend(self.entries(&config.job_schema).await?.into_iter().filter(applies));
        Ok(entries)
    }

    async fn entries(&self, tracking_schema: &str) -> mysql::Result<Vec<Entry>> {
        let sql = format!(
            "SELECT id, source_schema, root_table, table_name, server, job, purge_approvals, archive_approvals, \
             lifetime_ms, recorded_at FROM {}.rowferry_review_rule ORDER BY source_schema, root_table, id",
            ident(tracking_schema)
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?)
    }
}

fn gated(config: &Config) -> impl Iterator<Item = &Job> {
    let asks = |job: &&Job| job.review.purge_approvals + job.review.archive_approvals > 0;
    config.jobs.values().filter(|job| job.review.binds_terminal).filter(asks)
}

fn schema(config: &Config) -> String {
    config.source.endpoint.database.to_lowercase()
}

fn deleted_from(job: &Job) -> Vec<String> {
    Graph::new(job).moving_names().map(str::to_lowercase).unique().collect()
}

async fn source_identity(config: &Config) -> mysql::Result<String> {
    Ok(mysql::within(IDENTITY_PATIENCE, Footing::read(&config.source.endpoint, &[])).await?.server)
}

fn in_words(purge_approvals: u32, archive_approvals: u32) -> String {
    format!("purge_approvals {purge_approvals}, archive_approvals {archive_approvals}")
}

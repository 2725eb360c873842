//! Assigns a source to records from before migration 5, which name none. They go to the first config that has their
//! job, unless the job's passes show that it was also run with another source schema or archive.

use itertools::Itertools;
use sqlx::AssertSqlSafe;

use super::binding::join_binding;
use super::ledger::pass_fingerprint;
use super::sources::{Source, Sources};
use super::{JobId, Json, PassId, PlanId, RunOptions};
use crate::config::{Config, Mode};
use crate::mysql::{self, literal};

/// A pass that no config has claimed, with the settings of its first run.
#[derive(sqlx::FromRow)]
struct UnclaimedPass {
    id: PassId,
    job_id: JobId,
    fingerprint: String,
    archive_schema: String,
    /// Whether it has no source at all, not even a placeholder.
    is_unbound: bool,
    job_fingerprint: String,
    mode: Mode,
    plan_id: Option<PlanId>,
    options: Json<RunOptions>,
}

impl UnclaimedPass {
    fn matches_config(&self, config: &Config) -> bool {
        let restore = self.options.restore.as_ref();
        self.fingerprint == pass_fingerprint(config, &self.job_fingerprint, self.mode, self.plan_id, restore)
    }
}

impl Sources<'_> {
    pub async fn claim_unbound(self, config: &Config, source: &Source) -> mysql::Result<()> {
        let unknown = literal(Source::UNKNOWN_ADDRESS);
        let any_unclaimed = format!(
            "SELECT 1 FROM rowferry_binding WHERE server_id IS NULL UNION ALL SELECT 1 FROM rowferry_source s \
             JOIN rowferry_binding b ON b.server_id = s.server_id WHERE s.address = {unknown} LIMIT 1"
        );
        if config.jobs.is_empty() || mysql::query(&mut *self.store.connection().await?, any_unclaimed).await?.is_empty()
        {
            return Ok(());
        }
        let current = source.on_unknown_server(&config.source.endpoint);
        self.insert(&current).await?;
        let jobs = config.jobs.keys().map(|name| literal(name)).join(", ");
        let by_id = format!("job_id IN (SELECT id FROM archiver_job WHERE job_name IN ({jobs}))");
        let select = format!(
            "SELECT p.id, p.job_id, p.fingerprint, p.archive_schema, bound.server_id IS NULL AS is_unbound, \
             r.job_fingerprint, r.mode, r.plan_id, r.options FROM rowferry_pass p{} \
             JOIN rowferry_run r ON r.id = (SELECT MIN(id) FROM rowferry_run WHERE pass_id = p.id) \
             WHERE p.{by_id} AND IFNULL(bound_source.address = {unknown}, TRUE)",
            join_binding!("pass", "p.id")
        );
        let passes: Vec<UnclaimedPass> =
            sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&self.store.pool).await?;

        let mut statements = vec!["BEGIN".to_owned()];
        for passes in passes.iter().into_group_map_by(|pass| pass.job_id).into_values() {
            let (matching, rest): (Vec<&UnclaimedPass>, Vec<_>) =
                passes.iter().partition(|pass| pass.matches_config(config));
            if matching.is_empty() {
                continue;
            }
            statements.push(bind_statements(&matching, &current));
            let unbound = rest.into_iter().filter(|pass| pass.is_unbound);
            for (archive, passes) in unbound.into_group_map_by(|pass| &pass.archive_schema) {
                let other = Source::unknown(archive);
                self.insert(&other).await?;
                statements.push(bind_statements(&passes, &other));
            }
        }
        statements.extend([("run", &by_id), ("pass", &by_id), ("plan", &format!("job IN ({jobs})"))].map(
            |(kind, of_jobs)| {
                format!(
                    "UPDATE rowferry_binding SET server_id = '{}' WHERE server_id IS NULL AND kind = '{kind}' \
                 AND record_id IN (SELECT id FROM rowferry_{kind} WHERE {of_jobs})",
                    current.server_id
                )
            },
        ));
        let mut connection = self.store.endpoint.connect_tracking().await?;
        let sql = statements.join("; ") + "; COMMIT";
        mysql::retry_deadlocks(async || mysql::execute(&mut connection, &sql).await).await?;
        Ok(sqlx::Connection::close(connection).await?)
    }
}

/// Returns the statements that bind passes and their runs to a source.
fn bind_statements(passes: &[&UnclaimedPass], source: &Source) -> String {
    let (ids, server) = (passes.iter().map(|pass| pass.id).join(", "), &source.server_id);
    format!(
        "UPDATE rowferry_binding SET server_id = '{server}' WHERE kind = 'pass' AND record_id IN ({ids}); \
         UPDATE rowferry_binding SET server_id = '{server}' WHERE kind = 'run' \
         AND record_id IN (SELECT id FROM rowferry_run WHERE pass_id IN ({ids}))"
    )
}

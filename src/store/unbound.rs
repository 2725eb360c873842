//! Records from before migration 5 name no source. They go to the first config that has their job, unless the job's
//! passes show that it was also run with another source schema or archive.

use itertools::Itertools;
use sqlx::AssertSqlSafe;

use super::binding::join_binding;
use super::pass::fingerprint;
use super::sources::Source;
use super::{Json, RunOptions, Store};
use crate::config::{Config, Mode};
use crate::mysql::{self, literal};

/// A pass that no config has taken, as its first run describes it.
#[derive(sqlx::FromRow)]
struct OpenPass {
    id: i64,
    job_id: i64,
    fingerprint: String,
    archive_schema: String,
    /// Whether no config has seen it yet.
    is_unbound: bool,
    job_fingerprint: String,
    mode: Mode,
    plan_id: Option<i64>,
    options: Json<RunOptions>,
}

impl OpenPass {
    fn was_made_with(&self, config: &Config) -> bool {
        let restore = self.options.restore.as_ref();
        self.fingerprint == fingerprint(config, &self.job_fingerprint, self.mode, self.plan_id, restore)
    }
}

impl Store {
    pub(super) async fn claim_unbound(&self, config: &Config, source: &Source) -> mysql::Result<()> {
        let unknown = literal(Source::UNKNOWN_ADDRESS);
        let any = format!(
            "SELECT 1 FROM rowferry_binding WHERE server_id IS NULL UNION ALL SELECT 1 FROM rowferry_source s \
             JOIN rowferry_binding b ON b.server_id = s.server_id WHERE s.address = {unknown} LIMIT 1"
        );
        if config.jobs.is_empty() || mysql::query(&mut *self.connection().await?, any).await?.is_empty() {
            return Ok(());
        }
        let own = source.on_unknown_server(&config.source.endpoint);
        self.insert_source(&own).await?;
        let jobs = config.jobs.keys().map(|name| literal(name)).join(", ");
        let by_id = format!("job_id IN (SELECT id FROM archiver_job WHERE job_name IN ({jobs}))");
        let select = format!(
            "SELECT p.id, p.job_id, p.fingerprint, p.archive_schema, bound.server_id IS NULL AS is_unbound, \
             r.job_fingerprint, r.mode, r.plan_id, r.options FROM rowferry_pass p{} \
             JOIN rowferry_run r ON r.id = (SELECT MIN(id) FROM rowferry_run WHERE pass_id = p.id) \
             WHERE p.{by_id} AND IFNULL(bound_source.address = {unknown}, TRUE)",
            join_binding!("pass", "p.id")
        );
        let passes: Vec<OpenPass> =
            sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&self.pool).await?;

        let mut statements = vec!["BEGIN".to_owned()];
        for passes in passes.iter().into_group_map_by(|pass| pass.job_id).into_values() {
            let (fitting, rest): (Vec<&OpenPass>, Vec<_>) = passes.iter().partition(|pass| pass.was_made_with(config));
            if fitting.is_empty() {
                continue;
            }
            statements.push(give(&fitting, &own));
            let unbound = rest.into_iter().filter(|pass| pass.is_unbound);
            for (archive, passes) in unbound.into_group_map_by(|pass| &pass.archive_schema) {
                let other = Source::unknown(archive);
                self.insert_source(&other).await?;
                statements.push(give(&passes, &other));
            }
        }
        statements.extend([("run", &by_id), ("pass", &by_id), ("plan", &format!("job IN ({jobs})"))].map(
            |(kind, of_jobs)| {
                format!(
                    "UPDATE rowferry_binding SET server_id = '{}' WHERE server_id IS NULL AND kind = '{kind}' \
                 AND record_id IN (SELECT id FROM rowferry_{kind} WHERE {of_jobs})",
                    own.server_id
                )
            },
        ));
        let mut connection = self.endpoint.connect_tracking().await?;
        mysql::execute(&mut connection, statements.join("; ") + "; COMMIT").await?;
        Ok(sqlx::Connection::close(connection).await?)
    }
}

/// Statements that bind passes and their runs to a source.
fn give(passes: &[&OpenPass], source: &Source) -> String {
    let (ids, server) = (passes.iter().map(|pass| pass.id).join(", "), &source.server_id);
    format!(
        "UPDATE rowferry_binding SET server_id = '{server}' WHERE kind = 'pass' AND record_id IN ({ids}); \
         UPDATE rowferry_binding SET server_id = '{server}' WHERE kind = 'run' \
         AND record_id IN (SELECT id FROM rowferry_run WHERE pass_id IN ({ids}))"
    )
}

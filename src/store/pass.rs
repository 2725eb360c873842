use sha2::{Digest, Sha256};
use sqlx::Connection as _;

use super::binding::{RecordKind, bind, join_binding};
use super::plans::PlanId;
use super::sources::Source;
use super::{Json, Ledger, RestoreSelection, Run, Store};
use crate::config::{Config, Job, Mode};
use crate::mysql::{self, Connection};

/// How far a server's clock may step back, or lag behind its predecessor's, in microseconds.
const CLOCK_TOLERANCE: i64 = 5_000_000;

/// One sweep over the root table, with one fixed clock.
#[derive(Debug, Clone)]
pub struct Pass {
    pub id: i64,
    /// What `NOW()` is in the filter, in microseconds since 1970.
    pub clock: i64,
    /// `None` also after a change of server, which may have rows before the position that the last one had lost.
    pub position: Option<String>,
    pub resumed: bool,
    /// Whether its earlier runs worked on another server than the present one, or on one that is not known.
    pub server_changed: bool,
}

/// All that decides which rows a pass takes. A run resumes a pass only if none of it has changed.
#[derive(Clone, Copy)]
pub struct PassKey<'a> {
    pub config: &'a Config,
    pub job: &'a Job,
    pub source: &'a Source,
    pub mode: Mode,
    pub plan_id: Option<PlanId>,
    pub restore: Option<&'a RestoreSelection>,
}

#[derive(sqlx::FromRow)]
struct LatestPass {
    id: i64,
    clock: i64,
    position: Option<String>,
    server: Option<String>,
    /// Whether it is unfinished, and has the run's key.
    fits: bool,
}

/// Whether a clock that was fixed earlier lies in the future of a server's, which has then been set back since.
pub fn is_ahead(clock: i64, now: i64) -> bool {
    clock > now + CLOCK_TOLERANCE
}

/// `job` is the job's own fingerprint.
pub(super) fn fingerprint(
    config: &Config,
    job: &str,
    mode: Mode,
    plan_id: Option<PlanId>,
    restore: Option<&RestoreSelection>,
) -> String {
    let databases = [&config.source, &config.destination].map(|side| &side.endpoint.database);
    hex::encode(Sha256::digest(serde_json::json!([job, mode, plan_id, restore, databases]).to_string()))
}

impl PassKey<'_> {
    fn fingerprint(&self) -> String {
        fingerprint(self.config, &self.job.fingerprint(), self.mode, self.plan_id, self.restore)
    }

    /// The job's latest pass on the source, if it is unfinished and fits. `now` is the time on the server that is read.
    async fn resumable(&self, connection: &mut Connection, job_id: i64, now: i64) -> mysql::Result<Option<Pass>> {
        let select = sqlx::query_as(concat!(
            "SELECT p.id, p.clock, p.position, bound_source.server, p.fingerprint = ? AND p.ended_at IS NULL AS fits \
             FROM rowferry_pass p",
            join_binding!("pass", "p.id"),
            " WHERE p.job_id = ? AND IFNULL(bound_source.source_id = ?, TRUE) ORDER BY p.id DESC LIMIT 1"
        ));
        let select = select.bind(self.fingerprint()).bind(job_id).bind(&self.source.source_id);
        let latest: Option<LatestPass> = select.fetch_optional(connection).await?;
        let resumable = latest.filter(|pass| pass.fits && !is_ahead(pass.clock, now));
        Ok(resumable.map(|LatestPass { id, clock, position, server, .. }| {
            let server_changed = server.as_ref() != Some(&self.source.server);
            Pass { id, clock, position: position.filter(|_| !server_changed), resumed: true, server_changed }
        }))
    }
}

impl Store {
    /// The pass that a run would resume.
    pub async fn resumable_pass(&self, key: PassKey<'_>, now: i64) -> mysql::Result<Option<Pass>> {
        let Some(job_id) = self.job_id(&key.job.name).await? else { return Ok(None) };
        key.resumable(&mut *self.connection().await?, job_id, now).await
    }
}

impl Run {
    /// Joins the unfinished pass that fits, or else starts a new one, at the plan's clock if there is one.
    pub async fn join_pass(
        &self,
        connection: &mut Connection,
        key: PassKey<'_>,
        plan_clock: Option<i64>,
        now: i64,
    ) -> mysql::Result<Pass> {
        let (PassKey { config, job, source, .. }, mut transaction) = (key, connection.begin().await?);
        let pass = match key.resumable(&mut transaction, self.job_id, now).await? {
            Some(pass) => pass,
            None => {
                let sql = "INSERT INTO rowferry_pass (job_id, mode, definition, fingerprint, clock, archive_schema) \
                    VALUES (?, ?, ?, ?, ?, ?)";
                let clock = plan_clock.unwrap_or(now);
                let insert = sqlx::query(sql).bind(self.job_id).bind(self.mode).bind(Json(job.definition()));
                let insert = insert.bind(key.fingerprint()).bind(clock).bind(config.archive_schema());
                let id = insert.execute(&mut *transaction).await?.last_insert_id().cast_signed();
                bind(&mut transaction, (RecordKind::Pass, id), source, (config, job)).await?;
                Pass { id, clock, position: None, resumed: false, server_changed: false }
            }
        };
        let join = sqlx::query("UPDATE rowferry_run SET pass_id = ? WHERE id = ?");
        join.bind(pass.id).bind(self.id).execute(&mut *transaction).await?;
        bind(&mut transaction, (RecordKind::Run, self.id), source, (config, job)).await?;
        transaction.commit().await?;
        Ok(pass)
    }
}

impl Ledger {
    /// Hands the pass over to another server, once the batches of the last one are settled.
    pub async fn change_server(&self, connection: &mut Connection, source: &Source) -> mysql::Result<()> {
        let Self { schema, pass_id, .. } = self;
        let statements = [
            "BEGIN".to_owned(),
            format!("UPDATE {schema}.rowferry_pass SET position = NULL WHERE id = {pass_id}"),
            format!(
                "UPDATE {schema}.rowferry_binding SET server_id = '{}' WHERE kind = 'pass' AND record_id = {pass_id}",
                source.server_id
            ),
        ];
        self.commit(connection, statements.into_iter()).await
    }
}

//! A pass is one scan of the root table from its first key to its last. It can take several runs.

use sha2::{Digest, Sha256};
use sqlx::Connection as _;

use super::{Ledger, RootList};
use crate::config::{Config, Mode};
use crate::mysql::{self, Connection};
use crate::store::binding::{Record, bind, join_binding};
use crate::store::pool::store_part;
use crate::store::{JobId, JobOnSource, Json, PassId, PlanId, RestoreSelection, Run};

/// How far a server's clock may jump back, or lag behind the clock of the server that it replaced, in microseconds.
const CLOCK_TOLERANCE: i64 = 5_000_000;

/// One scan of the root table, with one fixed cutoff time.
#[derive(Debug, Clone)]
pub struct Pass {
    pub id: PassId,
    /// The cutoff time, which is the value of `NOW()` in the filter, in microseconds since 1970.
    pub clock: i64,
    /// The key to resume after. It is also `None` after a change of server, because the new server may still have rows
    /// before the checkpoint that were deleted on the old one.
    pub checkpoint: Option<String>,
    pub resumed: bool,
    /// Whether the pass's earlier runs worked on a different or unknown server.
    pub server_changed: bool,
}

/// Everything that decides which rows a pass selects. A run resumes a pass only if none of it has changed.
#[derive(Clone, Copy)]
pub struct PassKey<'a> {
    pub subject: JobOnSource<'a>,
    pub mode: Mode,
    pub plan_id: Option<PlanId>,
    pub restore: Option<&'a RestoreSelection>,
}

#[derive(sqlx::FromRow)]
struct LatestPass {
    id: PassId,
    clock: i64,
    position: Option<String>,
    server: Option<String>,
    /// Whether the pass is unfinished and has the same [`PassKey`] as the run.
    fits: bool,
}

/// Whether an earlier cutoff time is ahead of the server's time `now`, which means that its clock has been set back.
pub fn is_in_future(clock: i64, now: i64) -> bool {
    clock > now + CLOCK_TOLERANCE
}

/// Hashes the contents of a [`PassKey`]. `job` is the job's fingerprint.
pub(in crate::store) fn pass_fingerprint(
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
        pass_fingerprint(self.subject.config, &self.subject.job.fingerprint(), self.mode, self.plan_id, self.restore)
    }

    /// Returns the job's latest pass on the source, if it is unfinished and has this key. `now` is the time on the
    /// server that rows are read from.
    async fn resumable(&self, connection: &mut Connection, job_id: JobId, now: i64) -> mysql::Result<Option<Pass>> {
        let select = sqlx::query_as(concat!(
            "SELECT p.id, p.clock, p.position, bound_source.server, p.fingerprint = ? AND p.ended_at IS NULL AS fits \
             FROM rowferry_pass p",
            join_binding!("pass", "p.id"),
            " WHERE p.job_id = ? AND IFNULL(bound_source.source_id = ?, TRUE) ORDER BY p.id DESC LIMIT 1"
        ));
        let select = select.bind(self.fingerprint()).bind(job_id).bind(&self.subject.source.source_id);
        let latest: Option<LatestPass> = select.fetch_optional(connection).await?;
        let resumable = latest.filter(|pass| pass.fits && !is_in_future(pass.clock, now));
        Ok(resumable.map(|LatestPass { id, clock, position, server, .. }| {
            let server_changed = server.as_ref() != Some(&self.subject.source.server);
            Pass { id, clock, checkpoint: position.filter(|_| !server_changed), resumed: true, server_changed }
        }))
    }
}

store_part! {
    /// Reads unfinished passes.
    Passes, passes
}

impl Passes<'_> {
    /// Returns the part of the pass's root list that comes after its checkpoint, if the pass has a list.
    pub async fn remaining_roots(self, pass: &Pass) -> mysql::Result<Option<RootList>> {
        let mut connection = self.store.connection().await?;
        let Some(list) =
            RootList::of_pass(&mut connection, &mysql::ident(&self.store.endpoint.database), pass.id).await?
        else {
            return Ok(None);
        };
        list.after(&mut connection, pass.checkpoint.as_deref()).await.map(Some)
    }

    /// The pass that a run would resume.
    pub async fn resumable(self, key: PassKey<'_>, now: i64) -> mysql::Result<Option<Pass>> {
        let Some(job_id) = self.store.jobs().id(&key.subject.job.name).await? else { return Ok(None) };
        key.resumable(&mut *self.store.connection().await?, job_id, now).await
    }
}

impl Run {
    /// Resumes the unfinished pass that has the same key, or else starts a new one. A new pass uses the plan's cutoff
    /// time if there is a plan.
    pub async fn join_pass(
        &self,
        connection: &mut Connection,
        key: PassKey<'_>,
        plan_clock: Option<i64>,
        now: i64,
    ) -> mysql::Result<Pass> {
        let (JobOnSource { config, job, .. }, mut transaction) = (key.subject, connection.begin().await?);
        let pass = match key.resumable(&mut transaction, self.job_id, now).await? {
            Some(pass) => pass,
            None => {
                let sql = "INSERT INTO rowferry_pass (job_id, mode, definition, fingerprint, clock, archive_schema) \
                    VALUES (?, ?, ?, ?, ?, ?)";
                let clock = plan_clock.unwrap_or(now);
                let insert = sqlx::query(sql).bind(self.job_id).bind(self.mode).bind(Json(job.definition()));
                let insert = insert.bind(key.fingerprint()).bind(clock).bind(config.archive_schema());
                let id = PassId(insert.execute(&mut *transaction).await?.last_insert_id().cast_signed());
                bind(&mut transaction, Record::Pass(id), key.subject).await?;
                Pass { id, clock, checkpoint: None, resumed: false, server_changed: false }
            }
        };
        let join = sqlx::query("UPDATE rowferry_run SET pass_id = ? WHERE id = ?");
        join.bind(pass.id).bind(self.id).execute(&mut *transaction).await?;
        bind(&mut transaction, Record::Run(self.id), key.subject).await?;
        transaction.commit().await?;
        Ok(pass)
    }
}

impl Ledger {
    /// Assigns the pass to the current server and clears its checkpoint. Call it after the unfinished batches of the
    /// previous server have been recovered.
    pub async fn change_server(&self, connection: &mut Connection) -> mysql::Result<()> {
        let Self { schema, pass_id, source, .. } = self;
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

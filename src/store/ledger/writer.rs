//! A run's writes to the ledger. They use the caller's connection, so that a batch's state commits together with its
//! rows.

use itertools::Itertools;

use super::batch::{keys, sort_form};
use super::{BatchRecord, BatchState, KeyPart, Manifest, SkippedRow, Timings, skipped};
use crate::config::Mode;
use crate::mysql::{self, Connection, ErrorClass, Server, ident, literal};
use crate::row::KeyBounds;
use crate::store::column_types::json_literal;
use crate::store::sources::Source;
use crate::store::{BatchId, JobId, PassId, Progress, Run, RunId};

/// "Subquery returns more than 1 row". The fence raises this error to abort the statements that follow it.
const FENCE_ERROR: u16 = 1242;

/// Reads and writes the ledger for one run.
pub struct Ledger {
    pub(super) schema: String,
    pub(super) server: Server,
    pub source: Source,
    pub job_id: JobId,
    pub pass_id: PassId,
    pub run_id: RunId,
    /// A statement that fails if the run has lost the job's lock. It is sent before every COMMIT.
    fence: String,
}

/// Which of a batch's recorded lists are out of date and must be written again.
#[derive(Debug, Clone, Copy)]
pub struct Rewrite {
    pub roots: bool,
    pub keys: bool,
}

/// A batch that is neither completed nor dropped.
#[derive(Debug, Clone)]
pub struct UnfinishedBatch {
    pub id: BatchId,
    /// Whether the batch was started on the current source server.
    pub is_on_this_server: bool,
    /// The batch's archive. `None` stands for the schema of the tracking tables.
    pub archive_schema: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct BatchEnd {
    pub id: BatchId,
    pub state: BatchState,
    pub timings: Timings,
}

/// Everything that is written when a batch ends.
pub struct Completion<'a> {
    /// It is `None` if no root rows remained, so that no batch was recorded.
    pub batch: Option<BatchEnd>,
    pub checkpoint: Option<&'a str>,
    pub progress: &'a Progress,
    pub skipped: &'a [SkippedRow],
    /// The ids of the entries in `rowferry_held` whose rows have been tried again.
    pub released: &'a [i64],
}

impl Ledger {
    /// `holds_lock` is an SQL condition that is true while the run holds the job's lock.
    pub fn new(schema: &str, server: Server, run: &Run, pass_id: PassId, source: &Source, holds_lock: &str) -> Self {
        let fence = format!("SET @fence = (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE NOT {holds_lock})");
        Self {
            schema: ident(schema),
            server,
            source: source.clone(),
            job_id: run.job_id,
            pass_id,
            run_id: run.id,
            fence,
        }
    }

    /// The schema of the tracking tables, quoted.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The maximum size, in bytes, of the root keys that one batch can record.
    pub fn max_root_key_bytes(&self) -> usize {
        self.server.request_bytes() / 6
    }

    pub async fn add_batch(&self, connection: &mut Connection, mode: Mode, roots: &[String]) -> mysql::Result<BatchId> {
        let Self { schema, job_id, pass_id, run_id, fence, .. } = self;
        let sql = format!(
            "BEGIN; INSERT INTO {schema}.rowferry_batch SET job_id = {job_id}, pass_id = {pass_id}, run_id = {run_id}, \
             mode = '{mode}', {}; {fence}; COMMIT; SELECT LAST_INSERT_ID()",
            root_columns(roots),
        );
        mysql::query_one(connection, sql).await.map_err(map_fence_error)?.parse(0)
    }

    /// Commits the open transaction, with the batch's new contents and state.
    pub async fn commit_manifest(
        &self,
        connection: &mut Connection,
        batch: BatchId,
        state: BatchState,
        manifest: &Manifest,
        rewrite: Rewrite,
    ) -> mysql::Result<()> {
        let Self { schema, run_id, .. } = self;
        let delete_old_keys =
            rewrite.keys.then(|| format!("DELETE FROM {schema}.rowferry_batch_keys WHERE batch_id = {batch}"));
        let parts = manifest.tables.iter().zip(&manifest.copies).flat_map(|(table, copies)| {
            let parts = [(false, &copies.written), (true, &copies.found)];
            parts
                .into_iter()
                .flat_map(move |(found, packed)| packed.parts().iter().map(move |part| (table, found, part)))
        });
        let keys = parts.map(|(table, found, part)| {
            format!(
                "INSERT INTO {schema}.rowferry_batch_keys (batch_id, table_name, found, packed) VALUES ({batch}, {}, {found}, X'{}')",
                literal(&table.table),
                hex::encode(part),
            )
        });
        let spans = manifest.tables.iter().zip(&manifest.copies).map(|(table, copies)| {
            let span: KeyBounds = copies.written.bounds().chain(copies.found.bounds()).collect();
            format!("({batch}, {}, {})", literal(&table.table), span.values())
        });
        let spans = Some(spans.format(", ").to_string()).filter(|spans| !spans.is_empty());
        let spans = spans.map(|spans| format!("REPLACE INTO {schema}.rowferry_batch_span VALUES {spans}"));
        let roots = if rewrite.roots { format!(", {}", root_columns(&manifest.roots)) } else { String::new() };
        let update_batch = format!(
            "UPDATE {schema}.rowferry_batch SET state = {}, run_id = {run_id}, row_count = {}, byte_count = {}, \
             digest = {}, tables = {}{roots} WHERE id = {batch}",
            state as i8,
            manifest.tables.iter().map(|table| table.rows).sum::<u64>(),
            manifest.tables.iter().map(|table| table.bytes).sum::<u64>(),
            manifest.digest().map_or("NULL".to_owned(), |digest| literal(&digest)),
            json_literal(&manifest.tables),
        );
        self.commit(connection, delete_old_keys.into_iter().chain(keys).chain(spans).chain([update_batch])).await
    }

    /// Records the end of the batch and advances the checkpoint, in one transaction. It is safe to repeat.
    pub async fn complete(&self, connection: &mut Connection, completion: Completion<'_>) -> mysql::Result<()> {
        let Self { schema, run_id, .. } = self;
        let mut statements = vec!["BEGIN".to_owned()];
        if let Some(BatchEnd { id: batch, state, timings }) = completion.batch {
            let mut changes =
                format!("state = {}, completed_at = NOW(3), timings = {}", state as i8, json_literal(&timings));
            if state == BatchState::Dropped {
                changes += ", row_count = 0, byte_count = 0, digest = NULL, tables = NULL";
                statements.push(format!("DELETE FROM {schema}.rowferry_batch_keys WHERE batch_id = {batch}"));
            }
            statements.push(format!("UPDATE {schema}.rowferry_batch SET {changes} WHERE id = {batch}"));
        }
        statements.extend(skipped::changes(schema, self.pass_id, *run_id, completion.skipped, completion.released));
        statements.push(format!(
            "UPDATE {schema}.rowferry_run SET progress = {} WHERE id = {run_id}",
            json_literal(completion.progress)
        ));
        statements.extend(completion.checkpoint.into_iter().flat_map(|checkpoint| self.checkpoint_changes(checkpoint)));
        self.commit(connection, statements.into_iter()).await
    }

    /// Clears the checkpoint that the previous pass left in `archiver_job`. That value is kept until this pass has work
    /// to do, which it would wrongly show as done.
    pub async fn clear_checkpoint(&self, connection: &mut Connection) -> mysql::Result<()> {
        let Self { schema, job_id, .. } = self;
        let clear = format!("UPDATE {schema}.archiver_job SET last_processed_root_pk_id = NULL WHERE id = {job_id}");
        self.commit(connection, ["BEGIN".to_owned(), clear].into_iter()).await
    }

    /// Ends the pass, so that the next run starts from the first key.
    pub async fn end_pass(&self, connection: &mut Connection, checkpoint: Option<&str>) -> mysql::Result<()> {
        let Self { schema, job_id, pass_id, .. } = self;
        // A batch can still be open if the reply with its id was lost. Another batch has then moved its root rows.
        let statements = [
            "BEGIN".to_owned(),
            format!(
                "UPDATE {schema}.rowferry_batch FORCE INDEX (by_state) SET state = 3, completed_at = NOW(3) \
                 WHERE job_id = {job_id} AND state = 0 AND pass_id = {pass_id}"
            ),
            format!("DELETE FROM {schema}.rowferry_pass_roots WHERE pass_id = {pass_id}"),
            format!("UPDATE {schema}.rowferry_pass SET ended_at = NOW(3) WHERE id = {pass_id}"),
        ];
        let checkpoint = checkpoint.into_iter().flat_map(|checkpoint| self.checkpoint_changes(checkpoint));
        self.commit(connection, statements.into_iter().chain(checkpoint)).await
    }

    /// Returns the job's unfinished batches on this source. The one that committed its copies last comes first. It may
    /// have deleted a row because of an earlier batch's copy, and [`Self::copies_relied_on`] shows that only after it
    /// has been recovered.
    pub async fn unfinished(&self, connection: &mut Connection) -> mysql::Result<Vec<UnfinishedBatch>> {
        let (Self { schema, job_id, source, .. }, source_id) = (self, &self.source.source_id);
        let sql = format!(
            "SELECT b.id, s.server, s.source_schema, NULLIF(p.archive_schema, '') \
             FROM {schema}.rowferry_batch b FORCE INDEX (by_state) {} \
             WHERE b.job_id = {job_id} AND b.state IN (0, 1) AND IFNULL(s.source_id = '{source_id}', TRUE) \
             ORDER BY (SELECT MAX(k.id) FROM {schema}.rowferry_batch_keys k WHERE k.batch_id = b.id) DESC, b.id",
            self.join_source()
        );
        let batch = |row: &mysql::TextRow| {
            let is_on_this_server = row.text(1) == source.server && row.text(2) == source.source_schema;
            Ok(UnfinishedBatch { id: row.parse(0)?, is_on_this_server, archive_schema: row.optional(3) })
        };
        mysql::query(connection, sql).await?.iter().map(batch).collect()
    }

    /// Returns the joins that add to a batch `b` the binding `p` of its pass, and the source `s` of that binding.
    fn join_source(&self) -> String {
        format!(
            "LEFT JOIN {0}.rowferry_binding p ON p.kind = 'pass' AND p.record_id = b.pass_id \
             LEFT JOIN {0}.rowferry_source s ON s.server_id = p.server_id",
            self.schema
        )
    }

    /// Reads a batch, after waiting for any commit of it that is still in progress.
    pub async fn batch(&self, connection: &mut Connection, batch: BatchId) -> mysql::Result<BatchRecord> {
        let sql = format!(
            "SELECT {} FROM {}.rowferry_batch WHERE id = {batch} FOR UPDATE",
            BatchRecord::COLUMNS,
            self.schema
        );
        BatchRecord::read(&mysql::query_one(connection, sql).await?)
    }

    pub async fn keys(&self, connection: &mut Connection, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
        keys(connection, &self.schema, batch).await
    }

    /// Returns the keys of copies that other batches rely on. Those batches found the rows in the archive after the key
    /// list `after` was written, and so deleted them from their source. Unfinished batches of another job or source are
    /// included, because they may have done so. Each list is paired with whether it is from this source.
    pub async fn copies_relied_on(
        &self,
        connection: &mut Connection,
        after: i64,
    ) -> mysql::Result<Vec<(KeyPart, bool)>> {
        let (columns, Self { schema, job_id, source, .. }) = (KeyPart::COLUMNS, self);
        let is_current_source = format!("IFNULL(s.source_id = '{}', TRUE)", source.source_id);
        let sql = format!(
            "SELECT {columns}, {is_current_source} FROM {schema}.rowferry_batch_keys k \
             STRAIGHT_JOIN {schema}.rowferry_batch b ON b.id = k.batch_id {} \
             WHERE k.id > {after} AND k.found AND b.mode = 'archive' AND (b.state = 2 OR b.job_id <> {job_id} OR NOT {is_current_source})",
            self.join_source()
        );
        mysql::query(connection, sql).await?.iter().map(|row| Ok((KeyPart::read(row)?, row.flag(4)))).collect()
    }

    /// Returns the last root key of each of the pass's latest batches. Some of them may lie beyond the checkpoint.
    pub async fn latest_keys(&self, connection: &mut Connection) -> mysql::Result<Vec<String>> {
        let Self { schema, pass_id, .. } = self;
        let sql =
            format!("SELECT last_key FROM {schema}.rowferry_batch WHERE pass_id = {pass_id} ORDER BY id DESC LIMIT 64");
        Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).collect())
    }

    /// Returns the skipped root rows that should be tried again, as entry ids and keys. It lists the entries with an id
    /// below `before`, newest first.
    pub async fn temporarily_skipped(
        &self,
        connection: &mut Connection,
        before: i64,
        limit: usize,
    ) -> mysql::Result<Vec<(i64, String)>> {
        let Self { schema, pass_id, .. } = self;
        let sql = format!(
            "SELECT id, root_key FROM {schema}.rowferry_held FORCE INDEX (by_pass) \
             WHERE pass_id = {pass_id} AND id < {before} AND transient ORDER BY id DESC LIMIT {limit}"
        );
        mysql::query(connection, sql).await?.iter().map(|row| Ok((row.parse(0)?, row.text(1)))).collect()
    }

    /// Counts the root rows that the pass has skipped, and how many of those should be tried again.
    pub async fn count_skipped(&self, connection: &mut Connection) -> mysql::Result<(u64, u64)> {
        let Self { schema, pass_id, .. } = self;
        let sql =
            format!("SELECT COUNT(*), IFNULL(SUM(transient), 0) FROM {schema}.rowferry_held WHERE pass_id = {pass_id}");
        let row = mysql::query_one(connection, sql).await?;
        Ok((row.parse(0)?, row.parse(1)?))
    }

    fn checkpoint_changes(&self, checkpoint: &str) -> [String; 2] {
        let (Self { schema, job_id, pass_id, .. }, checkpoint) = (self, literal(checkpoint));
        [
            format!("UPDATE {schema}.rowferry_pass SET position = {checkpoint} WHERE id = {pass_id}"),
            format!(
                "UPDATE {schema}.archiver_job SET last_processed_root_pk_id = LEFT({checkpoint}, 255) WHERE id = {job_id}"
            ),
        ]
    }

    /// Runs the statements, then the fence, then COMMIT. The fence comes last, when the changed rows are already
    /// locked, so a run that takes over can only read them after this commit.
    pub(super) async fn commit(
        &self,
        connection: &mut Connection,
        statements: impl Iterator<Item = String>,
    ) -> mysql::Result<()> {
        for (request, _) in self.server.requests(statements.chain([format!("{}; COMMIT", self.fence)])) {
            mysql::execute(connection, request).await.map_err(map_fence_error)?;
        }
        Ok(())
    }
}

fn root_columns(roots: &[String]) -> String {
    let [first, last] = [roots.first(), roots.last()].map(|key| literal(key.map_or("", String::as_str)));
    let (low, high) = roots.iter().map(|key| sort_form(key)).minmax().into_option().unwrap_or_default();
    format!(
        "first_key = {first}, last_key = {last}, key_low = X'{}', key_high = X'{}', root_count = {}, roots = {}",
        hex::encode(low),
        hex::encode(high),
        roots.len(),
        json_literal(&roots),
    )
}

/// Turns the fence's error into a retryable one. The lock may only have been lost with its connection, in which case
/// the run takes it again and repeats the write.
fn map_fence_error(error: mysql::Error) -> mysql::Error {
    if error.number != Some(FENCE_ERROR) {
        return error;
    }
    let mut lost = mysql::Error::unexpected("this run does not hold the job's lock");
    lost.class = ErrorClass::Disconnected;
    lost
}

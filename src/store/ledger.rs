//! A run's writes to the ledger. They go through the caller's connection, so that a mark commits with its rows.

use itertools::Itertools;

use super::locks::Names;
use super::sources::Source;
use super::stored::json_literal;
use super::trail::sort_form;
use super::{BatchId, BatchState, Held, KeyPart, Manifest, Progress, Recorded, RunId, Timings};
use crate::config::Mode;
use crate::mysql::{self, Connection, ErrorClass, Server, ident, literal};
use crate::row::Span;

/// "Subquery returns more than 1 row": how the fence stops the statements after it.
const FENCE_ERROR: u16 = 1242;

pub struct Ledger {
    pub(super) schema: String,
    pub(super) server: Server,
    pub job_id: i64,
    pub pass_id: i64,
    pub run_id: RunId,
    fence: String,
}

/// What the ledger already has of a batch that is no longer right.
#[derive(Debug, Clone, Copy)]
pub struct Rewrite {
    pub roots: bool,
    pub keys: bool,
}

/// A batch that is neither completed nor dropped.
#[derive(Debug, Clone)]
pub struct Unfinished {
    pub id: BatchId,
    /// Whether it was begun on the server that is the source now.
    pub is_on_this_server: bool,
    /// `None` for the schema of the tracking tables.
    pub archive_schema: Option<String>,
}

/// All that changes when a batch ends.
pub struct Completion<'a> {
    /// `None` where no root was left to make a batch of.
    pub batch: Option<(BatchId, BatchState, Timings)>,
    pub position: Option<&'a str>,
    pub progress: &'a Progress,
    pub held: &'a [Held],
    /// The entries of `rowferry_held` that have had their second look.
    pub released: &'a [i64],
}

impl Ledger {
    pub fn new(schema: &str, server: Server, names: &Names, job_id: i64, pass_id: i64, run_id: RunId) -> Self {
        let fence = format!("SET @fence = (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE NOT {})", names.still_owned());
        Self { schema: ident(schema), server, job_id, pass_id, run_id, fence }
    }

    /// The schema of the tracking tables, quoted.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The most bytes of root keys that one batch can record.
    pub fn room_for_roots(&self) -> usize {
        self.server.request_bytes() / 6
    }

    pub async fn discover(&self, connection: &mut Connection, mode: Mode, roots: &[String]) -> mysql::Result<BatchId> {
        let Self { schema, job_id, pass_id, run_id, fence, .. } = self;
        let sql = format!(
            "BEGIN; INSERT INTO {schema}.rowferry_batch SET job_id = {job_id}, pass_id = {pass_id}, run_id = {run_id}, \
             mode = '{mode}', {}; {fence}; COMMIT; SELECT LAST_INSERT_ID()",
            root_columns(roots),
        );
        mysql::query_one(connection, sql).await.map_err(fenced)?.parse(0)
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
        let forget = rewrite.keys.then(|| format!("DELETE FROM {schema}.rowferry_batch_keys WHERE batch_id = {batch}"));
        let parts = manifest.tables.iter().zip(&manifest.copies).flat_map(|(table, copies)| {
            let parts = [(false, &copies.written), (true, &copies.found)];
            parts.into_iter().flat_map(move |(found, marks)| marks.parts().iter().map(move |part| (table, found, part)))
        });
        let keys = parts.map(|(table, found, part)| {
            format!(
                "INSERT INTO {schema}.rowferry_batch_keys (batch_id, table_name, found, packed) VALUES ({batch}, {}, {found}, X'{}')",
                literal(&table.table),
                hex::encode(part),
            )
        });
        let spans = manifest.tables.iter().zip(&manifest.copies).map(|(table, copies)| {
            let span: Span = copies.written.ends().chain(copies.found.ends()).collect();
            format!("({batch}, {}, {})", literal(&table.table), span.values())
        });
        let spans = Some(spans.format(", ").to_string()).filter(|spans| !spans.is_empty());
        let spans = spans.map(|spans| format!("REPLACE INTO {schema}.rowferry_batch_span VALUES {spans}"));
        let roots = if rewrite.roots { format!(", {}", root_columns(&manifest.roots)) } else { String::new() };
        let mark = format!(
            "UPDATE {schema}.rowferry_batch SET state = {}, run_id = {run_id}, row_count = {}, byte_count = {}, \
             digest = {}, tables = {}{roots} WHERE id = {batch}",
            state as i8,
            manifest.tables.iter().map(|table| table.rows).sum::<u64>(),
            manifest.tables.iter().map(|table| table.bytes).sum::<u64>(),
            manifest.digest().map_or("NULL".to_owned(), |digest| literal(&digest)),
            json_literal(&manifest.tables),
        );
        self.commit(connection, forget.into_iter().chain(keys).chain(spans).chain([mark])).await
    }

    /// Marks the batch and advances the position in one transaction. It is safe to repeat.
    pub async fn complete(&self, connection: &mut Connection, completion: Completion<'_>) -> mysql::Result<()> {
        let Self { schema, run_id, .. } = self;
        let mut statements = vec!["BEGIN".to_owned()];
        if let Some((batch, state, timings)) = completion.batch {
            let mut changes =
                format!("state = {}, completed_at = NOW(3), timings = {}", state as i8, json_literal(&timings));
            if state == BatchState::Dropped {
                changes += ", row_count = 0, byte_count = 0, digest = NULL, tables = NULL";
                statements.push(format!("DELETE FROM {schema}.rowferry_batch_keys WHERE batch_id = {batch}"));
            }
            statements.push(format!("UPDATE {schema}.rowferry_batch SET {changes} WHERE id = {batch}"));
        }
        statements.extend(self.held_changes(completion.held, completion.released));
        statements.push(format!(
            "UPDATE {schema}.rowferry_run SET progress = {} WHERE id = {run_id}",
            json_literal(completion.progress)
        ));
        statements.extend(completion.position.into_iter().flat_map(|position| self.position_changes(position)));
        self.commit(connection, statements.into_iter()).await
    }

    /// The last pass's position stands until this one has work that it would claim as done.
    pub async fn clear_position(&self, connection: &mut Connection) -> mysql::Result<()> {
        let Self { schema, job_id, .. } = self;
        let clear = format!("UPDATE {schema}.archiver_job SET last_processed_root_pk_id = NULL WHERE id = {job_id}");
        self.commit(connection, ["BEGIN".to_owned(), clear].into_iter()).await
    }

    /// Ends the pass: the next run starts from the first key.
    pub async fn end_pass(&self, connection: &mut Connection, position: Option<&str>) -> mysql::Result<()> {
        let Self { schema, job_id, pass_id, .. } = self;
        // A batch that is still open was recorded, but the answer with its id was lost, and another took its roots.
        let statements = [
            "BEGIN".to_owned(),
            format!(
                "UPDATE {schema}.rowferry_batch FORCE INDEX (by_state) SET state = 3, completed_at = NOW(3) \
                 WHERE job_id = {job_id} AND state = 0 AND pass_id = {pass_id}"
            ),
            format!("DELETE FROM {schema}.rowferry_pass_roots WHERE pass_id = {pass_id}"),
            format!("UPDATE {schema}.rowferry_pass SET ended_at = NOW(3) WHERE id = {pass_id}"),
        ];
        let position = position.into_iter().flat_map(|position| self.position_changes(position));
        self.commit(connection, statements.into_iter().chain(position)).await
    }

    /// The job's unfinished batches on this source. The last to commit its copies comes first: it may have
    /// deleted a row on the strength of an earlier one's copy, which [`Self::adopted`] shows only once it is settled.
    pub async fn unfinished(&self, connection: &mut Connection, source: &Source) -> mysql::Result<Vec<Unfinished>> {
        let (Self { schema, job_id, .. }, source_id) = (self, &source.source_id);
        let sql = format!(
            "SELECT b.id, s.server, s.source_schema, NULLIF(p.archive_schema, '') \
             FROM {schema}.rowferry_batch b FORCE INDEX (by_state) {} \
             WHERE b.job_id = {job_id} AND b.state IN (0, 1) AND IFNULL(s.source_id = '{source_id}', TRUE) \
             ORDER BY (SELECT MAX(k.id) FROM {schema}.rowferry_batch_keys k WHERE k.batch_id = b.id) DESC, b.id",
            self.join_source()
        );
        let batch = |row: &mysql::TextRow| {
            let is_on_this_server = row.text(1) == source.server && row.text(2) == source.source_schema;
            Ok(Unfinished { id: row.parse(0)?, is_on_this_server, archive_schema: row.optional(3) })
        };
        mysql::query(connection, sql).await?.iter().map(batch).collect()
    }

    /// Joins to the batch `b` the binding `p` of its pass, and that one's source `s`.
    fn join_source(&self) -> String {
        format!(
            "LEFT JOIN {0}.rowferry_binding p ON p.kind = 'pass' AND p.record_id = b.pass_id \
             LEFT JOIN {0}.rowferry_source s ON s.server_id = p.server_id",
            self.schema
        )
    }

    /// Reads a batch, after any commit of it that is still under way.
    pub async fn recorded(&self, connection: &mut Connection, batch: BatchId) -> mysql::Result<Recorded> {
        let sql =
            format!("SELECT {} FROM {}.rowferry_batch WHERE id = {batch} FOR UPDATE", Recorded::COLUMNS, self.schema);
        Recorded::read(&mysql::query_one(connection, sql).await?)
    }

    pub async fn keys(&self, connection: &mut Connection, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
        keys(connection, &self.schema, batch).await
    }

    /// The keys that batches found in the archive after the part `after` was written, and then deleted from their
    /// source on the strength of that copy. An unfinished batch of another job or source may have. Each list comes with
    /// whether its source is this one.
    pub async fn adopted(
        &self,
        connection: &mut Connection,
        after: i64,
        source: &Source,
    ) -> mysql::Result<Vec<(KeyPart, bool)>> {
        let (columns, Self { schema, job_id, .. }) = (KeyPart::COLUMNS, self);
        let is_own = format!("IFNULL(s.source_id = '{}', TRUE)", source.source_id);
        let sql = format!(
            "SELECT {columns}, {is_own} FROM {schema}.rowferry_batch_keys k \
             STRAIGHT_JOIN {schema}.rowferry_batch b ON b.id = k.batch_id {} \
             WHERE k.id > {after} AND k.found AND b.mode = 'archive' AND (b.state = 2 OR b.job_id <> {job_id} OR NOT {is_own})",
            self.join_source()
        );
        mysql::query(connection, sql).await?.iter().map(|row| Ok((KeyPart::read(row)?, row.flag(4)))).collect()
    }

    /// The last root keys of the pass's latest batches. Some may lie beyond the position.
    pub async fn latest_keys(&self, connection: &mut Connection) -> mysql::Result<Vec<String>> {
        let Self { schema, pass_id, .. } = self;
        let sql =
            format!("SELECT last_key FROM {schema}.rowferry_batch WHERE pass_id = {pass_id} ORDER BY id DESC LIMIT 64");
        Ok(mysql::query(connection, sql).await?.iter().map(|row| row.text(0)).collect())
    }

    fn position_changes(&self, position: &str) -> [String; 2] {
        let (Self { schema, job_id, pass_id, .. }, position) = (self, literal(position));
        [
            format!("UPDATE {schema}.rowferry_pass SET position = {position} WHERE id = {pass_id}"),
            format!(
                "UPDATE {schema}.archiver_job SET last_processed_root_pk_id = LEFT({position}, 255) WHERE id = {job_id}"
            ),
        ]
    }

    /// The fence comes last, with the rows that it guards locked: a run that takes over reads them after this commit.
    pub(super) async fn commit(
        &self,
        connection: &mut Connection,
        statements: impl Iterator<Item = String>,
    ) -> mysql::Result<()> {
        for (request, _) in self.server.requests(statements.chain([format!("{}; COMMIT", self.fence)])) {
            mysql::execute(connection, request).await.map_err(fenced)?;
        }
        Ok(())
    }
}

pub(super) async fn keys(connection: &mut Connection, schema: &str, batch: BatchId) -> mysql::Result<Vec<KeyPart>> {
    let columns = KeyPart::COLUMNS;
    let sql = format!("SELECT {columns} FROM {schema}.rowferry_batch_keys k WHERE k.batch_id = {batch} ORDER BY k.id");
    mysql::query(connection, sql).await?.iter().map(KeyPart::read).collect()
}

/// The latest batch below the id `before` that the run archived.
pub async fn archived_by(
    connection: &mut Connection,
    schema: &str,
    run: RunId,
    before: BatchId,
) -> mysql::Result<Option<Recorded>> {
    let schema = ident(schema);
    let sql = format!(
        "SELECT {} FROM {schema}.rowferry_batch FORCE INDEX (by_run) \
         WHERE run_id = {run} AND id < {before} AND state IN (1, 2) AND mode = 'archive' ORDER BY id DESC LIMIT 1",
        Recorded::COLUMNS
    );
    mysql::query(connection, sql).await?.first().map(Recorded::read).transpose()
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

/// The lock may only have gone with its connection, in which case the run takes it again and the write can be retried.
fn fenced(error: mysql::Error) -> mysql::Error {
    if error.number != Some(FENCE_ERROR) {
        return error;
    }
    let mut lost = mysql::Error::unexpected("this run does not hold the job's lock");
    lost.class = ErrorClass::Disconnected;
    lost
}

use serde::Serialize;

use super::stored::stored_as_text;
use super::{RunId, Store};
use crate::mysql;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    Started,
    /// It continues a pass that an earlier run left.
    Resumed,
    /// Its process was found dead.
    Interrupted,
    /// An unfinished batch was settled.
    Recovered,
    Retried,
    Waiting,
    Paused,
    Continued,
    /// Someone asked for a pause, a resume, a stop or another pace.
    Requested,
    Unlocked,
    Stopped,
    Failed,
    Done,
    /// A restore reached its end, and left something that was asked for.
    Incomplete,
}

stored_as_text!(EventKind);

impl Store {
    pub async fn add_event(&self, job_id: i64, run: RunId, kind: EventKind, message: &str) -> mysql::Result<()> {
        add(&mut *self.connection().await?, job_id, run, kind, message).await
    }
}

pub(super) async fn add(
    connection: &mut mysql::Connection,
    job_id: i64,
    run: RunId,
    kind: EventKind,
    message: &str,
) -> mysql::Result<()> {
    let sql = "INSERT INTO rowferry_event (job_id, run_id, kind, message) VALUES (?, ?, ?, LEFT(?, 8000))";
    sqlx::query(sql).bind(job_id).bind(run).bind(kind).bind(message).execute(connection).await?;
    Ok(())
}

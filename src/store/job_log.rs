//! `archiver_job_log_<id>`: the ledger, expanded to one entry per root with its latest state.
//!
//! It is a view, since a physical row per root, written three times, makes a single-table job up to three times slower.

use crate::mysql::{self, Connection};

pub async fn ensure(connection: &mut Connection, job_id: i64) -> mysql::Result<()> {
    let name = format!("archiver_job_log_{job_id}");
    let exists =
        format!("SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = '{name}'");
    if mysql::query(connection, exists).await?.is_empty() {
        mysql::execute(connection, format!("CREATE VIEW {name} AS {}", definition(job_id))).await?;
    }
    Ok(())
}

/// The greatest of `id * 4 + state` belongs to a root's latest batch. A root that was restored has no entry.
fn definition(job_id: i64) -> String {
    format!(
        "SELECT MAX(b.id * 100000 + r.n) AS id, r.root_key AS root_pk_id, MAX(b.id * 4 + b.state) % 4 AS log_status, \
         CAST(NULL AS CHAR) AS error_message \
         FROM rowferry_batch b, JSON_TABLE(b.roots, '$[*]' COLUMNS (n FOR ORDINALITY, \
         root_key VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PATH '$')) r \
         WHERE b.job_id = {job_id} AND b.state < 3 AND (b.mode <> 'restore' OR b.state = 2) GROUP BY r.root_key \
         HAVING MAX(b.id * 2 + (b.mode = 'restore')) % 2 = 0"
    )
}

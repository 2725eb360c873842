use crate::config::Job;
use crate::mysql::{self, Connection, ErrorClass, ident};

/// How the source would evaluate the filter.
#[derive(Debug, Default)]
pub struct Explained {
    /// The root table's estimated rows, if no index narrows them down.
    pub scanned_rows: Option<u64>,
    /// The server's complaints about the expression itself.
    pub warnings: Vec<String>,
}

/// In a read-only transaction the server refuses a stored function that writes, before it would call it.
pub async fn explain(connection: &mut Connection, schema: &str, job: &Job) -> mysql::Result<Explained> {
    let sql = format!(
        "USE {}; START TRANSACTION READ ONLY; EXPLAIN {} SELECT 1 FROM {} WHERE {}; SHOW WARNINGS",
        ident(schema),
        // MySQL's default format can be changed, and MariaDB reads this as a comment.
        "/*!80000 FORMAT = TRADITIONAL */",
        ident(&job.root_table),
        job.filter.condition()
    );
    let answer = mysql::query(connection, sql).await;
    if !answer.as_ref().is_err_and(|error| error.class == ErrorClass::Disconnected) {
        mysql::execute(connection, "ROLLBACK").await?;
    }
    let mut explained = Explained::default();
    for row in answer? {
        let is = |column: &str, value: &str| row.named(column).as_deref() == Some(value);
        if is("Level", "Warning") {
            explained.warnings.extend(row.named("Message"));
        } else if is("id", "1")
            && row.named("table").is_some_and(|table| table.eq_ignore_ascii_case(&job.root_table))
            && (is("type", "ALL") || is("type", "index"))
            && row.named("possible_keys").is_none()
            && row.named("Extra").is_some_and(|extra| extra.contains("Using where"))
        {
            explained.scanned_rows = row.named("rows").and_then(|rows| rows.parse().ok());
        }
    }
    Ok(explained)
}

//! Deletes rows by key, and fails unless each statement deletes exactly the rows that it names.

use itertools::Itertools;

use crate::error::BatchError;
use crate::mysql::ident;
use crate::row::{Lock, Matcher, Ranges, TableAccess};
use crate::session::Session;

/// The most rows that one request deletes, so that the server answers each request quickly.
const MAX_ROWS_PER_REQUEST: usize = 20_000;

/// Returns the DELETE statement for the rows that the SQL condition `keys` selects.
pub fn delete_statement(access: &TableAccess, keys: &str) -> String {
    let rows = access.table_and_condition(&access.key_index, access.layout.key_fields(), keys, None, Lock::Update);
    format!("DELETE {} FROM {rows}", ident(&access.layout.table))
}

/// DELETE statements that are waiting to be sent, each with the number of rows that it must delete.
#[derive(Default)]
pub struct Deletion<'a> {
    pending: Vec<(&'a TableAccess, String, usize)>,
    rows: usize,
    /// The number of statements that have been sent.
    pub sent: u32,
}

impl<'a> Deletion<'a> {
    pub async fn add(
        &mut self,
        session: &mut Session,
        access: &'a TableAccess,
        keys: impl Iterator<Item = &[u8]>,
        max_per_statement: Option<usize>,
    ) -> Result<(), BatchError> {
        let max_keys = access.max_keys(&access.key_index, access.layout.key_fields(), Lock::Update);
        let matcher = Matcher {
            max_keys: max_keys.min(max_per_statement.unwrap_or(usize::MAX)),
            ..access.key_matcher(Ranges::Locking(4))
        };
        for keys in &keys.chunks(MAX_ROWS_PER_REQUEST) {
            for condition in matcher.conditions(keys) {
                self.pending.push((access, delete_statement(access, &condition.sql), condition.keys));
                self.rows += condition.keys;
            }
            if self.rows >= MAX_ROWS_PER_REQUEST {
                self.send(session).await?;
            }
        }
        Ok(())
    }

    pub async fn send(&mut self, session: &mut Session) -> Result<(), BatchError> {
        let mut expected = self.pending.iter();
        for (request, count) in session.server.requests(self.pending.iter().map(|(_, sql, _)| sql.clone())) {
            let deleted = session.execute(request).await?;
            for (index, (access, _, rows)) in expected.by_ref().take(count).enumerate() {
                let deleted = deleted.get(index).copied().unwrap_or(0);
                if deleted != *rows as u64 {
                    return Err(BatchError::Fatal(format!(
                        "a DELETE from {} affected {deleted} rows instead of the {rows} that were locked, so it was \
                         rolled back. Look for a trigger that changes those rows",
                        access.layout.table
                    )));
                }
            }
        }
        self.sent += self.pending.len() as u32;
        self.pending.clear();
        self.rows = 0;
        Ok(())
    }
}

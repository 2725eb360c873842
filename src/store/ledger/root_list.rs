//! The root keys of a plan, or of a pass whose filter reads other rows. They are stored in parts, so that a whole list
//! is never in memory.

use super::Ledger;
use crate::mysql::{self, Connection, ident};
use crate::store::{PassId, PlanId};

/// A part is written once it has this many bytes, which fits within any realistic `max_allowed_packet`.
const PART_BYTES: usize = 128 << 10;

/// Reads a list of root keys in order.
#[derive(Debug, Clone)]
pub struct RootList {
    /// The SQL that follows FROM. It ends in a WHERE condition, to which more conditions can be appended.
    rows: String,
    parts: u32,
    next_part: u32,
    /// How many keys to skip at the start of the next part.
    skip: usize,
    /// How many keys remained when reading began.
    pub roots: u64,
}

/// The part of a list that is being written.
#[derive(Debug, Clone, Default)]
pub struct ListPart {
    pub(in crate::store) number: u32,
    pub(in crate::store) preceding_roots: u64,
    /// The number of keys so far, including those in earlier parts.
    pub roots: u64,
    pub(in crate::store) lines: Vec<u8>,
}

impl ListPart {
    pub fn push(&mut self, key: &str) {
        push_line(&mut self.lines, key);
        self.roots += 1;
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= PART_BYTES
    }

    /// Returns the part and starts the next one, unless the part is empty.
    pub fn take(&mut self) -> Option<Self> {
        let next = Self { number: self.number + 1, preceding_roots: self.roots, roots: self.roots, lines: Vec::new() };
        (!self.lines.is_empty()).then(|| std::mem::replace(self, next))
    }
}

impl RootList {
    pub(in crate::store) fn of_plan(schema: &str, plan: PlanId, parts: u32, roots: u64) -> Self {
        let rows = format!("{}.rowferry_plan_roots WHERE plan_id = {plan}", ident(schema));
        Self { rows, parts, next_part: 0, skip: 0, roots }
    }

    /// Returns the pass's list, or `None` unless it has been written completely. `schema` must be quoted.
    pub(super) async fn of_pass(
        connection: &mut Connection,
        schema: &str,
        pass_id: PassId,
    ) -> mysql::Result<Option<Self>> {
        let rows = format!("{schema}.rowferry_pass_roots WHERE pass_id = {pass_id}");
        let last = format!("SELECT part, preceding_roots, LENGTH(roots) = 0 FROM {rows} ORDER BY part DESC LIMIT 1");
        let Some(end) = mysql::query(connection, last).await?.pop().filter(|last| last.flag(2)) else {
            return Ok(None);
        };
        Ok(Some(Self { rows, parts: end.parse(0)?, next_part: 0, skip: 0, roots: end.parse(1)? }))
    }

    /// Skips to the keys that come after `checkpoint`. Without a checkpoint, all keys remain.
    pub async fn after(mut self, connection: &mut Connection, checkpoint: Option<&str>) -> mysql::Result<Self> {
        let Some(checkpoint) = checkpoint else { return Ok(self) };
        if let Some((part, preceding)) = self.find(connection, checkpoint).await? {
            let index = self.read(connection, part).await?.iter().position(|key| key == checkpoint);
            (self.next_part, self.skip) = (part, index.map_or(0, |index| index + 1));
            self.roots = self.roots.saturating_sub(preceding + self.skip as u64);
        }
        Ok(self)
    }

    pub fn is_done(&self) -> bool {
        self.next_part >= self.parts
    }

    /// Returns the next keys, which may be none. It is cancel-safe, and can be called again after an error.
    pub async fn next(&mut self, connection: &mut Connection) -> mysql::Result<Vec<String>> {
        if self.is_done() {
            return Ok(Vec::new());
        }
        let mut keys = self.read(connection, self.next_part).await?;
        self.next_part += 1;
        Ok(keys.split_off(std::mem::take(&mut self.skip)))
    }

    async fn read(&self, connection: &mut Connection, part: u32) -> mysql::Result<Vec<String>> {
        let rows = mysql::query(connection, format!("SELECT roots FROM {} AND part = {part}", self.rows)).await?;
        let keys = rows.first().and_then(|row| {
            serde_json::Deserializer::from_slice(row.bytes(0)?).into_iter().collect::<Result<_, _>>().ok()
        });
        keys.ok_or_else(|| mysql::Error::unexpected(format!("part {part} of {} is missing or damaged", self.rows)))
    }

    /// Returns the number of the part that contains the key, and how many keys the earlier parts have.
    pub(in crate::store) async fn find(
        &self,
        connection: &mut Connection,
        key: &str,
    ) -> mysql::Result<Option<(u32, u64)>> {
        let (Self { rows, parts, .. }, mut line) = (self, Vec::new());
        push_line(&mut line, key);
        let sql = format!(
            "SELECT part, preceding_roots FROM {rows} AND part < {parts} AND LOCATE(X'{}', roots) LIMIT 1",
            hex::encode(line)
        );
        mysql::query(connection, sql).await?.first().map(|row| Ok((row.parse(0)?, row.parse(1)?))).transpose()
    }
}

impl Ledger {
    /// Returns the pass's list, if it has been written completely.
    pub async fn root_list(&self, connection: &mut Connection) -> mysql::Result<Option<RootList>> {
        RootList::of_pass(connection, &self.schema, self.pass_id).await
    }

    /// Writes one part of the pass's list. Writing the first part deletes what remains of the job's earlier lists,
    /// except those of passes that another source may still resume.
    pub async fn write_root_list_part(&self, connection: &mut Connection, part: &ListPart) -> mysql::Result<()> {
        let (Self { schema, pass_id, job_id, .. }, ListPart { number, preceding_roots, lines, .. }) = (self, part);
        let server =
            |id| format!("(SELECT server_id FROM {schema}.rowferry_binding WHERE kind = 'pass' AND record_id = {id})");
        let delete_earlier = (*number == 0).then(|| {
            format!(
                "DELETE r FROM {schema}.rowferry_pass p STRAIGHT_JOIN {schema}.rowferry_pass_roots r ON r.pass_id = p.id \
                 WHERE p.job_id = {job_id} AND p.ended_at IS NULL AND {} = {}",
                server("p.id".to_owned()),
                server(pass_id.to_string())
            )
        });
        let insert = format!(
            "REPLACE INTO {schema}.rowferry_pass_roots VALUES ({pass_id}, {number}, {preceding_roots}, X'{}')",
            hex::encode(lines)
        );
        self.commit(connection, ["BEGIN".to_owned()].into_iter().chain(delete_earlier).chain([insert])).await
    }
}

/// Appends a key as a line of JSON. JSON has no unescaped line feeds, so a search for a line matches only a whole key.
fn push_line(part: &mut Vec<u8>, key: &str) {
    part.extend(part.is_empty().then_some(b'\n'));
    serde_json::to_writer(&mut *part, key).expect("a string serializes");
    part.push(b'\n');
}

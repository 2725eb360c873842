//! The root keys of a plan, or of a pass whose filter reads other rows. They are kept in parts, so that no list is
//! ever in memory whole.

use super::plans::{Plan, PlanId};
use super::{Ledger, Store};
use crate::mysql::{self, Connection, ident};

/// A part is written once it has this many bytes, which any `max_allowed_packet` in use takes.
const PART_BYTES: usize = 128 << 10;

/// Reads a list in its order.
#[derive(Debug, Clone)]
pub struct RootList {
    /// What follows FROM, up to a condition that more can be joined to.
    rows: String,
    parts: u32,
    next_part: u32,
    /// How many keys at the start of that part to pass over.
    skip: usize,
    /// How many keys there were to come at the start.
    pub roots: u64,
}

/// The part of a list that is being written.
#[derive(Debug, Clone, Default)]
pub struct ListPart {
    pub(super) number: u32,
    pub(super) preceding_roots: u64,
    /// With those of the earlier parts.
    pub roots: u64,
    pub(super) lines: Vec<u8>,
}

impl ListPart {
    pub fn push(&mut self, key: &str) {
        push_line(&mut self.lines, key);
        self.roots += 1;
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= PART_BYTES
    }

    /// Gives the part, if it has any key, and becomes the next.
    pub fn take(&mut self) -> Option<Self> {
        let next = Self { number: self.number + 1, preceding_roots: self.roots, roots: self.roots, lines: Vec::new() };
        (!self.lines.is_empty()).then(|| std::mem::replace(self, next))
    }
}

impl RootList {
    pub fn of_plan(schema: &str, plan: &Plan) -> Self {
        let rows = format!("{}.rowferry_plan_roots WHERE plan_id = {}", ident(schema), plan.id);
        Self { rows, parts: plan.part_count, next_part: 0, skip: 0, roots: plan.roots }
    }

    /// `None` unless the list has been written to its end.
    pub async fn of_pass(connection: &mut Connection, schema: &str, pass_id: i64) -> mysql::Result<Option<Self>> {
        let rows = format!("{}.rowferry_pass_roots WHERE pass_id = {pass_id}", ident(schema));
        let last = format!("SELECT part, preceding_roots, LENGTH(roots) = 0 FROM {rows} ORDER BY part DESC LIMIT 1");
        let Some(end) = mysql::query(connection, last).await?.pop().filter(|last| last.flag(2)) else {
            return Ok(None);
        };
        Ok(Some(Self { rows, parts: end.parse(0)?, next_part: 0, skip: 0, roots: end.parse(1)? }))
    }

    /// The roots that come after the key `position`, or all of them.
    pub async fn after(mut self, connection: &mut Connection, position: Option<&str>) -> mysql::Result<Self> {
        let Some(position) = position else { return Ok(self) };
        if let Some((part, preceding)) = self.find(connection, position).await? {
            let place = self.read(connection, part).await?.iter().position(|key| key == position);
            (self.next_part, self.skip) = (part, place.map_or(0, |place| place + 1));
            self.roots = self.roots.saturating_sub(preceding + self.skip as u64);
        }
        Ok(self)
    }

    pub fn is_done(&self) -> bool {
        self.next_part >= self.parts
    }

    /// The next keys, which may be none. Safe to call again after an error, and to cancel.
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

    /// The part that has the key, and how many keys the earlier parts have.
    async fn find(&self, connection: &mut Connection, key: &str) -> mysql::Result<Option<(u32, u64)>> {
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
    /// Writes a part of the pass's list. The first one drops what is left of any earlier list of the job's, but for
    /// those of passes that another source may still resume.
    pub async fn list_roots(&self, connection: &mut Connection, part: &ListPart) -> mysql::Result<()> {
        let (Self { schema, pass_id, job_id, .. }, ListPart { number, preceding_roots, lines, .. }) = (self, part);
        let server =
            |id| format!("(SELECT server_id FROM {schema}.rowferry_binding WHERE kind = 'pass' AND record_id = {id})");
        let forget = (*number == 0).then(|| {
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
        self.commit(connection, ["BEGIN".to_owned()].into_iter().chain(forget).chain([insert])).await
    }
}

impl Store {
    /// Whether the plan lists a root, given its key as the ledger writes it.
    pub async fn plan_lists(&self, plan: &Plan, key: &str) -> mysql::Result<bool> {
        let list = RootList::of_plan(&self.endpoint.database, plan);
        Ok(list.find(&mut *self.connection().await?, key).await?.is_some())
    }

    /// The plan's keys that `wanted` picks.
    pub async fn plan_keys(&self, plan: &Plan, wanted: impl Fn(&str) -> bool) -> mysql::Result<Vec<String>> {
        let (mut list, mut keys) = (RootList::of_plan(&self.endpoint.database, plan), Vec::new());
        while !list.is_done() {
            keys.extend(list.next(&mut *self.connection().await?).await?.into_iter().filter(|key| wanted(key)));
        }
        Ok(keys)
    }

    /// What is left of the list of a pass, if it has one.
    pub async fn pass_list(&self, pass: &super::Pass) -> mysql::Result<Option<RootList>> {
        let mut connection = self.connection().await?;
        let Some(list) = RootList::of_pass(&mut connection, &self.endpoint.database, pass.id).await? else {
            return Ok(None);
        };
        list.after(&mut connection, pass.position.as_deref()).await.map(Some)
    }
}

/// JSON has no bare line feed, so a search for a line finds only a whole key.
fn push_line(part: &mut Vec<u8>, key: &str) {
    part.extend(part.is_empty().then_some(b'\n'));
    serde_json::to_writer(&mut *part, key).expect("a string serializes");
    part.push(b'\n');
}

pub(super) async fn forget_plan(connection: &mut Connection, plan: PlanId) -> mysql::Result<()> {
    sqlx::query("DELETE FROM rowferry_plan_roots WHERE plan_id = ?").bind(plan).execute(connection).await?;
    Ok(())
}

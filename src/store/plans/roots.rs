//! A plan's root keys. They are kept in parts, so that no list is ever in memory whole.

use super::{Plan, PlanId};
use crate::mysql::{self, Connection, ident};
use crate::store::Store;

/// A part is written once it has this many bytes, which any `max_allowed_packet` in use takes.
pub(super) const PART_BYTES: usize = 128 << 10;

/// Reads a plan's roots in their order.
#[derive(Debug, Clone)]
pub struct RootList {
    table: String,
    plan: PlanId,
    parts: u32,
    next_part: u32,
    /// How many keys at the start of that part to pass over.
    skip: usize,
    /// How many keys there were to come at the start.
    pub roots: u64,
}

impl RootList {
    /// The roots that come after the key `position`, or all of them.
    pub async fn open(
        connection: &mut Connection,
        schema: &str,
        plan: &Plan,
        position: Option<&str>,
    ) -> mysql::Result<Self> {
        let mut list = Self::whole(schema, plan);
        let Some(position) = position else { return Ok(list) };
        if let Some((part, preceding)) = list.find(connection, position).await? {
            let place = list.read(connection, part).await?.iter().position(|key| key == position);
            (list.next_part, list.skip) = (part, place.map_or(0, |place| place + 1));
            list.roots = plan.roots.saturating_sub(preceding + list.skip as u64);
        }
        Ok(list)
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

    fn whole(schema: &str, plan: &Plan) -> Self {
        let table = format!("{}.rowferry_plan_roots", ident(schema));
        Self { table, plan: plan.id, parts: plan.part_count, next_part: 0, skip: 0, roots: plan.roots }
    }

    async fn read(&self, connection: &mut Connection, part: u32) -> mysql::Result<Vec<String>> {
        let Self { table, plan, .. } = self;
        let rows =
            mysql::query(connection, format!("SELECT roots FROM {table} WHERE plan_id = {plan} AND part = {part}"));
        let keys = rows.await?.first().and_then(|row| {
            serde_json::Deserializer::from_slice(row.bytes(0)?).into_iter().collect::<Result<_, _>>().ok()
        });
        keys.ok_or_else(|| {
            mysql::Error::unexpected(format!("part {part} of the roots of plan {plan} is missing or damaged"))
        })
    }

    /// The part that has the key, and how many keys the earlier parts have.
    async fn find(&self, connection: &mut Connection, key: &str) -> mysql::Result<Option<(u32, u64)>> {
        let (Self { table, plan, parts, .. }, mut line) = (self, Vec::new());
        push_line(&mut line, key);
        let sql = format!(
            "SELECT part, preceding_roots FROM {table} WHERE plan_id = {plan} AND part < {parts} \
             AND LOCATE(X'{}', roots) LIMIT 1",
            hex::encode(line)
        );
        mysql::query(connection, sql).await?.first().map(|row| Ok((row.parse(0)?, row.parse(1)?))).transpose()
    }
}

impl Store {
    /// Whether the plan lists a root, given its key as the ledger writes it.
    pub async fn plan_lists(&self, plan: &Plan, key: &str) -> mysql::Result<bool> {
        let list = RootList::whole(&self.endpoint.database, plan);
        Ok(list.find(&mut *self.connection().await?, key).await?.is_some())
    }
}

/// JSON has no bare line feed, so a search for a line finds only a whole key.
pub(super) fn push_line(part: &mut Vec<u8>, key: &str) {
    part.extend(part.is_empty().then_some(b'\n'));
    serde_json::to_writer(&mut *part, key).expect("a string serializes");
    part.push(b'\n');
}

pub(super) async fn forget(connection: &mut Connection, plan: PlanId) -> mysql::Result<()> {
    sqlx::query("DELETE FROM rowferry_plan_roots WHERE plan_id = ?").bind(plan).execute(connection).await?;
    Ok(())
}

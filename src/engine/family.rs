//! One root's family, read live for people to look at. The values are shortened, and are never stored.

use itertools::Itertools;
use serde::Serialize;

use super::route::Route;
use super::selection::Selection;
use super::session::{Role, Session};
use super::shape::Shape;
use super::walk::{Manner, Walk};
use super::{Failure, Setback};
use crate::config::{Config, Job, Mode};
use crate::mysql::ident;
use crate::row::{Lock, Projection, Ranges, Tuples};
use crate::schema::{Column, Kind};

const MOST_ROWS: usize = 50_000;
const ROWS_SHOWN: usize = 20;
const CHARACTERS_SHOWN: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    Source,
    Archive,
}

impl Place {
    /// A route that reads from here.
    pub(super) fn route(self, config: &Config) -> Route {
        Route::new(config, if self == Self::Source { Mode::CopyOnly } else { Mode::Restore })
    }
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Family {
    /// In copy order, without the tables that have no row of it. Empty if the root is not there.
    pub tables: Vec<FamilyTable>,
    /// Whether it has more rows than were counted.
    pub cut_short: bool,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct FamilyTable {
    pub table: String,
    pub count: usize,
    pub columns: Vec<String>,
    /// The first few. `None` is NULL, and times are in UTC.
    pub rows: Vec<Vec<Option<String>>>,
}

pub async fn family(config: &Config, job: &Job, place: Place, key: &str) -> Result<Family, Failure> {
    let route = place.route(config);
    let mut session = Session::open(&route.from, Role::Scanner, None).await?;
    let (shape, selection) = (Shape::load(job, &route, &mut session, None).await?, Selection::new(None, 0));
    let mut root = Tuples::default();
    shape.root().layout.parse_key(key, &mut root).map_err(Failure::Usage)?;
    let (lock, projection) = (Lock::None, Projection::Links);
    let manner = Manner {
        shape: &shape,
        selection: &selection,
        lock,
        projection,
        most_rows: MOST_ROWS,
        is_absent: &|_, _| false,
    };
    let mut walk = Walk::start(&mut session, manner, &root).await?;
    let cut_short = loop {
        match walk.next(&mut session).await {
            Err(Setback::Unfit(_)) => break true,
            Ok(None) => break false,
            other => other?,
        };
    };
    let mut tables = Vec::new();
    for (table, member) in shape.moving().filter(|&(table, _)| !walk.harvest.keys[table].is_empty()) {
        let (keys, access, columns) = (&walk.harvest.keys[table], &member.from.access, &member.from.table.columns);
        let select = format!("SELECT 0, {} FROM {}", columns.iter().map(shown).join(", "), access.through_key());
        let conditions = access.key_matcher(Ranges::Never).conditions(keys.iter().take(ROWS_SHOWN));
        let mut rows = Vec::new();
        let statements = conditions.iter().map(|keys| format!("{select} WHERE {}", keys.sql));
        let collect = |answer: &crate::mysql::TextRow| {
            rows.push((1..=columns.len()).map(|place| answer.optional(place).map(shorten)).collect());
            Ok(())
        };
        session.for_each(statements, collect).await?;
        let columns = columns.iter().map(|column| column.name.clone()).collect();
        tables.push(FamilyTable { table: member.name().to_owned(), count: keys.len(), columns, rows });
    }
    session.close().await;
    Ok(Family { tables, cut_short })
}

fn shown(column: &Column) -> String {
    let (name, length) = (ident(&column.name), CHARACTERS_SHOWN + 1);
    match column.kind() {
        Some(Kind::Bytes) | None => format!("CONCAT('0x', HEX(LEFT({name}, {length})))"),
        Some(Kind::Bits) => format!("CAST({name} AS UNSIGNED)"),
        _ => format!("LEFT(CAST({name} AS CHAR CHARACTER SET utf8mb4), {length})"),
    }
}

fn shorten(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(CHARACTERS_SHOWN) {
        text.replace_range(end.., "…");
    }
    text
}

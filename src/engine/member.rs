//! One of a job's tables, on both sides.

use std::cell::Cell;
use std::rc::Rc;

use super::Setback;
use super::session::Session;
use crate::config::Mode;
use crate::row::{Access, Inserter, Layout};
use crate::schema::{self, Table};

pub struct Member {
    pub layout: Rc<Layout>,
    pub layout_id: String,
    pub from: Placed,
    /// `None` where its rows are not copied.
    pub to: Option<Target>,
}

/// A table as one server had it when the run began.
pub struct Placed {
    pub table: Table,
    pub access: Access,
    pub definition: String,
    /// Whether its versions table is known to hold all its columns.
    pub has_versions_table: Cell<bool>,
}

impl Placed {
    fn new(table: Table, access: Access, definition: String) -> Self {
        Self { table, access, definition, has_versions_table: Cell::new(false) }
    }
}

pub struct Target {
    pub placed: Placed,
    pub inserter: Inserter,
    /// Whether INSERT triggers fire there, which only a forced restore allows.
    pub has_triggers: bool,
    /// Whether the last rows were there already, in which case looking first is quicker than a refused INSERT.
    pub looks_first: Cell<bool>,
}

/// A table and the digest of its definition.
pub type Described = (Table, String);

/// Reads tables in the order of their names.
pub async fn describe(session: &mut Session, database: &str, names: &[&str]) -> Result<Vec<Described>, Setback> {
    // The digests come first: should a table change in between, the first batch sees that it has.
    let definitions = session.call(async |connection| schema::definitions(connection, names).await).await?;
    let mut tables = session.call(async |connection| schema::tables(connection, database, names).await).await?;
    let described = names.iter().zip(definitions).map(|(&name, definition)| match tables.remove(name) {
        Some(table) => Ok((table, definition)),
        None => Err(Setback::Fatal(format!("table {name} is not in schema {database}"))),
    });
    described.collect()
}

impl Member {
    pub fn new(
        mode: Mode,
        from: (Described, &Session),
        to: Option<(Described, &Session)>,
        key: &[String],
        referenced: &[&String],
    ) -> Result<Self, Setback> {
        let (origin, target) = (&from.0.0, to.as_ref().map(|((table, _), _)| table));
        // A restore leaves behind the columns that only the archive has.
        if let Some(target) = target.filter(|_| mode != Mode::Restore)
            && let Some(column) =
                origin.columns.iter().find(|column| !column.generated && target.column(&column.name).is_none())
        {
            return Err(Setback::Fatal(format!(
                "the archive's table {} has no column {}: `rowferry validate` says how to add it",
                origin.name, column.name
            )));
        }
        let layout = Rc::new(Layout::new(origin, target, key, referenced)?);
        let place = |((table, definition), session): (Described, &Session)| {
            let access = Access::new(layout.clone(), &table, session.server)?;
            Ok::<_, Setback>(Placed::new(table, access, definition))
        };
        let target = |placed: Placed| Target {
            inserter: Inserter::new(&placed.access),
            placed,
            has_triggers: false,
            looks_first: Cell::new(false),
        };
        let (from, to) = (place(from)?, to.map(place).transpose()?.map(target));
        Ok(Self { layout_id: layout.id(), layout, from, to })
    }

    /// A table that only blocks. It is asked only whether a row has given values in `link`, so it needs no key.
    pub fn blocker(((table, definition), session): (Described, &Session), link: &[String]) -> Result<Self, Setback> {
        let layout = Rc::new(Layout::new(&table, None, link, &[])?);
        let access = Access::without_key(layout.clone(), &table, session.server);
        let from = Placed::new(table, access, definition);
        Ok(Self { layout_id: layout.id(), layout, from, to: None })
    }

    pub fn name(&self) -> &str {
        &self.layout.table
    }

    pub fn target(&self) -> &Target {
        self.to.as_ref().expect("only the tables of a mode that copies are asked for their target")
    }
}

/// Fails if any of the tables is no longer as it was. The open transaction has read them, so they cannot change before it ends.
pub async fn confirm_unchanged(session: &mut Session, tables: &[&Placed]) -> Result<(), Setback> {
    let names: Vec<&str> = tables.iter().map(|placed| placed.table.name.as_str()).collect();
    let now = session.call(async |connection| schema::definitions(connection, &names).await).await?;
    match tables.iter().zip(now).find(|(placed, definition)| placed.definition != *definition) {
        Some((placed, _)) => Err(Setback::Fatal(format!(
            "the definition of table {} changed during the run; the next run checks the new one",
            placed.table.name
        ))),
        None => Ok(()),
    }
}

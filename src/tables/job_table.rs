//! One of a job's tables, on the server that rows are read from and on the one that they are copied to.

use std::cell::Cell;
use std::rc::Rc;

use crate::config::Mode;
use crate::error::BatchError;
use crate::mysql::Server;
use crate::row::{Inserter, Layout, TableAccess};
use crate::schema::{self, Table};
use crate::session::Session;

pub struct JobTable {
    pub layout: Rc<Layout>,
    pub layout_id: String,
    pub from: ServerTable,
    /// The table that rows are copied to. It is `None` if this table's rows are not copied.
    pub to: Option<Target>,
}

/// A table as it was defined on one server when the run began.
pub struct ServerTable {
    pub table: Table,
    pub access: TableAccess,
    /// The digest of its definition.
    pub definition: String,
    /// Whether its versions table is known to exist and to have all its columns.
    pub has_versions_table: Cell<bool>,
}

impl ServerTable {
    pub fn described(&self) -> Described {
        Described { table: self.table.clone(), definition: self.definition.clone(), server: self.access.server }
    }

    fn new(table: Table, access: TableAccess, definition: String) -> Self {
        Self { table, access, definition, has_versions_table: Cell::new(false) }
    }
}

pub struct Target {
    pub server_table: ServerTable,
    pub inserter: Inserter,
    /// Whether the table has INSERT triggers, which only a restore with `--force-triggers` allows.
    pub has_triggers: bool,
    /// Whether some of the previous rows already had copies. If so, looking for copies first is faster than an INSERT
    /// that fails on a duplicate.
    pub checks_before_insert: Cell<bool>,
}

/// A table as one server has described it.
pub struct Described {
    pub table: Table,
    /// The digest of its definition.
    pub definition: String,
    pub server: Server,
}

/// Reads the definitions of the tables, and returns them in the order of `names`.
pub async fn describe(session: &mut Session, names: &[&str]) -> Result<Vec<Described>, BatchError> {
    let (database, server) = (&session.database.clone(), session.server);
    // The digests are read first, so that if a table changes between the two reads, the first batch detects it.
    let definitions = session.call(async |connection| schema::definition_digests(connection, names).await).await?;
    let mut tables = session.call(async |connection| schema::tables(connection, database, names).await).await?;
    let described = names.iter().zip(definitions).map(|(&name, definition)| match tables.remove(name) {
        Some(table) => Ok(Described { table, definition, server }),
        None => Err(BatchError::Fatal(format!("table {name} was not found in schema {database}"))),
    });
    described.collect()
}

impl JobTable {
    pub fn new(
        mode: Mode,
        from: Described,
        to: Option<Described>,
        key: &[String],
        referenced: &[&String],
    ) -> Result<Self, BatchError> {
        let (origin, target) = (&from.table, to.as_ref().map(|to| &to.table));
        // A restore is exempt from this check, because it leaves out the columns that only the archive has.
        if let Some(target) = target.filter(|_| mode.copies_to_archive())
            && let Some(column) =
                origin.columns.iter().find(|column| !column.generated && target.column(&column.name).is_none())
        {
            return Err(BatchError::Fatal(format!(
                "the archive's table {} has no column {}. Run `rowferry validate` to see how to add it",
                origin.name, column.name
            )));
        }
        let layout = Rc::new(Layout::new(origin, target, key, referenced)?);
        let to_server_table = |Described { table, definition, server }| {
            let access = TableAccess::new(layout.clone(), &table, server)?;
            Ok::<_, BatchError>(ServerTable::new(table, access, definition))
        };
        let target = |server_table: ServerTable| Target {
            inserter: Inserter::new(&server_table.access),
            server_table,
            has_triggers: false,
            checks_before_insert: Cell::new(false),
        };
        let (from, to) = (to_server_table(from)?, to.map(to_server_table).transpose()?.map(target));
        Ok(Self { layout_id: layout.id(), layout, from, to })
    }

    /// Creates a table that only has relations with `action: block`. It needs no key, because it is only asked whether
    /// a row has given values in the columns `link`.
    pub fn blocker(Described { table, definition, server }: Described, link: &[String]) -> Result<Self, BatchError> {
        let layout = Rc::new(Layout::new(&table, None, link, &[])?);
        let access = TableAccess::without_key(layout.clone(), &table, server);
        let from = ServerTable::new(table, access, definition);
        Ok(Self { layout_id: layout.id(), layout, from, to: None })
    }

    pub fn name(&self) -> &str {
        &self.layout.table
    }

    pub fn target(&self) -> &Target {
        self.to.as_ref().expect("only the tables of a mode that copies are asked for their target")
    }
}

/// Fails if the definition of any of the tables has changed. The open transaction has read the tables, so its metadata
/// locks prevent a change until it ends.
pub async fn confirm_unchanged(session: &mut Session, tables: &[&ServerTable]) -> Result<(), BatchError> {
    let names: Vec<&str> = tables.iter().map(|server_table| server_table.table.name.as_str()).collect();
    let current = session.call(async |connection| schema::definition_digests(connection, &names).await).await?;
    match tables.iter().zip(current).find(|(server_table, definition)| server_table.definition != *definition) {
        Some((server_table, _)) => Err(BatchError::Fatal(format!(
            "the definition of table {} changed during the run. The next run checks the new definition",
            server_table.table.name
        ))),
        None => Ok(()),
    }
}

//! Reads foreign keys from InnoDB's own tables in information_schema. The standard views leave out the schemas that the
//! account cannot see, and on MariaDB they open every table.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use crate::mysql::{self, Connection, literal};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignKey {
    /// The schema of the table that has the constraint.
    pub schema: String,
    pub table: String,
    pub name: String,
    pub columns: Vec<String>,
    pub referenced_schema: String,
    pub referenced_table: String,
    pub referenced_columns: Vec<String>,
    pub on_delete: DeleteRule,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum DeleteRule {
    /// Also NO ACTION, which InnoDB treats in the same way.
    #[strum(to_string = "RESTRICT")]
    Restrict,
    #[strum(to_string = "CASCADE")]
    Cascade,
    #[strum(to_string = "SET NULL")]
    SetNull,
}

impl ForeignKey {
    pub fn crosses_schemas(&self) -> bool {
        self.schema != self.referenced_schema
    }

    /// Whether this foreign key links each of `columns` to the column at the same position in `references`.
    pub fn links_columns(&self, columns: &[String], references: &[String]) -> bool {
        columns.iter().zip(references).all(|(column, reference)| {
            (self.columns.iter().zip(&self.referenced_columns))
                .any(|(own, target)| own.eq_ignore_ascii_case(column) && target.eq_ignore_ascii_case(reference))
        })
    }
}

impl fmt::Display for ForeignKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |schema: &str, table: &str, columns: &[String]| {
            let schema = if self.crosses_schemas() { format!("{schema}.") } else { String::new() };
            format!("{schema}{table}({})", columns.join(", "))
        };
        let child = end(&self.schema, &self.table, &self.columns);
        let parent = end(&self.referenced_schema, &self.referenced_table, &self.referenced_columns);
        write!(f, "{child} → {parent} ON DELETE {}", self.on_delete)
    }
}

/// The foreign keys in any schema that refer to these tables, sorted. The query may be denied without PROCESS.
pub async fn incoming_foreign_keys(
    connection: &mut Connection,
    schema: &str,
    tables: &[&str],
) -> mysql::Result<Vec<ForeignKey>> {
    let mut found = foreign_keys(connection, schema, tables).await?;
    found.retain(|key| key.referenced_schema == schema && tables.contains(&key.referenced_table.as_str()));
    Ok(found)
}

/// The foreign keys that refer to these tables or are defined on them, sorted. If the server ignores case in names, the
/// given names are returned as the caller spelled them.
pub async fn foreign_keys(
    connection: &mut Connection,
    schema: &str,
    tables: &[&str],
) -> mysql::Result<Vec<ForeignKey>> {
    let dictionary = InnodbDictionary::of(connection).await?;
    let names = NameResolver::new(schema, tables, dictionary.ignores_case);
    let mut found = BTreeMap::new();
    for row in mysql::query(connection, dictionary.constraints(schema)).await? {
        let (child, parent) = (names.resolve(row.text(1), row.text(2)), names.resolve(row.text(3), row.text(4)));
        if !child.is_requested && !parent.is_requested {
            continue;
        }
        let id = row.text(0);
        let key = ForeignKey {
            schema: child.schema,
            table: child.table,
            name: id.split_once('/').map_or(id.as_str(), |(_, name)| name).to_owned(),
            columns: Vec::new(),
            referenced_schema: parent.schema,
            referenced_table: parent.table,
            referenced_columns: Vec::new(),
            on_delete: match row.parse::<u32>(5)? & 3 {
                0 => DeleteRule::Restrict,
                1 => DeleteRule::Cascade,
                _ => DeleteRule::SetNull,
            },
        };
        if found.insert(id, key).is_some() {
            return Err(mysql::Error::unexpected("information_schema lists two foreign keys with the same id"));
        }
    }
    if !found.is_empty() {
        for row in mysql::query(connection, dictionary.columns(found.keys())).await? {
            if let Some(key) = found.get_mut(&row.text(0)) {
                key.columns.push(row.text(1));
                key.referenced_columns.push(row.text(2));
            }
        }
    }
    // A foreign key without columns was dropped between the two statements.
    Ok(found.into_values().filter(|key| !key.columns.is_empty()).sorted().collect())
}

/// The foreign keys that are defined on these tables. This does not need PROCESS, and does not read their ON DELETE
/// rules.
pub async fn outgoing_foreign_keys(
    connection: &mut Connection,
    schema: &str,
    tables: &[&str],
) -> mysql::Result<Vec<ForeignKey>> {
    let statements = tables.iter().enumerate().map(|(position, table)| {
        format!(
            "SELECT {position}, constraint_name, column_name, referenced_table_schema, referenced_table_name, \
             referenced_column_name FROM information_schema.key_column_usage WHERE table_schema = {} \
             AND table_name = {} AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position",
            literal(schema),
            literal(table)
        )
    });
    let rows = mysql::query(connection, { statements }.join("; ")).await?;
    let key = |parts: &[mysql::TextRow]| {
        Ok(ForeignKey {
            schema: schema.to_owned(),
            table: tables[parts[0].parse::<usize>(0)?].to_owned(),
            name: parts[0].text(1),
            columns: parts.iter().map(|part| part.text(2)).collect(),
            referenced_schema: parts[0].text(3),
            referenced_table: parts[0].text(4),
            referenced_columns: parts.iter().map(|part| part.text(5)).collect(),
            on_delete: DeleteRule::Restrict,
        })
    };
    rows.chunk_by(|a, b| (a.bytes(0), a.bytes(1)) == (b.bytes(0), b.bytes(1))).map(key).collect()
}

pub(super) fn innodb_foreign_table(mariadb: bool) -> &'static str {
    if mariadb { "information_schema.innodb_sys_foreign" } else { "information_schema.innodb_foreign" }
}

struct InnodbDictionary {
    mariadb: bool,
    ignores_case: bool,
}

impl InnodbDictionary {
    async fn of(connection: &mut Connection) -> mysql::Result<Self> {
        let sql = "SELECT VERSION() LIKE '%MariaDB%', @@lower_case_table_names > 0";
        let row = mysql::query_one(connection, sql).await?;
        Ok(Self { mariadb: row.flag(0), ignores_case: row.flag(1) })
    }

    fn table(&self) -> &'static str {
        innodb_foreign_table(self.mariadb)
    }

    /// A query for every foreign key whose child or parent table is in the schema.
    fn constraints(&self, schema: &str) -> String {
        // Names are stored as `schema/table`. MariaDB encodes each half in the same way as a file name.
        let halves = |column: &str| {
            [format!("SUBSTRING_INDEX({column}, '/', 1)"), format!("SUBSTRING({column}, LOCATE('/', {column}) + 1)")]
                .map(|half| match self.mariadb {
                    true => format!("CONVERT(CONVERT(CAST({half} AS BINARY) USING filename) USING utf8mb4)"),
                    false => format!("CONVERT({half} USING utf8mb4)"),
                })
        };
        let ([child_schema, child], [parent_schema, parent]) = (halves("for_name"), halves("ref_name"));
        format!(
            "SELECT id, {child_schema}, {child}, {parent_schema}, {parent}, type FROM {} \
             WHERE {} COLLATE utf8mb4_general_ci IN ({child_schema}, {parent_schema})",
            self.table(),
            literal(schema)
        )
    }

    fn columns<'a>(&self, ids: impl Iterator<Item = &'a String>) -> String {
        let ids = ids.map(|id| literal(id)).join(", ");
        format!("SELECT id, for_col_name, ref_col_name FROM {}_cols WHERE id IN ({ids}) ORDER BY pos", self.table())
    }
}

/// Matches the names that InnoDB reports with those that the caller gave.
struct NameResolver<'a> {
    schema: &'a str,
    tables: BTreeMap<String, &'a str>,
    ignores_case: bool,
}

struct ResolvedTable {
    schema: String,
    table: String,
    is_requested: bool,
}

impl<'a> NameResolver<'a> {
    fn new(schema: &'a str, tables: &[&'a str], ignores_case: bool) -> Self {
        Self { schema, tables: tables.iter().map(|&table| (fold(table, ignores_case), table)).collect(), ignores_case }
    }

    fn resolve(&self, schema: String, table: String) -> ResolvedTable {
        if fold(&schema, self.ignores_case) != fold(self.schema, self.ignores_case) {
            return ResolvedTable { schema, table, is_requested: false };
        }
        let given = self.tables.get(&fold(&table, self.ignores_case));
        ResolvedTable {
            schema: self.schema.to_owned(),
            table: given.map_or(table, |&name| name.to_owned()),
            is_requested: given.is_some(),
        }
    }
}

fn fold(name: &str, ignores_case: bool) -> String {
    if ignores_case { name.to_lowercase() } else { name.to_owned() }
}

use itertools::Itertools;

use super::attributes::{AttributesByColumn, ColumnDefault, is_large_object};
use super::dialect::Dialect;
use super::preparation::Preparation;
use crate::mysql::{ident, qualified};
use crate::schema::{Collation, Column, Fit, Index, Kind, Table, Trigger, widened};

/// The length of an index prefix on a long text column. It fits the index size limit in every character set and row
/// format.
const INDEX_PREFIX_LENGTH: u32 = 191;

/// The key and the indexes that the jobs need on one table.
#[derive(Debug, Default)]
pub struct TableNeeds {
    pub key: Vec<String>,
    /// The column lists that relations find rows by.
    pub lookups: Vec<Vec<String>>,
}

/// The current definition of an archive table.
pub struct Archive<'a> {
    pub table: &'a Table,
    pub attributes: AttributesByColumn,
    pub on_update: Option<&'a Trigger>,
    /// The ENUM and SET columns of the key in which some row would get a different number if the labels were put in the
    /// source's order.
    pub renumbered: Vec<String>,
}

/// The definition that an archive table should have: the source's columns and key, without constraints, triggers or
/// other unique keys.
pub struct WantedTable<'a> {
    /// The table's name, qualified and quoted.
    name: String,
    source: &'a Table,
    /// One column for each column of the source, in a type that the destination supports.
    columns: Vec<Column>,
    key: &'a Index,
    lookups: &'a [Vec<String>],
    dialect: &'a Dialect,
}

impl<'a> WantedTable<'a> {
    pub fn new(schema: &str, source: &'a Table, needs: &'a TableNeeds, dialect: &'a Dialect) -> Result<Self, String> {
        let name = &source.name;
        let key = source.keys().next().filter(|_| source.primary_key().is_some()).or(source.unique_index(&needs.key));
        let key = key.ok_or(format!(
            "The source's table {name} does not have the key that the job names. Run `rowferry validate` for \
             details."
        ))?;
        if let Some(unknown) = needs.lookups.iter().flatten().find(|column| source.column(column).is_none()) {
            return Err(format!(
                "The source's table {name} has no column {unknown}. Run `rowferry validate` for details."
            ));
        }
        let column = |column: &Column| {
            let mut own = dialect.column_for(column).ok_or_else(|| {
                format!(
                    "{} has no column type that can store {name}.{}, which is {}.",
                    dialect.flavor,
                    column.name,
                    column.describe_type()
                )
            })?;
            own.nullable &= !key.columns.contains(&own.name);
            Ok::<_, String>(own)
        };
        let columns = source.columns.iter().map(column).try_collect()?;
        Ok(Self { name: qualified(schema, name), source, columns, key, lookups: &needs.lookups, dialect })
    }

    pub fn create(&self, preparation: &mut Preparation) {
        let key = format!("PRIMARY KEY ({})", self.parts(&self.key.columns));
        let indexes = self.missing_indexes(vec![self.key.clone()]).into_iter().map(|parts| format!("KEY ({parts})"));
        let body = self.columns.iter().map(Column::definition).chain([key]).chain(indexes).join(",\n  ");
        preparation.statements.push(format!("CREATE TABLE {} (\n  {body}\n) ENGINE = InnoDB", self.name));
        for column in self.columns.iter().filter(|column| column.labels().iter().any(|label| label.contains('?'))) {
            preparation.remarks.push(format!(
                "An ENUM or SET label of {}.{} contains `?`, which is how the source shows an emoji. Rows are stored \
                 by the label's number, so correct the label's text before you apply this script.",
                self.source.name, column.name
            ));
        }
    }

    /// Updates an existing table to the wanted definition with one ALTER TABLE. `defaults` are the source's column
    /// defaults.
    pub fn alter(&self, existing: &Archive, defaults: &AttributesByColumn, preparation: &mut Preparation) {
        let (archive, mut changes, mut fills) = (existing.table, Vec::new(), Vec::new());
        let modify = |column: Column| existing.attributes[&column.name].modify(&column);
        for (wanted, original) in self.columns.iter().zip(&self.source.columns) {
            match archive.column(&wanted.name) {
                Some(present) => match self.modified(existing, present, wanted, original) {
                    Ok(column) => changes.extend((column != *present).then(|| modify(column))),
                    Err(problem) => preparation.problems.push(problem),
                },
                None => {
                    let default = defaults.get(&wanted.name).and_then(|attributes| attributes.default.as_ref());
                    changes.push(add_column(wanted, default, &mut fills));
                }
            }
        }
        if let Some(trigger) = existing.on_update.filter(|_| !fills.is_empty()) {
            return preparation.problems.push(format!(
                "Filling a new column in the archived rows with its default would fire the {trigger}. Archive tables \
                 do not need triggers, so drop it."
            ));
        }
        // These columns have been dropped from the source. Archived rows keep their values, and new rows get NULL.
        let left_over = archive.columns.iter().filter(|c| self.source.column(&c.name).is_none() && archive.requires(c));
        changes.extend(left_over.map(|column| modify(column.allowing_null(true))));

        let mut indexes = archive.indexes.clone();
        if archive.unique_index(&self.key.columns).is_none() {
            let kind = if archive.primary_key().is_some() { "UNIQUE KEY" } else { "PRIMARY KEY" };
            changes.push(format!("ADD {kind} ({})", self.parts(&self.key.columns)));
            indexes.push(self.key.clone());
        }
        changes.extend(self.missing_indexes(indexes).into_iter().map(|parts| format!("ADD KEY ({parts})")));
        changes.extend((archive.engine != "InnoDB").then(|| "ENGINE = InnoDB".to_owned()));
        if !changes.is_empty() {
            preparation.statements.push(format!("ALTER TABLE {}\n  {}", self.name, changes.join(",\n  ")));
        }
        if !fills.is_empty() {
            // A column with ON UPDATE CURRENT_TIMESTAMP keeps its value only if the statement assigns it.
            let times =
                archive.columns.iter().filter(|c| !c.generated && matches!(&*c.data_type, "datetime" | "timestamp"));
            fills.extend(times.map(|column| format!("{0} = {0}", ident(&column.name))));
            preparation.statements.push(format!("UPDATE {} SET {}", self.name, fills.join(", ")));
        }
    }

    /// Returns the definition that the archive's column needs, which may be its current one. An error explains why a
    /// person must decide.
    fn modified(
        &self,
        archive: &Archive,
        present: &Column,
        wanted: &Column,
        original: &Column,
    ) -> Result<Column, String> {
        let subject = format!("{}.{}", self.source.name, present.name);
        let unsafe_change = |here: &str| {
            format!(
                "{subject} is {here} in the archive and {} in the source, and Rowferry cannot convert it without the \
                 risk of changing archived values. Convert it yourself, or archive to a new schema from now on.",
                original.describe_type()
            )
        };
        let wider = match present.fit_for(original) {
            Fit::Narrower => widened(present, wanted).ok_or_else(|| unsafe_change(&present.describe_type()))?,
            _ => present.clone(),
        };
        let column = Column {
            name: present.name.clone(),
            nullable: present.nullable || original.nullable,
            generated: present.generated && original.generated,
            collation: self.key_collation(archive.table, &wider, original).or(wider.collation.as_ref()).cloned(),
            ..wider.clone()
        };
        if present.generated && column != *present {
            return Err(unsafe_change("generated"));
        }
        if archive.renumbered.contains(&present.name) {
            return Err(format!(
                "{subject} is part of the key, and its ENUM or SET labels are in a different order than in the \
                 source. If they were reordered, the batch history would no longer match the archived rows. Put the \
                 source's new labels last, or archive to a new schema from now on."
            ));
        }
        Ok(column)
    }

    /// Returns the collation that a unique column needs, if its current collation treats two different keys of the
    /// source as equal.
    fn key_collation(&self, archive: &Table, column: &Column, original: &Column) -> Option<&String> {
        let is_unique = |table: &Table| {
            let mut parts = table.indexes.iter().filter(|index| index.unique).flat_map(|index| &index.columns);
            parts.any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let (own, wanted) = (column.collation.as_ref()?, original.collation.as_ref()?);
        let merges = column.kind() == Some(Kind::Text)
            && Collation::named(own).is_less_sensitive_than(&Collation::named(wanted));
        self.dialect
            .collation_for(column.charset(), wanted)
            .filter(|_| merges && is_unique(archive) && is_unique(self.source))
    }

    /// Returns the column list of each lookup that none of these indexes can serve.
    fn missing_indexes(&self, mut indexes: Vec<Index>) -> Vec<String> {
        let mut missing = Vec::new();
        // The longest lookups come first, because their indexes may also serve shorter ones.
        for lookup in self.lookups.iter().sorted_by_key(|columns| std::cmp::Reverse(columns.len())) {
            if !indexes.iter().any(|index| index.usable && index.starts_with(lookup)) {
                missing.push(self.parts(lookup));
                indexes.push(Index { columns: lookup.clone(), usable: true, ..Index::default() });
            }
        }
        missing
    }

    /// An index's columns, with the prefixes that the source uses.
    fn parts(&self, columns: &[String]) -> String {
        let model = if columns == self.key.columns { Some(self.key) } else { self.source.indexes_on(columns).next() };
        let part = |column: &Column| {
            let is_long =
                matches!(column.kind(), Some(Kind::Text | Kind::Bytes)) && column.length() > INDEX_PREFIX_LENGTH.into();
            let prefix =
                model.map_or(is_long.then_some(INDEX_PREFIX_LENGTH), |index| index.prefixes.get(&column.name).copied());
            format!("{}{}", ident(&column.name), prefix.map(|length| format!("({length})")).unwrap_or_default())
        };
        columns.iter().filter_map(|name| self.source.column(name)).map(part).join(", ")
    }
}

/// Returns the ADD clause for a column. If not every server accepts its default there, an assignment for a later UPDATE
/// is added to `fills`.
fn add_column(column: &Column, default: Option<&ColumnDefault>, fills: &mut Vec<String>) -> String {
    match default {
        // A spatial column must allow NULL, because its type has no empty value.
        None => format!("ADD {}", column.allowing_null(column.nullable || column.is_geometry()).definition()),
        Some(ColumnDefault::Constant(value)) if !is_large_object(column) => {
            format!("ADD {} DEFAULT {value}", column.definition())
        }
        Some(ColumnDefault::Constant(value) | ColumnDefault::Expression(value)) => {
            fills.push(format!("{} = {value}", ident(&column.name)));
            format!("ADD {}", column.allowing_null(true).definition())
        }
    }
}

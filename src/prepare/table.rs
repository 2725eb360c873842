use itertools::Itertools;

use super::Preparation;
use super::attributes::{ByColumn, Filler, is_large};
use super::dialect::Dialect;
use crate::mysql::{ident, qualified};
use crate::schema::{Collation, Column, Fit, Index, Kind, Table, Trigger, widened};

/// Enough of a long text to look it up by, in any charset and row format.
const PREFIX: u32 = 191;

/// What the jobs ask of one table.
#[derive(Debug, Default)]
pub struct Needs {
    pub key: Vec<String>,
    /// The column lists that relations find rows by.
    pub lookups: Vec<Vec<String>>,
}

/// An archive table as it is.
pub struct Archive<'a> {
    pub table: &'a Table,
    pub attributes: ByColumn,
    pub on_update: Option<&'a Trigger>,
    /// The key's ENUM and SET columns in which the source's order of labels would give some row another number.
    pub renumbered: Vec<String>,
}

/// An archive table as it should be: the source's columns and key, and no constraint, trigger or other unique key.
pub struct Blueprint<'a> {
    /// Qualified and quoted.
    name: String,
    source: &'a Table,
    /// One for each of the source's, in the destination's dialect.
    columns: Vec<Column>,
    key: &'a Index,
    lookups: &'a [Vec<String>],
    dialect: &'a Dialect,
}

impl<'a> Blueprint<'a> {
    pub fn new(schema: &str, source: &'a Table, needs: &'a Needs, dialect: &'a Dialect) -> Result<Self, String> {
        let name = &source.name;
        let key = source.keys().next().filter(|_| source.primary_key().is_some()).or(source.unique_index(&needs.key));
        let key =
            key.ok_or(format!("The source's {name} has no such key as the job names: `rowferry validate` says more."))?;
        if let Some(unknown) = needs.lookups.iter().flatten().find(|column| source.column(column).is_none()) {
            return Err(format!("The source's {name} has no column {unknown}: `rowferry validate` says more."));
        }
        let column = |column: &Column| {
            let mut own = dialect.column_for(column).ok_or_else(|| {
                format!(
                    "{} has no type that holds {name}.{}, a {}.",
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
                "A label of {}.{} has a `?`, which is how the source prints an emoji. Rows keep their label's number; \
                 correct its text before you apply this.",
                self.source.name, column.name
            ));
        }
    }

    /// Brings a table that exists up to the blueprint, in one ALTER. `defaults` are the source's.
    pub fn mend(&self, existing: &Archive, defaults: &ByColumn, preparation: &mut Preparation) {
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
                    changes.push(addition(wanted, default, &mut fills));
                }
            }
        }
        if let Some(trigger) = existing.on_update.filter(|_| !fills.is_empty()) {
            return preparation.problems.push(format!(
                "Giving the archived rows a new column's default would fire the {trigger}. An archive needs no \
                 triggers: drop it."
            ));
        }
        // The source has dropped these. Old rows keep their values, and new ones have none.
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

    /// What the archive's column must become, which may be what it is. The error says why a person must decide.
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
                "{subject} is {here} in the archive and {} in the source, and no change is sure to keep the archived \
                 values as they are. Convert it by hand, or archive to a new schema from now on.",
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
                "{subject} is part of the key, and has its labels in another order than the source. With that order, \
                 the ledger would no longer find the archived rows. Put the source's new labels last, \
                 or archive to a new schema from now on."
            ));
        }
        Ok(column)
    }

    /// The collation that a unique column needs, if its own takes two of the source's keys for one.
    fn key_collation(&self, archive: &Table, column: &Column, original: &Column) -> Option<&String> {
        let is_unique = |table: &Table| {
            let mut parts = table.indexes.iter().filter(|index| index.unique).flat_map(|index| &index.columns);
            parts.any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let (own, wanted) = (column.collation.as_ref()?, original.collation.as_ref()?);
        let merges =
            column.kind() == Some(Kind::Text) && Collation::named(own).is_blinder_than(&Collation::named(wanted));
        self.dialect
            .collation_for(column.charset(), wanted)
            .filter(|_| merges && is_unique(archive) && is_unique(self.source))
    }

    /// The column lists of the lookups that none of these indexes serves.
    fn missing_indexes(&self, mut indexes: Vec<Index>) -> Vec<String> {
        let mut missing = Vec::new();
        // The longest first, since it may serve a shorter one.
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
            let is_long = matches!(column.kind(), Some(Kind::Text | Kind::Bytes)) && column.length() > PREFIX.into();
            let prefix = model.map_or(is_long.then_some(PREFIX), |index| index.prefixes.get(&column.name).copied());
            format!("{}{}", ident(&column.name), prefix.map(|length| format!("({length})")).unwrap_or_default())
        };
        columns.iter().filter_map(|name| self.source.column(name)).map(part).join(", ")
    }
}

/// `fills` gets the assignments for defaults that ADD cannot take on every server.
fn addition(column: &Column, default: Option<&Filler>, fills: &mut Vec<String>) -> String {
    match default {
        // A shape has no empty value.
        None => format!("ADD {}", column.allowing_null(column.nullable || column.is_geometry()).definition()),
        Some(Filler::Constant(value)) if !is_large(column) => format!("ADD {} DEFAULT {value}", column.definition()),
        Some(Filler::Constant(value) | Filler::Expression(value)) => {
            fills.push(format!("{} = {value}", ident(&column.name)));
            format!("ADD {}", column.allowing_null(true).definition())
        }
    }
}

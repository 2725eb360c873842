use itertools::Itertools;

use super::Preparation;
use super::defaults::{Defaults, Filler};
use super::dialect::Dialect;
use crate::mysql::{ident, qualified};
use crate::schema::{Column, Fit, Index, Kind, Table, Trigger, widened};

/// Enough of a long text to look it up by, in any charset and row format.
const PREFIX: u32 = 191;

/// What the jobs ask of one table.
#[derive(Debug, Default)]
pub struct Needs {
    pub key: Vec<String>,
    /// The column lists that relations find rows by.
    pub lookups: Vec<Vec<String>>,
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
}

impl<'a> Blueprint<'a> {
    pub fn new(schema: &str, source: &'a Table, needs: &'a Needs, dialect: &Dialect) -> Result<Self, String> {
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
        Ok(Self { name: qualified(schema, name), source, columns, key, lookups: &needs.lookups })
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

    /// Brings a table that exists up to the blueprint, in one ALTER. `on_update` is a trigger of that table.
    pub fn mend(
        &self,
        archive: &Table,
        defaults: &Defaults,
        on_update: Option<&Trigger>,
        preparation: &mut Preparation,
    ) {
        if !archive.is_base_table() {
            return preparation.problems.push(format!("The archive's {} is not a base table.", archive.name));
        }
        let (mut changes, mut fills) = (Vec::new(), Vec::new());
        for (wanted, original) in self.columns.iter().zip(&self.source.columns) {
            match archive.column(&wanted.name) {
                Some(present) => changes.extend(self.modification(present, wanted, original, preparation)),
                None => changes.push(addition(wanted, defaults.get(&wanted.name), &mut fills)),
            }
        }
        if let Some(trigger) = on_update.filter(|_| !fills.is_empty()) {
            return preparation.problems.push(format!(
                "Giving the archived rows a new column's default would fire the {trigger}. An archive needs no \
                 triggers: drop it."
            ));
        }
        // The source has dropped these. Old rows keep their values, and new ones have none.
        let left_over = archive.columns.iter().filter(|c| self.source.column(&c.name).is_none() && archive.requires(c));
        changes.extend(left_over.map(|column| format!("MODIFY {}", column.allowing_null(true).definition())));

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

    fn modification(
        &self,
        present: &Column,
        wanted: &Column,
        original: &Column,
        preparation: &mut Preparation,
    ) -> Option<String> {
        let (subject, narrower) =
            (format!("{}.{}", self.source.name, present.name), present.fit_for(original) == Fit::Narrower);
        if !narrower && (present.nullable || !original.nullable) && (original.generated || !present.generated) {
            return None;
        }
        let Some(wider) =
            (if narrower { widened(present, wanted) } else { Some(present.clone()) }).filter(|_| !present.generated)
        else {
            let here = if present.generated { "generated".to_owned() } else { present.describe_type() };
            preparation.problems.push(format!(
                "{subject} is {here} in the archive and {} in the source, and no change is sure to keep the archived \
                 values as they are. Convert it by hand.",
                original.describe_type()
            ));
            return None;
        };
        if !wider.labels().starts_with(&present.labels()) {
            preparation.remarks.push(format!(
                "{subject} keeps its labels under new numbers, so `rowferry audit` will report older batches as changed."
            ));
        }
        let column =
            Column { name: present.name.clone(), ..wider.allowing_null(present.nullable || original.nullable) };
        Some(format!("MODIFY {}", column.definition()))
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
    let is_large = ["text", "blob", "json"].iter().any(|end| column.data_type.ends_with(end));
    match default {
        // A shape has no empty value.
        None => format!("ADD {}", column.allowing_null(column.nullable || column.is_geometry()).definition()),
        Some(Filler::Constant(value)) if !is_large => format!("ADD {} DEFAULT {value}", column.definition()),
        Some(Filler::Constant(value) | Filler::Expression(value)) => {
            fills.push(format!("{} = {value}", ident(&column.name)));
            format!("ADD {}", column.allowing_null(true).definition())
        }
    }
}

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Field, hash, tuple, values};
use crate::mysql::{self, Error};
use crate::schema::{Column, Kind, Table};

/// The fields of a table's rows in the order in which they are transferred: the key, then the columns that relations
/// refer to, then the rest. So a row's key is a prefix of the row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub table: String,
    pub fields: Vec<Field>,
    pub key_width: usize,
    /// The number of fields in the key and the referenced columns together.
    #[serde(skip)]
    pub link_width: usize,
}

impl Layout {
    /// The layout for rows that are copied from `from` to `to`, or only read if `to` is `None`. Columns that exist on
    /// only one side are left out.
    pub fn new(from: &Table, to: Option<&Table>, key: &[String], referenced: &[&String]) -> mysql::Result<Self> {
        let named = |name: &String| {
            from.column(name).ok_or_else(|| Error::unexpected(format!("table {} has no column {name}", from.name)))
        };
        let links: Vec<&Column> = key.iter().chain(referenced.iter().copied()).map(named).try_collect()?;
        let links: Vec<&Column> = links.into_iter().unique_by(|column| &column.name).collect();
        let is_copied = |column: &&Column| {
            !links.contains(column) && to.is_none_or(|to| to.column(&column.name).is_some_and(|other| !other.generated))
        };
        let columns = links.iter().copied().chain(from.columns.iter().filter(is_copied));
        let fields =
            columns.map(|column| field(from, column, to.and_then(|to| to.column(&column.name)))).try_collect()?;
        Ok(Self { table: from.name.clone(), fields, key_width: key.len(), link_width: links.len() })
    }

    /// The id of this layout in the tracking tables.
    pub fn id(&self) -> String {
        hex::encode(&hash(&serde_json::to_vec(self).expect("plain data serializes"))[..8])
    }

    pub fn key_fields(&self) -> &[Field] {
        &self.fields[..self.key_width]
    }

    pub fn key_names(&self) -> Vec<String> {
        self.key_fields().iter().map(|field| field.name.clone()).collect()
    }

    pub fn key<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        tuple::prefix(row, self.key_width)
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name.eq_ignore_ascii_case(column))
    }

    /// The positions of these columns, or `None` if one of them is not in the layout.
    pub fn positions(&self, columns: &[String]) -> Option<Vec<usize>> {
        columns.iter().map(|column| self.position(column)).collect()
    }

    /// The names of the columns in which two rows differ.
    pub fn differences(&self, one: &[u8], other: &[u8]) -> Vec<String> {
        let pairs = self.fields.iter().zip(values(one).zip(values(other)));
        pairs.filter(|(_, (a, b))| a != b).map(|(field, _)| field.name.clone()).collect()
    }
}

fn whole_digits(column: &Column) -> Option<i32> {
    let (digits, decimals) = column.column_type.split(['(', ')']).nth(1)?.split_once(',')?;
    Some(digits.parse::<i32>().ok()? - decimals.parse::<i32>().ok()?)
}

fn field(table: &Table, from: &Column, to: Option<&Column>) -> mysql::Result<Field> {
    let kind = from.kind().ok_or_else(|| {
        Error::unexpected(format!(
            "{}.{} has the type {}, which Rowferry cannot copy",
            table.name, from.name, from.data_type
        ))
    })?;
    let other = to.unwrap_or(from);
    // A document that is copied between MySQL's JSON and MariaDB's is treated as plain text.
    let json_as_text = matches!((kind, other.kind()), (Kind::Json, Some(Kind::Text)) | (Kind::Text, Some(Kind::Json)));
    let kind = if json_as_text { Kind::Text } else { kind };
    let converted = kind == Kind::Text && from.charset != other.charset;
    Ok(Field {
        name: from.name.clone(),
        kind,
        unsigned: from.unsigned(),
        charset: if converted {
            Some("utf8mb4".to_owned())
        } else {
            from.charset.clone().filter(|_| kind == Kind::Text)
        },
        converted,
        computed: to.is_some_and(|to| to.generated),
        labels: from.labels().into_iter().map(str::to_owned).collect(),
        label_positions: Vec::new(),
        padded: kind == Kind::Text && from.data_type == "char",
        whole_digits: whole_digits(other).filter(|_| kind == Kind::Float),
    })
}

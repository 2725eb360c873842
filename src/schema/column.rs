use serde::{Deserialize, Serialize};

use crate::mysql::ident;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// The name of the type without its arguments, in lower case: `varchar`.
    pub data_type: String,
    /// The full type: `varchar(20)`, `int unsigned`, `enum('a','b')`.
    pub column_type: String,
    pub nullable: bool,
    pub charset: Option<String>,
    pub collation: Option<String>,
    /// Whether it is a generated column, which cannot be written to.
    pub generated: bool,
}

/// The classes of type that are read and written in different ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Integer,
    Year,
    Decimal,
    Float,
    /// BIT. Like ENUM and SET, it is transferred as its numeric value.
    Bits,
    Enum,
    Set,
    /// DATE and DATETIME.
    Date,
    Time,
    Timestamp,
    Text,
    /// Binary strings, geometry and vectors.
    Bytes,
    /// MySQL's binary JSON. MariaDB's JSON is text.
    Json,
    /// MariaDB's UUID, INET4 and INET6, which are transferred as text.
    #[serde(rename = "printed")]
    UuidOrInet,
}

impl Column {
    /// `None` for a type that Rowferry cannot copy.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self.data_type.as_str() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Kind::Integer,
            "year" => Kind::Year,
            "decimal" => Kind::Decimal,
            "float" | "double" => Kind::Float,
            "bit" => Kind::Bits,
            "enum" => Kind::Enum,
            "set" => Kind::Set,
            "date" | "datetime" => Kind::Date,
            "time" => Kind::Time,
            "timestamp" => Kind::Timestamp,
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => Kind::Text,
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" | "geometry"
            | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring" | "multipolygon"
            | "geometrycollection" | "geomcollection" => Kind::Bytes,
            "json" => Kind::Json,
            "uuid" | "inet4" | "inet6" => Kind::UuidOrInet,
            _ => return None,
        })
    }

    /// The column's name, type, collation and nullability, as written in DDL.
    pub fn definition(&self) -> String {
        let collation = self.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
        let null = if self.nullable { "NULL" } else { "NOT NULL" };
        format!("{} {}{collation} {null}", ident(&self.name), self.column_type)
    }

    pub fn allowing_null(&self, nullable: bool) -> Self {
        Self { nullable, ..self.clone() }
    }

    /// The same column with another type, which is given in full: `varchar(20)`.
    pub fn retyped(&self, column_type: &str) -> Self {
        let data_type = column_type.split(['(', ' ']).next().unwrap_or_default().to_owned();
        Self { data_type, column_type: column_type.to_owned(), ..self.clone() }
    }

    /// A column of this type and charset: `varchar(9)/latin1`.
    #[cfg(test)]
    pub fn sample(text: &str) -> Self {
        let (column_type, charset) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b.to_owned())));
        Self { charset, ..Self::default() }.retyped(column_type)
    }

    pub fn unsigned(&self) -> bool {
        !matches!(self.kind(), Some(Kind::Enum | Kind::Set)) && self.column_type.contains(" unsigned")
    }
}

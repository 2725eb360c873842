//! Decides whether one column can store every value of another without changing it.

use super::{Column, Kind};

const MAX_LONGTEXT_BYTES: u64 = u32::MAX as u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// MySQL's JSON arrives as text, in which a date or a decimal is a plain string or number.
    JsonAsText,
    /// Some value would be rejected, truncated, rounded or changed.
    Narrower,
}

impl Column {
    /// How well this column's type and character set can store the values of `source`. Nullability is not considered.
    pub fn fit_for(&self, source: &Column) -> Fit {
        let can_store = match (source.kind(), self.kind()) {
            (Some(Kind::Json), Some(Kind::Text)) if self.data_type == "longtext" && self.charset() == "utf8mb4" => {
                return Fit::JsonAsText;
            }
            (Some(Kind::UuidOrInet), Some(Kind::Text)) => {
                matches!(self.charset(), "ascii" | "latin1" | "utf8mb3" | "utf8mb4")
                    && self.length() >= source.max_text_length()
            }
            (Some(kind), Some(own)) if kind == own => self.can_store(source, kind),
            _ => false,
        };
        if can_store { Fit::Exact } else { Fit::Narrower }
    }

    /// The type with its charset, as people read it: `varchar(20) latin1`.
    pub fn describe_type(&self) -> String {
        match &self.charset {
            Some(charset) => format!("{} {charset}", self.column_type),
            None => self.column_type.clone(),
        }
    }

    /// Whether a value read from this column finds its row again, and no other.
    pub fn can_be_key(&self) -> bool {
        !matches!(self.kind(), None | Some(Kind::Float | Kind::Json))
            && !self.is_geometry()
            && self.data_type != "vector"
    }

    /// Whether values of the two columns compare as equal only when they are the same. Collations are not considered.
    pub fn compares_exactly_with(&self, other: &Column) -> bool {
        let comparable = match (self.kind(), other.kind()) {
            (Some(Kind::Integer | Kind::Decimal), Some(Kind::Integer | Kind::Decimal)) => true,
            (Some(Kind::Enum | Kind::Set), _) => self.column_type == other.column_type,
            (Some(Kind::Date | Kind::UuidOrInet), _) => self.data_type == other.data_type,
            (own, others) => own == others,
        };
        comparable && self.can_be_key() && other.can_be_key()
    }

    pub fn is_geometry(&self) -> bool {
        self.kind() == Some(Kind::Bytes)
            && !["binary", "blob", "vector"].iter().any(|end| self.data_type.ends_with(end))
    }

    /// The character set under the name that both servers know, or an empty string if the column has none.
    pub fn charset(&self) -> &str {
        match self.charset.as_deref() {
            Some("utf8") => "utf8mb3",
            other => other.unwrap_or_default(),
        }
    }

    /// The number at this position in the type's brackets.
    pub fn argument(&self, position: usize) -> Option<u64> {
        self.column_type.split(['(', ')']).nth(1)?.split(',').nth(position)?.trim().parse().ok()
    }

    fn can_store(&self, source: &Column, kind: Kind) -> bool {
        let same_name = self.data_type == source.data_type;
        let signs_fit = source.unsigned() || !self.unsigned();
        let at_least = |position| self.argument(position).unwrap_or(0) >= source.argument(position).unwrap_or(0);
        match kind {
            Kind::Integer if self.unsigned() == source.unsigned() => self.integer_bytes() >= source.integer_bytes(),
            Kind::Integer => signs_fit && self.integer_bytes() > source.integer_bytes(),
            Kind::Decimal => signs_fit && at_least(1) && self.whole_digits() >= source.whole_digits(),
            Kind::Float => {
                // FLOAT(7,2) rounds what it is given.
                let digits = |column: &Column| (column.argument(0), column.argument(1));
                let unrounded = self.argument(1).is_none() || (same_name && digits(self) == digits(source));
                signs_fit && unrounded && (same_name || self.data_type == "double")
            }
            Kind::Bits => at_least(0),
            Kind::Enum | Kind::Set => self.labels().starts_with(&source.labels()),
            Kind::Date | Kind::Time | Kind::Timestamp => same_name && at_least(0),
            Kind::Text => self.can_store_text(source),
            Kind::Bytes => self.can_store_bytes(source),
            Kind::Year | Kind::Json | Kind::UuidOrInet => same_name,
        }
    }

    fn can_store_text(&self, source: &Column) -> bool {
        // The maximum number of bytes that one byte of the source's text can become.
        let growth = match (source.charset(), self.charset()) {
            (from, to) if from == to => 1,
            ("ascii" | "utf8mb3", "utf8mb4") => 1,
            ("latin1", "utf8mb4") => 3,
            _ => return false,
        };
        match self.data_type.as_str() {
            // CHAR drops trailing spaces.
            "char" => source.data_type == "char" && self.length() >= source.length(),
            "varchar" => self.length() >= source.length(),
            _ => self.length() >= (source.max_bytes() * growth).min(MAX_LONGTEXT_BYTES),
        }
    }

    fn can_store_bytes(&self, source: &Column) -> bool {
        match self.data_type.as_str() {
            // BINARY pads with zeros.
            "binary" | "vector" => self.data_type == source.data_type && self.length() == source.length(),
            "geometry" => source.is_geometry(),
            "geomcollection" | "geometrycollection" => source.is_geometry() && source.data_type.ends_with("collection"),
            _ if self.is_geometry() => self.data_type == source.data_type,
            _ => !source.is_geometry() && source.data_type != "vector" && self.length() >= source.length(),
        }
    }

    /// The maximum length: in characters for CHAR and VARCHAR, and in bytes for other string types.
    pub fn length(&self) -> u64 {
        match self.data_type.as_str() {
            "tinytext" | "tinyblob" => 255,
            "text" | "blob" => 65_535,
            "mediumtext" | "mediumblob" => 16_777_215,
            "longtext" | "longblob" => MAX_LONGTEXT_BYTES,
            _ => self.argument(0).unwrap_or(0),
        }
    }

    /// The maximum length of a UUID or an IP address as text.
    pub fn max_text_length(&self) -> u64 {
        if self.data_type == "uuid" { 36 } else { 45 }
    }

    fn max_bytes(&self) -> u64 {
        let per_character = match self.charset() {
            _ if !self.data_type.ends_with("char") => 1,
            "ascii" | "latin1" => 1,
            "utf8mb3" => 3,
            _ => 4,
        };
        self.length() * per_character
    }

    fn integer_bytes(&self) -> u8 {
        match self.data_type.as_str() {
            "tinyint" => 1,
            "smallint" => 2,
            "mediumint" => 3,
            "int" => 4,
            _ => 8,
        }
    }

    pub fn whole_digits(&self) -> u64 {
        self.argument(0).unwrap_or(0).saturating_sub(self.argument(1).unwrap_or(0))
    }

    /// The labels of an ENUM or SET, each quoted as in information_schema.
    pub fn labels(&self) -> Vec<&str> {
        let list = self.column_type.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')'));
        let list = list.filter(|_| matches!(self.kind(), Some(Kind::Enum | Kind::Set)));
        let mut quoted = false;
        let outside_quotes = move |character: char| {
            quoted ^= character == '\'';
            character == ',' && !quoted
        };
        list.map(|(list, _)| list.split(outside_quotes).collect()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(source: &str, archive: &str) -> Fit {
        Column::sample(archive).fit_for(&Column::sample(source))
    }

    #[test]
    fn a_wider_column_holds_the_narrower_and_not_the_other_way_round() {
        for (narrow, wide) in [
            ("int(11)", "bigint"),
            ("int unsigned", "bigint"),
            ("decimal(10,2)", "decimal(12,4)"),
            ("decimal(10,2) unsigned", "decimal(10,2)"),
            ("float", "double"),
            ("double(8,2)", "double"),
            ("bit(3)", "bit(8)"),
            ("datetime", "datetime(6)"),
            ("char(9)/utf8mb4", "varchar(9)/utf8mb4"),
            ("varchar(9)/latin1", "varchar(9)/utf8mb4"),
            ("text/utf8", "text/utf8mb4"),
            ("text/latin1", "mediumtext/utf8mb4"),
            ("longtext/latin1", "longtext/utf8mb4"),
            ("binary(4)", "varbinary(4)"),
            ("varbinary(300)", "blob"),
            ("point", "geometry"),
            ("enum('a','b,''c')", "enum('a','b,''c','d')"),
        ] {
            assert_eq!(fit(narrow, wide), Fit::Exact, "{narrow} into {wide}");
            assert_eq!(fit(wide, narrow), Fit::Narrower, "{wide} into {narrow}");
        }
    }

    #[test]
    fn types_that_only_look_wider_are_refused() {
        for (source, archive) in [
            ("int", "bigint unsigned"),
            ("int unsigned", "int"),
            ("decimal(10,2)", "decimal(11,4)"),
            ("date", "datetime"),
            ("timestamp", "datetime"),
            ("text/latin1", "text/utf8mb4"),
            ("varchar(100)/utf8mb4", "tinytext/utf8mb4"),
            ("varchar(9)/gbk", "varchar(9)/utf8mb4"),
            ("binary(4)", "binary(8)"),
            ("enum('a','b')", "enum('b','a','c')"),
            ("enum('a')", "enum('a'',''b')"),
            ("longtext/utf8mb4", "json"),
            ("point", "longblob"),
        ] {
            assert_eq!(fit(source, archive), Fit::Narrower, "{source} into {archive}");
        }
    }

    #[test]
    fn json_fits_longtext_but_only_as_text() {
        assert_eq!(fit("json", "longtext/utf8mb4"), Fit::JsonAsText);
        assert_eq!(fit("json", "text/utf8mb4"), Fit::Narrower);
    }
}

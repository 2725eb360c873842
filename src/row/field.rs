//! How one column is copied between servers: how it is selected, the format in which it is transferred, and how it is
//! written.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use sqlx::Arguments;
use sqlx::mysql::MySqlArguments;

use super::{Tuples, json};
use crate::mysql::{self, ident, push_literal};
use crate::schema::Kind;

/// The time zone of the session that a statement runs in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Utc,
    /// The server's own time zone and SQL mode, which a filter needs. When daylight saving time ends, two different
    /// instants have the same text in such a zone.
    Local,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsigned: bool,
    /// The character set in which text is transferred.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charset: Option<String>,
    /// Whether one of the two sides stores the text in another character set, or as JSON.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub converted: bool,
    /// Whether it is a generated column on the receiving side. Such a field is read only because it is part of the key
    /// or a relation refers to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub computed: bool,
    /// The labels that the numbers of an ENUM or SET stand for, quoted as in information_schema.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// If the column that is read has its labels in a different order: the position in `labels` of each of its own
    /// labels.
    #[serde(skip)]
    pub label_positions: Vec<usize>,
    /// Whether it is a CHAR, which the SQL mode `PAD_CHAR_TO_FULL_LENGTH` pads with spaces.
    #[serde(skip)]
    pub padded: bool,
    /// For a FLOAT(M, D): the maximum number of digits before the decimal point.
    #[serde(skip)]
    pub whole_digits: Option<i32>,
}

impl Field {
    /// The quoted column name after `qualifier`, which is either empty or a table alias with its dot.
    pub fn column(&self, qualifier: &str) -> String {
        format!("{qualifier}{}", ident(&self.name))
    }

    /// An expression whose text differs whenever the stored value does.
    pub fn select(&self, qualifier: &str, zone: Zone) -> String {
        let mut column = self.column(qualifier);
        if self.padded && zone == Zone::Local {
            column = format!("RTRIM({column})");
        }
        match (self.kind, &self.charset) {
            // The server prints a FLOAT with only six digits.
            (Kind::Float, _) => format!("CAST({column} AS DOUBLE)"),
            (Kind::Bits | Kind::Enum | Kind::Set, _) => format!("CAST({column} AS UNSIGNED)"),
            (Kind::Timestamp, _) if zone == Zone::Local => format!(
                "CASE WHEN UNIX_TIMESTAMP({column}) > 0 \
                 THEN CAST(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({column}) SECOND AS CHAR) \
                 WHEN {column} IS NOT NULL THEN '0000-00-00 00:00:00' END"
            ),
            (Kind::Text, Some(charset)) if self.converted => format!("CONVERT({column} USING {charset})"),
            _ => column,
        }
    }

    /// An expression for the value's length in bytes.
    pub fn size(&self, qualifier: &str) -> String {
        format!("IFNULL(LENGTH({}), 0)", self.column(qualifier))
    }

    /// Adds a value that [`Self::select`] returned. It is normalized, so that it has the same bytes when it is read
    /// from a wider column or from the other kind of server.
    pub fn push_exact(&self, text: Option<&[u8]>, tuples: &mut Tuples) -> mysql::Result<()> {
        let Some(text) = text else {
            tuples.push_value(None);
            return Ok(());
        };
        match self.kind {
            Kind::Float => tuples.push_value(Some(&self.number::<f64>(text)?.to_le_bytes())),
            Kind::Integer | Kind::Year => tuples.push_value(Some(without_zero_fill(text))),
            Kind::Decimal => tuples.push_value(Some(without_zero_fill(without_trailing_zeros(text)))),
            Kind::Date | Kind::Time | Kind::Timestamp => tuples.push_value(Some(without_trailing_zeros(text))),
            Kind::Enum | Kind::Set if !self.label_positions.is_empty() => {
                tuples.push_value(Some(self.renumbered(self.number(text)?).to_string().as_bytes()));
            }
            _ => tuples.push_value(Some(text)),
        }
        Ok(())
    }

    /// An ENUM counts from 1, and a SET has a bit for each label.
    fn renumbered(&self, number: u64) -> u128 {
        let positions = self.label_positions.iter().zip(0..);
        match self.kind {
            Kind::Set => {
                positions.filter(|(_, bit)| number >> bit & 1 == 1).fold(0, |set, (position, _)| set | 1 << position)
            }
            _ => positions.filter(|(_, own)| own + 1 == number).map(|(position, _)| *position as u128 + 1).sum(),
        }
    }

    pub fn push_literal(&self, value: Option<&[u8]>, sql: &mut String) {
        let Some(value) = value else { return sql.push_str("NULL") };
        match (self.kind, str::from_utf8(value)) {
            (Kind::Float, _) => write!(sql, "{:e}", float(value)).expect("a String takes any text"),
            (Kind::Integer | Kind::Year | Kind::Decimal | Kind::Bits | Kind::Enum | Kind::Set, Ok(digits)) => {
                sql.push_str(digits);
            }
            (Kind::Json, Ok(document)) => json::push_literal(document, sql),
            (Kind::Date | Kind::Time | Kind::Timestamp | Kind::UuidOrInet, Ok(text)) => push_literal(sql, text),
            (Kind::Text, Ok(text)) if self.is_utf8() => push_literal(sql, text),
            _ => sql.extend(["_", self.charset.as_deref().unwrap_or("binary"), " X'", &hex::encode(value), "'"]),
        }
    }

    pub(super) fn placeholder(&self) -> &'static str {
        match self.kind {
            // A plain `?` takes the column's type, so 1 would be read as the label '1', or as the year 2001.
            Kind::Bits | Kind::Enum | Kind::Set | Kind::Year => "CAST(? AS UNSIGNED)",
            _ => "?",
        }
    }

    pub(super) fn bind(&self, value: Option<&[u8]>, arguments: &mut MySqlArguments) -> mysql::Result<()> {
        let added = match self.kind {
            Kind::Integer if !self.unsigned => arguments.add(value.map(|v| self.number::<i64>(v)).transpose()?),
            Kind::Integer | Kind::Year | Kind::Bits | Kind::Enum | Kind::Set => {
                arguments.add(value.map(|v| self.number::<u64>(v)).transpose()?)
            }
            Kind::Float => arguments.add(value.map(float)),
            Kind::Bytes => arguments.add(value),
            Kind::Text if !self.converted => arguments.add(value),
            _ => arguments.add(value.map(str::from_utf8).transpose().map_err(|_| self.invalid_value())?),
        };
        added.map_err(|_| self.invalid_value())
    }

    /// Whether the server can store this value but rejects it in strict mode. That is true of an ENUM's error value,
    /// and of the float nearest to the limit of a FLOAT(M, D), which can be just over the limit.
    pub(super) fn needs_lax_mode(&self, value: &[u8]) -> bool {
        match self.kind {
            Kind::Enum => value == b"0",
            Kind::Float => self.whole_digits.is_some_and(|digits| float(value).abs() > 0.999_999 * 10_f64.powi(digits)),
            _ => false,
        }
    }

    pub(super) fn is_utf8(&self) -> bool {
        self.charset.as_deref().is_some_and(|charset| charset.starts_with("utf8"))
    }

    fn number<T: std::str::FromStr>(&self, text: &[u8]) -> mysql::Result<T> {
        str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| self.invalid_value())
    }

    fn invalid_value(&self) -> mysql::Error {
        mysql::Error::unexpected(format!("a value of column {} is not valid for the column's type", self.name))
    }
}

fn float(value: &[u8]) -> f64 {
    f64::from_le_bytes(value.try_into().expect("a float is transferred as eight bytes"))
}

fn without_zero_fill(mut digits: &[u8]) -> &[u8] {
    while let [b'0', b'0'..=b'9', ..] = digits {
        digits = &digits[1..];
    }
    digits
}

fn without_trailing_zeros(mut text: &[u8]) -> &[u8] {
    if text.last() == Some(&b'0') && text.contains(&b'.') {
        while let [rest @ .., b'0'] = text {
            text = rest;
        }
    }
    text.strip_suffix(b".").unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_removed_without_changing_the_value() {
        for (text, exact) in [("000", "0"), ("0012.500", "12.5"), ("100.00", "100"), ("100", "100"), ("0.010", "0.01")]
        {
            assert_eq!(without_zero_fill(without_trailing_zeros(text.as_bytes())), exact.as_bytes());
        }
        assert_eq!(without_trailing_zeros(b"2020-01-01 00:00:00.000"), b"2020-01-01 00:00:00");
    }
}

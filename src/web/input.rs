//! Reading forms and queries.

use std::fmt::Display;
use std::str::FromStr;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use strum::VariantArray;

use super::Problem;
use crate::store::{Moment, Slice};

const ROWS_PER_PAGE: usize = 50;
const MOST_ROWS_PER_PAGE: usize = 1000;

/// For `deserialize_with`: a form sends a field that was left blank as an empty string.
pub fn optional<'de, D, T>(field: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    match String::deserialize(field)?.trim() {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(|error| serde::de::Error::custom(format!("{text:?}: {error}"))),
    }
}

/// Like [`optional`], for one of a few words. A wrong one is answered with the right ones.
pub fn choice<'de, D: Deserializer<'de>, T: VariantArray + Display + Copy>(field: D) -> Result<Option<T>, D::Error> {
    let Some(word) = optional::<D, String>(field)? else { return Ok(None) };
    let unknown = || serde::de::Error::custom(format!("{word:?}: choose one of {}", T::VARIANTS.iter().join(", ")));
    T::VARIANTS.iter().find(|choice| choice.to_string() == word).map(|&choice| Some(choice)).ok_or_else(unknown)
}

/// A date, or a date and a time. It is in UTC unless it gives an offset.
impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
        let time = text.parse().or_else(in_utc).ok().filter(|time| *time >= Timestamp::UNIX_EPOCH);
        time.map(Self).ok_or("write a time since 1970, such as 2030-01-31 or 2030-01-31T02:00")
    }
}

/// Checks what was typed into a `ui::confirmation` field.
pub fn confirm(typed: &str, name: &str) -> Result<(), Problem> {
    match typed.trim() == name.trim() {
        true => Ok(()),
        false => Err(Problem::invalid(format!("nothing was done: type `{name}` to confirm"))),
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Paging {
    /// Only entries with a lower id: the `next` of the page before.
    pub before: Option<i64>,
    /// How many entries: 50 unless given, and at most 1000.
    pub limit: Option<usize>,
}

impl Paging {
    pub fn slice(self) -> Slice {
        Slice { before: self.before, limit: self.limit.unwrap_or(ROWS_PER_PAGE).clamp(1, MOST_ROWS_PER_PAGE) }
    }
}

//! Helpers for parsing forms and query strings.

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
use crate::store::{PageRequest, UtcTime};

const ROWS_PER_PAGE: usize = 50;
const MAX_ROWS_PER_PAGE: usize = 1000;

/// A `deserialize_with` function that reads a blank field as `None`. Forms send blank fields as empty strings.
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

/// Like [`optional`], for an enum. The error for an invalid value lists the valid ones.
pub fn choice<'de, D: Deserializer<'de>, T: VariantArray + Display + Copy>(field: D) -> Result<Option<T>, D::Error> {
    let Some(word) = optional::<D, String>(field)? else { return Ok(None) };
    let unknown = || serde::de::Error::custom(format!("{word:?}: choose one of {}", T::VARIANTS.iter().join(", ")));
    T::VARIANTS.iter().find(|choice| choice.to_string() == word).map(|&choice| Some(choice)).ok_or_else(unknown)
}

/// Parses a date, or a date and a time. It is taken as UTC unless it has an offset.
impl FromStr for UtcTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
        let time = text.parse().or_else(in_utc).ok().filter(|time| *time >= Timestamp::UNIX_EPOCH);
        time.map(Self).ok_or("enter a date or time in 1970 or later, such as 2030-01-31 or 2030-01-31T02:00")
    }
}

/// Checks what was typed into a `ui::confirmation` field.
pub fn confirm(typed: &str, name: &str) -> Result<(), Problem> {
    match typed.trim() == name.trim() {
        true => Ok(()),
        false => Err(Problem::invalid(format!(
            "nothing was done, because the confirmation did not match. Type `{name}` to confirm"
        ))),
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Paging {
    /// Returns only entries with a lower id. Use the `next` value of the previous page.
    pub before: Option<i64>,
    /// The number of entries to return. The default is 50, and the maximum is 1000.
    pub limit: Option<usize>,
}

impl Paging {
    pub fn slice(self) -> PageRequest {
        PageRequest { before: self.before, limit: self.limit.unwrap_or(ROWS_PER_PAGE).clamp(1, MAX_ROWS_PER_PAGE) }
    }
}

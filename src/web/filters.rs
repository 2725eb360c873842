//! Template filters that format numbers, times and messages. Each page's module imports them as `filters`.

use std::fmt::Display;

use askama::filters::{Html, Safe, escape};
use askama::{Result, Values};
use indicatif::{DecimalBytes, HumanCount};
use jiff::Timestamp;

use super::links;
use crate::store::UtcTime;
use crate::wording::pluralize;

/// Lets a filter accept any numeric type, behind any number of references that the template adds.
pub trait Number {
    fn get(&self) -> u64;
}

macro_rules! numbers {
    ($($kind:ty),+) => {$(
        impl Number for $kind {
            fn get(&self) -> u64 {
                *self as u64
            }
        }
    )+};
}
numbers!(u64, i64, u32, i32, usize, f64);

impl<T: Number> Number for &T {
    fn get(&self) -> u64 {
        (**self).get()
    }
}

/// `404,975`
#[askama::filter_fn]
pub fn count(number: impl Number, _: &dyn Values) -> Result<HumanCount> {
    Ok(HumanCount(number.get()))
}

/// `1 row`, `404,975 rows`
#[askama::filter_fn]
pub fn counted(number: impl Number, _: &dyn Values, noun: &str) -> Result<String> {
    Ok(pluralize(number.get(), noun))
}

/// `12.50 MB`
#[askama::filter_fn]
pub fn bytes(number: impl Number, _: &dyn Values) -> Result<DecimalBytes> {
    Ok(DecimalBytes(number.get()))
}

/// Milliseconds as `4.2 s` or `2 h 5 min`.
#[askama::filter_fn]
pub fn duration(millis: impl Number, _: &dyn Values) -> Result<String> {
    Ok(format_duration(millis.get()))
}

/// `5 min ago` or `in 2 h`, with the exact time as its title.
#[askama::filter_fn]
pub fn ago(moment: &UtcTime, _: &dyn Values) -> Result<Safe<String>> {
    let seconds = Timestamp::now().duration_since(moment.0).as_secs();
    let distance = match seconds.unsigned_abs() {
        0..60 => return Ok(time_element(moment, if seconds < -5 { "within a minute" } else { "just now" })),
        all @ 60..3_600 => format!("{} min", all / 60),
        all @ 3_600..172_800 => format!("{} h", all / 3_600),
        all => format!("{} days", (all + 43_200) / 86_400),
    };
    Ok(time_element(moment, if seconds < 0 { format!("in {distance}") } else { format!("{distance} ago") }))
}

/// `2027-01-02 08:30:00`, in UTC.
#[askama::filter_fn]
pub fn time(moment: &UtcTime, _: &dyn Values) -> Result<Safe<String>> {
    Ok(time_element(moment, moment.0.strftime("%Y-%m-%d %H:%M:%S")))
}

/// Escapes a plain-text message, and renders the parts in backticks as `<code>`.
#[askama::filter_fn]
pub fn prose(message: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(with_code(&message.to_string())))
}

/// Like `prose`, but adds a full stop, and capitalizes the first word unless that may be a name from the database.
#[askama::filter_fn]
pub fn sentence(message: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    let mut text = message.to_string();
    let starts_with_word = text.split(' ').next().is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase()));
    if let Some(first) = text.get_mut(..1).filter(|_| starts_with_word) {
        first.make_ascii_uppercase();
    }
    if !text.ends_with(['.', '?', '!']) && !text.contains('\n') {
        text.push('.');
    }
    Ok(Safe(with_code(&text)))
}

/// Turns a job's name into the URL of its page.
#[askama::filter_fn]
pub fn job_url(name: impl Display, _: &dyn Values) -> Result<String> {
    Ok(links::job(&name.to_string()))
}

/// Quotes one argument of a command that users paste into a shell.
#[askama::filter_fn]
pub fn shell_word(text: impl Display, _: &dyn Values) -> Result<String> {
    Ok(shlex::try_quote(&text.to_string()).unwrap_or_default().into_owned())
}

#[askama::filter_fn]
pub fn asset(name: impl Display, _: &dyn Values) -> Result<String> {
    Ok(super::assets::url(&name.to_string()))
}

pub fn format_duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        1..10 => format!("{:.1} s", millis as f64 / 1000.0),
        all @ 10..60 => format!("{all} s"),
        all @ 60..3_600 => format!("{} min {} s", all / 60, all % 60),
        all @ 3_600..86_400 => format!("{} h {} min", all / 3_600, all / 60 % 60),
        all => format!("{} d {} h", all / 86_400, all / 3_600 % 24),
    }
}

fn time_element(moment: &UtcTime, text: impl Display) -> Safe<String> {
    Safe(format!(r#"<time datetime="{:.0}" title="{moment}">{text}</time>"#, moment.0))
}

fn with_code(text: &str) -> String {
    let Ok(escaped) = escape(text, Html);
    let escaped = escaped.to_string();
    if escaped.matches('`').count() % 2 == 1 {
        return escaped;
    }
    let pieces = escaped.split('`').enumerate();
    pieces.map(|(index, piece)| if index % 2 == 1 { format!("<code>{piece}</code>") } else { piece.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_message_stays_text_inside_and_outside_backticks() {
        assert_eq!(with_code("<b> in `<i>`"), "&#60;b&#62; in <code>&#60;i&#62;</code>");
        assert_eq!(with_code("one ` alone"), "one ` alone");
    }
}

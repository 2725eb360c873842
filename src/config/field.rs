//! Typed values out of the YAML tree. A fault is noted and reading goes on, so that one try shows them all.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;

use super::Problem;
use super::yaml::{self, Entry, Node, Value};
use crate::wording::nearest;

const MAX_PROBLEMS: usize = 20;
const MAX_SECONDS: f64 = 7.0 * 86_400.0;

/// Each with the place of its node.
#[derive(Default)]
pub struct Faults(RefCell<Vec<(usize, Problem)>>);

impl Faults {
    pub fn located_in(self, text: &str) -> Vec<Problem> {
        let locate = |(place, problem)| Problem { line: yaml::line_of(text, place), ..problem };
        self.0.into_inner().into_iter().map(locate).sorted_by_key(|problem| problem.line).collect()
    }
}

/// A value, and the way to it.
#[derive(Clone)]
pub struct Field<'a> {
    pub node: &'a Node,
    path: String,
    place: usize,
    faults: &'a Faults,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, faults: &'a Faults) -> Self {
        Self { node, path: String::new(), place: node.place, faults }
    }

    pub fn report(&self, message: impl Into<String>) {
        let mut faults = self.faults.0.borrow_mut();
        let problem = Problem { line: None, key: self.path.clone(), message: message.into() };
        // A site's setting is read again for each job, and an anchor for each alias.
        if faults.len() < MAX_PROBLEMS && !faults.iter().any(|(_, known)| *known == problem) {
            faults.push((self.place, problem));
        }
    }

    pub fn refuse<T>(&self, message: impl Into<String>) -> Option<T> {
        self.report(message);
        None
    }

    /// The value as it was typed.
    pub fn text(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Scalar(text) => Some(text),
            Value::Null => self.refuse("has no value: give it one"),
            _ => self.refuse("takes one value, not a list or block; text that starts with [ or { needs quotes"),
        }
    }

    /// Reads it with `parse`, whose error says what is wanted. The message quotes the value, so this is not for secrets.
    pub fn parsed<T>(&self, parse: impl FnOnce(&'a str) -> Result<T, String>) -> Option<T> {
        let text = self.text()?;
        let shown: String = text.chars().take(80).collect();
        parse(text.trim()).map_err(|wanted| self.report(format!("found {shown:?}; {wanted}"))).ok()
    }

    pub fn flag(&self) -> Option<bool> {
        self.parsed(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("write true or false".to_owned()),
        })
    }

    pub fn whole<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Option<T> {
        self.parsed(|text| {
            // Where a point parts thousands, 1.000 is not one.
            let number = number(text).filter(|number| number.fract() == 0.0 && !text.ends_with(".000"));
            let whole = number.map(|number| number as u64).filter(|whole| range.contains(whole));
            whole.and_then(|whole| T::try_from(whole).ok()).ok_or_else(|| {
                format!("write a whole number from {} to {}, in digits only", range.start(), range.end())
            })
        })
    }

    pub fn seconds(&self) -> Option<Duration> {
        self.parsed(|text| {
            let seconds = number(text).filter(|seconds| *seconds <= MAX_SECONDS);
            seconds.map(Duration::from_secs_f64).ok_or_else(|| {
                format!("write a number of seconds from 0 to {MAX_SECONDS}, such as 2 or 0.5, with no unit")
            })
        })
    }

    /// One of a few words, in any capitals.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        self.parsed(|text| {
            let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
            found.map(|(_, value)| *value).ok_or_else(|| format!("write {}", choices.iter().map(|c| c.0).join(" or ")))
        })
    }

    /// The items of a list. One item may stand without its list.
    pub fn items(&self) -> Vec<Self> {
        let item = |(index, node): (usize, &'a Node)| Self {
            node,
            path: format!("{}[{}]", self.path, index + 1),
            place: node.place,
            faults: self.faults,
        };
        match &self.node.value {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().enumerate().map(item).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The entries of a block whose keys the user chooses.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries: &[Entry] = match &self.node.value {
            Value::Map(entries) => entries,
            Value::Null => &[],
            _ => {
                self.refuse("must be a block of `key: value` lines, with a space after each colon").unwrap_or_default()
            }
        };
        let mut seen = HashSet::new();
        let mut fields = Vec::new();
        for entry in entries {
            let field = self.child(&entry.key, entry);
            if seen.insert(&entry.key) {
                fields.push((entry.key.as_str(), field));
            } else {
                field.report("this key is repeated: keep one of the two");
            }
        }
        fields
    }

    /// A block that takes these keys, and any that starts with `x-`.
    pub fn block(&self, keys: &[&'static str]) -> Block<'a> {
        let mut block = Block { field: Some(self.clone()), entries: self.entries(), misspelt: Vec::new() };
        let mut follows_secret = false;
        for (key, field) in &block.entries {
            if keys.contains(key) || key.starts_with("x-") {
                follows_secret = matches!(*key, "password" | "url");
            } else if follows_secret && matches!(field.node.value, Value::Null) {
                // Between braces, a comma in a password makes a key of the rest.
                Self { place: field.place, ..self.clone() }
                    .report("a comma ends a value here: put the value in quotes");
            } else {
                let meant = nearest(plain_start(key), keys.iter().copied());
                block.misspelt.extend(meant);
                field.report(unknown_key(key, meant, keys, self.path.is_empty()));
            }
        }
        block
    }

    fn child(&self, key: &str, entry: &'a Entry) -> Self {
        let path = format!("{}{}{}", self.path, if self.path.is_empty() { "" } else { "." }, plain_start(key));
        Self { node: &entry.node, path, place: entry.place, faults: self.faults }
    }
}

/// A key up to its first odd character: `password:secret`, typed without a space, is all one key.
fn plain_start(key: &str) -> &str {
    let end =
        key.char_indices().enumerate().find(|(n, (_, c))| *n == 80 || !(c.is_alphanumeric() || "_-.".contains(*c)));
    end.map_or(key, |(_, (at, _))| &key[..at])
}

fn unknown_key(key: &str, meant: Option<&str>, keys: &[&str], at_top: bool) -> String {
    match (key, meant) {
        ("replica" | "lag_threshold" | "check_interval", _) if !keys.contains(&"servers") => {
            "unknown key here; replicas and their lag are set in the `replication` block".to_owned()
        }
        ("where", _) if keys.contains(&"foreign_key") => {
            "a relation takes no `where`: a related row goes because its parent goes. Filter the job's root, or use \
             `match` for a polymorphic link"
                .to_owned()
        }
        (_, Some(meant)) if key != meant && plain_start(key) == meant => {
            format!("write `{meant}: value`, with a colon and a space")
        }
        (_, Some(meant)) => format!("unknown key; did you mean `{meant}`?"),
        (_, None) => {
            let anchors = if at_top { ". A key that only holds anchors starts with `x-`" } else { "" };
            format!("unknown key; check its indentation. The keys here are {}{anchors}", keys.join(", "))
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite() && number.is_sign_positive())
}

/// A block whose keys have been checked. The default is one that the file leaves out.
#[derive(Clone, Default)]
pub struct Block<'a> {
    field: Option<Field<'a>>,
    entries: Vec<(&'a str, Field<'a>)>,
    /// Keys that are missing only because of a slip that has been reported.
    misspelt: Vec<&'static str>,
}

impl<'a> Block<'a> {
    /// Whether the file has the block, even empty.
    pub fn is_present(&self) -> bool {
        self.field.is_some()
    }

    /// The key's value, where an empty string is one.
    pub fn given(&self, key: &str) -> Option<Field<'a>> {
        self.entry(key).filter(|field| !matches!(field.node.value, Value::Null)).cloned()
    }

    /// The key's value, unless it is empty.
    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.given(key).filter(|field| !matches!(&field.node.value, Value::Scalar(text) if text.trim().is_empty()))
    }

    pub fn required(&self, key: &str, remedy: &str) -> Option<Field<'a>> {
        let found = self.get(key);
        let is_block = |field: &&Field| matches!(field.node.value, Value::Map(_) | Value::Null);
        match (&found, self.entry(key), self.field.as_ref().filter(is_block)) {
            (None, Some(empty), _) => empty.report(format!("is empty: {remedy}")),
            (None, None, Some(block)) if !self.misspelt.contains(&key) => {
                block.report(format!("`{key}` is missing: {remedy}"))
            }
            _ => {}
        }
        found
    }

    pub fn block(&self, key: &str, keys: &[&'static str]) -> Self {
        self.entry(key).map(|field| field.block(keys)).unwrap_or_default()
    }

    pub fn items(&self, key: &str) -> Vec<Field<'a>> {
        self.given(key).map(|field| field.items()).unwrap_or_default()
    }

    pub fn report(&self, message: impl Into<String>) {
        if let Some(field) = &self.field {
            field.report(message);
        }
    }

    fn entry(&self, key: &str) -> Option<&Field<'a>> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, field)| field)
    }
}

//! Reads typed values from the YAML tree. Reading continues after a problem is recorded, so that the user sees all
//! problems at once.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;

use super::Problem;
use super::yaml::{self, Entry, Node, Value};
use crate::wording::closest_match;

const MAX_PROBLEMS: usize = 20;
const MAX_SECONDS: f64 = 7.0 * 86_400.0;

/// The problems found so far, each with the index of its YAML node.
#[derive(Default)]
pub struct Problems(RefCell<Vec<(usize, Problem)>>);

impl Problems {
    pub fn with_line_numbers(self, text: &str) -> Vec<Problem> {
        let locate = |(node_index, problem)| Problem { line: yaml::line_of(text, node_index), ..problem };
        self.0.into_inner().into_iter().map(locate).sorted_by_key(|problem| problem.line).collect()
    }
}

/// A value in the config file, and the path of keys that leads to it.
#[derive(Clone)]
pub struct Field<'a> {
    pub node: &'a Node,
    path: String,
    node_index: usize,
    problems: &'a Problems,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, problems: &'a Problems) -> Self {
        Self { node, path: String::new(), node_index: node.index, problems }
    }

    pub fn report(&self, message: impl Into<String>) {
        let mut problems = self.problems.0.borrow_mut();
        let problem = Problem { line: None, key: self.path.clone(), message: message.into() };
        // Skip duplicates: a top-level setting is read again for each job, and an anchor is read again for each alias.
        if problems.len() < MAX_PROBLEMS && !problems.iter().any(|(_, known)| *known == problem) {
            problems.push((self.node_index, problem));
        }
    }

    pub fn reject<T>(&self, message: impl Into<String>) -> Option<T> {
        self.report(message);
        None
    }

    /// The value as it was typed.
    pub fn text(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Scalar(text) => Some(text),
            Value::Null => self.reject("this has no value: give it one"),
            _ => self.reject(
                "this must be a single value, not a list or a block. If it is text that starts with [ or {, put it \
                 in quotes",
            ),
        }
    }

    /// Reads the value with `parse`, whose error says what is expected. The message quotes the value, so do not use
    /// this for secrets.
    pub fn parsed<T>(&self, parse: impl FnOnce(&'a str) -> Result<T, String>) -> Option<T> {
        let text = self.text()?;
        let shown: String = text.chars().take(80).collect();
        parse(text.trim()).map_err(|expected| self.report(format!("found {shown:?}; {expected}"))).ok()
    }

    pub fn flag(&self) -> Option<bool> {
        self.parsed(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("write true or false".to_owned()),
        })
    }

    pub fn integer<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Option<T> {
        self.parsed(|text| {
            // 1.000 is rejected, because in some countries it means one thousand.
            let number = number(text).filter(|number| number.fract() == 0.0 && !text.ends_with(".000"));
            let integer = number.map(|number| number as u64).filter(|integer| range.contains(integer));
            integer.and_then(|integer| T::try_from(integer).ok()).ok_or_else(|| {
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

    /// Reads one of the given words, ignoring case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        self.parsed(|text| {
            let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
            found.map(|(_, value)| *value).ok_or_else(|| format!("write {}", choices.iter().map(|c| c.0).join(" or ")))
        })
    }

    /// The items of a list. A single value counts as a list of one item.
    pub fn items(&self) -> Vec<Self> {
        let item = |(index, node): (usize, &'a Node)| Self {
            node,
            path: format!("{}[{}]", self.path, index + 1),
            node_index: node.index,
            problems: self.problems,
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
            _ => self
                .reject("this must be a block of `key: value` lines, with a space after each colon")
                .unwrap_or_default(),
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

    /// Reads a block that accepts these keys, and any key that starts with `x-`.
    pub fn block(&self, keys: &[&'static str]) -> Block<'a> {
        let mut block = Block { field: Some(self.clone()), entries: self.entries(), misspelt: Vec::new() };
        let mut follows_secret = false;
        for (key, field) in &block.entries {
            if keys.contains(key) || key.starts_with("x-") {
                follows_secret = matches!(*key, "password" | "url");
            } else if follows_secret && matches!(field.node.value, Value::Null) {
                // Between braces, YAML reads the part of a password after a comma as a key, so this key must not be
                // printed.
                Self { node_index: field.node_index, ..self.clone() }
                    .report("between braces, YAML ends a value at the first comma: put the value in quotes");
            } else {
                let suggestion = closest_match(safe_key_prefix(key), keys.iter().copied());
                block.misspelt.extend(suggestion);
                field.report(unknown_key(key, suggestion, keys, self.path.is_empty()));
            }
        }
        block
    }

    fn child(&self, key: &str, entry: &'a Entry) -> Self {
        let path = format!("{}{}{}", self.path, if self.path.is_empty() { "" } else { "." }, safe_key_prefix(key));
        Self { node: &entry.node, path, node_index: entry.index, problems: self.problems }
    }
}

/// The part of a key that is safe to print, which ends at its first unusual character. YAML reads `password:secret`,
/// typed without a space, as one key.
fn safe_key_prefix(key: &str) -> &str {
    let end =
        key.char_indices().enumerate().find(|(n, (_, c))| *n == 80 || !(c.is_alphanumeric() || "_-.".contains(*c)));
    end.map_or(key, |(_, (at, _))| &key[..at])
}

fn unknown_key(key: &str, suggestion: Option<&str>, keys: &[&str], is_top_level: bool) -> String {
    match (key, suggestion) {
        ("replica" | "lag_threshold" | "check_interval", _) if !keys.contains(&"servers") => {
            "unknown key here; replicas and their lag are set in the `replication` block".to_owned()
        }
        ("where", _) if keys.contains(&"foreign_key") => {
            "a relation cannot have a `where`, because related rows are always moved with their parent row. Put the \
             condition in the job's `where`, or use `match` for a polymorphic relation"
                .to_owned()
        }
        (_, Some(suggestion)) if key != suggestion && safe_key_prefix(key) == suggestion => {
            format!("write `{suggestion}: value`, with a colon and a space")
        }
        (_, Some(suggestion)) => format!("unknown key; did you mean `{suggestion}`?"),
        (_, None) => {
            let anchors =
                if is_top_level { ". If the key only defines YAML anchors, start its name with `x-`" } else { "" };
            format!("unknown key; check its indentation. The keys allowed here are {}{anchors}", keys.join(", "))
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite() && number.is_sign_positive())
}

/// A block whose keys have been checked. The default value stands for a block that is not in the file.
#[derive(Clone, Default)]
pub struct Block<'a> {
    field: Option<Field<'a>>,
    entries: Vec<(&'a str, Field<'a>)>,
    /// Keys that are missing only because they were misspelt. The misspelling has already been reported.
    misspelt: Vec<&'static str>,
}

impl<'a> Block<'a> {
    /// Whether the file has the block, even an empty one.
    pub fn is_present(&self) -> bool {
        self.field.is_some()
    }

    /// The key's value. An empty string counts as a value.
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
            (None, Some(empty), _) => empty.report(format!("this is empty: {remedy}")),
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

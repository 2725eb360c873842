//! Parses YAML into a tree whose scalars are exactly as they were typed. No other file in this module uses the YAML
//! library.
//!
//! serde_yaml's own tree turns a password such as `1e5` into a number, has no line numbers and expands aliases without
//! limit. So the text is walked once to learn its structure, and again to read each scalar as text. To find the line of
//! a problem, it is walked up to the problem's node and stopped with an error, whose location the library reports.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::Problem;

pub const MAX_BYTES: usize = 1 << 20;
/// These two limits apply after aliases have been expanded.
const MAX_NODES: usize = 250_000;
const MAX_EXPANDED_BYTES: usize = 8 * MAX_BYTES;
/// The library stops at 128 levels, but only after scanning all brackets, which takes time quadratic in their depth.
const MAX_BRACKET_DEPTH: usize = 256;
const TOO_DEEP: &str = "the file is nested more than 128 levels deep, or an alias is used inside its own anchor";
const TOO_LARGE: &str = "with its aliases expanded, the file has more than 250,000 values or 8 MiB of text: split it";

#[derive(Debug, Clone)]
pub struct Node {
    /// The node's number in the order of the walk, which [`line_of`] turns into a line number.
    pub index: usize,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Scalar(String),
    List(Vec<Node>),
    /// The entries after merge keys have been applied. A key that is repeated appears twice.
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub index: usize,
    pub node: Node,
}

pub fn parse(text: &str) -> Result<Node, Problem> {
    reject_deep_brackets(text)?;
    let mut first_walk = Walk::default();
    first_walk.run(text)?;
    reject_lost_password(text)?;
    Walk { is_scalar: first_walk.is_scalar, ..Walk::default() }.run(text)
}

/// `password: &abc` and `password: #abc` are valid YAML for no password at all, which the tree cannot show.
fn reject_lost_password(text: &str) -> Result<(), Problem> {
    let is_lost = |value: &str| value.len() > 1 && value.starts_with(['&', '#']) && !value.contains(' ');
    match text.lines().position(|line| line.trim().strip_prefix("password: ").is_some_and(is_lost)) {
        Some(index) => Err(Problem {
            line: Some(index + 1),
            key: "password".to_owned(),
            message: "YAML ignores a value that starts with & or #: put the password in single quotes".to_owned(),
        }),
        None => Ok(()),
    }
}

pub fn line_of(text: &str, index: usize) -> Option<usize> {
    Walk { stop_at: Some(index), ..Walk::default() }.run(text).err()?.line
}

/// `key: node` as YAML text.
pub fn print(key: &str, node: &Node) -> String {
    serde_yaml::to_string(&indexmap::indexmap! { key => node }).expect("a tree of text serializes")
}

fn reject_deep_brackets(text: &str) -> Result<(), Problem> {
    let mut depth = 0_usize;
    for (index, line) in text.lines().enumerate() {
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_BRACKET_DEPTH {
                return Err(Problem { line: Some(index + 1), key: String::new(), message: TOO_DEEP.to_owned() });
            }
        }
    }
    Ok(())
}

#[derive(Default)]
struct Walk {
    /// Whether each node is a scalar, by its index. The first walk fills this in.
    is_scalar: Vec<bool>,
    nodes: usize,
    bytes: usize,
    stop_at: Option<usize>,
    /// Our own reason for stopping the walk. It is kept here because the library would prefix it with the path of keys,
    /// and a mistyped key can contain a password.
    rejection: Option<&'static str>,
}

impl Walk {
    fn run(&mut self, text: &str) -> Result<Node, Problem> {
        (&mut *self).deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| Problem {
            line: error.location().map(|location| location.line()),
            key: String::new(),
            message: self.rejection.map_or_else(|| explain(&error.to_string()), str::to_owned),
        })
    }

    fn reject<E: de::Error>(&mut self, why: &'static str) -> E {
        self.rejection = Some(why);
        E::custom(why)
    }

    fn enter<E: de::Error>(&mut self, is_scalar: bool) -> Result<usize, E> {
        let index = self.nodes;
        if self.stop_at == Some(index) || index == MAX_NODES || self.bytes > MAX_EXPANDED_BYTES {
            return Err(self.reject(TOO_LARGE));
        }
        if index == self.is_scalar.len() {
            self.is_scalar.push(is_scalar);
        }
        self.nodes += 1;
        Ok(index)
    }
}

fn explain(error: &str) -> String {
    const QUOTE_HINT: &str = "put the value in single quotes";
    match error {
        _ if error.contains("recursion limit") => TOO_DEEP.to_owned(),
        _ if error.contains("repetition limit") => {
            "the file's aliases expand it to more than 100 times its size".to_owned()
        }
        _ if error.contains("more than one document") => "the file has several YAML documents: keep one".to_owned(),
        _ if error.contains("unknown anchor") => {
            format!(
                "YAML reads a leading `*` as an alias, and no anchor with that name is defined above it. If it is \
                 meant as text, {QUOTE_HINT}"
            )
        }
        // These errors are not passed on, because they quote the value, which may be a password.
        _ if error.contains("invalid value") || error.contains("invalid type") => {
            format!("the value does not match its YAML tag: {QUOTE_HINT}")
        }
        _ => format!(
            "this is not valid YAML ({error}). Use plain spaces, not tabs or no-break spaces. If a value contains \
             `: ` or ` #`, or starts with a character such as ` @ % \" or ', put the whole value in quotes"
        ),
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        if self.is_scalar.get(self.nodes) == Some(&true) {
            input.deserialize_str(self)
        } else {
            input.deserialize_any(self)
        }
    }
}

/// Only the first walk sees typed scalars, and it needs no values.
macro_rules! typed_scalars {
    ($($method:ident: $kind:ty),+) => {$(
        fn $method<E: de::Error>(self, _: $kind) -> Result<Node, E> {
            self.visit_str("")
        }
    )+};
}

impl<'de> Visitor<'de> for &mut Walk {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    typed_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.bytes += text.len();
        Ok(Node { index: self.enter(true)?, value: Value::Scalar(text.to_owned()) })
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node { index: self.enter(false)?, value: Value::Null })
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(self
            .reject("YAML reads a leading `!` as a tag, and not as part of the value: put the value in single quotes"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let (index, mut items) = (self.enter(false)?, Vec::new());
        while let Some(item) = input.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Node { index, value: Value::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node, A::Error> {
        let (index, mut entries, mut merged) = (self.enter(false)?, Vec::new(), Vec::new());
        while let Some(key) = input.next_key_seed(&mut *self)? {
            let Value::Scalar(name) = key.value else {
                return Err(self.reject("a key here is not a plain name. If a value starts with `{`, put it in quotes"));
            };
            let node = input.next_value_seed(&mut *self)?;
            match node.value {
                Value::List(blocks) if name == "<<" => merged.extend(blocks),
                _ if name == "<<" => merged.push(node),
                _ => entries.push(Entry { key: name, index: key.index, node }),
            }
        }
        for block in merged {
            let Value::Map(inherited) = block.value else {
                return Err(self.reject(
                    "the value of `<<` must be an alias of a block, such as `<<: *defaults`, or a list of such \
                     aliases",
                ));
            };
            let taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
            self.bytes += taken.len();
            entries.extend(inherited.into_iter().filter(|entry| !taken.contains(&entry.key)));
        }
        Ok(Node { index, value: Value::Map(entries) })
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => out.serialize_unit(),
            // Numbers and booleans are printed without quotes, as people write them.
            Value::Scalar(text) => match (text.parse::<i64>(), text.parse::<f64>(), text.parse::<bool>()) {
                (Ok(integer), ..) if integer.to_string() == *text => out.serialize_i64(integer),
                (Err(_), Ok(real), _) if real.is_finite() && format!("{real:?}") == *text => out.serialize_f64(real),
                (.., Ok(flag)) => out.serialize_bool(flag),
                _ => out.serialize_str(text),
            },
            Value::List(items) => out.collect_seq(items),
            Value::Map(entries) => out.collect_map(entries.iter().map(|entry| (&entry.key, &entry.node))),
        }
    }
}

//! Keys as text, for users and for the tracking tables: `42`, `ab-12`, `0x00ff`, or `tag,42` for a composite key.

use itertools::Itertools;

use super::{Field, Layout, Tuples, values};
use crate::schema::Kind;

impl Layout {
    pub fn key_text(&self, key: &[u8]) -> String {
        let mut parts =
            self.key_fields().iter().zip(values(key)).map(|(field, value)| text(field, value.unwrap_or_default()));
        if self.key_width == 1 {
            return parts.next().unwrap_or_default();
        }
        parts.map(|part| part.replace('\\', "\\\\").replace(',', "\\,")).join(",")
    }

    /// Parses `text` and adds it to `keys`. The error says what a key of this table looks like.
    pub fn parse_key(&self, text: &str, keys: &mut Tuples) -> Result<(), String> {
        let parts = if self.key_width == 1 { vec![text.to_owned()] } else { split(text) };
        let invalid = |why: String| format!("{text:?} is not a valid key for {}: {why}", self.table);
        if parts.len() != self.key_width {
            return Err(invalid(format!("write the values of {}, separated by commas", self.key_names().join(", "))));
        }
        let mut key = Tuples::default();
        for (field, part) in self.key_fields().iter().zip(&parts) {
            let value = bytes(field, part).map_err(|expected| invalid(format!("{} must be {expected}", field.name)))?;
            field.push_exact(Some(&value), &mut key).map_err(|error| invalid(error.to_string()))?;
        }
        key.end();
        keys.push(key.get(0));
        Ok(())
    }
}

fn may_be_hex(field: &Field) -> bool {
    field.kind == Kind::Bytes || (field.kind == Kind::Text && !field.is_utf8())
}

fn text(field: &Field, value: &[u8]) -> String {
    let plain = value.iter().all(|byte| (b' '..=b'~').contains(byte)) && !value.starts_with(b"0x");
    if may_be_hex(field) && !plain {
        format!("0x{}", hex::encode(value))
    } else {
        String::from_utf8_lossy(value).into_owned()
    }
}

/// Numbers are put into statements without quotes, so anything else in a numeric field must be rejected.
fn bytes(field: &Field, text: &str) -> Result<Vec<u8>, &'static str> {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let magnitude = text.trim().strip_prefix('-').unwrap_or(text.trim());
    match field.kind {
        Kind::Integer | Kind::Year | Kind::Bits | Kind::Enum | Kind::Set => {
            text.trim().parse::<i128>().map(|number| number.to_string().into_bytes()).map_err(|_| "a whole number")
        }
        Kind::Decimal if magnitude.splitn(2, '.').all(digits) => Ok(text.trim().into()),
        Kind::Decimal => Err("a decimal number"),
        _ => match text.strip_prefix("0x").filter(|_| may_be_hex(field)) {
            Some(digits) => hex::decode(digits).map_err(|_| "bytes, written as 0x and pairs of hex digits"),
            None => Ok(text.into()),
        },
    }
}

fn split(text: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let part = parts.last_mut().expect("there is always one");
        match character {
            '\\' => part.extend(characters.next()),
            ',' => parts.push(String::new()),
            _ => part.push(character),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(fields: &str) -> Layout {
        let fields: Vec<Field> = serde_json::from_str(fields).unwrap();
        Layout { table: "t".into(), key_width: fields.len(), link_width: fields.len(), fields }
    }

    #[test]
    fn a_composite_key_reads_back_from_its_text() {
        let layout = layout(
            r#"[{"name":"a","kind":"text","charset":"utf8mb4"},{"name":"b","kind":"bytes"},{"name":"c","kind":"integer"}]"#,
        );
        let mut keys = Tuples::default();
        layout.parse_key(r"é\,x\\,0x00ff,-07", &mut keys).unwrap();
        assert_eq!(values(keys.get(0)).flatten().collect::<Vec<_>>(), ["é,x\\".as_bytes(), &[0, 255], b"-7"]);
        assert_eq!(layout.key_text(keys.get(0)), r"é\,x\\,0x00ff,-7");
    }

    #[test]
    fn only_a_number_is_accepted_as_a_numeric_key() {
        for kind in ["integer", "decimal", "enum"] {
            let layout = layout(&format!(r#"[{{"name":"id","kind":"{kind}"}}]"#));
            for text in ["1 OR 1", "", "1.2.3", "--1"] {
                assert!(
                    layout.parse_key(text, &mut Tuples::default()).unwrap_err().contains("id must be a"),
                    "{kind} {text}"
                );
            }
        }
    }
}

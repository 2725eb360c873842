//! Names as a config file must spell them.

use itertools::Itertools;

/// `id`, or `[a, b]`.
pub fn key(columns: &[String]) -> String {
    match columns {
        [column] => scalar(column),
        columns => format!("[{}]", columns.iter().map(|column| scalar(column)).join(", ")),
    }
}

/// Bare where every YAML reader would take it for this text.
pub fn scalar(text: &str) -> String {
    let is_word =
        text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let is_keyword = ["null", "true", "false", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_word && !is_keyword { text.to_owned() } else { quoted(text) }
}

/// A JSON string is a YAML string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

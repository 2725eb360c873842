//! Formats table and column names as YAML for the config file.

use itertools::Itertools;

/// Formats a key as `id` or `[a, b]`.
pub fn key(columns: &[String]) -> String {
    match columns {
        [column] => scalar(column),
        columns => format!("[{}]", columns.iter().map(|column| scalar(column)).join(", ")),
    }
}

/// Leaves the text unquoted only if every YAML parser would read it as this string.
pub fn scalar(text: &str) -> String {
    let is_word =
        text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let is_keyword = ["null", "true", "false", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_word && !is_keyword { text.to_owned() } else { quoted(text) }
}

/// Quotes the text as JSON, because every JSON string is also a valid YAML string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

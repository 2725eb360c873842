//! Wording that logs, reports and pages share.

use indicatif::HumanCount;

/// `1 row`, `2,000 rows`, `3 batches`.
pub fn with_noun(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", HumanCount(number))
}

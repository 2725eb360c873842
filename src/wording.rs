//! Wording that logs, reports and pages share.

use indicatif::HumanCount;

/// A number with its noun in the singular or plural: `1 row`, `2,000 rows`, `3 batches`.
pub fn pluralize(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", HumanCount(number))
}

/// The candidate that `word` is most likely a misspelling of, if any is similar enough.
pub fn closest_match<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.chars().take(100).collect::<String>().to_lowercase();
    let similarity = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_substring =
            word.len().min(candidate.len()) > 2 && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate).max(if is_substring { 0.5 } else { 0.0 })
    };
    let scored = candidates.into_iter().map(|candidate| (similarity(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

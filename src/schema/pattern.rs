/// Whether a name matches a pattern in a GRANT or a replication filter. `%` and `_` are wildcards, and `\` escapes
/// them.
pub fn like(name: &str, pattern: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // `matched[n]` says whether the pattern so far matches the first `n` characters of the name.
    let mut matched: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    let mut symbols = pattern.chars();
    while let Some(symbol) = symbols.next() {
        if symbol == '%' {
            let shortest = matched.iter().position(|&yes| yes).unwrap_or(matched.len());
            matched[shortest..].fill(true);
            continue;
        }
        let wanted = match symbol {
            '_' => None,
            '\\' => symbols.next().or(Some('\\')),
            other => Some(other),
        };
        let steps = name.iter().zip(&matched).map(|(&next, &yes)| yes && wanted.is_none_or(|wanted| wanted == next));
        matched = std::iter::once(false).chain(steps).collect();
    }
    matched[name.len()]
}

/// The pattern that matches only this name.
pub fn escaped(name: &str) -> String {
    name.replace('\\', r"\\").replace('_', r"\_").replace('%', r"\%")
}

pub fn has_wildcards(pattern: &str) -> bool {
    pattern.replace(r"\\", "").replace(r"\_", "").replace(r"\%", "").contains(['_', '%'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_unless_escaped() {
        assert!(like("my_shop", "my_shop") && like("myxshop", "my_shop") && like("shop.orders", "sh%.%s"));
        assert!(!like("myxshop", "my\\_shop") && !like("shop2", "shop") && !like("shop", "x%"));
    }
}

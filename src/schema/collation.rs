/// What a collation treats as equal, whatever the charset and whichever server names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Collation {
    /// `bin`, `general_ci`, `0900_ai_ci`.
    rules: String,
    /// Whether trailing spaces are ignored.
    pads: bool,
}

impl Collation {
    pub fn named(name: &str) -> Self {
        let rules = name.split_once('_').map_or(name, |(_, rules)| rules);
        let pads = !rules.contains("nopad") && !rules.contains("0900");
        // MariaDB offers its uca1400 collations in place of MySQL's 0900 ones.
        let rules = rules.replace("nopad_", "").replace("uca1400", "0900");
        Self { rules: if rules.ends_with("bin") { "bin".to_owned() } else { rules }, pads }
    }

    pub fn is_binary(&self) -> bool {
        self.rules == "bin"
    }

    /// Whether any two texts that differ under `other` differ under this one too.
    pub fn separates_all_of(&self, other: &Self) -> bool {
        (self.is_binary() || self.rules == other.rules) && (other.pads || !self.pads)
    }

    /// Whether this one ignores capitals or accents where `other` does not.
    pub fn is_blinder_than(&self, other: &Self) -> bool {
        self.sight() < other.sight()
    }

    fn sight(&self) -> u8 {
        match &self.rules {
            rules if rules.ends_with("_as_ci") => 1,
            rules if rules.ends_with("ci") => 0,
            _ => 2,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn separates(archive: &str, source: &str) -> bool {
        Collation::named(archive).separates_all_of(&Collation::named(source))
    }

    #[test]
    fn the_charset_and_the_servers_spelling_do_not_matter() {
        assert!(separates("utf8mb4_general_ci", "utf8mb3_general_ci"));
        assert!(separates("utf8mb4_uca1400_nopad_ai_ci", "utf8mb4_0900_ai_ci"));
        assert!(separates("utf8mb4_0900_bin", "utf8mb4_nopad_bin"));
    }

    #[test]
    fn a_binary_collation_separates_everything_but_trailing_spaces() {
        assert!(separates("utf8mb4_bin", "latin1_swedish_ci"));
        assert!(!separates("utf8mb4_bin", "utf8mb4_0900_ai_ci"));
        assert!(!separates("utf8mb4_general_ci", "utf8mb4_bin"));
    }
}

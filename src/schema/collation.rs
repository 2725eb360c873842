/// The rules by which a collation compares text, independent of its character set and of each server's name for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Collation {
    /// `bin`, `general_ci`, `0900_ai_ci`.
    rules: String,
    /// Whether trailing spaces are ignored.
    pad_space: bool,
}

impl Collation {
    pub fn named(name: &str) -> Self {
        let rules = name.split_once('_').map_or(name, |(_, rules)| rules);
        let pad_space = !rules.contains("nopad") && !rules.contains("0900");
        // MariaDB offers its uca1400 collations in place of MySQL's 0900 ones.
        let rules = rules.replace("nopad_", "").replace("uca1400", "0900");
        Self { rules: if rules.ends_with("bin") { "bin".to_owned() } else { rules }, pad_space }
    }

    pub fn is_binary(&self) -> bool {
        self.rules == "bin"
    }

    /// Whether any two texts that differ under `other` differ under this one too.
    pub fn distinguishes_all_of(&self, other: &Self) -> bool {
        (self.is_binary() || self.rules == other.rules) && (other.pad_space || !self.pad_space)
    }

    /// Whether this collation ignores case or accents where `other` does not.
    pub fn is_less_sensitive_than(&self, other: &Self) -> bool {
        self.sensitivity() < other.sensitivity()
    }

    fn sensitivity(&self) -> u8 {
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

    fn distinguishes(archive: &str, source: &str) -> bool {
        Collation::named(archive).distinguishes_all_of(&Collation::named(source))
    }

    #[test]
    fn the_charset_and_the_servers_spelling_do_not_matter() {
        assert!(distinguishes("utf8mb4_general_ci", "utf8mb3_general_ci"));
        assert!(distinguishes("utf8mb4_uca1400_nopad_ai_ci", "utf8mb4_0900_ai_ci"));
        assert!(distinguishes("utf8mb4_0900_bin", "utf8mb4_nopad_bin"));
    }

    #[test]
    fn a_binary_collation_distinguishes_everything_but_trailing_spaces() {
        assert!(distinguishes("utf8mb4_bin", "latin1_swedish_ci"));
        assert!(!distinguishes("utf8mb4_bin", "utf8mb4_0900_ai_ci"));
        assert!(!distinguishes("utf8mb4_general_ci", "utf8mb4_bin"));
    }
}

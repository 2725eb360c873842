use itertools::Itertools;

use crate::harness::is_mariadb;

/// Each kind has a different key for every number from 1 to this.
pub const MOST_KEYS: usize = 250;

#[derive(Debug, Clone)]
pub struct KeyKind {
    pub name: &'static str,
    /// For each column, its type and an expression that makes a value from the number `#`.
    pub parts: Vec<(String, &'static str)>,
}

impl KeyKind {
    pub fn columns(&self, prefix: &str) -> Vec<String> {
        (0..self.parts.len()).map(|part| format!("{prefix}{part}")).collect()
    }

    pub fn definitions(&self, prefix: &str, null: &str) -> String {
        self.columns(prefix).iter().zip(&self.parts).map(|(name, (kind, _))| format!("{name} {kind} {null}")).join(", ")
    }

    /// The key for a number, which may be an SQL expression.
    pub fn values(&self, number: impl std::fmt::Display) -> Vec<String> {
        self.parts.iter().map(|(_, value)| value.replace('#', &format!("({number})"))).collect()
    }
}

pub fn all() -> Vec<KeyKind> {
    // The labels sort the other way round from their indexes, and look like other indexes.
    let labels = (1..=MOST_KEYS).rev().map(|label| format!("'{label}'")).join(",");
    let enumeration = format!("ENUM({labels})");
    let mut kinds: Vec<(_, Vec<(&str, _)>)> = vec![
        ("int", vec![("INT", "# - 20")]),
        ("tiny", vec![("TINYINT", "# - 129")]),
        ("zerofill", vec![("INT(8) ZEROFILL", "# * 7")]),
        // Neighbours that a double cannot tell apart.
        ("huge", vec![("BIGINT UNSIGNED", "18446744073709551615 - #")]),
        ("decimal", vec![("DECIMAL(40, 20)", "12345678901234567890.5 + # * 0.00000000000000000001")]),
        ("bit", vec![("BIT(64)", "CAST(# AS UNSIGNED) * 72057594037927937")]),
        ("year", vec![("YEAR", "1901 + #")]),
        ("date", vec![("DATE", "DATE '1999-12-01' + INTERVAL # DAY")]),
        ("time", vec![("TIME(3)", "SEC_TO_TIME((# - 20) * 3600.001)")]),
        ("datetime", vec![("DATETIME(6)", "TIMESTAMP '2001-02-03 04:05:06' + INTERVAL # MICROSECOND")]),
        ("timestamp", vec![("TIMESTAMP(3)", "FROM_UNIXTIME(1600000000 + # * 0.125)")]),
        ("enum", vec![(&enumeration, "CAST(# AS UNSIGNED)")]),
        ("set", vec![("SET('z','y','x','w','v','u','t','s')", "CAST(# AS UNSIGNED)")]),
        // In the collation's order, which is not that of the bytes.
        ("text", vec![("VARCHAR(20) CHARSET utf8mb4", "CONCAT(ELT(1 + # % 6, 'a', 'B', 'é', 'Z', '😀', '_'), #)")]),
        ("awkward", vec![("VARCHAR(20) COLLATE utf8mb4_bin", "CONCAT(CHAR(# % 48 USING utf8mb4), #, ',\"''')")]),
        ("digits", vec![("VARCHAR(20)", "CONCAT(REPEAT('0', # % 5), # DIV 5)")]),
        ("latin1", vec![("CHAR(6) COLLATE latin1_german2_ci", "CONCAT(CHAR(192 + # % 64 USING latin1), #)")]),
        ("sjis", vec![("VARCHAR(6) CHARSET sjis", "CONCAT(IF(# % 2, _sjis X'815F', _sjis X'955C'), #)")]),
        ("utf16", vec![("VARCHAR(9) CHARSET utf16", "CONCAT('😀', #)")]),
        ("binary", vec![("BINARY(16)", "UNHEX(MD5(#))")]),
        ("varbinary", vec![("VARBINARY(20)", "CONCAT(CHAR(# DIV 4), REPEAT(CHAR(0), # % 4))")]),
        ("pair", vec![("INT", "# % 4"), ("VARCHAR(9)", "CONCAT(IF(# % 3, 'a', 'B'), # DIV 4)")]),
        (
            "triple",
            vec![
                ("ENUM('z','a')", "1 + # % 2"),
                ("DATE", "DATE '2020-01-01' + INTERVAL # % 5 DAY"),
                ("BINARY(2)", "CHAR(#)"),
            ],
        ),
    ];
    if is_mariadb() {
        kinds.push(("uuid", vec![("UUID", "INSERT(INSERT(MD5(#), 13, 1, '1'), 17, 1, '8')")]));
        kinds.push(("inet6", vec![("INET6", "CONCAT('2001:db8::', HEX(# * 97))")]));
    }
    let own = |parts: Vec<(&str, _)>| parts.into_iter().map(|(kind, value)| (kind.to_owned(), value)).collect();
    kinds.into_iter().map(|(name, parts)| KeyKind { name, parts: own(parts) }).collect()
}

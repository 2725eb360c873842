//! Finds the narrowest type that can store both the values already in the archive and those that the source will send.

use itertools::Itertools;

use super::{Column, Fit, Kind};

/// Returns `None` if no type can store the values of both columns exactly.
pub fn widened(archive: &Column, wanted: &Column) -> Option<Column> {
    let base = match (archive.charset(), wanted.charset()) {
        // Keep the archive's collation, so that its values sort and compare as before.
        (own, other) if own == other || own == "utf8mb4" => archive,
        _ => wanted,
    };
    if matches!(wanted.kind(), Some(Kind::Enum | Kind::Set)) && archive.kind() == wanted.kind() {
        // The source's labels must come first, because rows are copied by number. The rows already in the archive are
        // not affected, because ALTER TABLE converts them by label.
        let labels = wanted.labels().into_iter().chain(archive.labels()).unique().join(",");
        return Some(base.retyped(&format!("{}({labels})", wanted.data_type)));
    }
    let fits_both = |column: &Column| [archive, wanted].iter().all(|other| column.fit_for(other) == Fit::Exact);
    let candidates = std::iter::once(wanted.column_type.clone()).chain(wider_types(archive, wanted));
    candidates.map(|column_type| base.retyped(&column_type)).find(fits_both)
}

fn wider_types(archive: &Column, wanted: &Column) -> Vec<String> {
    let larger = |measure: fn(&Column) -> u64| measure(archive).max(measure(wanted));
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect_vec();
    let length = larger(Column::length);
    match wanted.kind() {
        Some(Kind::Integer) => names(&["smallint", "mediumint", "int", "bigint"]),
        Some(Kind::Float) => names(&["double"]),
        Some(Kind::Decimal) => {
            let (whole, scale) = (larger(Column::whole_digits), larger(|column| column.argument(1).unwrap_or(0)));
            Vec::from_iter((whole + scale <= 65).then(|| format!("decimal({},{scale})", whole + scale)))
        }
        Some(Kind::Text) => {
            let short = (length <= 8000).then(|| format!("varchar({length})"));
            short.into_iter().chain(names(&["text", "mediumtext", "longtext"])).collect()
        }
        Some(Kind::Bytes) => {
            let short = (length <= 8000).then(|| format!("varbinary({length})"));
            short.into_iter().chain(names(&["blob", "mediumblob", "longblob", "geometry"])).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widen(archive: &str, source: &str) -> Option<String> {
        widened(&Column::sample(archive), &Column::sample(source)).map(|column| column.describe_type())
    }

    #[test]
    fn the_new_type_holds_the_old_rows_and_the_new() {
        for (archive, source, both) in [
            ("int", "bigint", "bigint"),
            ("int", "int unsigned", "bigint"),
            ("decimal(10,2)", "decimal(9,4)", "decimal(12,4)"),
            ("varchar(50)/latin1", "varchar(20)/utf8mb4", "varchar(50) utf8mb4"),
            ("varchar(9)/utf8mb4", "varchar(20)/latin1", "varchar(20) utf8mb4"),
            ("text/latin1", "text/utf8mb4", "mediumtext utf8mb4"),
            ("binary(4)", "binary(8)", "varbinary(8)"),
            ("enum('a','b','c')", "enum('a','x','c')", "enum('a','x','c','b')"),
        ] {
            assert_eq!(widen(archive, source).as_deref(), Some(both));
        }
    }

    #[test]
    fn a_change_of_meaning_is_left_to_a_person() {
        for (archive, source) in
            [("bigint", "bigint unsigned"), ("int", "varchar(20)/utf8mb4"), ("timestamp", "datetime")]
        {
            assert_eq!(widen(archive, source), None, "{archive} and {source}");
        }
    }
}

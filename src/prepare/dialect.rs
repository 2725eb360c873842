use crate::mysql::{self, Connection, Flavor, Server};
use crate::schema::{Collation, Column, Fit, Kind};

/// The column types and collations that the destination server supports.
pub struct Dialect {
    pub flavor: Flavor,
    /// Pairs of a character set and one of its collations.
    collations: Vec<(String, String)>,
}

impl Dialect {
    pub async fn read(connection: &mut Connection) -> mysql::Result<Self> {
        let flavor = Server::read(connection).await?.flavor;
        let sql = "SELECT * FROM information_schema.collation_character_set_applicability";
        let pair = |row: &mysql::TextRow| {
            let collation = row.named("full_collation_name").or_else(|| row.named("collation_name"))?;
            Some((row.named("character_set_name")?, collation))
        };
        Ok(Self { flavor, collations: mysql::query(connection, sql).await?.iter().filter_map(pair).collect() })
    }

    /// Returns an ordinary column that can store the source column's values on this server, or `None` if the server has
    /// no suitable type or character set.
    pub fn column_for(&self, source: &Column) -> Option<Column> {
        // A generated column becomes an ordinary one, so that the archive does not need the functions in its
        // expression.
        let mut column = Column { generated: false, nullable: source.nullable || source.generated, ..source.clone() };
        match (self.flavor, source.kind()?) {
            (Flavor::MariaDb, Kind::Json) => column = as_text(&column, "longtext"),
            (Flavor::MariaDb, _) if source.data_type == "geomcollection" => {
                column = column.retyped("geometrycollection")
            }
            (Flavor::MySql, Kind::UuidOrInet) => {
                column = as_text(&column, &format!("varchar({})", source.max_text_length()))
            }
            _ => {}
        }
        if let Some(name) = &column.collation {
            column.collation = Some(self.collation_for(column.charset(), name)?.clone());
        }
        (column.fit_for(source) != Fit::Narrower).then_some(column)
    }

    /// Returns the same collation if the server has it. Otherwise returns the closest one that keeps different keys
    /// distinct.
    pub fn collation_for(&self, charset: &str, name: &str) -> Option<&String> {
        let wanted = Collation::named(name);
        let same_charset = |own: &str| own == charset || (own, charset) == ("utf8", "utf8mb3");
        let offered = self.collations.iter().filter(|(own, _)| same_charset(own)).map(|(_, collation)| collation);
        offered
            .filter(|own| Collation::named(own).distinguishes_all_of(&wanted) || Collation::named(own).is_binary())
            .min_by_key(|own| {
                let rules = Collation::named(own);
                (*own != name, !rules.distinguishes_all_of(&wanted), rules.is_binary(), rules != wanted, own.len())
            })
    }
}

fn as_text(column: &Column, column_type: &str) -> Column {
    let (charset, collation) = (Some("utf8mb4".to_owned()), Some("utf8mb4_bin".to_owned()));
    Column { charset, collation, ..column.retyped(column_type) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(flavor: Flavor, collations: &[&str], column_type: &str, collation: Option<&str>) -> Option<String> {
        let collations = collations.iter().map(|&name| ("utf8mb4".to_owned(), name.to_owned())).collect();
        let source = Column { name: "c".into(), collation: collation.map(Into::into), ..Column::sample(column_type) };
        Dialect { flavor, collations }.column_for(&source).map(|column| column.definition())
    }

    #[test]
    fn a_collation_that_the_other_server_lacks_becomes_one_that_merges_no_keys() {
        let text = |offered: &[&str], wanted| on(Flavor::MariaDb, offered, "text/utf8mb4", Some(wanted)).unwrap();
        let old = ["utf8mb4_general_ci", "utf8mb4_bin", "utf8mb4_nopad_bin"];
        let new = [&old[..], &["utf8mb4_uca1400_ai_ci", "utf8mb4_uca1400_nopad_ai_ci"]].concat();
        assert_eq!(text(&new, "utf8mb4_general_ci"), "`c` text COLLATE utf8mb4_general_ci NOT NULL");
        assert_eq!(text(&new, "utf8mb4_0900_ai_ci"), "`c` text COLLATE utf8mb4_uca1400_nopad_ai_ci NOT NULL");
        assert_eq!(text(&old, "utf8mb4_0900_ai_ci"), "`c` text COLLATE utf8mb4_nopad_bin NOT NULL");
    }

    #[test]
    fn a_type_that_the_other_server_lacks_becomes_text() {
        assert_eq!(
            on(Flavor::MariaDb, &["utf8mb4_bin"], "json", None).unwrap(),
            "`c` longtext COLLATE utf8mb4_bin NOT NULL"
        );
        assert_eq!(
            on(Flavor::MySql, &["utf8mb4_bin"], "uuid", None).unwrap(),
            "`c` varchar(36) COLLATE utf8mb4_bin NOT NULL"
        );
    }
}

//! What `SHOW GRANTS` says, for the privileges that no harmless statement can probe. It covers the active roles.

use std::fmt;

use itertools::Itertools;

use super::pattern::{escaped, has_wildcards, like};
use crate::mysql::{self, Connection, ident};

const ALL: &str = "ALL PRIVILEGES";

/// The account that the server took a connection for. It prints as GRANT wants it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub user: String,
    pub host: String,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", ident(&self.user), ident(&self.host))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grants {
    pub account: Account,
    lines: Vec<Line>,
    folds_names: bool,
    /// With `partial_revokes`, a schema's name in a grant is no pattern.
    literal_names: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Line {
    /// A partial revoke, which takes a global privilege away in one schema.
    revokes: bool,
    /// One that is limited to some columns keeps its opening bracket: `SELECT (`.
    privileges: Vec<String>,
    /// `None` stands for `*`.
    schema: Option<String>,
    table: Option<String>,
}

impl Grants {
    pub async fn read(connection: &mut Connection) -> mysql::Result<Self> {
        let sql = "SELECT CURRENT_USER(), @@lower_case_table_names > 0 /*!80016 , @@partial_revokes */; SHOW GRANTS";
        let rows = mysql::query(connection, sql).await?;
        let (first, rest) =
            rows.split_first().ok_or_else(|| mysql::Error::unexpected("the server named no account"))?;
        let name = first.text(0);
        let (user, host) = name.rsplit_once('@').unwrap_or((&name, "%"));
        Ok(Self {
            account: Account { user: user.to_owned(), host: host.to_owned() },
            lines: rest.iter().filter_map(|row| Line::parse(&row.text(0))).collect(),
            folds_names: first.flag(1),
            literal_names: first.flag(2),
        })
    }

    /// Whether the account holds the privilege on the whole of the table.
    pub fn allow(&self, privilege: &str, schema: &str, table: &str) -> bool {
        let gives = |line: &Line| line.privileges.iter().any(|name| name == privilege || name == ALL);
        let (revoked, granted): (Vec<_>, Vec<_>) = self.covering(schema, table).partition(|line| line.revokes);
        let globally =
            granted.iter().any(|line| line.schema.is_none() && gives(line)) && !revoked.into_iter().any(gives);
        // Of several patterns that match a schema, the server heeds only one: one without wildcards, if there is any.
        let by_pattern = self.on_schema(schema).map(|(pattern, line)| (pattern, gives(line)));
        let likeliest =
            by_pattern.into_grouping_map().max().into_iter().min_set_by_key(|(pattern, _)| has_wildcards(pattern));
        let by_schema = !likeliest.is_empty() && likeliest.iter().all(|&(_, gives)| gives);
        globally || by_schema || granted.iter().any(|line| line.table.is_some() && gives(line))
    }

    /// Whether SELECT is granted only column by column, so that the catalogue may hide other columns.
    pub fn hide_columns(&self, schema: &str, table: &str) -> bool {
        self.covering(schema, table).any(|line| line.privileges.iter().any(|name| name.ends_with('(')))
            && !self.allow("SELECT", schema, table)
    }

    /// The statement that gives the account these privileges in the whole schema, and takes none from it.
    ///
    /// The server heeds only one of the grants that match a schema. So this adds to the one that names it, or else
    /// repeats what wider patterns give.
    pub fn grant_on_schema(&self, privileges: &[impl AsRef<str>], schema: &str) -> String {
        let exact = if self.literal_names { schema.to_owned() } else { escaped(schema) };
        let held = |name: &&str| self.on_schema(schema).any(|(pattern, _)| pattern == name);
        let existing = [exact.as_str(), schema].into_iter().find(held);
        let wider = self.on_schema(schema).filter(|_| existing.is_none()).flat_map(|(_, line)| &line.privileges);
        let all = privileges.iter().map(AsRef::as_ref).chain(wider.map(String::as_str));
        let mut privileges = all.filter(|name| *name != "USAGE").unique().collect_vec();
        if privileges.contains(&ALL) {
            privileges.retain(|name| *name == ALL);
        }
        let (privileges, name) = (privileges.iter().join(", "), ident(existing.unwrap_or(&exact)));
        format!("GRANT {privileges} ON {name}.* TO {};", self.account)
    }

    /// The grants on the whole schema, each with its pattern.
    fn on_schema(&self, schema: &str) -> impl Iterator<Item = (&String, &Line)> {
        let whole = self.covering(schema, "").filter(|line| !line.revokes && line.table.is_none());
        whole.filter_map(|line| Some((line.schema.as_ref()?, line)))
    }

    fn covering<'a>(&'a self, schema: &str, table: &str) -> impl Iterator<Item = &'a Line> {
        let fold = |name: &str| if self.folds_names { name.to_lowercase() } else { name.to_owned() };
        let (schema, table) = (fold(schema), fold(table));
        self.lines.iter().filter(move |line| match (&line.schema, &line.table) {
            (None, _) => true,
            (Some(own), None) if !self.literal_names && !line.revokes => like(&schema, &fold(own)),
            (Some(own), None) => fold(own) == schema,
            (Some(own), Some(own_table)) => fold(own) == schema && fold(own_table) == table,
        })
    }
}

impl Line {
    /// `None` for a line about a role, a proxy or a routine.
    fn parse(text: &str) -> Option<Self> {
        let (verb, rest) = text.split_once(' ')?;
        let (mut privileges, mut current, mut rest) = (Vec::new(), String::new(), rest);
        let mut in_columns = false;
        let object = loop {
            if let Some(object) = rest.strip_prefix(" ON ") {
                break object;
            }
            if let Some((_, after)) = name(rest).filter(|(name, _)| name.is_some()) {
                rest = after;
                continue;
            }
            let mut characters = rest.chars();
            match characters.next()? {
                ')' => in_columns = false,
                _ if in_columns => {}
                ',' => privileges.push(std::mem::take(&mut current).trim().to_owned()),
                character => {
                    in_columns = character == '(';
                    current.push(character);
                }
            }
            rest = characters.as_str();
        };
        privileges.push(current.trim().to_owned());
        let (schema, rest) = name(object)?;
        let (table, _) = name(rest.strip_prefix('.')?)?;
        Some(Self { revokes: verb == "REVOKE", privileges, schema, table })
    }
}

/// Takes a quoted name or `*` off the front.
fn name(text: &str) -> Option<(Option<String>, &str)> {
    if let Some(rest) = text.strip_prefix('*') {
        return Some((None, rest));
    }
    let quote = text.chars().next().filter(|quote| matches!(quote, '`' | '"'))?;
    let (mut name, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest.split_once(quote)?;
        name.push_str(part);
        match after.strip_prefix(quote) {
            Some(more) => rest = more,
            None => return Some((Some(name), after)),
        }
        name.push(quote);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(lines: &[&str]) -> Grants {
        let account = Account { user: "u".into(), host: "%".into() };
        Grants {
            account,
            lines: lines.iter().filter_map(|line| Line::parse(line)).collect(),
            folds_names: false,
            literal_names: false,
        }
    }

    #[test]
    fn a_privilege_may_come_from_the_server_a_schema_pattern_or_the_table() {
        for line in [
            "GRANT ALL PRIVILEGES ON *.* TO `u`@`%`",
            "GRANT SELECT, TRIGGER ON `my\\_s%`.* TO `r`",
            "GRANT SELECT (`a ON b`, `c`), TRIGGER ON `my_shop`.`t` TO `u`@`%`",
            "GRANT TRIGGER ON \"my_shop\".* TO \"u\"@\"%\"",
        ] {
            assert!(grants(&[line]).allow("TRIGGER", "my_shop", "t"), "{line}");
        }
    }

    #[test]
    fn other_objects_roles_and_partial_revokes_give_nothing() {
        for lines in [
            &["GRANT TRIGGER ON `my_shop`.`other` TO `u`@`%`"][..],
            &["GRANT TRIGGER ON `my%`.* TO `u`@`%`", "GRANT SELECT ON `my_shop`.* TO `u`@`%`"],
            &["GRANT TRIGGER ON `_y_shop`.* TO `u`@`%`", "GRANT SELECT ON `my\\_sho%`.* TO `u`@`%`"],
            &["GRANT `TRIGGER` TO `u`@`%`"],
            &["GRANT ALL PRIVILEGES ON PROCEDURE `my_shop`.`t` TO `u`@`%`"],
            &["GRANT TRIGGER ON *.* TO `u`@`%`", "REVOKE TRIGGER ON `my_shop`.* FROM `u`@`%`"],
        ] {
            assert!(!grants(lines).allow("TRIGGER", "my_shop", "t"), "{lines:?}");
        }
    }

    #[test]
    fn select_on_some_columns_hides_the_rest() {
        let some = "GRANT SELECT (`id`), DELETE ON `shop`.`t` TO `u`@`%`";
        assert!(grants(&[some]).hide_columns("shop", "t"));
        assert!(!grants(&[some, "GRANT SELECT ON `shop`.* TO `u`@`%`"]).hide_columns("shop", "t"));
    }
}

//! Parses `SHOW GRANTS`, for the privileges that cannot be tested with a harmless statement. It includes the active
//! roles.

use std::fmt;

use itertools::Itertools;

use super::pattern::{escaped, has_wildcards, like};
use crate::mysql::{self, Connection, ident};

const ALL: &str = "ALL PRIVILEGES";

/// The account that the server matched a connection to. It prints in the form that GRANT expects.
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
    lines: Vec<GrantLine>,
    ignores_case: bool,
    /// With `partial_revokes`, a schema name in a grant is a literal name and not a pattern.
    partial_revokes: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct GrantLine {
    /// A partial revoke, which takes a global privilege away in one schema.
    revokes: bool,
    /// A privilege that is limited to some columns keeps its opening bracket: `SELECT (`.
    privileges: Vec<String>,
    /// `None` stands for `*`.
    schema: Option<String>,
    table: Option<String>,
}

impl Grants {
    pub async fn read(connection: &mut Connection) -> mysql::Result<Self> {
        let sql = "SELECT CURRENT_USER(), @@lower_case_table_names > 0 /*!80016 , @@partial_revokes */; SHOW GRANTS";
        let rows = mysql::query(connection, sql).await?;
        let (first, rest) = rows
            .split_first()
            .ok_or_else(|| mysql::Error::unexpected("the server did not report the current account"))?;
        let name = first.text(0);
        let (user, host) = name.rsplit_once('@').unwrap_or((&name, "%"));
        Ok(Self {
            account: Account { user: user.to_owned(), host: host.to_owned() },
            lines: rest.iter().filter_map(|row| GrantLine::parse(&row.text(0))).collect(),
            ignores_case: first.flag(1),
            partial_revokes: first.flag(2),
        })
    }

    /// Whether the account has the privilege on the whole table.
    pub fn allow(&self, privilege: &str, schema: &str, table: &str) -> bool {
        let grants_it = |line: &GrantLine| line.privileges.iter().any(|name| name == privilege || name == ALL);
        let (revoked, granted): (Vec<_>, Vec<_>) = self.lines_covering(schema, table).partition(|line| line.revokes);
        let globally =
            granted.iter().any(|line| line.schema.is_none() && grants_it(line)) && !revoked.into_iter().any(grants_it);
        // If several patterns match a schema, the server uses only one of them, and prefers one without wildcards.
        let by_pattern = self.on_schema(schema).map(|(pattern, line)| (pattern, grants_it(line)));
        let best_patterns =
            by_pattern.into_grouping_map().max().into_iter().min_set_by_key(|(pattern, _)| has_wildcards(pattern));
        let by_schema = !best_patterns.is_empty() && best_patterns.iter().all(|&(_, grants_it)| grants_it);
        globally || by_schema || granted.iter().any(|line| line.table.is_some() && grants_it(line))
    }

    /// Whether the account has column privileges but no SELECT on the whole table. If so, information_schema may hide
    /// the other columns.
    pub fn may_hide_columns(&self, schema: &str, table: &str) -> bool {
        self.lines_covering(schema, table).any(|line| line.privileges.iter().any(|name| name.ends_with('(')))
            && !self.allow("SELECT", schema, table)
    }

    /// The statement that grants the account these privileges on the whole schema, without making it lose any.
    ///
    /// The server uses only one of the grants that match a schema. So this adds to the grant that names the schema, if
    /// there is one. Otherwise it repeats the privileges that the account has through wider patterns.
    pub fn grant_on_schema(&self, privileges: &[impl AsRef<str>], schema: &str) -> String {
        let exact = if self.partial_revokes { schema.to_owned() } else { escaped(schema) };
        let has_grant_on = |name: &&str| self.on_schema(schema).any(|(pattern, _)| pattern == name);
        let existing = [exact.as_str(), schema].into_iter().find(has_grant_on);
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
    fn on_schema(&self, schema: &str) -> impl Iterator<Item = (&String, &GrantLine)> {
        let whole = self.lines_covering(schema, "").filter(|line| !line.revokes && line.table.is_none());
        whole.filter_map(|line| Some((line.schema.as_ref()?, line)))
    }

    fn lines_covering<'a>(&'a self, schema: &str, table: &str) -> impl Iterator<Item = &'a GrantLine> {
        let fold = |name: &str| if self.ignores_case { name.to_lowercase() } else { name.to_owned() };
        let (schema, table) = (fold(schema), fold(table));
        self.lines.iter().filter(move |line| match (&line.schema, &line.table) {
            (None, _) => true,
            (Some(own), None) if !self.partial_revokes && !line.revokes => like(&schema, &fold(own)),
            (Some(own), None) => fold(own) == schema,
            (Some(own), Some(own_table)) => fold(own) == schema && fold(own_table) == table,
        })
    }
}

impl GrantLine {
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

/// Parses a quoted name or `*` at the start of the text, and returns it with the rest of the text.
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
            lines: lines.iter().filter_map(|line| GrantLine::parse(line)).collect(),
            ignores_case: false,
            partial_revokes: false,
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
        assert!(grants(&[some]).may_hide_columns("shop", "t"));
        assert!(!grants(&[some, "GRANT SELECT ON `shop`.* TO `u`@`%`"]).may_hide_columns("shop", "t"));
    }
}

//! Formats the draft as YAML. It does not use a YAML library, because those cannot write comments.

use itertools::Itertools;

use super::link::{Evidence, Link};
use super::tree::Tree;
use crate::config::{Action, Filter};
use crate::preflight::yaml::{key, quoted, scalar};

pub fn job(name: &str, filter: &Filter, tree: &Tree) -> String {
    let mut lines = vec![
        "jobs:".to_owned(),
        format!("  {}:", scalar(name)),
        format!("    root_table: {}", scalar(&tree.root)),
        format!("    primary_key: {}", key(&tree.primary_key)),
        format!("    where: {}", quoted(&filter.to_string())),
    ];
    let relations = relations(tree, &tree.root);
    if tree.has_blocking_relation() {
        lines.push(
            "    # With `action: block`, a row is skipped while a row that is not being removed refers to it or its \
             related rows."
                .into(),
        );
        lines.push(
            "    # Remove `action: block` only if the referring rows should be removed too, even if they do not \
             match `where`."
                .to_owned(),
        );
    }
    if tree.guesses() > 0 {
        lines.push(
            "    # No constraint enforces the relations that are commented out: they are guesses. Uncomment the \
             correct ones."
                .into(),
        );
    }
    lines.extend(relations.iter().map(|line| format!("    {line}")));
    lines.join("\n") + "\n"
}

pub fn comment(text: &str) -> String {
    format!("# {}", text.replace(|c: char| c.is_control() || c.is_whitespace(), " "))
}

fn relations(tree: &Tree, table: &str) -> Vec<String> {
    let items =
        tree.links_of(table).iter().flat_map(|link| item(tree, link)).map(|line| format!("  {line}")).collect_vec();
    if items.is_empty() { items } else { std::iter::once("relations:".to_owned()).chain(items).collect() }
}

fn item(tree: &Tree, link: &Link) -> Vec<String> {
    if link.evidence == Evidence::Unusable {
        let (table, column, why) = (&link.table, link.foreign_key.join(", "), link.remarks.join("; "));
        return vec![comment(&format!("{table}.{column} may refer to this table too, but {why}"))];
    }
    let (fields, nested) = (fields(link), if link.expands { relations(tree, &link.table) } else { Vec::new() });
    let mut lines = match nested.is_empty() {
        true => vec![format!("- {{{}}}", fields.join(", "))],
        false => {
            let lead = |place| if place == 0 { '-' } else { ' ' };
            fields.iter().chain(&nested).enumerate().map(|(place, line)| format!("{} {line}", lead(place))).collect()
        }
    };
    if !link.remarks.is_empty() {
        lines[0] += &format!("  {}", comment(&link.remarks.join("; ")));
    }
    // A guess that is nested in another guess is commented out twice, so that each must be accepted separately.
    if link.evidence == Evidence::Guess { lines.iter().map(|line| format!("# {line}")).collect() } else { lines }
}

fn fields(link: &Link) -> Vec<String> {
    let fields = [
        ("table", Some(scalar(&link.table))),
        ("primary_key", Some(key(&link.primary_key))),
        ("foreign_key", Some(key(&link.foreign_key))),
        ("references", link.references.as_deref().map(key)),
        ("match", link.matches.as_ref().map(|(column, value)| format!("{{{}: {}}}", scalar(column), scalar(value)))),
        ("dependency_type", link.one_to_one.then(|| quoted("1-1"))),
        ("action", (link.action == Action::Block).then(|| link.action.to_string())),
    ];
    fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect()
}

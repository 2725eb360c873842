//! Whether a constraint says "belongs to" or only "mentions". When in doubt it mentions: `block` takes no row.

use itertools::Itertools;

use super::naming::{Mention, Naming, words};
use super::{DeleteRule, ForeignKey, Table};

/// What speaks for a constraint being ownership, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    plainly_named: bool,
    required: bool,
    cascades: bool,
    is_the_key: bool,
}

/// Why rows of `child` do not belong to the row that `key` refers to. `all` are the child's constraints.
pub fn doubt(naming: &Naming, child: &Table, key: &ForeignKey, all: &[ForeignKey]) -> Option<String> {
    let (name, parent, column) = (&child.name, &key.referenced_table, key.columns.join(", "));
    if key.on_delete == DeleteRule::SetNull {
        return Some(format!("ON DELETE SET NULL: {name} rows outlive their {parent} row"));
    }
    let signs = |key: &ForeignKey| signs(naming, child, key);
    let own = signs(key);
    let (rivals, others): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|other| {
            other.columns != key.columns && other.on_delete != DeleteRule::SetNull && other.referenced_table != *name
        })
        .partition(|other| other.referenced_table == *parent);
    if let Some(rival) = rivals.iter().find(|rival| signs(rival) >= own) {
        return Some(format!(
            "these rows also refer to {parent} by {}, and that row may stay",
            rival.columns.join(", ")
        ));
    }
    if words(&column).last().is_some_and(|word| word == "by") && !own.cascades {
        return Some(format!("{column} records who acted, not who owns"));
    }
    let named_after_parent = naming.named_after(name, parent);
    if own.required && own.cascades {
        return None;
    }
    // Another parent that it cannot do without, and that has the better claim.
    let owner = others.iter().filter(|other| signs(other).required).find(|other| {
        let theirs = signs(other);
        let by_name = naming.named_after(name, &other.referenced_table) || (theirs.plainly_named && !own.plainly_named);
        (theirs.cascades && !(named_after_parent && own.cascades))
            || (!named_after_parent && (!own.required || by_name))
    });
    if let Some(owner) = owner {
        return Some(format!("reads as a mention: {name} rows have another parent, {}", owner.referenced_table));
    }
    let mere_mention = !own.required && !own.cascades && !own.plainly_named && !named_after_parent;
    mere_mention.then(|| format!("{column} is optional, and reads as a mention"))
}

/// Why a child could leave with one row of `parent` while another that it belongs to stays.
pub fn not_unique(parent: &Table, key: &ForeignKey) -> Option<String> {
    (!parent.is_unique(&key.referenced_columns)).then(|| format!("several {} rows can share one of these", parent.name))
}

/// The child's other required parents, where the database does not say that this one owns it.
pub fn shared_with<'a>(child: &Table, key: &ForeignKey, all: &'a [ForeignKey]) -> Vec<&'a String> {
    let others = all.iter().filter(|other| other.referenced_table != key.referenced_table && is_required(child, other));
    others.filter(|_| key.on_delete != DeleteRule::Cascade).map(|other| &other.referenced_table).unique().collect()
}

fn is_required(child: &Table, key: &ForeignKey) -> bool {
    key.columns.iter().filter_map(|name| child.column(name)).all(|column| !column.nullable)
}

fn signs(naming: &Naming, child: &Table, key: &ForeignKey) -> Signs {
    let pairs = || key.columns.iter().zip(&key.referenced_columns);
    let mention = |(column, target): (&String, &String)| match column == target && words(column) != ["id"] {
        true => Some(Mention::Plain),
        false => naming.target(&key.referenced_table, target).mention(&words(column)),
    };
    Signs {
        plainly_named: pairs().next_back().and_then(mention) == Some(Mention::Plain),
        required: is_required(child, key),
        cascades: key.on_delete == DeleteRule::Cascade,
        is_the_key: child
            .primary_key()
            .is_some_and(|index| index.columns.iter().sorted().eq(key.columns.iter().sorted())),
    }
}

/// The key that a job would name for this table.
pub fn key_of(table: &Table) -> Option<&Vec<String>> {
    let key = table.keys().next().map(|index| &index.columns);
    key.filter(|columns| columns.iter().filter_map(|name| table.column(name)).all(|column| column.can_be_key()))
}

/// Why no job can move this table's rows.
pub fn immovable(table: &Table) -> Option<String> {
    match key_of(table) {
        _ if table.engine != "InnoDB" => Some(format!("{} is a {} table, not InnoDB", table.name, table.engine)),
        None => Some(format!("{} has no key to tell its rows apart by", table.name)),
        Some(_) => None,
    }
}

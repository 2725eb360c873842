//! Guesses whether a foreign key means that the child row belongs to its parent, or only refers to it. When in doubt it
//! chooses "only refers", because that leads to `action: block`, which never moves a row.

use itertools::Itertools;

use super::naming::{NameMatch, NamingConvention, words};
use super::{DeleteRule, ForeignKey, Table};

/// The evidence that a foreign key means ownership. The fields are in order of importance, which `Ord` relies on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Evidence {
    column_names_parent: bool,
    required: bool,
    cascades: bool,
    is_primary_key: bool,
}

/// The reason to think that rows of `child` do not belong to the row that `key` refers to, if there is one. `all` lists
/// every foreign key of the child.
pub fn why_not_owned(naming: &NamingConvention, child: &Table, key: &ForeignKey, all: &[ForeignKey]) -> Option<String> {
    let (name, parent, column) = (&child.name, &key.referenced_table, key.columns.join(", "));
    if key.on_delete == DeleteRule::SetNull {
        return Some(format!(
            "the foreign key is ON DELETE SET NULL, so {name} rows are meant to outlive their {parent} row"
        ));
    }
    let evidence = |key: &ForeignKey| evidence(naming, child, key);
    let own = evidence(key);
    let (same_parent, others): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|other| {
            other.columns != key.columns && other.on_delete != DeleteRule::SetNull && other.referenced_table != *name
        })
        .partition(|other| other.referenced_table == *parent);
    if let Some(other_key) = same_parent.iter().find(|other_key| evidence(other_key) >= own) {
        return Some(format!(
            "these rows also refer to {parent} through {}, and the job may not select that row",
            other_key.columns.join(", ")
        ));
    }
    if words(&column).last().is_some_and(|word| word == "by") && !own.cascades {
        return Some(format!("{column} appears to record who did something, not who owns the row"));
    }
    let named_after_parent = naming.named_after(name, parent);
    if own.required && own.cascades {
        return None;
    }
    // Look for another required parent that is more likely to be the owner.
    let owner = others.iter().filter(|other| evidence(other).required).find(|other| {
        let theirs = evidence(other);
        let by_name = naming.named_after(name, &other.referenced_table)
            || (theirs.column_names_parent && !own.column_names_parent);
        (theirs.cascades && !(named_after_parent && own.cascades))
            || (!named_after_parent && (!own.required || by_name))
    });
    if let Some(owner) = owner {
        return Some(format!("{name} rows appear to belong to {}, and only refer to {parent}", owner.referenced_table));
    }
    let is_weak_reference = !own.required && !own.cascades && !own.column_names_parent && !named_after_parent;
    is_weak_reference
        .then(|| format!("{column} can be NULL, so these rows appear to refer to {parent} without belonging to it"))
}

/// If the referenced columns are not unique, says so. A child row could then be moved with one row of `parent` while
/// another row that it belongs to remains.
pub fn why_parent_is_ambiguous(parent: &Table, key: &ForeignKey) -> Option<String> {
    (!parent.is_unique(&key.referenced_columns)).then(|| {
        format!("the referenced columns are not unique, so one of these rows can refer to several {} rows", parent.name)
    })
}

/// The child's other required parents. The list is empty if `key` has ON DELETE CASCADE, which shows that its parent is
/// the owner.
pub fn other_required_parents<'a>(child: &Table, key: &ForeignKey, all: &'a [ForeignKey]) -> Vec<&'a String> {
    let others = all.iter().filter(|other| other.referenced_table != key.referenced_table && is_required(child, other));
    others.filter(|_| key.on_delete != DeleteRule::Cascade).map(|other| &other.referenced_table).unique().collect()
}

fn is_required(child: &Table, key: &ForeignKey) -> bool {
    key.columns.iter().filter_map(|name| child.column(name)).all(|column| !column.nullable)
}

fn evidence(naming: &NamingConvention, child: &Table, key: &ForeignKey) -> Evidence {
    let pairs = || key.columns.iter().zip(&key.referenced_columns);
    let name_match = |(column, target): (&String, &String)| match column == target && words(column) != ["id"] {
        true => Some(NameMatch::Direct),
        false => naming.target(&key.referenced_table, target).match_column(&words(column)),
    };
    Evidence {
        column_names_parent: pairs().next_back().and_then(name_match) == Some(NameMatch::Direct),
        required: is_required(child, key),
        cascades: key.on_delete == DeleteRule::Cascade,
        is_primary_key: child
            .primary_key()
            .is_some_and(|index| index.columns.iter().sorted().eq(key.columns.iter().sorted())),
    }
}

/// The columns that a job would give as this table's `primary_key`.
pub fn usable_key(table: &Table) -> Option<&Vec<String>> {
    let key = table.keys().next().map(|index| &index.columns);
    key.filter(|columns| columns.iter().filter_map(|name| table.column(name)).all(|column| column.can_be_key()))
}

/// The reason why no job can move this table's rows, if there is one.
pub fn why_not_movable(table: &Table) -> Option<String> {
    match usable_key(table) {
        _ if table.engine != "InnoDB" => Some(format!("{} is a {} table, not InnoDB", table.name, table.engine)),
        None => Some(format!("{} has no key that can identify its rows", table.name)),
        Some(_) => None,
    }
}

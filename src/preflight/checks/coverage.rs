//! Checks that every foreign key that refers to one of the job's tables is declared as a relation. Otherwise a delete
//! fails, or cascades to rows that were not copied.

use crate::config::is_name;
use crate::graph::Edge;
use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::report::Subject;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::naming::NamingConvention;
use crate::schema::{DeleteRule, ForeignKey, ownership};

pub fn check(facts: &Facts) -> Vec<Finding> {
    // A restore deletes from the archive with foreign key checks disabled, so nothing cascades there.
    if facts.restores() {
        return Vec::new();
    }
    let (sender, deletes) = (facts.sender(), facts.scope.mode.deletes());
    let Some(constraints) = &sender.constraints else {
        let message = "The account cannot read InnoDB's list of foreign keys, so Rowferry cannot check whether other \
                       tables refer to the job's tables.";
        let remedy = format!("Grant the PROCESS privilege:\n{}", sender.grant("PROCESS", "*.*"));
        return Vec::from_iter(
            deletes.then(|| Finding::error(Code::ConstraintsUnseen, sender.label(), message, remedy)),
        );
    };
    let incoming = constraints.iter().filter(|key| {
        key.referenced_schema == sender.schema && facts.moving().any(|node| node.name == key.referenced_table)
    });
    let undeclared = incoming.filter(|key| !facts.graph.edges.iter().any(|edge| declares(facts, edge, key)));
    undeclared.map(|key| finding(facts, key).error_if(deletes)).collect()
}

/// Whether the relation reaches every row that the constraint binds.
fn declares(facts: &Facts, edge: &Edge, key: &ForeignKey) -> bool {
    edge.matches.is_empty() && facts.graph.matches_constraint(edge, key)
}

fn finding(facts: &Facts, key: &ForeignKey) -> Finding {
    let effect = match key.on_delete {
        DeleteRule::Cascade => format!("would delete rows of {} without a copy", key.table),
        DeleteRule::SetNull => format!("would change rows of {} that the job does not remove", key.table),
        DeleteRule::Restrict => format!("would fail while rows of {} refer to it", key.table),
    };
    let message = format!(
        "The foreign key {key} is not declared as a relation in the job. Deleting a row of {} {effect}.",
        key.referenced_table
    );
    let subject = Subject::in_table(&key.table, format!("{} {}.{}", facts.sender().place, key.schema, key.table));
    Finding::error(Code::UndeclaredRelation, subject, message, remedy(facts, key))
}

fn remedy(facts: &Facts, key: &ForeignKey) -> String {
    let (sender, parent) = (facts.sender(), &key.referenced_table);
    if key.crosses_schemas() {
        return format!(
            "A job cannot include tables from another schema. Leave {parent} out of the job for as long as that \
             foreign key exists."
        );
    }
    let key_in_job = |name: &str| facts.graph.find(name).map(|table| &facts.graph.tables[table].primary_key);
    // The config requires a primary key even for a table with `action: block`, although it is never used.
    let primary_key = key_in_job(&key.table)
        .or_else(|| sender.referrers.get(&key.table).and_then(ownership::usable_key))
        .unwrap_or(&key.columns);
    let mut names = [&key.table].into_iter().chain(primary_key).chain(&key.columns).chain(&key.referenced_columns);
    if let Some(name) = names.find(|name| !is_name(name)) {
        return format!(
            "A job cannot name {}, because names in a job may contain only letters, digits and underscores. Rename \
             it, or leave {parent} out of the job.",
            ident(name)
        );
    }
    let (table, primary_key, foreign_key) = (yaml::scalar(&key.table), yaml::key(primary_key), yaml::key(&key.columns));
    let mut fields = format!("table: {table}, primary_key: {primary_key}, foreign_key: {foreign_key}");
    if key_in_job(parent) != Some(&key.referenced_columns) {
        fields += &format!(", references: {}", yaml::key(&key.referenced_columns));
    }
    match reason_to_block(facts, key) {
        Some(why) => format!(
            "Add this line to the relations of {parent}. With `action: block` the relation removes no rows, and a \
             row of {parent} is skipped while a row that is not being removed refers to it ({why}):\n- {{{fields}, \
             action: block}}"
        ),
        None => format!(
            "Add this line to the relations of {parent}. If those rows must stay in the source, also add `action: \
             block`:\n- {{{fields}}}"
        ),
    }
}

/// Returns a reason if moving the rows that have this foreign key could remove rows that the schema or the filter is
/// meant to keep.
fn reason_to_block(facts: &Facts, key: &ForeignKey) -> Option<String> {
    let (sender, name) = (facts.sender(), &key.table);
    if *name == facts.job.root_table {
        return Some(format!("other rows of {name} should be removed only when `where` selects them"));
    }
    if facts.graph.find(name).is_some() {
        return Some(format!("the job already defines which rows of {name} are removed"));
    }
    if let Some(why) =
        sender.table(&key.referenced_table).and_then(|parent| ownership::why_parent_is_ambiguous(parent, key))
    {
        return Some(why);
    }
    let Some(child) = sender.referrers.get(name) else { return Some(format!("the account cannot see {name}")) };
    let own = sender.constraints.iter().flatten().filter(|other| other.schema == key.schema && other.table == *name);
    let (naming, own) = (NamingConvention::of(&sender.table_names), own.cloned().collect::<Vec<_>>());
    ownership::why_not_movable(child).or_else(|| ownership::why_not_owned(&naming, child, key, &own)).or_else(|| {
        let others = ownership::other_required_parents(child, key, &own);
        others.first().map(|other| format!("these rows also belong to {other}"))
    })
}

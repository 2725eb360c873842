//! Every constraint that points into the job is a declared relation. Otherwise a delete fails, or cascades to rows
//! that nobody copied.

use crate::config::is_name;
use crate::graph::Edge;
use crate::mysql::ident;
use crate::preflight::facts::Facts;
use crate::preflight::{Code, Finding, yaml};
use crate::schema::naming::Naming;
use crate::schema::{DeleteRule, ForeignKey, ownership};

pub fn check(facts: &Facts) -> Vec<Finding> {
    // A restore deletes in the archive with its constraints off, so nothing cascades there.
    if facts.restores() {
        return Vec::new();
    }
    let (sender, deletes) = (facts.sender(), facts.scope.mode.deletes());
    let Some(constraints) = &sender.constraints else {
        let message = "The account cannot read InnoDB's list of constraints, so it cannot show that no other table \
                       refers to the job's.";
        let remedy = format!("Let it:\n{}", sender.grant("PROCESS", "*.*"));
        return Vec::from_iter(
            deletes.then(|| Finding::error(Code::ConstraintsUnseen, sender.label(), message, remedy)),
        );
    };
    let incoming = constraints.iter().filter(|key| {
        key.referenced_schema == sender.schema && facts.moving().any(|node| node.name == key.referenced_table)
    });
    let undeclared = incoming.filter(|key| !facts.graph.edges.iter().any(|edge| declares(facts, edge, key)));
    undeclared.map(|key| finding(facts, key).only_if(deletes)).collect()
}

/// Whether the relation reaches every row that the constraint binds.
fn declares(facts: &Facts, edge: &Edge, key: &ForeignKey) -> bool {
    edge.matches.is_empty() && follows(facts, edge, key)
}

/// Whether the relation joins the constraint's tables by exactly its columns.
pub(super) fn follows(facts: &Facts, edge: &Edge, key: &ForeignKey) -> bool {
    let (child, parent) = (&facts.graph.tables[edge.child].name, &facts.graph.tables[edge.parent].name);
    !key.crosses_schemas()
        && (&key.table, &key.referenced_table) == (child, parent)
        && edge.foreign_key.len() == key.columns.len()
        && key.pairs_up(&edge.foreign_key, &edge.references)
}

fn finding(facts: &Facts, key: &ForeignKey) -> Finding {
    let effect = match key.on_delete {
        DeleteRule::Cascade => format!("would delete rows of {} without a copy", key.table),
        DeleteRule::SetNull => format!("would change rows of {} that stay", key.table),
        DeleteRule::Restrict => format!("fails while rows of {} refer to it", key.table),
    };
    let message = format!(
        "The constraint {key} is not a relation of the job. Deleting a row of {} {effect}.",
        key.referenced_table
    );
    let subject = format!("{} {}.{}", facts.sender().place, key.schema, key.table);
    Finding::error(Code::UndeclaredRelation, subject, message, remedy(facts, key))
}

fn remedy(facts: &Facts, key: &ForeignKey) -> String {
    let (sender, parent) = (facts.sender(), &key.referenced_table);
    if key.crosses_schemas() {
        return format!("A job stays within one schema. While that constraint exists, leave {parent} out of the job.");
    }
    let key_in_job = |name: &str| facts.graph.find(name).map(|table| &facts.graph.tables[table].primary_key);
    // The key of a table that only blocks is never used.
    let primary_key = key_in_job(&key.table)
        .or_else(|| sender.referrers.get(&key.table).and_then(ownership::key_of))
        .unwrap_or(&key.columns);
    let mut names = [&key.table].into_iter().chain(primary_key).chain(&key.columns).chain(&key.referenced_columns);
    if let Some(name) = names.find(|name| !is_name(name)) {
        return format!(
            "A job cannot name {}: its names have only letters, digits and underscores. Until that is renamed, leave \
             {parent} out of the job.",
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
            "Add it to the relations of {parent}. With `action: block` it takes no row, and a row of {parent} stays \
             while one that is not leaving refers to it ({why}):\n- {{{fields}, action: block}}"
        ),
        None => format!(
            "Add it to the relations of {parent}, with `action: block` if those rows are to stay:\n- {{{fields}}}"
        ),
    }
}

/// Why moving the rows that the constraint binds could take some that the schema or the filter means to keep.
fn reason_to_block(facts: &Facts, key: &ForeignKey) -> Option<String> {
    let (sender, name) = (facts.sender(), &key.table);
    if *name == facts.job.root_table {
        return Some(format!("other {name} rows go only when `where` selects them"));
    }
    if facts.graph.find(name).is_some() {
        return Some(format!("the job already says which {name} rows go"));
    }
    if let Some(why) = sender.table(&key.referenced_table).and_then(|parent| ownership::not_unique(parent, key)) {
        return Some(why);
    }
    let Some(child) = sender.referrers.get(name) else { return Some(format!("the account cannot see {name}")) };
    let own = sender.constraints.iter().flatten().filter(|other| other.schema == key.schema && other.table == *name);
    let (naming, own) = (Naming::of(&sender.table_names), own.cloned().collect::<Vec<_>>());
    ownership::immovable(child).or_else(|| ownership::doubt(&naming, child, key, &own)).or_else(|| {
        let others = ownership::shared_with(child, key, &own);
        others.first().map(|other| format!("these rows also belong to {other}"))
    })
}

use crate::preflight::facts::{Facts, Place, Privilege, Side};
use crate::preflight::{Code, Finding};
use crate::schema::Table;
use crate::wording::closest_match;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in facts.sides() {
        if facts.needed(side).next().is_some() && !side.schemas.contains(&side.schema) {
            findings.push(missing_schema(facts, side, &side.schema));
            continue;
        }
        for node in facts.needed(side) {
            findings.extend(match side.tables.get(&node.name) {
                Some(table) => unsupported_table(facts, side, table),
                None => Some(missing_table(facts, side, &node.name)),
            });
        }
    }
    if !facts.destination.schemas.contains(&facts.config.tracking.database) {
        findings.push(missing_schema(facts, &facts.destination, &facts.config.tracking.database));
    }
    findings
}

fn missing_schema(facts: &Facts, side: &Side, schema: &str) -> Finding {
    let message = format!("The schema does not exist on {}, or the account has no privileges on it.", side.endpoint);
    let remedy = match side.place {
        Place::Source => {
            "Check `source.database`. `rowferry prepare` lists the GRANTs that the account needs.".to_owned()
        }
        Place::Destination => facts.prepare_remedy("Create the schema and the archive's tables"),
    };
    Finding::error(Code::MissingSchema, format!("{} {schema}", side.place), message, remedy)
}

fn missing_table(facts: &Facts, side: &Side, name: &str) -> Finding {
    let hidden = side.denied.iter().any(|d| d.privilege == Privilege::Select && d.table.as_deref() == Some(name));
    let message = if hidden {
        "The table does not exist, or the account is not allowed to see it."
    } else {
        "The table does not exist."
    };
    let remedy = match (side.place, closest_match(name, side.table_names.iter().map(String::as_str))) {
        (Place::Destination, _) => facts.prepare_remedy("Create the archive's tables"),
        (Place::Source, Some(other)) => format!("Correct the name in the job. Did you mean {other}?"),
        (Place::Source, None) => "Correct the name in the job, or `source.database`.".to_owned(),
    };
    Finding::error(Code::MissingTable, side.subject(name), message, remedy)
}

fn unsupported_table(facts: &Facts, side: &Side, table: &Table) -> Option<Finding> {
    let subject = side.subject(&table.name);
    if !table.is_base_table() {
        let message = format!("This is not a base table. Its type is {}.", table.table_type);
        let remedy = match table.table_type.as_str() {
            "SYSTEM VERSIONED" => {
                "Deleting from a system-versioned table only turns its rows into history rows. Leave the table out \
                 of the job."
            }
            _ => {
                "Use a base table. Only in a base table can rows be locked, and read back exactly as they were \
                 written."
            }
        };
        return Some(Finding::error(Code::NotBaseTable, subject, message, remedy));
    }
    (table.engine != "InnoDB").then(|| {
        let message =
            format!("The table's engine is {}. Rowferry needs InnoDB for row locks and transactions.", table.engine);
        let remedy = match side.place {
            Place::Source => "Leave the table out of the job, or convert it to InnoDB. The conversion blocks writes \
                              to the table while it runs."
                .to_owned(),
            Place::Destination => facts.prepare_remedy("Convert the table to InnoDB"),
        };
        Finding::error(Code::NotInnodb, subject, message, remedy)
    })
}

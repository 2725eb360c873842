use crate::preflight::facts::{Facts, Place, Privilege, Side};
use crate::preflight::{Code, Finding};
use crate::schema::Table;
use crate::wording::nearest;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for side in facts.sides() {
        if facts.needed(side).next().is_some() && !side.schemas.contains(&side.schema) {
            findings.push(missing_schema(facts, side, &side.schema));
            continue;
        }
        for node in facts.needed(side) {
            findings.extend(match side.tables.get(&node.name) {
                Some(table) => unfit(facts, side, table),
                None => Some(missing_table(facts, side, &node.name)),
            });
        }
    }
    if !facts.destination.schemas.contains(&facts.config.job_schema) {
        findings.push(missing_schema(facts, &facts.destination, &facts.config.job_schema));
    }
    findings
}

fn missing_schema(facts: &Facts, side: &Side, schema: &str) -> Finding {
    let message = format!("The schema does not exist on {}, or the account has no privilege in it.", side.endpoint);
    let remedy = match side.place {
        Place::Source => {
            "Check `source.database`. `rowferry prepare` lists the GRANTs that the account needs.".to_owned()
        }
        Place::Destination => facts.by_prepare("Create it, with the archive's tables"),
    };
    Finding::error(Code::MissingSchema, format!("{} {schema}", side.place), message, remedy)
}

fn missing_table(facts: &Facts, side: &Side, name: &str) -> Finding {
    let hidden = side.denied.iter().any(|d| d.privilege == Privilege::Select && d.table.as_deref() == Some(name));
    let message =
        if hidden { "The table does not exist, or the account may not see it." } else { "The table does not exist." };
    let remedy = match (side.place, nearest(name, side.table_names.iter().map(String::as_str))) {
        (Place::Destination, _) => facts.by_prepare("Create the archive's tables"),
        (Place::Source, Some(other)) => format!("Correct the name in the job. Did you mean {other}?"),
        (Place::Source, None) => "Correct the name in the job, or `source.database`.".to_owned(),
    };
    Finding::error(Code::MissingTable, side.subject(name), message, remedy)
}

fn unfit(facts: &Facts, side: &Side, table: &Table) -> Option<Finding> {
    let subject = side.subject(&table.name);
    if !table.is_base_table() {
        let message = format!("It is not a base table: its type is {}.", table.table_type);
        let remedy = match table.table_type.as_str() {
            "SYSTEM VERSIONED" => "A delete there only turns rows into history. Leave the table out of the job.",
            _ => "Use a real table: only there can rows be locked, and found again as they were written.",
        };
        return Some(Finding::error(Code::NotBaseTable, subject, message, remedy));
    }
    (table.engine != "InnoDB").then(|| {
        let message = format!("Its engine is {}. Row locks and transactions need InnoDB.", table.engine);
        let remedy = match side.place {
            Place::Source => {
                "Leave it out of the job, or convert it to InnoDB, which stops writes to it meanwhile.".to_owned()
            }
            Place::Destination => facts.by_prepare("Convert it"),
        };
        Finding::error(Code::NotInnodb, subject, message, remedy)
    })
}

use itertools::Itertools;

use crate::mysql::qualified;
use crate::preflight::facts::{Facts, Side};
use crate::preflight::{Code, Finding};
use crate::schema::Event;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let forced = facts.scope.force_triggers;
    let mut findings = Vec::new();
    if facts.scope.mode.deletes() {
        findings.extend(check_side(facts, facts.sender(), Event::Delete, forced));
    }
    if let Some(receiver) = facts.receiver() {
        // Triggers on the source belong to the application, so they can be allowed. The archive should have none.
        findings.extend(check_side(facts, receiver, Event::Insert, forced && facts.restores()));
    }
    findings
}

fn check_side(facts: &Facts, side: &Side, event: Event, allowed: bool) -> Vec<Finding> {
    let present = || facts.moving().map(|node| &node.name).filter(|name| side.table(name).is_some());
    let mut findings = Vec::new();
    for trigger in side.triggers.iter().filter(|t| t.event == event && present().contains(&t.table)) {
        let (code, effect) = match event {
            Event::Delete => (
                Code::DeleteTrigger,
                "It fires for each deleted row, and Rowferry neither copies nor checks the changes that it makes",
            ),
            _ => (Code::InsertTrigger, "It fires for each inserted row, and can change that row or other rows"),
        };
        let remedy = match event == Event::Delete || facts.restores() {
            true if allowed && event == Event::Insert => "--force-triggers allows it to fire. If it changes a \
                                                          restored row, an UPDATE sets the row back to its archived \
                                                          values."
                .to_owned(),
            true if allowed => "--force-triggers allows it to fire.".to_owned(),
            true => "Review the trigger. If it is safe for it to fire, run with --force-triggers.".to_owned(),
            false => format!(
                "Archive tables do not need triggers. Drop the trigger:\nDROP TRIGGER {};",
                qualified(&side.schema, &trigger.name)
            ),
        };
        let message = format!("The table has the {event} trigger {}. {effect}.", trigger.name);
        findings.push(Finding::error(code, side.subject(&trigger.table), message, remedy).error_if(!allowed));
    }
    // A restore must see INSERT triggers even when they are allowed, so that it can undo their changes.
    let must_see = !allowed || event == Event::Insert;
    let hidden: Vec<_> =
        present().filter(|name| must_see && !side.grants.allow("TRIGGER", &side.schema, name)).collect();
    if !hidden.is_empty() {
        let message = format!(
            "The account lacks the TRIGGER privilege, so Rowferry cannot check for {event} triggers on {}.",
            hidden.iter().join(", ")
        );
        let grants = hidden.iter().map(|name| side.grant("TRIGGER", &qualified(&side.schema, name))).join("\n");
        findings.push(Finding::error(
            Code::TriggersUnseen,
            side.label(),
            message,
            format!("Grant the privilege:\n{grants}"),
        ));
    }
    findings
}

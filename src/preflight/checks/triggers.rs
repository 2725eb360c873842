use itertools::Itertools;

use crate::mysql::qualified;
use crate::preflight::facts::{Facts, Side};
use crate::preflight::{Code, Finding};
use crate::schema::Event;

pub fn check(facts: &Facts) -> Vec<Finding> {
    let forced = facts.scope.force_triggers;
    let mut findings = Vec::new();
    if facts.scope.mode.deletes() {
        findings.extend(on(facts, facts.sender(), Event::Delete, forced));
    }
    if let Some(receiver) = facts.receiver() {
        // The source's triggers are the application's own. The archive has no reason for any.
        findings.extend(on(facts, receiver, Event::Insert, forced && facts.restores()));
    }
    findings
}

fn on(facts: &Facts, side: &Side, event: Event, allowed: bool) -> Vec<Finding> {
    let present = || facts.moving().map(|node| &node.name).filter(|name| side.table(name).is_some());
    let mut findings = Vec::new();
    for trigger in side.triggers.iter().filter(|t| t.event == event && present().contains(&t.table)) {
        let (code, effect) = match event {
            Event::Delete => {
                (Code::DeleteTrigger, "It fires for each deleted row, and what it does is neither copied nor checked")
            }
            _ => (Code::InsertTrigger, "It fires for each written row, and can change that row or others"),
        };
        let remedy = match event == Event::Delete || facts.restores() {
            true if allowed && event == Event::Insert => {
                "--force-triggers lets it fire. What it changes in a restored row is put back by an UPDATE.".to_owned()
            }
            true if allowed => "--force-triggers lets it fire.".to_owned(),
            true => "Read what it does. If it may fire, run with --force-triggers.".to_owned(),
            false => format!(
                "An archive needs no triggers. Drop it:\nDROP TRIGGER {};",
                qualified(&side.schema, &trigger.name)
            ),
        };
        let message = format!("It has the {event} trigger {}. {effect}.", trigger.name);
        findings.push(Finding::error(code, side.subject(&trigger.table), message, remedy).only_if(!allowed));
    }
    // A restore must know even of the triggers that it accepts, to put back what they change.
    let must_see = !allowed || event == Event::Insert;
    let hidden: Vec<_> =
        present().filter(|name| must_see && !side.grants.allow("TRIGGER", &side.schema, name)).collect();
    if !hidden.is_empty() {
        let message = format!(
            "Without the TRIGGER privilege, the account cannot show that there is no {event} trigger on {}.",
            hidden.iter().join(", ")
        );
        let grants = hidden.iter().map(|name| side.grant("TRIGGER", &qualified(&side.schema, name))).join("\n");
        findings.push(Finding::error(Code::TriggersUnseen, side.label(), message, format!("Grant it:\n{grants}")));
    }
    findings
}

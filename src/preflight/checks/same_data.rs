//! If both sides are the same data, every row is found "identical" in the archive, and the delete removes both.

use crate::mysql::Flavor;
use crate::preflight::facts::{Channel, Facts, Side};
use crate::preflight::{Code, Finding};

const ELSEWHERE: &str = "Point `destination` at another schema or an independent server";

pub fn check(facts: &Facts) -> Vec<Finding> {
    let Some(receiver) = facts.receiver() else { return Vec::new() };
    let (source, destination, sender) = (&facts.source, &facts.destination, facts.sender());
    let same_name = match source.settings.is_on("lower_case_table_names") {
        true => source.schema.to_lowercase() == destination.schema.to_lowercase(),
        false => source.schema == destination.schema,
    };
    let one_cluster =
        source.settings.cluster().is_some() && source.settings.cluster() == destination.settings.cluster();
    if facts.one_server || one_cluster {
        let how = if facts.one_server { "are the same server" } else { "are members of the same cluster" };
        let message = format!(
            "{} and {} {how}, and both name the schema {}: source and archive would be the same data.",
            source.endpoint, destination.endpoint, source.schema
        );
        let finding = Finding::error(Code::SameData, destination.label(), message, format!("{ELSEWHERE}."));
        return same_name.then_some(finding).into_iter().collect();
    }
    // Deletes that flow to the receiver destroy the copies, so there a doubt is enough. The other way needs evidence.
    let forward = replicates(facts, receiver, sender, |channel| !shown_unrelated(channel, receiver, sender));
    let back = replicates(facts, sender, receiver, |channel| shown_related(channel, sender, receiver));
    let unseen = unseen(facts, receiver, sender).filter(|_| same_name || may_rewrite(receiver, sender));
    [forward, back, unseen].into_iter().flatten().collect()
}

fn replicates(facts: &Facts, replica: &Side, upstream: &Side, feeds: impl Fn(&Channel) -> bool) -> Option<Finding> {
    let carried =
        |channel: &Channel| facts.moving().any(|t| channel.carries(&upstream.schema, &replica.schema, &t.name));
    let channels = replica.replication.channels.as_ref().filter(|_| upstream.settings.is_on("log_bin"))?;
    let channel = channels.iter().find(|channel| carried(channel) && feeds(channel))?;
    let origin = match shown_related(channel, replica, upstream) {
        true => format!("the {}", upstream.place),
        false => format!("a server that may itself replicate the {}", upstream.place),
    };
    let message = format!(
        "It is a replica of {origin} (through {}), and applies changes to {} to its own {}: source and archive \
         would be the same data, and a delete would reach both.",
        channel.address, upstream.schema, replica.schema
    );
    let remedy = format!(
        "{ELSEWHERE}. Or end replication here for good with RESET REPLICA ALL, or keep the schema out of it in the option file:\n\
         replicate-wild-ignore-table = {}.%",
        replica.schema
    );
    Some(Finding::error(Code::SameData, replica.label(), message, remedy))
}

fn shown_related(channel: &Channel, replica: &Side, upstream: &Side) -> bool {
    let setting = |name| upstream.settings.get(name);
    match upstream.server.flavor {
        Flavor::MySql => {
            let origins = replica.replication.origins.as_ref();
            channel.uuid == setting("server_uuid") || origins.is_some_and(|all| all.contains(setting("server_uuid")))
        }
        // Many servers keep the default id, so it does not count alone.
        Flavor::MariaDb => channel.server_id == setting("server_id") && channel.port == setting("port"),
    }
}

/// GTIDs show it when the channel has been connected and no server's changes are on both sides.
fn shown_unrelated(channel: &Channel, replica: &Side, upstream: &Side) -> bool {
    let origins = replica.replication.origins.as_ref().zip(upstream.replication.origins.as_ref());
    !shown_related(channel, replica, upstream)
        && channel.server_id != "0"
        && channel.server_id != upstream.settings.get("server_id")
        && origins.is_some_and(|(ours, theirs)| ours.is_disjoint(theirs))
}

/// Replication keeps a schema's name unless it is told otherwise. These signs of that need no privilege.
fn may_rewrite(receiver: &Side, sender: &Side) -> bool {
    let origins = receiver.replication.origins.as_ref();
    !receiver.settings.get("replicate_rewrite_db").is_empty()
        || origins.is_some_and(|all| all.contains(sender.settings.get("server_uuid")))
}

fn unseen(facts: &Facts, receiver: &Side, sender: &Side) -> Option<Finding> {
    if receiver.replication.channels.is_some() || !sender.settings.is_on("log_bin") {
        return None;
    }
    let privilege = receiver.server.flavor.replica_status_privilege();
    let message = format!(
        "The account cannot see whether this server replicates the {}'s {} into its own {}. If it does, both are the \
         same data.",
        sender.place, sender.schema, receiver.schema
    );
    let remedy = format!("Let the account see it:\n{}", receiver.grant(privilege, "*.*"));
    Some(Finding::error(Code::ReplicationUnseen, receiver.label(), message, remedy).only_if(facts.scope.mode.deletes()))
}

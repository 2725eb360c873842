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
    let unseen = unseen(facts, receiver, sender).filter(|_| forward.is_none());
    [forward, back, unseen].into_iter().flatten().collect()
}

fn replicates(facts: &Facts, replica: &Side, upstream: &Side, feeds: impl Fn(&Channel) -> bool) -> Option<Finding> {
    let carried =
        |channel: &Channel| facts.moving().any(|t| channel.carries(&upstream.schema, &replica.schema, &t.name));
    let channels = replica.replication.channels.as_ref().filter(|_| upstream.settings.may_feed_replicas())?;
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
    Some(Finding::error(Code::SameData, replica.label(), message, format!("{ELSEWHERE}.")))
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
        && upstream.settings.is_on("log_bin")
        && channel.server_id != upstream.settings.get("server_id")
        && origins.is_some_and(|(ours, theirs)| ours.is_disjoint(theirs))
}

/// A rewrite can send the sender's deletes to a schema of any name, so a different name shows nothing.
fn unseen(facts: &Facts, receiver: &Side, sender: &Side) -> Option<Finding> {
    if !sender.settings.may_feed_replicas() {
        return None;
    }
    let (why, remedy) = match &receiver.replication.channels {
        None => {
            let grant = receiver.grant(receiver.server.flavor.replica_status_privilege(), "*.*");
            ("The account may not see replication status".to_owned(), format!("Let the account see it:\n{grant}"))
        }
        Some(channels) => {
            let why = channels.iter().find_map(|channel| hidden_rewrite(facts, channel, receiver, sender))?;
            let remedy = format!(
                "Archive to a server that is no replica. Or, if nothing in {0} is meant to be replicated to this one, \
                 keep it out with replicate-wild-ignore-table for {0}.% in its option file.",
                receiver.schema
            );
            (why, remedy)
        }
    };
    let message = format!(
        "{why}, so nothing shows that changes to the {}'s {} do not reach {} here. If they do, a delete removes both \
         copies.",
        sender.place, sender.schema, receiver.schema
    );
    Some(Finding::error(Code::ReplicationUnseen, receiver.label(), message, remedy).only_if(facts.scope.mode.deletes()))
}

/// Why the channel could bring the sender's changes into the receiver's schema by a rewrite that it does not report.
fn hidden_rewrite(facts: &Facts, channel: &Channel, receiver: &Side, sender: &Side) -> Option<String> {
    let admitted = facts.moving().any(|table| channel.admits(&receiver.schema, &table.name));
    // MariaDB's ids suffice here: a server cannot replicate from one that has its own id.
    let is_direct = match sender.server.flavor {
        Flavor::MySql => channel.uuid == sender.settings.get("server_uuid"),
        Flavor::MariaDb => channel.server_id == sender.settings.get("server_id"),
    };
    let (address, server) = (&channel.address, &receiver.server);
    match channel.shows_rewrites() {
        _ if !admitted || shown_unrelated(channel, receiver, sender) => None,
        false => Some(format!(
            "It is a replica of {address}, and {} {} does not report replicate-rewrite-db",
            server.flavor, server.version
        )),
        true => (!is_direct).then(|| {
            format!(
                "It is a replica of {address}, which may itself replicate the {} and rename its schemas",
                sender.place
            )
        }),
    }
}

//! Checks that the source and the archive are separate data. If they are not, every row appears to have an identical
//! copy in the archive, and the delete removes both.

use crate::mysql::Flavor;
use crate::preflight::facts::{Channel, Facts, Side};
use crate::preflight::{Code, Finding};

const USE_OTHER_DESTINATION: &str = "Point `destination` at another schema or an independent server";

pub fn check(facts: &Facts) -> Vec<Finding> {
    let Some(receiver) = facts.receiver() else { return Vec::new() };
    let (source, destination, sender) = (&facts.source, &facts.destination, facts.sender());
    let same_name = match source.settings.is_on("lower_case_table_names") {
        true => source.schema.to_lowercase() == destination.schema.to_lowercase(),
        false => source.schema == destination.schema,
    };
    let same_cluster =
        source.settings.cluster().is_some() && source.settings.cluster() == destination.settings.cluster();
    if facts.same_server || same_cluster {
        let how = if facts.same_server { "are the same server" } else { "are members of the same cluster" };
        let message = format!(
            "{} and {} {how}, and both use the schema {}, so the source and the archive would be the same data.",
            source.endpoint, destination.endpoint, source.schema
        );
        let finding = Finding::error(Code::SameData, destination.label(), message, format!("{USE_OTHER_DESTINATION}."));
        return same_name.then_some(finding).into_iter().collect();
    }
    // Deletes that replicate to the receiver destroy the copies, so in that direction the mere possibility is an error.
    // In the other direction, it is only an error if there is evidence.
    let forward = replicates(facts, receiver, sender, |channel| !is_known_unrelated(channel, receiver, sender));
    let back = replicates(facts, sender, receiver, |channel| is_known_replica(channel, sender, receiver));
    let unseen = unverifiable(facts, receiver, sender).filter(|_| forward.is_none());
    [forward, back, unseen].into_iter().flatten().collect()
}

fn replicates(facts: &Facts, replica: &Side, upstream: &Side, feeds: impl Fn(&Channel) -> bool) -> Option<Finding> {
    let carried =
        |channel: &Channel| facts.moving().any(|t| channel.carries(&upstream.schema, &replica.schema, &t.name));
    let channels = replica.replication.channels.as_ref().filter(|_| upstream.settings.may_feed_replicas())?;
    let channel = channels.iter().find(|channel| carried(channel) && feeds(channel))?;
    let origin = match is_known_replica(channel, replica, upstream) {
        true => format!("the {}", upstream.place),
        false => format!("a server that may itself replicate the {}", upstream.place),
    };
    let message = format!(
        "This server is a replica of {origin} (through {}), and applies changes in {} to its own schema {}. The \
         source and the archive would be the same data, and a delete would reach both.",
        channel.address, upstream.schema, replica.schema
    );
    Some(Finding::error(Code::SameData, replica.label(), message, format!("{USE_OTHER_DESTINATION}.")))
}

fn is_known_replica(channel: &Channel, replica: &Side, upstream: &Side) -> bool {
    let setting = |name| upstream.settings.get(name);
    match upstream.server.flavor {
        Flavor::MySql => {
            let origins = replica.replication.origins.as_ref();
            channel.uuid == setting("server_uuid") || origins.is_some_and(|all| all.contains(setting("server_uuid")))
        }
        // Many servers keep the default server id, so the id alone is not evidence.
        Flavor::MariaDb => channel.server_id == setting("server_id") && channel.port == setting("port"),
    }
}

/// Whether GTIDs prove that the channel carries none of the upstream's changes. They do if the channel has connected at
/// least once, and no server's changes appear on both sides.
fn is_known_unrelated(channel: &Channel, replica: &Side, upstream: &Side) -> bool {
    let origins = replica.replication.origins.as_ref().zip(upstream.replication.origins.as_ref());
    !is_known_replica(channel, replica, upstream)
        && channel.server_id != "0"
        && upstream.settings.is_on("log_bin")
        && channel.server_id != upstream.settings.get("server_id")
        && origins.is_some_and(|(ours, theirs)| ours.is_disjoint(theirs))
}

/// Reports that replication cannot be ruled out. `replicate-rewrite-db` can send the sender's deletes to a schema of
/// any name, so different schema names prove nothing.
fn unverifiable(facts: &Facts, receiver: &Side, sender: &Side) -> Option<Finding> {
    if !sender.settings.may_feed_replicas() {
        return None;
    }
    let (why, remedy) = match &receiver.replication.channels {
        None => {
            let grant = receiver.grant(receiver.server.flavor.replica_status_privilege(), "*.*");
            (
                "The account is not allowed to see replication status".to_owned(),
                format!("Grant the privilege to see it:\n{grant}"),
            )
        }
        Some(channels) => {
            let why = channels.iter().find_map(|channel| hidden_rewrite(facts, channel, receiver, sender))?;
            let remedy = format!(
                "Archive to a server that is not a replica. Or, if nothing in {0} should be replicated to this \
                 server, add replicate-wild-ignore-table for {0}.% to its option file.",
                receiver.schema
            );
            (why, remedy)
        }
    };
    let message = format!(
        "{why}, so Rowferry cannot rule out that changes to {1} on the {0} are replicated to {2} on this server. If \
         they are, a delete removes both the row and its copy.",
        sender.place, sender.schema, receiver.schema
    );
    Some(
        Finding::error(Code::ReplicationUnseen, receiver.label(), message, remedy).error_if(facts.scope.mode.deletes()),
    )
}

/// Returns a reason if the channel could apply the sender's changes to the receiver's schema through a rewrite rule
/// that it does not report.
fn hidden_rewrite(facts: &Facts, channel: &Channel, receiver: &Side, sender: &Side) -> Option<String> {
    let admitted = facts.moving().any(|table| channel.admits(&receiver.schema, &table.name));
    // On MariaDB the server id is enough here, because a server cannot replicate from one that has the same id.
    let is_direct = match sender.server.flavor {
        Flavor::MySql => channel.uuid == sender.settings.get("server_uuid"),
        Flavor::MariaDb => channel.server_id == sender.settings.get("server_id"),
    };
    let (address, server) = (&channel.address, &receiver.server);
    match channel.shows_rewrites() {
        _ if !admitted || is_known_unrelated(channel, receiver, sender) => None,
        false => Some(format!(
            "This server is a replica of {address}, and {} {} does not report replicate-rewrite-db",
            server.flavor, server.version
        )),
        true => (!is_direct).then(|| {
            format!(
                "This server is a replica of {address}, which may itself replicate the {} and rename its schemas",
                sender.place
            )
        }),
    }
}

//! The replication gate, against a real replica.

use crate::harness::*;
use crate::pace::wait_for_reason;

/// A shop whose source has a replica, which the config watches.
fn replicated_shop() -> (World, Server) {
    let (source, replica) = (Server::start(&["--log-bin=binlog", "--binlog-format=ROW"]), Server::start(&[]));
    replica.replicate_from(&source);
    let mut w = World::on(source, Server::destination()).with_shop(300, "RESTRICT");
    replica.catch_up_with(&w.source.server);
    w.config["replication"] = json!({
        "enabled": true, "seconds_behind_source_within": 1, "check_interval": 0.1, "cache_ttl": 0,
        "servers": [replica.config()],
    });
    (w, replica)
}

#[test]
fn a_replica_that_has_stopped_lags_or_is_down_holds_the_run_which_then_goes_on() {
    let (mut w, replica) = replicated_shop();
    let trap = w.proxy_source().trap(Statement::is_delete);
    w.config["processing"]["workers"] = json!(1);
    let run = w.start("archive");
    let held = trap.wait(&run);
    // The replica's applier gets stuck on a row of the first batch.
    let mut reader = replica.db(&w.source.name).session();
    reader.sql("BEGIN; SELECT id FROM orders WHERE id = 1 FOR UPDATE");
    replica.sql("STOP REPLICA SQL_THREAD");
    held.pass();
    run.wait_for_output("has stopped applying changes");
    eventually("the batch is older than the limit", || {
        w.destination.count("rowferry_batch WHERE completed_at < UTC_TIMESTAMP(3) - INTERVAL 3 SECOND") == 1
    });
    // In one step, since an applier that has only just started reports no lag.
    replica.sql("STOP REPLICA IO_THREAD; START REPLICA SQL_THREAD");
    wait_for_reason(&w, &run, "has stopped receiving changes");
    replica.sql("START REPLICA IO_THREAD");
    wait_for_reason(&w, &run, "has lag % s, limit 1 s");
    replica.kill();
    wait_for_reason(&w, &run, "cannot be reached");
    assert_eq!(w.source.count("orders"), 250);
    replica.restart();
    replica.sql("START REPLICA");
    w.assert_moved(&run.wait());
}

#[test]
fn every_server_and_every_watched_channel_must_be_well() {
    let (mut w, replica) = replicated_shop();
    let port = Server::destination().port;
    replica.sql(&match is_mariadb() {
        true => format!("CHANGE MASTER 'billing' TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}"),
        false => format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port} FOR CHANNEL 'billing'"
        ),
    });
    let blind = replica.db("").account(&[]);
    let default_channel = replica.config().with("channels", [""]);
    for (servers, reason) in [
        (json!([replica.config()]), "channel billing has stopped"),
        (json!([replica.config().with("channels", ["biling"])]), "has no channel"),
        (json!([default_channel, w.source.server.config()]), "is not set up to replicate from any server"),
        (json!([default_channel.clone().with("user", &blind).with("password", &blind)]), "needs REPLICATION CLIENT"),
    ] {
        w.config["replication"]["servers"] = servers;
        let run = w.start("purge");
        run.wait_for_output(reason);
        run.signal("INT");
        run.wait().assert_code(6);
    }
    w.assert_copied(&w.run("copy-only"));
    let monitor =
        replica.db("").account(&[if is_mariadb() { "REPLICA MONITOR ON *.*" } else { "REPLICATION CLIENT ON *.*" }]);
    w.config["replication"]["servers"] = json!([default_channel.with("user", &monitor).with("password", &monitor)]);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn replicas_that_nothing_watches_make_a_run_cautious() {
    let (mut w, _replica) = replicated_shop();
    w.config["replication"]["enabled"] = json!(false);
    w.config["processing"] = json!({"batch_size": 20, "workers": 4});
    let (run, delete) = w.start_until_delete("archive");
    wait_for_reason(&w, &run, "slowed down: the source has 1 replica, and the `replication` block monitors none");
    delete.pass();
    w.assert_moved(run.wait().assert_says("Slowing down as a precaution").assert_says("the source has 1 replica,"));
    let overlaps = "rowferry_batch a, rowferry_batch b WHERE a.id < b.id AND b.created_at < a.completed_at";
    assert_eq!(w.destination.count(overlaps), 0);
}

#[test]
fn a_replica_that_is_missing_from_the_list_gets_a_warning() {
    let (w, _listed) = replicated_shop();
    let unlisted = Server::start(&[]);
    unlisted.replicate_from(&w.source.server);
    unlisted.catch_up_with(&w.source.server);
    w.assert_moved(
        w.run("archive").assert_says("the source has 2 replicas, and the `replication` block monitors only 1"),
    );
}

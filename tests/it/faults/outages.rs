//! A server dies, fills up, turns read-only or stalls.

use crate::harness::*;

/// Kills the server once before the copy, once before the delete, and once while nothing of ours is at stake.
fn survives_kill_9(mut w: World, victim: &Server) {
    w.config["processing"]["batch_size"] = json!(10);
    let (source, destination) = (w.proxy_source(), w.proxy_destination());
    let moments: [fn(&Statement) -> bool; 3] =
        [|s| s.carries("sku 200."), |s| s.is_delete() && s.sql().contains("400"), |s| s.is_commit()];
    let mut run = None::<Process>;
    for moment in moments {
        let trap = Trap::across(&[&source, &destination], moment);
        // A run that loses the connection with its lock may end; then the same command goes on.
        let held = run
            .as_ref()
            .and_then(|run| trap.wait_while(run))
            .unwrap_or_else(|| trap.wait(run.insert(w.start("archive"))));
        victim.restart();
        held.pass();
        w.assert_unharmed();
    }
    run.unwrap().wait();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn kill_9_of_the_source_loses_nothing() {
    let source = Server::start(&[]);
    survives_kill_9(World::on(source.clone(), Server::destination()).with_shop(600, "RESTRICT"), &source);
}

#[test]
fn kill_9_of_the_destination_loses_nothing() {
    let destination = Server::start(&[]);
    survives_kill_9(World::on(Server::source(), destination.clone()).with_shop(600, "RESTRICT"), &destination);
}

#[test]
fn a_run_rides_out_the_loss_of_all_its_connections() {
    let mut w = World::shop(300);
    let (source, destination) = (w.proxy_source(), w.proxy_destination());
    let trap = source.trap(Statement::is_delete);
    let run = w.start("archive");
    let delete = trap.wait(&run);
    source.cut_all();
    destination.cut_all();
    delete.cut();
    w.assert_moved(&run.wait());
}

#[test]
fn a_full_destination_stops_the_run_and_it_goes_on_once_there_is_room() {
    let destination = Server::start(&["--innodb-data-file-path=ibdata1:12M:autoextend:max:20M"]);
    let mut w = World::on(Server::source(), destination);
    w.destination.sql("SET GLOBAL innodb_file_per_table = OFF");
    w.create("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)");
    w.destination.sql("SET GLOBAL innodb_file_per_table = ON");
    // These values fit in their rows. Values that are stored off the page also use up the space that InnoDB reserves
    // for rollbacks, and MariaDB then aborts.
    w.source.load(&format!("INSERT INTO t SELECT n, REPEAT('a', 3000 + n) FROM {}", numbers(4000)));
    w.job("t", "1=1", []);
    w.config["processing"]["batch_size"] = json!(200);
    w.expect_everything();
    w.run("archive").assert_code(1).assert_says("full");
    w.assert_unharmed();

    w.destination.server.restart_with("--innodb-data-file-path=ibdata1:12M:autoextend");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_destination_that_turns_read_only_stops_the_run_before_its_next_delete() {
    let mut w = World::on(Server::source(), Server::start(&[])).with_shop(120, "RESTRICT");
    // `ferry` may write to a read-only server.
    let account =
        w.destination.account(&[&format!("ALL ON {}.*", w.destination.name), "PROCESS, REPLICATION CLIENT ON *.*"]);
    w.config["destination"] = w.destination.config().with("user", &account).with("password", &account);
    w.config["processing"]["workers"] = json!(1);
    let (run, delete) = w.start_until_delete("archive");
    w.destination.sql("SET GLOBAL read_only = ON");
    delete.pass();
    assert_ne!(run.wait().assert_says("read-only").code, Some(0));
    w.assert_unharmed();
    assert_eq!(w.source.count("orders"), 70);

    w.destination.sql("SET GLOBAL read_only = OFF");
    w.assert_moved(&w.run("archive"));
}

/// The destination takes the statement and does not answer, or does not even get it, until the application has written.
fn stall(moment: fn(&Statement) -> bool) {
    let mut w = World::shop(30);
    let (source, destination) = (w.proxy_source(), w.proxy_destination());
    let copying = destination.trap(|s| s.carries("sku 10."));
    let run = w.start("archive");
    let mut held = copying.wait(&run);
    if !moment(&held.statement) {
        let trap = destination.trap(moment);
        held.pass();
        held = trap.wait(&run);
    }
    // Keeps the run from taking the rows again before the application has had its turn. The first attempt is past
    // the orders, but may still be reading other tables.
    let retry = source.trap(|s| s.sql().contains("FOR UPDATE") && s.sql().contains("FROM `orders`"));
    let retry = retry.wait(&run);
    assert!(w.source.write("UPDATE orders SET note = 'edited' WHERE id = 1"), "the rows are still locked");
    w.expect_orders("status = 'closed'");
    retry.pass();
    held.pass();
    w.assert_moved(&run.wait());
}

#[test]
fn a_destination_that_stalls_on_an_insert_does_not_keep_production_locked() {
    stall(|statement| statement.has("INSERT"));
}

#[test]
fn a_commit_that_arrives_after_the_run_has_given_it_up_does_no_harm() {
    stall(Statement::is_commit);
}

#[test]
fn a_source_that_is_read_only_offline_or_out_of_connections_for_a_moment_is_waited_for() {
    let mut w = World::on(Server::start(&[]), Server::destination()).with_shop(30, "RESTRICT");
    let user = w.source.account(&["PROCESS ON *.*", &format!("SELECT, DELETE, TRIGGER ON {}.*", w.source.name)]);
    w.config["source"] = w.source.config().with("user", &user).with("password", &user);
    let limit = |count| format!("ALTER USER {user} WITH MAX_USER_CONNECTIONS {count}");
    let global = |name: &str| (format!("SET GLOBAL {name} = ON"), format!("SET GLOBAL {name} = OFF"));
    let mut spells = vec![(global("read_only"), "error 1290"), ((limit(1), limit(0)), "error 1226")];
    spells.extend((!is_mariadb()).then(|| (global("offline_mode"), "error 3032")));
    for ((begin, end), error) in spells {
        w.stock_shop(30);
        w.destination.try_sql("DELETE FROM rowferry_batch").ok();
        let (run, pause) = w.start_until_second_batch("archive");
        w.source.sql(&begin);
        for id in w.source.column(&format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'")) {
            w.source.try_sql(&format!("KILL {id}")).ok();
        }
        // The lock's connection comes back first, and takes the only place.
        if error.ends_with("1226") {
            eventually("it has its lock again", || {
                w.source.count(&format!("information_schema.processlist WHERE user = '{user}'")) > 0
            });
        }
        drop(pause);
        run.wait_for_output(error);
        w.source.sql(&end);
        w.assert_moved(&run.wait());
    }
}

#[test]
fn a_queued_run_waits_for_a_source_that_is_read_only_when_it_is_to_start() {
    let w = World::on(Server::start(&["--read-only"]), Server::destination()).with_shop(9, "RESTRICT");
    let site = Site::start(&w, &[]);
    let api = site.api("operator");
    let run = api.post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).header("location").to_owned();
    eventually("it waits", || api.get(&run).json()["reason"] == "a database is read-only");
    w.source.sql("SET GLOBAL read_only = OFF");
    assert_eq!(api.wait_for_state(&run, "done")["progress"]["rows"], 42);
}

#[test]
fn a_run_notices_that_the_archive_was_loaded_from_an_older_dump() {
    let tables = "DELETE FROM parcels; DELETE FROM shipments; DELETE FROM items; DELETE FROM orders";
    for (orders, is_whole_schema) in [(30, false), (30, true), (7, false)] {
        let mut w = World::shop(orders);
        w.run("copy-only --max-duration 1ms");
        w.destination.load(tables);
        w.destination.sql("DELETE FROM rowferry_batch");
        let dump = if is_whole_schema { w.destination.dump() } else { tables.to_owned() };
        // With seven orders, the first batch is the last.
        let completion = w.proxy_destination().trap(|statement| statement.sql().contains("state = 2, completed_at"));
        w.config["processing"] = json!({"batch_size": 5, "workers": 1, "sleep_seconds": 0});
        let run = w.start("archive");
        let held = completion.wait(&run);
        w.destination.load(&dump);
        held.pass();
        let outcome = run.wait();
        assert!(!outcome.assert_code(5).assert_says("older dump").output().contains("No row is lost"), "{outcome}");
        assert_eq!(w.source.count("orders"), orders - 5);
    }
}

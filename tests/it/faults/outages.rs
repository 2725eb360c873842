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
    w.source.load(&format!("INSERT INTO t SELECT n, REPEAT('a', 200000 + n) FROM {}", numbers(120)));
    w.job("t", "1=1", []);
    w.config["processing"]["batch_size"] = json!(5);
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

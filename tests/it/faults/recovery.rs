//! What a run does with the batch that a crash left, for each state that the two sides can be in.

use crate::harness::*;

const EMPTY: &str = "DELETE FROM parcels; DELETE FROM shipments; DELETE FROM items; DELETE FROM orders";

/// One batch of 20 families, which is on both sides and marked copied.
fn crashed() -> World {
    let mut w = World::shop(30);
    w.crash_before_delete();
    w
}

fn resume_after(mut w: World, changes: &str) {
    w.source.sql(changes);
    w.expect_orders("status = 'closed'");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn gone_from_the_source_and_in_the_archive_is_completed() {
    let mut w = World::shop(30);
    w.crash_after_delete();
    let run = w.run("archive");
    w.assert_moved(&run);
    run.assert_says("of this job was interrupted");
    assert_eq!(w.destination.count("archiver_job_log_1 WHERE log_status = 2"), 20);
}

#[test]
fn gone_from_both_before_it_was_copied_is_dropped() {
    let mut w = World::shop(30);
    let trap = w.proxy_destination().trap(|s| s.carries("sku 10."));
    let run = w.start("archive");
    let insert = trap.wait(&run);
    run.kill();
    insert.cut();
    w.source.load(
        "DELETE FROM orders WHERE id = 1; DELETE FROM items WHERE order_id = 1;
        DELETE FROM shipments WHERE order_id = 1; DELETE FROM parcels WHERE shipment_id = 1000001",
    );
    w.expect_orders("status = 'closed'");
    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.count("archiver_job_log_1 WHERE root_pk_id = '1' AND log_status = 2"), 0);
}

#[test]
fn gone_from_both_after_it_was_copied_stops_the_run() {
    for (table, id) in [("orders", "28"), ("parcels", "281")] {
        let mut w = World::shop(30);
        w.crash_after_delete();
        w.destination.load(&format!("DELETE FROM {table} WHERE id = {id}"));
        w.run("archive").assert_code(5).assert_says(table).assert_says(id);
    }
}

#[test]
fn an_identical_copy_is_not_sent_again() {
    let mut w = crashed();
    let sent = w.proxy_destination().record();
    w.assert_moved(&w.run("archive"));
    assert!(!sent.lock().unwrap().iter().any(|statement| statement.carries("sku 10.")));
}

#[test]
fn a_copy_that_vanished_is_made_again() {
    for loss in ["DELETE FROM parcels WHERE id = 10", EMPTY] {
        let w = crashed();
        w.destination.sql(loss);
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn our_copy_of_a_row_that_has_changed_is_replaced() {
    resume_after(
        crashed(),
        "UPDATE orders SET note = 'edited' WHERE id = 1; UPDATE items SET sku = NULL WHERE id = 20",
    );
}

#[test]
fn our_copy_is_replaced_whatever_the_verification() {
    for verification in [json!({"method": "count"}), json!({"skip_verification": true})] {
        let mut w = World::shop(30);
        w.config["verification"] = verification;
        w.crash_before_delete();
        resume_after(w, "UPDATE orders SET note = 'edited' WHERE id = 1");
    }
}

#[test]
fn replacing_our_copy_of_a_parent_does_not_cascade_in_the_archive() {
    let mut w = World::new().with_shop(30, "CASCADE");
    w.config["safety"] = json!({"disable_foreign_key_checks": false});
    w.crash_before_delete();
    resume_after(w, "UPDATE orders SET note = 'edited' WHERE id = 1; UPDATE orders SET status = 'open' WHERE id = 2");
}

#[test]
fn a_child_added_since_goes_too() {
    resume_after(crashed(), "INSERT INTO items VALUES (9000, 2, 'late')");
}

#[test]
fn our_copy_of_a_reopened_family_or_of_a_child_that_left_it_is_taken_back() {
    resume_after(
        crashed(),
        "UPDATE orders SET status = 'open' WHERE id = 4; UPDATE shipments SET order_id = 3 WHERE order_id = 5",
    );
}

#[test]
fn our_copies_are_taken_back_when_the_filter_takes_none_of_them_any_more() {
    let mut w = crashed();
    w.config["jobs"]["job"]["where"] = json!("id = 3");
    w.expect_orders("id = 3");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn our_copies_may_swap_the_values_of_a_unique_key() {
    let mut w = World::shop(30);
    for side in [&w.source, &w.destination] {
        side.sql("ALTER TABLE orders ADD UNIQUE (note)");
    }
    w.crash_before_delete();
    resume_after(
        w,
        "UPDATE orders SET note = NULL WHERE id = 1; UPDATE orders SET note = 'note 1' WHERE id = 2;
        UPDATE orders SET note = 'note 2' WHERE id = 1",
    );
}

#[test]
fn copy_only_after_a_crashed_archive_deletes_nothing() {
    let w = crashed();
    w.assert_copied(&w.run("copy-only"));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_row_that_the_batch_found_in_the_archive_is_not_ours() {
    for (change, code) in [("note = 'edited'", 5), ("status = 'open'", 0)] {
        let mut w = World::shop(30);
        w.destination.sql("INSERT INTO orders VALUES (1, 'closed', 'note 1')");
        w.crash_before_delete();
        w.source.sql(&format!("UPDATE orders SET {change} WHERE id = 1"));
        w.run("archive").assert_code(code);
        assert_eq!(w.destination.sql("SELECT status, note FROM orders WHERE id = 1"), [["closed", "note 1"]]);
        assert_eq!(w.source.count(&format!("orders WHERE id = 1 AND {change}")), 1);
    }
}

#[test]
fn a_copy_by_a_finished_batch_is_not_ours() {
    let mut w = World::shop(30);
    w.assert_moved(&w.run("archive"));
    let archive = w.rows(&w.destination);
    w.source.sql("INSERT INTO orders VALUES (28, 'closed', 'a new order')");
    w.expect_orders("status = 'closed'");
    w.assert_refused(&w.run("archive"), 5, &["orders", "28", "note"]);
    assert_eq!(w.rows(&w.destination), archive);
}

#[test]
fn a_key_that_is_used_again_after_the_delete_does_not_cost_the_archive_its_row() {
    for (reuse, code) in [
        ("INSERT INTO orders VALUES (1, 'closed', 'a new order')", 5),
        ("INSERT INTO orders VALUES (1, 'open', 'a new order')", 0),
        ("INSERT INTO items VALUES (10, 3, 'a new item')", 0),
        ("INSERT INTO orders SELECT n, 'open', 'a new order' FROM NUMBERS WHERE n % 3", 0),
        ("INSERT INTO orders SELECT n, 'closed', 'a new order' FROM NUMBERS WHERE n % 3", 5),
    ] {
        let mut w = World::shop(30);
        w.crash_after_delete();
        w.source.sql(&reuse.replace("NUMBERS", &numbers(30)));
        let source = w.rows(&w.source);
        let run = w.run("archive");
        assert_eq!(w.rows(&w.destination), w.expected.selected, "after {reuse}");
        assert_eq!(w.rows(&w.source), source);
        run.assert_code(code);
    }
}

/// Mail 7 belongs to the users 1 and 2, who go in separate batches. Only user 1 has a note.
fn shared_mail() -> World {
    let mut w = World::new();
    w.create(
        "CREATE TABLE users (id INT PRIMARY KEY, gone BOOL);
         CREATE TABLE notes (id INT PRIMARY KEY, user_id INT, KEY (user_id));
         CREATE TABLE mails (id INT PRIMARY KEY, sender INT, receiver INT, KEY (sender), KEY (receiver))",
    );
    w.source.load(
        "INSERT INTO users VALUES (1, TRUE), (2, TRUE); INSERT INTO notes VALUES (1, 1); INSERT INTO mails VALUES (7, 1, 2)",
    );
    let links = [("notes", "user_id"), ("mails", "sender"), ("mails", "receiver")];
    w.job("users", "gone", links.map(|(table, column)| relation(table, column, [])));
    w.config["processing"] = json!({"batch_size": 1, "workers": 1});
    w
}

#[test]
fn a_shared_row_that_another_batch_has_deleted_keeps_its_copy() {
    let mut w = shared_mail();
    w.crash_before_delete();

    // Another job takes user 2, and with it the mail, on the strength of the copy that user 1's batch left.
    w.config["jobs"]["other"] = w.config["jobs"]["job"].clone().with("where", "id = 2");
    w.run_args(&["archive", "--job", "other"]).assert_ok();
    w.source.sql("UPDATE users SET gone = FALSE");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.column("SELECT id FROM mails"), ["7"]);
    assert_eq!(w.destination.column("SELECT id FROM users"), ["2"]);
}

#[test]
fn a_shared_row_keeps_its_copy_though_the_batch_that_deleted_it_is_unfinished_and_its_key_is_used_again() {
    let mut w = shared_mail();
    w.crash_before_delete();
    w.config["jobs"]["other"] = w.config["jobs"]["job"].clone().with("where", "id = 2");
    let trap = w.proxy_destination().trap(|statement| statement.sql().contains("state = 2, completed_at"));
    let other = w.start_args(&["archive", "--job", "other"]);
    let completion = trap.wait(&other);
    other.kill();
    completion.cut();

    w.source.sql("INSERT INTO mails VALUES (7, NULL, NULL)");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.sql("SELECT * FROM mails"), [["7", "1", "2"]]);
}

#[test]
fn a_root_that_a_later_batch_has_taken_casts_no_doubt_on_our_other_copies() {
    let mut w = shared_mail();
    w.config["processing"]["batch_size"] = json!(2);
    w.crash_before_delete();
    w.config["jobs"]["other"] = w.config["jobs"]["job"].clone().with("where", "id = 2");
    w.run_args(&["archive", "--job", "other"]).assert_ok();
    w.source.sql("UPDATE users SET gone = FALSE");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.column("SELECT id FROM users"), ["2"]);
    assert_eq!((w.destination.count("notes"), w.destination.count("mails")), (0, 1));
}

#[test]
fn a_copy_is_not_taken_back_once_the_lock_on_its_original_is_lost() {
    let mut w = shared_mail();
    w.crash_before_delete();
    w.source.sql("UPDATE users SET gone = FALSE");
    w.config["jobs"]["mails"] = json!({"root_table": "mails", "primary_key": "id", "where": "1=1"});
    let source = w.proxy_source();
    let trap = w.proxy_destination().trap(|statement| statement.has("DELETE `mails`"));
    let run = w.start("archive");
    let taking_back = trap.wait(&run);

    source.cut_all();
    w.run_args(&["archive", "--job", "mails"]).assert_ok();
    taking_back.pass();
    run.wait().assert_ok();
    assert_eq!((w.source.count("mails"), w.destination.count("mails")), (0, 1));
}

#[test]
fn a_purge_is_settled_whichever_side_of_its_commit_it_died_on() {
    for verdict in [Verdict::Cut, Verdict::LoseAnswer] {
        let mut w = World::shop(120);
        let trap = w.proxy_source().trap(Statement::is_commit);
        let run = w.start("purge");
        let commit = trap.wait(&run);
        run.kill();
        commit.decide(verdict);
        w.assert_purged(&w.run("purge"));
        assert_eq!(w.destination.count("archiver_job_log_1 WHERE log_status = 2"), 80);
    }
}

#[test]
fn archive_after_a_crashed_purge_copies_what_the_purge_had_not_deleted() {
    let mut w = World::shop(30);
    let (run, delete) = w.start_until_delete("purge");
    run.kill();
    delete.cut();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn two_batches_that_each_own_the_outdated_copy_of_a_row_of_the_other_are_settled() {
    let mut w = World::shop(6);
    w.config["processing"] = json!({"batch_size": 2, "workers": 2, "sleep_seconds": 0});
    let proxy = w.proxy_source();
    let (held, deletes) = std::sync::mpsc::channel();
    proxy.on_statement(move |statement| {
        if !statement.is_delete() {
            return Verdict::Pass;
        }
        let (release, released) = std::sync::mpsc::channel::<()>();
        let _ = held.send(release).map(|()| released.recv());
        Verdict::Cut
    });
    let (run, mut both) = (w.start("archive"), Vec::new());
    run.wait_until("both batches are copied", || {
        both.extend(deletes.try_iter());
        both.len() == 2
    });
    run.kill();
    drop(both);
    proxy.heal();
    resume_after(w, "UPDATE items SET order_id = 4 WHERE id = 10; UPDATE items SET order_id = 1 WHERE id = 40");
}

//! The schema changes between two batches of a run.

use crate::harness::*;

/// Makes the change while the run is paused after its first batch, which took the closed orders up to 7.
fn change_during_a_run(flags: &str, change: impl FnOnce(&World)) -> (World, Outcome) {
    let mut w = World::shop(30);
    let (run, pause) = w.start_until_second_batch(&format!("archive{flags}"));
    change(&w);
    drop(pause);
    (w, run.wait())
}

#[track_caller]
fn assert_stopped(w: &World, run: &Outcome, table: &str) {
    assert_eq!(w.source.count("orders"), 25, "the run went on: {run}");
    assert_ne!(run.assert_says(table).code, Some(0));
}

#[test]
fn a_column_added_to_the_source_stops_the_run_until_the_archive_has_it() {
    let add = "ALTER TABLE parcels ADD weight INT";
    let (w, run) = change_during_a_run("", |w| drop(w.source.sql(&format!("{add}; UPDATE parcels SET weight = 5"))));
    assert_stopped(&w, &run, "parcels");
    w.destination.sql(add);
    w.run("archive").assert_ok();
    assert_eq!(w.destination.count("parcels WHERE weight = 5"), 30);
}

#[test]
fn a_new_table_that_cascades_from_the_job_stops_the_run() {
    let (w, run) = change_during_a_run("", |w| {
        w.source.sql(
            "CREATE TABLE refunds (id INT PRIMARY KEY, item_id BIGINT, FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE CASCADE);
             INSERT INTO refunds VALUES (1, 80)",
        );
    });
    assert_eq!(w.source.count("refunds"), 1, "a row went by cascade");
    assert_stopped(&w, &run, "refunds");
}

#[test]
fn a_new_delete_trigger_stops_the_run() {
    let (w, run) = change_during_a_run("", |w| {
        w.source.sql("CREATE TRIGGER tidy BEFORE DELETE ON parcels FOR EACH ROW DELETE FROM items WHERE id = 300");
    });
    assert_stopped(&w, &run, "parcels");
}

#[test]
fn an_archive_table_that_changes_stops_even_a_run_that_does_not_verify() {
    for change in [
        "DELETE FROM items; ALTER TABLE items MODIFY sku VARCHAR(3)",
        "DROP TABLE items",
        "DROP TABLE items; CREATE TABLE items (id BIGINT PRIMARY KEY, order_id BIGINT, sku VARCHAR(20)) ENGINE = MEMORY",
        "CREATE TRIGGER mask BEFORE INSERT ON items FOR EACH ROW SET NEW.sku = ''",
    ] {
        let (w, run) = change_during_a_run(" --skip-verify", |w| drop(w.destination.sql(change)));
        assert_stopped(&w, &run, "items");
    }
}

#[test]
fn a_rebuild_that_changes_no_definition_does_not_stop_the_run() {
    let (w, run) = change_during_a_run("", |w| {
        drop(w.source.sql("ALTER TABLE items FORCE; ALTER TABLE orders AUTO_INCREMENT = 999"))
    });
    w.assert_moved(&run);
}

#[test]
fn a_column_added_on_both_sides_after_a_crash_arrives() {
    let mut w = World::shop(30);
    w.crash_before_delete();
    w.destination.sql("ALTER TABLE orders ADD refund INT");
    w.source.sql("ALTER TABLE orders ADD refund INT; UPDATE orders SET refund = 5 WHERE id = 1");
    w.expect_orders("status = 'closed'");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_change_of_character_set_on_either_side_stops_the_run() {
    let convert = "ALTER TABLE items CONVERT TO CHARACTER SET latin1";
    let (w, run) = change_during_a_run("", |w| drop(w.source.sql(convert)));
    assert_stopped(&w, &run, "items");
    let (w, run) = change_during_a_run("", |w| drop(w.destination.sql(convert)));
    assert_stopped(&w, &run, "items");
}

#[test]
fn a_cascade_that_is_added_just_before_a_delete_takes_nothing_and_its_orphans_are_named() {
    let mut w = World::shop(6);
    w.source.sql("CREATE TABLE tags (id INT PRIMARY KEY, order_id BIGINT, KEY (order_id)); INSERT INTO tags VALUES (1, 2), (2, 3)");
    let add = "SET lock_wait_timeout = 1, foreign_key_checks = 0;
        ALTER TABLE tags ADD FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE";
    let (run, delete) = w.start_until_delete("archive");
    // MySQL makes the ALTER wait for the batch, and MariaDB does not.
    assert_eq!(w.source.try_sql(add).is_ok(), is_mariadb());
    delete.pass();
    let outcome = run.wait();
    assert_eq!(w.source.count("tags"), 2);
    if is_mariadb() {
        outcome.assert_code(1).assert_says("rows of tags refer to rows of orders that are gone: 2.");
    }
}

#[test]
fn every_batch_looks_at_the_catalogue_however_slow_that_is() {
    let mut w = World::shop(30);
    w.source.sql("CREATE TABLE tags (id INT PRIMARY KEY, order_id BIGINT, KEY (order_id)); INSERT INTO tags VALUES (1, 29), (2, 1)");
    w.config["processing"] = json!({"batch_size": 4, "workers": 1, "sleep_seconds": 0});
    w.proxy_destination().on_statement(|statement| {
        if statement.sql().contains("information_schema.triggers") {
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
        Verdict::Pass
    });
    let begun = std::sync::atomic::AtomicUsize::new(0);
    let trap =
        w.proxy_source().trap(move |s| s.has("BEGIN") && begun.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 3);
    let run = w.start("archive");
    let fourth_batch = trap.wait(&run);
    w.source.load("ALTER TABLE tags ADD FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE");
    fourth_batch.pass();
    run.wait().assert_code(1).assert_says("was added during the run").assert_says("are gone: 1.");
    assert_eq!((w.source.count("tags"), w.source.count("orders")), (2, 18));
}

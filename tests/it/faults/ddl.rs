//! The schema changes between two batches of a run.

use crate::harness::*;

/// Makes the change while the run is paused after its first batch, which took the closed orders up to 7.
fn change_during_a_run(flags: &str, change: impl FnOnce(&World)) -> (World, Outcome) {
    let mut w = World::shop(30);
    let sentinel = w.folder.path().join("pause");
    w.config["processing"] = json!({"batch_size": 5, "workers": 1, "sleep_seconds": 0, "sentinel_file": sentinel});
    let (run, delete) = w.start_until_delete(&format!("archive{flags}"));
    std::fs::write(&sentinel, "").unwrap();
    delete.pass();
    run.wait_until("the first batch has gone", || w.source.count("orders") == 25);
    change(&w);
    std::fs::remove_file(sentinel).unwrap();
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

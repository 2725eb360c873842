use crate::harness::*;

#[test]
fn archive_moves_a_nested_tree() {
    let w = World::shop(300);
    w.assert_moved(&w.run("archive"));
}

#[test]
fn the_default_pace_moves_the_same_rows() {
    let mut w = World::shop(3000);
    w.config["processing"] = json!({});
    w.assert_moved(&w.run("archive"));
}

#[test]
fn copy_only_leaves_the_source_and_can_be_followed_by_itself_or_archive() {
    let w = World::shop(120);
    w.assert_copied(&w.run("copy-only"));
    w.assert_copied(&w.run("copy-only"));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn copy_only_waits_for_no_lock_and_copies_nothing_uncommitted() {
    let w = World::shop(30);
    let mut application = w.source.session();
    application.sql("BEGIN; UPDATE orders SET note = 'draft'; DELETE FROM parcels");
    w.assert_copied(&w.run("copy-only"));
}

#[test]
fn copy_only_reads_a_batch_from_one_snapshot() {
    let mut w = World::shop(30);
    let trap = w.proxy_source().trap(|s| s.sql().contains("FROM `parcels` FORCE"));
    let run = w.start("copy-only");
    let held = trap.wait(&run);
    w.source.sql("DELETE FROM parcels WHERE id = 10");
    held.pass();
    run.wait().assert_ok();
    assert_eq!(w.rows(&w.destination), w.expected.selected);
}

#[test]
fn purge_deletes_without_copying() {
    let w = World::shop(120);
    w.assert_purged(&w.run("purge"));
}

#[test]
fn counting_or_skipping_the_verification_moves_the_same_rows() {
    let mut w = World::shop(90);
    w.assert_moved(&w.run("archive --skip-verify"));
    w.stock_shop(90);
    w.config["verification"] = json!({"method": "count"});
    w.assert_moved(&w.run("archive"));
}

#[test]
fn dry_run_counts_the_rows_and_writes_nothing() {
    let w = World::shop(300);
    let run = w.run("dry-run");
    w.assert_refused(&run, 0, &["status = 'closed'", "200", "600", "400"]);
    assert_eq!(w.destination.column("SHOW TABLES"), w.tables);
    assert!(w.rows(&w.destination).is_empty());
}

#[test]
fn a_run_with_nothing_to_take_succeeds() {
    let mut w = World::shop(9);
    w.config["jobs"]["job"]["where"] = json!("status = 'lost'");
    w.assert_refused(&w.run("archive"), 0, &[]);
}

#[test]
fn no_delete_statement_takes_more_rows_than_batch_delete_size() {
    let mut w = World::shop(30);
    w.config["processing"]["batch_delete_size"] = json!(7);
    let sent = w.proxy_source().record();
    w.assert_moved(&w.run("archive"));
    let sent = sent.lock().unwrap();
    let deletes: usize = sent.iter().filter(|s| s.is_delete()).map(|s| s.sql().matches("DELETE").count()).sum();
    // 20 orders, 60 items, 20 shipments and 40 parcels.
    assert_eq!(deletes, 3 + 9 + 3 + 6);
}

#[test]
fn source_and_archive_may_be_two_schemas_of_one_server() {
    let w = World::on(Server::source(), Server::source()).with_shop(90, "RESTRICT");
    w.assert_moved(&w.run("archive"));
}

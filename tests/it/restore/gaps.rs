//! An audit passes only what it has read, and `find` knows a key under any spelling.

use super::archived_shop;
use crate::harness::*;

#[test]
fn the_rows_of_a_renamed_job_are_audited_under_its_old_name() {
    let (mut w, _) = archived_shop(9);
    w.config["jobs"] = json!({"renamed": w.config["jobs"]["job"]});
    w.run_args(&["audit", "--job", "renamed"]).assert_code(5).assert_says("NOT checked").assert_says("without --job");
    w.run_args(&["audit"]).assert_ok().assert_says("Job job: the archive is intact, with 42 rows");
    w.destination.load("DELETE FROM items WHERE id = 10");
    w.run_args(&["audit"]).assert_code(5).assert_says("1 row removed (10)");
}

#[test]
fn batches_that_were_deleted_from_the_ledger_are_not_called_intact() {
    let (w, _) = archived_shop(120);
    w.destination.sql("DELETE FROM rowferry_batch WHERE first_key = '1'");
    w.run("audit").assert_code(5).assert_says("NOT checked in full").assert_says("350 rows");
    w.destination.sql("DELETE FROM rowferry_batch; DELETE FROM rowferry_run");
    assert_eq!(w.run("audit --json").assert_code(5).assert_says("nothing was checked").json()["intact"], false);
}

#[test]
fn the_remedy_for_a_row_that_is_on_neither_side_lets_the_job_go_on_and_audit_name_it() {
    let mut w = World::shop(30);
    w.crash_after_delete();
    w.destination.load("DELETE FROM parcels WHERE id = 281");
    let stopped = w.run("archive");
    w.destination.server.sql(stopped.assert_code(5).stderr.lines().find(|line| line.starts_with("UPDATE")).unwrap());
    w.run("archive").assert_ok();
    w.run("audit").assert_code(5).assert_says("Intact: 139 rows").assert_says("1 row removed (281)");
    w.run("find --key 1").assert_says("by run 1");
}

#[test]
fn find_knows_a_purged_key_as_its_column_compares_it() {
    for (collation, is_found) in [("utf8mb4_general_ci", true), ("utf8mb4_bin", false)] {
        let mut w = World::new();
        w.create(&format!(
            "CREATE TABLE codes (id VARCHAR(20) COLLATE {collation}, at DATETIME, PRIMARY KEY (id, at))"
        ));
        w.source.sql("INSERT INTO codes VALUES ('SUMMER20', '2020-01-01')");
        w.job("codes", "1=1", [])["primary_key"] = json!(["id", "at"]);
        w.run("purge").assert_ok();
        let root = w.run("find --json --key summer20,2020-01-01").json()["roots"][0].take();
        assert_eq!(root["moves"].as_array().unwrap().len(), usize::from(is_found), "{root}");
    }
}

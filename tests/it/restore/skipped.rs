//! What a restore cannot put back stays whole in the archive, is named beforehand, and makes it exit with 7.

use super::{archived_shop, assert_all_back};
use crate::harness::*;

/// The preview and the run both give each reason, and exactly these orders stay in the archive.
#[track_caller]
fn assert_skips(w: &World, flags: &str, orders: &[&str], reasons: &[&str]) {
    let (preview, run) = (w.run(&format!("restore {flags}")), w.run(&format!("restore {flags} --yes --json")));
    run.assert_code(7);
    for reason in reasons {
        preview.assert_code(2).assert_says(reason);
        assert!(run.stdout.contains(reason), "{run}");
    }
    assert_eq!(w.destination.column("SELECT id FROM orders ORDER BY id"), orders);
    assert_eq!(w.destination.count("items"), 3 * orders.len());
}

#[test]
fn a_root_whose_key_is_in_use_or_whose_parent_is_gone_is_skipped_and_the_others_come_back() {
    let (w, _) = archived_shop(12);
    w.source.load(
        "CREATE TABLE states (name VARCHAR(9) PRIMARY KEY); INSERT INTO states VALUES ('OPEN'), ('CLOSED');
         ALTER TABLE orders ADD UNIQUE KEY one_note (note), ADD FOREIGN KEY (status) REFERENCES states (name);
         CREATE TABLE skus (sku VARCHAR(20) PRIMARY KEY); ALTER TABLE items ADD FOREIGN KEY (sku) REFERENCES skus (sku);
         INSERT INTO orders VALUES (1, 'open', 'new'), (99, 'open', 'NOTE 2'); INSERT INTO parcels VALUES (40, 1000003)",
    );
    w.source.load(&format!("INSERT INTO skus SELECT CONCAT('sku ', n, '.') FROM {} WHERE n <> 51", numbers(130)));
    let reasons = ["row 1 of orders", "unique key one_note", "row 40 of parcels", "row sku 51. of skus"];
    assert_skips(&w, "--run 1", &["1", "2", "4", "5"], &reasons);
    w.run("audit").assert_ok();
}

#[test]
fn a_value_that_the_source_refuses_skips_only_its_root() {
    let (w, _) = archived_shop(12);
    w.source.load("ALTER TABLE orders ADD CONSTRAINT no_four CHECK (note <> 'note 4')");
    w.run("restore --run 1 --yes").assert_code(7).assert_says("no_four");
    assert_eq!(w.destination.column("SELECT id FROM orders"), ["4"]);
}

#[test]
fn a_damaged_row_stays_with_its_family_and_its_alarm_until_someone_accepts_it() {
    let (w, _) = archived_shop(9);
    w.destination.sql("UPDATE orders SET note = 'damaged' WHERE id = 1; UPDATE items SET sku = NULL WHERE id = 41");
    assert_skips(&w, "--where 1=1", &["1", "4"], &["row 1 of orders has changed", "row 41 of items has changed"]);
    w.run("audit").assert_code(5).assert_says("(1)").assert_says("(41)");
    w.run("restore --key 1 --yes --accept-changed").assert_ok().assert_says("are restored as they are now");
    assert_eq!(w.source.value("SELECT note FROM orders WHERE id = 1"), "damaged");
}

#[test]
fn the_values_of_a_renamed_or_dropped_column_are_kept_as_versions() {
    let (w, _) = archived_shop(3);
    w.source.sql("ALTER TABLE orders RENAME COLUMN note TO remark; ALTER TABLE items DROP sku");
    w.run("prepare --apply").assert_ok();
    w.run("restore --key 1").assert_says("orders.note is not in the source").assert_says("items__versions (3 rows)");
    w.run("restore --key 1 --yes").assert_ok();
    assert_eq!(
        w.destination.sql("SELECT id, note, _rowferry_reason FROM orders__versions"),
        [["1", "note 1", "restored"]]
    );
    assert_eq!(w.destination.column("SELECT sku FROM items__versions ORDER BY id"), ["sku 10.", "sku 11.", "sku 12."]);
    w.run("audit").assert_ok();
    w.destination.sql("UPDATE items__versions SET sku = 'x' WHERE id = 11");
    w.run("audit").assert_code(5).assert_says("1 row changed (11)");
}

#[test]
fn a_root_waits_for_a_table_that_has_left_the_job_unless_the_source_has_dropped_it() {
    let (mut w, original) = archived_shop(3);
    let whole = w.config.clone();
    w.config["jobs"]["job"]["relations"][1] = relation("shipments", "order_id", []);
    assert_skips(&w, "--key 1", &["1", "2"], &["parcels.shipment_id"]);
    let narrow = std::mem::replace(&mut w.config, whole);
    w.run("restore --run 1 --yes").assert_ok();
    assert_all_back(&w, &original);

    w.run("archive").assert_ok();
    w.config = narrow;
    w.source.sql("DROP TABLE parcels");
    w.run("restore --key 1 --yes").assert_code(7).assert_says("has no table parcels");
    assert_eq!((w.source.count("orders WHERE id = 1"), w.destination.count("parcels")), (1, 4));
}

#[test]
fn a_restore_that_finds_nothing_does_not_exit_with_0() {
    let (w, _) = archived_shop(3);
    w.run("restore --where id>99 --yes").assert_code(7).assert_says("No row in the archive matches");
    w.run("restore --key 3 --yes").assert_code(7).assert_says("not in the archive");
    w.destination.load("DELETE FROM orders");
    w.run("restore --run 1 --yes").assert_code(7).assert_says("neither the archive nor the source");
}

#[test]
fn the_copy_of_a_root_that_never_left_brings_back_no_deleted_child() {
    let w = World::shop(3);
    w.assert_copied(&w.run("copy-only"));
    w.source.sql("DELETE FROM items WHERE id = 10");
    w.run("restore --key 1 --yes").assert_code(7).assert_says("still in the source");
    assert_eq!(w.source.count("items WHERE id = 10"), 0);
}

#[test]
fn the_dashboard_predicts_a_skipped_root_and_does_not_call_its_restore_done() {
    let (w, _) = archived_shop(3);
    w.source.sql("INSERT INTO orders VALUES (1, 'open', 'new'); ALTER TABLE items DROP sku");
    w.destination.sql("UPDATE orders SET note = 'damaged' WHERE id = 2");
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser
        .open("/jobs/job/restore?run=1")
        .wait_for("Nothing can be restored")
        .wait_for("row 1 of orders")
        .inspect("restore-skips");
    browser.fill("Type job", "job").click("Restore").wait_for("Incomplete").wait_for("Nothing was restored");
    browser.wait_for("Row 2 of orders has changed").inspect("run-incomplete");
    browser.open("/").wait_for("Run 2 of job");
    browser
        .open("/jobs/job/restore?key=2")
        .wait_for("--accept-changed")
        .tick("Also restore rows")
        .fill("Type job", "job");
    browser.click("Restore").wait_for("Restored 7 rows").wait_for("items__versions").inspect("run-restore-notes");
    assert_eq!(site.api("viewer").get("/api/v1/runs/2").json()["exit_code"], 7);
}

//! Taking over from GoArchive.

use crate::harness::*;

/// A shop of 30 orders with GoArchive's tables, as it leaves them when it is killed between two DELETEs.
///
/// Orders 1 and 2 are completed, and 4 is gone but not marked. 5 and 7 are copied, and have lost children. 8 is pending
/// with its copy committed, and 10 is pending without one.
fn inherited_shop() -> World {
    let mut w = World::shop(30);
    w.destination.sql(
        "CREATE TABLE archiver_job (id BIGINT AUTO_INCREMENT PRIMARY KEY, job_name VARCHAR(255) NOT NULL UNIQUE,
           root_table VARCHAR(255) NOT NULL, job_type VARCHAR(32) NOT NULL, last_processed_root_pk_id VARCHAR(255),
           job_status TINYINT NOT NULL DEFAULT 0, created_at TIMESTAMP NULL, updated_at TIMESTAMP NULL, last_heartbeat_at DATETIME);
         CREATE TABLE archiver_job_log_42 (id BIGINT AUTO_INCREMENT PRIMARY KEY, root_pk_id VARCHAR(255) NOT NULL UNIQUE,
           log_status TINYINT NOT NULL, error_message TEXT) CHARSET latin1;
         INSERT INTO archiver_job VALUES (42, 'job', 'orders', 'archive', '2', 1, NOW(), NOW(), NOW());
         INSERT INTO archiver_job_log_42 (root_pk_id, log_status) VALUES (1, 2), (2, 2), (4, 1), (5, 1), (7, 1), (8, 0), (10, 0)",
    );
    w.config["jobs"]["copier"] = w.config["jobs"]["job"].clone().with("where", "id IN (1, 2, 4, 5, 7, 8)");
    let elsewhere = Db::fresh(&w.destination.server, "tracking");
    w.config["destination"]["job_schema"] = json!(elsewhere.name);
    w.run_args(&["copy-only", "-j", "copier"]).assert_ok();
    elsewhere.sql(&format!("DROP DATABASE {}", elsewhere.name));
    w.config["destination"]["job_schema"] = Value::Null;
    w.source.sql(
        "DELETE FROM parcels WHERE shipment_id - 1000000 IN (1, 2, 4, 5, 7); DELETE FROM items WHERE order_id IN (1, 2, 4, 5);
         DELETE FROM shipments WHERE order_id IN (1, 2, 4, 5); DELETE FROM orders WHERE id IN (1, 2, 4)",
    );
    w
}

fn log(w: &World, condition: &str) -> Vec<String> {
    w.destination
        .column(&format!("SELECT root_pk_id FROM archiver_job_log_42 WHERE {condition} ORDER BY root_pk_id + 0"))
}

#[test]
fn a_run_that_it_left_with_children_deleted_is_finished_under_the_same_id() {
    let w = inherited_shop();
    w.assert_moved(&w.run("archive"));
    let job = w.destination.sql("SELECT id, job_status, last_processed_root_pk_id FROM archiver_job");
    assert_eq!(job, [["42", "0", "29"]]);
    let selected: Vec<_> = (1..=30).filter(|id| id % 3 != 0).map(|id| id.to_string()).collect();
    assert_eq!((log(&w, "log_status = 2"), log(&w, "TRUE")), (selected.clone(), selected));
    assert_eq!(w.destination.value("SELECT COUNT(DISTINCT id) FROM archiver_job_log_42"), "20");
    assert_eq!(w.destination.count("goarchive_job_log_42 WHERE log_status = 2"), 7);
    w.run("restore --key 5 --yes").assert_ok();
    assert_eq!((w.source.count("items WHERE order_id = 5"), log(&w, "root_pk_id = '5'").len()), (3, 0));
}

#[test]
fn its_log_is_no_proof_for_a_delete() {
    let w = inherited_shop();
    w.source.sql("UPDATE orders SET status = 'open' WHERE id IN (5, 10)");
    w.destination.load("DELETE FROM items WHERE order_id = 7; DELETE FROM orders WHERE id = 4");
    let run = w.run("archive");
    run.assert_ok().assert_says("unfinished (5) are still in the source").assert_says("unfinished (4) are in neither");
    assert_eq!((w.source.count("orders WHERE id IN (5, 10)"), w.destination.count("items WHERE order_id = 7")), (2, 3));
    assert_eq!(log(&w, "log_status <> 2"), ["4", "5"]);

    w.destination.load("UPDATE orders SET status = 'open' WHERE id = 5");
    w.run("restore --key 5 --yes").assert_ok();
    assert_eq!(w.source.count("items WHERE order_id = 5"), 3);
    let run = w.run("archive");
    assert!(!run.assert_says("unfinished (4)").output().contains("(5)"), "{run}");
}

#[test]
fn its_lock_locks_the_job_and_is_not_ours_to_clear() {
    let mut w = World::shop(3);
    w.config["jobs"]["Old Orders.v2"] = w.config["jobs"]["job"].clone();
    let mut goarchive = w.destination.session();
    goarchive.sql("DO GET_LOCK('goarchive:job:old_orders_v2', 0)");
    w.run_args(&["archive", "-j", "Old Orders.v2"]).assert_code(4).assert_says("GoArchive");
    assert_ne!(w.run_args(&["archive", "--force", "-j", "Old Orders.v2"]).code, Some(0));
    goarchive.sql("DO RELEASE_ALL_LOCKS()");
    w.assert_moved(&w.run_args(&["archive", "-j", "Old Orders.v2"]));
}

#[test]
fn the_grant_that_the_takeover_needs_is_named_and_enough() {
    let mut w = inherited_shop();
    let on_schema = format!("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE VIEW, TRIGGER ON {}.*", w.destination.name);
    let user = w
        .destination
        .account(&[&on_schema, if is_mariadb() { "SLAVE MONITOR ON *.*" } else { "REPLICATION CLIENT ON *.*" }]);
    w.config["destination"] = w.destination.config().with("user", &user).with("password", &user);
    let refused = w.run("archive");
    assert_eq!((refused.code, w.source.count("orders")), (Some(1), 27), "{refused}");
    assert_eq!(w.destination.count("rowferry_run WHERE state = 'queued'"), 0);
    w.destination.sql(refused.stderr.lines().find(|line| line.starts_with("GRANT")).expect(&refused.stderr));
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_takeover_that_was_cut_short_goes_on_and_a_name_that_it_folded_gets_its_capitals_back() {
    let mut w = inherited_shop();
    w.destination.sql("RENAME TABLE archiver_job_log_42 TO goarchive_job_log_42");
    w.config["jobs"] = json!({"Job": w.config["jobs"]["job"]});
    w.assert_moved(&w.run("archive"));
    assert_eq!(w.destination.sql("SELECT id, job_name FROM archiver_job"), [["42", "Job"]]);
    assert_eq!(log(&w, "log_status = 2").len(), 20);
}

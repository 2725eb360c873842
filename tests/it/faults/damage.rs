//! The copy is changed on its way.

use crate::harness::*;

fn shop_with_damage_in_transit() -> World {
    let mut w = World::shop(30);
    w.proxy_destination().on_statement(|statement| {
        statement.replace("sku 41.", "sku 99.");
        Verdict::Pass
    });
    w
}

#[test]
fn a_damaged_copy_is_rolled_back_and_stops_the_run_naming_table_key_and_column() {
    for command in ["archive", "copy-only"] {
        let w = shop_with_damage_in_transit();
        let run = w.run(command);
        w.assert_refused(&run, 5, &["items", "41", "sku"]);
        assert!(w.rows(&w.destination).is_empty());
        assert!(!run.output().contains("sku 41."), "a value leaked: {run}");
        assert_eq!(w.destination.value("SELECT job_status FROM archiver_job"), "3");
    }
}

#[test]
fn a_job_that_failed_its_verification_finishes_once_the_damage_ends() {
    let mut w = shop_with_damage_in_transit();
    w.run("archive").assert_code(5);
    w.config["destination"] = w.destination.config();
    w.assert_moved(&w.run("archive"));
}

#[test]
fn the_method_of_a_job_beats_that_of_the_site() {
    let mut w = shop_with_damage_in_transit();
    w.config["verification"] = json!({"method": "count", "skip_verification": true});
    w.config["jobs"]["job"]["verification"] = json!({"method": "sha256", "skip_verification": false});
    w.assert_refused(&w.run("archive"), 5, &["items"]);
}

#[test]
fn an_insert_that_never_arrived_is_noticed_by_either_method() {
    for method in ["sha256", "count"] {
        let mut w = World::shop(30);
        w.config["verification"] = json!({"method": method});
        w.destination.sql("CREATE TABLE other LIKE items");
        w.proxy_destination().on_statement(|statement| {
            if statement.has("INSERT") && statement.carries("sku 41.") {
                statement.replace("`items`", "`other`");
            }
            Verdict::Pass
        });
        w.assert_refused(&w.run("archive"), 5, &["items"]);
    }
}

#[test]
fn a_delete_that_misses_rows_is_rolled_back() {
    let mut w = World::new();
    w.create("CREATE TABLE t (id INT PRIMARY KEY)");
    w.source.load("INSERT INTO t VALUES (111111), (222222)");
    w.job("t", "1=1", []);
    w.expect_everything();
    w.proxy_source().on_statement(|statement| {
        if statement.is_delete() {
            statement.replace("222222", "333333");
        }
        Verdict::Pass
    });
    assert_ne!(w.run("archive").code, Some(0));
    assert_eq!(w.rows(&w.source), w.expected.before);
}

use crate::harness::*;

#[test]
fn a_row_that_qualifies_later_is_found_by_the_next_run() {
    let w = World::shop(120);
    w.assert_moved(&w.run("archive"));
    w.source.sql("UPDATE orders SET status = 'closed' WHERE id = 3");
    w.run("archive").assert_ok();
    assert_eq!(w.destination.count("items WHERE order_id = 3"), 3);
}

#[test]
fn a_filter_means_what_it_means_in_the_mysql_client() {
    let mut w = World::shop(30);
    for filter in [
        "status = 'closed' || note = 'why? 100%; é'",
        "status = \"closed\" OR id = 3 -- and the third",
        "orders.id MOD 4 = 0 # every fourth",
        "!(id > 7) AND note NOT LIKE 'x\\_%' /* early */",
        "EXISTS (SELECT 1 FROM items WHERE order_id = orders.id AND sku LIKE '%10.')",
        "id IN (SELECT id FROM orders WHERE status = 'open')",
    ] {
        w.stock_shop(30);
        w.config["jobs"]["job"]["where"] = json!(filter);
        w.expect_orders(&format!("{filter}\n"));
        w.assert_moved(&w.run("archive"));
    }
}

#[test]
fn a_changed_filter_starts_again_from_the_first_key() {
    let mut w = World::shop(150);
    w.config["processing"]["batch_size"] = json!(10);
    w.config["jobs"]["job"]["where"] = json!("status = 'closed' AND id > 100");
    w.crash_after_delete();
    w.config["jobs"]["job"]["where"] = json!("status = 'closed'");
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_resumed_pass_keeps_its_clock_and_the_next_pass_has_a_new_one() {
    let mut w = World::new();
    w.create("CREATE TABLE visits (id INT PRIMARY KEY, seen_at DATETIME(6))");
    w.source.load("INSERT INTO visits VALUES (1, '2001-01-01'), (2, '2001-01-01')");
    w.job("visits", "seen_at < NOW(6)", []);
    w.crash_before_delete();
    w.source.load("INSERT INTO visits VALUES (3, NOW(6))");
    w.run("archive").assert_ok();
    assert_eq!(w.source.column("SELECT id FROM visits"), ["3"]);
    w.run("archive").assert_ok();
    assert_eq!(w.source.count("visits"), 0);
}

/// 3,000 entries, one an hour from the start of 2020.
fn log(filter: &str) -> World {
    let mut w = World::new();
    w.create("CREATE TABLE log (id INT PRIMARY KEY, at DATETIME, KEY (at))");
    w.source.load(&format!("INSERT INTO log SELECT n, '2020-01-01' + INTERVAL n HOUR FROM {}", numbers(3000)));
    w.job("log", filter, []);
    w.expect(&[("log", filter)]);
    w
}

#[test]
fn a_filter_that_reads_other_rows_takes_what_it_selected_at_the_start_also_after_a_stop() {
    for filter in [
        "at < (SELECT MIN(l.at) FROM log l) + INTERVAL 1 DAY",
        "id IN (SELECT id FROM (SELECT id FROM log ORDER BY at LIMIT 24) oldest)",
    ] {
        let mut w = log(filter);
        assert_eq!(w.run("dry-run --json").json()["rows"], 24);
        let (run, pause) = w.start_until_second_batch("archive");
        run.kill();
        drop(pause);
        let rest = w.run("dry-run --json").json();
        assert_eq!((&rest["rows"], &rest["resumes"]["position"]), (&json!(19), &json!("5")));
        w.assert_moved(&w.run("archive"));
        assert_eq!(w.destination.count("rowferry_pass_roots"), 0);
    }
}

#[test]
fn a_listed_root_that_no_longer_matches_stays() {
    let mut w = log("at < (SELECT MIN(l.at) FROM log l) + INTERVAL 1 DAY");
    let (run, pause) = w.start_until_second_batch("purge");
    w.source.sql("UPDATE log SET at = '2030-01-01' WHERE id = 20");
    drop(pause);
    run.wait().assert_ok();
    assert_eq!(w.source.column("SELECT id FROM log ORDER BY id LIMIT 2"), ["20", "25"]);
}

#[test]
fn a_pass_is_not_resumed_with_a_clock_in_the_sources_future() {
    let mut w = log("at < NOW() - INTERVAL 1 YEAR");
    w.source.sql("UPDATE log SET at = NOW() WHERE id > 5");
    let (run, pause) = w.start_until_second_batch("purge");
    run.kill();
    drop(pause);
    w.destination.sql("UPDATE rowferry_pass SET clock = clock + 3 * 365 * 86400e6, ended_at = NULL");
    let rest = w.run("dry-run --mode purge --json").json();
    assert_eq!((&rest["rows"], &rest["resumes"]), (&json!(0), &Value::Null));
    w.run("purge").assert_ok();
    assert_eq!(w.source.count("log"), 2995);
}

#[test]
fn a_run_stops_when_the_sources_clock_is_set_back() {
    let mut w = log("at < NOW() - INTERVAL 1 YEAR");
    w.source.sql("UPDATE log SET at = NOW()");
    w.proxy_source().on_statement(|statement| {
        if statement.sql().starts_with("SELECT CAST(UNIX_TIMESTAMP(NOW(6))") {
            statement.replace("1000000", "1030000");
        }
        Verdict::Pass
    });
    w.run("purge").assert_code(1).assert_says("has been set back");
    assert_eq!(w.source.count("log"), 3000);
}

#[test]
fn a_dry_run_counts_with_the_clock_of_the_pass_that_a_run_would_resume() {
    let mut w = log("at < NOW()");
    let (run, pause) = w.start_until_second_batch("purge");
    run.kill();
    drop(pause);
    w.destination.sql("UPDATE rowferry_pass SET clock = UNIX_TIMESTAMP('2020-01-02 00:30:00') * 1000000");
    w.run("dry-run --mode purge")
        .assert_says("resumes the unfinished scan 1 after key 5")
        .assert_says("would process 19 rows of log.");
    assert_eq!(w.run("purge --json").json()["progress"]["rows"], 19);
}

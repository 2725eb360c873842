//! What holds a run or slows it, apart from replicas.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use jiff::{Timestamp, ToSpan};

use crate::harness::*;

/// Waits until the run says this in the tracking tables, where the dashboard reads it.
pub fn wait_for_reason(w: &World, run: &Process, part: &str) {
    let query = format!("SELECT 1 FROM rowferry_run WHERE state = 'running' AND reason LIKE '%{part}%'");
    eventually(&format!("the run waits with {part:?}"), || {
        assert!(run.is_running(), "the run did not wait with {part:?}: {}", run.so_far());
        w.destination.try_sql(&query).is_ok_and(|rows| !rows.is_empty())
    });
}

/// Statements that run on the server until this is dropped.
struct Crowd(#[expect(dead_code, reason = "it holds the lock")] Session);

impl Crowd {
    fn gather(db: &Db, size: usize) -> Self {
        let mut holder = db.session();
        holder.sql("DO GET_LOCK('crowd', 0)");
        for mut member in (0..size).map(|_| db.session()) {
            std::thread::spawn(move || member.try_sql("DO GET_LOCK('crowd', 600)"));
        }
        eventually("all run", || db.count("information_schema.processlist WHERE state = 'User lock'") == size);
        Self(holder)
    }
}

#[test]
fn a_sentinel_file_holds_a_run_with_no_transaction_for_longer_than_wait_timeout() {
    let impatient = || Server::start(&["--wait-timeout=1"]);
    let mut w = World::on(impatient(), impatient()).with_shop(300, "RESTRICT");
    let sentinel = w.folder.path().join("hold");
    w.config["processing"] = json!({"batch_size": 50, "sentinel_file": sentinel, "max_threads_running": 100});
    let trap = w.proxy_source().trap(Statement::is_delete);
    w.config["processing"]["workers"] = json!(1);
    let run = w.start("archive");
    let held = trap.wait(&run);
    std::fs::write(&sentinel, "").unwrap();
    held.pass();
    run.wait_for_output("Waiting: the sentinel file");
    wait_for_reason(&w, &run, "sentinel");
    // A connection that has idled this long would have been closed.
    eventually("the timeout has passed", || {
        w.source.count("information_schema.processlist WHERE user = 'ferry' AND time >= 3") > 0
    });
    for side in [&w.source, &w.destination] {
        assert_eq!(side.count("information_schema.innodb_trx WHERE trx_started < NOW() - INTERVAL 1 SECOND"), 0);
    }
    assert_eq!(w.source.count("orders"), 250);
    std::fs::remove_file(sentinel).unwrap();
    let run = run.wait();
    w.assert_moved(&run);
    assert!(!run.output().contains("Trying again"), "{run}");
}

#[test]
fn a_closed_window_holds_a_run_until_it_is_interrupted() {
    let mut w = World::shop(30);
    let hours = |from: i64, to: i64| {
        [from, to].map(|hours| (Timestamp::now() + hours.hours()).strftime("%H:%M").to_string()).join("-")
    };
    w.config["jobs"]["job"]["window"] = json!({"hours": hours(2, 3)});
    let run = w.start("archive");
    wait_for_reason(&w, &run, "the window is closed until");
    run.signal("INT");
    run.wait().assert_code(6);
    w.run("archive --max-duration 1").assert_code(6).assert_says("--max-duration");
    assert_eq!(w.source.count("orders"), 30);
    w.config["jobs"]["job"]["window"] = json!({"hours": hours(-1, 1)});
    w.assert_moved(&w.run("archive"));
}

#[test]
fn a_busy_source_holds_a_run_at_its_limit_and_slows_one_without_a_limit() {
    let mut w = World::on(Server::start(&[]), Server::destination()).with_shop(600, "RESTRICT");
    let crowd = Crowd::gather(&w.source, 30);
    w.config["processing"] = json!({"batch_size": 50});
    w.config["logging"]["level"] = json!("info");
    w.assert_copied(
        w.run("copy-only").assert_says("Slowing down: 3").assert_says("threads running on the source, limit 25"),
    );
    w.config["processing"]["max_threads_running"] = json!(10);
    let run = w.start("archive");
    wait_for_reason(&w, &run, "threads running on the source, limit 10");
    assert_eq!(w.source.count("orders"), 600);
    drop(crowd);
    w.assert_moved(run.wait().assert_says("Resumed after waiting for"));
}

#[test]
fn a_run_eases_off_when_its_own_statements_get_slow() {
    let mut w = World::shop(60);
    w.config["processing"] = json!({"batch_size": 2, "workers": 1});
    w.config["logging"]["level"] = json!("info");
    let (deletes, proxy) = (AtomicUsize::new(0), w.proxy_source());
    proxy.on_statement(move |statement| {
        if statement.is_delete() && deletes.fetch_add(1, Ordering::SeqCst) >= 8 {
            std::thread::sleep(Duration::from_millis(1500));
        }
        Verdict::Pass
    });
    let run = w.start("archive");
    run.wait_for_output("times as long as usual, limit 5");
    run.signal("INT");
    run.wait().assert_code(6);
}

#[test]
fn a_rate_limit_and_the_sleeps_hold_a_run_until_its_pace_is_changed() {
    let mut w = World::shop(300);
    let site = Site::start(&w, &["--no-executor"]);
    for (processing, reason) in [
        (json!({"batch_size": 50, "max_rows_per_second": 1}), "limit of 1 rows per second"),
        // 50 families take 3 + 2 + 1 + 1 statements of up to 50 rows.
        (
            json!({"batch_size": 50, "batch_delete_size": 50, "delete_sleep_seconds": 100, "sleep_seconds": 1}),
            "pause of 701 s",
        ),
    ] {
        w.config["processing"] = processing;
        let (before, run) = (w.source.count("orders"), w.start("archive"));
        wait_for_reason(&w, &run, reason);
        assert_eq!(w.source.count("orders"), before - 50);
        run.signal("TERM");
        run.wait().assert_code(6);
    }
    w.config["processing"] = json!({"batch_size": 10, "sleep_seconds": 600, "max_rows_per_second": 1});
    let run = w.start("archive");
    wait_for_reason(&w, &run, "pause of 600 s");
    let pace = json!({"sleep_seconds": 0, "max_rows_per_second": 1_000_000});
    site.api("operator").post("/api/v1/runs/3/pace", pace).assert_status(200);
    w.assert_moved(&run.wait());
}

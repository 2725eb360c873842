//! One fault at each statement of a run in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::harness::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// kill -9, with the statement on its way: the server still runs it.
    Crash,
    /// The connection closes before the statement arrives.
    Cut,
    /// The connection closes after the statement has run.
    LostAnswer,
}

/// Runs `archive` with the fault at the statement number `step`, counted from the first that contains `start`.
/// Gives None if the run had fewer.
fn run_with_fault(w: &World, proxies: &[&Proxy], start: &'static str, step: usize, fault: Fault) -> Option<Outcome> {
    let state = Arc::new((AtomicBool::new(false), AtomicUsize::new(0)));
    let trap = Trap::across(proxies, move |statement| {
        let started =
            state.0.fetch_or(statement.sql().contains(start), Ordering::SeqCst) || statement.sql().contains(start);
        let writes = ["COMMIT", "INSERT", "UPDATE", "DELETE", "CREATE"].iter().any(|word| statement.has(word));
        // After a crash at a read, the servers are as after a crash at the write before it. A lost answer to a read is
        // the same as a cut.
        let counts = writes || (fault == Fault::Cut && !statement.has("DO 0"));
        started && counts && state.1.fetch_add(1, Ordering::SeqCst) == step
    });
    let run = w.start("archive");
    let held = trap.wait_while(&run)?;
    eprintln!("{fault:?} at step {step}: {:.150}", held.statement.sql());
    if fault == Fault::Crash {
        run.kill();
    }
    held.decide(if fault == Fault::Cut { Verdict::Cut } else { Verdict::LoseAnswer });
    Some(run.wait())
}

fn at_every_step_of_a_batch(workers: usize, fault: Fault) {
    let orders = 3 * workers;
    let mut w = World::shop(orders);
    w.config["processing"] = json!({"batch_size": 2, "workers": workers, "sleep_seconds": 0});
    let (source, destination) = (w.proxy_source(), w.proxy_destination());
    let mut step = 0;
    while let Some(run) = run_with_fault(&w, &[&source, &destination], ".rowferry_batch SET job_id", step, fault) {
        let (source, _) = w.assert_unharmed();
        assert_eq!(source.len() % 7, 0, "a family is split");
        // Only a crash needs a second run.
        w.assert_moved(&if fault == Fault::Crash { w.run("archive") } else { run });
        w.stock_shop(orders);
        step += 1;
    }
    assert!(step > 5, "only {step} steps were tried");
}

#[test]
fn a_crash_at_every_step_of_one_worker() {
    at_every_step_of_a_batch(1, Fault::Crash);
}

#[test]
fn a_crash_at_every_step_of_two_workers() {
    at_every_step_of_a_batch(2, Fault::Crash);
}

#[test]
fn a_cut_connection_at_every_step_of_one_worker() {
    at_every_step_of_a_batch(1, Fault::Cut);
}

#[test]
fn a_cut_connection_at_every_step_of_two_workers() {
    at_every_step_of_a_batch(2, Fault::Cut);
}

#[test]
fn a_lost_answer_to_every_write_and_commit_of_one_worker() {
    at_every_step_of_a_batch(1, Fault::LostAnswer);
}

#[test]
fn a_lost_answer_to_every_write_and_commit_of_two_workers() {
    at_every_step_of_a_batch(2, Fault::LostAnswer);
}

#[test]
fn a_crash_or_a_cut_at_every_step_of_a_start_leaves_no_run_open() {
    let mut w = World::shop(3);
    let (source, destination) = (w.proxy_source(), w.proxy_destination());
    w.assert_moved(&w.run("archive"));
    for fault in [Fault::Crash, Fault::LostAnswer] {
        for step in 0.. {
            w.stock_shop(3);
            let batches = w.destination.count("rowferry_batch");
            let run = run_with_fault(&w, &[&source, &destination], "FROM rowferry_migration", step, fault).unwrap();
            if fault == Fault::Crash && w.destination.count("rowferry_batch") > batches || run.code == Some(0) {
                w.assert_moved(&w.run("archive"));
                assert!(step > 1, "only {step} steps were tried: {run}");
                break;
            }
            if fault == Fault::LostAnswer {
                run.assert_code(1).assert_says("did not start");
            }
            w.assert_moved(&w.run("archive"));
            assert_eq!(w.destination.count("rowferry_run WHERE ended_at IS NULL"), 0);
        }
    }
}

#[test]
fn a_crash_at_every_step_of_a_recovery() {
    let mut w = World::shop(6);
    for step in 0.. {
        w.crash_before_delete();
        w.source.sql("UPDATE items SET sku = 'edited' WHERE id = 10; UPDATE orders SET status = 'open' WHERE id = 2");
        w.expect_orders("status = 'closed'");
        let (source, destination) = (w.proxy_source(), w.proxy_destination());
        if run_with_fault(&w, &[&source, &destination], ".rowferry_batch_keys k WHERE", step, Fault::Crash).is_none() {
            return assert!(step > 5, "only {step} steps were tried");
        }
        w.assert_unharmed();
        w.assert_moved(&w.run("archive"));
        w.stock_shop(6);
    }
}

/// A migration travels as one request, so the proxy ends it after each of its statements in turn.
#[test]
fn a_crash_or_a_cut_after_every_statement_of_the_migrations() {
    let mut w = World::shop(3);
    let proxy = w.proxy_destination();
    for step in 0.. {
        let tracking = Db::fresh(&w.destination.server, "tracking");
        w.config["destination"]["job_schema"] = json!(tracking.name);
        let (left, (struck, strike)) = (AtomicUsize::new(step), std::sync::mpsc::channel());
        proxy.on_statement(move |statement| {
            let sql = statement.sql().into_owned();
            if !sql.contains("CREATE TABLE IF NOT EXISTS") && !sql.contains("INSERT INTO rowferry_migration") {
                return Verdict::Pass;
            }
            for end in sql.match_indices(";\n").map(|(at, _)| at).chain([sql.len()]) {
                if left.fetch_sub(1, Ordering::SeqCst) == 0 {
                    statement.payload.truncate(1 + end);
                    struck.send(()).unwrap();
                    return Verdict::LoseAnswer;
                }
            }
            Verdict::Pass
        });
        // To the server a crash and a cut are the same. The process goes on here, to show that it does no harm.
        w.run("archive");
        if strike.try_recv().is_err() {
            return assert!(step > 5, "only {step} steps were tried");
        }
        w.assert_moved(&w.run("archive"));
        tracking.sql(&format!("DROP DATABASE {}", tracking.name));
        w.stock_shop(3);
    }
}

#[test]
fn a_run_waits_for_another_that_is_migrating() {
    let mut w = World::shop(30);
    let proxy = w.proxy_destination();
    let trap = proxy.trap(|statement| statement.has("INSERT INTO rowferry_migration"));
    let first = w.start("archive");
    let held = trap.wait(&first);
    let trap = proxy.trap(|statement| statement.sql().contains("rowferry:migrate:"));
    let second = w.start("archive");
    trap.wait(&second).pass();
    first.kill();
    held.cut();
    w.assert_moved(&second.wait());
}

#[test]
fn a_run_starts_although_it_loses_a_deadlock_on_the_tracking_tables() {
    for victim in ["table_name = 'rowferry_review_rule'", "COMMIT"] {
        let mut w = World::shop(3);
        let lost = Arc::new(AtomicBool::new(false));
        let has_lost = lost.clone();
        w.proxy_destination().on_statement(move |statement| {
            if statement.sql().contains(victim) && !statement.sql().contains(';') && !lost.swap(true, Ordering::SeqCst)
            {
                statement.payload.splice(1.., *b"ROLLBACK; SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213");
            }
            Verdict::Pass
        });
        w.assert_moved(&w.run("archive"));
        assert!(has_lost.load(Ordering::SeqCst));
        assert_eq!(w.destination.column("SELECT state FROM rowferry_run"), ["done"]);
    }
}

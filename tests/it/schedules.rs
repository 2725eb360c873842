use jiff::{Timestamp, ToSpan};

use crate::harness::*;
use crate::notifications::Hook;

fn firing(w: &World) -> String {
    let outcome =
        || w.destination.try_sql("SELECT outcome FROM rowferry_schedule WHERE outcome IS NOT NULL").unwrap_or_default();
    eventually("the schedule fires", || !outcome().is_empty());
    outcome().concat().concat()
}

/// Starts three executors after a downtime of three days, with a daily schedule that was last due so long ago.
fn come_back(w: &mut World, minutes_late: i64) -> [Process; 3] {
    let due = Timestamp::now() - minutes_late.minutes();
    w.config["jobs"]["job"]["schedule"] = json!({"cron": due.strftime("%M %H * * *").to_string()});
    let first = Site::start(w, &[]);
    eventually("the schedule is known", || w.destination.count("rowferry_schedule") == 1);
    drop(first);
    assert_eq!(w.destination.count("rowferry_run"), 0, "a new schedule has missed nothing");
    w.destination.sql("UPDATE rowferry_schedule SET handled_until = handled_until - INTERVAL 3 DAY");
    [(); 3].map(|()| w.start_args(&["serve", "--executor-only"]))
}

#[test]
fn each_firing_makes_one_run_however_many_servers_see_it() {
    let mut w = World::shop(30);
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "*/2 * * * * *", "mode": "copy-only"});
    let sites = [(); 3].map(|()| Site::start(&w, &[]));
    eventually("three runs are done", || w.destination.count("rowferry_run WHERE state = 'done'") >= 3);
    sites[0].session("viewer").get("/jobs/job").assert_says("Next run").assert_says("Last scheduled run");
    drop(sites);
    let runs =
        w.destination.column("SELECT request_key FROM rowferry_run WHERE origin = 'schedule' AND mode = 'copy-only'");
    let seconds: Vec<u64> = runs.iter().map(|key| key.rsplit(':').next().unwrap().parse().unwrap()).collect();
    assert!(seconds.len() >= 3 && seconds.iter().all(|second| second % 2 == 0), "{seconds:?}");
    let overlaps = "rowferry_run a, rowferry_run b WHERE a.id < b.id AND b.created_at < a.ended_at";
    assert_eq!((w.destination.count(overlaps), w.destination.count("orders"), w.source.count("orders")), (0, 20, 30));
}

#[test]
fn after_a_downtime_one_firing_is_made_up_for() {
    let mut w = World::shop(30);
    let _executors = come_back(&mut w, 10);
    assert_eq!(firing(&w), "queued a run");
    eventually("it is done", || w.destination.count("rowferry_run WHERE state = 'done'") == 1);
    assert_eq!((w.destination.count("rowferry_run"), w.source.count("orders")), (1, 10));
}

#[test]
fn a_firing_that_is_hours_late_is_dropped() {
    let mut w = World::shop(30);
    let _executors = come_back(&mut w, 300);
    assert!(firing(&w).starts_with("missed"));
    assert_eq!(w.destination.count("rowferry_run"), 0);
}

#[test]
fn a_firing_is_skipped_while_the_job_is_running() {
    let mut w = World::shop(300);
    w.config["processing"]["sleep_seconds"] = json!(600);
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "* * * * * *"});
    let site = Site::start(&w, &[]);
    site.process.wait_for_output("skipped because run 1 had not ended");
    assert_eq!(w.destination.count("rowferry_run"), 1);
}

#[test]
fn a_schedule_that_needs_review_proposes_one_plan_and_runs_it_once_it_is_approved() {
    let (mut w, hook) = (World::shop(30), Hook::start(&[]));
    w.config["notifications"] = json!([hook.config()]);
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "* * * * * *", "mode": "purge"});
    let sites = [(); 2].map(|()| Site::start(&w, &[]));
    hook.wait_for("Plan 1 (purge of job, 140 rows) awaits review");
    let later_firings = "rowferry_schedule s, rowferry_plan p WHERE s.fired_at > p.built_at + INTERVAL 1 SECOND";
    eventually("it has fired again", || w.destination.count(later_firings) > 0);
    assert_eq!(["rowferry_plan", "rowferry_run"].map(|table| w.destination.count(table)), [1, 0]);

    sites[0].api("reviewer").post("/api/v1/plans/1/approve", json!({})).assert_status(200);
    hook.wait_for("Run 1 (purge of job) is done");
    let replaced = "rowferry_plan WHERE root_count = 0 AND state = 'stale' AND reason LIKE '%replaced%'";
    eventually("an empty plan holds nothing up, and does not stay open", || w.destination.count(replaced) > 0);
    assert_eq!(w.destination.sql("SELECT plan_id, origin FROM rowferry_run"), [["1", "schedule"]]);
    assert_eq!(hook.texts().len(), 2, "{:?}", hook.texts());
    sites[0].process.signal("TERM");
    w.assert_purged(&sites[0].process.wait());
}

#[test]
fn a_plan_of_another_mode_does_not_hold_a_schedule_up() {
    let mut w = World::shop(30);
    w.config["review"] = json!({"archive_approvals": 1});
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "* * * * * *", "mode": "purge"});
    let _site = Site::start(&w, &[]);
    let plans = |w: &World| w.destination.sql("SELECT mode, state FROM rowferry_plan ORDER BY id");
    eventually("a purge awaits review", || plans(&w) == [["purge", "in_review"]]);
    w.config["jobs"]["job"]["schedule"]["mode"] = json!("archive");
    w.write_config();
    eventually("an archive takes its place", || plans(&w) == [["purge", "stale"], ["archive", "in_review"]]);
}

#[test]
fn people_are_told_of_a_schedules_plan_that_cannot_be_built() {
    let (mut w, hook) = (World::shop(30), Hook::start(&[]));
    w.config["notifications"] = json!([hook.config()]);
    w.config["jobs"]["job"]["where"] = json!("no_such_column = 1");
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "* * * * * *", "mode": "purge"});
    let _site = Site::start(&w, &[]);
    hook.wait_for("Plan 2 (purge of job), which the schedule proposed, could not be built");
    hook.wait_for("Plan 1");
    assert_eq!(hook.texts().iter().filter(|text| text.contains("Plan 1 ")).count(), 1);
}

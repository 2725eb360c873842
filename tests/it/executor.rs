//! The queue: who runs what, and what becomes of a run whose process or database goes away.

use crate::harness::*;

/// Queues an archive run of the job, and gives its path in the API.
fn launch(site: &Site, job: &str) -> String {
    let reply = site.api("operator").post(&format!("/api/v1/jobs/{job}/runs"), json!({"mode": "archive"}));
    format!("/api/v1/runs/{}", reply.assert_status(201).json()["id"])
}

fn states(w: &World) -> Vec<String> {
    w.destination.try_sql("SELECT state FROM rowferry_run ORDER BY id").unwrap_or_default().concat()
}

fn wait_for_states(w: &World, expected: &[&str]) {
    eventually(&format!("the runs are {expected:?}"), || states(w) == expected);
}

fn wait_for_reason(w: &World, text: &str) {
    eventually(text, || w.destination.count(&format!("rowferry_run WHERE reason LIKE '%{text}%'")) > 0);
}

/// Ends the server as a supervisor would, and checks that all the rows have moved.
fn assert_moved(w: &World, server: &Process) {
    server.signal("TERM");
    w.assert_moved(&server.wait());
}

#[test]
fn executors_share_one_queue_and_each_run_runs_once() {
    let w = World::shop(300);
    let site = Site::start(&w, &["--no-executor"]);
    let run = launch(&site, "job");
    assert_eq!(states(&w), ["queued"]);
    let executors = [(); 3].map(|()| w.start_args(&["serve", "--executor-only"]));
    assert_eq!(site.api("viewer").wait_for_state(&run, "done")["progress"]["rows"], 1400);
    assert_eq!(w.destination.count("rowferry_event WHERE kind IN ('started', 'resumed')"), 1);
    assert_eq!(w.destination.count(&format!("rowferry_run WHERE pid <> {}", site.process.id())), 1);
    executors[0].wait_for_output("Executor");
    assert_moved(&w, &executors[0]);
}

#[test]
fn a_server_that_is_told_to_stop_speaks_of_a_batch_only_if_it_has_one() {
    let mut w = World::shop(300);
    w.config["logging"] = json!({"level": "info"});
    let trap = w.proxy_source().trap(Statement::is_delete);
    let idle = Site::start(&w, &[]);
    idle.process.signal("TERM");
    assert!(!idle.process.wait().assert_ok().assert_says("shutting down").output().contains("batch"));

    let busy = Site::start(&w, &[]);
    launch(&busy, "job");
    let held = trap.wait(&busy.process);
    busy.process.signal("TERM");
    busy.process.wait_for_output("finishing current batch");
    held.pass();
    busy.process.wait().assert_ok();
}

#[test]
fn a_run_whose_executor_was_killed_is_resumed_once() {
    let mut w = World::shop(300);
    let trap = w.proxy_source().trap(Statement::is_delete);
    let first = Site::start(&w, &[]);
    launch(&first, "job");
    let held = trap.wait(&first.process);
    first.process.kill();
    held.cut();
    let others = [(); 2].map(|()| Site::start(&w, &[]));
    wait_for_states(&w, &["stopped", "done"]);
    assert_eq!(w.destination.count("rowferry_pass"), 1);
    assert_moved(&w, &others[0].process);
}

#[test]
fn sigterm_finishes_the_batch_and_a_paused_run_comes_back_paused() {
    let mut w = World::shop(300);
    w.config["processing"]["sleep_seconds"] = json!(600);
    let first = Site::start(&w, &[]);
    let run = launch(&first, "job");
    wait_for_reason(&w, "pause of 600 s");
    first.api("operator").post(&format!("{run}/pause"), json!({}));
    wait_for_states(&w, &["paused"]);
    first.process.signal("TERM");
    first.process.wait().assert_ok().assert_says("Graceful stop requested");
    assert_eq!((w.destination.count("orders"), w.source.count("orders")), (50, 250));

    w.config["processing"]["sleep_seconds"] = json!(0);
    let second = Site::start(&w, &[]);
    wait_for_states(&w, &["stopped", "paused"]);
    assert_eq!(w.source.count("orders"), 250);
    let resumed = w.destination.value("SELECT MAX(id) FROM rowferry_run");
    second.api("admin").post(&format!("/api/v1/runs/{resumed}/resume"), json!({}));
    wait_for_states(&w, &["stopped", "done"]);
    assert_moved(&w, &second.process);
}

#[test]
fn a_run_that_someone_stopped_or_ran_in_a_terminal_is_not_resumed() {
    let mut w = World::shop(300);
    w.config["processing"]["sleep_seconds"] = json!(600);
    w.create("CREATE TABLE marks (id INT PRIMARY KEY)");
    w.config["jobs"]["marks"] = json!({"root_table": "marks", "primary_key": "id", "where": "1=1"});
    w.run("archive --max-duration 2s").assert_code(6);
    let first = Site::start(&w, &[]);
    let run = launch(&first, "job");
    first.api("viewer").wait_for_state(&run, "running");
    first.api("operator").post(&format!("{run}/stop"), json!({}));
    first.api("viewer").wait_for_state(&run, "stopped");
    drop(first);
    // An executor resumes what it can before it first looks at the queue.
    let second = Site::start(&w, &[]);
    second.api("admin").post("/api/v1/jobs/marks/runs", json!({"mode": "archive"})).assert_status(201);
    wait_for_states(&w, &["stopped", "stopped", "done"]);
}

#[test]
fn a_queued_run_is_refused_if_its_checks_fail_or_its_job_has_changed() {
    let mut w = World::shop(30);
    let site = Site::start(&w, &["--no-executor"]);
    let run = launch(&site, "job");
    w.config["jobs"]["job"]["where"] = json!("1=1");
    let _executor = w.start_args(&["serve", "--executor-only"]);
    let refused = site.api("viewer").wait_for_state(&run, "failed");
    assert!(refused["reason"].as_str().unwrap().contains("filter or relations have changed"), "{refused}");
    w.destination.sql("DROP TABLE parcels");
    let refused = site.api("viewer").wait_for_state(&launch(&site, "job"), "failed");
    assert!(refused["reason"].as_str().unwrap().contains("parcels") && refused["exit_code"] == 3, "{refused}");
    assert_eq!(w.source.count("orders"), 30);
}

#[test]
fn a_queued_run_waits_for_the_lock_on_its_root_table() {
    let mut w = World::shop(60);
    let sentinel = w.folder.path().join("hold");
    std::fs::write(&sentinel, "").unwrap();
    w.config["jobs"]["other"] = w.config["jobs"]["job"].clone().with("processing", json!({"sentinel_file": sentinel}));
    let other = w.start_args(&["archive", "-j", "other"]);
    other.wait_for_output("sentinel");
    let site = Site::start(&w, &[]);
    let run = launch(&site, "job");
    wait_for_reason(&w, "table orders is locked by run 1");
    other.signal("INT");
    site.api("viewer").wait_for_state(&run, "done");
    assert_moved(&w, &site.process);
}

#[test]
fn an_executor_outlasts_a_restart_of_each_database() {
    let mut w = World::on(Server::start(&[]), Server::start(&[])).with_shop(300, "RESTRICT");
    w.config["processing"] = json!({"batch_size": 10, "sleep_seconds": 0.1});
    let site = Site::start(&w, &[]);
    site.add_user("operator", "operator");
    w.source.server.kill();
    launch(&site, "job");
    wait_for_reason(&w, "cannot connect");
    w.source.server.restart();
    eventually("rows move", || w.destination.count("orders") > 0);
    w.destination.server.kill();
    site.stranger().get("/readyz").assert_status(503);
    site.stranger().get("/healthz").assert_status(200);
    w.destination.server.restart();
    eventually("the run is done", || states(&w).last().is_some_and(|state| state == "done"));
    site.stranger().get("/readyz").assert_status(200);
    assert_moved(&w, &site.process);
}

#[test]
fn metrics_count_every_run_and_need_a_token() {
    let mut w = World::shop(30);
    w.config["jobs"]["a \"b\" \\c"] = w.config["jobs"]["job"].clone();
    w.run("archive").assert_ok();
    w.run("archive").assert_ok();
    let site = Site::start(&w, &[]);
    site.stranger().get("/metrics").assert_status(401);
    let page = site.api("viewer").get("/metrics");
    page.assert_says("rowferry_runs_total{job_name=\"job\",mode=\"archive\",state=\"done\"} 2\n");
    page.assert_says("rowferry_rows_total{job_name=\"job\",mode=\"archive\"} 140\n");
    page.assert_says(r#"rowferry_runs_running{job_name="a \"b\" \\c"} 0"#);
    assert!(page.body.lines().all(|line| line.starts_with("rowferry_") || line.starts_with("# ")), "{}", page.body);
}

#[test]
fn runs_that_wait_for_their_window_hold_no_connection_and_start_four_at_a_time() {
    let mut w = World::new();
    let hours = |from: i64, to: i64| {
        let time =
            |hours| (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).strftime("%H:%M").to_string();
        json!({"hours": format!("{}-{}", time(from), time(to))})
    };
    let (names, sentinel) = ((1..=7).map(|n| format!("t{n}")).collect::<Vec<_>>(), w.folder.path().join("hold"));
    std::fs::write(&sentinel, "").unwrap();
    w.config["processing"]["sentinel_file"] = json!(sentinel);
    for name in &names {
        w.create(&format!("CREATE TABLE {name} (id INT PRIMARY KEY)"));
        w.config["jobs"][name] =
            json!({"root_table": name, "primary_key": "id", "where": "1=1", "window": hours(2, 3)});
    }
    let site = Site::start(&w, &[]);
    let runs: Vec<String> = names.iter().map(|name| launch(&site, name)).collect();
    let waiting = |reason: &str| w.destination.count(&format!("rowferry_run WHERE reason LIKE '%{reason}%'"));
    eventually("all wait for the window", || waiting("the window is closed") == 7);
    assert_eq!(states(&w), ["queued"; 7]);
    assert_eq!(
        w.source.count(&format!("information_schema.processlist WHERE user = 'ferry' AND db = '{}'", w.source.name)),
        0
    );

    names.iter().for_each(|name| w.config["jobs"][name]["window"] = hours(-1, 1));
    w.write_config();
    let waiting = |reason: &str| w.destination.count(&format!("rowferry_run WHERE reason LIKE '%{reason}%'"));
    eventually("four work", || (waiting("sentinel"), waiting("4 other runs")) == (4, 3));

    // A paused run gives its place up, and has to wait for one when it is resumed.
    let api = site.api("operator");
    api.post(&format!("{}/pause", runs[0]), json!({})).assert_status(200);
    eventually("a fifth takes its place", || (waiting("sentinel"), waiting("4 other runs")) == (4, 2));
    api.post(&format!("{}/resume", runs[0]), json!({})).assert_status(200);
    eventually("it waits for a place", || waiting("as many other runs") == 1);
    std::fs::remove_file(sentinel).unwrap();
    wait_for_states(&w, &["done"; 7]);
}

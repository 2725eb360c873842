//! Launching, watching and controlling runs, in a browser.

use crate::harness::*;

/// A shop whose run lasts over a minute, unless its speed limits are changed.
pub fn slow_shop() -> World {
    let mut w = World::shop(600);
    w.config["processing"] = json!({"batch_size": 1, "sleep_seconds": 0.2});
    w
}

#[track_caller]
pub fn assert_all_moved(w: &World) {
    let (source, archive) = w.assert_unharmed();
    assert!(archive == w.expected.selected && source.is_disjoint(&archive));
}

#[test]
fn a_run_is_previewed_confirmed_watched_paused_and_paced_to_its_end() {
    let w = slow_shop();
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.open("/jobs/job").click("Archive…").wait_for("Deletes 2,800 rows from 4 tables").inspect("launch");
    assert!(browser.text(".diagram").contains("1,200 rows"));
    assert!(browser.text(".diagram .root").contains("copied first, deleted last"));

    browser.fill("Type job", "jog").press(ENTER);
    assert_eq!(w.destination.count("rowferry_run"), 0);
    browser.fill("Type job", "job").press(ENTER).wait_for("Throughput");
    assert_eq!(browser.path(), "/runs/1");

    // The page updates without reloading, and leaves the form and the focus alone.
    browser.script("window.sameLoad = true");
    browser.fill("Batch size", "40");
    let rows = || browser.text("#rows").replace(',', "").parse::<u32>().unwrap();
    let before = rows();
    eventually("more rows are shown", || rows() > before + 20);
    assert_eq!(
        browser.script("return [document.activeElement.name, document.activeElement.value]"),
        json!(["batch_size", "40"])
    );
    browser.inspect("run");

    browser.click("Pause").wait_for_in(".status", "Paused").inspect("run-paused");
    assert_eq!(rows() as usize, 7 * w.destination.count("orders"));
    browser.click("Apply limits").wait_for("The limits apply from the next batch.");
    browser.click("Resume").wait_for("Archived 2,800 rows in 4 tables").inspect("run-done");
    assert_eq!(browser.script("return window.sameLoad"), true);
    assert!(browser.text("tfoot").split_whitespace().eq(["Total", "2,800", "2,800", "2,800"]));
    assert_all_moved(&w);

    browser.click("Timeline").wait_for("operator set batch_size to 40").inspect("run-timeline");
    browser.click("Skipped rows").wait_for("No rows were skipped").inspect("held-empty");
    browser.click("Checkpoints").wait_for_in("tbody", "Completed").inspect("checkpoints");
    browser.open("/batches/1").wait_for("SHA-256").inspect("batch");
    browser.open("/jobs/job/checkpoints?state=copied").wait_for("No batch matches").inspect("checkpoints-empty");
    browser.open("/jobs/job").wait_for("Row counts from run 1").inspect("job");
    browser.click("YAML").wait_for("root_table: orders").inspect("yaml");
    browser.open("/jobs/job/launch").wait_for("no row of orders matches the filter").inspect("launch-empty");
}

#[test]
fn a_run_from_a_terminal_appears_by_itself_and_obeys_the_keyboard() {
    let w = slow_shop();
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    let terminal = w.start("archive");
    browser.wait_for("Run 1 of job").inspect("overview-active").click("Run 1 of job").wait_for("(terminal)");

    let has_focus = |id: &str| browser.script("return document.activeElement.id") == id;
    eventually("the tab key reaches Pause", || {
        browser.press(TAB).script("return document.activeElement.id") == "pause"
    });
    browser.press(ENTER).wait_for_in(".status", "Paused").wait_for("Resume");
    assert!(has_focus("pause"), "the button keeps the focus when it is swapped");
    browser.press(TAB).press(ENTER).wait_for("Resume…").inspect("run-stopped");
    terminal.wait().assert_code(6);
}

#[test]
fn a_hung_run_needs_attention_and_only_an_admin_clears_its_lock_once_it_is_stale() {
    let w = slow_shop();
    let site = Site::start(&w, &[]);
    let (browser, admin) = (site.browser("admin"), site.api("admin"));
    browser
        .click("Locks")
        .wait_for("No run holds a lock")
        .wait_for("No job is locked by GoArchive")
        .inspect("locks-empty");
    let terminal = w.start("archive");
    browser.wait_for("Alive");
    admin.post("/api/v1/runs/1/unlock", json!({})).assert_status(409).assert_says("is still sending heartbeats");

    // Paused, it has no transaction open.
    admin.post("/api/v1/runs/1/pause", json!({}));
    admin.wait_for_state("/api/v1/runs/1", "paused");
    terminal.signal("STOP");
    w.destination.sql("UPDATE rowferry_run SET heartbeat_at = heartbeat_at - INTERVAL 1 MINUTE");
    browser.wait_for("Stale").inspect("locks");
    browser.open("/runs/1").wait_for("No heartbeat for 1 min").inspect("run-silent");
    browser.open("/").wait_for("Needs attention").inspect("overview-attention");
    browser.click("See the lock").click("Clear…").wait_for("hung or has lost its network connection").inspect("unlock");
    let other = [("seen", "run 2"), ("confirmation", "job")];
    site.session("admin").submit("/jobs/job/unlock", &other).assert_status(409);
    browser.fill("Type job", "job").click("Clear the lock").wait_for("Cleared the lock of job.");

    admin.post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).assert_status(201);
    admin.post("/api/v1/runs/2/pace", json!({"batch_size": 200, "sleep_seconds": 0})).assert_status(200);
    admin.wait_for_state("/api/v1/runs/2", "done");
    assert_all_moved(&w);
    browser
        .open("/runs/1")
        .click("Resumed by run 2")
        .wait_for("Archived")
        .click("Timeline")
        .wait_for("Runs that shared this table scan")
        .inspect("pass-timeline");
    browser
        .open("/jobs/job/timeline")
        .wait_for("admin cleared the run's lock")
        .wait_for("Resuming scan 1")
        .inspect("job-timeline");
}

#[test]
fn a_failed_run_says_why_and_skipped_rows_are_listed() {
    let mut w = World::shop(30);
    w.config["jobs"]["job"]["relations"][1]["relations"][0]["action"] = json!("block");
    w.source.sql("DELETE FROM parcels WHERE id >= 150");
    w.destination.load("INSERT INTO orders VALUES (20, 'closed', 'another note')");
    let site = Site::start(&w, &[]);
    w.run("archive").assert_code(5);

    let browser = site.browser("viewer");
    browser.click("Open the run").wait_for_in(".status", "Failed").wait_for("note").inspect("run-failed");
    w.destination.sql("DELETE FROM orders WHERE id = 20");
    w.run("archive").assert_ok();
    browser
        .open("/runs/2")
        .wait_for("skipped 10 rows of orders")
        .click("All skipped rows")
        .wait_for("parcels.shipment_id")
        .wait_for("To archive and delete the referring rows too, set action: move and run rowferry prepare")
        .inspect("held");
    browser.open("/").wait_for("Nothing needs attention.").inspect("overview");
    browser.click("All runs").inspect("runs").fill("State", "failed").click("Filter").wait_for("Clear");
    assert_eq!(browser.text("tbody a"), "Run 1");
    browser.open("/jobs/job").wait_for("You need the operator role to start a run.").inspect("job-viewer");
    assert_eq!(browser.open("/users").wait_for("Not allowed").inspect("forbidden").take_errors().len(), 1);
}

//! A run does no more than the page said when its plan was approved.

use super::*;

#[test]
fn a_plan_is_not_run_with_less_verification_than_it_showed() {
    let mut w = World::shop(9);
    w.config["review"] = json!({"archive_approvals": 1});
    let team = Team::of(&w);
    let plan = team.approved("archive");
    assert_eq!(plan["verification"], "sha256");
    w.assert_refused(&w.run("archive --plan 1 --skip-verify"), 3, &["sha256 verification"]);
    let counting = |config: &mut Value| config["verification"] = json!({"method": "count"});
    w.assert_refused(&run_elsewhere(&w, counting, "archive --plan 1"), 3, &["would now be count"]);
    w.assert_moved(&w.run(&command(&plan)));
}

#[test]
fn a_purge_approved_as_copied_skips_each_root_whose_copy_has_changed_or_gone() {
    let w = World::shop(30);
    w.assert_copied(&w.run("copy-only"));
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.source.sql("UPDATE orders SET note = 'refund due' WHERE id = 1; INSERT INTO items VALUES (9000, 2, 'late')");
    w.destination.sql("DELETE FROM parcels WHERE id = 40; UPDATE items SET sku = 'x' WHERE id = 50");
    w.run(&command(&plan))
        .assert_ok()
        .assert_says("row 1 of orders differs")
        .assert_says("row 40 of parcels has no copy");
    assert_eq!(w.source.column("SELECT id FROM orders WHERE status = 'closed' ORDER BY id"), ["1", "2", "4", "5"]);
}

#[test]
fn a_purge_of_rows_that_were_partly_copied_deletes_without_a_copy_only_the_rows_that_had_none() {
    // A blocking relation makes the plan find the rows as a run does, instead of counting them with joins.
    for is_counted_with_joins in [true, false] {
        let mut w = World::shop(30);
        w.config["processing"] = json!({"batch_size": 3, "workers": 2, "sleep_seconds": 0});
        if !is_counted_with_joins {
            w.source.sql("CREATE TABLE disputes (id INT PRIMARY KEY, order_id INT, KEY (order_id))");
            let relation =
                json!({"table": "disputes", "primary_key": "id", "foreign_key": "order_id", "action": "block"});
            w.config["jobs"]["job"]["relations"].as_array_mut().unwrap().push(relation);
        }
        let early = |config: &mut Value| config["jobs"]["job"]["where"] = json!("status = 'closed' AND id <= 15");
        run_elsewhere(&w, early, "copy-only -j job").assert_ok();
        w.source.sql("UPDATE orders SET note = 'before the review' WHERE id = 7");
        let team = Team::of(&w);
        let plan = team.approved("purge");
        w.source.sql("UPDATE orders SET note = 'refund due' WHERE id = 1; INSERT INTO items VALUES (9000, 17, 'late')");
        w.destination.load("DELETE FROM items WHERE id = 20; DELETE FROM orders WHERE id = 4");
        team.run(&plan, "done");
        assert_eq!(w.source.column("SELECT id FROM orders WHERE status = 'closed' ORDER BY id"), ["1", "2", "4", "17"]);
    }
}

#[test]
fn rows_without_a_copy_are_told_apart_by_the_whole_of_a_long_key() {
    let mut w = World::new();
    w.create("CREATE TABLE files (path VARCHAR(200) PRIMARY KEY, n INT)");
    w.source.sql(
        "INSERT INTO files SELECT CONCAT(REPEAT('x', 150), n), n FROM (SELECT 1 n UNION SELECT 2 UNION SELECT 3) t",
    );
    w.job("files", "n > 0", [])["primary_key"] = json!("path");
    run_elsewhere(&w, |config| config["jobs"]["job"]["where"] = json!("n < 3"), "copy-only -j job").assert_ok();
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.destination.sql("DELETE FROM files WHERE n = 1");
    team.run(&plan, "done");
    assert_eq!(w.source.column("SELECT n FROM files"), ["1"]);
}

#[test]
fn a_trigger_that_is_added_or_edited_after_the_approval_does_not_fire() {
    let trigger = |name, body| format!("CREATE TRIGGER {name} AFTER DELETE ON items FOR EACH ROW {body}");
    let harm = "DELETE FROM totals";
    for change in [trigger("other", harm), format!("DROP TRIGGER noted; {}", trigger("noted", harm))] {
        let w = World::shop(9);
        w.source.sql("CREATE TABLE totals (id INT PRIMARY KEY); INSERT INTO totals VALUES (1)");
        w.source.sql(&trigger("noted", "SET @seen = 1"));
        let team = Team::of(&w);
        let path = team.operator.post("/api/v1/jobs/job/plans", json!({"mode": "purge", "force_triggers": true}));
        let plan = team.operator.wait_for_state(path.header("location"), "in_review");
        team.reviewer.post(&at(&plan, "/approve"), json!({})).assert_status(200);
        w.source.sql(&change);
        w.assert_refused(&w.run("purge --plan 1 --force-triggers"), 3, &["was added or changed"]);
        assert_eq!((team.read(&plan)["state"].as_str(), w.source.count("totals")), (Some("stale"), 1));
    }
}

#[test]
fn a_plan_that_lets_triggers_fire_is_blocked_where_the_account_cannot_see_them() {
    let mut w = World::shop(9);
    let user = w.source.account(&["PROCESS ON *.*", &format!("SELECT, DELETE ON {}.*", w.source.name)]);
    w.config["source"] = w.source.config().with("user", &user).with("password", &user);
    let team = Team::of(&w);
    let path = team.operator.post("/api/v1/jobs/job/plans", json!({"mode": "purge", "force_triggers": true}));
    let plan = team.operator.wait_for_state(path.header("location"), "in_review");
    assert_eq!((&plan["failing_checks"], &plan["findings"][0]["code"]), (&json!(1), &json!("triggers-unseen")));
}

#[test]
fn the_approval_of_a_disabled_or_demoted_reviewer_does_not_count() {
    for change in [&["user", "disable", "reviewer"][..], &["user", "set-role", "reviewer", "operator"]] {
        let w = World::shop(9);
        let team = Team::of(&w);
        let plan = team.approved("purge");
        team.site.command(change).assert_ok();
        assert_eq!(team.read(&plan)["state"], "in_review");
        w.assert_refused(&w.run(&command(&plan)), 3, &["0 of the 1 approvals"]);
    }
    let w = World::shop(9);
    let plan = Team::of(&w).approved("purge");
    w.accounts().sql("UPDATE rowferry_user SET disabled = TRUE");
    w.assert_refused(&w.run(&command(&plan)), 3, &["0 of the 1 approvals"]);
}

#[test]
fn an_approval_can_be_taken_back_until_the_run_has_finished_and_that_stops_the_run() {
    let mut w = World::shop(30);
    let sentinel = w.folder.path().join("hold");
    std::fs::write(&sentinel, "").unwrap();
    w.config["processing"]["sentinel_file"] = json!(sentinel);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    let run = format!("/api/v1/runs/{}", team.run(&plan, "running")["id"]);
    let browser = team.site.browser("reviewer");
    browser.open("/plans/1").wait_for("The run has started").inspect("plan-running");
    browser
        .click("Withdraw my approval")
        .wait_for("cannot continue until the plan is approved again")
        .inspect("plan-withdrawn");
    team.operator.wait_for_state(&run, "stopped");
    team.ask_to_run(&plan).assert_status(409).assert_says("0 of the 1 approvals");

    team.reviewer.post(&at(&plan, "/approve"), json!({})).assert_status(200);
    let run = format!("/api/v1/runs/{}", team.run(&plan, "running")["id"]);
    team.reviewer.post(&at(&plan, "/reject"), json!({"reason": "too recent"})).assert_status(200);
    team.operator.wait_for_state(&run, "stopped");
    std::fs::remove_file(sentinel).unwrap();
    w.assert_refused(&w.run(&command(&plan)), 3, &["rejected by reviewer"]);
}

#[test]
fn a_plan_knows_its_keys_as_their_column_compares_them() {
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    let mut kinds = vec![
        ("VARCHAR(40) COLLATE utf8mb4_general_ci", "SUMMÉR20", "summer20", true),
        ("VARCHAR(40) COLLATE utf8mb4_bin", "SUMMER20", "summer20", false),
        ("CHAR(36)", uuid, "123E4567-E89B-12D3-A456-426614174000", true),
        ("DATETIME", "2020-01-02 00:00:00", "2020-1-2", true),
    ];
    kinds.extend(is_mariadb().then_some(("UUID", uuid, "123E4567E89B12D3A456426614174000", true)));
    for (kind, stored, typed, listed) in kinds {
        let mut w = World::new();
        w.create(&format!("CREATE TABLE codes (id {kind} PRIMARY KEY)"));
        w.source.sql(&format!("INSERT INTO codes VALUES ('{stored}')"));
        w.job("codes", "1=1", []);
        let team = Team::of(&w);
        let plan = team.approved("purge");
        let answer = || team.operator.get(&at(&plan, &format!("/roots?key={typed}"))).json();
        let expected = json!({"key": if listed { stored } else { typed }, "listed": listed});
        assert_eq!(answer(), expected);
        team.run(&plan, "done");
        assert_eq!(answer(), expected, "after the purge");
    }
}

#[test]
fn a_plan_whose_clock_is_in_the_sources_future_is_stale() {
    let w = World::shop(9);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.destination.sql("UPDATE rowferry_plan SET clock = clock + 3600e6");
    w.assert_refused(&w.run(&command(&plan)), 3, &["clock has been set back"]);
}

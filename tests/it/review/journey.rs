use super::*;

#[test]
fn two_accounts_go_from_a_proposal_through_comment_and_approval_to_a_finished_purge() {
    let mut w = World::shop(300);
    w.config["review"] = json!({"purge_approvals": 1});
    w.destination.load("INSERT INTO orders VALUES (1, 'closed', 'note 1')");
    let proxy = w.proxy_source();
    let site = Site::start(&w, &[]);
    site.add_user("reviewer", "reviewer");
    let browser = site.browser("operator");
    browser.click("Plans").wait_for("No plan has been proposed yet").inspect("plans-empty");
    browser.open("/jobs/job").click("Purge…").wait_for("Deletes 1,400 rows").inspect("plan-proposal");
    let trap = proxy.trap(|statement| statement.has("SELECT COUNT(*) FROM (SELECT 1 FROM `orders`"));
    browser.click("Propose a plan");
    let held = trap.wait(&site.process);
    browser.wait_for_in(".stats", "1,400").inspect("plan-building");
    held.pass();
    browser.wait_for("1,399 of them would be lost permanently").wait_for("cannot approve your own plan");
    browser
        .fill("Comment", "Past <b>retention</b>")
        .click("Add comment")
        .wait_for_in(".timeline", "Past <b>retention</b>");

    browser.sign_in("reviewer");
    browser.wait_for("Plan 1 of job is awaiting review").inspect("overview-plan");
    browser.click("Plans").wait_for("Awaiting your review").inspect("plans").click("Review plan 1");
    browser.fill("Is this row", "3").click("Look up").wait_for("row 3 of orders is not in this plan's list");
    browser.fill("Is this row", "8").click("Look up").click("8 (show it with its related rows)").wait_for("sku 81.");
    browser.click("The 10 statements of each batch").inspect("plan-in-review");
    browser.wait_for_in("#verdict", "Approve deleting 200 rows of orders and 1,200 related rows.");
    browser.click("Approve").wait_for("Approved by reviewer").inspect("plan-approved");

    browser.sign_in("operator");
    browser.click("Open the plan").fill("Type", "job").click("Delete permanently").wait_for("Purged 1,400 rows");
    browser
        .click("Open the plan's record")
        .wait_for("1,400 rows purged, of the 1,400 that were reviewed")
        .wait_for("by reviewer")
        .inspect("plan-record");
    w.destination.sql("UPDATE rowferry_run SET requested_by = 'database.operations@example.com'");
    let printed = browser.open("/plans/1/record").inspect_print("plan-record");
    assert!(printed.contains("by reviewer"), "{printed}");
    assert!(!["Audit log", "Print", "just now"].iter().any(|text| printed.contains(text)), "{printed}");
    w.destination.sql("DELETE FROM orders");
    assert_purged(&w);
    assert_eq!(w.destination.count("rowferry_plan WHERE contents LIKE '%sku 81%'"), 0);
}

#[test]
fn a_schedules_plan_says_that_approval_starts_its_run_and_its_page_follows_it_there() {
    let mut w = World::shop(30);
    w.config["review"] = json!({"purge_approvals": 2});
    w.config["jobs"]["job"]["schedule"] = json!({"cron": "* * * * * *", "mode": "purge"});
    let site = Site::start(&w, &["--no-executor"]);
    let executor = w.start_args(&["serve", "--executor-only"]);
    eventually("the plan is built", || w.destination.count("rowferry_plan WHERE state = 'in_review'") == 1);
    drop(executor);

    let browser = site.browser("admin");
    browser.open("/plans/1").wait_for_in("#verdict", "The last approval starts the run at once");
    site.api("reviewer").post("/api/v1/plans/1/approve", json!({})).assert_status(200);
    browser.wait_for_in("#verdict", "Your approval starts the run").wait_for_in("#verdict", "Deletes 140 rows");
    browser.inspect("plan-scheduled").click("Approve and start the purge").wait_for("The run starts automatically");
    let page = browser.inspect("plan-scheduled-approved").text("main");
    assert!(!page.contains("Delete permanently") && !page.contains("You can withdraw your approval"), "{page}");

    let _executor = w.start_args(&["serve", "--executor-only"]);
    assert_eq!(browser.wait_for("Purged 140 rows").path(), "/runs/1");
}

#[test]
fn a_blocked_plan_shows_its_remedy_a_reviewer_rejects_it_and_an_admin_lifts_the_rule() {
    let mut w = World::shop(30);
    w.config["review"] = json!({"purge_approvals": 1});
    w.config["processing"]["max_family_rows"] = json!(7);
    let team = Team::of(&w);
    team.propose("purge");
    w.source.sql(
        "INSERT INTO items VALUES (9000, 4, ''); CREATE TRIGGER noted AFTER DELETE ON items FOR EACH ROW SET @gone = 1",
    );
    w.source.sql("ALTER TABLE parcels ADD COLUMN weight INT");
    team.propose("purge");
    w.config.as_object_mut().unwrap().remove("review");
    w.write_config();

    let browser = team.site.browser("admin");
    browser.open("/plans/1").wait_for("table parcels changed in the source").inspect("plan-stale");
    browser
        .open("/plans/2")
        .wait_for("Blockers")
        .wait_for("1 row of orders will not be deleted")
        .inspect("plan-blocked");
    browser
        .click("Reject this plan…")
        .fill("Reason", "Drop the trigger first")
        .click("Reject")
        .wait_for("Rejected by admin");
    eventually("the config is reloaded", || {
        team.operator.get("/api/v1/review-rules").json()["rules"][0]["is_in_config"] == false
    });
    browser.click("Plans").click("Lift this rule…").fill("Type", "orders").inspect("plans-rule");
    browser.click("Lift the rule").wait_for("No review rules are recorded");
}

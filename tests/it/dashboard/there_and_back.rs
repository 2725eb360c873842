//! Drafting a job from a schema, and finding and restoring archived rows, in a browser.

use crate::harness::*;

#[test]
fn a_drafted_job_shows_its_diagram_and_works_when_pasted_into_the_config() {
    let mut w = World::shop(30);
    w.config["jobs"] = json!({});
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.click("Draft one").wait_for("Draft a job").inspect("suggest-empty");
    browser.fill("Table to archive", "order").fill("Job name", "job").fill("Filter", "status = 'closed'");
    assert_eq!(browser.click("Create draft").wait_for_in(".outcome", "orders").take_errors().len(), 1);
    browser
        .fill("Table to archive", "orders")
        .click("Create draft")
        .wait_for("would move rows from 4 tables")
        .inspect("suggest");
    assert!(browser.text(".diagram").contains("parcels"));

    let copied = browser.click("Copy").wait_for("Copied").script("return getSelection().toString()");
    w.config["jobs"] = serde_yaml::from_str::<Value>(copied.as_str().unwrap()).unwrap()["jobs"].take();
    w.assert_moved(&w.run("archive"));

    let with_subquery = [("job", "x; y"), ("root", "orders"), ("where", "id = (SELECT MAX(id) FROM items)")];
    site.session("operator").submit("/suggest", &with_subquery).assert_status(403);
    site.session("admin")
        .submit("/suggest", &with_subquery)
        .assert_status(200)
        .assert_says("--job &#39;x; y&#39; --apply");
}

#[test]
fn the_search_box_finds_a_root_shows_its_family_and_restores_it() {
    let w = World::shop(30);
    w.source.sql("UPDATE orders SET note = '<img src=x>' WHERE id = 7; UPDATE items SET sku = NULL WHERE id = 70");
    let before = w.rows(&w.source);
    w.run("archive").assert_ok();
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.fill("Find a row", "99").press(ENTER).wait_for("No row has this key").inspect("find-empty");
    browser.fill("Key", "3").press(ENTER).wait_for("In the source").wait_for("sku 31.");
    browser
        .fill("Key", "7")
        .press(ENTER)
        .wait_for("In the archive")
        .wait_for("Batch 1")
        .wait_for("<img src=x>")
        .inspect("find");

    browser
        .click("Restore…")
        .wait_for("Writes 7 rows into 4 tables")
        .wait_for("would archive them again")
        .inspect("restore");
    browser.fill("Type job", "job").click("Restore").wait_for("Restored 7 rows in 4 tables").inspect("run-restore");
    assert_eq!((w.source.count("orders WHERE id = 7"), w.destination.count("items WHERE order_id = 7")), (1, 0));

    w.source.sql("CREATE TRIGGER watches AFTER INSERT ON orders FOR EACH ROW SET @seen = NEW.id");
    browser
        .open("/runs/1")
        .click("Restore…")
        .wait_for("Writes 133 rows")
        .wait_for("Triggers would fire")
        .tick("Allow INSERT triggers")
        .fill("Type job", "job")
        .click("Restore");
    browser.wait_for("Restored 133 rows").wait_for("INSERT triggers may fire");
    browser.open("/runs/2/timeline").wait_for("Done: 7 rows (1 row of orders and 6 related rows)");
    browser.open("/runs/2/held").wait_for("stays in the archive");
    assert!(w.rows(&w.source) == before && w.rows(&w.destination).is_empty());
    browser.open("/audit-log").wait_for("row 7 of orders in the archive").wait_for("restore of job: keys 7 of orders");

    let viewer = site.session("viewer").get("/find/roots?key=7");
    assert!(viewer.assert_says("Run 2").body.contains("In the source") && !viewer.body.contains("family?"));
    let api = site.api("operator");
    for (asked, status) in [
        (json!({"where": "1=1"}), 400),
        (json!({"keys": []}), 400),
        (json!({"run": 2}), 400),
        (json!({"keys": ["99"]}), 409),
    ] {
        api.post("/api/v1/jobs/job/restores", asked).assert_status(status);
    }
}

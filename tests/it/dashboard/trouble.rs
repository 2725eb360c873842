//! Pages under a broken config, a database that is down, hostile text and a very large job.

use itertools::Itertools;

use crate::harness::*;

#[test]
fn an_edit_of_the_config_shows_at_once_and_a_broken_one_keeps_the_last_good() {
    let mut w = World::shop(3);
    w.config["source"]["password"] = json!("not for any page");
    let site = Site::start(&w, &[]);
    let viewer = site.session("viewer");
    w.config["jobs"]["job"]["where"] = json!("id = 4711");
    w.write_config();
    eventually("the edit shows", || viewer.get("/jobs/job").body.contains("id = 4711"));

    w.config["jobs"]["job"]["were"] = json!("id = 1");
    w.write_config();
    eventually("the error shows", || viewer.get("/jobs").body.contains("was not applied"));
    viewer.get("/jobs/job").assert_says("id = 4711").assert_says("were");
    for path in ["/jobs/job", "/jobs/job/yaml", "/api/v1/jobs"] {
        assert!(!viewer.get(path).assert_status(200).body.contains("not for any page"), "{path}");
    }
}

#[test]
fn a_job_that_has_left_the_config_keeps_its_history() {
    let mut w = World::shop(3);
    w.run("archive").assert_ok();
    w.config["jobs"] = json!({});
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.wait_for("The config has no jobs yet").inspect("overview-no-jobs").click("Jobs").inspect("jobs-empty");
    browser.open("/runs/1").click("job").wait_for("no longer in the config").wait_for("Archived 14 rows");
    browser.open("/jobs/job/checkpoints").wait_for_in("tbody", "Completed");
}

#[test]
fn pages_say_that_the_destination_is_down_and_come_back_with_it() {
    let w = World::on(Server::source(), Server::start(&[])).with_shop(3, "RESTRICT");
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    eventually("the page has its stream", || browser.script("return stream !== null") == true);
    w.destination.server.kill();
    browser.wait_for("The tracking tables cannot be read.").inspect("overview-down");
    browser.open("/runs").wait_for("A database is not answering").inspect("down");

    let late = Site::start(&w, &[]);
    late.stranger().get("/healthz").assert_status(200);
    w.destination.server.restart();
    browser.wait_for("No job has run yet");
    assert!(browser.take_errors().iter().all(|error| error.contains("503")));
    late.process.wait_for_output("/setup?token=");
    late.session("operator").get("/").assert_status(200);
}

#[test]
fn pages_say_that_the_source_is_down_and_history_can_still_be_read() {
    let w = World::on(Server::start(&[]), Server::destination()).with_shop(3, "RESTRICT");
    w.run("archive").assert_ok();
    let site = Site::start(&w, &[]);
    let operator = site.session("operator");
    let is_down = |path| operator.get(path).assert_status(200).body.contains("The source is not answering");
    w.source.server.kill();
    eventually("the overview says so", || is_down("/"));
    assert!(is_down("/runs/1"));
    operator.get("/jobs/job/preview").assert_says("A run would not start").assert_says("cannot connect");
    w.source.server.restart();
    eventually("it is back", || !is_down("/jobs"));
}

#[test]
fn markup_in_a_job_name_a_filter_a_key_and_a_database_error_stays_text() {
    const MARKUP: &str = r#"<img src=x>"'&"#;
    let name = format!("a/b?#%41 {MARKUP}");
    let mut w = World::new();
    w.create("CREATE TABLE notes (id VARCHAR(60) PRIMARY KEY)");
    w.source.sql(r#"INSERT INTO notes VALUES ('<img src=x>\revent: end\r\r')"#);
    w.config["jobs"][&name] = json!({"root_table": "notes", "primary_key": "id", "where": "id <> '<img src=x>'"});
    w.config["jobs"]["broken"] = json!({"root_table": "notes", "primary_key": "id", "where": "`<img src=x>` = 1"});
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    let shows = |text: &str| {
        browser.wait_for(text);
        assert_eq!(browser.script("return document.querySelectorAll('main img').length"), 0, "{}", browser.path());
    };
    browser.click("Jobs").wait_for(&name).script("document.querySelector('tbody a').click()");
    shows("Moves the rows");
    shows("id <> '<img src=x>'");
    browser.click("Archive…").wait_for("Deletes 1 row").fill("Type", &name).press(ENTER);
    shows("Archived 1 row in 1 table");
    for (tab, text) in [("Checkpoints", "<img src=x>"), ("Overview", &name), ("Audit log", &name)] {
        browser.click(tab).wait_for_in("title", tab);
        shows(text);
    }
    browser.open("/jobs/broken/validation").click("Validate now");
    shows("Unknown column '<img src=x>'");
    site.api("operator").post("/api/v1/jobs/broken/runs", json!({"mode": "archive"})).assert_status(201);
    browser.open("/runs/2");
    shows("Unknown column '<img src=x>'");
}

#[test]
fn no_box_or_label_of_a_diagram_overlaps_another_at_seventy_tables() {
    let mut w = World::shop(3);
    let leaf = |name: String, parent: &str| relation(&name, &format!("{parent}_id"), []);
    let areas = ["billing", "shipping", "support", "marketing", "identity", "reviews", "loyalty"].map(|area| {
        let notes = relation(&format!("{area}_notes"), "event_id", [leaf(format!("{area}_notes"), "reply_to")]);
        let events = relation(&format!("{area}_events"), "account_id", [notes, leaf("attachments".into(), area)]);
        let leaves = ["addresses", "settings", "history", "documents", "contact_preferences", "tags"];
        let leaves = leaves.map(|leaf_name| leaf(format!("{area}_{leaf_name}"), "account"));
        relation(&format!("{area}_accounts"), "customer_id", leaves.into_iter().chain([events]))
    });
    let odd = [
        leaf("profiles".into(), "customer").with("dependency_type", "1-1"),
        leaf("legal_holds".into(), "customer").with("action", "block"),
        leaf("comments".into(), "owner").with("match", json!({"owner_type": "Customer"})),
        leaf("invitations".into(), "sender").with("references", "email"),
        leaf("memberships".into(), "customer").with("primary_key", ["customer_id", "group_id"]),
    ];
    w.job("customers", "1=0", odd.into_iter().chain(areas));
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    browser.open("/jobs/job").inspect("job-70-tables");
    assert_eq!(browser.script("return document.querySelectorAll('.diagram .table').length"), 70);

    let places = |selector: &str| {
        let script = format!(
            "return [...document.querySelectorAll('{selector}')].map(part => part.getBoundingClientRect().toJSON())"
        );
        let sides = |place: &Value| ["left", "top", "right", "bottom"].map(|side| place[side].as_f64().unwrap());
        browser.script(&script).as_array().unwrap().iter().map(sides).collect_vec()
    };
    let texts = places(".diagram text:not(:empty)");
    assert!(texts.iter().all(|[_, top, _, bottom]| bottom - top >= 10.0), "the text is still large enough to read");
    for parts in [texts, places(".diagram rect, .diagram .link")] {
        for (a, b) in parts.iter().tuple_combinations() {
            assert!(a[2] <= b[0] || b[2] <= a[0] || a[3] <= b[1] || b[3] <= a[1], "{a:?} overlaps {b:?}");
        }
    }
}

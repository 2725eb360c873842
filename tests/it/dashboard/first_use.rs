//! The journeys of a new site, in a browser.

use crate::harness::*;

#[test]
fn the_first_admin_is_made_by_the_link_and_manages_users_and_tokens() {
    let w = World::shop(30);
    let site = Site::start(&w, &[]);
    let link = site.process.wait_for_output("/setup?token=");
    let browser = Browser::start(&site.url);
    browser.open(&link[link.find("/setup").unwrap()..]).inspect("setup");
    browser.fill("Name", "first").fill("New password", PASSWORD).click("Create and sign in");
    browser.wait_for("Nothing is running").inspect("overview-empty");
    browser.click("Runs").wait_for("No job has run yet").inspect("runs-empty");

    browser.click("Users").fill("Name", "second").fill("New password", PASSWORD).click("Add user");
    browser.wait_for("Added second as viewer.").inspect("users");
    browser.click("second").tick("Disabled").click("Save access").wait_for("Access has been saved.").inspect("user");
    assert_eq!(w.accounts().column("SELECT name FROM rowferry_user WHERE disabled"), ["second"]);

    browser
        .open("/account")
        .fill("Label", "nightly")
        .click("Create token")
        .wait_for("Copy this token now")
        .inspect("account");
    let bearer = format!("Bearer {}", browser.text(".outcome pre"));
    assert_eq!(site.stranger().with("authorization", &bearer).get("/api/v1/me").json()["name"], "first");
    browser.click("Audit log").wait_for("user.disable").inspect("audit-log");

    browser.click("Sign out").wait_for("Sign in").open("/jobs").wait_for("Sign in");
    browser.press(&format!("first{TAB}a wrong guess{ENTER}")).wait_for("The name or the password is wrong.");
    assert_eq!(browser.inspect("sign-in").take_errors().len(), 1);
    browser.fill("Password", PASSWORD).press(ENTER).wait_for("Never run").inspect("jobs");
    browser.click("job").wait_for("This job has never run").inspect("job-empty");
}

#[test]
fn validation_marks_the_failing_table_gives_a_remedy_and_keeps_its_history() {
    let w = World::shop(30);
    w.destination.sql("ALTER TABLE items DROP COLUMN sku");
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.open("/jobs/job/validation").inspect("validation-empty");
    browser.click("Validate now").wait_for("Not ready for archive: 1 error").inspect("validation");
    assert_eq!(browser.text(".diagram .fails .name"), "items");

    let command = browser.text(".items pre");
    w.run_args(&command.split_whitespace().skip(1).collect::<Vec<_>>()).assert_ok();
    browser.click("Validate now").wait_for("Ready for archive");
    assert_eq!(site.api("viewer").get("/api/v1/jobs/job/validations").json()["validations"][1]["state"], "failed");
}

#[test]
#[should_panic(expected = "color-contrast")]
fn the_accessibility_check_notices_text_that_is_too_faint() {
    let w = World::shop(3);
    let site = Site::start(&w, &[]);
    let browser = Browser::start(&site.url);
    browser.open("/login").script("document.querySelector('h1').style.opacity = 0.3");
    browser.inspect("too-faint");
}

#[test]
fn a_site_starts_from_a_bare_connection_whose_archive_has_no_schema_yet() {
    let w = World::new();
    w.destination.sql(&format!("DROP DATABASE {}", w.destination.name));
    let site = Site::start(&w, &[]);
    site.process.wait_for_output("/setup?token=");
    site.session("admin").get("/").assert_says("no jobs yet");
}

//! Carries on from an archive and tracking tables that release a1244b2 wrote. Each job takes the rows that are closed.
//!
//! | Job | What that release did |
//! |---|---|
//! | `orders`, with `items` | Run 1 archived 1 to 6, and run 2 restored 2, which was then reopened. Run 4 archived 7 to 9, and was killed when it had copied 10 to 12 |
//! | `visits` | Run 3 copied 1 to 6 with `copy-only` |
//! | `invoices` | Run 5 archived 1 to 3, and was killed when it had deleted 4 to 6 and not yet recorded that |
//! | `tickets` | The user `operator` proposed plan 1, to archive 1 to 6, and `reviewer` approved it |

use sha2::{Digest, Sha256};

use crate::harness::*;

/// The operator's. Both users have the password [`PASSWORD`].
const TOKEN: &str = "rowferry_e9beec4db215aea5d403ecba3736cfb2fc69056e2041c179bd006f1b439569be";
const TABLES: [&str; 5] = ["orders", "items", "invoices", "visits", "tickets"];

/// The binary signs in with just the GRANTs that the release's `prepare` printed.
fn released() -> World {
    let mut w = World::new();
    w.create(include_str!("upgrade/tables.sql"));
    w.source.sql(include_str!("upgrade/source.sql"));
    w.destination.sql(include_str!("upgrade/tracking.sql"));
    let mut archive = include_str!("upgrade/archive.sql").replace("TICKETS_DIGEST", &digest(&w.source, "tickets"));
    archive = archive.replace("SOURCE_SCHEMA", &w.source.name).replace("ARCHIVE_SCHEMA", &w.destination.name);
    for (word, side) in [("SOURCE", &w.source), ("DESTINATION", &w.destination)] {
        archive = archive.replace(&format!("{word}_SERVER"), &identity(side));
        archive = archive.replace(&format!("{word}_ADDRESS"), &format!("127.0.0.1:{}", side.server.port));
    }
    w.destination.sql(&archive);

    for name in ["orders", "invoices", "visits", "tickets"] {
        w.config["jobs"][name] = json!({"root_table": name, "primary_key": "id", "where": "status = 'closed'"});
    }
    w.config["jobs"]["orders"]["relations"] = json!([relation("items", "order_id", [])]);
    w.config["jobs"]["tickets"]["review"] = json!({"archive_approvals": 1});
    w.config["processing"]["batch_size"] = json!(3);
    use_released_grants(&mut w);
    w
}

fn use_released_grants(w: &mut World) {
    let monitor = if is_mariadb() { "SLAVE MONITOR ON *.*" } else { "REPLICATION CLIENT ON *.*" };
    let account = |side: &Db, on_each_table: &str, others: [&str; 2]| {
        let tables = TABLES.map(|table| format!("{on_each_table} ON {}.{table}", side.name));
        side.account(&tables.iter().map(String::as_str).chain(others).collect::<Vec<_>>())
    };
    let tracking = format!("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE VIEW ON {}.*", w.destination.name);
    let users = [
        ("source", account(&w.source, "SELECT, INSERT, DELETE, TRIGGER", ["PROCESS ON *.*", monitor])),
        ("destination", account(&w.destination, "TRIGGER", [&tracking, monitor])),
    ];
    for (side, user) in users {
        w.config[side]["user"] = json!(user);
        w.config[side]["password"] = json!(user);
    }
}

/// How the release named a server.
fn identity(side: &Db) -> String {
    let id = if is_mariadb() { "'server_id ', @@server_id" } else { "'server_uuid ', @@server_uuid" };
    side.value(&format!("SELECT CONCAT(@@hostname, ':', @@port, ' (', {id}, ')')"))
}

/// How the release digested a table's definition, which MariaDB and MySQL spell differently.
fn digest(side: &Db, table: &str) -> String {
    let definition = side.sql(&format!("SHOW CREATE TABLE {table}"))[0][1].replace("\n) ", " ");
    hex::encode(Sha256::digest(definition.replace(" DEFAULT CHARSET=", " CHARSET=")))
}

#[track_caller]
fn run(w: &World, words: &str) -> Outcome {
    w.run_args(&words.split(' ').collect::<Vec<_>>())
}

fn ids(side: &Db, table: &str) -> String {
    side.value(&format!("SELECT IFNULL(GROUP_CONCAT(id ORDER BY id SEPARATOR ' '), '') FROM {table}"))
}

fn on_either_side(w: &World) -> Rows {
    &w.rows(&w.source) | &w.rows(&w.destination)
}

#[track_caller]
fn assert_intact(w: &World, job: &str, rows: u64) {
    let report = run(w, &format!("audit --json --job {job}")).assert_ok().json();
    assert_eq!((&report["intact"], &report["jobs"][0]["intact"]), (&json!(true), &json!(rows)), "{report}");
}

#[track_caller]
fn paste_the_one_grant(w: &World, refused: &Outcome) {
    let output = refused.assert_code(1).output();
    let grants: Vec<_> = output.lines().filter(|line| line.starts_with("GRANT ")).collect();
    assert_eq!(grants.len(), 1, "{refused}");
    assert_eq!(w.destination.count("rowferry_user"), 2);
    w.destination.sql(grants[0]);
}

/// The entries of the job's log that have this status.
fn logged(w: &World, job_id: u32, status: u32) -> String {
    ids(
        &w.destination,
        &format!("(SELECT root_pk_id + 0 AS id FROM archiver_job_log_{job_id} WHERE log_status = {status}) log"),
    )
}

#[test]
fn commands_that_only_read_leave_the_tracking_tables_as_they_are_and_name_the_command_that_upgrades_them() {
    let w = released();
    let before = w.destination.dump();
    for command in ["status", "audit", "find --job orders --key 5", "dry-run --job orders"] {
        run(&w, command).assert_code(1).assert_says("in format 4").assert_says("`rowferry migrate`");
    }
    run(&w, "validate --job orders").assert_ok();
    assert_eq!(w.destination.dump(), before);
    run(&w, "migrate").assert_ok().assert_says("from format 4 to format 5");
    run(&w, "migrate").assert_ok().assert_says("up to date");
    run(&w, "status").assert_ok();
}

#[test]
fn audit_status_find_and_the_log_know_what_the_release_did() {
    let w = released();
    run(&w, "migrate").assert_ok();
    assert_intact(&w, "orders", 24);
    assert_eq!(w.destination.count("rowferry_migration WHERE version = 5"), 1);
    assert_intact(&w, "visits", 6);
    assert_intact(&w, "invoices", 3);
    run(&w, "audit").assert_ok().assert_says("Restored since: 3 rows").assert_says("Unfinished");

    run(&w, "status --job visits").assert_ok().assert_says("copy-only").assert_says("done");
    run(&w, "status --job orders").assert_ok().assert_says("run 4");
    let moves = |key: u32| {
        let root = run(&w, &format!("find --json --job orders --key {key}")).assert_ok().json()["roots"][0].clone();
        let runs: Value = root["moves"].as_array().unwrap().iter().map(|entry| entry["run"].clone()).collect();
        json!([root["in_source"], root["in_archive"], runs])
    };
    assert_eq!(moves(5), json!([false, true, [1]]));
    assert_eq!(moves(2), json!([true, false, [2, 1]]));
    assert_eq!((logged(&w, 1, 2).as_str(), logged(&w, 1, 1).as_str()), ("1 3 4 5 6 7 8 9", "10 11 12"));

    w.destination.sql("UPDATE items SET sku = 'damaged' WHERE id = 41");
    run(&w, "audit").assert_code(5).assert_says("batch 2 of run 1, table items: 1 row changed (41)");
}

#[test]
fn unfinished_batches_are_recovered_and_their_jobs_finish() {
    let w = released();
    let before = on_either_side(&w);
    run(&w, "archive --job orders").assert_ok();
    run(&w, "archive --job invoices").assert_ok();

    assert_eq!(on_either_side(&w), before);
    assert_eq!(ids(&w.source, "orders"), "2 16 17 18");
    assert_eq!(ids(&w.source, "items"), "20 21 160 161 170 171 180 181");
    assert_eq!(ids(&w.destination, "orders"), "1 3 4 5 6 7 8 9 10 11 12 13 14 15");
    assert_eq!(w.destination.count("items"), 28);
    assert_eq!([ids(&w.source, "invoices"), ids(&w.destination, "invoices")], ["7 8", "1 2 3 4 5 6"]);
    assert_eq!(w.destination.count("rowferry_batch WHERE state < 2"), 0);
    assert_eq!(w.destination.column("SELECT pass_id FROM rowferry_run WHERE id > 5 ORDER BY id"), ["4", "5"]);
    assert_eq!([logged(&w, 1, 2), logged(&w, 3, 2)], [ids(&w.destination, "orders"), ids(&w.destination, "invoices")]);
    assert_intact(&w, "orders", 42);
    assert_intact(&w, "invoices", 6);
}

#[test]
fn a_copy_that_the_release_made_gives_way_to_the_changed_row() {
    let mut w = released();
    w.source.sql("UPDATE visits SET status = 'CLOSED' WHERE id = 4");
    w.config["jobs"]["visits"]["where"] = json!("LOWER(status) = 'closed'");
    run(&w, "archive --job visits").assert_ok();
    assert_eq!([ids(&w.source, "visits"), ids(&w.destination, "visits")], ["7 8", "1 2 3 4 5 6"]);
    assert_eq!(w.destination.value("SELECT status FROM visits WHERE id = 4"), "CLOSED");
    assert_eq!(w.destination.sql("SELECT id, status FROM visits__versions"), [["4", "closed"]]);
    run(&w, "audit --job visits").assert_ok().assert_says("kept in versions tables: 1 row");
}

#[test]
fn a_run_of_the_release_is_restored_but_for_a_damaged_family() {
    let w = released();
    w.destination.sql("UPDATE items SET sku = 'damaged' WHERE id = 41");
    let before = on_either_side(&w);
    let restore = run(&w, "restore --job orders --run 1 --yes");
    restore.assert_code(7).assert_says("row 41 of items has changed in the archive since batch 2 verified it");
    assert_eq!(on_either_side(&w), before);
    assert_eq!(ids(&w.source, "orders WHERE id < 10"), "1 2 3 5 6");
    assert_eq!(ids(&w.destination, "items WHERE id < 70"), "40 41");

    w.destination.sql("UPDATE items SET sku = 'sku é41' WHERE id = 41");
    run(&w, "restore --job orders --run 1 --yes").assert_ok();
    assert_eq!((w.source.count("items WHERE id < 70"), w.destination.count("orders WHERE id < 7")), (12, 0));
    assert_intact(&w, "orders", 9);
}

#[test]
fn the_approved_plan_runs_only_with_the_verification_that_its_reviewer_saw() {
    let w = released();
    w.source.sql("UPDATE tickets SET status = 'closed' WHERE id = 7");
    let before = on_either_side(&w);
    run(&w, "archive --job tickets").assert_code(3).assert_says("plan");
    // An approval counts only while its reviewer has the role, so a plan's run reads the accounts.
    paste_the_one_grant(&w, &run(&w, "archive --job tickets --plan 1"));
    run(&w, "archive --job tickets --plan 1 --skip-verify").assert_code(3).assert_says("SHA");
    assert_eq!(w.source.count("tickets"), 8);

    run(&w, "archive --job tickets --plan 1").assert_ok();
    assert_eq!([ids(&w.source, "tickets"), ids(&w.destination, "tickets")], ["7 8", "1 2 3 4 5 6"]);
    assert_eq!(on_either_side(&w), before);
    assert_intact(&w, "tickets", 6);
}

#[test]
fn serve_names_one_grant_and_then_the_accounts_work_from_their_own_schema() {
    let w = released();
    paste_the_one_grant(&w, &run(&w, "serve --listen 127.0.0.1:0"));

    let site = Site::start(&w, &[]);
    let api = site.stranger().with("authorization", &format!("Bearer {TOKEN}"));
    let plan = api.get("/api/v1/plans/1").assert_status(200).json();
    assert_eq!((&plan["state"], &plan["approvals"][0]["by"]), (&json!("approved"), &json!("reviewer")), "{plan}");
    let sign_in = |password| site.stranger().submit("/login", &[("name", "reviewer"), ("password", password)]);
    assert_eq!(sign_in("another password").header("set-cookie"), "");
    let reviewer = site.stranger().with("cookie", sign_in(PASSWORD).header("set-cookie").split(';').next().unwrap());
    for (path, text) in
        [("/plans/1", "tickets"), ("/runs/1", "orders"), ("/runs/4", "orders"), ("/jobs/visits", "visits")]
    {
        reviewer.get(path).assert_status(200).assert_says(text);
    }
    api.wait_for_state(api.post("/api/v1/plans/1/run", json!({})).assert_status(201).header("location"), "done");
    assert_eq!(ids(&w.destination, "tickets"), "1 2 3 4 5 6");

    assert_eq!(w.accounts().count("rowferry_user WHERE password_hash LIKE '$argon2%'"), 2);
    assert_eq!(w.destination.count("rowferry_credential"), 0);
    for table in w.destination.column("SHOW TABLES") {
        let values = w.destination.sql(&format!("SELECT * FROM {table}")).concat();
        assert!(!values.iter().any(|value| value.contains("$argon2")), "{table} has a password hash");
    }
}

//! A record is about one source and one archive, and is never applied to another.

use crate::harness::*;

/// Gives every order of the other source a note of its own, and leaves their related rows alike.
fn shard_of(w: &World) -> World {
    let shard = w.other_source();
    shard.source.sql("UPDATE orders SET note = 'of the shard'");
    shard
}

#[test]
fn another_source_neither_settles_a_batch_nor_replaces_its_copies() {
    let mut w = World::shop(30);
    let shard = shard_of(&w);
    w.crash_after_delete();
    shard.run("archive").assert_code(5).assert_says("came from another source");
    assert_eq!(w.rows(&w.destination), w.expected.selected);
    assert_eq!(w.destination.count("rowferry_batch WHERE state = 1"), 1);
    w.assert_moved(&w.run("archive"));
    w.run("audit").assert_ok().assert_says("with 140 rows");
}

#[test]
fn a_successor_settles_a_batch_and_never_replaces_or_removes_its_copies() {
    for (change, code) in [("note = 'of the successor'", 5), ("status = 'open'", 0)] {
        let mut w = World::shop(30);
        let successor = w.other_source();
        successor.source.sql(&format!("UPDATE orders SET {change}"));
        let address = w.proxy_source();
        let commit = address.trap(Statement::is_commit);
        let run = w.start("archive");
        let held = commit.wait(&run);
        run.kill();
        held.decide(Verdict::LoseAnswer);
        eventually("the delete has committed", || w.source.count("orders") == 10);

        address.lead_to(successor.source.server.port);
        w.run("archive").assert_code(code);
        assert_eq!(w.rows(&w.destination), w.expected.selected);
        assert_eq!(successor.source.count("orders"), 30);
        w.run("audit").assert_ok();
    }
}

#[test]
fn another_source_has_a_checkpoint_of_its_own_and_another_address_does_not() {
    let mut w = World::shop(30);
    let shard = w.other_source();
    let (run, pause) = w.start_until_second_batch("purge");
    run.signal("INT");
    run.wait().assert_code(6);
    drop(pause);

    assert!(shard.run("dry-run --mode purge --json").json()["resumes"].is_null());
    shard.run("purge").assert_ok();
    assert_eq!(shard.source.count("orders WHERE status = 'closed'"), 0);
    w.config["source"] = w.source.config();
    w.assert_purged(w.run("purge --log-level info").assert_says("Resuming scan 1 after row 7 of orders"));
}

#[test]
fn a_failover_in_the_middle_of_a_run_starts_the_scan_again_on_the_successor() {
    let mut w = World::shop(30);
    // The replica has not seen the first batch's delete.
    let successor = w.other_source();
    let sentinel = w.folder.path().join("pause");
    w.config["processing"] = json!({"batch_size": 5, "workers": 1, "sleep_seconds": 0, "sentinel_file": sentinel});
    let address = w.proxy_source();
    let trap = address.trap(Statement::is_delete);
    let run = w.start("archive");
    let delete = trap.wait(&run);
    std::fs::write(&sentinel, "").unwrap();
    delete.pass();
    run.wait_until("the first batch has gone", || w.destination.count("rowferry_batch WHERE state = 2") == 1);
    address.lead_to(successor.source.server.port);
    std::fs::remove_file(sentinel).unwrap();

    run.wait().assert_ok();
    assert_eq!(successor.source.count("orders WHERE status = 'closed'"), 0);
    assert_eq!(w.rows(&w.destination), w.expected.selected);
    assert_eq!(
        w.destination.sql("SELECT state, pass_id FROM rowferry_run ORDER BY id"),
        [["stopped", "1"], ["done", "1"]]
    );
    w.run("restore --run 1 --yes").assert_ok();
    assert_eq!(successor.source.count("orders WHERE id <= 7"), 7);
}

#[test]
fn rows_go_back_only_to_their_own_source_or_to_one_that_has_adopted_it() {
    let w = World::shop(9);
    w.assert_moved(&w.run("archive"));
    let other = w.other_source();
    let (own, others) = (format!("{}/{}", w.source.server.port, w.source.name), other.source.server.port.to_string());
    other.run("restore --run 1 --yes").assert_code(3).assert_says(&own).assert_says(&others);
    other.run("restore --key 1 --yes").assert_code(7).assert_says(&own).assert_says("adopt-source");
    other.run("restore --where 1=1 --yes").assert_code(7).assert_says(&own);
    other.run("find --key 1").assert_says("from another source");
    assert_eq!((other.source.count("orders"), w.rows(&w.destination)), (3, w.expected.selected.clone()));

    other.run("adopt-source").assert_code(2).assert_says("--yes");
    other.run("adopt-source --yes --from nowhere").assert_code(2).assert_says(&own);
    other.run("adopt-source --yes").assert_ok().assert_says("is now the successor");
    other.run("restore --run 1 --yes").assert_ok();
    assert_eq!(other.rows(&other.source), w.expected.before);
    assert_eq!(w.destination.count("rowferry_audit_log WHERE action = 'source.adopt'"), 1);
}

#[test]
fn a_row_that_two_sources_archived_alike_is_kept_when_one_takes_it_back() {
    let w = World::shop(3);
    let staging = w.other_source();
    w.assert_moved(&w.run("archive"));
    staging.run("archive").assert_ok();
    staging.run("restore --run 2 --yes").assert_ok().assert_says("orders__versions");
    assert_eq!(w.destination.column("SELECT note FROM orders__versions ORDER BY id"), ["note 1", "note 2"]);
    w.run("audit").assert_ok();
}

#[test]
fn a_run_a_plan_and_a_schedule_are_left_to_the_executor_of_their_own_source() {
    let mut w = World::shop(30);
    w.config["review"] = json!({"purge_approvals": 0});
    let mut staging = w.other_source();
    let (site, other_site) = (Site::start(&w, &["--no-executor"]), Site::start(&staging, &[]));
    let api = site.api("operator");
    let run =
        api.post("/api/v1/jobs/job/runs", json!({"mode": "purge"})).assert_status(201).header("location").to_owned();
    let plan = api.post("/api/v1/jobs/job/plans", json!({"mode": "purge"})).header("location").to_owned();
    eventually("it is found to have no executor", || {
        api.get(&run).json()["reason"].as_str().is_some_and(|reason| reason.contains("no executor"))
    });
    assert_eq!(api.get(&plan).json()["state"], "building");
    assert_eq!(staging.source.count("orders"), 30);

    let _executor = w.start_args(&["serve", "--executor-only"]);
    assert_eq!(
        api.wait_for_state(&run, "done")["source"],
        format!("127.0.0.1:{}/{}", w.source.server.port, w.source.name)
    );
    api.wait_for_state(&plan, "approved");
    assert_eq!((w.source.count("orders"), staging.source.count("orders")), (10, 30));
    other_site.add_user("second", "operator");
    other_site
        .api("second")
        .post(&format!("{plan}/run"), json!({}))
        .assert_status(409)
        .assert_says("is for the source");
    other_site.session("second").get("/runs").assert_says(&format!("on 127.0.0.1:{}/", w.source.server.port));
    assert_eq!(api.get(&plan).json()["state"], "approved");

    for world in [&mut w, &mut staging] {
        world.config["jobs"]["job"]["schedule"] = json!({"cron": "*/2 * * * * *", "mode": "purge"});
        world.write_config();
    }
    eventually("each source has its own schedule", || w.destination.count("rowferry_schedule WHERE run_id > 0") == 2);
}

#[test]
fn a_form_and_a_validation_do_not_outlive_the_source_or_the_verification_that_they_showed() {
    let mut w = World::shop(30);
    let production = w.source.copy_to(&w.source.server, &format!("{}_production", w.source.name));
    let site = Site::start(&w, &[]);
    let browser = site.browser("operator");
    browser.open("/jobs/job/validation").click("Validate now").wait_for("Ready for archive");
    let (session, original) = (site.session("operator"), w.config.clone());
    let edits = [
        original.clone().with("verification", json!({"skip_verification": true})),
        original.clone().with("source", production.config()),
    ];
    for edited in edits {
        let form = session.get("/jobs/job/launch?mode=archive");
        let fingerprint = form.field("fingerprint");
        w.config = edited;
        w.write_config();
        eventually("the edit is in force", || {
            session.get("/jobs/job/launch?mode=archive").field("fingerprint") != fingerprint
        });
        let fields = [("key", &*form.field("key")), ("fingerprint", &fingerprint), ("confirmation", "job")];
        session.submit("/jobs/job/launch?mode=archive", &fields).assert_status(409).assert_says("Reload the page");
    }
    browser.open("/jobs/job").wait_for("Out of date").wait_for(&production.name).inspect("job-validation-outdated");
    assert!(!browser.text("main").contains("Ready for"));
    assert_eq!((w.destination.count("rowferry_run"), production.count("orders")), (0, 30));
    production.load(&format!("DROP DATABASE {}", production.name));
}

#[test]
fn a_queued_run_is_refused_once_the_config_verifies_less_or_names_another_archive() {
    for (key, value, words) in
        [("verification", "method", "verification"), ("destination", "database", "archive schema")]
    {
        let mut w = World::shop(9);
        w.config["destination"]["job_schema"] = json!(w.destination.name);
        let site = Site::start(&w, &["--no-executor"]);
        let api = site.api("operator");
        let run = api.post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).header("location").to_owned();
        w.config[key][value] = json!("count");
        let _executor = w.start_args(&["serve", "--executor-only"]);
        assert!(api.wait_for_state(&run, "failed")["reason"].as_str().unwrap().contains(words));
        assert_eq!(w.source.count("orders"), 9);
    }
}

#[test]
fn a_dump_that_is_loaded_under_another_name_is_audited_as_itself() {
    let mut w = World::shop(9);
    w.assert_moved(&w.run("archive"));
    let backup = w.destination.copy_to(&w.destination.server, &format!("{}_backup", w.destination.name));
    w.config["destination"]["database"] = json!(backup.name);
    w.run("audit").assert_ok().assert_says(&backup.name);
    backup.load("DELETE FROM parcels");
    w.run("audit").assert_code(5).assert_says("12 rows removed");

    // With the original's tracking tables, the ledger knows nothing of the backup.
    w.config["destination"]["job_schema"] = json!(w.destination.name);
    w.run("audit").assert_code(5).assert_says("Nothing in the config's archive");
    backup.load(&format!("DROP DATABASE {}", backup.name));
}

#[test]
fn find_and_restore_follow_rows_into_the_archive_that_the_job_used_before() {
    let mut w = World::shop(9);
    let next = w.destination.copy_to(&w.destination.server, &format!("{}_next", w.destination.name));
    w.assert_moved(&w.run("archive"));
    w.config["destination"] = next.config().with("job_schema", &w.destination.name);
    let root = w.run("find --key 1 --json").json()["roots"][0].take();
    assert_eq!((&root["in_archive"], &root["archive_schema"]), (&json!(true), &json!(w.destination.name)));
    w.run("restore --key 1 --yes").assert_ok();

    let site = Site::start(&w, &[]);
    let api = site.api("operator");
    api.get("/api/v1/jobs/job/family?key=2&place=archive").assert_says("note 2");
    api.wait_for_state(
        api.post("/api/v1/jobs/job/restores", json!({"run": 1})).assert_status(201).header("location"),
        "done",
    );
    assert_eq!(w.rows(&w.source), w.expected.before);
    next.load(&format!("DROP DATABASE {}", next.name));
}

#[test]
fn the_statements_in_the_manual_follow_an_archive_schema_to_its_new_name() {
    let mut w = World::shop(9);
    let tracking = w.destination.server.db(&format!("{}_tracking", w.destination.name));
    w.config["destination"]["job_schema"] = json!(tracking.name);
    w.run("prepare --apply").assert_ok();
    w.run("copy-only").assert_ok();
    w.source.sql("UPDATE orders SET note = 'changed' WHERE id = 1");
    w.run("archive").assert_ok();
    let renamed = w.destination.copy_to(&w.destination.server, &format!("{}_renamed", w.destination.name));
    w.destination.sql("DROP TABLE parcels, shipments, items, orders, orders__versions");
    w.config["destination"]["database"] = json!(renamed.name);
    w.run("audit").assert_code(5);

    let statements = include_str!("../../docs/sources.md").lines().filter(|line| line.starts_with("UPDATE"));
    for statement in statements {
        tracking.sql(&statement.replace("old_name", &w.destination.name).replace("new_name", &renamed.name));
    }
    w.run("audit").assert_ok().assert_says("kept in versions tables: 1 row");
    renamed.load(&format!("DROP DATABASE {}; DROP DATABASE {}", renamed.name, tracking.name));
}

#[test]
fn the_history_of_two_sources_from_before_migration_5_is_told_apart() {
    let mut w = World::shop(9);
    let (own, tenant) = (w.config.clone(), w.source.copy_to(&w.source.server, &format!("{}_tenant", w.source.name)));
    let archive = w.destination.copy_to(&w.destination.server, &format!("{}_tenant", w.destination.name));
    w.config["jobs"]["job"]["where"] = json!("id <= 2");
    w.run("archive").assert_ok();
    w.config = own.clone().with("source", tenant.config());
    w.config["destination"] = archive.config().with("job_schema", &w.destination.name);
    w.run("archive").assert_ok();
    w.destination.sql("UPDATE rowferry_binding SET server_id = NULL; DELETE FROM rowferry_source");

    let tenants = std::mem::replace(&mut w.config, own);
    w.source.sql("SET foreign_key_checks = 0; DELETE FROM orders WHERE id = 8");
    w.run("restore --run 2 --yes").assert_code(3).assert_says(&format!("schema archived to {}", archive.name));
    w.run("restore --key 8 --yes").assert_code(1).assert_says("neither");
    w.run("status").assert_says("Run 1 ");
    w.run("restore --run 1 --yes").assert_ok();
    w.config = tenants;
    w.run("restore --run 1 --yes").assert_code(3);
    w.run("status").assert_says("Run 2 ");
    w.run("restore --run 2 --yes").assert_ok();
    assert_eq!((w.source.count("orders"), tenant.count("orders")), (8, 9));
    tenant.load(&format!("DROP DATABASE {}", tenant.name));
    archive.load(&format!("DROP DATABASE {}", archive.name));
}

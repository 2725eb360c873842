use super::*;

type Edit<'a> = &'a dyn Fn(&mut Value);

fn without_review(config: &mut Value) {
    config.as_object_mut().unwrap().remove("review");
}

#[test]
fn without_a_review_block_the_defaults_bind_the_dashboard_and_the_api_but_no_terminal() {
    let w = World::shop(9);
    let site = Site::start(&w, &[]);
    site.api("admin")
        .post("/api/v1/jobs/job/runs", json!({"mode": "purge"}))
        .assert_status(403)
        .assert_says("needs a plan");
    let admin = site.session("admin");
    let fingerprint = admin.get("/jobs/job/launch?mode=archive").field("fingerprint");
    let form = [("key", "k"), ("confirmation", "job"), ("fingerprint", &fingerprint)];
    admin.submit("/jobs/job/launch?mode=purge", &form).assert_status(403).assert_says("needs a plan");
    assert_eq!(w.destination.count("rowferry_run"), 0);
    w.assert_purged(&w.run("purge"));
}

#[test]
fn a_recorded_rule_binds_every_flag_name_config_and_address_until_an_admin_lifts_it() {
    let mut w = World::shop(9);
    w.config["review"] = json!({"archive_approvals": 1});
    for words in ["purge", "archive", "purge --force", "purge --skip-validate-preflight --force-triggers"] {
        w.assert_refused(&w.run(words), 3, &["needs a plan with 1 approval"]);
    }
    w.assert_refused(&w.run("purge --plan 7"), 3, &["no plan 7"]);

    without_review(&mut w.config);
    let (port, elsewhere) = (Proxy::to(w.source.server.port), Db::fresh(&w.destination.server, "tracking"));
    w.source.sql("CREATE TABLE carts (id BIGINT PRIMARY KEY)");
    let ways: [(&str, Edit); 7] = [
        ("job", &|_| {}),
        ("job", &|config| config["review"] = json!({"purge_approvals": 0})),
        ("renamed", &|config| config["jobs"] = json!({"renamed": config["jobs"]["job"]})),
        ("job", &|config| config["source"]["port"] = json!(port.port)),
        ("job", &|config| config["destination"]["job_schema"] = json!(elsewhere.name)),
        ("part", &|config| {
            config["jobs"]["part"] = json!({"root_table": "items", "primary_key": "id", "where": "1=1"})
        }),
        ("above", &|config| {
            let orders = relation("orders", "id", []).with("relations", &config["jobs"]["job"]["relations"]);
            config["jobs"]["above"] =
                json!({"root_table": "carts", "primary_key": "id", "where": "1=1", "relations": [orders]});
        }),
    ];
    for (job, edit) in ways {
        w.assert_refused(&run_elsewhere(&w, edit, &format!("purge -j {job}")), 3, &["until an admin lifts it"]);
    }
    elsewhere.sql(&format!("DROP DATABASE {}", elsewhere.name));

    let site = Site::start(&w, &[]);
    let lift = format!(
        "/api/v1/review-rules/{}/lift",
        site.api("viewer").get("/api/v1/review-rules").json()["rules"][0]["id"]
    );
    site.api("reviewer").post(&lift, json!({})).assert_status(403);
    site.api("admin").post(&lift, json!({})).assert_status(200);
    let logged = w
        .destination
        .column("SELECT CONCAT(actor, ' ', action) FROM rowferry_audit_log WHERE action LIKE 'rule.%' ORDER BY id");
    assert_eq!(logged, ["config rule.record", "admin rule.lift"]);
    w.assert_purged(&w.run("purge"));
}

#[test]
fn a_server_records_its_rules_as_it_starts_and_none_that_its_config_still_asks_for_can_be_lifted() {
    let mut w = World::shop(9);
    w.config["jobs"]["job"]["review"] = json!({"purge_approvals": 2});
    let site = Site::start(&w, &["--no-executor"]);
    let plain = |config: &mut Value| without_review(&mut config["jobs"]["job"]);
    w.assert_refused(&run_elsewhere(&w, plain, "purge -j job"), 3, &["2 approvals"]);
    site.api("admin").post("/api/v1/review-rules/1/lift", json!({})).assert_status(409).assert_says("still asks");
}

#[test]
fn a_run_that_was_queued_before_a_rule_does_not_start_after_it() {
    let mut w = World::shop(9);
    let site = Site::start(&w, &["--no-executor"]);
    let operator = site.api("operator");
    let run = operator
        .post("/api/v1/jobs/job/runs", json!({"mode": "archive"}))
        .assert_status(201)
        .header("location")
        .to_owned();
    w.config["review"] = json!({"archive_approvals": 1});
    let _executor = w.start_args(&["serve", "--executor-only"]);
    assert_eq!(operator.wait_for_state(&run, "failed")["exit_code"], 3);
    assert_eq!(w.source.count("orders"), 9);
}

#[test]
fn a_plan_serves_only_its_own_job_mode_definition_and_server_and_a_refusal_does_not_spoil_it() {
    let w = World::shop(9);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.assert_refused(&w.run("archive --plan 1"), 3, &["is for purge"]);
    let renamed = |config: &mut Value| config["jobs"] = json!({"renamed": config["jobs"]["job"]});
    w.assert_refused(&run_elsewhere(&w, renamed, "purge -j renamed --plan 1"), 3, &["of job job"]);
    let widened = |config: &mut Value| config["jobs"]["job"]["where"] = json!("1=1");
    let flags = "purge -j job --plan 1 --force --skip-validate-preflight";
    w.assert_refused(&run_elsewhere(&w, widened, flags), 3, &["the job was edited"]);

    let twin = World::on(w.destination.server.clone(), w.destination.server.clone()).with_shop(9, "RESTRICT");
    let moved = |config: &mut Value| config["source"] = twin.source.config();
    twin.assert_refused(&run_elsewhere(&w, moved, flags), 3, &["is for the source", &w.source.name, &twin.source.name]);
    w.assert_purged(&w.run(&command(&plan)));
}

#[test]
fn requests_at_once_to_two_servers_make_one_run_and_a_replay_makes_none() {
    let w = World::shop(60);
    let (team, other) = (Team::of(&w), Site::start(&w, &[]));
    let plan = team.approved("purge");
    other.add_user("second", "operator");
    let clients = [team.operator.clone(), team.reviewer.clone(), other.api("second"), other.api("admin")];
    let mut statuses = std::thread::scope(|scope| {
        let requests =
            clients.each_ref().map(|client| scope.spawn(|| client.post(&at(&plan, "/run"), json!({})).status));
        requests.map(|request| request.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409]);
    team.operator.wait_for_state(&format!("/api/v1/runs/{}", team.read(&plan)["run_id"]), "done");
    assert_purged(&w);

    // A listed key comes back, and matches.
    w.source.sql("INSERT INTO orders VALUES (1, 'closed', 'new')");
    team.ask_to_run(&plan).assert_status(409).assert_says("only once");
    w.run(&command(&plan)).assert_code(3).assert_says("only once");
    assert_eq!((w.source.count("orders WHERE id = 1"), w.destination.count("rowferry_run")), (1, 1));
}

#[test]
fn a_plan_names_its_job_for_a_terminal() {
    let w = World::shop(9);
    w.assert_refused(&w.run_args(&["purge", "--plan", "1"]), 3, &["no plan 1"]);
    let team = Team::of(&w);
    team.approved("purge");
    w.assert_refused(&w.run_args(&["archive", "--plan", "1"]), 3, &["is for purge"]);
    w.assert_purged(&w.run_args(&["purge", "--plan", "1"]));
}

#[test]
fn a_purge_that_counted_copies_goes_stale_when_a_restore_takes_them_away() {
    let w = World::shop(9);
    w.run("copy-only").assert_ok();
    w.source.load("DELETE FROM orders WHERE id IN (1, 2)");
    w.run("restore --key 1 --yes").assert_ok();
    let team = Team::of(&w);
    let plan = team.approved("purge");
    w.run("restore --key 2 --yes").assert_ok();
    let before = w.rows(&w.source);
    w.run(&command(&plan)).assert_code(3).assert_says("run 3 restored rows of orders");
    assert_eq!(team.read(&plan)["state"], "stale");
    assert_eq!(w.rows(&w.source), before);
}

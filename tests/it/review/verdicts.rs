use super::*;

#[test]
fn only_other_reviewers_approve_and_each_counts_once() {
    let mut w = World::shop(9);
    w.config["review"] = json!({"purge_approvals": 2});
    let site = Site::start(&w, &[]);
    site.add_user("second", "reviewer");
    let (lesser, second) = (site.api("operator"), site.api("second"));
    let team = Team { operator: site.api("admin"), reviewer: site.api("reviewer"), site };
    let plan = team.propose("purge");
    let approve = |client: &Client| client.post(&at(&plan, "/approve"), json!({}));

    approve(&team.operator).assert_status(403).assert_says("your own plan");
    team.site.session("admin").submit("/plans/1/approve", &[]).assert_status(403).assert_says("your own plan");
    approve(&lesser).assert_status(403);
    lesser.post(&at(&plan, "/cancel"), json!({})).assert_status(403);
    let mut statuses = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| approve(&team.reviewer).status)).map(|request| request.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
    team.ask_to_run(&plan).assert_status(409).assert_says("1 of the 2 approvals");
    let lowered = |config: &mut Value| config["review"]["purge_approvals"] = json!(0);
    w.assert_refused(&run_elsewhere(&w, lowered, "purge -j job --plan 1"), 3, &["1 of the 2 approvals"]);

    assert_eq!(approve(&second).json()["state"], "approved");
    team.site.api("viewer").post(&at(&plan, "/run"), json!({})).assert_status(403);
    w.assert_purged(&w.run(&command(&plan)));
    second.post(&at(&plan, "/withdraw"), json!({})).assert_status(409).assert_says("has finished");
    w.run("find --key 1").assert_says("under plan 1, approved by reviewer").assert_says("approved by second");
    let logged = w
        .destination
        .column("SELECT CONCAT(actor, ' ', action) FROM rowferry_audit_log WHERE action LIKE 'plan.%' ORDER BY id");
    assert_eq!(logged, ["admin plan.propose", "reviewer plan.approve", "second plan.approve"]);
}

#[test]
fn a_rejection_needs_a_reason_and_is_final() {
    let w = World::shop(9);
    let team = Team::of(&w);
    let plan = team.approved("purge");
    team.reviewer.post(&at(&plan, "/reject"), json!({"reason": " "})).assert_status(400);
    team.reviewer.post(&at(&plan, "/comments"), json!({"text": "x".repeat(4001)})).assert_status(400);
    let rejected = team.reviewer.post(&at(&plan, "/reject"), json!({"reason": "too recent"})).json();
    assert_eq!(
        (&rejected["state"], each(&rejected["remarks"], "kind")),
        (&json!("rejected"), json!(["approval", "rejection"]))
    );
    team.site.api("admin").post(&at(&plan, "/approve"), json!({})).assert_status(409);
    w.assert_refused(&w.run(&command(&plan)), 3, &["rejected by reviewer: too recent"]);
}

#[test]
fn an_approval_that_is_withdrawn_takes_the_run_out_of_the_queue() {
    let w = World::shop(9);
    let executor = w.start_args(&["serve", "--executor-only"]);
    let team = Team::at(Site::start(&w, &["--no-executor"]));
    let plan = team.approved("purge");
    drop(executor);
    let run = team.ask_to_run(&plan).assert_status(201).header("location").to_owned();
    assert_eq!(team.read(&plan)["state"], "used");
    w.assert_refused(&w.run(&command(&plan)), 3, &["already queued"]);

    assert_eq!(team.reviewer.post(&at(&plan, "/withdraw"), json!({})).json()["state"], "in_review");
    assert_eq!(team.operator.get(&run).json()["state"], "stopped");
    w.assert_refused(&w.run(&command(&plan)), 3, &["0 of the 1"]);

    // A run that is stopped in the queue has not used the plan.
    team.reviewer.post(&at(&plan, "/approve"), json!({})).assert_status(200);
    let run = team.ask_to_run(&plan).assert_status(201).header("location").to_owned();
    team.operator.post(&format!("{run}/stop"), json!({})).assert_status(200);
    assert_eq!(team.read(&plan)["state"], "approved");
}

#[test]
fn a_plan_with_a_failing_check_cannot_be_approved_and_triggers_fire_only_if_the_plan_says_so() {
    let w = World::shop(9);
    let team = Team::of(&w);
    let before = team.approved("purge");
    w.source.sql("CREATE TRIGGER noted AFTER DELETE ON items FOR EACH ROW SET @gone = OLD.id");
    w.assert_refused(
        &w.run(&format!("{} --force-triggers", command(&before))),
        3,
        &["does not allow DELETE triggers to fire"],
    );

    let blocked = team.propose("purge");
    assert_eq!(each(&blocked["findings"], "code"), json!(["delete-trigger"]));
    team.reviewer.post(&at(&blocked, "/approve"), json!({})).assert_status(409).assert_says("failing check");
    team.ask_to_run(&blocked).assert_status(409);

    let plan = team.operator.post("/api/v1/jobs/job/plans", json!({"mode": "purge", "force_triggers": true})).json();
    team.operator.wait_for_state(&at(&plan, ""), "in_review");
    team.reviewer.post(&at(&plan, "/approve"), json!({})).assert_status(200);
    team.run(&plan, "done");
    assert_purged(&w);
}

#[test]
fn a_plan_goes_stale_for_good_and_says_why() {
    let mut w = World::shop(9);
    w.config["review"] = json!({"archive_approvals": 1});
    let team = Team::of(&w);
    let assert_stale = |w: &World, plan: &Value, why: &str| {
        let reason = team.operator.wait_for_state(&at(plan, ""), "stale")["reason"].clone();
        assert!(reason.as_str().unwrap().contains(why), "{reason}");
        team.ask_to_run(plan).assert_status(409).assert_says(why);
        w.assert_refused(&w.run(&command(plan)), 3, &[why]);
    };
    let plan = team.approved("purge");
    w.source.sql("ALTER TABLE parcels ADD KEY late (shipment_id, id)");
    w.assert_refused(&w.run(&command(&plan)), 3, &["table parcels changed in the source"]);
    assert_stale(&w, &plan, "table parcels changed in the source");

    let plan = team.approved("archive");
    w.destination.sql("ALTER TABLE items ADD COLUMN extra INT");
    assert_stale(&w, &plan, "table items changed in the destination");

    let plan = team.approved("purge");
    w.destination
        .sql(&format!("UPDATE rowferry_plan SET built_at = built_at - INTERVAL 169 HOUR WHERE id = {}", plan["id"]));
    assert_stale(&w, &plan, "expired");

    let (plan, config) = (team.approved("purge"), w.config.clone());
    w.config["jobs"]["job"]["where"] = json!("1=1");
    w.write_config();
    assert_stale(&w, &plan, "the job was edited");
    w.config = config;
    w.assert_refused(&w.run(&command(&plan)), 3, &["the job was edited"]);
}

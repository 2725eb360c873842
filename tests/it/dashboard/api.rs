use itertools::Itertools;

use crate::harness::*;

const LAUNCH: &str = "/api/v1/jobs/job/runs";

fn at_once(times: usize, request: impl Fn() -> Reply + Sync) -> Vec<Reply> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..times).map(|_| scope.spawn(&request)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn a_request_or_form_that_is_sent_many_times_at_once_makes_one_run() {
    let w = World::shop(30);
    let site = Site::start(&w, &["--no-executor"]);
    let (api, session) = (site.api("operator"), site.session("operator"));
    let replies = at_once(6, || api.post(LAUNCH, json!({"mode": "archive"})));
    assert!(replies.iter().all(|reply| reply.json()["state"] == "queued"));
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    api.post(LAUNCH, json!({"mode": "copy-only"})).assert_status(409).assert_says("run 1 of job is queued");
    assert_eq!(api.post("/api/v1/runs/1/stop", json!({})).json()["state"], "stopped");
    api.post("/api/v1/runs/1/resume", json!({})).assert_status(409);

    let page = session.get("/jobs/job/launch");
    let (key, fingerprint) = (page.field("key"), page.field("fingerprint"));
    let submit = |fingerprint: &str, confirmation| {
        let fields = [("key", key.as_str()), ("fingerprint", fingerprint), ("confirmation", confirmation)];
        session.submit("/jobs/job/launch?mode=archive", &fields)
    };
    submit(&fingerprint, "").assert_status(400);
    submit("an older one", "job").assert_status(409).assert_says("was edited");
    let replies = at_once(6, || submit(&fingerprint, "job"));
    let run = replies.iter().map(|reply| reply.assert_status(303).header("location")).all_equal_value().unwrap();
    api.post(&format!("/api/v1{run}/stop"), json!({})).assert_status(200);
    assert_eq!(submit(&fingerprint, "job").header("location"), run, "even after its end");

    assert_eq!(w.destination.count("rowferry_run"), 2);
    assert_eq!(w.destination.count("rowferry_audit_log WHERE action = 'run.launch' AND actor = 'operator'"), 2);
}

#[test]
fn bad_requests_are_refused_in_json_and_start_nothing() {
    let w = World::shop(3);
    let site = Site::start(&w, &["--no-executor"]);
    let api = site.api("operator");
    for (path, body, status, says) in [
        (LAUNCH, json!({}), 400, "mode"),
        (LAUNCH, json!({"mode": "move"}), 400, "copy-only"),
        (LAUNCH, json!({"mode": "restore"}), 400, "needs keys or a run"),
        (LAUNCH, json!({"mode": "archive", "dry_run": true}), 400, "dry_run"),
        ("/api/v1/jobs/jobs/runs", json!({"mode": "archive"}), 404, "did you mean"),
        ("/api/v1/runs/7/pause", json!({}), 404, "no run 7"),
        ("/api/v1/runs/7/pace", json!({"workers": 0}), 400, "1 to 64"),
        ("/api/v1/runs/7/pace", json!({"sleep": 1}), 400, "sleep_seconds"),
        ("/api/v1/runs/seven/stop", json!({}), 404, "nothing at this address"),
    ] {
        let error = api.post(path, body).assert_status(status).json()["error"].to_string();
        assert!(error.contains(says), "{path}: {error}");
    }
    for body in ["", "mode=archive"] {
        Reply::read(api.open("POST", LAUNCH, body.into())).assert_status(400).assert_says("empty or is not JSON");
    }
    for (list, right) in [
        ("runs?state", "queued"),
        ("runs?mode", "copy-only"),
        ("plans?state", "in_review"),
        ("jobs/job/batches?state", "copied"),
    ] {
        api.get(&format!("/api/v1/{list}=over")).assert_status(400).assert_says(right);
    }
    assert_eq!(api.get("/api/v1/runs").json(), json!({"runs": [], "next": null}));
}

#[test]
fn checkpoints_are_paged_filtered_and_exported_with_keys_that_stay_text() {
    let mut w = World::new();
    w.create("CREATE TABLE notes (id VARCHAR(20) PRIMARY KEY)");
    w.source.load(&format!("INSERT INTO notes SELECT CONCAT('=1+', 100 + n) FROM {}", numbers(25)));
    w.job("notes", "1=1", []);
    w.config["processing"]["batch_size"] = json!(1);
    w.run("archive").assert_ok();
    w.destination.sql("UPDATE rowferry_batch SET created_at = '2020-01-01' + INTERVAL id DAY");
    let site = Site::start(&w, &[]);
    let api = site.api("viewer");
    let ids = |query: &str| {
        let page = api.get(&format!("/api/v1/{query}")).assert_status(200).json();
        (
            page["batches"].as_array().unwrap().iter().map(|batch| batch["id"].as_i64().unwrap()).collect_vec(),
            page["next"].as_i64(),
        )
    };
    assert_eq!(ids("jobs/job/batches?limit=3"), (vec![25, 24, 23], Some(23)));
    assert_eq!(ids("runs/1/batches?limit=3&before=4&state=completed"), (vec![3, 2, 1], None));
    assert_eq!(ids("jobs/job/batches?since=2020-01-06&until=2020-01-08T00:01&state="), (vec![7, 6, 5], None));
    assert_eq!(ids("jobs/job/batches?since=2020-01-06T00:00:00Z&until=2020-01-08T01:00%2B02:00"), (vec![6, 5], None));
    api.get("/jobs/job/checkpoints.csv?since=0001-01-01")
        .assert_status(400)
        .assert_says("invalid parameter: &#34;0001");
    assert_eq!(ids("runs/1/batches?since=2021-01-01"), (vec![], None));
    assert_eq!(ids("runs/1/batches?state=dropped"), (vec![], None));

    let export = api.get("/jobs/job/checkpoints.csv?until=2020-01-04").body;
    let lines: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(export.as_bytes()).deserialize().try_collect().unwrap();
    assert_eq!(lines.iter().map(|line| line["batch"].as_str()).collect_vec(), ["2", "1"]);
    assert_eq!(
        lines[1]["first_key"],
        format!("'{}", w.destination.value("SELECT first_key FROM rowferry_batch WHERE id = 1"))
    );
    assert_eq!(lines[1]["digest"], w.destination.value("SELECT digest FROM rowferry_batch WHERE id = 1"));
}

#[test]
fn what_the_openapi_document_lists_answers_with_the_fields_that_it_gives() {
    let w = World::shop(30);
    let site = Site::start(&w, &[]);
    let api = site.api("admin");
    assert_eq!(api.get("/api/v1/jobs/job/preview").json()["preview"]["roots"], 20);
    api.post("/api/v1/jobs/job/validations", json!({"mode": "archive"})).assert_status(201);
    api.post(LAUNCH, json!({"mode": "archive"})).assert_status(201);
    assert_eq!(api.wait_for_state("/api/v1/runs/1", "done")["progress"]["rows"], 140);

    let document = api.get("/api/v1/openapi.json").json();
    let mut compared = 0;
    for (path, operations) in document["paths"].as_object().unwrap() {
        let schema = operations["get"]["responses"]["2XX"]["content"]["application/json"]["schema"]["$ref"].as_str();
        let Some(fields) = schema.map(|name| &document.pointer(&name[1..]).unwrap()["properties"]) else { continue };
        let reply = api.get(&format!("{}?key=1&place=archive", path.replace("{job}", "job").replace("{id}", "1")));
        // This test makes no plan.
        if reply.status != 404 {
            let names = |object: &Value| object.as_object().unwrap().keys().cloned().sorted().collect_vec();
            assert_eq!(names(&reply.assert_status(200).json()), names(fields), "{path}");
            compared += 1;
        }
    }
    assert!(compared >= 15, "{compared}");
}

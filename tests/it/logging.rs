use crate::harness::*;

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn log_lines_carry_job_and_run_and_keep_out_of_a_json_report() {
    let mut w = World::shop(30);
    w.config["logging"] = json!({"output": "stdout"});
    let run = w.run("copy-only --json");
    assert_eq!(run.json()["state"], "done");
    let last = lines(&run.stderr).pop().unwrap();
    assert_eq!([&last["level"], &last["job"], &last["run"]], [&json!("info"), &json!("job"), &json!(1)]);
    assert!(lines(&run.stderr).iter().all(|line| line["job"] == "job"), "{run}");
    w.run("copy-only --log-format text").assert_says("INFO run{job=\"job\" run=2}: Done");
    assert_eq!(w.run("copy-only --json --log-level error").stderr, "");
}

#[test]
fn a_file_is_appended_to_and_echoed_unless_file_only() {
    let mut w = World::shop(30);
    w.config["logging"] = json!({"output": "run.log"});
    w.run("copy-only").assert_says("\"message\"");
    w.config["jobs"]["job"]["logging"] = json!({"file_only": true});
    assert!(!w.run("copy-only").output().contains("\"message\""));
    let logged = lines(&std::fs::read_to_string(w.folder.path().join("run.log")).unwrap());
    assert!([1, 2].iter().all(|&run| logged.iter().any(|line| line["run"] == run)));
    w.config["logging"]["output"] = json!("absent/run.log");
    w.run("copy-only").assert_code(2).assert_says("absent/run.log");
}

#[test]
fn an_executor_logs_a_run_as_its_job_asks() {
    let mut w = World::shop(30);
    w.config["jobs"]["job"]["logging"] = json!({"level": "info", "output": "job.log", "file_only": true});
    let site = Site::start(&w, &[]);
    site.api("operator").post("/api/v1/jobs/job/runs", json!({"mode": "archive"}));
    site.api("operator").wait_for_state("/api/v1/runs/1", "done");
    let logged = std::fs::read_to_string(w.folder.path().join("job.log")).unwrap();
    assert!(logged.contains("Done: 140 rows") && !site.process.so_far().output().contains("Done"), "{logged}");
}

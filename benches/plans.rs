//! Measures plans: `cargo bench --bench plans -- [time] [memory]`. See docs/performance.md.
//!
//! It runs on the test harness, so `ROWFERRY_TEST_SERVER` chooses the database server.

#[path = "../tests/it/harness/mod.rs"]
mod harness;

use std::time::{Duration, Instant};

use harness::*;

const ROUNDS: usize = 3;

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let all: [(&str, fn()); 2] = [("time", time), ("memory", memory)];
    for (_, measure) in all.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|wanted| wanted == name)) {
        measure();
    }
}

/// Each time is from the request to the end, by the tracking tables. The plan's is a median.
fn time() {
    let w = world("shop");
    let site = Site::start(&w, &[]);
    let (operator, reviewer) = (site.api("operator"), site.api("reviewer"));
    println!("| Plan | Archive holds | Rows | Built in | Its run | Ratio |\n|---|---|--:|--:|--:|--:|");
    // A case with a condition starts with a copy-only run. The orders that match are then removed from the archive.
    let cases = [
        ("archive", "nothing", None),
        ("purge", "nothing", None),
        ("purge", "every row", Some("FALSE")),
        ("purge", "every row but half of the orders", Some("id % 2 = 0")),
    ];
    for (mode, holds, missing_orders) in cases {
        fill(&w, "shop", 100_000);
        if let Some(condition) = missing_orders {
            w.run("copy-only").assert_ok();
            w.destination.load(&format!("DELETE FROM orders WHERE {condition}"));
        }
        let mut plans = [(); ROUNDS].map(|()| build(&operator, mode));
        plans.sort_by(|a, b| seconds(a, "built_at").total_cmp(&seconds(b, "built_at")));
        let plan = &plans[ROUNDS / 2];
        let path = format!("/api/v1/plans/{}", plan["id"]);
        reviewer.post(&format!("{path}/approve"), json!({})).assert_status(200);
        let queued = operator.post(&format!("{path}/run"), json!({}));
        let run = operator.wait_for_state(queued.assert_status(201).header("location"), "done");
        assert_eq!(run["progress"]["rows"], plan["rows"]);
        let (built, ran) = (seconds(plan, "built_at"), seconds(&run, "ended_at"));
        println!("| {mode} | {holds} | {} | {built:.2} s | {ran:.2} s | {:.2} |", plan["rows"], built / ran);
    }
}

/// One process builds the plan, and serves its page.
fn memory() {
    let mut w = world("flat");
    w.config["jobs"]["job"]["where"] = json!("1=1");
    fill(&w, "flat", 5_000_000);
    let site = Site::start(&w, &[]);
    let plan = build(&site.api("operator"), "purge");
    println!("{} roots: built in {:.1} s", plan["roots"], seconds(&plan, "built_at"));
    let reviewer = site.session("reviewer");
    for (path, says) in [("/plans/1", "Deletes 5,000,000 rows"), ("/plans/1/roots?key=5000000", "Yes")] {
        let started = Instant::now();
        reviewer.get(path).assert_says(says);
        println!("{path}: {} ms", started.elapsed().as_millis());
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", site.process.id())).unwrap();
    println!(
        "Peak resident memory of `serve`: {}",
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim()
    );
}

/// A workload's job with default settings, on servers that commit durably.
fn world(workload: &str) -> World {
    let redo = if is_mariadb() { "--innodb-log-file-size=512M" } else { "--innodb-redo-log-capacity=512M" };
    let options = [
        "--innodb-buffer-pool-size=1G",
        "--log-bin=binlog",
        "--sync-binlog=1",
        "--innodb-flush-log-at-trx-commit=1",
        redo,
    ];
    let mut w = World::on(Server::start(&options), Server::start(&options));
    let jobs: Value = serde_yaml::from_str(&file(&format!("{workload}.job.yaml"))).unwrap();
    (w.config["jobs"]["job"], w.config["processing"]) = (jobs["jobs"][workload].clone(), json!({}));
    w
}

fn fill(w: &World, workload: &str, roots: usize) {
    let drops: String = w.source.column("SHOW TABLES").iter().map(|table| format!("DROP TABLE {table}; ")).collect();
    let schema = format!("SET sql_log_bin = 0; {drops}{}", file(&format!("{workload}.schema.sql")));
    w.destination.load(&schema);
    w.source.load(&format!(
        "{schema}\nSET @roots = {roots};\n{}\n{}",
        file("numbers.sql"),
        file(&format!("{workload}.data.sql"))
    ));
    w.source.sql(&format!("ANALYZE TABLE {}", w.source.column("SHOW TABLES").join(", ")));
}

fn build(operator: &Client, mode: &str) -> Value {
    let proposed = operator.post("/api/v1/jobs/job/plans", json!({"mode": mode}));
    loop {
        // Seldom, so that the asking takes little from the building.
        std::thread::sleep(Duration::from_secs(1));
        let plan = operator.get(proposed.header("location")).json();
        if plan["state"] != "building" {
            assert!(plan["built_at"].is_string(), "{plan}");
            return plan;
        }
    }
}

fn seconds(resource: &Value, end: &str) -> f64 {
    let at = |field: &str| resource[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    at(end).duration_since(at("created_at")).as_secs_f64()
}

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("{}/benches/workloads/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

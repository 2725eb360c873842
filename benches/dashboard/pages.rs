//! How long each page takes with 10,000 runs and a million batches of history.

use std::time::Instant;

use crate::harness::*;
use crate::{percentile, shop};

const REQUESTS: usize = 60;

/// Run 10,000 is the worst case: it has 200,000 batches and 20,000 roots held back.
const PAGES: &[&str] = &[
    "/",
    "/jobs",
    "/jobs/job",
    "/jobs/job/yaml",
    "/jobs/job/validation",
    "/jobs/job/launch",
    "/jobs/job/unlock",
    "/jobs/job/timeline",
    "/jobs/job/checkpoints",
    "/jobs/job/checkpoints?before=5000",
    "/jobs/job/checkpoints?state=copied",
    "/jobs/job/checkpoints?state=completed&since=2020-01-02&until=2020-01-03",
    "/runs",
    "/runs?before=100",
    "/runs?job=job&state=failed",
    "/runs?mode=restore",
    "/runs/5000",
    "/runs/10000",
    "/runs/10000/checkpoints",
    "/runs/10000/checkpoints?state=dropped",
    "/runs/10000/timeline",
    "/runs/10000/held",
    "/batches/500000",
    "/plans",
    "/locks",
    "/audit-log",
    "/audit-log?actor=nobody",
    "/users",
    "/users/admin",
    "/account",
    "/api/v1/jobs",
    "/api/v1/runs",
];

pub fn measure() {
    let mut w = shop(300);
    for number in 2..=20 {
        w.config["jobs"][format!("job{number}")] = w.config["jobs"]["job"].clone();
    }
    w.run("archive").assert_ok();
    fill_history(&w.destination);
    let site = Site::start(&w, &[]);
    let admin = site.session("admin");
    admin.submit("/jobs/job/validation", &[("mode", "archive")]).assert_status(303);

    let (runs, batches) = (w.destination.count("rowferry_run"), w.destination.count("rowferry_batch"));
    println!("{runs} runs, {batches} batches; {REQUESTS} requests a page\n  median     p95");
    for page in PAGES {
        let time = |_| {
            let started = Instant::now();
            admin.get(page).assert_status(200);
            started.elapsed().as_secs_f64() * 1000.0
        };
        let mut times: Vec<f64> = (0..REQUESTS).map(time).collect();
        println!("{:5.1} ms {:5.1} ms  {page}", percentile(&mut times, 0.5), percentile(&mut times, 0.95));
    }
}

/// Multiplies what a real run has left. Half of the runs are of `job`.
fn fill_history(tracking: &Db) {
    let start = "TIMESTAMP('2020-01-01')";
    tracking.sql(&format!(
        "CREATE TABLE numbers (n INT PRIMARY KEY) SELECT n FROM {};
         CREATE TABLE one_run SELECT * FROM rowferry_run;
         CREATE TABLE one_batch SELECT * FROM rowferry_batch LIMIT 1;
         DELETE FROM rowferry_run; DELETE FROM rowferry_batch;
         INSERT INTO archiver_job (id, job_name, root_table, job_type)
           SELECT n, CONCAT('job', n), 'orders', 'archive' FROM numbers WHERE n BETWEEN 2 AND 20;
         INSERT INTO rowferry_run (id, job_id, pass_id, mode, state, origin, requested_by, job_fingerprint, options,
                                   progress, created_at, started_at, ended_at)
           SELECT n, IF(n % 2, 1 + n DIV 2 % 20, 1), n, mode, IF(n % 97, 'done', 'failed'), origin, requested_by,
             job_fingerprint, options, JSON_SET(progress, '$.batches', IF(n = 10000, 200000, 80)),
             {start} + INTERVAL n * 80 SECOND, {start} + INTERVAL n * 80 SECOND,
             {start} + INTERVAL n * 80 + IF(n = 10000, 200080, 80) SECOND
           FROM numbers, one_run;
         INSERT INTO rowferry_batch (id, job_id, pass_id, run_id, mode, state, first_key, last_key, root_count, row_count,
                                     byte_count, digest, timings, created_at, completed_at, tables, roots)
           SELECT STRAIGHT_JOIN s.id, r.job_id, r.id, r.id, b.mode, 2, s.id * 50, s.id * 50 + 49, root_count, row_count,
             byte_count, digest, timings, {start} + INTERVAL s.id + 80 SECOND, {start} + INTERVAL s.id + 81 SECOND, tables, roots
           FROM one_batch b, (SELECT STRAIGHT_JOIN (high.n - 1) * 10000 + low.n AS id FROM numbers high, numbers low
                              WHERE high.n <= 100 LIMIT 1000000) s, rowferry_run r
           WHERE r.id = LEAST(1 + (s.id - 1) DIV 80, 10000);
         INSERT INTO rowferry_event (job_id, run_id, kind, message)
           SELECT job_id, id, 'started', 'Started a pass' FROM rowferry_run, numbers WHERE n <= 5;
         INSERT INTO rowferry_held (pass_id, run_id, root_key, reason, transient)
           SELECT 10000, 10000, id * 2 + n, 'a row that stays refers to its family', 0 FROM rowferry_run, numbers WHERE n <= 2;
         INSERT INTO rowferry_audit_log (actor, origin, action, subject, detail)
           SELECT 'operator', 'api', 'run.launch', CONCAT('run ', id), '' FROM rowferry_run, numbers WHERE n <= 5;
         ANALYZE TABLE rowferry_run, rowferry_batch, rowferry_event, rowferry_held, rowferry_audit_log",
        numbers(10_000)
    ));
}

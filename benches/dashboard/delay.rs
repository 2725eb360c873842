//! How long a completed batch takes to show in a browser, for a run in another process.

use crate::harness::*;
use crate::{percentile, shop};

const RECORD: &str = "window.seen = [];
    new MutationObserver(() => seen.push([Date.now(), +document.querySelector('#rows').textContent.replaceAll(',', '')]))
        .observe(document.querySelector('[sse-swap=progress]'), {childList: true});";

pub fn measure() {
    let mut w = shop(300);
    // Out of step with the page's own pulse.
    w.config["processing"] = json!({"batch_size": 1, "sleep_seconds": 0.083, "sentinel_file": "hold"});
    let sentinel = w.folder.path().join("hold");
    std::fs::write(&sentinel, "").unwrap();
    let site = Site::start(&w, &[]);
    let browser = site.browser("viewer");
    let run = w.start("archive");
    browser.click("Run 1 of job").wait_for("Throughput").script(RECORD);
    std::fs::remove_file(sentinel).unwrap();
    run.wait().assert_ok();
    browser.wait_for("Archived");

    let seen: Vec<(f64, u64)> = serde_json::from_value(browser.script("return seen")).unwrap();
    let completed = w.destination.sql(
        "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', completed_at) / 1000, SUM(row_count) OVER (ORDER BY id) \
         FROM rowferry_batch",
    );
    let delay = |batch: &Vec<String>| {
        let (at, rows): (f64, u64) = (batch[0].parse().unwrap(), batch[1].parse().unwrap());
        seen.iter().find(|(_, shown)| *shown >= rows).expect("every batch is shown").0 - at
    };
    let mut delays: Vec<f64> = completed.iter().map(delay).collect();
    let [median, p95, most] = [0.5, 0.95, 1.0].map(|share| percentile(&mut delays, share));
    println!(
        "{} batches reached the page after {median:.0} ms (median), {p95:.0} ms (p95), {most:.0} ms (most)",
        delays.len()
    );
}

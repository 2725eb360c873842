//! Measures the dashboard: `cargo bench --bench dashboard -- [pages] [delay] [watchers]`. See docs/performance.md.
//!
//! It runs on the test harness, so `ROWFERRY_TEST_SERVER` chooses the database server.

#[path = "../../tests/it/harness/mod.rs"]
mod harness;

mod delay;
mod pages;
mod watchers;

use harness::{Server, World};

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let all: [(&str, fn()); 3] =
        [("pages", pages::measure), ("delay", delay::measure), ("watchers", watchers::measure)];
    for (_, measure) in all.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|wanted| wanted == name)) {
        measure();
    }
}

/// The harness's shop, on servers with room for its data.
fn shop(orders: usize) -> World {
    let server = || Server::start(&["--innodb-buffer-pool-size=1G"]);
    World::on(server(), server()).with_shop(orders, "RESTRICT")
}

fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

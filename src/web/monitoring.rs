//! What supervisors, load balancers and Prometheus ask. The numbers come from the tracking tables, so every server
//! gives the same ones, and runs in terminals count.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Data;
use itertools::Itertools;

use super::{Access, App, Problem, Route};
use crate::accounts::Role;
use crate::config::Config;
use crate::store::tally::Tally;
use crate::store::{Run, RunState};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", Access::Open, async || "ok\n"),
        Route::get("/readyz", Access::Open, ready),
        Route::get("/metrics", Role::Viewer, metrics),
    ]
}

/// Anyone may ask, so it says no more than yes or no.
async fn ready(app: Data<App>) -> HttpResponse {
    let store = app.store.clone();
    // In a task, so that the query is left to end by itself, and its connection stays fit for the pool.
    let ping = tokio::time::timeout(Duration::from_secs(2), actix_web::rt::spawn(async move { store.ping().await }));
    match ping.await {
        Ok(Ok(Ok(()))) if !app.shutdown.is_cancelled() => HttpResponse::Ok().body("ok\n"),
        _ => HttpResponse::ServiceUnavailable().body("not ready\n"),
    }
}

async fn metrics(app: Data<App>) -> Result<HttpResponse, Problem> {
    let (tallies, unended) = (app.store.tallies().await?, app.store.unended_runs().await?);
    let mut page = Exposition::default();
    page.gauge("build_info", "The release.", [(labels([("version", env!("CARGO_PKG_VERSION"))]), 1.0)]);
    let is_valid = app.config_error().is_none();
    page.gauge(
        "config_valid",
        "0 while a broken edit keeps the last good config in force.",
        [(String::new(), is_valid.into())],
    );
    history(&mut page, &tallies);
    present(&mut page, &app.config(), &unended);
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(page.0))
}

fn history(page: &mut Exposition, tallies: &[Tally]) {
    let by_state = |tally: &Tally| {
        labels([("job_name", &tally.job), ("mode", &tally.mode.to_string()), ("state", &tally.state.to_string())])
    };
    let ended = tallies.iter().filter(|tally| tally.state.has_ended());
    page.counter(
        "runs_total",
        "Runs that have ended.",
        ended.clone().map(|tally| (by_state(tally), tally.runs as f64)),
    );
    let ends = ended.filter_map(|tally| Some((by_state(tally), tally.last_end? as f64)));
    page.gauge("last_run_end_timestamp_seconds", "When the last run ended in that state.", ends);
    let sum = |count: fn(&Tally) -> i64| {
        let counts = tallies
            .iter()
            .map(|tally| (labels([("job_name", &tally.job), ("mode", &tally.mode.to_string())]), count(tally) as f64));
        counts.into_grouping_map().sum().into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
    };
    page.counter("rows_total", "Rows in completed batches.", sum(|tally| tally.rows));
    page.counter("bytes_total", "Bytes of those rows.", sum(|tally| tally.bytes));
    page.counter("batches_total", "Completed batches.", sum(|tally| tally.batches));
}

/// Every job of the config has each series, so that an alert need not tell 0 from absent.
fn present(page: &mut Exposition, config: &Config, unended: &[Run]) {
    let mut per_job = |name, help, value: fn(&Run) -> f64| {
        let total =
            |job: &String| unended.iter().filter(|run| run.job == *job).map(value).fold(0.0, |sum, value| sum + value);
        page.gauge(name, help, config.jobs.keys().map(|job| (labels([("job_name", job)]), total(job))));
    };
    per_job("runs_queued", "Runs in the queue.", |run| (run.state == RunState::Queued).into());
    per_job("runs_running", "Runs at work, or waiting.", |run| {
        (run.state == RunState::Running && !run.is_stale()).into()
    });
    per_job("runs_waiting", "Running runs that start no batch now.", |run| run.waits_for().is_some().into());
    per_job("runs_paused", "Runs that someone has paused.", |run| (run.state == RunState::Paused).into());
    per_job("runs_stale", "Runs that give no sign of life.", |run| run.is_stale().into());
    per_job("run_roots_done", "Roots that the present run has dealt with.", |run| run.progress.roots_done as f64);
    per_job("run_roots", "Roots that it has before it in all, once counted.", |run| {
        run.progress.roots_total.unwrap_or(0) as f64
    });
    per_job("run_roots_held", "Roots that it holds back.", |run| run.progress.roots_held as f64);
    let next = config
        .jobs
        .values()
        .filter_map(|job| Some((labels([("job_name", &job.name)]), job.next_due()?.0.as_second() as f64)));
    page.gauge("next_scheduled_timestamp_seconds", "When the schedule fires next.", next);
}

/// The label is `job_name`, since Prometheus sets `job` itself.
fn labels<const N: usize>(pairs: [(&str, &str); N]) -> String {
    let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{}}}", pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).join(","))
}

/// Prometheus's text format.
#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn counter(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, f64)>) {
        self.family("counter", name, help, series);
    }

    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, f64)>) {
        self.family("gauge", name, help, series);
    }

    fn family(&mut self, kind: &str, name: &str, help: &str, series: impl IntoIterator<Item = (String, f64)>) {
        self.0 += &format!("# HELP rowferry_{name} {help}\n# TYPE rowferry_{name} {kind}\n");
        self.0.extend(series.into_iter().map(|(labels, value)| format!("rowferry_{name}{labels} {value}\n")));
    }
}

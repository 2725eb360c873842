//! Health checks and Prometheus metrics. The metrics come from the tracking tables, so every server reports the same
//! values, and they include runs that were started from a terminal.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::Data;
use itertools::Itertools;

use super::{Access, App, Problem, Route};
use crate::accounts::Role;
use crate::config::Config;
use crate::store::runs::RunTotals;
use crate::store::{Run, RunState};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/healthz", Access::Open, async || "ok\n"),
        Route::get("/readyz", Access::Open, ready),
        Route::get("/metrics", Role::Viewer, metrics),
    ]
}

/// This route needs no sign-in, so it gives no details.
async fn ready(app: Data<App>) -> HttpResponse {
    let store = app.store.clone();
    // The query runs in a task so that a timeout does not cancel it, which would leave its pooled connection unusable.
    let ping = tokio::time::timeout(Duration::from_secs(2), actix_web::rt::spawn(async move { store.ping().await }));
    match ping.await {
        Ok(Ok(Ok(()))) if !app.shutdown.is_cancelled() => HttpResponse::Ok().body("ok\n"),
        _ => HttpResponse::ServiceUnavailable().body("not ready\n"),
    }
}

async fn metrics(app: Data<App>) -> Result<HttpResponse, Problem> {
    let (tallies, unended) = (app.store.runs().totals().await?, app.store.runs().unended().await?);
    let mut page = Exposition::default();
    page.gauge("build_info", "The version of Rowferry.", [(labels([("version", env!("CARGO_PKG_VERSION"))]), 1.0)]);
    let is_valid = app.config_error().is_none();
    page.gauge(
        "config_valid",
        "1 if the config file is valid, and 0 while it has an error and the last valid version is in use.",
        [(String::new(), is_valid.into())],
    );
    add_totals(&mut page, &tallies);
    add_current_state(&mut page, &app.config(), &unended);
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(page.0))
}

fn add_totals(page: &mut Exposition, tallies: &[RunTotals]) {
    let by_state = |tally: &RunTotals| {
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
    let sum = |count: fn(&RunTotals) -> i64| {
        let counts = tallies
            .iter()
            .map(|tally| (labels([("job_name", &tally.job), ("mode", &tally.mode.to_string())]), count(tally) as f64));
        counts.into_grouping_map().sum().into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
    };
    page.counter("rows_total", "Rows in completed batches.", sum(|tally| tally.rows));
    page.counter("bytes_total", "Bytes of the rows in completed batches.", sum(|tally| tally.bytes));
    page.counter("batches_total", "Completed batches.", sum(|tally| tally.batches));
}

/// Every job in the config gets every series, so that alerts do not have to handle a missing one.
fn add_current_state(page: &mut Exposition, config: &Config, unended: &[Run]) {
    let mut per_job = |name, help, value: fn(&Run) -> f64| {
        let total =
            |job: &String| unended.iter().filter(|run| run.job == *job).map(value).fold(0.0, |sum, value| sum + value);
        page.gauge(name, help, config.jobs.keys().map(|job| (labels([("job_name", job)]), total(job))));
    };
    per_job("runs_queued", "Runs in the queue.", |run| (run.state == RunState::Queued).into());
    per_job("runs_running", "Runs that are running, including those that are waiting.", |run| {
        (run.state == RunState::Running && !run.is_stale()).into()
    });
    per_job("runs_waiting", "Runs that are waiting before their next batch.", |run| run.waits_for().is_some().into());
    per_job("runs_paused", "Runs that someone has paused.", |run| (run.state == RunState::Paused).into());
    per_job("runs_stale", "Runs whose heartbeat has stopped.", |run| run.is_stale().into());
    per_job("run_roots_done", "Rows of the job's table that the current run has processed.", |run| {
        run.progress.roots_done as f64
    });
    per_job("run_roots", "Rows of the job's table that the current run has to process, or 0 until counted.", |run| {
        run.progress.roots_total.unwrap_or(0) as f64
    });
    per_job("run_roots_held", "Rows of the job's table that the current run has skipped.", |run| {
        run.progress.roots_held as f64
    });
    let next = config
        .jobs
        .values()
        .filter_map(|job| Some((labels([("job_name", &job.name)]), job.next_due()?.0.as_second() as f64)));
    page.gauge("next_scheduled_timestamp_seconds", "The time of the next scheduled run.", next);
}

/// The label is `job_name`, since Prometheus sets `job` itself.
fn labels<const N: usize>(pairs: [(&str, &str); N]) -> String {
    let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{}}}", pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).join(","))
}

/// Builds a response in Prometheus's text exposition format.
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

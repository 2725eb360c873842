//! Fires each job's schedule: once, however many executors see that it is due.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::reviews::holds_up_its_schedule;
use crate::config::{Config, Job, Mode, Schedule};
use crate::mysql;
use crate::store::admission::{Refusal, RunRequest};
use crate::store::plans::{PlanState, Proposal};
use crate::store::schedules::Firing;
use crate::store::sources::IfSilent;
use crate::store::{Actor, Moment, Origin, Run, RunId, RunOptions, RunState, Store};

/// The hour was chosen because the source is quiet then, so a firing that is later than this is dropped.
const LATEST: SignedDuration = SignedDuration::from_hours(1);
/// Who asks for its runs and plans.
const NAME: &str = "schedule";

#[derive(Default)]
pub struct Schedules {
    /// By the source's address, and the job with its schedule. Until then there is no need to ask the tracking tables.
    next: HashMap<(String, String), Option<Timestamp>>,
}

impl Schedules {
    pub async fn fire_due(&mut self, store: &Store, config: &Config) -> mysql::Result<()> {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("it is the present");
        for (job, schedule) in config.jobs.values().filter_map(|job| Some((job, job.schedule.as_ref()?))) {
            let known = (config.source.endpoint.place(), format!("{}\0{schedule}", job.name));
            if self.next.get(&known).is_none_or(|next| next.is_some_and(|next| next <= now)) {
                let source = store.register_source(config, IfSilent::GoByAddress).await?;
                let id = hex::encode(&Sha256::digest(format!("{}\0{}", known.1, source.source_id))[..16]);
                follow(store, (config, job, schedule), &id, now).await?;
                self.next.insert(known, schedule.next_after(now));
            }
        }
        Ok(())
    }
}

/// However many firings were missed, at most one is made up for.
async fn follow(
    store: &Store,
    (config, job, schedule): (&Config, &Job, &Schedule),
    id: &str,
    now: Timestamp,
) -> mysql::Result<()> {
    let position = store.schedule_position(id, &job.name, Moment(now)).await?;
    let Some(first_due) = schedule.next_after(position.0).filter(|due| *due <= now) else { return Ok(()) };
    let recent = schedule.next_after(position.0.max(now - LATEST)).filter(|due| *due <= now);
    // A window says for itself when the job may work.
    let (outcome, run_id) = match recent.is_some() || job.window.is_some() {
        true => fire(store, (config, job, schedule), format!("schedule:{id}:{}", first_due.as_second())).await?,
        false => ("missed, since no executor was up within an hour of it".to_owned(), None),
    };
    let firing = Firing { fired_at: Moment(recent.unwrap_or(first_due)), outcome, run_id };
    if store.record_firing(id, (position, Moment(now)), &firing).await? {
        match run_id {
            Some(run) => tracing::info!(job = job.name, run, "the schedule {}", firing.outcome),
            None => tracing::warn!(job = job.name, "the firing of {}: {}", firing.fired_at, firing.outcome),
        }
    }
    Ok(())
}

/// Every executor comes to the same `key`, and a request that repeats a key makes no second run.
async fn fire(
    store: &Store,
    (config, job, schedule): (&Config, &Job, &Schedule),
    key: String,
) -> mysql::Result<(String, Option<RunId>)> {
    for run in store.unended_runs().await?.iter().filter(|run| run.job == job.name && !is_abandoned(run)) {
        if store.is_about_source(&run.binding, config).await? && store.run_by_request(&key).await?.is_none() {
            return Ok((format!("skipped, since run {} had not ended", run.id), None));
        }
    }
    match store.admit(config, job, &request(schedule.mode, key.clone())).await {
        Ok(run) => Ok(("queued a run".to_owned(), Some(run))),
        Err(Refusal::Database(error)) if error.is_transient() => Err(error),
        Err(Refusal::NeedsPlan(_)) => Ok((propose(store, (config, job, schedule), key).await?, None)),
        Err(refusal) => Ok((format!("refused: {refusal}"), None)),
    }
}

async fn propose(
    store: &Store,
    (config, job, schedule): (&Config, &Job, &Schedule),
    key: String,
) -> mysql::Result<String> {
    let mut pending = crate::plan::pending(store, config).await?;
    pending.retain(|plan| plan.job == job.name && plan.origin == Origin::Schedule);
    let plan = match pending.iter().find(|plan| plan.mode == schedule.mode && holds_up_its_schedule(plan)) {
        Some(plan) => plan.clone(),
        None => {
            let proposal = Proposal { mode: schedule.mode, force_triggers: false, request_key: Some(key) };
            store.propose(config, job, &proposal, &Actor { name: NAME.to_owned(), origin: Origin::Schedule }).await?
        }
    };
    // Otherwise each firing would leave one open until it expires, and they would use up the plans that a job may have.
    for earlier in pending.into_iter().filter(|earlier| earlier.id < plan.id && earlier.state == PlanState::InReview) {
        store.refresh_plan(earlier, None, Some(&format!("the schedule has replaced it with plan {}", plan.id))).await?;
    }
    Ok(format!("plan {} runs once it is approved", plan.id))
}

pub fn request(mode: Mode, key: String) -> RunRequest {
    let (origin, requested_by, options) = (Origin::Schedule, NAME.to_owned(), RunOptions::default());
    RunRequest { mode, origin, requested_by, options, plan_id: None, request_key: Some(key) }
}

/// Nobody will resume a terminal's run, so one whose process is dead must not keep the schedule from firing.
fn is_abandoned(run: &Run) -> bool {
    run.origin == Origin::Terminal && (run.is_stale() || run.state == RunState::Queued)
}

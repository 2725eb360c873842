//! Triggers each job's schedule exactly once per due time, however many executors see that it is due.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::reviews::blocks_schedule;
use super::schedule_request::{REQUESTER, request};
use crate::config::{Config, Job, Schedule};
use crate::error::Refusal;
use crate::source::{self, IfUnreachable};
use crate::store::plans::{PlanState, Proposal};
use crate::store::runs::ScheduleTrigger;
use crate::store::{Actor, Origin, Run, RunId, RunState, Store, UtcTime};
use crate::{mysql, plan};

/// A scheduled run that is later than this is not started, because its time was chosen for when the source is quiet.
const MAX_LATENESS: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub struct Schedules {
    /// The next due time, keyed by the source's address and by the job with its schedule. The tracking tables need not
    /// be queried before that time.
    next: HashMap<(String, String), Option<Timestamp>>,
}

impl Schedules {
    pub async fn fire_due(&mut self, store: &Store, config: &Config) -> mysql::Result<()> {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("it is the present");
        for (job, schedule) in config.jobs.values().filter_map(|job| Some((job, job.schedule.as_ref()?))) {
            let cache_key = (config.source.endpoint.location(), format!("{}\0{schedule}", job.name));
            if self.next.get(&cache_key).is_none_or(|next| next.is_some_and(|next| next <= now)) {
                let source = source::register(store, config, IfUnreachable::AssumeLastSeen).await?;
                let id = hex::encode(&Sha256::digest(format!("{}\0{}", cache_key.1, source.source_id))[..16]);
                fire_if_due(store, config, job, schedule, &id, now).await?;
                self.next.insert(cache_key, schedule.next_after(now));
            }
        }
        Ok(())
    }
}

/// Triggers a schedule if it is due, and records the outcome. However many due times were missed, it makes up for at
/// most one.
async fn fire_if_due(
    store: &Store,
    config: &Config,
    job: &Job,
    schedule: &Schedule,
    id: &str,
    now: Timestamp,
) -> mysql::Result<()> {
    let handled_until = store.schedules().handled_until(id, &job.name, UtcTime(now)).await?;
    let Some(first_due) = schedule.next_after(handled_until.0).filter(|due| *due <= now) else { return Ok(()) };
    let recent = schedule.next_after(handled_until.0.max(now - MAX_LATENESS)).filter(|due| *due <= now);
    // A job with a window may be queued late, because the window restricts when it works.
    let (outcome, run_id) = match recent.is_some() || job.window.is_some() {
        true => fire(store, config, job, schedule, format!("schedule:{id}:{}", first_due.as_second())).await?,
        false => ("missed because no executor was running within an hour of the scheduled time".to_owned(), None),
    };
    let trigger = ScheduleTrigger { fired_at: UtcTime(recent.unwrap_or(first_due)), outcome, run_id };
    if store.schedules().record_trigger(id, handled_until..UtcTime(now), &trigger).await? {
        match run_id {
            Some(run) => tracing::info!(job = job.name, run = run.0, "the schedule {}", trigger.outcome),
            None => tracing::warn!(job = job.name, "the run scheduled for {}: {}", trigger.fired_at, trigger.outcome),
        }
    }
    Ok(())
}

/// Queues a run or proposes a plan, and returns the outcome. Every executor computes the same `key`, and a request that
/// repeats a key does not create a second run.
async fn fire(
    store: &Store,
    config: &Config,
    job: &Job,
    schedule: &Schedule,
    key: String,
) -> mysql::Result<(String, Option<RunId>)> {
    for run in store.runs().unended().await?.iter().filter(|run| run.job == job.name && !is_abandoned(run)) {
        if source::matches(store, config, &run.binding).await? && store.runs().by_request(&key).await?.is_none() {
            return Ok((format!("skipped because run {} had not ended", run.id), None));
        }
    }
    match plan::admit(store, config, job, &request(schedule.mode, key.clone())).await {
        Ok(run) => Ok(("queued a run".to_owned(), Some(run))),
        Err(Refusal::Database(error)) if error.is_transient() => Err(error),
        Err(Refusal::NeedsPlan(_)) => Ok((propose(store, config, job, schedule, key).await?, None)),
        Err(refusal) => Ok((format!("refused: {refusal}"), None)),
    }
}

async fn propose(store: &Store, config: &Config, job: &Job, schedule: &Schedule, key: String) -> mysql::Result<String> {
    let mut pending = plan::pending(store, config).await?;
    pending.retain(|plan| plan.job == job.name && plan.origin == Origin::Schedule);
    let plan = match pending.iter().find(|plan| plan.mode == schedule.mode && blocks_schedule(plan)) {
        Some(plan) => plan.clone(),
        None => {
            let proposal = Proposal { mode: schedule.mode, force_triggers: false, request_key: Some(key) };
            plan::propose(
                store,
                config,
                job,
                &proposal,
                &Actor { name: REQUESTER.to_owned(), origin: Origin::Schedule },
            )
            .await?
        }
    };
    // Otherwise each scheduled run would leave a plan open until it expires, and the job would reach its limit of open
    // plans.
    for earlier in pending.into_iter().filter(|earlier| earlier.id < plan.id && earlier.state == PlanState::InReview) {
        plan::mark_stale(store, earlier, &format!("the schedule has replaced this plan with plan {}", plan.id)).await?;
    }
    Ok(format!("plan {} will run once it is approved", plan.id))
}

/// Whether a run from a terminal has lost its process. No executor resumes such a run, so it must not block the
/// schedule.
fn is_abandoned(run: &Run) -> bool {
    run.origin == Origin::Terminal && (run.is_stale() || run.state == RunState::Queued)
}

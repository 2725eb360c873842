use crate::accounts::digest;
use crate::config::{Config, Job, Mode};
use crate::plan;
use crate::store::PlanId;
use crate::store::runs::RunRequest;
use crate::store::{RestoreSelection, Run, RunOptions};
use crate::web::{App, Authentication, Problem};

pub struct Launch<'a> {
    pub mode: Mode,
    pub options: RunOptions,
    pub plan_id: Option<PlanId>,
    /// The idempotency key. Without one, a request counts as a repeat of an identical one whose run has not ended.
    pub key: Option<&'a str>,
}

pub struct Launched {
    pub run: Run,
    /// Whether an earlier request created the run.
    pub is_repeat: bool,
}

/// Queues a run for an executor.
pub async fn launch(
    app: &App,
    auth: &Authentication,
    config: &Config,
    job: &Job,
    launch: Launch<'_>,
) -> Result<Launched, Problem> {
    let Launch { mode, options, plan_id, key } = launch;
    if mode == Mode::Restore && options.restore.is_none() {
        return Err(Problem::invalid(
            "a restore needs keys or a run, so it cannot be started here. Choose archive, copy-only or purge",
        ));
    }
    // The lock makes a duplicate request find the first one's run. Across servers, the request key does the same.
    let _guard = app.launching.lock().await;
    let newest = app.store.runs().latest(&job.name).await?;
    // This is read second, so that a duplicate request's run that appears as `newest` also appears here.
    let busy = app.store.runs().active_or_queued(&job.name).await?;

    let actor = auth.actor();
    let dedup_scope = key.map_or_else(|| format!("after {:?}", newest.map(|run| run.id)), |key| format!("key {key}"));
    let request = serde_json::json!([
        actor.name,
        job.name,
        config.source.endpoint.location(),
        mode,
        options,
        plan_id,
        dedup_scope
    ]);
    let request_key = digest(&request.to_string());
    if let Some(run) = app.store.runs().by_request(&request_key).await? {
        return Ok(Launched { run, is_repeat: true });
    }
    if let Some(run) = busy {
        let is_identical =
            (&run.requested_by, run.mode, &*run.options, run.plan_id) == (&actor.name, mode, &options, plan_id);
        if key.is_none() && is_identical && run.binding.is_at(&config.source.endpoint) {
            return Ok(Launched { run, is_repeat: true });
        }
        let (id, state) = (run.id, run.state);
        return Err(Problem::conflict(format!(
            "run {id} of {} is {state}. Wait for it to finish, or stop it",
            job.name
        )));
    }

    let detail = describe(job, mode, &options) + &plan_id.map(|id| format!(", under plan {id}")).unwrap_or_default();
    let (origin, requested_by, request_key) = (actor.origin, actor.name.clone(), Some(request_key));
    let request = RunRequest { mode, origin, requested_by, options, plan_id, request_key };
    let id = plan::admit(&app.store, config, job, &request).await?;
    app.store.audit_log().add(&actor, "run.launch", &format!("run {id}"), &detail).await?;
    Ok(Launched { run: app.run(id).await?, is_repeat: false })
}

fn describe(job: &Job, mode: Mode, options: &RunOptions) -> String {
    let selection = match &options.restore {
        Some(RestoreSelection::Keys(keys)) => format!(": keys {} of {}", keys.join("; "), job.root_table),
        Some(RestoreSelection::Run(run)) => format!(": the rows that run {run} archived"),
        _ => String::new(),
    };
    let triggers = if options.force_triggers { ", with triggers allowed" } else { "" };
    let changed = if options.accept_changed { ", including rows that have changed in the archive" } else { "" };
    format!("{mode} of {}{selection}{triggers}{changed}", job.name)
}

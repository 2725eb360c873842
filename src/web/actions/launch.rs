use crate::accounts::digest;
use crate::config::{Config, Job, Mode};
use crate::store::admission::RunRequest;
use crate::store::{RestoreSelection, Run, RunOptions};
use crate::web::{App, Problem, Visitor};

pub struct Launch<'a> {
    pub mode: Mode,
    pub options: RunOptions,
    pub plan_id: Option<i64>,
    /// The same in a request that is sent again. Without one, a request repeats any like it whose run has not ended.
    pub key: Option<&'a str>,
}

pub struct Launched {
    pub run: Run,
    /// An earlier request made the run.
    pub is_repeat: bool,
}

/// Queues a run for an executor.
pub async fn launch(
    app: &App,
    visitor: &Visitor,
    config: &Config,
    job: &Job,
    launch: Launch<'_>,
) -> Result<Launched, Problem> {
    let Launch { mode, options, plan_id, key } = launch;
    if mode == Mode::Restore && options.restore.is_none() {
        return Err(Problem::invalid("a restore has to say what it takes: choose archive, copy-only or purge"));
    }
    // One at a time, so that a twin request finds the first one's run. Between servers, the request key does that.
    let _turn = app.launching.lock().await;
    let newest = app.store.latest_run(&job.name).await?;
    // Read after the newest run, so that a twin request's run is seen here if it was seen there.
    let busy = app.store.busy_run(&job.name).await?;

    let actor = visitor.actor();
    let occasion = key.map_or_else(|| format!("after {:?}", newest.map(|run| run.id)), |key| format!("key {key}"));
    let request =
        serde_json::json!([actor.name, job.name, config.source.endpoint.place(), mode, options, plan_id, occasion]);
    let request_key = digest(&request.to_string());
    if let Some(run) = app.store.run_by_request(&request_key).await? {
        return Ok(Launched { run, is_repeat: true });
    }
    if let Some(run) = busy {
        let is_alike =
            (&run.requested_by, run.mode, &*run.options, run.plan_id) == (&actor.name, mode, &options, plan_id);
        if key.is_none() && is_alike && run.binding.is_at(&config.source.endpoint) {
            return Ok(Launched { run, is_repeat: true });
        }
        let (id, state) = (run.id, run.state);
        return Err(Problem::conflict(format!("run {id} of {} is {state}: wait for its end, or stop it", job.name)));
    }

    let detail = describe(job, mode, &options) + &plan_id.map(|id| format!(", under plan {id}")).unwrap_or_default();
    let (origin, requested_by, request_key) = (actor.origin, actor.name.clone(), Some(request_key));
    let request = RunRequest { mode, origin, requested_by, options, plan_id, request_key };
    let id = app.store.admit(config, job, &request).await?;
    app.store.log_action(&actor, "run.launch", &format!("run {id}"), &detail).await?;
    Ok(Launched { run: app.run(id).await?, is_repeat: false })
}

fn describe(job: &Job, mode: Mode, options: &RunOptions) -> String {
    let takes = match &options.restore {
        Some(RestoreSelection::Keys(keys)) => format!(": the roots {}", keys.join("; ")),
        Some(RestoreSelection::Run(run)) => format!(": what run {run} archived"),
        _ => String::new(),
    };
    let triggers = if options.force_triggers { ", despite triggers" } else { "" };
    let changed = if options.accept_changed { ", with rows that have changed in the archive" } else { "" };
    format!("{mode} of {}{takes}{triggers}{changed}", job.name)
}

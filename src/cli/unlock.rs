use super::confirm::confirm;
use super::{Exit, Failure, Globals, Outcome, print_error, running, user};
use crate::config::{Config, Job};
use crate::engine;
use crate::store::Store;
use crate::store::locks::{self, Holder};

/// Show who holds a job's lock, and clear it by ending that run's connections
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let job = globals.job(&config)?;
    let ask = async |holder: &Holder| {
        if holder.run.as_ref().is_some_and(|run| !run.is_stale()) {
            print_error("That run seems to be alive. Ending it loses no row, but it will have to be started again.");
        }
        if args.yes { Ok(()) } else { confirm("End its connections and clear the lock?").await }
    };
    let cleared = clear(&config, job, ask).await?;
    globals.report(&serde_json::json!({ "job": job.name, "cleared": cleared }), || match cleared {
        Some(_) => format!("The lock is cleared. Run job {} again to continue.", job.name),
        None => format!("Job {} is not locked.", job.name),
    })
}

/// Gives the holder whose lock it cleared, if there was one and `ask` agreed.
pub async fn clear(config: &Config, job: &Job, ask: impl AsyncFnOnce(&Holder) -> Outcome) -> Outcome<Option<Holder>> {
    let store = Store::new(config);
    let cleared = async {
        let Some(holder) = locks::holder(&store, config, job).await? else { return Ok(None) };
        if holder.job_to_unlock() != Some(&job.name) {
            return Err(running::failure(engine::Failure::Locked(Some(Box::new(holder)))));
        }
        print_error(format_args!("The {holder}."));
        ask(&holder).await?;
        let actor = user::actor();
        let by = format!("{} in a terminal", actor.name);
        locks::clear(&store, config, job, &holder, &by).await.map_err(|error| {
            Failure::new(
                Exit::Locked,
                format!("the lock could not be cleared: {error}. Use the account that the run used."),
            )
        })?;
        // The holder may be a Rowferry with other tracking tables, while this config has none yet.
        if store.open_existing().await? {
            store.log_action(&actor, "lock.clear", &format!("job {}", job.name), &format!("the {holder}")).await?;
        }
        Ok(Some(holder))
    };
    let cleared = cleared.await;
    store.close().await;
    cleared
}

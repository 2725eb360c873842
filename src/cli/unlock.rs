use super::confirm::confirm;
use super::{Failure, Globals, Outcome, print_error, user};
use crate::config::{Config, Job};
use crate::error;
use crate::exit_code::ExitCode;
use crate::locks::{self, LockHolder};
use crate::store::Store;

/// Show who holds a job's lock, and clear the lock by killing that run's database connections
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let job = globals.job(&config)?;
    let ask = async |holder: &LockHolder| {
        if holder.run.as_ref().is_some_and(|run| !run.is_stale()) {
            print_error(
                "That run appears to be still running. Killing its connections loses no rows, but you will have to \
                 start it again.",
            );
        }
        if args.yes { Ok(()) } else { confirm("Kill its connections and clear the lock?").await }
    };
    let cleared = clear(&config, job, ask).await?;
    globals.report(&serde_json::json!({ "job": job.name, "cleared": cleared }), || match cleared {
        Some(_) => format!("The lock was cleared. Run job {} again to resume.", job.name),
        None => format!("Job {} is not locked.", job.name),
    })
}

/// Clears the job's lock if someone holds it and `ask` agrees. Returns the previous holder.
pub async fn clear(
    config: &Config,
    job: &Job,
    ask: impl AsyncFnOnce(&LockHolder) -> Outcome,
) -> Outcome<Option<LockHolder>> {
    let store = Store::new(config);
    let cleared = async {
        let Some(holder) = locks::holder(&store, config, job).await? else { return Ok(None) };
        if holder.job_to_unlock() != Some(&job.name) {
            return Err(error::Failure::Locked(Some(Box::new(holder))).into());
        }
        print_error(format_args!("The {holder}."));
        ask(&holder).await?;
        let actor = user::actor();
        let by = format!("{} in a terminal", actor.name);
        locks::clear(&store, config, job, &holder, &by).await.map_err(|error| {
            Failure::new(
                ExitCode::Locked,
                format!(
                    "the lock could not be cleared: {error}. Connect with the same database account as the run that \
                     holds it."
                ),
            )
        })?;
        // This config may have no tracking tables yet, if the holder is a Rowferry that uses different ones.
        if store.migrate_existing().await? {
            store.audit_log().add(&actor, "lock.clear", &format!("job {}", job.name), &format!("the {holder}")).await?;
        }
        Ok(Some(holder))
    };
    let cleared = cleared.await;
    store.close().await;
    cleared
}

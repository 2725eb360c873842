use std::time::Duration;

use anyhow::Context;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::signals::stop_on_signal;
use super::{Failure, Globals, Outcome, print};
use crate::accounts::{self, Accounts};
use crate::config::{Config, Job, WatchedConfig};
use crate::executor;
use crate::exit_code::ExitCode;
use crate::mysql::Secret;
use crate::plan;
use crate::store::{Origin, Store};
use crate::web::Dashboard;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Serve the dashboard and the API, and execute queued and scheduled runs
#[derive(clap::Args, Default)]
pub struct Args {
    /// Override server.listen in the config
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Serve only the dashboard and the API, and leave queued and scheduled runs to other processes
    #[arg(long)]
    pub no_executor: bool,
    /// Only execute queued and scheduled runs, without listening on a port
    #[arg(long, conflicts_with = "no_executor")]
    pub executor_only: bool,
    /// In the demo, every visitor is signed in, and can switch between accounts that are named after the roles.
    #[arg(skip)]
    pub is_demo: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    serve(globals, globals.watch()?, args).await
}

/// Serves until the process receives Ctrl-C or SIGTERM.
pub async fn serve(globals: &Globals, config: WatchedConfig, args: Args) -> Outcome {
    let shutdown = stop_on_signal("shutting down")?;
    let (is_up, when_up) = oneshot::channel();
    let front = async {
        // If this future fails, the guard requests a shutdown, so the executor's runs still stop between batches.
        let _stop = shutdown.drop_guard_ref();
        match args.executor_only {
            true => wait_without_dashboard(&config.current(), is_up, &shutdown).await,
            false => serve_dashboard(config.clone(), &args, is_up, &shutdown).await,
        }
    };
    // A process that cannot listen on its port, or cannot open the tracking tables, must not start any run.
    let back = async {
        if when_up.await.is_ok() && !args.no_executor {
            executor::serve(config.clone(), job_logger(globals.clone()), shutdown.clone()).await;
        }
    };
    tokio::join!(front, back).0
}

fn job_logger(globals: Globals) -> executor::JobLogger {
    Box::new(move |config: &Config, job: &Job| {
        let own = (job.logging != config.logging).then(|| globals.logger(&job.logging))?;
        own.inspect_err(|error| {
            tracing::error!(
                job = job.name,
                "the job's logging settings cannot be used, so the top-level ones are used instead: {error:#}"
            )
        })
        .ok()
    })
}

async fn wait_without_dashboard(config: &Config, is_up: oneshot::Sender<()>, shutdown: &CancellationToken) -> Outcome {
    let store = Store::new(config);
    let migrated = store.install().await;
    store.close().await;
    if let Some(error) = migrated.err().filter(|error| !error.is_transient()) {
        return Err(no_tracking_tables(config, error));
    }
    is_up.send(()).ok();
    print(format_args!(
        "Executor: processing the run queue in {} on {}",
        config.tracking.database, config.destination.endpoint
    ))?;
    shutdown.cancelled().await;
    Ok(())
}

fn no_tracking_tables(config: &Config, error: impl std::fmt::Display) -> Failure {
    Failure::new(ExitCode::Failure, format!("cannot open the tracking tables in {}: {error}", config.tracking.database))
}

/// Prints the dashboard's address, and serves it until the shutdown.
async fn serve_dashboard(
    config: WatchedConfig,
    args: &Args,
    is_up: oneshot::Sender<()>,
    shutdown: &CancellationToken,
) -> Outcome {
    let at_start = config.current();
    let listen = args.listen.as_deref().unwrap_or(&at_start.server.listen);
    let dashboard = Dashboard::bind(config.clone(), listen, args.is_demo, shutdown.clone())
        .with_context(|| format!("cannot listen on {listen} (choose another HOST:PORT with --listen)"))?;
    let url = at_start.server.public_url.clone().unwrap_or_else(|| format!("http://{}", dashboard.address()));

    let store = Store::new(&at_start);
    let mut prepared = prepare(&store, &at_start, args.is_demo).await;
    if let Err(error) = &prepared {
        if !is_transient(error) {
            return Err(no_tracking_tables(&at_start, error));
        }
        tracing::warn!("waiting for the tracking tables: {error}");
    }
    is_up.send(()).ok();
    print(format_args!("Dashboard: http://{}", dashboard.address()))?;

    // The dashboard is served while the destination is down, and its pages say so.
    let first_start = async {
        while prepared.as_ref().is_err_and(is_transient) {
            tokio::time::sleep(RETRY_AFTER).await;
            prepared = prepare(&store, &at_start, args.is_demo).await;
        }
        match prepared? {
            Some(link) => print(format_args!(
                "Create the first admin with this one-time link: {url}/setup?token={}",
                link.expose()
            )),
            None => Ok(()),
        }
    };
    let first_start = async { shutdown.run_until_cancelled(first_start).await.unwrap_or(Ok(())) };
    tokio::try_join!(first_start, async { Ok(dashboard.serve().await?) })?;
    store.close().await;
    Ok(())
}

/// Creates or upgrades the tracking tables. If there is no admin yet, returns the secret of a setup link.
async fn prepare(store: &Store, config: &Config, is_demo: bool) -> Result<Option<Secret>, accounts::Error> {
    store.install().await?;
    store.open_accounts().await?;
    plan::record_rules(store, config, Origin::Dashboard).await?;
    let accounts = Accounts::new(store.clone());
    if is_demo {
        accounts.add_demo_users().await?;
    }
    accounts.setup_link().await
}

fn is_transient(error: &accounts::Error) -> bool {
    matches!(error, accounts::Error::Database(error) if error.is_transient())
}

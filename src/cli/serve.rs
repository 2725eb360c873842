use std::time::Duration;

use anyhow::Context;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::signals::stop_on_signal;
use super::{Exit, Failure, Globals, Outcome, print};
use crate::accounts::{self, Accounts};
use crate::config::{Config, Job, Watched};
use crate::executor;
use crate::mysql::Secret;
use crate::store::{Origin, Store};
use crate::web::Dashboard;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Serve the dashboard and the API, and work on queued and scheduled runs
#[derive(clap::Args, Default)]
pub struct Args {
    /// Override server.listen
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Leave queued and scheduled runs to other processes
    #[arg(long)]
    pub no_executor: bool,
    /// Work on runs, and listen on no port
    #[arg(long, conflicts_with = "no_executor")]
    pub executor_only: bool,
    /// Whoever opens a page is signed in, and may switch between accounts that are named after the roles.
    #[arg(skip)]
    pub is_demo: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    serve(globals, globals.watch()?, args).await
}

/// Until Ctrl-C or SIGTERM.
pub async fn serve(globals: &Globals, config: Watched, args: Args) -> Outcome {
    let shutdown = stop_on_signal("shutting down")?;
    let (is_up, when_up) = oneshot::channel();
    let front = async {
        // If it fails, the executor's runs still end at a batch boundary.
        let _stop = shutdown.drop_guard_ref();
        match args.executor_only {
            true => wait_without_dashboard(&config.current(), is_up, &shutdown).await,
            false => serve_dashboard(config.clone(), &args, is_up, &shutdown).await,
        }
    };
    // A process that cannot listen, or cannot open the tracking tables, starts no run.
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
        own.inspect_err(|error| tracing::error!(job = job.name, "the site's logging is used instead: {error:#}")).ok()
    })
}

async fn wait_without_dashboard(site: &Config, is_up: oneshot::Sender<()>, shutdown: &CancellationToken) -> Outcome {
    let store = Store::new(site);
    let migrated = store.install().await;
    store.close().await;
    if let Some(error) = migrated.err().filter(|error| !error.is_transient()) {
        return Err(no_tracking_tables(site, error));
    }
    is_up.send(()).ok();
    print(format_args!("Executor: at work on the queue in {} on {}", site.job_schema, site.destination.endpoint))?;
    shutdown.cancelled().await;
    Ok(())
}

fn no_tracking_tables(site: &Config, error: impl std::fmt::Display) -> Failure {
    Failure::new(Exit::Failure, format!("cannot open the tracking tables in {}: {error}", site.job_schema))
}

/// Prints the dashboard's address, and serves it until the shutdown.
async fn serve_dashboard(
    config: Watched,
    args: &Args,
    is_up: oneshot::Sender<()>,
    shutdown: &CancellationToken,
) -> Outcome {
    let site = config.current();
    let listen = args.listen.as_deref().unwrap_or(&site.server.listen);
    let dashboard = Dashboard::bind(config.clone(), listen, args.is_demo, shutdown.clone())
        .with_context(|| format!("cannot listen on {listen} (choose another HOST:PORT with --listen)"))?;
    let url = site.server.public_url.clone().unwrap_or_else(|| format!("http://{}", dashboard.address()));

    let store = Store::new(&site);
    let mut prepared = prepare(&store, &site, args.is_demo).await;
    if let Err(error) = &prepared {
        if !is_transient(error) {
            return Err(no_tracking_tables(&site, error));
        }
        tracing::warn!("waiting for the tracking tables: {error}");
    }
    is_up.send(()).ok();
    print(format_args!("Dashboard: http://{}", dashboard.address()))?;

    // Until the destination is up, the pages say that it is down.
    let first_start = async {
        while prepared.as_ref().is_err_and(is_transient) {
            tokio::time::sleep(RETRY_AFTER).await;
            prepared = prepare(&store, &site, args.is_demo).await;
        }
        match prepared? {
            Some(link) => print(format_args!("Create the first admin, once: {url}/setup?token={}", link.expose())),
            None => Ok(()),
        }
    };
    let first_start = async { shutdown.run_until_cancelled(first_start).await.unwrap_or(Ok(())) };
    tokio::try_join!(first_start, async { Ok(dashboard.serve().await?) })?;
    store.close().await;
    Ok(())
}

/// Makes the tracking tables ready, and gives the secret of a setup link if there is no admin yet.
async fn prepare(store: &Store, site: &Config, is_demo: bool) -> Result<Option<Secret>, accounts::Error> {
    store.install().await?;
    store.open_accounts().await?;
    store.record_rules(site, Origin::Dashboard).await?;
    let accounts = Accounts::new(store.clone());
    if is_demo {
        accounts.add_demo_users().await?;
    }
    accounts.setup_link().await
}

fn is_transient(error: &accounts::Error) -> bool {
    matches!(error, accounts::Error::Database(error) if error.is_transient())
}

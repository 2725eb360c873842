use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Globals, Outcome, print};
use crate::accounts::{self, Accounts};
use crate::config::Watched;
use crate::mysql::Secret;
use crate::store::Store;
use crate::web::Dashboard;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// Serve the dashboard and the API
#[derive(clap::Args, Default)]
pub struct Args {
    /// Override server.listen
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Whoever opens a page is signed in, and may switch between accounts that are named after the roles.
    #[arg(skip)]
    pub is_demo: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    serve(globals.watch()?, args, shutdown_on_signal()?).await
}

/// Prints the dashboard's address, and serves it until the shutdown.
pub async fn serve(config: Watched, args: Args, shutdown: CancellationToken) -> Outcome {
    let site = config.current();
    let listen = args.listen.as_deref().unwrap_or(&site.server.listen);
    let dashboard = Dashboard::bind(config.clone(), listen, args.is_demo, shutdown.clone())
        .with_context(|| format!("cannot listen on {listen} (choose another HOST:PORT with --listen)"))?;
    let url = site.server.public_url.clone().unwrap_or_else(|| format!("http://{}", dashboard.address()));

    let store = Store::new(&site);
    let mut prepared = prepare(&store, args.is_demo).await;
    if let Err(error) = &prepared {
        if !is_transient(error) {
            return Err(anyhow::anyhow!("cannot open the tracking tables in {}: {error}", site.job_schema).into());
        }
        tracing::warn!("waiting for the tracking tables: {error}");
    }
    print(format_args!("Dashboard: http://{}", dashboard.address()))?;

    // Until the destination is up, the pages say that it is down.
    let first_start = async {
        while prepared.as_ref().is_err_and(is_transient) {
            tokio::time::sleep(RETRY_AFTER).await;
            prepared = prepare(&store, args.is_demo).await;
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
async fn prepare(store: &Store, is_demo: bool) -> Result<Option<Secret>, accounts::Error> {
    store.migrate().await?;
    let accounts = Accounts::new(store.clone());
    if is_demo {
        accounts.add_demo_users().await?;
    }
    accounts.setup_link().await
}

fn is_transient(error: &accounts::Error) -> bool {
    matches!(error, accounts::Error::Database(error) if error.is_transient())
}

/// Cancelled by Ctrl-C or SIGTERM.
pub fn shutdown_on_signal() -> Outcome<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        trigger.cancel();
    });
    Ok(shutdown)
}

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Problem;
use super::live_topics::Topics;
use super::source_health::SourceHealth;
use crate::accounts::Accounts;
use crate::config::{self, Config, WatchedConfig};
use crate::store::{Run, RunId, Store};

/// How many requests may read the source at once, and how long another request waits for a free slot.
const MAX_SOURCE_READERS: usize = 2;
const SOURCE_READER_TIMEOUT: Duration = Duration::from_secs(20);

/// The state that all handlers share. They receive it as `Data<App>`.
pub struct App {
    pub store: Store,
    pub accounts: Accounts,
    /// In the demo, anyone who opens a page is signed in automatically, and may switch between the accounts.
    pub is_demo: bool,
    pub shutdown: CancellationToken,
    pub topics: Topics,
    /// Serializes requests that start a run or propose a plan, so that duplicates can be detected.
    pub launching: Mutex<()>,
    config: WatchedConfig,
    source_health: Arc<SourceHealth>,
    source_readers: Semaphore,
}

impl App {
    pub fn new(config: WatchedConfig, is_demo: bool, shutdown: CancellationToken) -> Self {
        // The web server has its own pool: a connection belongs to the thread that opened it, and the server's threads
        // end with the server.
        let store = Store::new(&config.current());
        let (accounts, source_readers) = (Accounts::new(store.clone()), Semaphore::new(MAX_SOURCE_READERS));
        Self {
            store,
            accounts,
            is_demo,
            shutdown,
            topics: Topics::default(),
            source_health: Arc::default(),
            launching: Mutex::default(),
            config,
            source_readers,
        }
    }

    pub fn of(request: &HttpRequest) -> &Data<Self> {
        request.app_data::<Data<Self>>().expect("the server registers it")
    }

    /// The current config. A handler should call this once, so that it sees one version throughout.
    pub fn config(&self) -> Arc<Config> {
        self.config.current()
    }

    pub fn config_error(&self) -> Option<config::Error> {
        self.config.error()
    }

    /// Why the source could not be reached at the latest check.
    pub fn source_error(&self) -> Option<String> {
        self.source_health.latest_error(&self.config)
    }

    pub fn public_url(&self) -> Option<String> {
        self.config().server.public_url.clone()
    }

    pub async fn run(&self, id: RunId) -> Result<Run, Problem> {
        self.store.runs().get(id).await?.ok_or_else(|| Problem::not_found(format!("there is no run {id}")))
    }

    /// Runs work that reads the production database. Only a few run at once, so that open pages cannot overload it.
    pub fn read_source<T>(
        &self,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> impl Future<Output = Result<T, Problem>> {
        // The engine's futures are large, and a copy in each caller would fill a server thread's stack.
        self.with_reader_permit(Box::pin(work))
    }

    async fn with_reader_permit<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        let waited = async {
            let Ok(_permit) = tokio::time::timeout(SOURCE_READER_TIMEOUT, self.source_readers.acquire()).await else {
                let message =
                    format!("{MAX_SOURCE_READERS} other requests are already reading the source. Try again shortly");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
            };
            work.await
        };
        let outcome = self.shutdown.run_until_cancelled(waited).await;
        outcome.unwrap_or_else(|| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")))
    }
}

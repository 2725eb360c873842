use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Problem;
use super::live::Topics;
use super::source_health::SourceHealth;
use crate::accounts::Accounts;
use crate::config::{self, Config, Watched};
use crate::store::{Run, RunId, Store};

/// How many previews and validations may read the source at once, and how long another waits for its turn.
const SOURCE_READERS: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// What every handler can reach, as `Data<App>`.
pub struct App {
    pub store: Store,
    pub accounts: Accounts,
    /// Whoever opens a page is signed in, and may switch between the accounts.
    pub is_demo: bool,
    pub shutdown: CancellationToken,
    pub topics: Topics,
    pub source_health: SourceHealth,
    pub launching: Mutex<()>,
    config: Watched,
    source_readers: Semaphore,
}

impl App {
    pub fn new(config: Watched, is_demo: bool, shutdown: CancellationToken) -> Self {
        // A pool of its own: a connection belongs to the thread that opened it, and these threads end with the server.
        let store = Store::new(&config.current());
        let (accounts, source_readers) = (Accounts::new(store.clone()), Semaphore::new(SOURCE_READERS));
        Self {
            store,
            accounts,
            is_demo,
            shutdown,
            topics: Topics::default(),
            source_health: SourceHealth::default(),
            launching: Mutex::default(),
            config,
            source_readers,
        }
    }

    pub fn of(request: &HttpRequest) -> &Data<Self> {
        request.app_data::<Data<Self>>().expect("the server registers it")
    }

    /// The config in force. A handler takes it once, so that it sees one version throughout.
    pub fn config(&self) -> Arc<Config> {
        self.config.current()
    }

    pub fn config_error(&self) -> Option<config::Error> {
        self.config.error()
    }

    pub fn public_url(&self) -> Option<String> {
        self.config().server.public_url.clone()
    }

    pub async fn run(&self, id: RunId) -> Result<Run, Problem> {
        self.store.run(id).await?.ok_or_else(|| Problem::not_found(format!("there is no run {id}")))
    }

    /// Does work that reads the production database, a few at a time, so that open pages cannot load it down.
    pub fn read_source<T>(
        &self,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> impl Future<Output = Result<T, Problem>> {
        // The engine's futures are large, and a copy in each caller's frame would fill a server thread's stack.
        self.in_turn(Box::pin(work))
    }

    async fn in_turn<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        let waited = async {
            let Ok(_turn) = tokio::time::timeout(LONGEST_WAIT, self.source_readers.acquire()).await else {
                let message = format!("{SOURCE_READERS} other requests are reading the source: try again shortly");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
            };
            work.await
        };
        let outcome = self.shutdown.run_until_cancelled(waited).await;
        outcome.unwrap_or_else(|| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")))
    }
}

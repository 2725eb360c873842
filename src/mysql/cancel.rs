//! Kills a running statement. The server would otherwise keep running it after its client has disconnected.

use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use sqlx::Connection as _;

use super::{Endpoint, Result, execute, query_one, with_timeout};

const TIMEOUT: Duration = Duration::from_secs(3);

static KILL_THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Kills one connection from another. It finds the connection through a named lock, because after a restart or a
/// failover the same connection id belongs to a different client.
pub struct Cancellation {
    endpoint: Endpoint,
    lock: String,
}

impl Cancellation {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.with_database(""), lock: format!("'rowferry:scan:{:032x}'", rand::random::<u128>()) }
    }

    /// The statement that a connection runs to make itself the target of this cancellation.
    pub fn register_sql(&self) -> String {
        format!("DO GET_LOCK({}, 0)", self.lock)
    }

    /// Sends the KILL from its own thread, so that a destructor can call this while the runtime is shutting down.
    pub fn start(self) {
        let work = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
            if let Err(error) = runtime.block_on(with_timeout(TIMEOUT, self.kill())) {
                tracing::debug!("could not cancel a running statement: {error}");
            }
            runtime.shutdown_background();
        };
        if let Ok(mut threads) = KILL_THREADS.lock() {
            threads.retain(|thread| !thread.is_finished());
            threads.extend(std::thread::Builder::new().spawn(work));
        }
    }

    async fn kill(&self) -> Result<()> {
        let mut connection = self.endpoint.connect().await?;
        let holder = query_one(&mut connection, format!("SELECT IS_USED_LOCK({})", self.lock)).await?;
        if let Ok(id) = holder.parse::<u64>(0) {
            execute(&mut connection, format!("KILL {id}")).await?;
        }
        Ok(connection.close().await?)
    }
}

/// Waits until every KILL has been sent. Call it before the process exits.
pub fn finish_cancellations() {
    let threads = KILL_THREADS.lock().map(|mut threads| std::mem::take(&mut *threads)).unwrap_or_default();
    threads.into_iter().for_each(|thread| drop(thread.join()));
}

//! A server goes on with a statement after its client has gone. This ends such a statement.

use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use sqlx::Connection as _;

use super::{Endpoint, Result, execute, query_one, within};

const TIMEOUT: Duration = Duration::from_secs(3);

static UNDER_WAY: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// A way to end one connection from another. It knows the connection by a named lock, since an id means another
/// connection after a restart or a failover.
pub struct Cancellation {
    endpoint: Endpoint,
    lock: String,
}

impl Cancellation {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.with_database(""), lock: format!("'rowferry:scan:{:032x}'", rand::random::<u128>()) }
    }

    /// The statement by which a connection becomes the one to end.
    pub fn enrol(&self) -> String {
        format!("DO GET_LOCK({}, 0)", self.lock)
    }

    /// It works on a thread of its own, so that it can be called from a destructor while the runtime shuts down.
    pub fn start(self) {
        let work = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
            if let Err(error) = runtime.block_on(within(TIMEOUT, self.kill())) {
                tracing::debug!("a statement was not cancelled: {error}");
            }
            runtime.shutdown_background();
        };
        if let Ok(mut threads) = UNDER_WAY.lock() {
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

/// Call it before the process exits.
pub fn finish_cancellations() {
    let threads = UNDER_WAY.lock().map(|mut threads| std::mem::take(&mut *threads)).unwrap_or_default();
    threads.into_iter().for_each(|thread| drop(thread.join()));
}

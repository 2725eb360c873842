//! The server ends a deadlock by rolling one transaction back, and expects its client to send it again.

use std::time::Duration;

use super::Error;

const DEADLOCK: u16 = 1213;
const MAX_ATTEMPTS: u32 = 5;

/// An error that may be the server's report of a deadlock.
pub trait MaybeDeadlock {
    fn is_deadlock(&self) -> bool;
}

impl MaybeDeadlock for Error {
    fn is_deadlock(&self) -> bool {
        self.number == Some(DEADLOCK)
    }
}

/// Repeats work that loses a deadlock. The work must be one statement or transaction, or else be safe to repeat.
pub async fn retry_deadlocks<T, E: MaybeDeadlock>(mut work: impl AsyncFnMut() -> Result<T, E>) -> Result<T, E> {
    for attempt in 1..MAX_ATTEMPTS {
        match work().await {
            // The pause is random, so that two clients do not meet again at once.
            Err(error) if error.is_deadlock() => {
                tokio::time::sleep(Duration::from_millis(rand::random_range(0..10)) * attempt).await;
            }
            outcome => return outcome,
        }
    }
    work().await
}

use std::io::{self, BufRead, Write};

use super::{Exit, Failure, Outcome};

/// Asks on standard error, and fails unless the answer is yes.
pub async fn confirm(question: &str) -> Outcome {
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lock().lines().next().transpose()).await??;
    match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(()),
        Some(_) => Err(Failure::new(Exit::Failure, "the answer was not yes, so nothing has changed")),
        None => {
            Err(Failure::new(Exit::Usage, "there is nobody to answer, so nothing has changed: in a script, pass --yes"))
        }
    }
}

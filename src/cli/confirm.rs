use std::io::{self, BufRead, Write};

use super::{Failure, Outcome};
use crate::exit_code::ExitCode;

/// Asks on standard error, and fails unless the answer is yes.
pub async fn confirm(question: &str) -> Outcome {
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lock().lines().next().transpose()).await??;
    match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(()),
        Some(_) => {
            Err(Failure::new(ExitCode::Failure, "cancelled because the answer was not yes. Nothing was changed"))
        }
        None => Err(Failure::new(
            ExitCode::Usage,
            "no confirmation could be read from standard input, so nothing was changed. In a script, use --yes",
        )),
    }
}

//! Shows the progress of a run: a progress bar on a terminal, and a periodic line if `--progress` was given.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

use super::summary::{root_table, rows_of};
use super::{BARS, print, print_error};
use crate::engine::run::{Control, Status};
use crate::store::Delay;

pub async fn show<T>(control: &Control, lines_every: Option<Duration>, json: bool, work: impl Future<Output = T>) -> T {
    let bar = BARS.add(ProgressBar::no_length());
    let drawing = async {
        let style = |template| ProgressStyle::with_template(template).expect("it is valid").progress_chars("━╸ ");
        let (measured, unmeasured) = (style("{percent:>3}% {bar:24} {msg}"), style("{spinner} {msg}"));
        loop {
            let status = control.status.borrow().clone();
            bar.set_style(if status.progress.roots_total.is_some() { measured.clone() } else { unmeasured.clone() });
            bar.update(|state| {
                state.set_len(status.progress.roots_total.unwrap_or(0).max(status.progress.roots_done));
                state.set_pos(status.progress.roots_done);
            });
            // The reason for waiting goes on its own line, so that a narrow terminal can wrap it.
            bar.set_message(line(&status, "\n"));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let printing = async {
        let Some(interval) = lines_every else { return std::future::pending().await };
        loop {
            tokio::time::sleep(interval).await;
            let text = format!("Progress: {}", line(&control.status.borrow(), " · "));
            if json { print_error(text) } else { drop(print(text)) }
        }
    };
    let value = tokio::select! { value = work => value, never = drawing => never, never = printing => never };
    bar.finish_and_clear();
    value
}

fn line(Status { progress, delay }: &Status, before_reason: &str) -> String {
    let is_waiting = matches!(delay, Some(Delay::Waiting(_)));
    let mut parts = vec![format!("{} rows", HumanCount(progress.rows))];
    if progress.batches > 0 && !is_waiting {
        parts.push(format!("{} rows/s", HumanCount(progress.rows_per_second.round() as u64)));
        parts.extend(
            progress.seconds_left.map(|seconds| format!("{} left", HumanDuration(Duration::from_secs(seconds)))),
        );
    }
    if progress.roots_held > 0 {
        parts.push(format!("{} skipped", rows_of(progress.roots_held, root_table(progress))));
    }
    let label = if is_waiting { "waiting: " } else { "" };
    parts.join(" · ") + &delay.as_ref().map_or(String::new(), |reason| format!("{before_reason}{label}{reason}"))
}

//! Shows a run as it goes: a bar on a terminal, and a line now and then where `--progress` asks for it.

use std::time::Duration;

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

use super::{BARS, print, print_error};
use crate::engine::{Control, Status};
use crate::store::Run;
use crate::wording::with_noun;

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
            // The reason gets a line of its own, which a narrow terminal wraps.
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

fn line(Status { progress, waiting }: &Status, before_reason: &str) -> String {
    let is_held = waiting.as_ref().is_some_and(|reason| !reason.starts_with(Run::SLOWED));
    let mut parts = vec![format!("{} rows", HumanCount(progress.rows))];
    if progress.batches > 0 && !is_held {
        parts.push(format!("{} rows/s", HumanCount(progress.rows_per_second.round() as u64)));
        parts.extend(
            progress.seconds_left.map(|seconds| format!("{} left", HumanDuration(Duration::from_secs(seconds)))),
        );
    }
    if progress.roots_held > 0 {
        parts.push(format!("{} held back", with_noun(progress.roots_held, "root")));
    }
    let label = if is_held { "waiting: " } else { "" };
    parts.join(" · ") + &waiting.as_ref().map_or(String::new(), |reason| format!("{before_reason}{label}{reason}"))
}

//! What a run has done, per table.

use super::Exit;
use super::table::{columns, number};
use crate::config::Mode;
use crate::engine::Outcome;
use crate::store::{Progress, RunState, TableProgress};
use crate::wording::with_noun;

pub fn of_outcome(outcome: &Outcome) -> String {
    let Outcome { run, job, mode, state, progress, held, .. } = outcome;
    let exit = Exit::from_repr(outcome.exit_code);
    let end = match state {
        _ if exit == Some(Exit::Incomplete) => "is incomplete",
        RunState::Done => "is done",
        _ => &state.to_string(),
    };
    let mut parts = vec![format!("Run {run} of {job} {end}: {}", totals(*mode, progress))];
    parts.extend(tables(*mode, progress));
    parts.extend(progress.notes.iter().map(ToString::to_string));
    if progress.roots_held > 0 {
        let listed = held.iter().map(|root| format!("\n  {}: {}", root.root_key, root.reason));
        let rest = progress.roots_held.saturating_sub(held.len() as u64);
        let rest = (rest > 0).then(|| format!("\n  and {} more, listed in the table rowferry_held", number(rest)));
        let count = with_noun(progress.roots_held, "root");
        let next = match mode {
            Mode::Restore => ", and not restored",
            _ => ", and left in the source for a later run",
        };
        parts.push(format!("{count} held back{next}:{}", listed.chain(rest).collect::<String>()));
    }
    parts.extend(outcome.reason.clone().filter(|_| matches!(exit, Some(Exit::Stopped | Exit::Incomplete))));
    parts.join("\n\n")
}

pub fn totals(mode: Mode, progress: &Progress) -> String {
    let verb = mode.done().to_lowercase();
    if progress.rows == 0 {
        return format!("no rows {verb}.");
    }
    let seconds = progress.elapsed_ms.max(1) as f64 / 1000.0;
    format!(
        "{} of {} {verb} in {seconds:.1} s ({} rows/s).",
        with_noun(progress.rows, "row"),
        with_noun(progress.roots_moved, "root"),
        number((progress.rows as f64 / seconds) as u64),
    )
}

pub fn tables(mode: Mode, progress: &Progress) -> Option<String> {
    type Count = fn(&TableProgress) -> u64;
    let all: [(&str, bool, Count); 4] = [
        ("copied", mode.copies(), |table| table.copied),
        ("already there", progress.tables.iter().any(|table| table.found > 0), |table| table.found),
        ("verified", mode.copies(), |table| table.verified),
        ("deleted", mode.deletes(), |table| table.deleted),
    ];
    let shown = || all.iter().filter(|(_, shown, _)| *shown);
    let header: Vec<&str> = ["table"].into_iter().chain(shown().map(|(name, ..)| *name)).collect();
    let row = |table: &TableProgress| {
        [table.table.clone()].into_iter().chain(shown().map(|(.., count)| number(count(table)))).collect()
    };
    (progress.rows > 0).then(|| columns(&header, progress.tables.iter().map(row), 1))
}

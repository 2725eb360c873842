//! The summary of a run: its totals, and its row counts for each table.

use super::table::{columns, number};
use crate::config::Mode;
use crate::engine::run::Outcome;
use crate::exit_code::ExitCode;
use crate::store::{Progress, RunState, TableProgress};
use crate::wording::pluralize;

pub fn of_outcome(outcome: &Outcome) -> String {
    let Outcome { run, job, mode, state, progress, held, .. } = outcome;
    let exit = outcome.exit_code;
    let end = match state {
        _ if exit == ExitCode::Incomplete => "is incomplete",
        RunState::Done => "is done",
        _ => &state.to_string(),
    };
    let mut parts = vec![format!("Run {run} of {job} {end}: {}", totals(*mode, progress))];
    parts.extend(tables(*mode, progress));
    parts.extend(progress.notes.iter().map(ToString::to_string));
    if progress.roots_held > 0 {
        let listed = held.iter().map(|root| format!("\n  {}: {}", root.root_key, root.reason));
        let rest = progress.roots_held.saturating_sub(held.len() as u64);
        let rest = (rest > 0)
            .then(|| format!("\n  and {} more, which are listed in the tracking table rowferry_held", number(rest)));
        let count = rows_of(progress.roots_held, root_table(progress));
        let next = match mode {
            Mode::Restore => "are not restored",
            _ => "stay in the source for a later run",
        };
        parts.push(format!("Skipped {count}. Skipped rows {next}:{}", listed.chain(rest).collect::<String>()));
    }
    parts.extend(outcome.reason.clone().filter(|_| matches!(exit, ExitCode::Stopped | ExitCode::Incomplete)));
    parts.join("\n\n")
}

pub fn totals(mode: Mode, progress: &Progress) -> String {
    let verb = mode.past_tense().to_lowercase();
    if progress.rows == 0 {
        return format!("{verb} no rows.");
    }
    let seconds = progress.elapsed_ms.max(1) as f64 / 1000.0;
    format!(
        "{verb} {} in {seconds:.1} s, at {} rows/s.",
        rows_with_related(progress.roots_moved, root_table(progress), progress.rows),
        number((progress.rows as f64 / seconds) as u64),
    )
}

pub fn tables(mode: Mode, progress: &Progress) -> Option<String> {
    type Count = fn(&TableProgress) -> u64;
    let (copied, deleted) = match mode {
        Mode::Restore => ("restored", "removed from archive"),
        _ => ("copied", "deleted"),
    };
    let all: [(&str, bool, Count); 4] = [
        (copied, mode.copies(), |table| table.copied),
        ("already there", progress.tables.iter().any(|table| table.found > 0), |table| table.found),
        ("verified", mode.copies(), |table| table.verified),
        (deleted, mode.deletes(), |table| table.deleted),
    ];
    let shown = || all.iter().filter(|(_, shown, _)| *shown);
    let header: Vec<&str> = ["table"].into_iter().chain(shown().map(|(name, ..)| *name)).collect();
    let row = |table: &TableProgress| {
        [table.table.clone()].into_iter().chain(shown().map(|(.., count)| number(count(table)))).collect()
    };
    (progress.rows > 0).then(|| columns(&header, progress.tables.iter().map(row), 1))
}

/// Counts rows of a table, as in `20 rows of orders`. Without a name, it is "the job's table".
pub fn rows_of(count: u64, table: Option<&str>) -> String {
    format!("{} of {}", pluralize(count, "row"), table.unwrap_or("the job's table"))
}

/// Returns the name of a run's root table, which is the first table in copy order.
pub fn root_table(progress: &Progress) -> Option<&str> {
    progress.tables.first().map(|first| first.table.as_str())
}

/// Describes the size of a run, as in `20 rows of orders (140 rows including related rows)`.
pub fn rows_with_related(roots: u64, table: Option<&str>, total: u64) -> String {
    let own = rows_of(roots, table);
    if total == roots { own } else { format!("{own} ({} including related rows)", pluralize(total, "row")) }
}

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use strum::IntoEnumIterator;

/// What the trials are meant to bring about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Count {
    Updates,
    Deletes,
    Kills,
    Cuts,
    /// Runs that left rows on both sides.
    Recoveries,
    /// Each was followed by the remedy in its message.
    Conflicts,
    ArchivedRows,
    SuccessorsAtTheSameAddress,
    AdoptedSources,
    /// Copies by `copy-only` that moved to a versions table, because the row had changed.
    ChangedCopies,
    /// The same, because the row was deleted or had another parent.
    GoneCopies,
    RowsRestoredMidway,
    KilledRestores,
    CutRestores,
    /// Trials in which the last restore had to make the source equal to the mirror.
    ExactRestores,
    AddedColumns,
    DroppedValuesKept,
    CascadesRefused,
}

#[derive(Default)]
pub struct Tally(BTreeMap<Count, usize>);

impl Tally {
    pub fn add(&mut self, count: Count, number: usize) {
        *self.0.entry(count).or_default() += number;
    }

    pub fn get(&self, count: Count) -> usize {
        self.0.get(&count).copied().unwrap_or(0)
    }

    pub fn never_seen(&self) -> Vec<Count> {
        Count::iter().filter(|&count| self.get(count) == 0).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Count::iter().map(|count| format!("{count:?} {}", self.get(count))).join(", "))
    }
}

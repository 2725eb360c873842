//! Restores, which are cut and killed like any other run.

use itertools::Itertools;
use rand::Rng;

use super::checks::Version;
use super::faults::Writers;
use super::tally::Count;
use super::trial::Trial;
use crate::harness::*;

impl Trial<'_> {
    pub fn restore_some(&mut self, abandoned: bool) {
        let before = self.departed();
        let roots = self.departed_roots().into_iter().filter(|_| self.rng.random_bool(0.6)).collect_vec();
        // A doubtful copy would come back with its family, and the source could no longer be held to the mirror.
        if roots.is_empty() || self.has_doubtful_family() {
            return;
        }
        // A root that refers to another one in the archive has to wait for it.
        let links = self.links_in_archive();
        let is_free = |n: &&usize| !links.iter().any(|(child, _)| *child == (0, **n));
        let free = roots.iter().filter(is_free).map(|&n| (0, n)).collect_vec();

        // Once the application has changed a row that a killed restore left on both sides, neither is a copy.
        self.is_in_doubt |= abandoned;
        let outcome = self.restore(&roots, abandoned);
        assert!(matches!(outcome.code, None | Some(0 | 7)), "{outcome}");
        let after = self.departed();
        if !self.is_in_doubt {
            assert!(free.iter().all(|root| !after.contains(root)), "not all of {free:?} are back: {outcome}");
        }
        self.tally.add(Count::RowsRestoredMidway, (&before - &after).len());
        self.assert_nothing_lost_or_split();
    }

    /// Asks for every root that has left the source, and so for none that has only a copy in the archive.
    pub fn restore_everything(&mut self) {
        let (roots, is_doubtful, archived) =
            (self.departed_roots(), self.has_doubtful_family(), self.w.rows(&self.w.destination));
        if roots.is_empty() {
            return;
        }
        let outcome = self.restore(&roots, false);
        let (truth, source) = (self.w.rows(&self.mirror.db), self.w.rows(&self.w.source));
        if is_doubtful {
            assert!(matches!(outcome.code, Some(0 | 7)), "{outcome}");
            assert_eq!(&(&truth - &source) - &self.w.rows(&self.w.destination), Rows::new(), "rows are LOST");
            assert_eq!(&(&source - &truth) - &archived, Rows::new(), "the restore has made rows up");
            let back = self.edits_in(&self.w.source);
            self.must_keep.retain(|row| self.dropped_values.contains(row) || !back.contains(&(row.row, row.edits)));
        } else {
            assert_eq!(&source - &truth, Rows::new(), "deleted rows have come back: {outcome}");
            assert_eq!(&truth - &source, Rows::new(), "rows have not come back: {outcome}");
            if outcome.code == Some(7) && outcome.output().contains("moved aside for newer rows") {
                // Rowferry cannot know that the rows which a conflict moved aside were only outdated copies.
                assert!(!self.in_versions_tables("_rowferry_reason = 'conflict'").is_empty(), "{outcome}");
            } else if !outcome.output().contains("No row in the archive matches") {
                // A restore may be killed after it has finished, and the next one then finds nothing to do.
                outcome.assert_ok();
            }
            self.tally.add(Count::ExactRestores, 1);
        }
        self.assert_versions_kept();
        let restored = self.in_versions_tables("_rowferry_reason = 'restored'");
        self.tally.add(Count::DroppedValuesKept, restored.iter().filter(|row| self.has_dropped_value(row)).count());
    }

    fn restore(&mut self, roots: &[usize], abandoned: bool) -> Outcome {
        // A row that goes back needs no version, unless it has a value for which the source has no column.
        let (current, departed) = (self.edits_in(&self.mirror.db), self.departed());
        self.must_keep.retain(|version| !current.contains(&(version.row, version.edits)));
        let with_values = self.archived().into_iter().filter(|row| self.has_dropped_value(row));
        self.dropped_values.extend(with_values.filter(|version| departed.contains(&version.row)).collect_vec());
        self.must_keep.extend(self.dropped_values.iter().cloned());

        let condition = format!("n IN ({})", roots.iter().join(", "));
        let command = ["restore", "--yes", "--where", &condition];
        let outcome = self.disturbed_run(&command, if abandoned { Writers::Busy } else { Writers::Quiet });
        if outcome.code.is_some() || abandoned {
            return outcome;
        }
        if !self.is_in_doubt {
            self.assert_nothing_lost_or_split();
        }
        self.run(&command)
    }

    fn departed_roots(&self) -> Vec<usize> {
        self.departed().into_iter().filter(|(at, _)| *at == 0).map(|(_, n)| n).collect()
    }

    fn has_dropped_value(&self, version: &Version) -> bool {
        self.lost_column == Some(version.row.0) && version.values[0] != "NULL"
    }
}

//! The rules of recovery. They need no server. "Recovery" in `docs/architecture.md` has the same table.

use crate::archive::CopyState;
use crate::config::Mode;

/// What is known of the batch's delete, apart from what the rows on the two servers show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeleteStatus {
    /// This process never sent its COMMIT.
    NotCommitted,
    /// The delete may have committed on the server that is currently the source.
    Unknown,
    /// The batch ran on a different server, where the same keys may have belonged to different rows.
    OtherServer,
}

/// What the two servers show of one row that the batch recorded as copied.
#[derive(Debug, Clone, Copy)]
pub struct RowState {
    pub is_in_source: bool,
    /// A copy whose row is not in the source counts as different.
    pub copy: CopyState,
    /// Whether the batch wrote the copy, as opposed to finding an existing one.
    pub was_written: bool,
    /// Whether a later batch has deleted a row because it found this copy.
    pub is_relied_on: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowAction {
    /// The copy may be all that is left of the row. It is kept, and the batch's record lists the row as moved.
    KeepAsMoved,
    /// The row is removed from the batch's record. If it is still selected, it is treated like a row that was never
    /// copied.
    Forget,
    /// The copy is the batch's own. The row is deleted without being copied again or, if it is no longer selected,
    /// the copy is removed.
    Reuse,
    /// The copy is the batch's own, and out of date. It is removed, and the row is copied again if it is still
    /// selected.
    Replace,
    /// The application deleted the row after it was copied, so the copy is kept as an older version.
    MoveToVersions,
    /// The row was verified, and is now on neither server. The run stops.
    ReportLost,
}

/// Whether the batch can continue as if it had only copied its rows. Otherwise it is closed, and no copy is changed.
/// `all_roots_remain` means that every root is in the source, or was moved from there by a later batch.
pub fn can_resume(
    mode: Mode,
    status: DeleteStatus,
    all_roots_remain: bool,
    mut rows: impl Iterator<Item = RowState>,
) -> bool {
    // A restore commits its rows before its record, so it can never be sure that it wrote a row that is in the source.
    mode == Mode::Archive
        && match status {
            DeleteStatus::NotCommitted => true,
            // Applications reuse keys, so finding all the keys does not show that these are the same rows.
            DeleteStatus::Unknown => {
                all_roots_remain && rows.any(|row| row.copy == CopyState::Identical && !row.is_relied_on)
            }
            DeleteStatus::OtherServer => false,
        }
}

/// `resumes` is the result of [`can_resume`].
pub fn decide(mode: Mode, resumes: bool, row: RowState) -> RowAction {
    let is_own = row.was_written && !row.is_relied_on;
    match (resumes, row.is_in_source, row.copy) {
        (_, false, CopyState::Missing) if mode == Mode::Archive => RowAction::ReportLost,
        (_, _, CopyState::Missing) | (false, _, CopyState::Identical) => RowAction::Forget,
        (false, _, CopyState::Different) => RowAction::KeepAsMoved,
        (true, ..) if !is_own => RowAction::Forget,
        (true, _, CopyState::Identical) => RowAction::Reuse,
        (true, true, CopyState::Different) => RowAction::Replace,
        (true, false, CopyState::Different) => RowAction::MoveToVersions,
    }
}

#[cfg(test)]
mod tests {
    use super::CopyState::*;
    use super::RowAction::*;
    use super::*;

    const RESUMES: bool = true;
    const CLOSED: bool = false;

    fn in_source(copy: CopyState) -> RowState {
        RowState { is_in_source: true, copy, was_written: true, is_relied_on: false }
    }

    fn gone(copy: CopyState) -> RowState {
        RowState { is_in_source: false, ..in_source(copy) }
    }

    #[test]
    fn a_row_on_neither_server_stops_the_run() {
        assert_eq!([RESUMES, CLOSED].map(|resumes| decide(Mode::Archive, resumes, gone(Missing))), [ReportLost; 2]);
    }

    #[test]
    fn a_restored_row_that_the_application_has_deleted_since_is_not_lost() {
        assert_eq!(decide(Mode::Restore, CLOSED, gone(Missing)), Forget);
    }

    #[test]
    fn a_row_without_a_copy_is_copied_again() {
        assert_eq!([RESUMES, CLOSED].map(|resumes| decide(Mode::Archive, resumes, in_source(Missing))), [Forget; 2]);
    }

    #[test]
    fn a_row_that_is_only_in_the_archive_has_moved() {
        assert_eq!(decide(Mode::Archive, CLOSED, gone(Different)), KeepAsMoved);
    }

    #[test]
    fn a_copy_stays_if_the_source_may_have_reused_its_key() {
        assert_eq!(decide(Mode::Archive, CLOSED, in_source(Different)), KeepAsMoved);
    }

    #[test]
    fn a_closed_batch_does_not_claim_a_row_that_is_still_in_the_source() {
        assert_eq!(decide(Mode::Archive, CLOSED, in_source(Identical)), Forget);
    }

    #[test]
    fn an_own_identical_copy_is_reused() {
        assert_eq!(decide(Mode::Archive, RESUMES, in_source(Identical)), Reuse);
    }

    #[test]
    fn an_own_outdated_copy_is_replaced() {
        assert_eq!(decide(Mode::Archive, RESUMES, in_source(Different)), Replace);
    }

    #[test]
    fn an_own_copy_of_a_row_that_the_application_deleted_becomes_a_version() {
        assert_eq!(decide(Mode::Archive, RESUMES, gone(Different)), MoveToVersions);
    }

    #[test]
    fn a_copy_that_was_found_or_is_relied_on_is_never_touched() {
        for row in [in_source(Identical), in_source(Different), gone(Different)] {
            assert_eq!(decide(Mode::Archive, RESUMES, RowState { was_written: false, ..row }), Forget);
            assert_eq!(decide(Mode::Archive, RESUMES, RowState { is_relied_on: true, ..row }), Forget);
        }
    }

    #[test]
    fn a_batch_resumes_only_if_its_delete_cannot_have_committed() {
        let resumes =
            |mode, status, all_roots_remain, row| can_resume(mode, status, all_roots_remain, [row].into_iter());
        let same = in_source(Identical);
        assert!(resumes(Mode::Archive, DeleteStatus::NotCommitted, false, gone(Different)));
        assert!(resumes(Mode::Archive, DeleteStatus::Unknown, true, same));
        assert!(!resumes(Mode::Archive, DeleteStatus::Unknown, false, same));
        assert!(!resumes(Mode::Archive, DeleteStatus::Unknown, true, in_source(Different)));
        assert!(!resumes(Mode::Archive, DeleteStatus::Unknown, true, RowState { is_relied_on: true, ..same }));
        assert!(!resumes(Mode::Archive, DeleteStatus::OtherServer, true, same));
        assert!(!resumes(Mode::Restore, DeleteStatus::NotCommitted, true, same));
    }
}

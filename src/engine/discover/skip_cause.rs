//! Why a root is skipped, and the reason that users see next to its key, which also says what to do about it.

use crate::graph::ROOT;
use crate::tables::{ResolvedJob, Step};

/// What to do about a cycle of references in the source.
pub const BREAK_THE_CYCLE: &str = "Have the application break the cycle, or exclude the row in the job's filter";

#[derive(Clone, Copy)]
pub enum SkipCause<'a> {
    /// A row that is not being moved refers to this one, through a relation with `action: block`.
    Blocked(&'a Step),
    /// In a restore, the row refers to a parent that stays in the archive.
    ParentArchived(&'a Step),
    /// The row is in a cycle of references, or is an ancestor of a row that is.
    Cycle(&'a Step),
    /// A check refused the row. This is the index of the refusal, which has its own reason.
    Refused(usize),
}

/// The remedy says what `action: move` does in this mode, because it makes the job delete more rows.
pub fn blocked_reason(resolved: &ResolvedJob, step: &Step) -> String {
    let (child, relation) = (&resolved.graph.tables[step.edge.child].name, resolved.graph.describe(&step.edge));
    let (moved, remedy) = match (resolved.mode.copies(), resolved.mode.deletes()) {
        (true, true) => {
            ("archived", "To archive and delete the referring rows too, set `action: move` and run `rowferry prepare`")
        }
        (false, _) => ("deleted", "To delete the referring rows too, set `action: move`"),
        (true, false) => (
            "copied",
            "To copy the referring rows too, set `action: move` and run `rowferry prepare`, but then archive and purge \
             also delete them",
        ),
    };
    format!(
        "a row of {child} that is not being {moved} refers to it or to one of its related rows ({relation}), and that \
         relation has `action: block`. If this is intended, do nothing. {remedy}"
    )
}

pub fn parent_archived_reason(resolved: &ResolvedJob, step: &Step) -> String {
    let (parent, relation) = (&resolved.graph.tables[step.edge.parent].name, resolved.graph.describe(&step.edge));
    let needed = match step.edge.parent {
        ROOT => "that row".to_owned(),
        _ => format!("the row of {} to which that row belongs", resolved.root().name()),
    };
    format!(
        "it or one of its related rows refers to a row of {parent} that is still in the archive ({relation}). \
         Restore {needed}, either first or in the same restore"
    )
}

pub fn cycle_reason(resolved: &ResolvedJob, step: &Step, remedy: &str) -> String {
    format!(
        "it or one of its related rows is in a cycle of references ({}), so no row of the cycle can be processed \
         first. {remedy}",
        resolved.graph.describe(&step.edge)
    )
}

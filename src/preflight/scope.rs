use crate::config::Mode;

/// The kind of run that a job is checked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    pub mode: Mode,
    /// Allows triggers on the source's tables to fire and, in a restore, DELETE triggers on the archive's tables.
    pub force_triggers: bool,
    /// Leaves out the checks that `--skip-validate-preflight` skips.
    pub only_required: bool,
}

impl Scope {
    /// Runs every check for this mode, and allows no triggers.
    pub fn full(mode: Mode) -> Self {
        Self { mode, force_triggers: false, only_required: false }
    }
}

//! How a command or a run ended. A run's exit code is stored with it, whichever interface started it.

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, sqlx::Type, schemars::JsonSchema)]
#[serde(into = "u8")]
#[schemars(inline)]
#[repr(i8)]
pub enum ExitCode {
    Done = 0,
    Failure = 1,
    /// The command line or the config is wrong.
    Usage = 2,
    /// A check failed, or an approval is missing.
    Check = 3,
    Locked = 4,
    /// A verification failed, or the archive has a different row with the same key.
    Verification = 5,
    /// The run was stopped before its end.
    Stopped = 6,
    /// A restore finished, but did not restore everything that was asked for.
    Incomplete = 7,
}

impl From<ExitCode> for u8 {
    fn from(code: ExitCode) -> Self {
        code as Self
    }
}

impl std::fmt::Display for ExitCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        u8::from(*self).fmt(f)
    }
}

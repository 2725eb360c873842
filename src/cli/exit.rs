use std::process::ExitCode;

use super::print_error;
use crate::config;

pub const HELP: &str = "Exit codes: 0 done, 1 other failure, 2 bad usage or config, 3 failed check or missing approval, \
    4 locked, 5 failed verification or conflict, 6 stopped before the end, \
    7 a restore left something that was asked for.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Exit {
    Failure = 1,
    /// Bad usage or config.
    Usage = 2,
    /// A failed check or a missing approval.
    Check = 3,
    Locked = 4,
    /// A failed verification or a conflict.
    Verification = 5,
    /// Stopped before the end.
    Stopped = 6,
    /// A restore finished, and left something that was asked for.
    Incomplete = 7,
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// How a command ends when it is not done. `?` makes one of any error: exit code 2 for the config's, else 1.
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    error: Option<anyhow::Error>,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, error: Some(anyhow::Error::msg(message.into())) }
    }

    /// For a command whose report has said why.
    pub fn reported(exit: Exit) -> Self {
        Self { exit, error: None }
    }

    pub(super) fn report(self) -> ExitCode {
        if let Some(error) = self.error {
            print_error(format_args!("error: {error:#}"));
        }
        ExitCode::from(self.exit as u8)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { exit: if error.is::<config::Error>() { Exit::Usage } else { Exit::Failure }, error: Some(error) }
    }
}

use crate::config;
use crate::exit_code::ExitCode;

pub const HELP: &str = "\
Exit codes:
  0  Success
  1  A failure that is not listed below
  2  The command line or the config is invalid
  3  A check failed, or an approval is missing
  4  The job or its table is locked by another run
  5  Verification failed, or a row conflicts with an existing one
  6  The run was stopped before it finished
  7  A restore finished, but did not restore everything that was requested";

pub type Outcome<T = ()> = Result<T, Failure>;

/// The exit code and message of a command that did not succeed. `?` converts any error into one, with the exit code of a
/// failed run, 2 for a config error, and 1 for any other.
#[derive(Debug)]
pub struct Failure {
    pub exit: ExitCode,
    /// `None` if the command's report has said why.
    pub error: Option<anyhow::Error>,
}

impl Failure {
    pub fn new(exit: ExitCode, message: impl Into<String>) -> Self {
        Self { exit, error: Some(anyhow::Error::msg(message.into())) }
    }

    /// A failure without a message, for a command that has already printed the reason.
    pub fn reported(exit: ExitCode) -> Self {
        Self { exit, error: None }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let exit = match error.downcast_ref::<crate::error::Failure>() {
            Some(failure) => failure.exit_code(),
            None if error.is::<config::Error>() => ExitCode::Usage,
            None => ExitCode::Failure,
        };
        Self { exit, error: Some(error) }
    }
}

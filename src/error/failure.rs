use crate::exit_code::ExitCode;
use crate::locks::LockHolder;
use crate::mysql::{self, MaybeDeadlock};
use crate::preflight::{Code, Report};
use crate::store::PlanId;

/// Why a run may not start.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    /// The job needs an approved plan, and the run has none.
    #[error("{0}")]
    NeedsPlan(String),
    #[error("there is no plan {0}")]
    NoSuchPlan(PlanId),
    /// The run's plan does not allow this run, or does not allow it at present.
    #[error("{0}")]
    Plan(String),
    /// The request refers to a different source than the one in the config.
    #[error("{0}")]
    OtherSource(String),
}

impl MaybeDeadlock for Refusal {
    fn is_deadlock(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_deadlock())
    }
}

/// Why a run did not start, or did not reach its end.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the checks failed.\n\n{0}\nThe run did not start, and nothing has changed.")]
    Checks(Report),
    #[error(transparent)]
    Refused(Refusal),
    /// Another process holds a lock that the run needs. It is `None` if the lock was released before its holder could
    /// be identified.
    #[error("{}", locked(.0.as_deref()))]
    Locked(Option<Box<LockHolder>>),
    /// Another executor has taken the run from the queue, it was withdrawn, or it is for another source.
    #[error("the run is no longer queued")]
    NotQueued,
    /// The request is invalid, such as a malformed key, or a filter that is not a single expression.
    #[error("{0}")]
    Usage(String),
    /// A copy differs from its source, or is not where the ledger says.
    #[error("{0}")]
    Verification(String),
    /// The archive no longer has rows that this run put there.
    #[error("{0}")]
    CopiesLost(String),
    /// A different server answers at the source's address than when the run began.
    #[error("{0}")]
    ServerChanged(String),
    /// A server could not be reached, even after retries. The same run may succeed later.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::Checks(report) if report.unreachable() => ExitCode::Failure,
            Self::NotQueued | Self::Unreachable(_) | Self::Other(_) => ExitCode::Failure,
            Self::Usage(_) => ExitCode::Usage,
            Self::Checks(_) | Self::Refused(_) => ExitCode::Check,
            Self::Locked(_) => ExitCode::Locked,
            Self::Verification(_) | Self::CopiesLost(_) => ExitCode::Verification,
            Self::ServerChanged(_) => ExitCode::Stopped,
        }
    }

    /// Whether a server is read-only and nothing else is wrong, as in the middle of a failover.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Checks(report) if report.errors().all(|finding| finding.code == Code::ReadOnly))
    }

    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable(_)) || matches!(self, Self::Checks(report) if report.unreachable())
    }
}

impl From<mysql::Error> for Failure {
    fn from(error: mysql::Error) -> Self {
        if error.is_transient() { Self::Unreachable(error.to_string()) } else { Self::Other(error.to_string()) }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Database(error) => error.into(),
            other => Self::Refused(other),
        }
    }
}

fn locked(holder: Option<&LockHolder>) -> String {
    let Some(holder) = holder else { return "another run held the lock a moment ago. Try again".to_owned() };
    match holder.job_to_unlock() {
        Some(job) => format!(
            "{holder}.\nWait for that run to end. If it is hung, run `rowferry unlock --job {job}` with this config to \
             clear its lock."
        ),
        None => format!("{holder}.\nStop GoArchive, or wait for it to end."),
    }
}

use crate::mysql;
use crate::preflight::{Code, Report};
use crate::store::admission::Refusal;
use crate::store::locks::Holder;

/// Why a run did not start, or did not reach its end.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the checks failed.\n\n{0}\nThe run did not start, and nothing has changed.")]
    Checks(Report),
    #[error(transparent)]
    Refused(Refusal),
    /// `None` where the holder let go before it could be named.
    #[error("{}", locked(.0.as_deref()))]
    Locked(Option<Box<Holder>>),
    /// Another executor has taken the run from the queue, it was withdrawn, or it is for another source.
    #[error("the run is no longer queued")]
    NotQueued,
    /// What was asked for cannot be done: a key that is not one, a filter that is not an expression.
    #[error("{0}")]
    Usage(String),
    /// A copy differs from its source, or is not where the ledger says.
    #[error("{0}")]
    Verification(String),
    /// The archive no longer has rows that this run put there.
    #[error("{0}")]
    Lost(String),
    /// Another server answers at the source's address than when the run began.
    #[error("{0}")]
    ServerChanged(String),
    /// A server stayed out of reach. The same run may succeed later.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Checks(report) if report.unreachable() => 1,
            Self::NotQueued | Self::Unreachable(_) | Self::Other(_) => 1,
            Self::Usage(_) => 2,
            Self::Checks(_) | Self::Refused(_) => 3,
            Self::Locked(_) => 4,
            Self::Verification(_) | Self::Lost(_) => 5,
            Self::ServerChanged(_) => 6,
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

fn locked(holder: Option<&Holder>) -> String {
    let Some(holder) = holder else { return "the job was locked a moment ago: try again".to_owned() };
    match holder.job_to_unlock() {
        Some(job) => format!(
            "{holder}.\nWait for that run to end. If it is hung, `rowferry unlock --job {job}` with this config clears its lock."
        ),
        None => format!("{holder}.\nStop GoArchive, or wait for it to end."),
    }
}

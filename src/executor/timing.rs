use std::time::Duration;

/// How often the executor checks everything other than the queue.
pub const ROUND: Duration = Duration::from_secs(1);
/// How long one round may take before the tracking tables count as unreachable.
pub const ROUND_TIMEOUT: Duration = Duration::from_secs(30);

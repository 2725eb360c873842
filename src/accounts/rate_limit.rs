//! Limits failed sign-in attempts, so that guessing a password is impractical.

use std::time::Duration;

use crate::store::accounts::Attempts;

/// How long a failed attempt counts toward the limits.
pub const ATTEMPT_WINDOW: Duration = Duration::from_secs(5 * 60);

/// The lowest limit is on the combination of account and address, so that an attacker at one address cannot lock the
/// user out.
pub fn is_too_many(attempts: Attempts) -> bool {
    attempts.same_both > 5 || attempts.same_account > 25 || attempts.same_address > 50
}

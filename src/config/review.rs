use std::time::Duration;

use super::Mode;
use super::setting::Inheritance;

/// How many people must approve a plan before it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Review {
    pub purge_approvals: u32,
    pub archive_approvals: u32,
    pub expires_after: Duration,
    /// Whether the rules apply to the command line as well as to the dashboard and the API. They do if the job or the
    /// top level of the file has a `review` block.
    pub applies_to_cli: bool,
}

impl Review {
    pub fn approvals(&self, mode: Mode) -> u32 {
        match mode {
            Mode::Purge => self.purge_approvals,
            Mode::Archive => self.archive_approvals,
            Mode::CopyOnly | Mode::Restore => 0,
        }
    }

    pub(super) fn read(inheritance: &mut Inheritance) -> Self {
        let mut layers = inheritance.layers("review", &["purge_approvals", "archive_approvals", "expires_after_hours"]);
        let hours = |field: &super::field::Field| {
            field.parsed(|text| {
                let hours = text.parse::<f64>().ok().filter(|hours| *hours > 0.0 && *hours <= 87_600.0);
                hours.ok_or_else(|| "write a number of hours above 0, and at most 87600".to_owned())
            })
        };
        Self {
            purge_approvals: layers.read("purge_approvals", "1", |field| field.integer(0..=100)).unwrap_or(1),
            archive_approvals: layers.read("archive_approvals", "0", |field| field.integer(0..=100)).unwrap_or(0),
            expires_after: Duration::from_secs_f64(
                3600.0 * layers.read("expires_after_hours", "168", hours).unwrap_or(168.0),
            ),
            applies_to_cli: layers.job.is_present() || layers.top_level.is_present(),
        }
    }
}

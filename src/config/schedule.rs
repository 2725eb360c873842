use std::fmt;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Mode;
use super::field::{Block, Field};

/// The times at which a job is started automatically.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    /// The cron expression as it was typed.
    pub cron: String,
    pub time_zone: TimeZone,
    pub mode: Mode,
    pattern: Cron,
}

impl Schedule {
    /// The time of the first scheduled run after `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let start = Timestamp::from_second(time.as_second()).ok()?.to_zoned(self.time_zone.clone());
        self.pattern.iter_after(start).map(|next| next.timestamp()).find(|next| *next > time)
    }

    pub(super) fn read(field: &Field) -> Option<Self> {
        let block = field.block(&["cron", "time_zone", "mode"]);
        let modes = [("archive", Mode::Archive), ("copy-only", Mode::CopyOnly), ("purge", Mode::Purge)];
        let mode = block.get("mode").and_then(|field| field.choice(&modes)).unwrap_or(Mode::Archive);
        let time_zone = time_zone(&block);
        block.required("cron", "give a cron expression for when the job runs, such as \"0 2 * * *\"")?.parsed(|cron| {
            let expected =
                "write a cron expression with the minute, hour, day, month and weekday, such as \"0 2 * * *\"";
            let pattern = cron.parse().map_err(|error| format!("{expected} ({error})"))?;
            let schedule = Self { cron: cron.to_owned(), time_zone, mode, pattern };
            schedule
                .next_after(Timestamp::now())
                .map(|_| schedule)
                .ok_or_else(|| format!("that date never occurs: {expected}"))
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {} ({})", self.mode, self.cron, self.time_zone.iana_name().unwrap_or("UTC"))
    }
}

/// The default is UTC, because machines that share a config may be in different time zones.
pub(super) fn time_zone(block: &Block) -> TimeZone {
    let find = |name| {
        TimeZone::get(name).map_err(|_| {
            "write the name of a time zone that is installed on this machine, such as Europe/Berlin".to_owned()
        })
    };
    block.get("time_zone").and_then(|field| field.parsed(find)).unwrap_or(TimeZone::UTC)
}

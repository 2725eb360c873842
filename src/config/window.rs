use std::fmt;

use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::field::Field;
use super::schedule::time_zone;

const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MINUTES_PER_DAY: u16 = 24 * 60;

/// The times at which a job may work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    /// One entry for each day, starting with Monday. A range of hours that crosses midnight belongs to the day on which
    /// it begins.
    days: [bool; 7],
    /// Each range's start and end, in minutes after midnight. The end is not included.
    hours: Vec<(u16, u16)>,
    time_zone: TimeZone,
}

impl Window {
    pub fn is_open(&self, time: Timestamp) -> bool {
        let local = self.time_zone.to_datetime(time);
        let today = usize::from(local.weekday().to_monday_zero_offset().unsigned_abs());
        let minute = u16::from(local.hour().unsigned_abs()) * 60 + u16::from(local.minute().unsigned_abs());
        self.hours.iter().any(|&(start, end)| match start < end {
            true => self.days[today] && (start..end).contains(&minute),
            false => (self.days[today] && minute >= start) || (self.days[(today + 6) % 7] && minute < end),
        })
    }

    pub fn why_closed(&self, now: Timestamp) -> Option<String> {
        (!self.is_open(now)).then(|| {
            let until = self.next_opening(now).map(|time| time.strftime(" until %a %H:%M").to_string());
            format!("the window is closed{}; it is open {self}", until.unwrap_or_default())
        })
    }

    /// The first whole minute after `time` at which the window is open, in the window's time zone.
    pub fn next_opening(&self, time: Timestamp) -> Option<jiff::Zoned> {
        // Testing each minute gives the right answer across daylight saving changes. One of those can skip a weekly
        // opening, so the search covers more than two weeks.
        let start = Timestamp::from_second(time.as_second().div_euclid(60) * 60).ok()?;
        let opening = start
            .series(1.minute())
            .skip(1)
            .take(15 * usize::from(MINUTES_PER_DAY))
            .find(|time| self.is_open(*time))?;
        Some(opening.to_zoned(self.time_zone.clone()))
    }

    pub(super) fn read(field: &Field) -> Option<Self> {
        let block = field.block(&["days", "hours", "time_zone"]);
        let mut window = Self { days: [true; 7], hours: vec![(0, MINUTES_PER_DAY)], time_zone: time_zone(&block) };
        if let Some(field) = block.get("days") {
            let ranges = list(&field, day_range, "write days such as [sat, sun] or mon-fri")?;
            let is_in_range =
                |day: usize, &(first, last): &(usize, usize)| (day + 7 - first) % 7 <= (last + 7 - first) % 7;
            window.days = std::array::from_fn(|day| ranges.iter().any(|range| is_in_range(day, range)));
        }
        if let Some(field) = block.get("hours") {
            window.hours =
                list(&field, hour_range, "write a start time and a different end time, such as \"22:00-06:00\"")?;
        }
        Some(window)
    }
}

/// Reads a YAML list, or comma-separated text.
fn list<T>(field: &Field, read: fn(&str) -> Option<T>, expected: &str) -> Option<Vec<T>> {
    let parts = |text: &str| text.split(',').map(read).collect::<Option<Vec<T>>>().ok_or_else(|| expected.to_owned());
    let items = field.items().iter().map(|item| item.parsed(parts)).collect::<Option<Vec<_>>>()?;
    if items.is_empty() {
        field.reject(format!("this list is empty: {expected}"))
    } else {
        Some(items.into_iter().flatten().collect())
    }
}

fn day_range(text: &str) -> Option<(usize, usize)> {
    let day = |name: &str| {
        let name = name.trim().to_lowercase();
        DAYS.iter().position(|day| name.len() >= 3 && day.to_lowercase().starts_with(&name))
    };
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    day(first).zip(day(last))
}

fn hour_range(text: &str) -> Option<(u16, u16)> {
    let minutes = |time: &str| {
        let (hour, minute) = time.trim().split_once(':').unwrap_or((time.trim(), "0"));
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|minute| *minute < 60)?);
        Some(u16::from(hour) * 60 + u16::from(minute)).filter(|minutes| *minutes <= MINUTES_PER_DAY)
    };
    let (start, end) = text.split_once(['-', '–'])?;
    minutes(start).zip(minutes(end)).filter(|(start, end)| start != end && *start < MINUTES_PER_DAY)
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days = match self.days.contains(&false) {
            true => DAYS.iter().zip(self.days).filter(|(_, open)| *open).map(|(day, _)| &day[..3]).join(", "),
            false => "daily".to_owned(),
        };
        let time_of_day = |minutes: u16| format!("{:02}:{:02}", minutes / 60, minutes % 60);
        let hours =
            self.hours.iter().map(|&(start, end)| format!("{}-{}", time_of_day(start), time_of_day(end))).join(", ");
        write!(f, "{days} {hours} ({})", self.time_zone.iana_name().unwrap_or("UTC"))
    }
}

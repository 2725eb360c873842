//! A run's throughput as a bar chart. Its lengths are percentages, so it fits any width and its text keeps its size.

use askama::Template;

use super::filters;
use crate::store::UtcTime;
use crate::store::runs::Throughput;

/// With a minimum number of slots, a new run fills the chart from the left instead of showing a few very wide bars.
const MIN_SLOTS: usize = 30;

#[derive(Template)]
#[template(path = "run/_chart.html")]
pub struct Chart {
    bars: Vec<Bar>,
    slot_width: f64,
    /// The rate at the top of the chart.
    ceiling: u64,
    peak: u64,
    step_ms: i64,
    start: UtcTime,
    /// The time at the right edge.
    end: UtcTime,
}

struct Bar {
    left: f64,
    height: f64,
    rate: u64,
    at: UtcTime,
}

impl Chart {
    pub fn new(throughput: &Throughput) -> Self {
        let Throughput { start, step, rates } = throughput;
        let peak = rates.iter().copied().max().unwrap_or(0);
        let (ceiling, slots) = (round_up(peak), rates.len().max(MIN_SLOTS));
        let slot_width = 100.0 / slots as f64;
        let time_of = |slot: usize| UtcTime(start.0 + *step * slot as i32);
        let bar = |(slot, rate): (usize, u64)| Bar {
            left: slot as f64 * slot_width,
            height: 100.0 * rate as f64 / ceiling as f64,
            rate,
            at: time_of(slot),
        };
        let bars = rates.iter().copied().enumerate().filter(|&(_, rate)| rate > 0).map(bar).collect();
        Self { bars, slot_width, ceiling, peak, step_ms: step.as_millis() as i64, start: *start, end: time_of(slots) }
    }
}

/// Returns the smallest round number that is at least `peak`. Its half is round too, for the middle axis label.
fn round_up(peak: u64) -> u64 {
    let power = 10u64.pow(peak.max(10).ilog10() - 1);
    [10, 12, 16, 20, 30, 40, 50, 60, 80, 100]
        .into_iter()
        .map(|lead| lead * power)
        .find(|&top| top >= peak)
        .unwrap_or(peak)
}

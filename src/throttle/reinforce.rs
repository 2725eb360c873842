//! Tries one more worker now and then, and keeps it only if the run gets faster. On servers that have no time to spare,
//! it would only make every batch hold its locks longer.

use std::time::Instant;

use super::Sample;

const MOST_EXTRA: usize = 2;
/// How many batches a speed is taken from.
const STINT: u32 = 16;
const LEAST_GAIN: f64 = 1.15;
/// Stints before the first trial, while batches find their size, and between trials.
const FIRST_PAUSE: u32 = 1;
const PAUSE: u32 = 20;

pub struct Reinforcements {
    pub extra: usize,
    phase: Phase,
    /// When the stint began, its batches so far, and their weight.
    stint: Option<(Instant, u32, f64)>,
}

#[derive(Clone, Copy)]
enum Phase {
    Pause { stints: u32 },
    Measure,
    Trial { speed_before: f64 },
}

impl Default for Reinforcements {
    fn default() -> Self {
        Self { extra: 0, phase: Phase::Pause { stints: FIRST_PAUSE }, stint: None }
    }
}

impl Reinforcements {
    pub fn record(&mut self, sample: &Sample) {
        let Some((began, batches, weight)) = &mut self.stint else {
            self.stint = Some((sample.ended, 0, 0.0));
            return;
        };
        (*batches, *weight) = (*batches + 1, *weight + sample.weight());
        if *batches == STINT {
            let speed = *weight / (sample.ended - *began).as_secs_f64();
            (self.extra, self.phase) = self.after(speed);
            self.stint = None;
        }
    }

    fn after(&self, speed: f64) -> (usize, Phase) {
        let pause = Phase::Pause { stints: PAUSE };
        match self.phase {
            // The last worker has to show again that it is worth having.
            Phase::Pause { stints: 1 } => (self.extra.saturating_sub(1), Phase::Measure),
            Phase::Pause { stints } => (self.extra, Phase::Pause { stints: stints - 1 }),
            Phase::Trial { speed_before } if speed < speed_before * LEAST_GAIN => (self.extra - 1, pause),
            _ if self.extra == MOST_EXTRA => (self.extra, pause),
            _ => (self.extra + 1, Phase::Trial { speed_before: speed }),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The extra workers that a run has for most of 2,000 batches, on servers that keep up with so many.
    fn usual_extra(reinforcements: &mut Reinforcements, now: &mut Instant, capacity: usize) -> usize {
        let mut batches = [0; MOST_EXTRA + 1];
        for _ in 0..2000 {
            *now += Duration::from_millis(300) / capacity.min(2 + reinforcements.extra) as u32;
            reinforcements.record(&Sample::of(1000, 1000, Duration::from_millis(300), *now));
            batches[reinforcements.extra] += 1;
        }
        batches.iter().position(|&count| count > 1200).expect("it settles")
    }

    #[test]
    fn a_run_keeps_the_workers_that_its_servers_have_time_for() {
        let (mut reinforcements, mut now) = (Reinforcements::default(), Instant::now());
        let extra = [2, 3, 16, 2].map(|capacity| usual_extra(&mut reinforcements, &mut now, capacity));
        assert_eq!(extra, [0, 1, 2, 0]);
    }
}

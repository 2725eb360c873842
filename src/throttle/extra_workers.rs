//! Adds a worker from time to time, and keeps it only if the run gets faster. On servers with no spare capacity,
//! another worker would only make every batch hold its locks longer.

use std::time::Instant;

use super::Sample;

const MAX_EXTRA: usize = 2;
/// The number of batches over which the speed is measured.
const BATCHES_PER_ROUND: u32 = 16;
const MIN_SPEEDUP: f64 = 1.15;
/// The first trial waits until the batch size has had time to adapt.
const ROUNDS_BEFORE_FIRST_TRIAL: u32 = 1;
const ROUNDS_BETWEEN_TRIALS: u32 = 20;

pub struct ExtraWorkers {
    pub extra: usize,
    phase: Phase,
    round: Option<Round>,
}

/// The batches over which the speed is being measured.
struct Round {
    began: Instant,
    batches: u32,
    weight: f64,
}

#[derive(Clone, Copy)]
enum Phase {
    Steady { rounds: u32 },
    Measure,
    Trial { speed_before: f64 },
}

impl Default for ExtraWorkers {
    fn default() -> Self {
        Self { extra: 0, phase: Phase::Steady { rounds: ROUNDS_BEFORE_FIRST_TRIAL }, round: None }
    }
}

impl ExtraWorkers {
    pub fn record(&mut self, sample: &Sample) {
        let Some(Round { began, batches, weight }) = &mut self.round else {
            self.round = Some(Round { began: sample.ended, batches: 0, weight: 0.0 });
            return;
        };
        (*batches, *weight) = (*batches + 1, *weight + sample.weight());
        if *batches == BATCHES_PER_ROUND {
            let speed = *weight / (sample.ended - *began).as_secs_f64();
            (self.extra, self.phase) = self.next_phase(speed);
            self.round = None;
        }
    }

    fn next_phase(&self, speed: f64) -> (usize, Phase) {
        let steady = Phase::Steady { rounds: ROUNDS_BETWEEN_TRIALS };
        match self.phase {
            // Remove the last worker that was added, to test again whether it helps.
            Phase::Steady { rounds: 1 } => (self.extra.saturating_sub(1), Phase::Measure),
            Phase::Steady { rounds } => (self.extra, Phase::Steady { rounds: rounds - 1 }),
            Phase::Trial { speed_before } if speed < speed_before * MIN_SPEEDUP => (self.extra - 1, steady),
            _ if self.extra == MAX_EXTRA => (self.extra, steady),
            _ => (self.extra + 1, Phase::Trial { speed_before: speed }),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The number of extra workers that a run has for most of 2,000 batches, on servers that can keep up with
    /// `capacity` workers.
    fn usual_extra(extra_workers: &mut ExtraWorkers, now: &mut Instant, capacity: usize) -> usize {
        let mut batches = [0; MAX_EXTRA + 1];
        for _ in 0..2000 {
            *now += Duration::from_millis(300) / capacity.min(2 + extra_workers.extra) as u32;
            extra_workers.record(&Sample::of(1000, 1000, Duration::from_millis(300), *now));
            batches[extra_workers.extra] += 1;
        }
        batches.iter().position(|&count| count > 1200).expect("the number of workers converges")
    }

    #[test]
    fn a_run_keeps_the_workers_that_its_servers_have_time_for() {
        let (mut extra_workers, mut now) = (ExtraWorkers::default(), Instant::now());
        let extra = [2, 3, 16, 2].map(|capacity| usual_extra(&mut extra_workers, &mut now, capacity));
        assert_eq!(extra, [0, 1, 2, 0]);
    }
}

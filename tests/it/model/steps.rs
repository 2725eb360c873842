//! What happens in a trial before its last, undisturbed run. The seed alone decides, so both servers get the same steps.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const DISTURBED_RUNS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    CopyOnly,
    Archive,
    /// An archive run is killed, and another server takes the source's place. One that `lags` has missed every delete.
    ChangeServer {
        same_address: bool,
        lags: bool,
    },
    /// Some roots come back. A restore that is `abandoned` has writers beside it, and is not given again after a kill.
    Restore {
        abandoned: bool,
    },
    AddColumn,
    DropColumn,
    AddCascade,
    /// From here on the writers delete roots in the middle of archive runs too.
    DeleteRoots,
}

pub fn for_seed(seed: u64) -> Vec<Step> {
    let mut rng = StdRng::seed_from_u64(!seed);
    let rng = &mut rng;
    let mut steps = vec![Step::Archive; DISTURBED_RUNS - 1];
    let change_server = Step::ChangeServer { same_address: seed.is_multiple_of(2), lags: rng.random_ratio(1, 3) };
    let optional = [
        (0.3, vec![change_server]),
        (0.3, vec![Step::Restore { abandoned: false }]),
        (0.15, vec![Step::Restore { abandoned: true }]),
        (0.25, vec![Step::AddColumn]),
        (0.25, vec![Step::DropColumn]),
        (0.25, vec![Step::AddCascade]),
        (0.15, vec![Step::DeleteRoots, Step::Archive]),
    ];
    for (chance, more) in optional {
        if rng.random_bool(chance) {
            let at = rng.random_range(0..=steps.len());
            steps.splice(at..at, more);
        }
    }
    let copy_only_runs = if rng.random_bool(0.45) { rng.random_range(1..=2) } else { 0 };
    [vec![Step::CopyOnly; copy_only_runs], vec![Step::Archive], steps].concat()
}

//! Random schemas and values, under writers, while runs are killed and resumed and the source changes.
//!
//! Each write goes to the source and, in the same transaction, to a mirror that nothing archives. So the mirror is what
//! the source would hold without Rowferry, and source and archive together must equal it.
//!
//! `ROWFERRY_TEST_SEEDS=100..200` chooses the seeds. A seed fixes the schema, the data, the steps and the kind of faults;
//! how the threads interleave is left to chance.

mod changes;
mod checks;
mod faults;
mod mirror;
mod reduced;
mod restores;
mod schema;
mod steps;
mod tally;
mod trial;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::harness::*;
use tally::{Count, Tally};

/// Between them they take every step, and most steps several times.
const DEFAULT_SEEDS: &str = "4..16";
/// Making the tracking tables takes longer than a run, and an audit slows down with all that other trials left there.
const SEEDS_TO_A_TRACKING_SCHEMA: usize = 12;

#[test]
fn every_acknowledged_write_is_on_exactly_one_side_and_no_family_is_split() {
    let range = std::env::var("ROWFERRY_TEST_SEEDS").unwrap_or_else(|_| DEFAULT_SEEDS.to_owned());
    let (first, end) = range.split_once("..").expect("ROWFERRY_TEST_SEEDS is a range such as 0..100");
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    let (mut tally, mut failed) = (Tally::default(), Vec::<u64>::new());
    for seeds in seeds.chunks(SEEDS_TO_A_TRACKING_SCHEMA) {
        let tracking = Db::fresh(&Server::destination(), "tracking");
        let fails = |&&seed: &&u64| catch_unwind(AssertUnwindSafe(|| trial::run(seed, &tracking, &mut tally))).is_err();
        failed.extend(seeds.iter().filter(fails));
        tracking.sql(&format!("DROP DATABASE {}", tracking.name));
    }
    eprintln!("seeds {range}: {tally}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(tally.get(Count::ArchivedRows) > 0, "the seeds archived nothing");
    if range == DEFAULT_SEEDS {
        assert_eq!(tally.never_seen(), [], "the seeds tried too little");
    }
}

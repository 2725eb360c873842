//! Random schemas and values, under writers, while runs are killed and resumed.
//!
//! Each write goes to the source and, in the same transaction, to a mirror that nothing archives. So the mirror is what
//! the source would hold without Rowferry, and source and archive together must equal it.
//!
//! `ROWFERRY_TEST_SEEDS=100..200` chooses the seeds. A seed fixes the schema, the data and the kind of faults; how the
//! threads interleave is left to chance.

mod schema;
mod trial;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::harness::*;

#[test]
fn every_acknowledged_write_is_on_exactly_one_side_and_no_family_is_split() {
    let seeds = std::env::var("ROWFERRY_TEST_SEEDS").unwrap_or_else(|_| "0..12".to_owned());
    let (first, end) = seeds.split_once("..").expect("ROWFERRY_TEST_SEEDS is a range such as 0..100");
    // One for all seeds, since making the tracking tables takes longer than a trial.
    let tracking = Db::fresh(&Server::destination(), "tracking");
    let mut total = trial::Tally::default();
    let mut seeds_that_failed: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    seeds_that_failed.retain(|&seed| {
        eprintln!("seed {seed}");
        catch_unwind(AssertUnwindSafe(|| trial::run(seed, &tracking, &mut total))).is_err()
    });
    eprintln!("seeds {seeds}: {total:?}");
    assert!(seeds_that_failed.is_empty(), "these seeds failed: {seeds_that_failed:?}");
    assert!(total.archived_rows > 0 && total.writes > 0 && total.kills > 0, "the seeds tried too little");
}

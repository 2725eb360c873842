//! One seed's world, and the order of its steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::checks::Version;
use super::faults::Writers;
use super::mirror::Mirror;
use super::schema::{Column, Schema};
use super::steps::{self, Step};
use super::tally::{Count, Tally};
use super::writer::{ROWS, Writer, row};
use crate::harness::*;

pub struct Trial<'a> {
    pub w: World,
    pub mirror: Mirror,
    pub schema: Arc<Schema>,
    pub job: String,
    /// Before the source, and before the destination.
    pub proxies: [Proxy; 2],
    pub rng: StdRng,
    pub tally: &'a mut Tally,
    /// For each table, the columns of values that it was made with.
    pub first_columns: Vec<Vec<Column>>,
    /// The table from which the source has dropped `v0`.
    pub lost_column: Option<usize>,
    /// What `copy-only` has put in the archive.
    pub copied: BTreeSet<Version>,
    /// Archived rows with a value in that column.
    pub dropped_values: BTreeSet<Version>,
    /// What must be in the archive's own tables or its versions tables.
    pub must_keep: BTreeSet<Version>,
    /// Whether recovery may meet a copy of which it cannot know that its row never left. Only then may a run end in a
    /// conflict, or such a copy stay in the archive.
    pub is_in_doubt: bool,
    /// Whether the next run has to look at every root.
    pub scans_from_the_start: bool,
    deletes_roots: bool,
}

pub fn run(seed: u64, tracking: &Db, tally: &mut Tally) {
    let (mut trial, steps) = (Trial::new(seed, tracking, tally), steps::for_seed(seed));
    eprintln!("seed {seed}: {steps:?}");
    for step in steps {
        trial.take(step);
        trial.write_between_runs(if step == Step::CopyOnly { 20 } else { 6 });
    }
    trial.finish_job();
    trial.audit();
    trial.restore_everything();
    trial.audit();
}

impl<'a> Trial<'a> {
    fn new(seed: u64, tracking: &Db, tally: &'a mut Tally) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let schema = Schema::random(&mut rng);
        let mut w = World::new();
        let mirror = Mirror::new(&w.source.server);
        w.create_each(&schema.create(true), &schema.create(rng.random()));
        mirror.load(&schema.create(false));
        for (at, table) in schema.tables.iter().enumerate() {
            let rows = (1..=ROWS).map(|n| row(&schema, at, n, &mut Vec::new(), &mut rng)).join(", ");
            let insert = format!("INSERT INTO {} VALUES {rows}", table.name);
            w.source.load(&insert);
            mirror.load(&insert);
        }

        let job = format!("seed_{seed}");
        let definition =
            w.job("t0", "old", schema.relations(0)).clone().with("primary_key", schema.tables[0].key.columns("k"));
        w.config["jobs"] = json!({&job: definition});
        w.config["destination"]["job_schema"] = json!(tracking.name);
        w.config["processing"] = json!({
            "batch_size": rng.random_range(1..=6),
            "batch_delete_size": rng.random_range(1..=20),
            "workers": rng.random_range(1..=3),
            "sleep_seconds": 0,
        });
        let verifications = [json!({}), json!({}), json!({"method": "count"}), json!({"skip_verification": true})];
        w.config["verification"] = verifications.choose(&mut rng).unwrap().clone();
        Self {
            proxies: [w.proxy_source(), w.proxy_destination()],
            first_columns: schema.tables.iter().map(|table| table.values.clone()).collect(),
            lost_column: None,
            copied: BTreeSet::new(),
            dropped_values: BTreeSet::new(),
            must_keep: BTreeSet::new(),
            is_in_doubt: schema.anchor.is_none(),
            scans_from_the_start: false,
            deletes_roots: false,
            schema: Arc::new(schema),
            w,
            mirror,
            job,
            rng,
            tally,
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::CopyOnly => self.copy_only(),
            Step::Archive => {
                self.scans_from_the_start = false;
                let outcome = self.disturbed_run(&["archive"], Writers::Busy);
                self.check_run(&outcome);
            }
            Step::ChangeServer { same_address, lags } => self.change_server(same_address, lags),
            Step::Restore { abandoned } => self.restore_some(abandoned),
            Step::AddColumn => self.add_column(),
            Step::DropColumn => self.drop_column(),
            Step::AddCascade => self.add_cascade(),
            // A root that is gone looks as if its batch had deleted it.
            Step::DeleteRoots => (self.deletes_roots, self.is_in_doubt) = (true, true),
        }
    }

    /// It comes before any archive run, so a root that is deleted meanwhile leaves no doubt.
    fn copy_only(&mut self) {
        self.deletes_roots = true;
        let outcome = self.disturbed_run(&["copy-only"], Writers::Busy);
        assert!(matches!(outcome.code, None | Some(0)), "{outcome}");
        assert!(self.departed().is_empty(), "copy-only has deleted rows");
        self.assert_nothing_lost_or_split();
        self.copied.extend(self.archived());
        self.must_keep.extend(self.archived());
        self.write_between_runs(6);
        self.deletes_roots = false;
    }

    /// Mostly to rows that have a copy.
    fn write_between_runs(&mut self, count: usize) {
        let (copied, mut writer) = (self.on_both_sides(), self.writer(true));
        (0..count).for_each(|_| writer.write(&self.schema, &copied, &mut self.rng));
    }

    /// For an archive run. After a conflict, it adds to the job what the message says.
    pub fn check_run(&mut self, outcome: &Outcome) {
        self.assert_nothing_lost_or_split();
        if outcome.code.is_none() {
            self.tally.add(Count::Recoveries, usize::from(!self.on_both_sides().is_empty()));
        } else if outcome.code == Some(5) && self.is_in_doubt {
            let output = outcome.output();
            let remedy = output.split_once("by adding this to the job:\n").and_then(|(_, rest)| rest.lines().next());
            let remedy: Value = serde_yaml::from_str(remedy.unwrap_or_else(|| panic!("no remedy: {outcome}"))).unwrap();
            for (key, value) in remedy.as_object().unwrap() {
                let before = std::mem::replace(&mut self.w.config["jobs"][&self.job][key], value.clone());
                assert_ne!(before, *value, "the remedy has not helped: {outcome}");
            }
            self.tally.add(Count::Conflicts, 1);
        } else {
            outcome.assert_ok();
        }
    }

    /// With the writers quiet, runs until the job is done.
    fn finish_job(&mut self) {
        let run_to_the_end = |trial: &mut Self| loop {
            let outcome = trial.run(&["archive"]);
            trial.check_run(&outcome);
            if outcome.code == Some(0) {
                break;
            }
        };
        run_to_the_end(self);
        // That may have finished an older pass, behind whose position roots have come to qualify.
        if !self.scans_from_the_start && self.w.source.count("t0 WHERE old") > 0 {
            run_to_the_end(self);
        }
        self.assert_exactly_the_right_rows_left();

        let moved = |reason| &self.in_versions_tables(&format!("_rowferry_reason = '{reason}'")) & &self.copied;
        let counts = [
            (Count::ChangedCopies, moved("changed").len()),
            (Count::GoneCopies, moved("gone").len()),
            (Count::ArchivedRows, self.departed().len()),
            (Count::Updates, self.mirror.count("UPDATE")),
            (Count::Deletes, self.mirror.count("DELETE")),
        ];
        counts.into_iter().for_each(|(count, number)| self.tally.add(count, number));
    }

    fn audit(&self) {
        self.run(&["audit"]).assert_ok().assert_says("the archive is intact");
    }

    pub fn writer(&self, waits: bool) -> Writer {
        Writer::new(&self.w.source, &self.mirror, waits, self.deletes_roots)
    }

    pub fn start(&self, command: &[&str]) -> Process {
        self.w.start_args(&[command, &["--job", &self.job]].concat())
    }

    pub fn run(&self, command: &[&str]) -> Outcome {
        self.start(command).wait()
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.schema.create(true), self.w.config);
        }
        self.mirror.remove();
    }
}

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::schema::Schema;
use super::writer::{ROWS, Writer, row};
use crate::harness::*;

const DISTURBED_RUNS: usize = 3;

#[derive(Debug, Default)]
pub struct Tally {
    pub writes: usize,
    pub kills: usize,
    pub cuts: usize,
    /// Kills that left rows on both sides.
    pub recoveries: usize,
    pub conflicts: usize,
    pub archived_rows: usize,
}

struct Trial {
    w: World,
    mirror: Db,
    schema: Arc<Schema>,
    job: String,
    proxies: [Proxy; 2],
    rng: StdRng,
}

pub fn run(seed: u64, tracking: &Db, tally: &mut Tally) {
    let mut trial = Trial::new(seed, tracking);
    let mut writer = Writer::new(&trial.w.source, &trial.mirror, true);
    for _ in 0..DISTURBED_RUNS {
        trial.disturbed_run(&mut writer, tally);
        trial.assert_nothing_lost_or_split();
        let unsettled = trial.on_both_sides();
        tally.recoveries += usize::from(!unsettled.is_empty());
        for _ in 0..6 {
            writer.write(&trial.schema, &unsettled, &mut trial.rng);
        }
    }
    tally.writes += writer.acknowledged;
    trial.finish(tally);
}

impl Trial {
    fn new(seed: u64, tracking: &Db) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let schema = Schema::random(&mut rng);
        let mut w = World::new();
        let mirror = Db::fresh(&w.source.server, "mirror");
        w.create_each(&schema.create(true), &schema.create(rng.random()));
        mirror.load(&schema.create(false));
        for (at, table) in schema.tables.iter().enumerate() {
            let rows = (1..=ROWS).map(|n| row(&schema, at, n, &mut Vec::new(), &mut rng)).join(", ");
            let name = &table.name;
            w.source
                .load(&format!("INSERT INTO {name} VALUES {rows}; INSERT INTO {}.{name} VALUES {rows}", mirror.name));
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
        let proxies = [w.proxy_source(), w.proxy_destination()];
        Self { w, mirror, schema: Arc::new(schema), job, proxies, rng }
    }

    fn start(&self) -> Process {
        self.w.start_args(&["archive", "--job", &self.job])
    }

    /// A run with writes between its statements, a connection cut now and then, and a kill at some statement.
    fn disturbed_run(&mut self, waiting_writer: &mut Writer, tally: &mut Tally) {
        enum Event {
            Write,
            Cut,
            Kill(mpsc::Sender<()>),
        }
        let (send, events) = mpsc::channel();
        let writer = Writer::new(&self.w.source, &self.mirror, false);
        let state = Arc::new(Mutex::new((writer, StdRng::from_rng(&mut self.rng), false)));
        for proxy in &self.proxies {
            let (state, schema, send) = (state.clone(), self.schema.clone(), send.clone());
            proxy.on_statement(move |statement| {
                let (writer, rng, started) = &mut *state.lock().unwrap();
                // From the search for unfinished batches on, a run rides out a cut.
                *started |= statement.sql().contains("state IN (0, 1)");
                if !*started {
                    return Verdict::Pass;
                }
                // Chances in a thousand. A batch is most exposed between its copy and the end of its delete.
                let (writes, kill, cut) = match (statement.is_delete(), statement.is_commit()) {
                    (true, _) => (2, 150, 80),
                    (_, true) => (1, 25, 15),
                    _ => (usize::from(rng.random_bool(0.15)), 2, 2),
                };
                for _ in 0..writes {
                    writer.write(&schema, &[], rng);
                }
                let fault = *[Verdict::Cut, Verdict::LoseAnswer].choose(rng).unwrap();
                let roll = rng.random_range(0..1000);
                if roll < kill {
                    let (killed, wait) = mpsc::channel();
                    let _ = send.send(Event::Kill(killed)).map(|()| wait.recv_timeout(Duration::from_secs(5)));
                    *started = false;
                    return fault;
                } else if roll < kill + cut {
                    let _ = send.send(Event::Cut);
                    return fault;
                } else if roll % 20 == 0 || statement.is_delete() {
                    let _ = send.send(Event::Write);
                }
                Verdict::Pass
            });
        }

        let run = self.start();
        let (ask, asked) = mpsc::channel();
        let (schema, mut rng) = (&self.schema, StdRng::from_rng(&mut self.rng));
        std::thread::scope(|scope| {
            scope.spawn(move || asked.iter().for_each(|()| waiting_writer.write(schema, &[], &mut rng)));
            let ask = ask;
            eventually("the run ends", || {
                for event in events.try_iter() {
                    match event {
                        Event::Write => ask.send(()).unwrap(),
                        Event::Cut => tally.cuts += 1,
                        Event::Kill(_killed) => {
                            run.kill();
                            tally.kills += 1;
                        }
                    }
                }
                assert!(!state.is_poisoned(), "a write failed");
                !run.is_running()
            });
        });
        drop(events);
        self.proxies.iter().for_each(Proxy::heal);
        let (writer, _, started) = &mut *state.lock().unwrap();
        *started = false;
        tally.writes += writer.acknowledged;
        let outcome = run.wait();
        assert!(matches!(outcome.code, None | Some(0)) || self.may_conflict(&outcome), "{outcome}");
    }

    /// Where every row of a batch has changed since its copy, the copy is not known to be ours.
    fn may_conflict(&self, outcome: &Outcome) -> bool {
        outcome.code == Some(5) && !self.schema.anchored
    }

    /// The table and the number of each row that is in the source and has a copy.
    fn on_both_sides(&self) -> Vec<(usize, usize)> {
        let query = (0..self.schema.tables.len()).map(|at| format!("SELECT {at}, n FROM t{at}")).join("; ");
        let (source, archive) = (self.w.source.sql(&query), self.w.destination.sql(&query));
        let both = source.iter().filter(|row| archive.contains(row));
        both.map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap())).collect()
    }

    fn assert_nothing_lost_or_split(&self) -> (Rows, Rows) {
        let w = &self.w;
        let (truth, source, archive) = (w.rows(&self.mirror), w.rows(&w.source), w.rows(&w.destination));
        assert_eq!(&source - &truth, Rows::new(), "rows of the source have changed");
        assert_eq!(&(&truth - &source) - &archive, Rows::new(), "rows are LOST");
        for table in &self.schema.tables {
            for link in &table.links {
                let orphans = format!(
                    "{} c WHERE {} IS NOT NULL AND NOT {}",
                    table.name,
                    link.columns[0],
                    self.schema.has_parent(link)
                );
                assert_eq!(w.source.count(&orphans), 0, "a family is split: {orphans}");
            }
        }
        (source, archive)
    }

    /// With the writers quiet, runs until the job is done, and checks that exactly the right rows are on each side.
    fn finish(&self, tally: &mut Tally) {
        let w = &self.w;
        let mut outcome = self.start().wait();
        if !self.schema.anchored {
            assert!(outcome.code == Some(0) || self.may_conflict(&outcome), "{outcome}");
            tally.conflicts += usize::from(outcome.code != Some(0));
            self.assert_nothing_lost_or_split();
            self.remove_doubtful_copies();
            outcome = self.start().wait();
        }
        outcome.assert_ok();
        // That may have finished an older pass, behind whose position roots have come to qualify.
        if w.source.count("t0 WHERE old") > 0 {
            self.start().wait().assert_ok();
        }

        let (source, archive) = self.assert_nothing_lost_or_split();
        assert_eq!(w.source.count("t0 WHERE old"), 0, "roots that qualify are still in the source");
        assert_eq!(archive, &w.rows(&self.mirror) - &source, "the archive holds rows that it should not");
        for (at, table) in self.schema.tables.iter().enumerate() {
            let reasons =
                table.links.iter().map(|link| self.schema.has_parent(link)).chain((at == 0).then(|| "old".to_owned()));
            let strays = format!("{} c WHERE NOT ({})", table.name, { reasons }.join(" OR "));
            assert_eq!(w.destination.count(&strays), 0, "rows went that nothing selected: {strays}");
        }
        if self.schema.anchored {
            w.run_args(&["audit", "--job", &self.job]).assert_ok();
        }
        tally.archived_rows += archive.len();
    }

    /// The way out of a conflict: remove from the archive what the source still has.
    fn remove_doubtful_copies(&self) {
        for (table, n) in self.on_both_sides() {
            self.w.destination.load(&format!("DELETE FROM t{table} WHERE n = {n}"));
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.schema.create(true), self.w.config);
        }
        let _ = self.mirror.try_sql(&format!("DROP DATABASE {}", self.mirror.name));
    }
}

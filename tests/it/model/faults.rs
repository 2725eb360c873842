//! A run with writes between its statements, a connection cut now and then, and a kill at some statement.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::tally::Count;
use super::trial::Trial;
use crate::harness::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    Busy,
    Quiet,
}

enum Event {
    /// For the writer that waits for locks.
    Write,
    Cut,
    /// The statement is held until this is dropped.
    Kill(mpsc::Sender<()>),
}

impl Trial<'_> {
    pub fn disturbed_run(&mut self, command: &[&str], writers: Writers) -> Outcome {
        let (send, events) = mpsc::channel();
        let state = Arc::new(Mutex::new((self.writer(false), StdRng::from_rng(&mut self.rng), false)));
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
                if writers == Writers::Busy {
                    (0..writes).for_each(|_| writer.write(&schema, &[], rng));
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
                } else if writers == Writers::Busy && (roll % 20 == 0 || statement.is_delete()) {
                    let _ = send.send(Event::Write);
                }
                Verdict::Pass
            });
        }

        let (run, mut waiting_writer, mut cuts) = (self.start(command), self.writer(true), 0);
        let (ask, asked) = mpsc::channel();
        let (schema, mut rng) = (&self.schema, StdRng::from_rng(&mut self.rng));
        std::thread::scope(|scope| {
            scope.spawn(move || asked.iter().for_each(|()| waiting_writer.write(schema, &[], &mut rng)));
            let ask = ask;
            eventually("the run ends", || {
                for event in events.try_iter() {
                    match event {
                        Event::Write => ask.send(()).unwrap(),
                        Event::Cut => cuts += 1,
                        Event::Kill(_killed) => run.kill(),
                    }
                }
                assert!(!state.is_poisoned(), "a write failed");
                !run.is_running()
            });
        });
        drop(events);
        self.proxies.iter().for_each(Proxy::heal);
        state.lock().unwrap().2 = false;
        self.wait_until_disconnected();

        let outcome = run.wait();
        let (kills, is_restore) = (usize::from(outcome.code.is_none()), command[0] == "restore");
        self.tally.add(if is_restore { Count::KilledRestores } else { Count::Kills }, kills);
        self.tally.add(if is_restore { Count::CutRestores } else { Count::Cuts }, cuts);
        outcome
    }

    /// An archive run that is killed at its first DELETE, if it gets that far.
    pub fn run_killed_before_delete(&mut self) -> Outcome {
        let (trap, run) = (self.proxies[0].trap(Statement::is_delete), self.start(&["archive"]));
        if let Some(delete) = trap.wait_while(&run) {
            run.kill();
            delete.cut();
            self.tally.add(Count::Kills, 1);
        }
        self.proxies[0].heal();
        self.wait_until_disconnected();
        run.wait()
    }

    /// A server may still be committing what a killed run sent last.
    fn wait_until_disconnected(&self) {
        for side in [&self.w.source, &self.w.destination] {
            let sessions = format!("information_schema.processlist WHERE user = 'ferry' AND db = '{}'", side.name);
            eventually("the run's sessions have ended", || side.count(&sessions) == 0);
        }
    }
}

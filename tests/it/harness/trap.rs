use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::wait::PATIENCE;
use super::{Process, Proxy, Statement, Verdict};

/// Holds the first statement that matches, until the test says what becomes of it.
pub struct Trap {
    caught: Receiver<Held>,
    /// The hook ends when the proxy does.
    _proxies: Vec<Proxy>,
}

/// A statement that the server has not seen yet. Dropping it cuts its connection.
pub struct Held {
    pub statement: Statement,
    verdict: Sender<Verdict>,
}

impl Proxy {
    pub fn trap(&self, matches: impl Fn(&Statement) -> bool + Send + Sync + 'static) -> Trap {
        Trap::across(&[self], matches)
    }
}

impl Trap {
    /// One trap for the statements of several proxies.
    pub fn across(proxies: &[&Proxy], matches: impl Fn(&Statement) -> bool + Send + Sync + 'static) -> Self {
        let (catch, caught) = mpsc::channel();
        let state = std::sync::Arc::new((matches, AtomicBool::new(false)));
        for proxy in proxies {
            let (catch, state) = (catch.clone(), state.clone());
            proxy.on_statement(move |statement| {
                let (matches, sprung) = &*state;
                if sprung.load(Ordering::SeqCst) || !matches(statement) || sprung.swap(true, Ordering::SeqCst) {
                    return Verdict::Pass;
                }
                let (verdict, decided) = mpsc::channel();
                match catch.send(Held { statement: statement.clone(), verdict }) {
                    Ok(()) => decided.recv().unwrap_or(Verdict::Cut),
                    Err(_) => Verdict::Pass,
                }
            });
        }
        Self { caught, _proxies: proxies.iter().map(|&proxy| proxy.clone()).collect() }
    }

    #[track_caller]
    pub fn wait(&self, process: &Process) -> Held {
        self.wait_while(process).expect("the process ended before it sent the statement")
    }

    /// None if the process ends first.
    #[track_caller]
    pub fn wait_while(&self, process: &Process) -> Option<Held> {
        let started = Instant::now();
        while process.is_running() {
            assert!(started.elapsed() < PATIENCE, "the process neither ends nor sends the statement");
            if let Ok(held) = self.caught.recv_timeout(Duration::from_millis(5)) {
                return Some(held);
            }
        }
        None
    }
}

impl Held {
    pub fn pass(self) {
        self.decide(Verdict::Pass);
    }

    pub fn cut(self) {
        self.decide(Verdict::Cut);
    }

    pub fn decide(self, verdict: Verdict) {
        self.verdict.send(verdict).expect("the connection's thread waits for it");
    }
}

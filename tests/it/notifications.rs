use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::harness::*;

/// A webhook on loopback.
#[derive(Clone)]
pub struct Hook {
    url: String,
    texts: Arc<Mutex<Vec<String>>>,
}

impl Hook {
    /// It answers with these statuses in turn, and then with 200.
    pub fn start(statuses: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hook = Self { url: format!("http://{}/hunter2", listener.local_addr().unwrap()), texts: Arc::default() };
        let texts = hook.texts.clone();
        std::thread::spawn(move || {
            for (stream, status) in listener.incoming().zip(statuses.iter().chain(std::iter::repeat(&200))) {
                let mut request = BufReader::new(stream.unwrap());
                let head: Vec<_> = (&mut request)
                    .lines()
                    .map(|line| line.unwrap().to_lowercase())
                    .take_while(|l| !l.is_empty())
                    .collect();
                assert!(
                    head[0].starts_with("post /hunter2") && head.contains(&"content-type: application/json".to_owned())
                );
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
                let body: Value = serde_json::from_reader((&mut request).take(length)).unwrap();
                texts.lock().unwrap().push(body["text"].as_str().unwrap().to_owned());
                write!(request.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").unwrap();
            }
        });
        hook
    }

    pub fn config(&self) -> Value {
        json!({"url": self.url})
    }

    pub fn texts(&self) -> Vec<String> {
        self.texts.lock().unwrap().clone()
    }

    pub fn wait_for(&self, part: &str) {
        eventually(&format!("the webhook is told {part:?}"), || self.texts().iter().any(|text| text.contains(part)));
    }
}

#[test]
fn a_run_in_a_terminal_tells_of_its_end_and_tries_again() {
    let (mut w, flaky, gone, for_failures) =
        (World::shop(30), Hook::start(&[503]), Hook::start(&[404]), Hook::start(&[]));
    w.config["server"] = json!({"public_url": "https://rowferry.example.com/"});
    w.config["notifications"] =
        json!([flaky.config(), gone.config(), for_failures.config().with("events", ["run_failed"])]);
    let run = w.run("archive --log-level debug");
    w.assert_moved(&run);
    let text = "Rowferry: Run 1 (archive of job) is done. It took 140 rows of 20 roots, and held 0 roots back. \
        <https://rowferry.example.com/runs/1>";
    assert_eq!(flaky.texts(), [text, text]);
    assert_eq!((gone.texts().len(), for_failures.texts().len()), (1, 0));
    assert!(!run.assert_says("notifications[2] was not delivered").output().contains("hunter2"), "{run}");
}

#[test]
fn a_failure_is_told_of_without_row_data_and_without_a_database() {
    let (mut w, hook) = (World::new(), Hook::start(&[]));
    w.create("CREATE TABLE people (id VARCHAR(40) PRIMARY KEY, name VARCHAR(9))");
    w.source.sql("INSERT INTO people VALUES ('private@example.com', 'new')");
    w.destination.sql("INSERT INTO people VALUES ('private@example.com', 'old')");
    w.job("people", "1=1", []);
    w.config["notifications"] = json!([hook.config()]);
    w.run("archive").assert_code(5).assert_says("private@example.com");
    w.config["destination"]["password"] = json!("wrong");
    assert_ne!(w.run("archive").code, Some(0));
    let texts = hook.texts();
    assert!(texts[0].contains("failed: a copy differs") && !texts[0].contains("private"), "{texts:?}");
    assert!(texts[1].contains("failed to start"), "{texts:?}");
}

#[test]
fn executors_tell_once_of_a_stale_lock_and_once_of_a_runs_end() {
    let (mut w, hook) = (World::shop(300), Hook::start(&[]));
    w.config["notifications"] = json!([hook.config()]);
    w.config["processing"]["sleep_seconds"] = json!(600);
    let hung = w.start("archive");
    eventually("a batch is done", || w.source.count("orders") == 250);
    hung.signal("STOP");
    w.destination.sql("UPDATE rowferry_run SET heartbeat_at = heartbeat_at - INTERVAL 1 MINUTE");
    w.config["processing"]["sleep_seconds"] = json!(0);
    let sites = [(); 2].map(|()| Site::start(&w, &[]));
    hook.wait_for("Stale lock: run 1");
    sites[0].api("operator").post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).assert_status(201);
    w.run("unlock --yes").assert_ok();
    hook.wait_for("Run 2 (archive of job) is done");
    assert_eq!(hook.texts().len(), 2, "{:?}", hook.texts());
}

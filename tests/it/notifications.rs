use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::harness::*;

/// A webhook on loopback.
#[derive(Clone)]
pub struct Hook {
    url: String,
    texts: Arc<Mutex<Vec<String>>>,
}

impl Hook {
    /// Starts a webhook that responds with these statuses in order, and then with 200.
    pub fn start(statuses: &'static [u16]) -> Self {
        Self::serve("http://127.0.0.1", statuses, |stream| stream)
    }

    fn with_tls(certificates: &Certificates) -> Self {
        let chain = vec![CertificateDer::from_pem_file(certificates.file("cert")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certificates.file("key")).unwrap();
        #[allow(deprecated, reason = "the product is built with ring")]
        let tls = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let tls = Arc::new(
            tls.with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(chain, key)
                .unwrap(),
        );
        let accept =
            move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), stream);
        Self::serve("https://localhost", &[], accept)
    }

    fn serve<S: Read + Write>(
        site: &str,
        statuses: &'static [u16],
        accept: impl Fn(TcpStream) -> S + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{site}:{}/hunter2", listener.local_addr().unwrap().port());
        let hook = Self { url, texts: Arc::default() };
        let own = hook.clone();
        std::thread::spawn(move || {
            for (stream, status) in listener.incoming().zip(statuses.iter().chain(std::iter::repeat(&200))) {
                // A client that does not trust the certificate hangs up.
                own.answer(accept(stream.unwrap()), *status).ok();
            }
        });
        hook
    }

    fn answer(&self, stream: impl Read + Write, status: u16) -> io::Result<()> {
        let mut request = BufReader::new(stream);
        let head: Vec<_> = (&mut request).lines().process_results(|lines| {
            lines.take_while(|line| !line.is_empty()).map(|line| line.to_lowercase()).collect()
        })?;
        assert!(head[0].starts_with("post /hunter2") && head.contains(&"content-type: application/json".to_owned()));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
        let body: Value = serde_json::from_reader((&mut request).take(length))?;
        self.texts.lock().unwrap().push(body["text"].as_str().unwrap().to_owned());
        write!(request.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n")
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
fn a_run_in_a_terminal_sends_a_notification_when_it_ends_and_retries_it() {
    let (mut w, flaky, gone, for_failures) =
        (World::shop(30), Hook::start(&[503]), Hook::start(&[404]), Hook::start(&[]));
    w.config["server"] = json!({"public_url": "https://rowferry.example.com/"});
    w.config["notifications"] =
        json!([flaky.config(), gone.config(), for_failures.config().with("events", ["run_failed"])]);
    let run = w.run("archive --log-level debug");
    w.assert_moved(&run);
    let text = "Rowferry: Run 1 (archive of job) is done. \
        It processed 20 rows of orders (140 rows including related rows), and skipped 0 rows. \
        <https://rowferry.example.com/runs/1>";
    assert_eq!(flaky.texts(), [text, text]);
    assert_eq!((gone.texts().len(), for_failures.texts().len()), (1, 0));
    assert!(!run.assert_says("notifications[2] was not delivered").output().contains("hunter2"), "{run}");
}

#[test]
fn a_webhook_is_trusted_only_if_the_system_trusts_its_certificate_authority() {
    let (mut w, own, other) = (World::shop(3), Certificates::new(), Certificates::new());
    let hook = Hook::with_tls(&own);
    w.config["notifications"] = json!([hook.config()]);
    let start = |trusted: &Certificates| {
        Process::spawn(w.command(&["copy-only", "--job", "job"]).env("SSL_CERT_FILE", trusted.authority()))
    };
    start(&other).wait_for_output("invalid peer certificate");
    assert!(hook.texts().is_empty());
    start(&own).wait().assert_ok();
    assert_eq!(hook.texts().len(), 1);
}

#[test]
fn a_failure_is_reported_without_row_data_and_without_a_database() {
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
fn an_executors_log_names_the_job_and_run_of_a_notice_that_was_not_delivered() {
    let (mut w, gone) = (World::shop(3), Hook::start(&[404]));
    w.config["notifications"] = json!([gone.config()]);
    let site = Site::start(&w, &[]);
    site.api("operator").post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).assert_status(201);
    site.process.wait_for_output(r#""job":"job","run":1,"message":"notifications[1] was not delivered"#);
}

#[test]
fn executors_send_one_notification_for_a_stale_lock_and_one_for_a_finished_run() {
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
    assert_eq!(w.destination.column("SELECT origin FROM rowferry_audit_log WHERE action = 'lock.clear'"), ["terminal"]);
    hook.wait_for("Run 2 (archive of job) is done");
    assert_eq!(hook.texts().len(), 2, "{:?}", hook.texts());
}

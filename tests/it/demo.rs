use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::harness::*;

struct Demo {
    process: Process,
    url: String,
    config: PathBuf,
    temporary: TempDir,
}

impl Demo {
    fn start() -> Self {
        let temporary = TempDir::new().unwrap();
        let path = std::env::var_os("PATH").unwrap();
        let folders = program().path.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowferry"));
        command.args(["demo", "--listen", "127.0.0.1:0"]).env("TMPDIR", temporary.path());
        let process = Process::spawn(command.env("PATH", std::env::join_paths(folders).unwrap()));
        let url = process.wait_for_output("Dashboard: ").split(' ').nth(1).unwrap().to_owned();
        let config = process.wait_for_output(" -c ").split(' ').find(|word| word.ends_with(".yaml")).unwrap().into();
        Self { process, url, config, temporary }
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Process::spawn(Command::new(env!("CARGO_BIN_EXE_rowferry")).args(arguments).arg("-c").arg(&self.config)).wait()
    }

    fn settings(&self) -> Value {
        serde_yaml::from_str(&std::fs::read_to_string(&self.config).unwrap()).unwrap()
    }

    /// Sends the signal, waits until the demo's servers and files are gone, and returns its exit code.
    fn end(&self, signal: &str) -> Option<i32> {
        let settings = self.settings();
        self.process.signal(signal);
        let code = self.process.wait().code;
        for side in ["source", "destination"] {
            let port = u16::try_from(settings[side]["port"].as_u64().unwrap()).unwrap();
            eventually("the server is gone", || TcpStream::connect(("127.0.0.1", port)).is_err());
        }
        eventually("the files are gone", || self.temporary.path().read_dir().unwrap().count() == 0);
        code
    }
}

#[test]
fn the_demo_serves_a_shop_whose_jobs_pass_their_checks_and_cleans_up_after_ctrl_c() {
    let demo = Demo::start();
    Client::at(&demo.url).with("accept", "text/html").get("/jobs").assert_status(200).assert_says("old_orders");
    let overview = Client::at(&demo.url).with("accept", "text/html").get("/");
    overview.assert_says("Plan 1 of expired_sessions is awaiting review");
    let checked = demo.run(&["validate"]);
    assert!(!checked.assert_ok().output().contains("warning"), "{checked}");
    assert_eq!(demo.end("INT"), Some(0));
}

#[test]
fn the_servers_of_a_demo_that_is_killed_do_not_outlive_it() {
    assert_eq!(Demo::start().end("KILL"), None);
}

#[test]
fn the_demo_signs_in_a_visitor_who_came_directly_and_lets_them_switch_roles() {
    let demo = Demo::start();
    let stranger = Client::at(&demo.url);
    stranger.with("host", "example.com").get("/jobs").assert_status(303);
    stranger.get("/api/v1/jobs").assert_status(401);

    let browser = Browser::start(&demo.url);
    browser.open("/jobs").inspect("demo-jobs").click("old_orders").wait_for("Purge…").inspect("demo-job");
    browser.click("viewer").wait_for("You need the operator role to start a run.");
    assert_eq!(browser.path(), "/jobs/old_orders");
}

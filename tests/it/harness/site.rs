//! A running `rowferry serve`, and HTTP clients for it.
//!
//! ```ignore
//! let site = Site::start(&w, &[]);
//! site.add_user("second", "reviewer");             // users named after a role are added on first use
//! let run = site.api("operator").post("/api/v1/jobs/job/runs", json!({"mode": "archive"})).assert_status(201).json();
//! site.session("admin").submit("/users", &[("name", "x")]).assert_status(400);
//! let browser = site.browser("operator");          // see `Browser`
//! ```

use std::collections::HashSet;
use std::fs::File;
use std::sync::Mutex;

use ureq::http::{HeaderMap, Request};

use super::wait::PATIENCE;
use super::{Browser, Outcome, Process, Value, World, eventually};

pub const PASSWORD: &str = "a password for tests";

pub struct Site {
    pub process: Process,
    pub url: String,
    config: std::path::PathBuf,
    users: Mutex<HashSet<String>>,
}

impl Site {
    /// With further arguments for `serve`.
    pub fn start(world: &World, arguments: &[&str]) -> Self {
        Self::start_at(world, "127.0.0.1:0", arguments)
    }

    pub fn start_at(world: &World, address: &str, arguments: &[&str]) -> Self {
        let process = world.start_args(&[&["serve", "--listen", address], arguments].concat());
        let url = process.wait_for_output("Dashboard: ").split(' ').nth(1).unwrap().to_owned();
        Self { process, url, config: world.write_config(), users: Mutex::default() }
    }

    /// Runs the binary on the site's config, with [`PASSWORD`] on its standard input.
    pub fn command(&self, arguments: &[&str]) -> Outcome {
        let input = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&input, format!("{PASSWORD}\n")).unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rowferry"));
        Process::spawn(command.args(arguments).arg("-c").arg(&self.config).stdin(File::open(&input).unwrap())).wait()
    }

    /// Unless this site has added one of that name.
    pub fn add_user(&self, name: &str, role: &str) {
        let mut users = self.users.lock().unwrap();
        if users.insert(name.to_owned()) {
            self.command(&["user", "add", name, "--role", role, "--password-stdin"]).assert_ok();
        }
    }

    pub fn stranger(&self) -> Client {
        Client::at(&self.url)
    }

    /// A client with a new bearer token.
    pub fn api(&self, user: &str) -> Client {
        self.add_user(user, user);
        let token = self.command(&["token", "add", user]).assert_ok().stdout.clone();
        self.stranger().with("authorization", &format!("Bearer {}", token.strip_suffix('\n').unwrap()))
    }

    /// A client with a new session, whose forms carry its CSRF token.
    pub fn session(&self, user: &str) -> Client {
        self.add_user(user, user);
        let reply = self.stranger().submit("/login", &[("name", user), ("password", PASSWORD)]);
        let client = self.stranger().with("cookie", reply.header("set-cookie").split(';').next().unwrap());
        Client { csrf: client.get("/account").field("csrf"), ..client }
    }

    /// A browser that has signed in.
    pub fn browser(&self, user: &str) -> Browser {
        self.add_user(user, user);
        let browser = Browser::start(&self.url);
        browser.sign_in(user);
        browser
    }
}

/// It follows no redirect and keeps no cookie.
#[derive(Clone)]
pub struct Client {
    url: String,
    headers: Vec<(String, String)>,
    pub csrf: String,
}

impl Client {
    /// The same client with one more header.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::read(self.open("GET", path, String::new()))
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        Reply::read(self.with("content-type", "application/json").open("POST", path, body.to_string()))
    }

    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let body = serde_urlencoded::to_string([&[("csrf", self.csrf.as_str())], fields].concat()).unwrap();
        Reply::read(self.with("content-type", "application/x-www-form-urlencoded").open("POST", path, body))
    }

    /// Waits until the resource at `path` has that state, and gives it.
    #[track_caller]
    pub fn wait_for_state(&self, path: &str, state: &str) -> Value {
        let mut resource = Value::Null;
        eventually(&format!("{path} is {state}"), || {
            resource = self.get(path).json();
            assert!(resource["state"] != "failed" || state == "failed", "it failed: {resource}");
            resource["state"] == state
        });
        resource
    }

    /// The answer with its body unread, as for a stream.
    pub fn open(&self, method: &str, path: &str, body: String) -> ureq::http::Response<ureq::Body> {
        let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = settings.timeout_global(Some(PATIENCE)).build().new_agent();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        }
        .unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// For another server of the test's own, such as the browser's driver.
    pub fn at(url: &str) -> Self {
        Self { url: url.to_owned(), headers: Vec::new(), csrf: String::new() }
    }
}

pub struct Reply {
    pub status: u16,
    pub body: String,
    headers: HeaderMap,
}

impl Reply {
    pub fn read(response: ureq::http::Response<ureq::Body>) -> Self {
        let (head, body) = response.into_parts();
        let body = body.into_with_config().limit(u64::MAX).read_to_string().unwrap();
        Self { status: head.status.as_u16(), body, headers: head.headers }
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{} and not JSON: {:.2000}", self.status, self.body))
    }

    /// The value of a form's hidden field.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let (_, rest) = self.body.split_once(&format!(r#"name="{name}" value=""#)).expect("the page has the field");
        rest[..rest.find('"').unwrap()].to_owned()
    }

    #[track_caller]
    pub fn assert_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{:.3000}", self.body.rsplit("<main").next().unwrap());
        self
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.body.contains(text), "no {text:?} in {:.3000}", self.body.rsplit("<main").next().unwrap());
        self
    }
}

use std::fmt;
use std::fs;
use std::process::{Child, Command};
use std::sync::Mutex;

use tempfile::NamedTempFile;

use super::{Value, eventually};

/// A running program, with its output kept. Dropping it kills it.
pub struct Process {
    child: Mutex<Child>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Self { child: Mutex::new(child), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    /// `INT`, `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        assert!(self.is_running(), "the process ended before SIG{name}:\n{}", self.so_far());
        let sent = Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.id())).status().unwrap();
        assert!(sent.success());
    }

    /// kill -9.
    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    pub fn is_running(&self) -> bool {
        self.child.lock().unwrap().try_wait().unwrap().is_none()
    }

    /// What it has printed by now.
    pub fn so_far(&self) -> Outcome {
        let code = self.child.lock().unwrap().try_wait().unwrap().and_then(|status| status.code());
        let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome { code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// Waits until it has printed `text`, and gives that line.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) -> String {
        let line = || self.so_far().output().lines().find(|line| line.contains(text)).map(str::to_owned);
        eventually(&format!("the process says {text:?}"), || !self.is_running() || line().is_some());
        line().unwrap_or_else(|| panic!("the process ended without saying {text:?}:\n{}", self.so_far()))
    }

    /// Like [`eventually`], but fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let mut holds = false;
        eventually(what, || {
            let ended = !self.is_running();
            holds = condition();
            holds || ended
        });
        assert!(holds, "the process ended before {what}");
    }

    #[track_caller]
    pub fn wait(&self) -> Outcome {
        eventually("the process ends", || !self.is_running());
        self.so_far()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- a process of the failed test: {}", self.so_far());
        }
        self.kill();
    }
}

pub struct Outcome {
    /// None while it runs, and if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// The standard output, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {self}"))
    }

    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        self.assert_code(0)
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert!(self.code == Some(code), "expected exit code {code}, but {self}");
        self
    }

    /// On either stream, in any capitals.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.output().to_lowercase().contains(&text.to_lowercase()), "expected {text:?}, but {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let output = self.output();
        let end = &output[output.floor_char_boundary(output.len().saturating_sub(4000))..];
        write!(f, "exit code {:?}, output:\n{end}", self.code)
    }
}

//! A temporary database server on the loopback interface, which never outlives this process.

use std::fs::{self, File};
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::Program;
use crate::mysql::{Endpoint, Tls};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A shell script that cleans up after this process, and leads the process group that the server joins. Its standard
/// input closes when this process ends, even by SIGKILL, when no destructor runs. The second `rm` removes files that a
/// running server wrote during the first.
const GUARD_SCRIPT: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1" || rm -rf -- "$1"; kill -s KILL 0"#;

/// Runs at startup. `root` has no password, so this limits it to the socket in the private directory.
const STARTUP_SQL: &str = "SET sql_log_bin = 0;\nDROP USER IF EXISTS root@'127.0.0.1', root@'::1';\n";

#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// The directory in which the server's directory is created. The default is the system's temporary directory.
    pub parent: Option<PathBuf>,
    /// A data directory from [`Program::initialize`] to copy, which is much faster than initializing a new one.
    pub template: Option<PathBuf>,
    /// More arguments for the server. They override the built-in ones.
    pub options: Vec<String>,
}

/// Dropping it kills the server and removes its data. Its methods block.
#[derive(Debug)]
pub struct Server {
    /// A change takes effect at the next [`Self::restart`].
    pub options: Vec<String>,
    program: Program,
    folder: PathBuf,
    port: u16,
    guard: Child,
    process: Option<Child>,
}

impl Server {
    pub fn start(program: &Program, setup: Setup) -> Result<Self> {
        let port = free_port()?;
        let parent = setup.parent.unwrap_or_else(std::env::temp_dir);
        let folder = tempfile::Builder::new()
            .prefix("rowferry-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let guard = Command::new("sh")
            .args(["-c", GUARD_SCRIPT, "rowferry-guard"])
            .arg(folder.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run sh")?;
        let (program, options, folder) = (program.clone(), setup.options, folder.keep());
        let mut server = Self { options, program, folder, port, guard, process: None };
        server.create_data_directory(setup.template.as_deref())?;
        server.restart()?;
        Ok(server)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The server's directory. Only its owner can access it, and it is removed with the server.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("socket")
    }

    /// The `root` account, which connects through the socket. Use it to create accounts for TCP connections.
    pub fn admin(&self) -> Endpoint {
        Endpoint {
            host: "localhost".to_owned(),
            socket: Some(self.socket()),
            user: "root".to_owned(),
            tls: Tls::Disable,
            ..Endpoint::default()
        }
    }

    /// Kills the server with SIGKILL. Its data is kept for [`Self::restart`].
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // These calls only fail if the server has already exited.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills the server if it is running, starts it with the same port and data, and waits until it responds.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        let mut command = self.program.serve(&self.folder.join("data"), &self.folder.join("tmp"));
        command.args(["--bind-address=127.0.0.1", "--skip-name-resolve"]);
        command.args([format!("--port={}", self.port), format!("--server-id={}", self.port)]);
        for (option, file) in
            [("socket", "socket"), ("pid-file", "pid"), ("init-file", "start.sql"), ("secure-file-priv", "tmp")]
        {
            command.arg(format!("--{option}={}", self.folder.join(file).display()));
        }
        command.args(&self.options);
        self.process = Some(self.spawn(command)?);

        let started = Instant::now();
        while !self.is_ready() {
            let ended = self.process.as_mut().map(Child::try_wait).transpose()?.flatten().is_some();
            if ended || started.elapsed() > START_TIMEOUT {
                bail!("{} did not start:\n{}", self.program.path.display(), self.log_tail());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn create_data_directory(&self, template: Option<&Path>) -> Result<()> {
        let (data, tmpdir) = (self.folder.join("data"), self.folder.join("tmp"));
        fs::create_dir(&tmpdir)?;
        fs::write(self.folder.join("start.sql"), STARTUP_SQL)?;
        let command = match template {
            Some(template) => {
                let mut copy = Command::new("cp");
                copy.arg("-R").args([template, &data]);
                copy
            }
            None => self.program.initialize(&data, &tmpdir)?,
        };
        ensure!(self.spawn(command)?.wait()?.success(), "cannot create {}:\n{}", data.display(), self.log_tail());
        // MySQL stores its UUID in this file, and two copies must not appear to be the same server.
        let identity = data.join("auto.cnf");
        if identity.exists() {
            fs::remove_file(identity)?;
        }
        Ok(())
    }

    fn spawn(&self, mut command: Command) -> Result<Child> {
        let log = File::create(self.folder.join("log"))?;
        command.process_group(self.guard.id().try_into()?).current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))
    }

    /// Whether the server sends its handshake. The socket alone proves nothing, because it exists before the server is
    /// ready.
    fn is_ready(&self) -> bool {
        let greeting = UnixStream::connect(self.socket()).and_then(|mut stream| {
            stream.set_read_timeout(Some(Duration::from_secs(1)))?;
            stream.read_exact(&mut [0])
        });
        greeting.is_ok()
    }

    fn log_tail(&self) -> String {
        let log = fs::read(self.folder.join("log")).unwrap_or_default();
        String::from_utf8_lossy(&log).lines().tail(15).join("\n")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        // Waiting closes the guard's standard input, which makes the guard remove the directory.
        let _ = self.guard.wait();
    }
}

/// Picks a port below the ephemeral range, because an outgoing connection could take an ephemeral port during a
/// restart.
fn free_port() -> Result<u16> {
    let mut candidates = std::iter::repeat_with(|| rand::random_range(10_000..32_000)).take(100);
    candidates.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()).context("no free port on loopback")
}

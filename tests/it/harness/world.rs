use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::oracle::Expectation;
use super::{Db, Outcome, Process, Proxy, Server, Value, json};

/// A source schema, an archive schema and a config file that joins them.
pub struct World {
    pub source: Db,
    pub destination: Db,
    /// Written out at each start of the binary.
    pub config: Value,
    /// The tables that the oracle compares.
    pub tables: Vec<String>,
    pub expected: Expectation,
    /// The binary's working directory.
    pub folder: TempDir,
    proxies: Vec<Proxy>,
}

impl World {
    /// On the servers that all tests share.
    pub fn new() -> Self {
        let (source, destination) = std::thread::scope(|scope| {
            let source = scope.spawn(Server::source);
            let destination = Server::destination();
            (source.join().unwrap(), destination)
        });
        Self::on(source, destination)
    }

    pub fn on(source: Server, destination: Server) -> Self {
        let (source, destination) = (Db::fresh(&source, "app"), Db::fresh(&destination, "archive"));
        let config = json!({
            "source": source.config(),
            "destination": destination.config(),
            "processing": {"batch_size": 50, "sleep_seconds": 0},
            "logging": {"level": "warn"},
            "jobs": {},
        });
        let (expected, folder) = (Expectation::default(), TempDir::new().unwrap());
        Self { source, destination, config, tables: Vec::new(), expected, folder, proxies: Vec::new() }
    }

    /// Where users, sessions and tokens are by default.
    pub fn accounts(&self) -> Db {
        self.destination.server.db(&format!("rowferry_accounts_{}", self.destination.name))
    }

    /// Creates the same tables on both sides.
    #[track_caller]
    pub fn create(&mut self, schema: &str) {
        self.create_each(schema, schema);
    }

    #[track_caller]
    pub fn create_each(&mut self, source: &str, destination: &str) {
        self.source.load(source);
        self.destination.load(destination);
        self.tables = self.source.column("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'");
    }

    /// Defines the job `job`, with the key `id`, and gives it for further changes.
    pub fn job(&mut self, root: &str, filter: &str, relations: impl IntoIterator<Item = Value>) -> &mut Value {
        let job = &mut self.config["jobs"]["job"];
        *job = nest(json!({"root_table": root, "primary_key": "id", "where": filter}), relations);
        job
    }

    /// From now on the binary reaches the source through the proxy that this gives.
    pub fn proxy_source(&mut self) -> Proxy {
        self.proxy("source", self.source.server.port)
    }

    pub fn proxy_destination(&mut self) -> Proxy {
        self.proxy("destination", self.destination.server.port)
    }

    fn proxy(&mut self, side: &str, port: u16) -> Proxy {
        let proxy = Proxy::to(port);
        self.config[side]["port"] = json!(proxy.port);
        self.proxies.push(proxy.clone());
        proxy
    }

    /// Writes the config file, and gives its path.
    pub fn write_config(&self) -> PathBuf {
        // By a rename, since a process that was started a moment ago may be reading it.
        let (draft, path) = (self.folder.path().join("draft"), self.folder.path().join("archiver.yaml"));
        std::fs::write(&draft, serde_yaml::to_string(&self.config).unwrap()).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    /// The binary with just these arguments. It neither writes the config nor names it.
    pub fn bare_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowferry"));
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    /// The binary with these arguments, and the config unless they name one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let (mut command, config) = (self.bare_command(arguments), self.write_config());
        if !arguments.contains(&"-c") {
            command.arg("-c").arg(config);
        }
        command
    }

    pub fn start_args(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn run_args(&self, arguments: &[&str]) -> Outcome {
        self.start_args(arguments).wait()
    }

    /// A second world that has this one's archive and jobs, and the rows that its source has now in a schema of the same
    /// name on the destination's server.
    pub fn other_source(&self) -> Self {
        let source = self.source.copy_to(&self.destination.server, &self.source.name);
        let config = self.config.clone().with("source", source.config());
        let (destination, tables) = (self.destination.clone(), self.tables.clone());
        let (expected, folder) = (Expectation::default(), TempDir::new().unwrap());
        Self { source, destination, config, tables, expected, folder, proxies: Vec::new() }
    }

    /// Starts a command, given as words between spaces, for the job `job`.
    pub fn start(&self, words: &str) -> Process {
        let arguments: Vec<_> = words.split(' ').chain(["--job", "job"]).collect();
        // Some tests freeze it. In the tests' own process group, it would be woken when that group is orphaned.
        Process::spawn(self.command(&arguments).process_group(0))
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Outcome {
        self.start(words).wait()
    }
}

impl Drop for World {
    /// Catalogue queries slow down with every table on the shared servers.
    fn drop(&mut self) {
        self.proxies.iter().for_each(Proxy::cut_all);
        for side in [&self.source, &self.destination, &self.accounts()] {
            let drop = format!("SET lock_wait_timeout = 2, foreign_key_checks = 0; DROP DATABASE {}", side.name);
            let _ = side.try_sql(&drop);
        }
    }
}

/// A relation to a table whose key is `id`.
pub fn relation(table: &str, foreign_key: &str, relations: impl IntoIterator<Item = Value>) -> Value {
    nest(json!({"table": table, "primary_key": "id", "foreign_key": foreign_key}), relations)
}

fn nest(parent: Value, relations: impl IntoIterator<Item = Value>) -> Value {
    let relations: Vec<_> = relations.into_iter().collect();
    if relations.is_empty() { parent } else { parent.with("relations", relations) }
}

pub trait With {
    /// `relation(..).with("action", "block")`.
    fn with(self, key: &str, value: impl serde::Serialize) -> Self;
}

impl With for Value {
    fn with(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self[key] = json!(value);
        self
    }
}

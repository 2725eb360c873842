use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use rowferry::demo::{self, Program, Setup};
use rowferry::mysql::{Endpoint, Flavor};

use super::{Db, Value, eventually, json};

/// The user name and password of the account that may do everything.
pub const FERRY: &str = "ferry";

const OPTIONS: [&str; 4] = [
    "--max-allowed-packet=64M",
    "--max-connections=1000",
    "--character-set-server=utf8mb4",
    // A server that the proxy cuts off again and again must not ban loopback.
    "--max-connect-errors=1000000",
];

pub fn program() -> &'static Program {
    static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
        let named = std::env::var_os("ROWFERRY_TEST_SERVER");
        named.map_or_else(Program::on_path, |path| Program::at(Path::new(&path))).expect("the tests need a server")
    });
    &PROGRAM
}

pub fn is_mariadb() -> bool {
    program().flavor == Flavor::MariaDb
}

/// A running server. It is killed when its last clone is dropped.
#[derive(Clone)]
pub struct Server {
    pub port: u16,
    pub socket: PathBuf,
    pub(super) admin: Endpoint,
    process: Arc<Mutex<demo::Server>>,
}

impl Server {
    /// The source that all tests share.
    pub fn source() -> Self {
        static SHARED: LazyLock<Server> = LazyLock::new(|| Server::start(&[]));
        SHARED.clone()
    }

    /// The destination that all tests share.
    pub fn destination() -> Self {
        static SHARED: LazyLock<Server> = LazyLock::new(|| Server::start(&[]));
        SHARED.clone()
    }

    /// A server of the test's own. `--loose-NAME` is for an option that only one of the two flavors knows.
    pub fn start(options: &[&str]) -> Self {
        let memory = Path::new("/dev/shm");
        let setup = Setup {
            parent: has_room(memory).then(|| memory.to_owned()),
            template: Some(template().to_owned()),
            options: OPTIONS.iter().chain(options).map(|&option| option.to_owned()).collect(),
        };
        let process = demo::Server::start(program(), setup).unwrap_or_else(|error| panic!("{error:#}"));
        let (port, socket, admin) = (process.port(), process.socket(), process.admin());
        let server = Self { port, socket, admin, process: Arc::new(Mutex::new(process)) };
        server.sql(&format!(
            "SET sql_log_bin = 0; CREATE USER {FERRY} IDENTIFIED BY '{FERRY}'; GRANT ALL ON *.* TO {FERRY}"
        ));
        server
    }

    /// kill -9.
    pub fn kill(&self) {
        self.process.lock().unwrap().kill();
    }

    /// kill -9 if it still runs, and a start on the same port and data.
    pub fn restart(&self) {
        self.process.lock().unwrap().restart().unwrap_or_else(|error| panic!("{error:#}"));
    }

    pub fn restart_with(&self, option: &str) {
        self.process.lock().unwrap().options.push(option.to_owned());
        self.restart();
    }

    /// The schema of this name, which need not exist yet.
    pub fn db(&self, name: &str) -> Db {
        Db { server: self.clone(), name: name.to_owned() }
    }

    /// Like [`Db::sql`], with no default schema.
    #[track_caller]
    pub fn sql(&self, script: &str) -> Vec<Vec<String>> {
        self.db("").sql(script)
    }

    /// How a config file reaches this server as `ferry`.
    pub fn config(&self) -> Value {
        json!({"host": "127.0.0.1", "port": self.port, "user": FERRY, "password": FERRY, "tls": "disable"})
    }

    /// Follows `primary`, which needs `--log-bin`, from where its log ends now.
    pub fn replicate_from(&self, primary: &Server) {
        let ((file, position), port) = (primary.end_of_binlog(), primary.port);
        self.sql(&if is_mariadb() {
            format!(
                "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = '{FERRY}',
                 MASTER_PASSWORD = '{FERRY}', MASTER_LOG_FILE = '{file}', MASTER_LOG_POS = {position}; START REPLICA"
            )
        } else {
            format!(
                "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = '{FERRY}',
                 SOURCE_PASSWORD = '{FERRY}', SOURCE_LOG_FILE = '{file}', SOURCE_LOG_POS = {position},
                 GET_SOURCE_PUBLIC_KEY = 1; START REPLICA"
            )
        });
        self.catch_up_with(primary);
    }

    /// Waits until this replica has applied all that `primary` has logged.
    pub fn catch_up_with(&self, primary: &Server) {
        let (file, position) = primary.end_of_binlog();
        let wait = format!("SELECT MASTER_POS_WAIT('{file}', {position}, 1) >= 0");
        eventually("the replica has caught up", || self.sql(&wait) == [["1"]]);
    }

    fn end_of_binlog(&self) -> (String, String) {
        let status = self.sql(if is_mariadb() { "SHOW MASTER STATUS" } else { "SHOW BINARY LOG STATUS" });
        let status = status.first().expect("a primary needs --log-bin");
        (status[0].clone(), status[1].clone())
    }
}

/// A container's /dev/shm often has only 64 MB.
fn has_room(folder: &Path) -> bool {
    let Ok(df) = std::process::Command::new("df").arg("-Pk").arg(folder).output() else { return false };
    let free = String::from_utf8_lossy(&df.stdout).split_whitespace().rev().nth(2).map(str::parse::<u64>);
    matches!(free, Some(Ok(kilobytes)) if kilobytes > 2_000_000)
}

/// An initialised data folder, made once for each version of the server and kept with the build.
fn template() -> &'static Path {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        program().version.hash(&mut hasher);
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let template = cache.join(format!("server-{:016x}", hasher.finish()));
        fs::create_dir_all(cache).unwrap();
        let lock = File::create(template.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !template.exists() {
            let scratch = tempfile::tempdir_in(cache).unwrap();
            let data = scratch.path().join("data");
            let output = program().initialize(&data, scratch.path()).unwrap().output().unwrap();
            assert!(output.status.success(), "cannot initialise: {}", String::from_utf8_lossy(&output.stderr));
            fs::rename(data, &template).unwrap();
        }
        template
    });
    &TEMPLATE
}

//! An installed `mysqld` or `mariadbd`, and the command lines that it needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::mysql::Flavor;

/// The directories where packages install the server. They are usually not on an ordinary user's PATH.
const SYSTEM_DIRECTORIES: [&str; 3] = ["/usr/sbin", "/usr/local/sbin", "/usr/libexec"];

/// Options that keep the server small, so that many can share a machine. Native AIO is off because all processes on a
/// machine share one limit for it.
const SMALL_SERVER_OPTIONS: [&str; 4] = [
    "--innodb-use-native-aio=0",
    "--innodb-log-buffer-size=8M",
    "--innodb-buffer-pool-dump-at-shutdown=0",
    "--innodb-buffer-pool-load-at-startup=0",
];

#[derive(Debug, Clone)]
pub struct Program {
    pub path: PathBuf,
    pub flavor: Flavor,
    /// What `--version` prints.
    pub version: String,
}

impl Program {
    pub fn at(path: &Path) -> Result<Self> {
        let output = Command::new(path).arg("--version").output();
        let output = output.with_context(|| format!("cannot run the database server {}", path.display()))?;
        let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        ensure!(
            output.status.success() && version.contains(" Ver "),
            "{} does not respond to --version as a MySQL or MariaDB server does: give the path of a mysqld or \
             mariadbd",
            path.display()
        );
        let flavor = if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql };
        // A name without a directory is resolved through PATH. Any other path is made absolute, because the server runs
        // in its own directory.
        let path = if path.components().count() > 1 { std::path::absolute(path)? } else { path.to_owned() };
        Ok(Self { path, flavor, version })
    }

    pub fn on_path() -> Result<Self> {
        let path = search([], ["mariadbd", "mysqld"])
            .context("there is no mysqld or mariadbd on PATH: install MySQL or MariaDB, as scripts/demo does")?;
        Self::at(&path)
    }

    /// Returns the command that initializes the new data directory `data`, with a `root` account that has no password.
    pub fn initialize(&self, data: &Path, tmpdir: &Path) -> Result<Command> {
        Ok(match self.flavor {
            Flavor::MySql => {
                let mut command = self.command(&self.path, data, tmpdir);
                command.arg("--initialize-insecure");
                command
            }
            Flavor::MariaDb => {
                let home = self.path.parent().and_then(Path::parent);
                let beside = home.into_iter().flat_map(|home| [home.join("bin"), home.join("scripts")]);
                let installer = search(beside, ["mariadb-install-db", "mysql_install_db"]).with_context(|| {
                    format!("there is no mariadb-install-db beside {} or on PATH: install it", self.path.display())
                })?;
                let mut command = self.command(&installer, data, tmpdir);
                command.args(["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]);
                command
            }
        })
    }

    pub(super) fn serve(&self, data: &Path, tmpdir: &Path) -> Command {
        let mut command = self.command(&self.path, data, tmpdir);
        // The server only runs as root if `--user=root` is given, and ignores the option for any other user.
        command.args(["--user=root", "--loose-mysqlx=OFF"]);
        command
    }

    fn command(&self, program: &Path, data: &Path, tmpdir: &Path) -> Command {
        let mut command = Command::new(program);
        command.arg("--no-defaults").arg(format!("--datadir={}", data.display()));
        // Each server needs its own tmpdir. At startup, a server deletes the temporary tables that it finds there, even
        // those of another server.
        command.arg(format!("--tmpdir={}", tmpdir.display())).args(SMALL_SERVER_OPTIONS);
        command.arg(match self.flavor {
            Flavor::MySql => "--innodb-redo-log-capacity=48M",
            Flavor::MariaDb => "--innodb-log-file-size=48M",
        });
        command
    }
}

fn search(first: impl IntoIterator<Item = PathBuf>, names: [&str; 2]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = first.into_iter().chain(env::split_paths(&path)).chain(SYSTEM_DIRECTORIES.map(PathBuf::from));
    folders.flat_map(|folder| names.map(|name| folder.join(name))).find(|candidate| candidate.is_file())
}

//! An installed `mysqld` or `mariadbd`, and the command lines that it needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::mysql::Flavor;

/// Where packages put the server. A plain user's PATH lacks them.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/sbin", "/usr/local/sbin", "/usr/libexec"];

/// Small, and able to share a machine: native AIO draws on a limit that all its processes have in common.
const SMALL: [&str; 4] = [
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
            "{} does not answer --version as a MySQL or MariaDB server does: name a mysqld or a mariadbd",
            path.display()
        );
        let flavor = if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql };
        // A bare name is for PATH to resolve. Any other must hold when the server runs in its own folder.
        let path = if path.components().count() > 1 { std::path::absolute(path)? } else { path.to_owned() };
        Ok(Self { path, flavor, version })
    }

    pub fn on_path() -> Result<Self> {
        let path = search([], ["mariadbd", "mysqld"])
            .context("there is no mysqld or mariadbd on PATH: install MySQL or MariaDB, as scripts/demo does")?;
        Self::at(&path)
    }

    /// Fills the new folder `data`, with a `root` account that has no password.
    pub fn initialize(&self, data: &Path, scratch: &Path) -> Result<Command> {
        Ok(match self.flavor {
            Flavor::MySql => {
                let mut command = self.command(&self.path, data, scratch);
                command.arg("--initialize-insecure");
                command
            }
            Flavor::MariaDb => {
                let home = self.path.parent().and_then(Path::parent);
                let beside = home.into_iter().flat_map(|home| [home.join("bin"), home.join("scripts")]);
                let installer = search(beside, ["mariadb-install-db", "mysql_install_db"]).with_context(|| {
                    format!("there is no mariadb-install-db beside {} or on PATH: install it", self.path.display())
                })?;
                let mut command = self.command(&installer, data, scratch);
                command.args(["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]);
                command
            }
        })
    }

    pub(super) fn serve(&self, data: &Path, scratch: &Path) -> Command {
        let mut command = self.command(&self.path, data, scratch);
        // Root must say so, and for anyone else the server ignores it.
        command.args(["--user=root", "--loose-mysqlx=OFF"]);
        command
    }

    fn command(&self, program: &Path, data: &Path, scratch: &Path) -> Command {
        let mut command = Command::new(program);
        command.arg("--no-defaults").arg(format!("--datadir={}", data.display()));
        // A server that starts deletes the temporary tables that it finds, another server's included.
        command.arg(format!("--tmpdir={}", scratch.display())).args(SMALL);
        command.arg(match self.flavor {
            Flavor::MySql => "--innodb-redo-log-capacity=48M",
            Flavor::MariaDb => "--innodb-log-file-size=48M",
        });
        command
    }
}

fn search(first: impl IntoIterator<Item = PathBuf>, names: [&str; 2]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = first.into_iter().chain(env::split_paths(&path)).chain(SYSTEM_FOLDERS.map(PathBuf::from));
    folders.flat_map(|folder| names.map(|name| folder.join(name))).find(|candidate| candidate.is_file())
}

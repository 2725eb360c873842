use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A private certificate authority, and a server certificate from it for the name `localhost` alone.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        for arguments in [
            "-subj /CN=authority -keyout ca-key.pem -out ca.pem",
            "-subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE",
        ] {
            let arguments = request.split(' ').chain(arguments.split(' '));
            let output = Command::new("openssl").args(arguments).current_dir(&folder).output().expect("openssl runs");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Self(folder)
    }

    /// For `tls_ca`.
    pub fn authority(&self) -> PathBuf {
        self.file("ca")
    }

    /// `ca`, `cert` or `key`.
    pub fn file(&self, part: &str) -> PathBuf {
        self.0.path().join(format!("{part}.pem"))
    }

    /// For `Server::start`.
    pub fn options(&self) -> [String; 3] {
        ["ca", "cert", "key"].map(|part| format!("--ssl-{part}={}", self.file(part).display()))
    }
}

//! Reads the blocks that say how to connect to a server.

use std::path::{Path, PathBuf};

use super::field::{Block, Field};
use super::file::read_text;
use crate::mysql::{Endpoint, Secret, Tls};

pub const ENDPOINT_KEYS: &[&str] =
    &["host", "port", "user", "password", "password_env", "password_file", "socket", "tls", "tls_ca"];

#[derive(Debug, Clone, PartialEq)]
pub struct Database {
    pub endpoint: Endpoint,
    pub max_connections: u32,
    pub max_idle_connections: u32,
}

/// What is needed to resolve the config's references to other files and to environment variables.
#[derive(Clone, Copy)]
pub struct ReadContext<'a> {
    /// The directory that relative paths start from.
    pub folder: &'a Path,
    /// Whether to read the secrets that are kept in environment variables and files.
    pub fetch_secrets: bool,
}

impl ReadContext<'_> {
    /// Reads the block named `side`. It also returns the values of the extra keys in `schemas`.
    pub fn database<const N: usize>(
        self,
        top_level: &Block,
        side: &str,
        schemas: [&'static str; N],
    ) -> (Database, [Option<String>; N]) {
        let keys = [ENDPOINT_KEYS, &["database", "max_connections", "max_idle_connections"], &schemas].concat();
        let field = top_level.required(side, "give its `host`, `user`, `password` and `database`");
        let block = field.map(|field| field.block(&keys)).unwrap_or_default();
        let count = |key| block.get(key).and_then(|field| field.integer(0..=100_000)).filter(|&count| count > 0);
        let database = Database {
            endpoint: Endpoint {
                database: text_or_empty(block.required("database", "give the name of the schema")),
                ..self.endpoint(&block)
            },
            max_connections: count("max_connections").unwrap_or(10),
            max_idle_connections: count("max_idle_connections").unwrap_or(5),
        };
        (database, schemas.map(|key| block.get(key).map(|field| text_or_empty(Some(field)))))
    }

    pub fn endpoint(self, block: &Block) -> Endpoint {
        use Tls::{Disable, Preferred, Required, SkipVerify};
        let socket = block.get("socket").and_then(|field| self.path(&field));
        let host = if socket.is_some() {
            block.get("host")
        } else {
            block.required("host", "give the server's host name or IP address, or use `socket`")
        };
        let modes =
            [("disable", Disable), ("preferred", Preferred), ("skip-verify", SkipVerify), ("required", Required)];
        let tls = block.get("tls").and_then(|field| field.choice(&modes)).unwrap_or_default();
        if let Some(field) = block.get("tls_ca").filter(|_| tls != Required) {
            field.report("the server's certificate is only checked with `tls: required`. Set that, or remove `tls_ca`");
        }
        Endpoint {
            host: host.and_then(|field| host_name(&field)).unwrap_or("localhost").to_owned(),
            port: block.get("port").and_then(|field| field.integer(1..=65_535)).unwrap_or(3306),
            socket,
            user: text_or_empty(block.required("user", "give the name of the database account")),
            password: self.secret(block, "password").unwrap_or_default(),
            database: String::new(),
            tls,
            tls_ca: block.get("tls_ca").and_then(|field| self.path(&field)),
        }
    }

    /// The value of `KEY`, of the variable that `KEY_env` names, or of the file that `KEY_file` names.
    pub fn secret(self, block: &Block, key: &str) -> Option<Secret> {
        let inline = block.given(key).filter(|field| field.text().is_some_and(|text| !text.is_empty()));
        // The messages do not quote the variable's name or the path, because people put the secret itself there by
        // mistake.
        let text = match (inline, block.get(&format!("{key}_env")), block.get(&format!("{key}_file"))) {
            (None, None, None) => None,
            (Some(inline), None, None) => inline.text().map(str::to_owned),
            (None, Some(_), None) | (None, None, Some(_)) if !self.fetch_secrets => None,
            (None, Some(name), None) => std::env::var(name.text()?).ok().or_else(|| {
                name.reject("the environment variable named here is not set: export it before starting Rowferry")
            }),
            (None, None, Some(file)) => match read_text(&self.path(&file)?) {
                Ok(text) => Some(text.trim_end_matches(['\r', '\n']).to_owned()),
                Err(cause) => file.reject(format!("cannot read the file named here: {cause}")),
            },
            _ => {
                block.report(format!("more than one of `{key}`, `{key}_env` and `{key}_file` is set: keep only one"));
                None
            }
        };
        text.map(Secret::new)
    }

    fn path(self, field: &Field) -> Option<PathBuf> {
        Some(self.folder.join(field.text()?))
    }
}

fn text_or_empty(field: Option<Field>) -> String {
    field.and_then(|field| field.text()).unwrap_or_default().to_owned()
}

fn host_name<'a>(field: &Field<'a>) -> Option<&'a str> {
    let host = field.text()?.trim().trim_start_matches('[').trim_end_matches(']');
    // The message does not quote the value, because a connection string contains a password.
    if host.contains(['@', '/']) || host.contains(char::is_whitespace) || host.matches(':').count() == 1 {
        return field.reject(
            "this must be only a host name or an IP address. Use the keys `port`, `user`, `password` and `socket` \
             for the rest",
        );
    }
    Some(host)
}

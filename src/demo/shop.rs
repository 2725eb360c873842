//! A sample shop on one temporary server, its empty archive on another, and a config file with jobs for them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rand::distr::{Alphanumeric, SampleString};

use super::{Program, Server, Setup};
use crate::mysql;

const USER: &str = "rowferry";

/// Dropping it removes the servers, their data and the config file.
#[derive(Debug)]
pub struct Shop {
    pub config_path: PathBuf,
    _servers: [Server; 2],
}

impl Shop {
    pub async fn open(program: &Program) -> Result<Self> {
        let ((source, source_block), (archive, archive_block)) = tokio::try_join!(
            start_server(program, "shop", concat!(include_str!("schema.sql"), include_str!("data.sql"))),
            start_server(program, "archive", include_str!("schema.sql")),
        )?;
        // The config contains passwords, so it is written to the server's private directory.
        let config_path = source.folder().join("archiver.yaml");
        let config = format!("source: {source_block}\ndestination: {archive_block}\n\n{}", include_str!("jobs.yaml"));
        std::fs::write(&config_path, config)?;
        Ok(Self { config_path, _servers: [source, archive] })
    }
}

/// Starts a server with one schema. Returns it with the block of the config file that connects to it.
async fn start_server(program: &Program, schema: &str, script: &str) -> Result<(Server, String)> {
    let program = program.clone();
    let server = tokio::task::spawn_blocking(move || Server::start(&program, Setup::default())).await??;
    let password = Alphanumeric.sample_string(&mut rand::rng(), 24);
    let script = format!(
        "CREATE USER {USER} IDENTIFIED BY '{password}'; GRANT ALL ON *.* TO {USER};
         CREATE DATABASE {schema} CHARACTER SET utf8mb4; USE {schema}; SET sql_log_bin = 0; {}",
        script.trim_end()
    );
    let mut connection = server.admin().connect().await?;
    mysql::execute(&mut connection, script).await.with_context(|| format!("cannot load the demo's {schema} schema"))?;
    let port = server.port();
    Ok((
        server,
        format!("{{host: 127.0.0.1, port: {port}, user: {USER}, password: \"{password}\", database: {schema}}}"),
    ))
}

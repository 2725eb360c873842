//! The two servers, the data on them, and the check that a contestant has moved exactly the right rows.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rowferry::config::{Config, Job};
use rowferry::demo::{Program, Server, Setup};
use rowferry::graph::Graph;
use rowferry::mysql::{Connection, Flavor, execute, query, query_one};

use crate::bare;
use crate::workload::Workload;

const OPTIONS: [&str; 8] = [
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--sync-binlog=1",
    "--innodb-flush-log-at-trx-commit=1",
    "--innodb-buffer-pool-size=2G",
    "--innodb-use-native-aio=1",
    "--max-allowed-packet=64M",
    // pt-archiver's bulk mode needs it.
    "--local-infile=1",
];

/// A table's rows, and the sum of their checksums.
type Sum = (u64, u64);

pub struct Stage {
    pub source: Server,
    pub destination: Server,
    pub runs: usize,
    loaded: Option<Loaded>,
}

struct Loaded {
    workload: Workload,
    job: Job,
    /// By table: its name, an expression for its sum, the sum of all its rows, and that of those that are to go.
    tables: Vec<(String, String, Sum, Sum)>,
}

/// Where the selected rows should be after a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Archived,
    ArchivedOnSource,
    Copied,
    Purged,
    Untouched,
}

impl Stage {
    pub async fn start(program: &Program, runs: usize) -> Result<Self> {
        // A redo log that holds a whole run, so that no contestant meets a checkpoint that another one caused.
        // The others put back the defaults that a throwaway server does without.
        let own: &[&str] = match program.flavor {
            Flavor::MySql => &["--innodb-redo-log-capacity=2G", "--innodb-log-buffer-size=64M"],
            Flavor::MariaDb => &["--innodb-log-file-size=2G", "--innodb-log-buffer-size=16M"],
        };
        let options = OPTIONS.iter().chain(own).map(|&option| option.to_owned()).collect();
        let setup = Setup { options, ..Setup::default() };
        let (source, destination) = (Server::start(program, setup.clone())?, Server::start(program, setup)?);
        tokio::try_join!(break_in(&source), break_in(&destination))?;
        Ok(Self { source, destination, runs, loaded: None })
    }

    /// Puts the workload's data in the source's schema `app`, and empty tables in `archive` on both servers.
    pub async fn reload(&mut self, workload: Workload) -> Result<()> {
        if self.loaded.as_ref().is_none_or(|loaded| loaded.workload != workload) {
            self.loaded = Some(self.generate(workload).await?);
        }
        let (mut source, mut destination) = (admin(&self.source).await?, admin(&self.destination).await?);
        create(&mut destination, "archive", workload).await?;
        create(&mut source, "archive", workload).await?;
        create(&mut source, "app", workload).await?;
        execute(&mut source, "SET foreign_key_checks = 0").await?;
        for (table, ..) in &self.loaded().tables {
            execute(&mut source, format!("INSERT INTO {table} SELECT * FROM pristine.{table}; ANALYZE TABLE {table}"))
                .await?;
        }
        for connection in [&mut source, &mut destination] {
            settle(connection).await?;
        }
        Ok(())
    }

    pub fn job(&self) -> &Job {
        &self.loaded().job
    }

    pub fn selected_rows(&self) -> u64 {
        self.loaded().tables.iter().map(|(.., selected)| selected.0).sum()
    }

    /// A config file for the loaded workload, with default settings, that reaches the servers through these ports.
    pub fn write_config(&self, ports: [u16; 2]) -> Result<PathBuf> {
        let path = self.source.folder().join("archiver.yaml");
        std::fs::write(&path, config_text(self.loaded().workload, ports)?)?;
        Ok(path)
    }

    pub fn ports(&self) -> [u16; 2] {
        [self.source.port(), self.destination.port()]
    }

    pub async fn check(&self, end: End) -> Result<()> {
        let mut source = admin(&self.source).await?;
        let mut archive = admin(if end == End::ArchivedOnSource { &self.source } else { &self.destination }).await?;
        for (table, expression, all, selected) in &self.loaded().tables {
            let stays = if matches!(end, End::Copied | End::Untouched) {
                *all
            } else {
                (all.0 - selected.0, all.1 - selected.1)
            };
            let goes = if matches!(end, End::Purged | End::Untouched) { (0, 0) } else { *selected };
            ensure!(
                sum(&mut source, expression, &format!("app.{table} t")).await? == stays,
                "the source's {table} is wrong"
            );
            ensure!(
                sum(&mut archive, expression, &format!("archive.{table} t")).await? == goes,
                "the archive's {table} is wrong"
            );
        }
        Ok(())
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.as_ref().expect("a workload is loaded first")
    }

    async fn generate(&self, workload: Workload) -> Result<Loaded> {
        let mut source = admin(&self.source).await?;
        create(&mut source, "pristine", workload).await?;
        execute(&mut source, workload.data()?).await?;
        let job =
            Config::parse(&config_text(workload, self.ports())?, self.source.folder())?.job(workload.name)?.clone();
        let (graph, mut tables) = (Graph::new(&job), Vec::new());
        for id in graph.copy_order() {
            let table = graph.tables[id].name.clone();
            let columns = query(&mut source, format!("SHOW COLUMNS FROM {table}")).await?;
            let values = columns.iter().map(|column| format!("CRC32(t.{})", column.text(0))).join(", ");
            let expression = format!("COUNT(*), IFNULL(SUM(CRC32(CONCAT_WS(',', {values}))), 0)");
            let all = sum(&mut source, &expression, &format!("{table} t")).await?;
            let roots = format!("SELECT id FROM {} WHERE {}", job.root_table, job.filter);
            let selected = sum(&mut source, &expression, &bare::rows_of(&graph, id, &roots)).await?;
            tables.push((table, expression, all, selected));
        }
        Ok(Loaded { workload, job, tables })
    }
}

/// What is done on it is not logged: only the contestants' work is.
pub async fn admin(server: &Server) -> Result<Connection> {
    let mut connection = server.admin().connect().await?;
    execute(&mut connection, "SET sql_log_bin = 0").await?;
    Ok(connection)
}

/// Makes the contestants' account, and writes through the whole buffer pool and redo log, as a server in use has.
/// Otherwise whoever first touches a page of either pays the system for it, and only the source is worn in by the loads.
async fn break_in(server: &Server) -> Result<()> {
    let mut connection = admin(server).await?;
    let start = "CREATE USER bench IDENTIFIED BY 'bench'; GRANT ALL ON *.* TO bench; \
        CREATE DATABASE ballast; CREATE TABLE ballast.t (id SERIAL, megabyte LONGBLOB)";
    execute(&mut connection, start).await?;
    let rows = ["(REPEAT('x', 1 << 20))"; 32].join(", ");
    for _ in 0..66 {
        execute(&mut connection, format!("INSERT INTO ballast.t (megabyte) VALUES {rows}")).await?;
    }
    Ok(execute(&mut connection, "DROP DATABASE ballast").await.map(drop)?)
}

fn config_text(workload: Workload, [source, destination]: [u16; 2]) -> Result<String> {
    let account = "host: 127.0.0.1, user: bench, password: bench";
    Ok(format!(
        "source: {{{account}, port: {source}, database: app}}\ndestination: {{{account}, port: {destination}, database: archive}}\n{}\n",
        workload.job()?
    ))
}

async fn create(connection: &mut Connection, schema: &str, workload: Workload) -> Result<()> {
    let sql =
        format!("DROP DATABASE IF EXISTS {schema}; CREATE DATABASE {schema}; USE {schema};\n{}", workload.schema()?);
    Ok(execute(connection, sql).await.map(drop)?)
}

async fn sum(connection: &mut Connection, expression: &str, from: &str) -> Result<Sum> {
    let row = query_one(connection, format!("SELECT {expression} FROM {from}")).await?;
    Ok((row.parse(0)?, row.parse(1)?))
}

/// Lets the server write out the load, so that the next contestant does not pay for it.
async fn settle(connection: &mut Connection) -> Result<()> {
    let hurry = "FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW(); \
        SET @dirty = @@innodb_max_dirty_pages_pct, @low = @@innodb_max_dirty_pages_pct_lwm, \
            @io = @@innodb_io_capacity, @io_max = @@innodb_io_capacity_max; \
        SET GLOBAL innodb_io_capacity_max = 40000; SET GLOBAL innodb_io_capacity = 20000, innodb_max_dirty_pages_pct = 0";
    execute(connection, hurry).await?;
    let started = Instant::now();
    while status(connection, "Innodb_buffer_pool_pages_dirty").await? > 300 {
        ensure!(started.elapsed() < Duration::from_secs(300), "the server does not write out its dirty pages");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let relax = "SET GLOBAL innodb_io_capacity = @io, innodb_max_dirty_pages_pct = @dirty; \
        SET GLOBAL innodb_io_capacity_max = @io_max, innodb_max_dirty_pages_pct_lwm = @low";
    Ok(execute(connection, relax).await.map(drop)?)
}

pub async fn status(connection: &mut Connection, name: &str) -> Result<u64> {
    Ok(query_one(connection, format!("SHOW GLOBAL STATUS LIKE '{name}'")).await?.parse(1)?)
}

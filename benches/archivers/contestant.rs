//! Runs each contestant once, and measures it from outside.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowferry::config::Config;
use tokio::process::Command;

use crate::bare;
use crate::stage::Stage;

#[derive(Debug, Clone, Copy, Default)]
pub struct Measure {
    pub seconds: f64,
    pub peak_megabytes: f64,
}

/// The whole command, from its start to its exit, with its checks and its ledger.
pub async fn rowferry(stage: &Stage, ports: [u16; 2], words: &str) -> Result<Measure> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rowferry"));
    command.args(words.split(' ')).args(["--job", &stage.job().name, "--config"]).arg(stage.write_config(ports)?);
    measure(command).await
}

pub async fn bare_sql(stage: &Stage) -> Result<Measure> {
    let (source, started) = (Config::load(&stage.write_config(stage.ports())?)?.source.endpoint, Instant::now());
    bare::run(&source, stage.job()).await?;
    Ok(Measure { seconds: started.elapsed().as_secs_f64(), ..Measure::default() })
}

/// At its fastest. Its safety for AUTO_INCREMENT is off, since that keeps back a row that the others take.
pub async fn pt_archiver(stage: &Stage) -> Result<Measure> {
    let ([source, destination], job) = (stage.ports(), stage.job());
    let table = |port, schema| format!("h=127.0.0.1,P={port},u=bench,p=bench,L=1,D={schema},t={}", job.root_table);
    let mut command = Command::new("pt-archiver");
    command.args([
        "--source",
        &table(source, "app"),
        "--dest",
        &table(destination, "archive"),
        "--where",
        &job.filter.to_string(),
    ]);
    command.args("--bulk-insert --bulk-delete --limit 10000 --commit-each".split(' '));
    command.args(["--no-check-charset", "--no-version-check", "--nosafe-auto-increment"]);
    measure(command).await
}

async fn measure(mut command: Command) -> Result<Measure> {
    let started = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = child.with_context(|| format!("cannot run {:?}", command.as_std().get_program()))?;
    let (status, mut peak_megabytes) = (format!("/proc/{}/status", child.id().unwrap_or_default()), 0.0);
    let mut ended = std::pin::pin!(child.wait_with_output());
    let output = loop {
        if let Ok(output) = tokio::time::timeout(Duration::from_millis(20), &mut ended).await {
            break output?;
        }
        let text = std::fs::read_to_string(&status).unwrap_or_default();
        let kilobytes = text
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        peak_megabytes = kilobytes.map_or(peak_megabytes, |kilobytes| kilobytes / 1024.0);
    };
    let seconds = started.elapsed().as_secs_f64();
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    Ok(Measure { seconds, peak_megabytes })
}

//! Runs Rowferry, bare SQL and pt-archiver in turn on the same two servers, and prints medians and ratios.
//! `scripts/bench` starts it, and docs/performance.md gives the method.

mod application;
mod bare;
mod contestant;
mod delay;
mod scenarios;
mod stage;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use rowferry::demo::Program;
use strum::IntoEnumIterator;

use scenarios::Scenario;
use stage::Stage;

#[derive(Parser)]
struct Arguments {
    /// All of them, if none is named
    scenarios: Vec<Scenario>,
    /// A mysqld or a mariadbd
    #[arg(long)]
    server: PathBuf,
    /// Only these workloads, in the scenarios that have a choice
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<String>,
    /// How many runs each median is taken from
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Cargo passes it to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let program = Program::at(&arguments.server)?;
    println!(
        "{} {}, {} cores, medians of {}",
        program.flavor,
        program.version,
        std::thread::available_parallelism()?,
        arguments.runs
    );
    let mut stage = Stage::start(&program, arguments.runs.into()).await?;
    for scenario in
        Scenario::iter().filter(|scenario| arguments.scenarios.is_empty() || arguments.scenarios.contains(scenario))
    {
        scenario.run(&mut stage, &arguments.workloads).await?;
    }
    Ok(())
}

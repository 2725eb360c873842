//! What is measured. Each scenario prints a Markdown table.

use std::time::Duration;

use anyhow::{Result, ensure};
use rowferry::mysql::{execute, query, query_one};

use crate::application::Application;
use crate::contestant::{Measure, bare_sql, pt_archiver, rowferry};
use crate::delay::Delay;
use crate::stage::{End, Stage, admin, status};
use crate::workload::{self, FLAT, HUGE, SHOP, Workload};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::EnumIter)]
pub enum Scenario {
    /// Each workload against bare SQL, and single tables against pt-archiver
    Speed,
    /// With 10 ms added to every request
    Distance,
    /// The other commands
    Commands,
    /// An application's latency beside each archiver
    Load,
    /// At ten times the rows
    Scale,
    /// Memory, with rows of 40 MB
    Memory,
    /// On a source with 5,000 other tables. It stays that way, so this comes last
    Crowded,
}

impl Scenario {
    pub async fn run(self, stage: &mut Stage, only: &[String]) -> Result<()> {
        let (header, workloads): (&str, &[Workload]) = match self {
            Self::Speed => (
                "Workload | Rows | Rowferry, s | Bare SQL, s | Against bare SQL | pt-archiver, s | Against pt-archiver | Memory, MB | Lock p99, ms",
                &workload::ALL,
            ),
            Self::Distance => (
                "Workload | No delay, s | 10 ms, s | Speed kept | From the first batch on | Lock p99, ms",
                &[SHOP, FLAT],
            ),
            Self::Commands => ("Command on shop | Seconds | Rows a second | Memory, MB", &[SHOP]),
            Self::Load => {
                ("Workload | Beside | p50, ms | p99, ms | Lock waits | Waited in all, ms | Seconds", &[SHOP, FLAT])
            }
            Self::Scale => (
                "Workload | Rows | Rows a second | Against one tenth | Last quarter against first | Memory, MB | Lock p99, ms",
                &[SHOP, FLAT],
            ),
            Self::Memory => ("Workload | Rows | Seconds | Memory, MB", &[HUGE]),
            Self::Crowded => ("Beside 5,000 tables | Seconds | Rows a second | Memory, MB", &[SHOP]),
        };
        println!("\n| {header} |\n|{}", "---|".repeat(header.split('|').count()));
        for &workload in
            workloads.iter().filter(|workload| only.is_empty() || only.iter().any(|name| name == workload.name))
        {
            match self {
                Self::Speed => speed(stage, workload).await?,
                Self::Distance => distance(stage, workload).await?,
                Self::Commands => commands(stage, workload, &COMMANDS).await?,
                Self::Load => load(stage, workload).await?,
                Self::Scale => scale(stage, workload).await?,
                Self::Memory => memory(stage, workload).await?,
                Self::Crowded => crowded(stage, workload).await?,
            }
        }
        Ok(())
    }
}

/// Several runs of Rowferry's `archive`.
#[derive(Default)]
struct Runs {
    measures: Vec<Measure>,
    lock_times: Vec<f64>,
    /// For each run: the speed of its last quarter over that of its first.
    staminas: Vec<f64>,
    /// For each run: the seconds from the start of its first batch to the end of its last.
    spans: Vec<f64>,
}

impl Runs {
    async fn add(&mut self, stage: &mut Stage, workload: Workload, ports: [u16; 2]) -> Result<()> {
        stage.reload(workload).await?;
        self.measures.push(rowferry(stage, ports, "archive").await?);
        stage.check(End::Archived).await?;
        let sql = "SELECT JSON_EXTRACT(timings, '$.locked'), row_count, UNIX_TIMESTAMP(completed_at) \
            FROM archive.rowferry_batch WHERE state = 2 ORDER BY completed_at";
        let span =
            "SELECT UNIX_TIMESTAMP(MAX(completed_at)) - UNIX_TIMESTAMP(MIN(created_at)) FROM archive.rowferry_batch";
        let mut ledger = admin(&stage.destination).await?;
        self.spans.push(query_one(&mut ledger, span).await?.parse(0)?);
        let (mut rows, mut marks) = (0.0, Vec::new());
        for batch in query(&mut ledger, sql).await? {
            self.lock_times.push(batch.parse(0)?);
            rows += batch.parse::<f64>(1)?;
            marks.push((rows, batch.parse::<f64>(2)?));
        }
        let at = |share: f64| marks[marks.partition_point(|&(done, _)| done < rows * share).min(marks.len() - 1)];
        let rate = |from: (f64, f64), to: (f64, f64)| (to.0 - from.0) / (to.1 - from.1);
        self.staminas.push(rate(at(0.75), at(1.0)) / rate(at(0.0), at(0.25)));
        Ok(())
    }

    fn seconds(&self) -> f64 {
        median_seconds(&self.measures)
    }

    fn megabytes(&self) -> f64 {
        self.measures.iter().map(|measure| measure.peak_megabytes).fold(0.0, f64::max)
    }

    fn lock_p99(&self) -> f64 {
        quantile(self.lock_times.clone(), 0.99)
    }
}

async fn speed(stage: &mut Stage, workload: Workload) -> Result<()> {
    let (mut ours, mut bare, mut percona) = (Runs::default(), Vec::new(), Vec::new());
    for _ in 0..stage.runs {
        ours.add(stage, workload, stage.ports()).await?;
        stage.reload(workload).await?;
        bare.push(bare_sql(stage).await?);
        stage.check(End::ArchivedOnSource).await?;
        if stage.job().relations.is_empty() {
            stage.reload(workload).await?;
            percona.push(pt_archiver(stage).await?);
            stage.check(End::Archived).await?;
        }
    }
    let against = |other: &[Measure]| match other {
        [] => " | ".to_owned(),
        _ => format!("{:.2} | {:.2}×", median_seconds(other), median_seconds(other) / ours.seconds()),
    };
    let (name, rows, seconds) = (workload.name, stage.selected_rows(), ours.seconds());
    println!(
        "| {name} | {rows} | {seconds:.2} | {} | {} | {:.0} | {:.0} |",
        against(&bare),
        against(&percona),
        ours.megabytes(),
        ours.lock_p99()
    );
    Ok(())
}

/// Both runs go through the proxy, so that its own cost cancels out.
async fn distance(stage: &mut Stage, workload: Workload) -> Result<()> {
    let (mut near, mut far) = (Runs::default(), Runs::default());
    for _ in 0..stage.runs {
        for (runs, delay) in [(&mut near, Duration::ZERO), (&mut far, Duration::from_millis(10))] {
            let (source, destination) =
                (Delay::to(stage.source.port(), delay).await?, Delay::to(stage.destination.port(), delay).await?);
            runs.add(stage, workload, [source.port, destination.port]).await?;
        }
    }
    let (name, kept) = (workload.name, 100.0 * near.seconds() / far.seconds());
    let under_way = 100.0 * quantile(near.spans.clone(), 0.5) / quantile(far.spans.clone(), 0.5);
    println!(
        "| {name} | {:.2} | {:.2} | {kept:.0}% | {under_way:.0}% | {:.0} |",
        near.seconds(),
        far.seconds(),
        far.lock_p99()
    );
    Ok(())
}

/// A name, the command's words, and where the rows are afterwards.
type Step = (&'static str, &'static str, End);

/// Each works on what the one before it has left.
const COMMANDS: [Step; 8] = [
    ("validate", "validate", End::Untouched),
    ("dry-run", "dry-run", End::Untouched),
    ("copy-only", "copy-only", End::Copied),
    ("archive, after copy-only", "archive", End::Archived),
    ("audit", "audit --run 2", End::Archived),
    ("find", "find --key 40001", End::Archived),
    ("restore", "restore --run 2 --yes", End::Untouched),
    ("purge", "purge", End::Purged),
];

async fn crowded(stage: &mut Stage, workload: Workload) -> Result<()> {
    let mut source = admin(&stage.source).await?;
    execute(&mut source, "CREATE DATABASE crowd; USE crowd; CREATE TABLE t0 (id INT PRIMARY KEY)").await?;
    for n in 1..5000 {
        let parent = n / 10;
        execute(
            &mut source,
            format!("CREATE TABLE t{n} (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t{parent} (id))"),
        )
        .await?;
    }
    commands(stage, workload, &[COMMANDS[0], COMMANDS[1], ("archive", "archive", End::Archived)]).await
}

async fn commands(stage: &mut Stage, workload: Workload, steps: &[Step]) -> Result<()> {
    let mut measures = vec![Vec::new(); steps.len()];
    for _ in 0..stage.runs {
        stage.reload(workload).await?;
        for ((_, words, end), measures) in steps.iter().zip(&mut measures) {
            measures.push(rowferry(stage, stage.ports(), words).await?);
            stage.check(*end).await?;
        }
    }
    for ((name, ..), measures) in steps.iter().zip(measures) {
        let (seconds, megabytes) =
            (median_seconds(&measures), measures.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max));
        let rate = if matches!(*name, "validate" | "find") {
            String::new()
        } else {
            format!("{:.0}", stage.selected_rows() as f64 / seconds)
        };
        println!("| {name} | {seconds:.2} | {rate} | {megabytes:.0} |");
    }
    Ok(())
}

async fn load(stage: &mut Stage, workload: Workload) -> Result<()> {
    for beside in ["nothing", "Rowferry", "pt-archiver"] {
        let (mut latencies, mut measures, mut waits, mut waited) = (Vec::new(), Vec::new(), 0, 0);
        for _ in 0..if beside == "pt-archiver" && workload != FLAT { 0 } else { stage.runs } {
            stage.reload(workload).await?;
            let mut source = admin(&stage.source).await?;
            let before = (
                status(&mut source, "Innodb_row_lock_waits").await?,
                status(&mut source, "Innodb_row_lock_time").await?,
            );
            let application = Application::start(&stage.source, workload).await?;
            measures.push(match beside {
                "Rowferry" => rowferry(stage, stage.ports(), "archive").await?,
                "pt-archiver" => pt_archiver(stage).await?,
                _ => {
                    tokio::time::sleep(Duration::from_secs(3)).await;
                    Measure { seconds: 3.0, ..Measure::default() }
                }
            });
            latencies.extend(application.finish().await?);
            waits += status(&mut source, "Innodb_row_lock_waits").await? - before.0;
            waited += status(&mut source, "Innodb_row_lock_time").await? - before.1;
            let left = format!("SELECT COUNT(*) FROM app.{} WHERE {}", stage.job().root_table, stage.job().filter);
            ensure!(
                beside == "nothing" || query_one(&mut source, left).await?.text(0) == "0",
                "{beside} left selected rows behind"
            );
        }
        if !measures.is_empty() {
            let (median, p99) = (quantile(latencies.clone(), 0.5), quantile(latencies, 0.99));
            println!(
                "| {} | {beside} | {median:.1} | {p99:.1} | {waits} | {waited} | {:.2} |",
                workload.name,
                median_seconds(&measures)
            );
        }
    }
    Ok(())
}

/// The large run is made once: its load takes minutes, and its length evens out the noise.
async fn scale(stage: &mut Stage, workload: Workload) -> Result<()> {
    let (mut usual, mut large) = (Runs::default(), Runs::default());
    for _ in 0..stage.runs {
        usual.add(stage, workload, stage.ports()).await?;
    }
    let usual_rate = stage.selected_rows() as f64 / usual.seconds();
    large.add(stage, Workload { roots: workload.roots * 10, ..workload }, stage.ports()).await?;
    let (name, rows) = (workload.name, stage.selected_rows());
    let (rate, stamina) = (rows as f64 / large.seconds(), 100.0 * large.staminas[0]);
    println!(
        "| {name} | {rows} | {rate:.0} | {:.0}% | {stamina:.0}% | {:.0} | {:.0} |",
        100.0 * rate / usual_rate,
        large.megabytes(),
        large.lock_p99()
    );
    Ok(())
}

async fn memory(stage: &mut Stage, workload: Workload) -> Result<()> {
    let mut runs = Runs::default();
    for _ in 0..stage.runs {
        runs.add(stage, workload, stage.ports()).await?;
    }
    println!("| {} | {} | {:.2} | {:.0} |", workload.name, stage.selected_rows(), runs.seconds(), runs.megabytes());
    Ok(())
}

fn median_seconds(measures: &[Measure]) -> f64 {
    quantile(measures.iter().map(|measure| measure.seconds).collect(), 0.5)
}

/// By nearest rank.
fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

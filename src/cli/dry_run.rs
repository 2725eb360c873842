use itertools::Itertools;

use super::signals::interruptible;
use super::table::{columns, number};
use super::{Exit, Failure, Globals, Outcome, running};
use crate::config::Mode;
use crate::engine::{self, Preview, PreviewRequest};
use crate::preflight::{self, Scope};
use crate::store::RunOptions;
use crate::wording::with_noun;

/// Run the checks, then print how many rows of each table a run would take; changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// The command to rehearse: archive, copy-only or purge
    #[arg(long, default_value = "archive", value_name = "COMMAND")]
    mode: Mode,
    /// Accept the triggers that a run with this flag would accept
    #[arg(long)]
    force_triggers: bool,
    /// Skip the checks that a run with this flag would skip
    #[arg(long)]
    skip_validate_preflight: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let job = globals.job(&config)?;
    if args.mode == Mode::Restore {
        return Err(Failure::new(Exit::Usage, "`rowferry restore` shows what it would take, and asks before it does"));
    }
    let scope =
        Scope { mode: args.mode, force_triggers: args.force_triggers, only_unskippable: args.skip_validate_preflight };
    let report = preflight::check(&config, job, scope).await;
    if !report.passed() {
        let data =
            serde_json::json!({ "job": job.name, "mode": args.mode, "passed": false, "findings": report.findings });
        globals.report(&data, || format!("Job {} is NOT ready for {}.\n\n{report}", job.name, args.mode))?;
        return Err(Failure::reported(Exit::Check));
    }
    let request = PreviewRequest { mode: args.mode, options: RunOptions::default() };
    let preview =
        interruptible(async { engine::preview(&config, job, &request).await.map_err(running::failure) }).await?;
    let data = serde_json::json!({
        "job": job.name, "mode": args.mode, "passed": true, "findings": report.findings, "where": job.filter,
        "roots": preview.roots, "rows": preview.rows(), "tables": preview.tables, "held": preview.held, "pulled": preview.pulled,
        "resumes": preview.resumes,
    });
    globals.report(&data, || {
        let warnings = (!report.findings.is_empty()).then(|| report.to_string());
        let head = format!("Job {}: rows of {} where {}", job.name, job.root_table, job.filter);
        let verdict = format!("`{}` would take {}. Nothing has changed.", args.mode, extent(&preview));
        warnings.into_iter().chain([head]).chain(details(&preview)).chain([verdict]).join("\n\n")
    })
}

pub fn extent(preview: &Preview) -> String {
    format!("{} of {}", with_noun(preview.rows(), "row"), with_noun(preview.roots, "root"))
}

/// Paragraphs on the rows per table, the roots held back, and the rows pulled in.
pub fn details(preview: &Preview) -> Vec<String> {
    // Plain digits, for scripts that read them.
    let rows = preview.tables.iter().map(|table| vec![table.table.clone(), table.rows.to_string()]);
    let mut paragraphs = Vec::from_iter(preview.resumes.as_ref().map(ToString::to_string));
    paragraphs.push(columns(&["table", "rows"], rows, 1));
    paragraphs.extend(preview.notes.iter().map(ToString::to_string));
    paragraphs.extend(preview.held.iter().map(|held| {
        let more = if held.roots > held.examples.len() as u64 { ", …" } else { "" };
        format!(
            "{} would be held back ({}{more}): {}.",
            with_noun(held.roots, "root"),
            held.examples.join(", "),
            held.reason
        )
    }));
    paragraphs.extend(
        preview.pulled.iter().map(|pull| {
            format!("{} pulls in {} of its rows from families that stay.", pull.relation, number(pull.rows))
        }),
    );
    paragraphs
}

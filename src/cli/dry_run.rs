use itertools::Itertools;

use super::signals::interruptible;
use super::summary::{rows_of, rows_with_related};
use super::table::columns;
use super::{Failure, Globals, Outcome};
use crate::config::Mode;
use crate::exit_code::ExitCode;
use crate::preflight::{self, Scope};
use crate::preview::{Preview, PreviewRequest};
use crate::store::RunOptions;
use crate::wording::pluralize;

/// Validate a job and count the rows that a run would process in each table (read-only)
#[derive(clap::Args)]
pub struct Args {
    /// The command to simulate: archive, copy-only or purge
    #[arg(long, default_value = "archive", value_name = "COMMAND")]
    mode: Mode,
    /// Simulate a run with --force-triggers, which allows triggers on the source to fire
    #[arg(long)]
    force_triggers: bool,
    /// Simulate a run with --skip-validate-preflight, which skips the optional checks
    #[arg(long)]
    skip_validate_preflight: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let job = globals.job(&config)?;
    if args.mode == Mode::Restore {
        return Err(Failure::new(
            ExitCode::Usage,
            "dry-run does not support --mode restore. Run `rowferry restore`, which shows the row counts and asks \
             for confirmation before it changes anything",
        ));
    }
    let scope =
        Scope { mode: args.mode, force_triggers: args.force_triggers, only_required: args.skip_validate_preflight };
    let report = preflight::check(&config, job, scope).await;
    if !report.passed() {
        let data =
            serde_json::json!({ "job": job.name, "mode": args.mode, "passed": false, "findings": report.findings });
        globals.report(&data, || format!("Job {} is NOT ready for {}.\n\n{report}", job.name, args.mode))?;
        return Err(Failure::reported(ExitCode::Check));
    }
    let request = PreviewRequest { mode: args.mode, options: RunOptions::default() };
    let preview =
        interruptible(async { crate::preview::preview(&config, job, &request).await.map_err(Failure::from) }).await?;
    let data = serde_json::json!({
        "job": job.name, "mode": args.mode, "passed": true, "findings": report.findings, "where": job.filter,
        "roots": preview.roots, "rows": preview.rows(), "tables": preview.tables, "held": preview.held, "pulled": preview.pulled,
        "resumes": preview.resumes,
    });
    globals.report(&data, || {
        let warnings = (!report.findings.is_empty()).then(|| report.to_string());
        let head = format!("Job {}: rows of {} where {}", job.name, job.root_table, job.filter);
        let verdict = format!("`{}` would process {}. Nothing was changed.", args.mode, extent(&preview));
        warnings.into_iter().chain([head]).chain(details(&preview)).chain([verdict]).join("\n\n")
    })
}

pub fn extent(preview: &Preview) -> String {
    rows_with_related(preview.roots, root_table(preview), preview.rows())
}

/// The root table is the first table in copy order.
fn root_table(preview: &Preview) -> Option<&str> {
    preview.tables.first().map(|first| first.table.as_str())
}

/// Returns paragraphs about the rows in each table, the skipped rows, and the rows that have another parent.
pub fn details(preview: &Preview) -> Vec<String> {
    // These counts have no thousands separators, because scripts read them.
    let rows = preview.tables.iter().map(|table| vec![table.table.clone(), table.rows.to_string()]);
    let mut paragraphs = Vec::from_iter(preview.resumes.as_ref().map(ToString::to_string));
    paragraphs.push(columns(&["table", "rows"], rows, 1));
    paragraphs.extend(preview.notes.iter().map(ToString::to_string));
    paragraphs.extend(preview.held.iter().map(|held| {
        let more = if held.roots > held.examples.len() as u64 { ", …" } else { "" };
        format!(
            "{} would be skipped ({}{more}): {}.",
            rows_of(held.roots, root_table(preview)),
            held.examples.join(", "),
            held.reason
        )
    }));
    paragraphs.extend(preview.pulled.iter().map(|pull| {
        format!(
            "Through {}, the run would take {} whose other parent row stays in place.",
            pull.relation,
            pluralize(pull.rows, "row")
        )
    }));
    paragraphs
}

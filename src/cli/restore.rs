use itertools::Itertools;

use super::confirm::confirm;
use super::signals::interruptible;
use super::summary::rows_of;
use super::{Failure, Globals, Outcome, dry_run, print, print_error, running};
use crate::config::{Config, Job, Mode};
use crate::exit_code::ExitCode;
use crate::preview::{Preview, PreviewRequest};
use crate::restore::RestoreTarget;
use crate::store::{RestoreSelection, RunId, RunOptions, RunState, Store};

/// Move archived rows and their related rows back to the source, after showing the counts and asking to confirm
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true))]
pub struct Args {
    /// Restore the row of the job's table that has this primary key, written as for `find`. Can be repeated
    #[arg(long, group = "selection", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Restore the rows that this run archived
    #[arg(long, group = "selection", value_name = "ID")]
    run: Option<RunId>,
    /// Restore the archived rows of the job's table that match this SQL condition
    #[arg(long = "where", group = "selection", value_name = "SQL")]
    condition: Option<String>,
    /// Also restore rows that were changed in the archive after they were verified, with their changed values
    #[arg(long)]
    accept_changed: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (job, store) = (globals.job(&config)?, Store::new(&config));
    let restorable = crate::restore::find_target(&store, &config, job, args.selection()).await;
    let last = if store.exists().await? { store.runs().latest(&job.name).await? } else { None };
    store.close().await;
    let RestoreTarget { selection, config } = restorable?;
    let options = RunOptions { restore: Some(selection), accept_changed: args.accept_changed, ..RunOptions::default() };
    let request = PreviewRequest { mode: Mode::Restore, options };

    let is_unfinished = last.is_some_and(|run| run.mode == Mode::Restore && run.state != RunState::Done);
    let has_work = interruptible(async {
        args.flags.check(&config, job, Mode::Restore).await?;
        let preview = crate::preview::preview(&config, job, &request).await?;
        if preview.roots + preview.roots_held() == 0 && !is_unfinished {
            return Ok(false);
        }
        let text = text(&config, job, &preview);
        if globals.json {
            print_error(text)
        } else {
            print(text)?
        }
        if !args.yes {
            confirm("Restore these rows?").await?;
        }
        Ok(true)
    });
    if has_work.await? {
        return running::run(
            globals,
            &config,
            Mode::Restore,
            &args.flags,
            running::RowSelection::Archived(request.options),
        )
        .await;
    }
    let (exit_code, reason) = match args.condition {
        Some(_) => (
            ExitCode::Incomplete,
            format!(
                "No row in the archive matches the condition, so nothing was restored. The schema searched was {}.",
                config.archive_schema()
            ),
        ),
        None => {
            (ExitCode::Done, "These rows have all been restored already, so there is nothing to restore.".to_owned())
        }
    };
    let data = serde_json::json!({
        "job": job.name, "mode": Mode::Restore, "run": null, "state": RunState::Done, "exit_code": exit_code, "reason": reason,
    });
    globals.report(&data, || &reason)?;
    if exit_code == ExitCode::Done { Ok(()) } else { Err(Failure::reported(exit_code)) }
}

impl Args {
    fn selection(&self) -> RestoreSelection {
        match (&self.condition, self.run) {
            (Some(condition), _) => RestoreSelection::Where(condition.clone()),
            (_, Some(id)) => RestoreSelection::Run(id),
            _ => RestoreSelection::Keys(self.key.clone()),
        }
    }
}

fn text(config: &Config, job: &Job, preview: &Preview) -> String {
    let source = &config.source.endpoint;
    let (extent, archive) = (dry_run::extent(preview), config.archive_schema());
    let head = format!("This moves {extent} from {archive} back to {} on {source}.", source.database);
    let again = match preview.matching_again {
        Some(0) => None,
        Some(roots) => Some(format!(
            "The filter of job {} still matches {} in this restore, so the job's next run would take them again.",
            job.name,
            rows_of(roots, Some(&job.root_table))
        )),
        None => Some(format!(
            "The filter of job {} cannot be evaluated on the archive, so the job's next run may take these rows \
             again.",
            job.name
        )),
    };
    [head].into_iter().chain(dry_run::details(preview)).chain(again).join("\n\n")
}

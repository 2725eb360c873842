use itertools::Itertools;

use super::confirm::confirm;
use super::{Globals, Outcome, dry_run, print, print_error, running};
use crate::config::{Config, Job, Mode};
use crate::engine::{self, Preview, PreviewRequest};
use crate::plan;
use crate::store::{RestoreSelection, RunId, RunOptions, RunState, Store};
use crate::wording::with_noun;

/// Move whole families from the archive back to the source, after showing what that takes
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("roots").required(true))]
pub struct Args {
    /// A root's key, as `find` takes it; may be given several times
    #[arg(long, group = "roots", allow_hyphen_values = true)]
    key: Vec<String>,
    /// The roots that this run archived
    #[arg(long, group = "roots", value_name = "ID")]
    run: Option<RunId>,
    /// An SQL condition on the archive's root table
    #[arg(long = "where", group = "roots", value_name = "SQL")]
    condition: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (job, store) = (globals.job(&config)?, Store::new(&config));
    let selection = plan::restorable(&store, &config, job, args.selection()).await;
    let last = if store.open_existing().await? { store.latest_run(&job.name).await? } else { None };
    store.close().await;
    let selection = selection.map_err(running::failure)?;

    let options = RunOptions { restore: Some(selection.clone()), ..RunOptions::default() };
    let preview = engine::preview(&config, job, &PreviewRequest { mode: Mode::Restore, options })
        .await
        .map_err(running::failure)?;
    let unfinished = last.is_some_and(|run| run.mode == Mode::Restore && run.state != RunState::Done);
    if preview.roots + preview.roots_held() == 0 && !unfinished {
        let data = serde_json::json!({ "job": job.name, "mode": Mode::Restore, "run": null, "state": RunState::Done });
        return globals.report(&data, || "None of these roots is in the archive, so there is nothing to restore.");
    }
    let text = text(&config, job, &preview);
    if globals.json {
        print_error(text)
    } else {
        print(text)?
    }
    if !args.yes {
        args.flags.check(&config, job, Mode::Restore).await?;
        confirm("Restore them?").await?;
    }
    running::run(globals, &config, Mode::Restore, &args.flags, running::Takes::Archived(selection)).await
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
    let head =
        format!("This moves {} from the archive back to {} on {source}.", dry_run::extent(preview), source.database);
    let again = match preview.matching_again {
        Some(0) => None,
        Some(roots) => Some(format!(
            "The filter of job {} matches {} of these, so its next run would take them again.",
            job.name,
            with_noun(roots, "root")
        )),
        None => Some(format!(
            "The filter of job {} cannot be evaluated on the archive. Its next run may take these rows again.",
            job.name
        )),
    };
    [head].into_iter().chain(dry_run::details(preview)).chain(again).join("\n\n")
}

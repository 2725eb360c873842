use itertools::Itertools;

use super::confirm::confirm;
use super::signals::interruptible;
use super::{Exit, Failure, Globals, Outcome, dry_run, print, print_error, running};
use crate::config::{Config, Job, Mode};
use crate::engine::{self, Preview, PreviewRequest};
use crate::plan::{self, Restorable};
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
    /// Also restore rows that have changed in the archive since they were verified, as they are now
    #[arg(long)]
    accept_changed: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    flags: running::Flags,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (job, store) = (globals.job(&config)?, Store::new(&config));
    let restorable = plan::restorable(&store, &config, job, args.selection()).await;
    let last = if store.open_existing().await? { store.latest_run(&job.name).await? } else { None };
    store.close().await;
    let Restorable { selection, config } = restorable.map_err(running::failure)?;
    let options = RunOptions { restore: Some(selection), accept_changed: args.accept_changed, ..RunOptions::default() };
    let request = PreviewRequest { mode: Mode::Restore, options };

    let is_unfinished = last.is_some_and(|run| run.mode == Mode::Restore && run.state != RunState::Done);
    let has_work = interruptible(async {
        args.flags.check(&config, job, Mode::Restore).await?;
        let preview = engine::preview(&config, job, &request).await.map_err(running::failure)?;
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
            confirm("Restore them?").await?;
        }
        Ok(true)
    });
    if has_work.await? {
        return running::run(globals, &config, Mode::Restore, &args.flags, running::Takes::Archived(request.options))
            .await;
    }
    let (exit_code, reason) = match args.condition {
        Some(_) => (
            Exit::Incomplete as u8,
            format!(
                "No row in the archive matches the condition, so nothing was restored. The schema searched was {}.",
                config.archive_schema()
            ),
        ),
        None => (0, "These roots have all been restored already, so there is nothing to restore.".to_owned()),
    };
    let data = serde_json::json!({
        "job": job.name, "mode": Mode::Restore, "run": null, "state": RunState::Done, "exit_code": exit_code, "reason": reason,
    });
    globals.report(&data, || &reason)?;
    Exit::from_repr(exit_code).map_or(Ok(()), |exit| Err(Failure::reported(exit)))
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

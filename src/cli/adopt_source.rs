use itertools::Itertools;

use super::confirm::confirm;
use super::{Failure, Globals, Outcome, print_error, user};
use crate::config::Config;
use crate::exit_code::ExitCode;
use crate::source;
use crate::source::IfUnreachable;
use crate::store::Store;
use crate::store::sources::OtherSource;

/// Record that the configured source has replaced an earlier source, as after a move to another server
///
/// Jobs can then run on the new source, and rows that were archived from the earlier source can be restored into it.
#[derive(clap::Args)]
pub struct Args {
    /// The earlier source, as HOST:PORT/SCHEMA. Required if the tracking tables know of more than one
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let store = Store::new(&config);
    let adopted = adopt(&store, &config, &args, globals).await;
    store.close().await;
    let (own, adopted) = (config.source.endpoint.location(), adopted?);
    globals.report(&serde_json::json!({ "source": own, "succeeds": adopted }), || match &adopted {
        Some(other) => {
            format!("{own} is now the successor of {other}. Its next run starts from the first row of the job's table.")
        }
        None => {
            format!("The tracking tables have no records of any source other than {own}, so there is nothing to adopt.")
        }
    })
}

async fn adopt(store: &Store, config: &Config, args: &Args, globals: &Globals) -> Outcome<Option<String>> {
    if !store.migrate_existing().await? {
        return Ok(None);
    }
    let own = source::identify(store, config, IfUnreachable::Fail).await?;
    let job = globals.optional_job(config)?;
    let others = store.sources().others(&own, job.map(|job| job.name.as_str())).await?;
    if others.is_empty() {
        return Ok(None);
    }
    let is_named = |other: &&OtherSource| args.from.as_ref().is_none_or(|place| *place == other.place);
    let other = others.iter().filter(is_named).unique_by(|other| &other.source_id).exactly_one().map_err(|_| {
        let known =
            others.iter().map(|other| format!("\n  {} (last run {})", other.place, other.last_pass_at)).join("");
        Failure::new(
            ExitCode::Usage,
            format!("use --from to name the source that was replaced. The tracking tables know these sources:{known}"),
        )
    })?;
    print_error(format_args!(
        "{0} will replace {1} as the source of every job. Rows that were archived from {1} can then be restored into \
         {0}.\nDo this after moving the database to another server. Do not do it for another shard, tenant or \
         staging copy.",
        own.location(),
        other.place
    ));
    if !args.yes {
        confirm("Has the configured source replaced that source?").await?;
    }
    store.sources().adopt(&own, other, &user::actor()).await?;
    Ok(Some(other.place.clone()))
}

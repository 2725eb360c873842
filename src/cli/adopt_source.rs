use itertools::Itertools;

use super::confirm::confirm;
use super::{Exit, Failure, Globals, Outcome, print_error, user};
use crate::config::Config;
use crate::store::Store;
use crate::store::sources::{IfSilent, OtherSource};

/// Record that the config's source has replaced another one, so that it resumes its work and gets its rows back
#[derive(clap::Args)]
pub struct Args {
    /// The source that it has replaced, as HOST:PORT/SCHEMA; needed where there are several
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let store = Store::new(&config);
    let adopted = adopt(&store, &config, &args, globals).await;
    store.close().await;
    let (own, adopted) = (config.source.endpoint.place(), adopted?);
    globals.report(&serde_json::json!({ "source": own, "succeeds": adopted }), || match &adopted {
        Some(other) => format!("{own} is now the successor of {other}. Its next run starts from the first key."),
        None => format!("No other source than {own} has records here, so there is nothing to adopt."),
    })
}

async fn adopt(store: &Store, config: &Config, args: &Args, globals: &Globals) -> Outcome<Option<String>> {
    if !store.open_existing().await? {
        return Ok(None);
    }
    let own = store.recognize(config, IfSilent::Fail).await?;
    let job = globals.optional_job(config)?;
    let others = store.other_sources(&own, job.map(|job| job.name.as_str())).await?;
    if others.is_empty() {
        return Ok(None);
    }
    let is_named = |other: &&OtherSource| args.from.as_ref().is_none_or(|place| *place == other.place);
    let other = others.iter().filter(is_named).unique_by(|other| &other.source_id).exactly_one().map_err(|_| {
        let known =
            others.iter().map(|other| format!("\n  {} (last run {})", other.place, other.last_pass_at)).join("");
        Failure::new(Exit::Usage, format!("name one of these sources with --from:{known}"))
    })?;
    print_error(format_args!(
        "{0} will take the place of {1}, for every job: rows that were archived from {1} can then be restored into it.\n\
         That is right after a move to another server. It is wrong for another shard, tenant or staging copy.",
        own.place(),
        other.place
    ));
    if !args.yes {
        confirm("Has it replaced that source?").await?;
    }
    store.adopt_source(&own, other, &user::actor()).await?;
    Ok(Some(other.place.clone()))
}

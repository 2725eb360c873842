use super::{Globals, Outcome};
use crate::store::Store;

/// Upgrade the tracking tables to this release's format. Commands that write do this by themselves
#[derive(clap::Args)]
pub struct Args;

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let config = globals.load()?;
    let (store, schema) = (Store::new(&config), &config.tracking.database);
    let before = store.stored_version().await?;
    store.migrate_existing().await?;
    let after = store.stored_version().await?;
    globals.report(&serde_json::json!({ "schema": schema, "from": before, "to": after }), || match after {
        0 => format!(
            "Schema {schema} has no tracking tables, so there is nothing to upgrade. The first run creates them."
        ),
        _ if after == before => format!("The tracking tables in schema {schema} are up to date (format {after})."),
        _ => format!("Upgraded the tracking tables in schema {schema} from format {before} to format {after}."),
    })
}

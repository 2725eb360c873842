use super::{Globals, Outcome};

/// Print the version
#[derive(clap::Args)]
pub struct Args;

pub async fn run(_: Args, globals: &Globals) -> Outcome {
    let version = env!("CARGO_PKG_VERSION");
    globals.report(&serde_json::json!({ "name": "rowferry", "version": version }), || format!("rowferry {version}"))
}

use clap_complete::Shell;

use super::{Outcome, print};

/// Print a shell completion script
#[derive(clap::Args)]
#[command(alias = "completion")]
pub struct Args {
    shell: Shell,
}

pub async fn run(args: Args, mut command: clap::Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rowferry", &mut script);
    print(String::from_utf8(script)?)
}

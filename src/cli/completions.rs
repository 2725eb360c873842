use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Globals, Outcome, print};

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(alias = "completion")]
pub struct Args {
    shell: Shell,
}

pub async fn run(args: Args, _: &Globals) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rowferry", &mut script);
    print(String::from_utf8(script)?)
}

//! Arguments and output: the only module that prints.

mod confirm;
mod exit;
mod globals;
mod logging;
mod output;
mod progress;
mod running;
mod signals;
mod summary;
mod table;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::executor::STACK_BYTES;

pub use exit::{Exit, ExitWith, Failure, Outcome};
pub use globals::Globals;
pub use logging::BARS;
pub use output::{print, print_error};

/// Declares the commands, in the order of `--help`. Each is a module with a `clap::Args` struct named `Args`, whose doc
/// comment is the command's help, and `async fn run(args: Args, globals: &Globals) -> Outcome`.
macro_rules! commands {
    ($($variant:ident => $module:ident,)+) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Args),)+
        }

        impl Command {
            async fn run(self, globals: &Globals) -> Outcome {
                match self {
                    $(Self::$variant(args) => Box::pin($module::run(args, globals)).await,)+
                }
            }
        }
    };
}

mod archive;
mod audit;
mod completions;
mod copy_only;
mod demo;
mod dry_run;
mod find;
mod list_jobs;
mod plan;
mod prepare;
mod purge;
mod restore;
mod serve;
mod status;
mod suggest;
mod token;
mod unlock;
mod user;
mod validate;
mod version;

commands! {
    Archive => archive,
    CopyOnly => copy_only,
    Purge => purge,
    Suggest => suggest,
    Prepare => prepare,
    Plan => plan,
    Validate => validate,
    DryRun => dry_run,
    Restore => restore,
    Find => find,
    Audit => audit,
    Status => status,
    Unlock => unlock,
    ListJobs => list_jobs,
    Serve => serve,
    Demo => demo,
    User => user,
    Token => token,
    Completions => completions,
    Version => version,
}

/// Moves old rows, with all that belongs with them, from MySQL or MariaDB to an archive
#[derive(Parser)]
#[command(name = "rowferry", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

pub fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    match run(command, &globals) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(command: Command, globals: &Globals) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, command.run(globals));
    // A name lookup or a read of standard input that is still blocked must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

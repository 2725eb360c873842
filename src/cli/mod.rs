//! Parses the command line and prints the results. No other module prints.

mod adopt_source;
mod archive;
mod audit;
mod completions;
mod confirm;
mod demo;
mod dry_run;
mod exit;
mod find;
mod globals;
mod list_jobs;
mod logging;
mod migrate;
mod output;
mod plan;
mod prepare;
mod progress;
mod restore;
mod running;
mod serve;
mod signals;
mod status;
mod suggest;
mod summary;
mod table;
mod token;
mod unlock;
mod user;
mod validate;
mod version;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use crate::config::Mode;
use crate::executor::STACK_BYTES;
use exit::{Failure, Outcome};
use globals::Globals;
use logging::BARS;
use output::{print, print_error};

// The commands are in the order that `--help` lists them. A command without help text here has it on its `Args`.
#[derive(Subcommand)]
enum Command {
    /// Copy a job's rows to the archive, verify them, and delete them from the source
    Archive(archive::Args),
    /// Copy a job's rows to the archive and verify them, without deleting them from the source
    CopyOnly(running::Flags),
    /// Delete a job's rows from the source without copying them
    ///
    /// In a terminal, a purge needs no approval unless the config has a `review` block, or a review rule has been
    /// recorded for the job's tables. Without either, only a purge from the dashboard, the API or a schedule needs an
    /// approved plan.
    Purge(archive::Args),
    Suggest(suggest::Args),
    Prepare(prepare::Args),
    Plan(plan::Args),
    Validate(validate::Args),
    DryRun(dry_run::Args),
    Restore(restore::Args),
    Find(find::Args),
    Audit(audit::Args),
    Status(status::Args),
    Unlock(unlock::Args),
    AdoptSource(adopt_source::Args),
    Migrate(migrate::Args),
    ListJobs(list_jobs::Args),
    Serve(serve::Args),
    Demo(demo::Args),
    User(user::Args),
    Token(token::Args),
    Completions(completions::Args),
    Version(version::Args),
}

impl Command {
    fn run(self, globals: &Globals) -> LocalBoxFuture<'_, Outcome> {
        match self {
            Self::Archive(args) => archive::run(Mode::Archive, args, globals).boxed_local(),
            Self::CopyOnly(flags) => {
                archive::run(Mode::CopyOnly, archive::Args { plan: None, flags }, globals).boxed_local()
            }
            Self::Purge(args) => archive::run(Mode::Purge, args, globals).boxed_local(),
            Self::Suggest(args) => suggest::run(args, globals).boxed_local(),
            Self::Prepare(args) => prepare::run(args, globals).boxed_local(),
            Self::Plan(args) => plan::run(args, globals).boxed_local(),
            Self::Validate(args) => validate::run(args, globals).boxed_local(),
            Self::DryRun(args) => dry_run::run(args, globals).boxed_local(),
            Self::Restore(args) => restore::run(args, globals).boxed_local(),
            Self::Find(args) => find::run(args, globals).boxed_local(),
            Self::Audit(args) => audit::run(args, globals).boxed_local(),
            Self::Status(args) => status::run(args, globals).boxed_local(),
            Self::Unlock(args) => unlock::run(args, globals).boxed_local(),
            Self::AdoptSource(args) => adopt_source::run(args, globals).boxed_local(),
            Self::Migrate(args) => migrate::run(args, globals).boxed_local(),
            Self::ListJobs(args) => list_jobs::run(args, globals).boxed_local(),
            Self::Serve(args) => serve::run(args, globals).boxed_local(),
            Self::Demo(args) => demo::run(args, globals).boxed_local(),
            Self::User(args) => user::run(args, globals).boxed_local(),
            Self::Token(args) => token::run(args, globals).boxed_local(),
            Self::Completions(args) => completions::run(args, Cli::command()).boxed_local(),
            Self::Version(args) => version::run(args, globals).boxed_local(),
        }
    }
}

/// Moves old rows, with their related rows, from MySQL or MariaDB to an archive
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
        Err(Failure { exit, error }) => {
            error.inspect(|error| print_error(format_args!("error: {error:#}")));
            ExitCode::from(u8::from(exit))
        }
    }
}

fn run(command: Command, globals: &Globals) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, command.run(globals));
    // A DNS lookup or a read of standard input that is still blocked must not delay the exit.
    runtime.shutdown_background();
    crate::mysql::finish_cancellations();
    outcome
}

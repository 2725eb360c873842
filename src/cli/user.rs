use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{Failure, Globals, Outcome, table};
use crate::accounts::{self, Accounts, Role};
use crate::exit_code::ExitCode;
use crate::store::{Actor, Origin, Store};

/// Manage the users of the dashboard and the API
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a user
    Add {
        name: String,
        /// The user's role. Each role includes the permissions of the roles listed before it
        #[arg(long, value_parser = role(), default_value = "viewer")]
        role: Role,
        /// Read the password from the first line of standard input instead of prompting for it
        #[arg(long)]
        password_stdin: bool,
        /// Create the user without a password, so that they can only use API tokens
        #[arg(long, conflicts_with = "password_stdin")]
        no_password: bool,
    },
    /// List the users
    List,
    /// Change a user's role
    SetRole {
        name: String,
        #[arg(value_parser = role())]
        role: Role,
    },
    /// Change a user's password, and sign them out everywhere
    SetPassword {
        name: String,
        /// Read the password from the first line of standard input instead of prompting for it
        #[arg(long)]
        password_stdin: bool,
    },
    /// Prevent a user from signing in, and permanently revoke their sessions and tokens
    Disable { name: String },
    /// Allow a disabled user to sign in again. Their old tokens stay revoked
    Enable { name: String },
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["viewer", "operator", "reviewer", "admin"]).try_map(|role| role.parse())
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    with_accounts(globals, async |store, accounts, actor| {
        let (name, changed) = match args.action {
            Action::List => return list(store, globals).await,
            Action::Add { name, role, password_stdin, no_password } => {
                let password = if no_password { None } else { Some(read_password(password_stdin)?) };
                (name.clone(), accounts.add_user(actor, &name, role, password.as_deref()).await.map(drop))
            }
            Action::SetRole { name, role } => (name.clone(), accounts.set_role(actor, &name, role).await),
            Action::SetPassword { name, password_stdin } => {
                (name.clone(), accounts.set_password(actor, &name, &read_password(password_stdin)?).await)
            }
            Action::Disable { name } => (name.clone(), accounts.set_disabled(actor, &name, true).await),
            Action::Enable { name } => (name.clone(), accounts.set_disabled(actor, &name, false).await),
        };
        changed.map_err(refused)?;
        let user = accounts.user(&name).await?;
        let state = if user.disabled { "is disabled" } else { "is enabled" };
        globals.report(&user, || format!("Done: {} has the role {}, and {state}.", user.name, user.role))
    })
    .await
}

/// Opens the accounts and runs `work`, on behalf of the operating system user who ran the command.
pub async fn with_accounts(globals: &Globals, work: impl AsyncFnOnce(&Store, &Accounts, &Actor) -> Outcome) -> Outcome {
    let store = Store::new(&globals.load()?);
    store.migrate().await?;
    store.open_accounts().await?;
    let outcome = work(&store, &Accounts::new(store.clone()), &actor()).await;
    store.close().await;
    outcome
}

/// Returns the operating system user who ran the command.
pub fn actor() -> Actor {
    Actor { name: whoami::username(), origin: Origin::Terminal }
}

/// Treats every accounts error except a database error as a usage error.
pub fn refused(error: accounts::Error) -> Failure {
    match error {
        accounts::Error::Database(error) => error.into(),
        refusal => Failure::new(ExitCode::Usage, refusal.to_string()),
    }
}

async fn list(store: &Store, globals: &Globals) -> Outcome {
    let users = store.users().list().await?;
    globals.report(&json!({ "users": users }), || {
        let rows = users.iter().map(|user| {
            let state = if user.disabled { "disabled" } else { "enabled" };
            vec![user.name.clone(), user.role.to_string(), state.to_owned(), user.created_at.to_string()]
        });
        table::columns(&["name", "role", "state", "added"], rows, usize::MAX)
    })
}

fn read_password(from_stdin: bool) -> Outcome<String> {
    if from_stdin {
        return Ok(io::stdin().lines().next().transpose()?.unwrap_or_default());
    }
    if !io::stdin().is_terminal() {
        return Err(Failure::new(
            ExitCode::Usage,
            "cannot prompt for a password because standard input is not a terminal. Use --password-stdin",
        ));
    }
    let password = rpassword::prompt_password("Password: ")?;
    if password != rpassword::prompt_password("Repeat the password: ")? {
        return Err(Failure::new(ExitCode::Usage, "the two passwords do not match. Nothing was changed"));
    }
    Ok(password)
}

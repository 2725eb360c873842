use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::{Exit, Failure, Globals, Outcome, table};
use crate::accounts::{self, Accounts, Role};
use crate::store::{Actor, Origin, Store};

/// Manage who may use the dashboard and the API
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
        /// Each role may do all that the ones before it may
        #[arg(long, value_parser = role(), default_value = "viewer")]
        role: Role,
        /// Read the password from the first line of standard input, rather than ask for it
        #[arg(long)]
        password_stdin: bool,
        /// Give no password: the user can only use tokens
        #[arg(long, conflicts_with = "password_stdin")]
        no_password: bool,
    },
    /// List the users
    List,
    /// Give a user another role
    SetRole {
        name: String,
        #[arg(value_parser = role())]
        role: Role,
    },
    /// Give a user a new password, and end their sessions
    SetPassword {
        name: String,
        /// Read the password from the first line of standard input, rather than ask for it
        #[arg(long)]
        password_stdin: bool,
    },
    /// Shut a user out, and revoke their sessions and tokens for good
    Disable { name: String },
    /// Let a disabled user sign in again. Their old tokens stay revoked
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

/// Does some work on the accounts, in the name of whoever runs the command.
pub async fn with_accounts(globals: &Globals, work: impl AsyncFnOnce(&Store, &Accounts, &Actor) -> Outcome) -> Outcome {
    let store = Store::new(&globals.load()?);
    store.migrate().await?;
    store.open_accounts().await?;
    let outcome = work(&store, &Accounts::new(store.clone()), &actor()).await;
    store.close().await;
    outcome
}

/// Whoever runs the command.
pub fn actor() -> Actor {
    Actor { name: whoami::username(), origin: Origin::Terminal }
}

/// Whatever the accounts refuse is bad usage.
pub fn refused(error: accounts::Error) -> Failure {
    match error {
        accounts::Error::Database(error) => error.into(),
        refusal => Failure::new(Exit::Usage, refusal.to_string()),
    }
}

async fn list(store: &Store, globals: &Globals) -> Outcome {
    let users = store.users().await?;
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
        return Err(Failure::new(Exit::Usage, "there is no terminal to ask for the password on: add --password-stdin"));
    }
    let password = rpassword::prompt_password("Password: ")?;
    if password != rpassword::prompt_password("The same again: ")? {
        return Err(Failure::new(Exit::Usage, "the two passwords differ: nothing was changed"));
    }
    Ok(password)
}

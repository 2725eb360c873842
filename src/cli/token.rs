use serde_json::json;

use super::user::{refused, with_accounts};
use super::{Globals, Outcome, table};
use crate::store::UtcTime;
use crate::store::accounts::CredentialKind;

/// Manage the API's bearer tokens
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a token that acts as a user, and print it. It cannot be shown again
    Add {
        /// The user that the token acts as
        name: String,
        /// A description of what the token is used for
        #[arg(long, default_value = "", hide_default_value = true)]
        label: String,
        /// Make the token expire after this many days. By default it never expires
        #[arg(long)]
        days: Option<u32>,
    },
    /// List the tokens that have not expired or been revoked
    List,
    /// Revoke a token, using the id that `token list` shows
    Revoke { id: i64 },
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    with_accounts(globals, async |store, accounts, actor| match args.action {
        Action::Add { name, label, days } => {
            let token = accounts.add_token(actor, &name, &label, days).await.map_err(refused)?;
            globals.report(&json!({ "token": token.expose() }), || token.expose())
        }
        Action::List => {
            let mut tokens = store.credentials().list(None).await?;
            tokens.retain(|credential| credential.kind == CredentialKind::Token);
            let when = |moment: Option<UtcTime>| moment.map_or("never".to_owned(), |moment| moment.to_string());
            let rows = tokens.iter().map(|token| {
                vec![
                    token.id.to_string(),
                    token.user.clone(),
                    token.label.clone(),
                    when(token.used_at),
                    when(token.expires_at),
                ]
            });
            globals.report(&json!({ "tokens": tokens }), || {
                table::columns(&["id", "user", "label", "last used", "expires"], rows, usize::MAX)
            })
        }
        Action::Revoke { id } => {
            accounts.revoke(actor, id, None).await.map_err(refused)?;
            globals.report(&json!({ "revoked": id }), || format!("Revoked token {id}."))
        }
    })
    .await
}

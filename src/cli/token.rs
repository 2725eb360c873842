use serde_json::json;

use super::user::{refused, with_accounts};
use super::{Globals, Outcome, table};
use crate::store::Moment;
use crate::store::credentials::CredentialKind;

/// Manage the API's bearer tokens
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token that acts as a user; it is not shown again
    Add {
        /// The user
        name: String,
        /// What the token is for
        #[arg(long, default_value = "", hide_default_value = true)]
        label: String,
        /// Let it expire after so many days
        #[arg(long)]
        days: Option<u32>,
    },
    /// List the live tokens
    List,
    /// Revoke a token, by the id that `list` shows
    Revoke { id: i64 },
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    with_accounts(globals, async |store, accounts, actor| match args.action {
        Action::Add { name, label, days } => {
            let token = accounts.add_token(actor, &name, &label, days).await.map_err(refused)?;
            globals.report(&json!({ "token": token.expose() }), || token.expose())
        }
        Action::List => {
            let mut tokens = store.credentials(None).await?;
            tokens.retain(|credential| credential.kind == CredentialKind::Token);
            let when = |moment: Option<Moment>| moment.map_or("never".to_owned(), |moment| moment.to_string());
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
            globals.report(&json!({ "revoked": id }), || format!("Revoked {id}."))
        }
    })
    .await
}

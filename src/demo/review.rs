use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::accounts::Role;
use crate::config::{Config, Mode};
use crate::plan;
use crate::store::plans::Proposal;
use crate::store::{Actor, Origin, Store};

/// Builds a plan as the demo's operator, so that the visitor has a plan to review.
pub async fn propose_purge(config: &Config) -> Result<()> {
    let (store, job) = (Store::new(config), config.job("expired_sessions")?);
    store.migrate().await?;
    let operator = Actor { name: Role::Operator.to_string(), origin: Origin::Dashboard };
    let proposal = Proposal { mode: Mode::Purge, force_triggers: false, request_key: None };
    let id = plan::propose(&store, config, job, &proposal, &operator).await?.id;
    plan::build(&store, config, job, id, &CancellationToken::new()).await?;
    store.close().await;
    Ok(())
}

//! Whether a plan lists a root.

use serde::Serialize;

use super::Dossier;
use crate::config::Config;
use crate::engine::{Failure, KeyProbe};
use crate::row::Tuples;
use crate::schema::Kind;
use crate::store::Store;

#[derive(Serialize, schemars::JsonSchema)]
pub struct Listing {
    /// As the plan spells it.
    pub key: String,
    /// Whether it is one of the plan's roots.
    pub listed: bool,
}

/// A key that can be spelled in several ways is compared by the source, which must then answer.
pub async fn look_up(store: &Store, config: &Config, dossier: &Dossier, typed: &str) -> Result<Listing, Failure> {
    let (plan, contents, mut keys) = (&dossier.plan, &dossier.contents, Tuples::default());
    let layout = contents.root_layout.as_ref().ok_or_else(|| Failure::Other(plan.obstacle().unwrap_or_default()))?;
    layout.parse_key(typed, &mut keys).map_err(Failure::Usage)?;
    let key = layout.key_text(keys.get(0));
    let has_spellings = |kind| matches!(kind, Kind::Text | Kind::Printed | Kind::Date | Kind::Time | Kind::Timestamp);
    let listed = store.plan_lists(plan, &key).await?;
    if listed || !layout.key_fields().iter().any(|field| has_spellings(field.kind)) {
        return Ok(Listing { key, listed });
    }
    let mut probe = KeyProbe::on_source(config, &layout.table, &layout.key_names()).await?;
    let located = probe.locate(typed).await?;
    let mut key = located.text.clone();
    if let Some(resembles) = probe.resembles(&located).filter(|_| !located.is_there) {
        key = probe.spelling_among(&located, &store.plan_keys(plan, resembles).await?).await?.unwrap_or(key);
    }
    probe.close().await;
    Ok(Listing { listed: store.plan_lists(plan, &key).await?, key })
}

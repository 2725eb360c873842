//! Looks up whether a plan lists a given root row.

use serde::Serialize;

use super::PlanDetails;
use crate::config::Config;
use crate::error::Failure;
use crate::find::KeyProbe;
use crate::row::Tuples;
use crate::schema::Kind;
use crate::store::Store;

#[derive(Serialize, schemars::JsonSchema)]
pub struct KeyLookup {
    /// The key, in the form in which the plan lists it.
    pub key: String,
    /// Whether the plan lists this row of the job's table.
    pub listed: bool,
}

/// Looks up a key that a user typed. A key that can be written in several ways, such as text in a case-insensitive
/// collation, is compared by the source server, which must then be reachable.
pub async fn look_up(store: &Store, config: &Config, details: &PlanDetails, typed: &str) -> Result<KeyLookup, Failure> {
    let (plan, contents, mut keys) = (&details.plan, &details.contents, Tuples::default());
    let layout =
        contents.root_layout.as_ref().ok_or_else(|| Failure::Other(plan.why_not_runnable().unwrap_or_default()))?;
    layout.parse_key(typed, &mut keys).map_err(Failure::Usage)?;
    let key = layout.key_text(keys.get(0));
    let has_spellings =
        |kind| matches!(kind, Kind::Text | Kind::UuidOrInet | Kind::Date | Kind::Time | Kind::Timestamp);
    let listed = store.plans().contains_root_key(plan, &key).await?;
    if listed || !layout.key_fields().iter().any(|field| has_spellings(field.kind)) {
        return Ok(KeyLookup { key, listed });
    }
    let mut probe = KeyProbe::on_source(config, &layout.table, &layout.key_names()).await?;
    let located = probe.locate(typed).await?;
    let mut key = located.text.clone();
    if let Some(resembles) = probe.resembles(&located).filter(|_| !located.is_there) {
        key = probe.find_equal_key(&located, &store.plans().root_keys(plan, resembles).await?).await?.unwrap_or(key);
    }
    probe.close().await;
    Ok(KeyLookup { listed: store.plans().contains_root_key(plan, &key).await?, key })
}

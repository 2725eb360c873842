use serde::{Deserialize, Serialize};

use super::column_types::stored_as_text;

/// The interface through which a request was made.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Terminal,
    Dashboard,
    Api,
    Schedule,
}

stored_as_text!(Origin);

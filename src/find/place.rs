use serde::Serialize;

use crate::archive::Archive;
use crate::config::Config;
use crate::session::Side;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    Source,
    Archive,
}

impl Place {
    pub(super) fn side(self, config: &Config) -> Side {
        match self {
            Self::Source => Side::source(config, None),
            Self::Archive => Archive::new(config, None).as_sql_tables().clone(),
        }
    }
}

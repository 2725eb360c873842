use serde::{Deserialize, Serialize};

/// What a run does with the rows that it selects.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Archive,
    CopyOnly,
    Purge,
    /// The reverse of archive: it copies rows to the source and deletes them from the archive.
    Restore,
}

impl Mode {
    pub fn copies(self) -> bool {
        self != Self::Purge
    }

    /// Whether rows are deleted from the side that they are read from.
    pub fn deletes(self) -> bool {
        self != Self::CopyOnly
    }

    pub fn copies_to_archive(self) -> bool {
        matches!(self, Self::Archive | Self::CopyOnly)
    }

    pub fn deletes_in_source(self) -> bool {
        matches!(self, Self::Archive | Self::Purge)
    }

    /// The mode as a verb in the past tense, capitalized to start a sentence.
    pub fn past_tense(self) -> &'static str {
        match self {
            Self::Archive => "Archived",
            Self::CopyOnly => "Copied",
            Self::Purge => "Purged",
            Self::Restore => "Restored",
        }
    }
}

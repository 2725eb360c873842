use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Filter, Logging, Mode, Review, Schedule, Setting, Window};

/// One entry under `jobs`, with the top-level settings merged in.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub name: String,
    pub root_table: String,
    pub primary_key: Vec<String>,
    pub filter: Filter,
    pub relations: Vec<Relation>,
    pub processing: Processing,
    pub verification: Verification,
    pub on_conflict: OnConflict,
    pub review: Review,
    pub logging: Logging,
    pub schedule: Option<Schedule>,
    pub window: Option<Window>,
    /// The effective value of every setting that can be inherited, and where the value comes from.
    pub settings: Vec<Setting>,
    /// The job's entry in the file, with aliases expanded. It is safe to show, because no key of a job contains a
    /// secret.
    pub yaml: String,
}

impl Job {
    /// The window that applies in this mode. A restore ignores it, because whoever asks for one needs the rows at once.
    pub fn window_for(&self, mode: Mode) -> Option<&Window> {
        self.window.as_ref().filter(|_| mode != Mode::Restore)
    }

    /// The settings that decide which rows the job selects, as JSON. Speed limits and verification are not included.
    pub fn definition(&self) -> serde_json::Value {
        serde_json::json!({
            "root_table": self.root_table,
            "primary_key": self.primary_key,
            "where": self.filter,
            "relations": self.relations,
        })
    }

    /// SHA-256 of [`Self::definition`], in hex.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(self.definition().to_string()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relation {
    pub table: String,
    pub primary_key: Vec<String>,
    pub foreign_key: Vec<String>,
    /// The parent's columns, where they are not its primary key.
    pub references: Option<Vec<String>>,
    /// For a polymorphic relation: the values that other columns of the child row must have.
    #[serde(rename = "match")]
    pub matches: BTreeMap<String, String>,
    pub action: Action,
    pub dependency_type: Dependency,
    pub relations: Vec<Relation>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    #[default]
    Move,
    /// A root row is skipped while a row that is not being moved refers, through this relation, to it or to one of its
    /// related rows.
    Block,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Dependency {
    #[serde(rename = "1-1")]
    #[strum(to_string = "1-1")]
    OneToOne,
    #[default]
    #[serde(rename = "1-N")]
    #[strum(to_string = "1-N")]
    OneToMany,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Processing {
    /// The number of root rows per batch. If it is not set, it is adjusted automatically.
    pub batch_size: Option<usize>,
    /// The maximum number of rows in one DELETE.
    pub batch_delete_size: Option<usize>,
    /// The pause between batches. If it is not set, the run adjusts its speed to the source's load.
    pub sleep: Option<Duration>,
    /// The pause for each DELETE statement, taken after the commit.
    pub delete_sleep: Duration,
    pub sentinel_file: Option<PathBuf>,
    pub workers: Option<usize>,
    pub max_rows_per_second: Option<u64>,
    pub max_threads_running: Option<u64>,
    pub max_family_rows: usize,
}

/// What a run does when the archive already has a different row with the key of a row that it is copying.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnConflict {
    #[default]
    Stop,
    /// The older row and its related rows move to the versions tables.
    KeepBoth,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Verification {
    pub method: Method,
    pub skip: bool,
}

/// How a newly copied row is verified, in order from the weakest method to the strongest.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VerificationLevel {
    None,
    Count,
    Sha256,
}

impl Verification {
    pub fn level(self) -> VerificationLevel {
        match self.method {
            _ if self.skip => VerificationLevel::None,
            Method::Sha256 => VerificationLevel::Sha256,
            Method::Count => VerificationLevel::Count,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    #[default]
    Sha256,
    Count,
}

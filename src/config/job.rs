use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Filter, Logging, Mode, Review, Schedule, Setting, Window};

/// A config entry, with the site's settings merged in.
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
    /// Every inherited setting in force, and where it comes from.
    pub settings: Vec<Setting>,
    /// The job's entry in the file, with aliases expanded. A job has no key that holds a secret.
    pub yaml: String,
}

impl Job {
    /// A restore is asked for by someone who needs the rows now.
    pub fn window_for(&self, mode: Mode) -> Option<&Window> {
        self.window.as_ref().filter(|_| mode != Mode::Restore)
    }

    /// What decides which rows the job takes, as JSON. Pace and verification are not part of it.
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
    /// Values that the child's columns must have, to complete a polymorphic link.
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
    /// A root stays while a row that is not leaving refers to its family through this relation.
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
    /// Roots per batch. Unset, it adapts.
    pub batch_size: Option<usize>,
    /// The most rows in one DELETE.
    pub batch_delete_size: Option<usize>,
    /// The pause between batches. Unset, the run paces itself by the source's load.
    pub sleep: Option<Duration>,
    /// The pause for each DELETE statement, taken after the commit.
    pub delete_sleep: Duration,
    pub sentinel_file: Option<PathBuf>,
    pub workers: Option<usize>,
    pub max_rows_per_second: Option<u64>,
    pub max_threads_running: Option<u64>,
    pub max_family_rows: usize,
}

/// What a run does where the archive has another row under a key that it copies.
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

/// How a fresh copy is checked, from the weakest way to the strongest.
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
pub enum Check {
    None,
    Count,
    Sha256,
}

impl Verification {
    pub fn check(self) -> Check {
        match self.method {
            _ if self.skip => Check::None,
            Method::Sha256 => Check::Sha256,
            Method::Count => Check::Count,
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

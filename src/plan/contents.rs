use serde::{Deserialize, Serialize};

use crate::config::Relation;
use crate::engine::{FamilySize, HeldReason, Pull, Statement};
use crate::preflight::Finding;
use crate::row::Layout;

/// What a plan holds for its reviewers, beside its counts. It has keys, and no other value of any row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Contents {
    pub definition: Definition,
    pub findings: Vec<Finding>,
    /// These roots are not listed, so the run leaves them even if the reason has gone by then.
    pub held: Vec<HeldReason>,
    pub pulled: Vec<Pull>,
    pub largest_families: Vec<FamilySize>,
    /// Root keys from all over the list.
    pub samples: Vec<String>,
    /// What each batch sends.
    pub statements: Vec<Statement>,
    pub expected_duration: Option<super::Estimate>,
    /// How the root table's key is written.
    #[schemars(with = "Option<serde_json::Value>")]
    pub root_layout: Option<Layout>,
}

/// The job as it was.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Definition {
    pub root_table: String,
    pub primary_key: Vec<String>,
    #[serde(rename = "where")]
    pub filter: String,
    #[schemars(with = "Vec<serde_json::Value>")]
    pub relations: Vec<Relation>,
}

impl Definition {
    pub fn graph(&self) -> crate::graph::Graph {
        crate::graph::Graph::of(&self.root_table, &self.primary_key, &self.relations)
    }
}

impl Contents {
    pub fn roots_held(&self) -> u64 {
        self.held.iter().map(|held| held.roots).sum()
    }
}

//! The part of a plan that is stored as JSON for its reviewers.

use serde::{Deserialize, Serialize};

use crate::config::Relation;
use crate::preflight::Finding;
use crate::preview::{FamilySize, SharedRows, SkipReason, Statement};
use crate::row::Layout;

/// The information that a plan gives its reviewers in addition to its counts. It contains keys of rows, but no other
/// column values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Contents {
    pub definition: Definition,
    pub findings: Vec<Finding>,
    /// The rows of the job's table that match the filter but are skipped, by reason. They are not in the plan's list,
    /// so its run does not delete them even if the reason is gone by then.
    pub held: Vec<SkipReason>,
    pub pulled: Vec<SharedRows>,
    pub largest_families: Vec<FamilySize>,
    /// Example keys of the job's table, taken from all parts of the plan's list.
    pub samples: Vec<String>,
    /// The SQL statements that each batch sends.
    pub statements: Vec<Statement>,
    pub expected_duration: Option<super::Estimate>,
    /// The column layout that determines how keys of the job's table are written.
    #[schemars(with = "Option<serde_json::Value>")]
    pub root_layout: Option<Layout>,
}

/// The job's definition at the time when the plan was built.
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

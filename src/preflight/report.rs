use std::fmt;

use serde::{Deserialize, Serialize};

use super::Code;
use crate::graph::{Edge, Graph};

/// The findings of one validation, with errors before warnings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Report {
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The server, table, column or relation that the finding is about.
    pub subject: String,
    /// The table of the subject. For a relation, it is the table that has the foreign key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// What was seen, and why it matters.
    pub message: String,
    /// How to fix the problem. Any lines after the first are SQL, YAML or a command that can be pasted as it is.
    pub remedy: String,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// An error prevents the run from starting.
    Error,
    Warning,
}

/// What a finding is about.
#[derive(Clone)]
pub(super) struct Subject {
    text: String,
    table: Option<String>,
}

impl Subject {
    pub fn in_table(table: &str, text: String) -> Self {
        Self { text, table: Some(table.to_owned()) }
    }

    pub fn relation(graph: &Graph, edge: &Edge) -> Self {
        Self::in_table(&graph.tables[edge.child].name, graph.describe(edge))
    }
}

impl From<String> for Subject {
    fn from(text: String) -> Self {
        Self { text, table: None }
    }
}

impl From<&str> for Subject {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Report {
    /// Whether a run may start. Warnings do not stop it.
    pub fn passed(&self) -> bool {
        self.errors().next().is_none()
    }

    /// Whether a server did not respond. In that case nothing was checked, and a later attempt may pass.
    pub fn unreachable(&self) -> bool {
        self.findings.iter().any(|finding| finding.code == Code::Unreachable)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Warning)
    }

    /// Returns the counts, as in `2 errors, 1 warning`.
    pub fn tally(&self) -> String {
        let count = |count: usize, noun| crate::wording::pluralize(count as u64, noun);
        format!("{}, {}", count(self.errors().count(), "error"), count(self.warnings().count(), "warning"))
    }
}

impl Finding {
    pub(super) fn error(
        code: Code,
        subject: impl Into<Subject>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let Subject { text: subject, table } = subject.into();
        Self { code, severity: Severity::Error, subject, table, message: message.into(), remedy: remedy.into() }
    }

    pub(super) fn warning(
        code: Code,
        subject: impl Into<Subject>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::error(code, subject, message, remedy).error_if(false)
    }

    /// Keeps the finding an error if `harmful` is true, and downgrades it to a warning otherwise.
    pub(super) fn error_if(self, harmful: bool) -> Self {
        Self { severity: if harmful { self.severity } else { Severity::Warning }, ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}] {}\n  {}", self.severity, self.code, self.subject, self.message)?;
        let mut lines = self.remedy.lines();
        write!(f, "\n  {}", lines.next().unwrap_or_default())?;
        lines.try_for_each(|line| write!(f, "\n      {line}"))
    }
}

/// Prints each finding as a paragraph, followed by the counts.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| write!(f, "{finding}\n\n"))?;
        f.write_str(&self.tally())
    }
}

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Code;

/// Every finding of one round of checks, errors first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Report {
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The server, table, column or relation.
    pub subject: String,
    /// What was seen, and why it matters.
    pub message: String,
    /// What to do. Lines after the first are for pasting: SQL, YAML or a command.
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
    /// No run starts.
    Error,
    Warning,
}

impl Report {
    /// Whether a run may start. Warnings do not stop it.
    pub fn passed(&self) -> bool {
        self.errors().next().is_none()
    }

    /// Whether a server did not answer, so that nothing was checked and a later try may pass.
    pub fn unreachable(&self) -> bool {
        self.findings.iter().any(|finding| finding.code == Code::Unreachable)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Warning)
    }

    /// `2 errors, 1 warning`
    pub fn tally(&self) -> String {
        let count = |count: usize, noun| crate::wording::with_noun(count as u64, noun);
        format!("{}, {}", count(self.errors().count(), "error"), count(self.warnings().count(), "warning"))
    }
}

impl Finding {
    pub(super) fn error(
        code: Code,
        subject: impl Into<String>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            code,
            severity: Severity::Error,
            subject: subject.into(),
            message: message.into(),
            remedy: remedy.into(),
        }
    }

    pub(super) fn warning(
        code: Code,
        subject: impl Into<String>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::error(code, subject, message, remedy).only_if(false)
    }

    /// An error where the condition holds, and a warning otherwise.
    pub(super) fn only_if(self, harmful: bool) -> Self {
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

/// Each finding in a paragraph, and then the tally.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| write!(f, "{finding}\n\n"))?;
        f.write_str(&self.tally())
    }
}

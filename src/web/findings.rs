//! A report, arranged for a page.

use indexmap::IndexMap;

use crate::preflight::{Code, Finding, Report};

impl Report {
    /// Findings that differ only in their subject as one, so that seventy missing tables have one remedy.
    pub(super) fn grouped(&self) -> Vec<(&Finding, Vec<&str>)> {
        let mut groups = IndexMap::new();
        for finding in &self.findings {
            let alike = (finding.severity, finding.code, &finding.message, &finding.remedy);
            groups.entry(alike).or_insert((finding, Vec::new())).1.push(finding.subject.as_str());
        }
        groups.into_values().collect()
    }

    pub(super) fn has_triggers(&self) -> bool {
        self.findings.iter().any(|finding| matches!(finding.code, Code::DeleteTrigger | Code::InsertTrigger))
    }
}

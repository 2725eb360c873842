//! Prepares a validation report for display.

use indexmap::IndexMap;

use crate::preflight::{Code, Finding, Report};

impl Report {
    /// Groups findings that differ only in their subject, so that seventy missing tables show one remedy.
    pub(super) fn grouped(&self) -> Vec<(&Finding, Vec<&str>)> {
        let mut groups = IndexMap::new();
        for finding in &self.findings {
            let group_key = (finding.severity, finding.code, &finding.message, &finding.remedy);
            groups.entry(group_key).or_insert((finding, Vec::new())).1.push(finding.subject.as_str());
        }
        groups.into_values().collect()
    }

    pub(super) fn has_triggers(&self) -> bool {
        self.findings.iter().any(|finding| matches!(finding.code, Code::DeleteTrigger | Code::InsertTrigger))
    }
}

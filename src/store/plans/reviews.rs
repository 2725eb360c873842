//! The comments, approvals and other review actions on a plan.

use serde::Serialize;

use super::reading::Plans;
use crate::mysql;
use crate::store::column_types::stored_as_text;
use crate::store::{PlanId, UtcTime};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReviewAction {
    Comment,
    Approval,
    /// A reviewer withdrew their own approval.
    Withdrawal,
    Rejection,
    /// The plan's author or a reviewer cancelled the plan.
    Cancellation,
}

stored_as_text!(ReviewAction);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct ReviewEntry {
    pub kind: ReviewAction,
    pub author: String,
    pub text: String,
    pub at: UtcTime,
}

impl ReviewAction {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Comment => "comment",
            Self::Approval => "approve",
            Self::Withdrawal => "withdraw",
            Self::Rejection => "reject",
            Self::Cancellation => "cancel",
        }
    }
}

impl Plans<'_> {
    /// Returns the plan's review entries, oldest first.
    pub async fn remarks(self, id: PlanId) -> mysql::Result<Vec<ReviewEntry>> {
        let select =
            sqlx::query_as("SELECT kind, author, text, at FROM rowferry_plan_remark WHERE plan_id = ? ORDER BY id");
        Ok(select.bind(id).fetch_all(&self.store.pool).await?)
    }
}

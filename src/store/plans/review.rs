//! What people say of a plan, and what their verdicts do to it.

use serde::Serialize;

use super::{Approval, Plan, PlanId, PlanState};
use crate::mysql;
use crate::store::stored::stored_as_text;
use crate::store::users::{Role, User};
use crate::store::{Actor, Moment, Origin, Store, audit_log};

const LONGEST_TEXT: usize = 4000;
/// A plan's page shows them all.
const MOST_COMMENTS: i64 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RemarkKind {
    Comment,
    Approval,
    /// Of one's own approval.
    Withdrawal,
    Rejection,
    /// Of the plan, by its author or a reviewer.
    Cancellation,
}

stored_as_text!(RemarkKind);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow, schemars::JsonSchema)]
pub struct Remark {
    pub kind: RemarkKind,
    pub author: String,
    pub text: String,
    pub at: Moment,
}

/// Why a remark was not taken.
#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    #[error("there is no plan {0}")]
    NoSuchPlan(PlanId),
    #[error("{0}")]
    Invalid(String),
    /// Not from this user.
    #[error("{0}")]
    Forbidden(String),
    /// Not in the state that the plan is in.
    #[error("{0}")]
    Conflict(String),
}

impl RemarkKind {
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

impl Plan {
    /// Why this user cannot make such a remark now.
    pub fn objection(&self, user: &User, kind: RemarkKind) -> Option<Objection> {
        use RemarkKind::*;
        let (id, name, is_reviewer) = (self.id, &user.name, user.role >= Role::Reviewer);
        let forbidden = |why: &str| Some(Objection::Forbidden(why.to_owned()));
        let conflict = |why: String| Some(Objection::Conflict(why));
        match kind {
            Comment => None,
            Approval if self.is_by(name) => forbidden("a plan is never approved by its author: ask another reviewer"),
            Approval | Rejection if !is_reviewer => forbidden("a verdict needs the role reviewer"),
            Cancellation if !is_reviewer && !self.is_by(name) => {
                forbidden("only its author or a reviewer cancels a plan")
            }
            Cancellation if self.state == PlanState::Building => None,
            _ if self.is_finished => conflict(format!("the run of plan {id} has finished, so its review is over")),
            _ if !self.takes_verdicts() => conflict(self.obstacle().unwrap_or_default()),
            Approval if self.failing_checks > 0 => {
                conflict(format!("plan {id} has a failing check: put that right, and propose a new plan"))
            }
            Approval if self.is_approved_by(name) => conflict(format!("{name} has approved plan {id} already")),
            Withdrawal if !self.is_approved_by(name) => conflict(format!("{name} has not approved plan {id}")),
            _ => None,
        }
    }

    fn apply(&mut self, name: &str, kind: RemarkKind, text: &str) {
        match kind {
            RemarkKind::Comment => {}
            RemarkKind::Approval => self.approvals.0.push(Approval { by: name.to_owned(), at: self.read_at }),
            RemarkKind::Withdrawal => self.approvals.0.retain(|approval| approval.by != name),
            RemarkKind::Rejection => self.close(PlanState::Rejected, &format!("rejected by {name}: {text}")),
            RemarkKind::Cancellation => {
                let state = if self.state == PlanState::Building { PlanState::Failed } else { PlanState::Rejected };
                self.close(state, &format!("cancelled by {name}"));
            }
        }
        self.refresh(None, None);
    }
}

impl Store {
    /// Takes a comment or a verdict, with its entry in the audit log, and gives the plan as it then is.
    pub async fn remark(
        &self,
        id: PlanId,
        (user, origin): (&User, Origin),
        kind: RemarkKind,
        text: &str,
    ) -> Result<Plan, Objection> {
        let mut amendment = self.amend(id).await?.ok_or(Objection::NoSuchPlan(id))?;
        amendment.plan.refresh(None, None);
        amendment.plan.objection(user, kind).map_or(Ok(()), Err)?;
        let text = checked(kind, text)?;
        let connection = &mut *amendment.transaction;
        let count =
            sqlx::query_scalar("SELECT COUNT(*) FROM rowferry_plan_remark WHERE plan_id = ? AND kind = 'comment'");
        let count: i64 = count.bind(id).fetch_one(&mut *connection).await.map_err(mysql::Error::from)?;
        if kind == RemarkKind::Comment && count >= MOST_COMMENTS {
            return Err(Objection::Conflict(format!("plan {id} has {count} comments, and takes no more")));
        }
        let insert = sqlx::query("INSERT INTO rowferry_plan_remark (plan_id, kind, author, text) VALUES (?, ?, ?, ?)");
        let insert = insert.bind(id).bind(kind).bind(&user.name).bind(text);
        insert.execute(&mut *connection).await.map_err(mysql::Error::from)?;
        let actor = Actor { name: user.name.clone(), origin };
        audit_log::add(connection, &actor, &format!("plan.{}", kind.verb()), &format!("plan {id}"), text).await?;
        amendment.plan.apply(&user.name, kind, text);
        Ok(amendment.commit().await?)
    }

    /// Oldest first.
    pub async fn remarks(&self, id: PlanId) -> mysql::Result<Vec<Remark>> {
        let select =
            sqlx::query_as("SELECT kind, author, text, at FROM rowferry_plan_remark WHERE plan_id = ? ORDER BY id");
        Ok(select.bind(id).fetch_all(&self.pool).await?)
    }
}

fn checked(kind: RemarkKind, text: &str) -> Result<&str, Objection> {
    match (kind, text.trim()) {
        (RemarkKind::Comment, "") => Err(Objection::Invalid("the comment is empty".to_owned())),
        (RemarkKind::Rejection, "") => Err(Objection::Invalid("a rejection needs a reason".to_owned())),
        (_, text) if text.chars().count() > LONGEST_TEXT => {
            Err(Objection::Invalid(format!("the text is too long: keep it to {LONGEST_TEXT} characters")))
        }
        (_, text) => Ok(text),
    }
}

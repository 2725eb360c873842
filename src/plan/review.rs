//! Handles comments, approvals, rejections and cancellations, and their effect on a plan.

use super::state;
use crate::mysql::{self, MaybeDeadlock, retry_deadlocks};
use crate::store::accounts::{Role, User};
use crate::store::plans::{Approval, Plan, PlanState, ReviewAction};
use crate::store::{Actor, Origin, PlanId, Store};

const MAX_TEXT_CHARS: usize = 4000;
/// Comments are limited because a plan's page shows all of them.
const MAX_COMMENTS: i64 = 500;

/// Why a review action was refused.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error(transparent)]
    Database(#[from] mysql::Error),
    #[error("there is no plan {0}")]
    NoSuchPlan(PlanId),
    #[error("{0}")]
    Invalid(String),
    /// This user may not take the action.
    #[error("{0}")]
    Forbidden(String),
    /// The plan's state does not allow the action.
    #[error("{0}")]
    Conflict(String),
}

impl MaybeDeadlock for ReviewError {
    fn is_deadlock(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_deadlock())
    }
}

impl Plan {
    /// Returns the reason why this user cannot take the action now, if there is one.
    pub fn why_not(&self, user: &User, kind: ReviewAction) -> Option<ReviewError> {
        use ReviewAction::*;
        let (id, name, is_reviewer) = (self.id, &user.name, user.role >= Role::Reviewer);
        let forbidden = |why: &str| Some(ReviewError::Forbidden(why.to_owned()));
        let conflict = |why: String| Some(ReviewError::Conflict(why));
        match kind {
            Comment => None,
            Approval if self.is_authored_by(name) => {
                forbidden("you cannot approve your own plan. Ask another reviewer")
            }
            Approval | Rejection if !is_reviewer => forbidden("you need the reviewer role to approve or reject a plan"),
            Cancellation if !is_reviewer && !self.is_authored_by(name) => {
                forbidden("only the plan's author or a reviewer can cancel it")
            }
            Cancellation if self.state == PlanState::Building => None,
            _ if self.is_finished => conflict(format!("the run of plan {id} has finished, so its review is closed")),
            _ if !self.is_reviewable() => conflict(self.why_not_runnable().unwrap_or_default()),
            Approval if self.failing_checks > 0 => {
                conflict(format!("plan {id} has a failing check. Fix the problem, then propose a new plan"))
            }
            Approval if self.is_approved_by(name) => conflict(format!("{name} has already approved plan {id}")),
            Withdrawal if !self.is_approved_by(name) => conflict(format!("{name} has not approved plan {id}")),
            _ => None,
        }
    }

    fn apply(&mut self, name: &str, kind: ReviewAction, text: &str) {
        match kind {
            ReviewAction::Comment => {}
            ReviewAction::Approval => self.approvals.0.push(Approval { by: name.to_owned(), at: self.read_at }),
            ReviewAction::Withdrawal => self.approvals.0.retain(|approval| approval.by != name),
            ReviewAction::Rejection => self.close(PlanState::Rejected, &format!("rejected by {name}: {text}")),
            ReviewAction::Cancellation => {
                let state = if self.state == PlanState::Building { PlanState::Failed } else { PlanState::Rejected };
                self.close(state, &format!("cancelled by {name}"));
            }
        }
        self.refresh(None, None);
    }
}

/// Records a review action, with its entry in the audit log, and returns the updated plan.
pub async fn review(
    store: &Store,
    id: PlanId,
    user: &User,
    origin: Origin,
    kind: ReviewAction,
    text: &str,
) -> Result<Plan, ReviewError> {
    let record = async || {
        let mut locked = state::lock(store, id).await?.ok_or(ReviewError::NoSuchPlan(id))?;
        locked.plan.refresh(None, None);
        locked.plan.why_not(user, kind).map_or(Ok(()), Err)?;
        let (text, count) = (validate_text(kind, text)?, locked.count_comments().await?);
        if kind == ReviewAction::Comment && count >= MAX_COMMENTS {
            return Err(ReviewError::Conflict(format!(
                "plan {id} already has {count} comments, and no more can be added"
            )));
        }
        locked.add_review_entry(&Actor { name: user.name.clone(), origin }, kind, text).await?;
        locked.plan.apply(&user.name, kind, text);
        Ok(state::save(locked).await?)
    };
    retry_deadlocks(record).await
}

fn validate_text(kind: ReviewAction, text: &str) -> Result<&str, ReviewError> {
    match (kind, text.trim()) {
        (ReviewAction::Comment, "") => Err(ReviewError::Invalid("the comment is empty".to_owned())),
        (ReviewAction::Rejection, "") => {
            Err(ReviewError::Invalid("you must give a reason to reject a plan".to_owned()))
        }
        (_, text) if text.chars().count() > MAX_TEXT_CHARS => {
            Err(ReviewError::Invalid(format!("the text is too long: the limit is {MAX_TEXT_CHARS} characters")))
        }
        (_, text) => Ok(text),
    }
}

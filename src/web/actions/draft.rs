use schemars::JsonSchema;
use serde::Deserialize;

use crate::accounts::Role;
use crate::config::Filter;
use crate::suggest::{self, Request, Suggestion};
use crate::web::{App, Problem, Visitor};

#[derive(Deserialize, JsonSchema)]
pub struct Wish {
    /// The name that the job is to have.
    job: String,
    root: String,
    #[serde(rename = "where")]
    filter: String,
}

/// Drafts a job from the source's schema.
pub async fn draft(app: &App, visitor: &Visitor, wish: Wish) -> Result<Suggestion, Problem> {
    let request = Request { job: wish.job.trim().to_owned(), root: wish.root.trim().to_owned(), filter: wish.filter };
    // The source is asked to explain the filter, and its errors can quote whatever a subquery reads.
    if Filter::parse(&request.filter).is_ok_and(|filter| filter.reads_other_rows()) && !visitor.is(Role::Admin) {
        return Err(Problem::forbidden(
            "only an admin may try a filter with a subquery or a stored function: draft with `1=0`, and edit the YAML",
        ));
    }
    let detail = format!("{} where {}", request.root, request.filter);
    app.store.log_action(&visitor.actor(), "job.suggest", "a draft", &detail).await?;
    app.read_source(async {
        suggest::suggest(&app.config(), &request).await.map_err(|error| match error {
            suggest::Error::Request(message) => Problem::invalid(message),
            suggest::Error::Source(error) => error.into(),
        })
    })
    .await
}

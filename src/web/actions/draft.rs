use schemars::JsonSchema;
use serde::Deserialize;

use crate::accounts::Role;
use crate::config::Filter;
use crate::suggest::{self, Request, Suggestion};
use crate::web::{App, Authentication, Problem};

#[derive(Deserialize, JsonSchema)]
pub struct DraftForm {
    /// The name of the new job.
    job: String,
    root: String,
    #[serde(rename = "where")]
    filter: String,
}

/// Drafts a job from the source's schema.
pub async fn draft(app: &App, auth: &Authentication, form: DraftForm) -> Result<Suggestion, Problem> {
    let request = Request { job: form.job.trim().to_owned(), root: form.root.trim().to_owned(), filter: form.filter };
    // The filter is sent to the source in an EXPLAIN, whose errors can reveal any data that a subquery reads.
    if Filter::parse(&request.filter).is_ok_and(|filter| filter.reads_other_rows()) && !auth.has_role(Role::Admin) {
        return Err(Problem::forbidden(
            "only an admin can draft a filter with a subquery or a stored function. Use `1=0`, then edit the YAML",
        ));
    }
    let detail = format!("{} where {}", request.root, request.filter);
    app.store.audit_log().add(&auth.actor(), "job.suggest", "a draft", &detail).await?;
    app.read_source(async {
        suggest::suggest(&app.config(), &request).await.map_err(|error| match error {
            suggest::Error::Request(message) => Problem::invalid(message),
            suggest::Error::Source(error) => error.into(),
        })
    })
    .await
}

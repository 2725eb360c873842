//! Drafting a job from the source's schema. The draft is only shown: the config file stays the one place for jobs.

use actix_web::web::{Data, Form};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::graph::Graph;
use crate::suggest::Suggestion;
use crate::web::actions::draft::{DraftForm, draft};
use crate::web::diagram::{Annotations, Diagram};
use crate::web::{App, Authentication, PageContext, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/suggest", Role::Operator, async |context: PageContext| SuggestPage { context }),
        Route::post("/suggest", Role::Operator, suggest),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "suggest/page.html")]
struct SuggestPage {
    context: PageContext,
}

#[derive(Template, WebTemplate)]
#[template(path = "suggest/_draft.html")]
struct Draft {
    suggestion: Suggestion,
    diagram: Diagram,
    prepare_command: String,
}

async fn suggest(app: Data<App>, auth: Authentication, form: Form<DraftForm>) -> Result<Draft, Problem> {
    let suggestion = draft(&app, &auth, form.into_inner()).await?;
    let diagram = Diagram::new(&Graph::new(&suggestion.job), &Annotations::default());
    Ok(Draft { prepare_command: app.config().prepare_command(&suggestion.job.name), diagram, suggestion })
}

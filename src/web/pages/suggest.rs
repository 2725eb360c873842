//! Drafting a job from the source's schema. The draft is only shown: the config file stays the one place for jobs.

use actix_web::web::{Data, Form};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::graph::Graph;
use crate::suggest::Suggestion;
use crate::web::actions::draft::{Wish, draft};
use crate::web::diagram::{Diagram, Marks};
use crate::web::{App, Frame, Problem, Route, Visitor, filters};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/suggest", Role::Operator, async |frame: Frame| SuggestPage { frame }),
        Route::post("/suggest", Role::Operator, suggest),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "suggest/page.html")]
struct SuggestPage {
    frame: Frame,
}

#[derive(Template, WebTemplate)]
#[template(path = "suggest/_draft.html")]
struct Draft {
    suggestion: Suggestion,
    diagram: Diagram,
    prepare_command: String,
}

async fn suggest(app: Data<App>, visitor: Visitor, form: Form<Wish>) -> Result<Draft, Problem> {
    let suggestion = draft(&app, &visitor, form.into_inner()).await?;
    let diagram = Diagram::new(&Graph::new(&suggestion.job), &Marks::default());
    Ok(Draft { prepare_command: app.config().prepare_command(&suggestion.job.name), diagram, suggestion })
}

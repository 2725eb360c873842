use std::collections::HashMap;

use actix_web::web::Data;
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::Job;
use crate::graph::Graph;
use crate::store::{Run, UtcTime};
use crate::web::{App, PageContext, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs", Role::Viewer, list)]
}

#[derive(Template, WebTemplate)]
#[template(path = "job/list.html")]
struct JobsPage {
    context: PageContext,
    latest: HashMap<String, Run>,
}

async fn list(app: Data<App>, context: PageContext) -> Result<JobsPage, Problem> {
    Ok(JobsPage { context, latest: app.store.runs().latest_of_each_job().await? })
}

impl Job {
    /// How many tables the job moves rows from.
    pub(in crate::web) fn table_count(&self) -> usize {
        Graph::new(self).copy_order().count()
    }

    pub(in crate::web) fn next_due(&self) -> Option<UtcTime> {
        self.schedule.as_ref()?.next_after(jiff::Timestamp::now()).map(UtcTime)
    }
}

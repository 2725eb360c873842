use std::collections::HashMap;

use actix_web::web::Data;
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::Job;
use crate::graph::Graph;
use crate::store::{Moment, Run};
use crate::web::{App, Frame, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs", Role::Viewer, list)]
}

#[derive(Template, WebTemplate)]
#[template(path = "job/list.html")]
struct JobsPage {
    frame: Frame,
    latest: HashMap<String, Run>,
}

async fn list(app: Data<App>, frame: Frame) -> Result<JobsPage, Problem> {
    Ok(JobsPage { frame, latest: app.store.latest_runs().await? })
}

impl Job {
    /// How many tables it takes rows from.
    pub(in crate::web) fn table_count(&self) -> usize {
        Graph::new(self).copy_order().count()
    }

    pub(in crate::web) fn next_due(&self) -> Option<Moment> {
        self.schedule.as_ref()?.next_after(jiff::Timestamp::now()).map(Moment)
    }
}

//! The dry run on a page that starts a run. It can take long, so it arrives after the page.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::{Job, Mode};
use crate::graph::Graph;
use crate::plan::{Preview, PreviewRequest};
use crate::preflight::Report;
use crate::web::actions::preview::{DryRun, dry_run};
use crate::web::actions::validate::failures_by_table;
use crate::web::diagram::{Diagram, Marks};
use crate::web::queries::ModeQuery;
use crate::web::{App, Frame, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs/{job}/preview", Role::Operator, show)]
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/_preview.html")]
pub struct PreviewPart {
    frame: Frame,
    mode: Mode,
    report: Report,
    preview: Option<Preview>,
    diagram: Diagram,
}

impl PreviewPart {
    pub async fn read(app: &App, frame: Frame, job: &Job, request: &PreviewRequest) -> Result<Self, Problem> {
        let DryRun { report, preview } = dry_run(app, &frame.config, job, request).await?;
        let tables = preview.iter().flat_map(|preview| &preview.tables);
        let rows = tables.map(|table| (table.table.clone(), table.rows)).collect();
        let diagram = Diagram::new(&Graph::new(job), &Marks { rows, failures: failures_by_table(&report) });
        Ok(Self { frame, mode: request.mode, report, preview, diagram })
    }

    fn tables_with_rows(&self) -> usize {
        self.preview.iter().flat_map(|preview| &preview.tables).filter(|table| table.rows > 0).count()
    }
}

async fn show(
    app: Data<App>,
    frame: Frame,
    name: Path<String>,
    query: Query<ModeQuery>,
) -> Result<PreviewPart, Problem> {
    let config = frame.config.clone();
    PreviewPart::read(&app, frame, config.job(&name)?, &query.request()?).await
}

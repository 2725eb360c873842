//! The dry run on a page that starts a run. It can be slow, so it loads after the page.

use actix_web::web::{Data, Path, Query};
use askama::Template;
use askama_web::WebTemplate;

use crate::accounts::Role;
use crate::config::{Job, Mode};
use crate::graph::Graph;
use crate::preflight::Report;
use crate::preview::{Preview, PreviewRequest};
use crate::web::actions::preview::{DryRun, dry_run};
use crate::web::actions::validate::failures_by_table;
use crate::web::diagram::{Annotations, Diagram};
use crate::web::queries::ModeQuery;
use crate::web::{App, PageContext, Problem, Route, filters};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/jobs/{job}/preview", Role::Operator, show)]
}

#[derive(Template, WebTemplate)]
#[template(path = "launch/_preview.html")]
pub struct PreviewPart {
    context: PageContext,
    mode: Mode,
    root_table: String,
    report: Report,
    preview: Option<Preview>,
    diagram: Diagram,
}

impl PreviewPart {
    pub async fn read(app: &App, context: PageContext, job: &Job, request: &PreviewRequest) -> Result<Self, Problem> {
        let DryRun { report, preview } = dry_run(app, &context.config, job, request).await?;
        let tables = preview.iter().flat_map(|preview| &preview.tables);
        let rows = tables.map(|table| (table.table.clone(), table.rows)).collect();
        let annotations = Annotations { rows, failures: failures_by_table(&report), mode: Some(request.mode) };
        let diagram = Diagram::new(&Graph::new(job), &annotations);
        Ok(Self { context, mode: request.mode, root_table: job.root_table.clone(), report, preview, diagram })
    }

    fn tables_with_rows(&self) -> usize {
        self.preview.iter().flat_map(|preview| &preview.tables).filter(|table| table.rows > 0).count()
    }
}

async fn show(
    app: Data<App>,
    context: PageContext,
    name: Path<String>,
    query: Query<ModeQuery>,
) -> Result<PreviewPart, Problem> {
    let config = context.config.clone();
    PreviewPart::read(&app, context, config.job(&name)?, &query.request()?).await
}

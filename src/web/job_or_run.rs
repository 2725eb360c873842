use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;

use super::{App, Problem};
use crate::store::JobId;
use crate::store::runs::{Event, Scope};
use crate::store::{Page, PageRequest, Run, Store};

/// The job or the run whose history a route shows. It is extracted from `{job}` or `{id}` in the path.
pub enum JobOrRun {
    /// A job has no id until its first run.
    Job {
        name: String,
        id: Option<JobId>,
    },
    Run(Box<Run>),
}

impl JobOrRun {
    /// `None` for a job that has no history.
    pub fn scope(&self) -> Option<Scope> {
        match self {
            Self::Job { id, .. } => id.map(|job_id| Scope { job_id, run_id: None }),
            Self::Run(run) => Some(Scope::from(&**run)),
        }
    }

    pub async fn events(&self, store: &Store, slice: PageRequest) -> Result<Page<Event>, Problem> {
        let Some(scope) = self.scope() else { return Ok(Page::default()) };
        Ok(store.events().list(scope, slice).await?)
    }

    pub fn run(&self) -> Option<&Run> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Job { name, .. } => name.clone(),
            Self::Run(run) => format!("Run {}", run.id),
        }
    }

    async fn read(request: HttpRequest) -> Result<Self, Problem> {
        let app = App::of(&request);
        if let Some(id) = request.match_info().get("id") {
            return Ok(Self::Run(Box::new(app.run(id.parse().map_err(|_| Problem::no_such_page())?).await?)));
        }
        let name = actix_web::web::Path::<String>::extract(&request).await.map_err(|error| Problem::of(&error))?;
        match (app.store.jobs().id(&name).await?, app.config().job(&name)) {
            // A job that was removed from the config keeps its history.
            (Some(id), _) => Ok(Self::Job { name: name.into_inner(), id: Some(id) }),
            (None, job) => {
                let name = job?.name.clone();
                Ok(Self::Job { id: app.store.jobs().id(&name).await?, name })
            }
        }
    }
}

impl FromRequest for JobOrRun {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        Box::pin(Self::read(request.clone()))
    }
}

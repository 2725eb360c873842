use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;

use super::{App, Problem};
use crate::store::run_history::{Event, Scope};
use crate::store::{Page, Run, Slice, Store};

/// The job or the run whose history a route shows, from its `{job}` or `{id}`.
pub enum Owner {
    /// It has no id until its first run.
    Job {
        name: String,
        id: Option<i64>,
    },
    Run(Box<Run>),
}

impl Owner {
    /// `None` for a job that has no history.
    pub fn scope(&self) -> Option<Scope> {
        match self {
            Self::Job { id, .. } => id.map(|job_id| Scope { job_id, run_id: None }),
            Self::Run(run) => Some(Scope::from(&**run)),
        }
    }

    pub async fn events(&self, store: &Store, slice: Slice) -> Result<Page<Event>, Problem> {
        let Some(scope) = self.scope() else { return Ok(Page::default()) };
        Ok(store.events(scope, slice).await?)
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
        match (app.store.job_id(&name).await?, app.config().job(&name)) {
            // A job that has left the config keeps its history.
            (Some(id), _) => Ok(Self::Job { name: name.into_inner(), id: Some(id) }),
            (None, job) => {
                let name = job?.name.clone();
                Ok(Self::Job { id: app.store.job_id(&name).await?, name })
            }
        }
    }
}

impl FromRequest for Owner {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        Box::pin(Self::read(request.clone()))
    }
}

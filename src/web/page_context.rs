use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use strum::VariantArray;

use super::problem::Problem;
use super::{App, Authentication, links};
use crate::accounts::Role;
use crate::config::{self, Config};

pub const NOTICE_COOKIE: &str = "rowferry_notice";

/// A link in the sidebar.
pub struct Section {
    pub label: &'static str,
    pub path: &'static str,
    /// A symbol in `templates/_icons.html`.
    pub icon: &'static str,
    role: Role,
}

const SECTIONS: &[Section] = &[
    Section { label: "Overview", path: "/", icon: "overview", role: Role::Viewer },
    Section { label: "Jobs", path: "/jobs", icon: "jobs", role: Role::Viewer },
    Section { label: "Plans", path: "/plans", icon: "plans", role: Role::Viewer },
    Section { label: "Runs", path: "/runs", icon: "runs", role: Role::Viewer },
    Section { label: "Locks", path: "/locks", icon: "lock", role: Role::Viewer },
    Section { label: "Audit log", path: "/audit-log", icon: "log", role: Role::Viewer },
    Section { label: "Users", path: "/users", icon: "users", role: Role::Admin },
];

/// The data that `layout.html` needs. Every page has it in a field named `context`.
pub struct PageContext {
    pub auth: Authentication,
    pub config: Arc<Config>,
    /// Why the latest change to the config file was not applied.
    pub config_error: Option<config::Error>,
    /// Why the source cannot be reached.
    pub source_error: Option<String>,
    /// A flash message from the form that redirected to this page.
    pub notice: Option<String>,
    pub is_demo: bool,
    pub path: String,
    query: String,
}

impl PageContext {
    /// `None` if nobody is signed in.
    pub fn of(request: &HttpRequest) -> Option<Self> {
        let auth = request.extensions().get::<Authentication>()?.clone();
        let app = App::of(request);
        Some(Self {
            auth,
            config: app.config(),
            config_error: app.config_error(),
            source_error: app.source_error(),
            notice: request.cookie(NOTICE_COOKIE).map(|cookie| cookie.value().to_owned()),
            is_demo: app.is_demo,
            path: request.path().to_owned(),
            query: request.query_string().to_owned(),
        })
    }

    pub fn sections(&self) -> impl Iterator<Item = &'static Section> {
        SECTIONS.iter().filter(|section| self.auth.has_role(section.role))
    }

    pub fn is_in(&self, section: &Section) -> bool {
        self.path.strip_prefix(section.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The selected tab: the path segment that follows `/jobs/NAME` or `/runs/ID`.
    pub fn tab(&self) -> String {
        self.path.split('/').nth(3).map(|tab| format!("/{tab}")).unwrap_or_default()
    }

    pub fn roles(&self) -> &'static [Role] {
        Role::VARIANTS
    }

    pub fn can_operate(&self) -> bool {
        self.auth.has_role(Role::Operator)
    }

    pub fn is_admin(&self) -> bool {
        self.auth.has_role(Role::Admin)
    }

    /// This page's path and query string.
    pub fn current_url(&self) -> String {
        if self.query.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, self.query) }
    }

    /// Whether this is a later page of a list.
    pub fn is_paged(&self) -> bool {
        self.query.split('&').any(|pair| pair.starts_with("before="))
    }

    /// The query string without the paging cursor and blank filters. It is empty or ends in `&`.
    pub fn filters(&self) -> String {
        let pairs = serde_urlencoded::from_str::<Vec<(String, String)>>(&self.query).unwrap_or_default();
        let kept = pairs.iter().filter(|(name, value)| name != "before" && !value.is_empty());
        kept.map(|(name, value)| format!("{}={}&", links::encoded(name), links::encoded(value))).collect()
    }
}

impl FromRequest for PageContext {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request).ok_or_else(Problem::not_signed_in))
    }
}

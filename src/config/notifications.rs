use url::Url;

use super::database::ReadContext;
use super::field::Field;
use crate::mysql::Secret;

/// A URL to which notifications are posted in Slack's format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Webhook {
    /// The URL is a secret, because anyone who knows it can post to it.
    pub url: Secret,
    pub events: Vec<WebhookEvent>,
}

/// The events that a notification can be sent for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum WebhookEvent {
    PlanAwaitsReview,
    RunFailed,
    /// The run finished, or was stopped.
    RunEnded,
    StaleLock,
}

const ALL_EVENTS: [WebhookEvent; 4] =
    [WebhookEvent::PlanAwaitsReview, WebhookEvent::RunFailed, WebhookEvent::RunEnded, WebhookEvent::StaleLock];

impl Webhook {
    pub(super) fn read(field: &Field, context: ReadContext) -> Self {
        let block = field.block(&["url", "url_env", "url_file", "events"]);
        if block.get("url_env").or(block.get("url_file")).is_none() {
            block.required("url", "give the webhook's URL, or use `url_env` or `url_file`");
        }
        let url = context.secret(&block, "url");
        let is_http = |url: &Secret| Url::parse(url.expose()).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if url.as_ref().is_some_and(|url| !is_http(url)) {
            block.report("the webhook's address must be a URL that starts with https:// or http://");
        }
        let choices = ALL_EVENTS.map(|event| (event.into(), event));
        let events = block.given("events").map(|list| list.items().iter().filter_map(|e| e.choice(&choices)).collect());
        Self { url: url.unwrap_or_default(), events: events.unwrap_or(ALL_EVENTS.to_vec()) }
    }
}

use url::Url;

use super::field::Field;
use super::read_database::Surroundings;
use crate::mysql::Secret;

/// An address that is sent a message in Slack's format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Webhook {
    /// Whoever knows it can post there.
    pub url: Secret,
    pub events: Vec<Occasion>,
}

/// What a notification tells of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Occasion {
    PlanAwaitsReview,
    RunFailed,
    /// It is done, or was stopped.
    RunEnded,
    StaleLock,
}

const OCCASIONS: [Occasion; 4] =
    [Occasion::PlanAwaitsReview, Occasion::RunFailed, Occasion::RunEnded, Occasion::StaleLock];

impl Webhook {
    pub(super) fn read(field: &Field, surroundings: Surroundings) -> Self {
        let block = field.block(&["url", "url_env", "url_file", "events"]);
        if block.get("url_env").or(block.get("url_file")).is_none() {
            block.required("url", "give the webhook's address, or `url_env` or `url_file`");
        }
        let url = surroundings.secret(&block, "url");
        let is_web = |url: &Secret| Url::parse(url.expose()).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if url.as_ref().is_some_and(|url| !is_web(url)) {
            block.report("the address is not a URL that starts with https:// or http://");
        }
        let choices = OCCASIONS.map(|occasion| (occasion.into(), occasion));
        let events = block.given("events").map(|list| list.items().iter().filter_map(|e| e.choice(&choices)).collect());
        Self { url: url.unwrap_or_default(), events: events.unwrap_or(OCCASIONS.to_vec()) }
    }
}

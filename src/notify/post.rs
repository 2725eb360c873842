use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::mysql::Secret;

const TIMEOUT: Duration = Duration::from_secs(5);
/// In seconds: a quarter of an hour in all. The first three fit in the time that a terminal waits.
const PAUSES: [u64; 9] = [1, 2, 4, 8, 15, 30, 120, 240, 480];

struct Refused {
    /// Never with the address, which is a secret.
    why: String,
    may_pass: bool,
    retry_after: u64,
}

/// `number` is the webhook's place in the config, and names it in the log.
pub async fn with_retries(number: usize, url: Secret, body: String) {
    let mut pauses = PAUSES.into_iter();
    loop {
        let (url, body) = (url.clone(), body.clone());
        let Ok(Err(refused)) = tokio::task::spawn_blocking(move || post(&url, &body)).await else { return };
        let Some(pause) = pauses.next().filter(|_| refused.may_pass) else {
            return tracing::error!("notifications[{number}] was not delivered: {}", refused.why);
        };
        let pause = pause.max(refused.retry_after.min(600));
        tracing::warn!("notifications[{number}]: {}; trying again in {pause} s", refused.why);
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
}

fn post(url: &Secret, body: &str) -> Result<(), Refused> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is what the database driver is built with"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // The system's authorities, among which a company puts its own.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    let agent: Agent = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(TIMEOUT))
        .http_status_as_error(false)
        // A redirect would turn the POST into a GET, whose success delivers nothing.
        .max_redirects(0)
        .user_agent(concat!("rowferry/", env!("CARGO_PKG_VERSION")))
        .build()
        .into();
    let answer = agent.post(url.expose()).content_type("application/json").send(body).map_err(|error| Refused {
        why: match error {
            Error::Io(cause) => cause.to_string(),
            Error::Rustls(cause) => cause.to_string(),
            Error::Timeout(_) => format!("no answer for {} s", TIMEOUT.as_secs()),
            Error::HostNotFound => "its host was not found".to_owned(),
            _ => "the request failed".to_owned(),
        },
        may_pass: true,
        retry_after: 0,
    })?;
    let status = answer.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after = answer.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    Err(Refused {
        why: format!("it answered {status}"),
        may_pass: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        retry_after: retry_after.unwrap_or(0),
    })
}

use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error};

use crate::mysql::Secret;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The delays between attempts, in seconds, which add up to 15 minutes. The first three fit within the time that a
/// command waits before it exits.
const RETRY_DELAYS: [u64; 9] = [1, 2, 4, 8, 15, 30, 120, 240, 480];

struct DeliveryError {
    /// This never includes the webhook's URL, which is a secret.
    why: String,
    is_retryable: bool,
    retry_after: u64,
}

/// Posts the body, and retries after temporary failures. `number` is the webhook's position in the config, which
/// identifies it in the log.
pub async fn with_retries(number: usize, url: Secret, body: String) {
    let mut delays = RETRY_DELAYS.into_iter();
    loop {
        let (url, body) = (url.clone(), body.clone());
        let Ok(Err(failure)) = tokio::task::spawn_blocking(move || post(&url, &body)).await else { return };
        let Some(pause) = delays.next().filter(|_| failure.is_retryable) else {
            return tracing::error!("notifications[{number}] was not delivered: {}", failure.why);
        };
        let pause = pause.max(failure.retry_after.min(600));
        tracing::warn!("notifications[{number}]: {}; trying again in {pause} s", failure.why);
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
}

fn post(url: &Secret, body: &str) -> Result<(), DeliveryError> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is what the database driver is built with"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // Trust the system's certificate authorities, because a company adds its own there.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    let agent: Agent = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(TIMEOUT))
        .http_status_as_error(false)
        // Following a redirect would turn the POST into a GET, which could succeed without delivering anything.
        .max_redirects(0)
        .user_agent(concat!("rowferry/", env!("CARGO_PKG_VERSION")))
        .build()
        .into();
    let answer =
        agent.post(url.expose()).content_type("application/json").send(body).map_err(|error| DeliveryError {
            why: match error {
                Error::Io(cause) => cause.to_string(),
                Error::Rustls(cause) => cause.to_string(),
                Error::Timeout(_) => format!("the webhook did not respond within {} s", TIMEOUT.as_secs()),
                Error::HostNotFound => "the webhook's host name could not be resolved".to_owned(),
                _ => "the request failed".to_owned(),
            },
            is_retryable: true,
            retry_after: 0,
        })?;
    let status = answer.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after = answer.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    Err(DeliveryError {
        why: format!("the webhook responded with HTTP {status}"),
        is_retryable: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        retry_after: retry_after.unwrap_or(0),
    })
}

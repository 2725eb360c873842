use std::io;
use std::net::SocketAddr;

use actix_web::HttpServer;
use actix_web::dev::Server;
use actix_web::error::{JsonPayloadError, QueryPayloadError};
use actix_web::http::header;
use actix_web::middleware::DefaultHeaders;
use actix_web::web::{Data, FormConfig, JsonConfig, PathConfig, PayloadConfig, QueryConfig};
use tokio_util::sync::CancellationToken;

use super::{App, Problem, routes};
use crate::config::Watched;

/// Far above the longest comment or filter.
const LARGEST_BODY: usize = 256 * 1024;
/// Pages are light, and the executor beside them needs the cores.
const THREADS: usize = 2;
const SHUTDOWN_SECONDS: u64 = 3;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The HTTP server, bound to its address.
pub struct Dashboard {
    server: Server,
    address: SocketAddr,
}

impl Dashboard {
    /// With `is_demo`, whoever opens a page is signed in as one of [`crate::accounts::Accounts::add_demo_users`].
    pub fn bind(config: Watched, listen: &str, is_demo: bool, shutdown: CancellationToken) -> io::Result<Self> {
        let is_behind_tls = config.current().server.public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
        let app = Data::new(App::new(config, is_demo, shutdown.clone()));
        let server = HttpServer::new(move || {
            actix_web::App::new()
                .app_data(app.clone())
                .app_data(PayloadConfig::new(LARGEST_BODY))
                .app_data(FormConfig::default().limit(LARGEST_BODY))
                // `curl -d` calls everything a form.
                .app_data(
                    JsonConfig::default()
                        .limit(LARGEST_BODY)
                        .content_type_required(false)
                        .error_handler(|error, _| bad_json(error)),
                )
                .app_data(PathConfig::default().error_handler(|_, _| Problem::no_such_page().into()))
                .app_data(QueryConfig::default().error_handler(|error, _| bad_query(error).into()))
                .wrap(headers())
                .configure(routes::register)
        })
        .workers(THREADS)
        // So that a preview stops reading the source when its page is closed.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .shutdown_signal(shutdown.cancelled_owned())
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .bind(listen)?;
        if !is_behind_tls && !server.addrs().iter().all(|address| address.ip().is_loopback()) {
            tracing::warn!(
                "{listen} takes passwords over plain HTTP: put a TLS proxy before it, and set server.public_url"
            );
        }
        Ok(Self { address: server.addrs()[0], server: server.run() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until the shutdown.
    pub async fn serve(self) -> io::Result<()> {
        self.server.await
    }
}

fn bad_json(error: JsonPayloadError) -> actix_web::Error {
    match error {
        JsonPayloadError::Deserialize(cause) if cause.is_data() => {
            Problem::invalid(format!("the body has a bad field: {cause}")).into()
        }
        JsonPayloadError::Deserialize(cause) => Problem::invalid(format!(
            "the body is empty or is not JSON ({cause}): send an object, as /api/v1/openapi.json describes it"
        ))
        .into(),
        other => other.into(),
    }
}

fn bad_query(error: QueryPayloadError) -> Problem {
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    Problem::invalid(format!("the address has a bad parameter: {cause}"))
}

fn headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

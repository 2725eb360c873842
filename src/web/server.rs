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
use crate::config::WatchedConfig;

/// This is far more than the longest comment or filter needs.
const MAX_BODY_BYTES: usize = 256 * 1024;
/// Pages are cheap to render, and the executor in the same process needs the cores.
const THREADS: usize = 2;
const SHUTDOWN_SECONDS: u64 = 3;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The HTTP server, bound to its address.
pub struct Dashboard {
    server: Server,
    address: SocketAddr,
}

impl Dashboard {
    /// With `is_demo`, anyone who opens a page is signed in as one of [`crate::accounts::Accounts::add_demo_users`].
    pub fn bind(config: WatchedConfig, listen: &str, is_demo: bool, shutdown: CancellationToken) -> io::Result<Self> {
        let is_behind_tls = config.current().server.public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
        let app = Data::new(App::new(config, is_demo, shutdown.clone()));
        let server = HttpServer::new(move || {
            actix_web::App::new()
                .app_data(app.clone())
                .app_data(PayloadConfig::new(MAX_BODY_BYTES))
                .app_data(FormConfig::default().limit(MAX_BODY_BYTES))
                // `curl -d` sends JSON with a form's content type, so the content type is not checked.
                .app_data(
                    JsonConfig::default()
                        .limit(MAX_BODY_BYTES)
                        .content_type_required(false)
                        .error_handler(|error, _| bad_json(error)),
                )
                .app_data(PathConfig::default().error_handler(|_, _| Problem::no_such_page().into()))
                .app_data(QueryConfig::default().error_handler(|error, _| bad_query(error).into()))
                .wrap(headers())
                .configure(routes::register)
        })
        .workers(THREADS)
        // This makes a dry run stop reading the source when its page is closed.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .shutdown_signal(shutdown.cancelled_owned())
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .bind(listen)?;
        if !is_behind_tls && !server.addrs().iter().all(|address| address.ip().is_loopback()) {
            tracing::warn!(
                "{listen} accepts passwords over plain HTTP. Put a TLS proxy in front of it, and set server.public_url"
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
            Problem::invalid(format!("the request body has an invalid field: {cause}")).into()
        }
        JsonPayloadError::Deserialize(cause) => Problem::invalid(format!(
            "the request body is empty or is not JSON ({cause}). Send an object as described in /api/v1/openapi.json"
        ))
        .into(),
        other => other.into(),
    }
}

fn bad_query(error: QueryPayloadError) -> Problem {
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    Problem::invalid(format!("the URL has an invalid parameter: {cause}"))
}

fn headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::REFERRER_POLICY, "same-origin"))
        .add((header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"))
        .add((header::CACHE_CONTROL, "no-store"))
}

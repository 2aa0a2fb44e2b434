//! This crate serves HTTP: the console's pages, the JSON API, health and metrics. It calls the engine, and decides
//! nothing about files.

mod access;
mod api;
mod guard;
mod options;
mod pages;
mod probe;
mod problem;
mod token;
mod token_file;

use std::{io::ErrorKind, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::IntoResponse,
    routing::get,
};
use landfall_core::{Error, Result};
use landfall_engine::Live;
use tokio::{net::TcpListener, sync::Semaphore};

use self::{options::TokenOption, token::Token};
pub use self::{
    options::{ConsoleOptions, ConsoleSettings},
    token_file::TokenFile,
};

/// Only a preview may have a larger body.
const BODY_BYTES_MAX: usize = 16 << 10;
/// Each preview can hold an upload in memory, and keeps a core busy.
const PREVIEWS_AT_ONCE: usize = 2;
/// This is shorter than a probe's own time-out, so that the probe gets an answer that says why.
const READINESS_TIMEOUT: Duration = Duration::from_secs(2);

/// The state that every handler shares.
#[derive(Clone)]
struct App {
    live: Live,
    token: Option<Arc<Token>>,
    has_open_metrics: bool,
    previews: Arc<Semaphore>,
}

pub struct Console {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Token>,
    has_open_metrics: bool,
}

impl Console {
    /// Binds the console's port. Returns `None` if the console is switched off, or if the default port is taken.
    pub async fn bind(options: &ConsoleOptions, token_file: Option<&TokenFile>) -> Result<Option<Self>> {
        let Some(address) = options.listen else { return Ok(None) };
        match TcpListener::bind(address).await {
            Ok(listener) => {
                let address = listener.local_addr().map_err(Error::setup)?;
                let token = options.token_for_daemon(token_file)?.as_ref().map(Token::new);
                // Whoever sets a token may have put a proxy in front of loopback, so the metrics then need the token
                // too.
                let has_open_metrics = address.ip().is_loopback() && matches!(options.token, TokenOption::Generated);
                tracing::info!(url = %format_args!("http://{address}"), "the console is listening");
                Ok(Some(Self { listener, address, token, has_open_metrics }))
            }
            Err(error) if options.is_default && error.kind() == ErrorKind::AddrInUse => {
                tracing::warn!(%address, "there is no console, as its port is taken; set console.listen to another");
                Ok(None)
            }
            Err(error) => Err(Error::setup(format!("console.listen: cannot listen on {address}: {error}"))),
        }
    }

    /// Returns a link that signs a browser in. It gives access, and so must not be logged.
    pub fn sign_in_link(&self) -> String {
        access::link(self.address, self.token.as_ref())
    }

    pub async fn serve(self, live: Live) {
        let app = App {
            live,
            token: self.token.map(Arc::new),
            has_open_metrics: self.has_open_metrics,
            previews: Arc::new(Semaphore::new(PREVIEWS_AT_ONCE)),
        };
        // The guard covers the routes that are added before it, and every unknown path.
        let router = Router::new()
            .route("/metrics", get(metrics))
            .merge(api::router())
            .merge(pages::router())
            .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
            .layer(middleware::map_response(guard::add_headers));
        if let Err(error) = axum::serve(self.listener, router.with_state(app)).await {
            tracing::error!(%error, "the console has stopped");
        }
    }
}

/// Answers the readiness probe. Anybody may ask, so the answer gives no detail.
async fn readiness(State(app): State<App>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(READINESS_TIMEOUT, app.live.readiness()).await {
        Ok(Ok(())) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "stopping, or the state database does not answer\n"),
    }
}

async fn metrics(State(app): State<App>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.live.metrics().await)
}

//! Handles a request for a preview, from a program or from the page for a new source.
//!
//! An upload comes with each request and is not kept, so any replica can answer the next one.

use std::time::Duration;

use axum::{
    Json,
    extract::{DefaultBodyLimit, FromRequest, Request},
    http::StatusCode,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use landfall_core::{ErrorClass, options::ByteSize};
use landfall_engine::{Sample, Trial, TrialRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{App, problem::Problem};

pub(crate) const UPLOAD_MAX: ByteSize = ByteSize::mib(8);
const UPLOAD_TIME_MAX: Duration = Duration::from_secs(60);

/// A request has either `place` and `path`, or `upload`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PreviewRequest")]
pub(crate) struct Body {
    /// The place is `sources.NAME`, or `connections.NAME` for a connection that has `browse`.
    place: Option<String>,
    /// The path is relative to the place's root.
    path: Option<String>,
    upload: Option<Upload>,
    /// These are keys of a source's format and shape, as in the config.
    #[serde(default)]
    options: Map<String, Value>,
    /// The source gets this name in the TOML.
    name: Option<String>,
    /// For an upload, the source gets this `url` in the TOML.
    url: Option<String>,
    /// The source gets this sink in the TOML.
    sink: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Upload {
    name: String,
    /// The content is in base64, and can have up to 8 MiB.
    content: String,
}

pub(crate) fn body_limit() -> DefaultBodyLimit {
    DefaultBodyLimit::max(UPLOAD_MAX.bytes() * 4 / 3 + (256 << 10))
}

/// The options that were asked for, and what came of them.
pub(crate) struct PreviewOutcome(pub Map<String, Value>, pub Result<Trial, Problem>);

impl FromRequest<App> for PreviewOutcome {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let busy = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the console is stopping");
        let turn = app.previews.clone().acquire_owned().await.map_err(busy)?;
        let body = tokio::time::timeout(UPLOAD_TIME_MAX, Json::<Body>::from_request(request, app)).await;
        let body = body.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the upload took over a minute"))?;
        let too_large =
            || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a sample can have at most {UPLOAD_MAX}"));
        let Json(Body { place, path, upload, options, name, url, sink }) = body.map_err(|why| match why.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => Problem::bad_request(why.body_text()),
        })?;
        let sample = match (place, path, upload) {
            (Some(place), Some(path), None) => Sample::At { place, path },
            (None, None, Some(Upload { name, content })) => {
                let bytes = BASE64_STANDARD
                    .decode(content)
                    .map_err(|_| Problem::bad_request("upload.content is not base64"))?;
                Sample::Upload {
                    name,
                    bytes: Some(bytes).filter(|it| it.len() <= UPLOAD_MAX.bytes()).ok_or_else(too_large)?,
                }
            }
            _ => return Err(Problem::bad_request("give either `place` and `path`, or `upload`")),
        };
        // The read goes on even if the client leaves, so the task must hold the permit.
        let live = app.live.clone();
        let request = TrialRequest { sample, options: options.clone(), name, url, sink };
        let trial = tokio::spawn(async move { (live.try_out(request).await, turn).0 }).await;
        let trial = trial.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let blame = |error: landfall_core::Error| match error.class {
            ErrorClass::Transient => error.into(),
            _ => Problem::bad_request(error),
        };
        Ok(Self(options, trial.map_err(blame)))
    }
}

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use landfall_core::{Error, ErrorClass, FileId};
use landfall_engine::Live;
use schemars::JsonSchema;
use serde::Serialize;

/// Why a request was not served.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub fn bad_request(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    pub fn no_file(id: impl std::fmt::Display) -> Self {
        Self::not_found(format_args!("file with the id {id}"))
    }
}

pub(crate) fn require_source(live: &Live, name: Option<&str>) -> Result<(), Problem> {
    match name {
        Some(name) if !live.has_source(name) => Err(Problem::not_found(format_args!("source {name:?}"))),
        _ => Ok(()),
    }
}

pub(crate) fn file_id(text: &str) -> Result<FileId, Problem> {
    text.parse().map_err(|_| Problem::no_file(text))
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let is_passing = error.class == ErrorClass::Transient;
        Self::new(if is_passing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::CONFLICT }, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

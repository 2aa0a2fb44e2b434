//! The HTTP client under object_store's, which gives each request the deadline that suits it.

use std::time::Duration;

use async_trait::async_trait;
use object_store::{
    ClientConfigKey, ClientOptions,
    client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector},
};
use reqwest::StatusCode;

use super::{
    bucket::{EncodeKeys, encode_keys},
    delete,
    encoding::{AsStored, get_as_stored},
};
use crate::remote;

/// This is the default of `read_timeout`.
const STALL: Duration = Duration::from_secs(30);
/// This is the default of `timeout`.
const UPLOAD: Duration = Duration::from_secs(300);
const SMALL_BODY_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let is_set = |key| options.get_config_value(&key) != ClientOptions::new().get_config_value(&key);
        let mut prompt = options.clone().with_timeout_disabled();
        let mut patient = options.clone().with_read_timeout_disabled();
        if !is_set(ClientConfigKey::ReadTimeout) {
            prompt = prompt.with_read_timeout(STALL);
        }
        if !is_set(ClientConfigKey::Timeout) {
            patient = patient.with_timeout(UPLOAD);
        }
        let connect = |options| ReqwestConnector::default().connect(&options);
        Ok(HttpClient::new(Service { prompt: connect(prompt)?, patient: connect(patient)? }))
    }
}

#[derive(Debug)]
struct Service {
    /// Fails when the server falls silent, however long the answer is.
    prompt: HttpClient,
    /// This client limits only the whole request. It is for those in which the server is rightly silent for long.
    patient: HttpClient,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        delete::intercept(&mut request, &self.prompt);
        let is_slow = request.body().content_length() > SMALL_BODY_BYTES
            || request.headers().keys().any(|name| name.as_str().ends_with("copy-source"))
            || (request.method() == "POST" && request.uri().query().is_some_and(|query| query.contains("uploadId")));
        let encodes_keys = request.extensions().get::<EncodeKeys>().is_some();
        let client = if is_slow { &self.patient } else { &self.prompt };
        let response = match request.extensions().get::<AsStored>() {
            Some(AsStored) => get_as_stored(client, request).await?,
            None => client.execute(request).await?,
        };
        // The library pauses and repeats the request, and does not tell its caller.
        if matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            remote::slow_down();
        }
        if !encodes_keys || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Ok(HttpResponse::from_parts(head, encode_keys(&body.bytes().await?).into()))
    }
}

//! Finding a bucket's region, for a connection that sets none.
//!
//! object_store then addresses and signs every request for `us-east-1`. S3 refuses one for a bucket that is elsewhere, and
//! names the region. From then on each request is addressed and signed anew on its way out.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use object_store::{
    ClientOptions,
    aws::{AwsAuthorizer, AwsCredentialProvider},
    client::{HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService},
};
use reqwest::header::AUTHORIZATION;

use super::http;

pub(super) const DEFAULT_REGION: &str = "us-east-1";
const DEFAULT_HOST: &str = "s3.us-east-1.amazonaws.com";

/// Makes the clients of one bucket, which share what they learn.
#[derive(Clone, Debug)]
pub(super) struct RegionFinder {
    credentials: AwsCredentialProvider,
    region: Arc<Mutex<String>>,
}

impl RegionFinder {
    pub fn new(credentials: AwsCredentialProvider) -> Self {
        Self { credentials, region: Arc::new(Mutex::new(DEFAULT_REGION.to_owned())) }
    }

    async fn for_region(&self, mut request: HttpRequest, region: &str) -> Result<HttpRequest, HttpError> {
        if region == DEFAULT_REGION {
            return Ok(request);
        }
        *request.uri_mut() = regional_url(&request, region).parse().map_err(unsent)?;
        if request.headers().contains_key(AUTHORIZATION) {
            let credential = self.credentials.get_credential().await.map_err(unsent)?;
            let digest = payload_digest(&request);
            let authorizer = AwsAuthorizer::new(&credential, "s3", region).with_sign_payload(digest.is_some());
            authorizer.try_authorize(&mut request, digest.as_deref()).map_err(unsent)?;
        }
        Ok(request)
    }
}

impl HttpConnector for RegionFinder {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service { finder: self.clone(), client: http::Connector.connect(options)? }))
    }
}

#[derive(Debug)]
struct Service {
    finder: RegionFinder,
    client: HttpClient,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let known = || self.finder.region.lock().unwrap_or_else(PoisonError::into_inner);
        let tried = known().clone();
        let response = self.client.execute(self.finder.for_region(request.clone(), &tried).await?).await?;
        let Some(region) = region_in_refusal(&response).filter(|region| *region != tried) else { return Ok(response) };
        known().clone_from(&region);
        self.client.execute(self.finder.for_region(request, &region).await?).await
    }
}

/// A request that was refused has had no effect, and so can be made again.
fn region_in_refusal(response: &HttpResponse) -> Option<String> {
    let region = response.headers().get("x-amz-bucket-region")?.to_str().ok()?;
    // It becomes one label of a host's name.
    let is_label = !region.is_empty() && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_label && matches!(response.status().as_u16(), 301 | 307 | 400 | 403)).then(|| region.to_owned())
}

/// An endpoint that the connection sets stays as it is.
fn regional_url(request: &HttpRequest, region: &str) -> String {
    let url = request.uri().to_string();
    let host = request.uri().host().unwrap_or_default();
    match host.strip_suffix(DEFAULT_HOST) {
        Some(bucket) => url.replacen(host, &format!("{bucket}s3.{region}.amazonaws.com"), 1),
        None => url,
    }
}

/// Returns the digest that the request was first signed with, unless its payload is unsigned.
fn payload_digest(request: &HttpRequest) -> Option<Vec<u8>> {
    let hex = request.headers().get("x-amz-content-sha256")?.to_str().ok()?;
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}

fn unsent(error: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_host_is_changed_for_a_region() {
        for (url, expected) in [
            ("https://s3.us-east-1.amazonaws.com/b/k?x=1", "https://s3.eu-west-1.amazonaws.com/b/k?x=1"),
            ("https://b.s3.us-east-1.amazonaws.com/k", "https://b.s3.eu-west-1.amazonaws.com/k"),
            ("https://own:9000/s3.us-east-1.amazonaws.com", "https://own:9000/s3.us-east-1.amazonaws.com"),
        ] {
            let mut request = HttpRequest::new(Vec::new().into());
            *request.uri_mut() = url.parse().unwrap();
            assert_eq!(regional_url(&request, "eu-west-1"), expected);
        }
    }
}

//! Getting an object from GCS as it is stored.
//!
//! GCS unpacks an object that has `Content-Encoding: gzip` for a client that does not accept gzip. The answer then has
//! neither the length nor the ETag that were listed. The stored bytes have both, and are unpacked like any gzip file.

use landfall_core::Error;
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse};
use reqwest::{
    Method,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue},
};

/// Marks a request that is to go through [`get_as_stored`].
#[derive(Clone)]
pub(crate) struct AsStored;

pub(super) async fn get_as_stored(client: &HttpClient, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
    request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    let has_body = request.method() == Method::GET;
    let mut response = client.execute(request).await?;
    if !response.status().is_success() {
        return Ok(response);
    }
    let headers = response.headers_mut();
    let is_stored_packed = headers.get("x-goog-stored-content-encoding").is_some_and(|encoding| encoding == "gzip");
    if has_body && is_stored_packed && !headers.contains_key(CONTENT_ENCODING) {
        let problem = Error::transient("the store unpacks the object on its way, so it cannot be checked");
        return Err(HttpError::new(HttpErrorKind::Decode, problem.hint("give it `Cache-Control: no-transform`")));
    }
    // Even the stored bytes may come in chunks, with no length.
    if let Some(length) = headers.get("x-goog-stored-content-length").cloned() {
        headers.entry(CONTENT_LENGTH).or_insert(length);
    }
    Ok(response)
}

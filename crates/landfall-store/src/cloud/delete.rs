//! Deleting an object only if it is still the version that was seen, which object_store cannot ask for.
//!
//! On S3 and GCS the condition is a header that needs no signature, so it is added to the library's own request. On
//! Azure the library deletes only in batches and every condition is signed, so the request is made here.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use landfall_core::Error;
use object_store::{
    Error as StoreError, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, Result,
    aws::AmazonS3,
    azure::{AzureAuthorizer, MicrosoftAzure},
    client::{HttpClient, HttpRequest, HttpRequestBody},
    gcp::GoogleCloudStorage,
    path::Path,
};
use reqwest::{
    Method, StatusCode,
    header::{AUTHORIZATION, HeaderName, HeaderValue, IF_MATCH},
};

use crate::file_server::objects::{changed, failed, missing};

const IF_GENERATION_MATCH: HeaderName = HeaderName::from_static("x-goog-if-generation-match");
const API_VERSION: HeaderName = HeaderName::from_static("x-ms-version");

tokio::task_local! {
    /// The DELETE requests of this task get this header.
    static CONDITION: (HeaderName, HeaderValue);
}

/// A request that has this extension stores itself here as it was sent, with the client that sent it.
#[derive(Clone, Default)]
struct Sent(Arc<OnceLock<(HttpRequest, HttpClient)>>);

/// Does this module's part in a request that `client` is about to send.
pub(super) fn intercept(request: &mut HttpRequest, client: &HttpClient) {
    if request.method() == Method::DELETE
        && let Ok((name, value)) = CONDITION.try_with(Clone::clone)
    {
        request.headers_mut().insert(name, value);
    }
    if let Some(Sent(sent)) = request.extensions_mut().remove() {
        sent.get_or_init(|| (request.clone(), client.clone()));
    }
}

pub(crate) enum Deleter {
    /// This store must have bulk deletion turned off.
    S3 {
        store: AmazonS3,
        lacks_conditions: AtomicBool,
    },
    Gcs(GoogleCloudStorage),
    Azure {
        store: MicrosoftAzure,
        account: String,
    },
}

impl Deleter {
    /// Looks at the object with `options`, and deletes what it saw if `is_wanted`. Any other version stays, and gives
    /// `Precondition`.
    pub async fn delete_if(
        &self,
        location: &Path,
        options: GetOptions,
        is_wanted: impl Fn(&ObjectMeta) -> bool,
    ) -> Result<()> {
        let sent = Sent::default();
        let mut look = GetOptions { head: true, ..options.clone() };
        look.extensions.insert(sent.clone());
        let store: &dyn ObjectStore = match self {
            Self::S3 { store, .. } => store,
            Self::Gcs(store) => store,
            Self::Azure { store, .. } => store,
        };
        let seen = store.get_opts(location, look).await?.meta;
        if !is_wanted(&seen) {
            return Err(changed(location));
        }
        let etag = seen.e_tag.as_ref().map(|etag| format!("\"{}\"", etag.trim_matches('"')));
        let condition = match (self, &seen.version) {
            (Self::Gcs(_), Some(generation)) => Some((IF_GENERATION_MATCH, generation)),
            _ => etag.as_ref().map(|etag| (IF_MATCH, etag)),
        };
        let Some((name, Ok(value))) = condition.map(|(name, value)| (name, HeaderValue::from_str(value))) else {
            return Err(failed(Error::setup(
                "the store names no version of the object, so it cannot be deleted safely",
            )));
        };
        match self {
            Self::S3 { lacks_conditions, .. } => {
                if !lacks_conditions.load(Relaxed) {
                    match CONDITION.scope((name, value), store.delete(location)).await {
                        Err(error) if error.to_string().contains("status code: 501") => {}
                        deleted => return deleted,
                    }
                    tracing::warn!(%store, "this store has no conditional deletes, so senders should not reuse names");
                    lacks_conditions.store(true, Relaxed);
                    // The refusal took time, so the object is looked at again.
                    return Box::pin(self.delete_if(location, options, is_wanted)).await;
                }
                store.delete(location).await
            }
            Self::Gcs(_) => CONDITION.scope((name, value), store.delete(location)).await,
            Self::Azure { store, account } => delete_blob(store, account, location, &sent, value).await,
        }
    }
}

/// The look at the blob gives its address, which depends on many settings, and tells how requests are signed.
async fn delete_blob(
    store: &MicrosoftAzure,
    account: &str,
    location: &Path,
    look: &Sent,
    etag: HeaderValue,
) -> Result<()> {
    let (look, client) = look.0.get().ok_or_else(|| failed(Error::transient("the blob was not looked at")))?;
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.method_mut() = Method::DELETE;
    *request.uri_mut() = look.uri().clone();
    request.headers_mut().insert(IF_MATCH, etag);
    request.headers_mut().extend(look.headers().get(API_VERSION).map(|version| (API_VERSION, version.clone())));
    // Otherwise the address holds the signature, or the container is public.
    if look.headers().contains_key(AUTHORIZATION) {
        let credential = store.credentials().get_credential().await?;
        AzureAuthorizer::new(&credential, account).try_authorize(&mut request)?;
    }
    let generic = |source| StoreError::Generic { store: "MicrosoftAzure", source };
    let response = client.execute(request).await.map_err(|error| generic(error.into()))?;
    let code = response.headers().get("x-ms-error-code").and_then(|code| code.to_str().ok()).unwrap_or_default();
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::NOT_FOUND => Err(missing(location)),
        // A lease on the blob gives this status too.
        StatusCode::PRECONDITION_FAILED if !code.starts_with("Lease") => Err(changed(location)),
        // It is worded as the library's errors are, since those are explained by their text.
        status => Err(generic(format!("status code: {} <Code>{code}</Code>", status.as_u16()).into())),
    }
}

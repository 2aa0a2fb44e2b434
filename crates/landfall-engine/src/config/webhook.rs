//! An address that alerts or loads are told to, and posting there.

use std::{fmt, time::Duration};

use landfall_core::{
    Error, Result, Secret,
    options::{AtKey, ConfigResult, http_url},
    root_cause,
};
use reqwest::{Client, Url, header::HeaderMap, redirect::Policy};
use serde_json::Value;
use tokio::sync::OnceCell;

pub(crate) struct Webhook {
    /// The URL's path is its secret, so messages give only the origin.
    url: Url,
    headers: HeaderMap,
    pub timeout: Duration,
    client: OnceCell<Client>,
}

impl Webhook {
    /// Checks the key `webhook`. An empty URL stands for none, since a variable or a chart can leave it so.
    pub(super) fn resolve(url: Option<Secret>, headers: HeaderMap, timeout: Duration) -> ConfigResult<Option<Self>> {
        let url = url.filter(|url| !url.expose().is_empty());
        let url = url.as_ref().map(http_url).transpose().at("webhook")?;
        Ok(url.map(|url| Self { url, headers, timeout, client: OnceCell::new() }))
    }

    /// Posts `body`, which `id` names however often it is sent. `key` names the webhook in an error.
    pub async fn post(&self, key: &str, id: &str, body: &Value) -> Result<()> {
        let sent = async {
            // A redirect would turn the POST into a GET, whose success says nothing, or take the headers to another host.
            let build = async || Client::builder().redirect(Policy::none()).timeout(self.timeout).build();
            let request = self.client.get_or_try_init(build).await?.post(self.url.clone());
            request.headers(self.headers.clone()).header("Idempotency-Key", id).json(body).send().await
        };
        let problem = match sent.await.map_err(reqwest::Error::without_url) {
            Ok(answer) if answer.status().is_success() => return Ok(()),
            Ok(answer) => format!("it answered {}", answer.status()),
            Err(error) => root_cause(&error).to_string(),
        };
        Err(Error::transient(format!("{key} at {}: {problem}", self.url.origin().ascii_serialization())))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Webhook({})", self.url.origin().ascii_serialization())
    }
}

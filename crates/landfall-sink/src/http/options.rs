//! The keys of `type = "http"`. Its URL and its headers may be secret, so no message shows them.

use std::{num::NonZeroUsize, time::Duration};

use landfall_core::{
    Secret,
    options::{AtKey, ConfigResult, Named, Period, SecretText, http_url, invalid},
};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// The keys of `type = "http"`.
#[derive(Deserialize, JsonSchema)]
pub struct HttpSettings {
    url: Secret,
    batch_rows: Option<NonZeroUsize>,
    #[serde(default)]
    body: Body,
    timeout: Option<Period>,
    #[serde(default)]
    headers: Named<SecretText>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    #[default]
    Json,
    Jsonl,
}

pub struct Options {
    pub url: Url,
    pub headers: HeaderMap,
    pub batch_rows: usize,
    pub body: Body,
    pub timeout: Duration,
}

impl Options {
    pub fn resolve(settings: HttpSettings) -> ConfigResult<Self> {
        let HttpSettings { url, batch_rows, body, timeout, headers: given } = settings;
        let url = http_url(&url).at("url")?;
        let content_type = if body == Body::Json { "application/json" } else { "application/x-ndjson" };
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.extend(secret_headers(given)?);
        let timeout = timeout.unwrap_or(Period::seconds(30)).0;
        if timeout.is_zero() {
            return Err(invalid("timeout", "must be more than nothing"));
        }
        Ok(Self { url, headers, batch_rows: batch_rows.map_or(1000, NonZeroUsize::get), body, timeout })
    }
}

/// Checks the key `headers`, whose values are secrets.
pub fn secret_headers(given: Named<SecretText>) -> ConfigResult<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, SecretText(value)) in given.0 {
        let unfit = |problem| invalid(&format!("headers.{name}"), problem);
        let header = HeaderName::try_from(&name).map_err(|_| unfit("a header cannot have this name"))?;
        let value = HeaderValue::try_from(value.expose().trim());
        let mut value = value.map_err(|_| unfit("its value must be text on one line"))?;
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}

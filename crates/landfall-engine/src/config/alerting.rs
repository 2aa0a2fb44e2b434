//! Where alerts go, and how long an outage lasts before it is one.

use std::time::Duration;

use landfall_core::{
    Secret,
    options::{AtKey, ConfigResult, Period, http_url},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::webhook::Webhook;

/// The `[alerts]` section.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct AlertSettings {
    webhook: Option<Secret>,
    down_after: Option<Period>,
}

pub(crate) struct Alerting {
    pub webhook: Option<Webhook>,
    pub down_after: Duration,
}

impl Alerting {
    pub(super) fn resolve(AlertSettings { webhook, down_after }: AlertSettings) -> ConfigResult<Self> {
        // A template can leave the URL empty.
        let url = webhook.filter(|url| !url.expose().is_empty());
        let webhook = url.as_ref().map(http_url).transpose().at("webhook")?.map(Webhook::new);
        Ok(Self { webhook, down_after: down_after.unwrap_or(Period::seconds(10)).0 })
    }
}

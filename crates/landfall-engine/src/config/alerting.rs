//! Where alerts go, and how long an outage lasts before it is one.

use std::time::Duration;

use landfall_core::{
    Secret,
    options::{ConfigResult, Period},
};
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::webhook::Webhook;

const TIMEOUT: Duration = Duration::from_secs(10);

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
        let webhook = Webhook::resolve(webhook, HeaderMap::new(), TIMEOUT)?;
        Ok(Self { webhook, down_after: down_after.unwrap_or(Period::seconds(10)).0 })
    }
}

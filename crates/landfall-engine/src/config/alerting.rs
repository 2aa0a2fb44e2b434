//! Where alerts go, and how long an outage lasts before it is one.

use std::time::Duration;

use landfall_core::{
    Result, Secret,
    options::{Period, Section},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::webhook::Webhook;

#[derive(Deserialize, JsonSchema)]
struct Keys {
    webhook: Option<Secret>,
    down_after: Option<Period>,
}

/// The `[alerts]` section.
pub(crate) struct Alerting {
    pub webhook: Option<Webhook>,
    pub down_after: Duration,
}

impl Alerting {
    pub fn from_section(mut section: Section) -> Result<Self> {
        let Keys { webhook, down_after } = section.read()?;
        section.finish()?;
        // A template can leave it empty.
        let webhook = webhook.filter(|url| !url.expose().is_empty()).map(|url| Webhook::new(&url)).transpose();
        let webhook = webhook.map_err(|error| section.invalid("webhook", error))?;
        Ok(Self { webhook, down_after: down_after.unwrap_or(Period::seconds(10)).0 })
    }
}

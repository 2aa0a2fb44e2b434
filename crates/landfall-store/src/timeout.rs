//! A connection's `timeout`.

use std::time::Duration;

use landfall_core::options::{ConfigResult, Period, UnderKey, from_value, invalid};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// A cloud also takes a bare number of seconds, so the value stays as it is written until the kind of place is known.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Timeout(#[schemars(with = "Period")] Value);

impl Timeout {
    pub fn resolve(&self, default: Period) -> ConfigResult<Duration> {
        let Period(timeout) = from_value::<Option<Period>>(&self.0).under("timeout")?.unwrap_or(default);
        if timeout.is_zero() { Err(invalid("timeout", "it must be more than zero")) } else { Ok(timeout) }
    }
}

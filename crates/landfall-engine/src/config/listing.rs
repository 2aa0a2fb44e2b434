//! How much of a source a scan lists. A short listing only finds files sooner and cheaper: whatever it passes over,
//! the next full one finds.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;
use landfall_core::options::Period;
use landfall_ledger::Watermark;
use landfall_store::Horizon;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::support::hex;

/// The keys of a source that say how much of it a scan lists.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct ListingSettings {
    listing: Option<Order>,
    lookback: Option<Period>,
    full_scan: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Full,
    Ordered,
}

#[derive(Debug)]
pub(crate) struct Listing {
    is_ordered: bool,
    /// Only a source with date tokens looks back.
    lookback: Option<Duration>,
    timezone: Tz,
    pub full_scan: Duration,
    /// Changes with any key that could bring older files into the source, or a new sink to them.
    pub basis: String,
}

impl Listing {
    /// `basis` holds the values of the keys that choose the source's files and sinks.
    pub(super) fn new(settings: &ListingSettings, has_dates: bool, timezone: Tz, basis: &serde_json::Value) -> Self {
        Self {
            is_ordered: settings.listing == Some(Order::Ordered),
            lookback: has_dates.then(|| settings.lookback.unwrap_or(Period::seconds(3 * 24 * 3600)).0),
            timezone,
            full_scan: settings.full_scan.unwrap_or(Period::seconds(3600)).0,
            basis: hex(xxh3_128(basis.to_string().as_bytes())),
        }
    }

    pub fn is_always_full(&self) -> bool {
        !self.is_ordered && self.lookback.is_none()
    }

    /// What a scan between two full ones lists.
    pub fn horizon(&self, watermark: Watermark) -> Horizon {
        let now = Utc::now();
        let local = |instant: chrono::DateTime<Utc>| instant.with_timezone(&self.timezone).naive_local();
        // A file can be dated in the future, and a sender's day can be ahead of ours.
        let dates = self.lookback.zip(watermark.time);
        let dates = dates.map(|(lookback, time)| local(time.min(now) - lookback)..=local(now + TimeDelta::days(1)));
        Horizon { after: if self.is_ordered { watermark.path } else { None }, dates }
    }
}

//! Sizes and lengths of time.

use std::{fmt, time::Duration};

use serde::de::{self, Deserialize, Deserializer};

use super::texts::Text;

/// A number of bytes, written as a number or as `"512MiB"` or `"1.5GB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl ByteSize {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }

    fn parse(text: &str) -> Option<Self> {
        let bytes = text.trim().parse::<bytesize::ByteSize>().ok()?.as_u64();
        (bytes > 0).then_some(Self(bytes))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| self.0 >> shift > 0) {
            Some((shift, unit)) => {
                write!(f, "{} {unit}", (self.0 as f64 / (1u64 << shift) as f64 * 10.0).round() / 10.0)
            }
            None => write!(f, "{} B", self.0),
        }
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format!("{text:?} is not a size; write it like \"64MiB\"")))
    }
}

/// A length of time, written as `"250ms"`, `"30s"` or `"1h 30m"`. Only zero needs no unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }

    pub fn parse(text: &str) -> Option<Self> {
        // The bound keeps every sum of a time and a period in range.
        const TEN_YEARS: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
        humantime::parse_duration(text).ok().filter(|period| *period <= TEN_YEARS).map(Self)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        let problem =
            || de::Error::custom(format!("{text:?} is not a length of time; write it like \"30s\" or \"5m\""));
        Self::parse(&text).ok_or_else(problem)
    }
}

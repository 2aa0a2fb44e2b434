//! Handles time zones, and the reading and writing of dates and times.

pub mod iso;
pub mod pattern;
mod scanner;

use chrono::{DateTime, Datelike, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

use self::scanner::Scanner;

pub fn out_of_range() -> String {
    "the date is outside the years 1 to 9999".into()
}

pub fn in_range<T: Datelike>(moment: T) -> Result<T, String> {
    if (1..=9999).contains(&moment.year()) { Ok(moment) } else { Err(out_of_range()) }
}

/// Converts microseconds since 1970. The allowed range leaves room to add any offset.
pub fn from_micros(micros: i64) -> Result<NaiveDateTime, String> {
    in_range(DateTime::from_timestamp_micros(micros).ok_or_else(out_of_range)?.naive_utc())
}

#[derive(Clone, Copy)]
pub enum Zone {
    Named(Tz),
    /// The zone is ahead of UTC by this much.
    Fixed(TimeDelta),
}

impl Zone {
    /// Reads `Europe/Berlin`, `Z`, `+02`, `+0200` or `+02:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut scanner = Scanner(text);
        match scanner.offset(None) {
            Some(offset) if scanner.is_done() => Some(Self::Fixed(offset)),
            _ => text.parse().ok().map(Self::Named),
        }
    }

    pub fn offset(self, utc: NaiveDateTime) -> TimeDelta {
        match self {
            Self::Named(zone) => TimeDelta::seconds(zone.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()),
            Self::Fixed(offset) => offset,
        }
    }

    pub fn local(self, utc: NaiveDateTime) -> NaiveDateTime {
        utc + self.offset(utc)
    }

    /// A time that a clock change skips or repeats has the offset from before the change, as in Spark.
    pub fn utc(self, local: NaiveDateTime) -> NaiveDateTime {
        let exact = match self {
            Self::Named(zone) => zone.from_local_datetime(&local).earliest(),
            Self::Fixed(_) => None,
        };
        exact.map_or_else(|| local - self.offset(local - TimeDelta::days(1)), |moment| moment.naive_utc())
    }
}

/// A timestamp as some text gave it.
pub struct Written {
    pub clock: NaiveDateTime,
    pub zone: Option<Zone>,
}

impl Written {
    pub fn local(&self, source: Zone) -> NaiveDateTime {
        self.zone.map_or(self.clock, |zone| source.local(zone.utc(self.clock)))
    }

    pub fn utc(&self, source: Zone) -> NaiveDateTime {
        self.zone.unwrap_or(source).utc(self.clock)
    }
}

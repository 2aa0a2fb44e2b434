//! Converts days from the calendar in which a file counts them.
//!
//! Parquet and Avro count in the Gregorian calendar, however far back. Spark 2 counted in the Julian one before
//! 15 October 1582, and later versions still do on request. Spark notes that in a file's metadata, and rebases the
//! values when it reads them, so that each keeps the date and the time of day that it was written with.

use std::ops::Range;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::spelling::{DAYS, NANOS_PER_DAY};

/// Every key of Spark's metadata begins with this.
pub(crate) const SPARK_PREFIX: &str = "org.apache.spark.";

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// This is 15 October 1582, in days from 1970.
const FIRST_GREGORIAN_DAY: i128 = -141_427;
/// This is 1 March of the Julian year 0, in days from 1970.
const FIRST_JULIAN_MARCH: i128 = -719_470;
/// The old Java classes know no zone's history before 1900, and use today's standard offset for those years.
const ZONE_HISTORY_START_NANOS: i128 = -2_208_988_800 * NANOS_PER_SECOND;
/// These are a January and a July of 2037, in seconds from 1970. The lesser of their offsets is a zone's standard one.
const SEASONS: [i64; 2] = [2_115_590_400, 2_131_228_800];

/// The calendars of one file. Spark chooses that of INT96 values separately.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Calendars {
    pub(super) usual: Calendar,
    pub(super) int96: Calendar,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Calendar {
    #[default]
    Gregorian,
    /// The calendar is Julian and then Gregorian, on the clock of the writer's zone.
    Hybrid(Zone),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Zone {
    standard_seconds: i32,
    /// A fixed offset has no history.
    history: Option<Tz>,
}

impl Calendars {
    /// `metadata` gives the value of one of the file's keys.
    pub(crate) fn of<'a>(metadata: impl Fn(&str) -> Option<&'a str>) -> Self {
        let spark = |key: &str| metadata(&format!("{SPARK_PREFIX}{key}"));
        let version = spark("version").and_then(|version| {
            let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
            Some((numbers.next()??, numbers.next()??))
        });
        let calendar = |legacy_key, first_gregorian_version| {
            if spark(legacy_key).is_some() || version.is_some_and(|version| version < first_gregorian_version) {
                Calendar::Hybrid(Zone::named(spark("timeZone").unwrap_or_default()))
            } else {
                Calendar::Gregorian
            }
        };
        Self { usual: calendar("legacyDateTime", (3, 0)), int96: calendar("legacyINT96", (3, 1)) }
    }
}

impl Calendar {
    /// Returns the days from 1970 that a column can hold, and on which no value is rebased.
    pub(super) fn plain_days(self) -> Range<i64> {
        let first = match self {
            Self::Gregorian => DAYS.start,
            Self::Hybrid(_) => ZONE_HISTORY_START_NANOS / NANOS_PER_DAY,
        };
        first as i64..DAYS.end as i64
    }

    /// Returns the days from 1970 to the Gregorian date of the same name. A 29 February that only the Julian calendar
    /// has becomes 1 March.
    pub(super) fn rebase_days(self, days: i128) -> i128 {
        if matches!(self, Self::Gregorian) || days >= FIRST_GREGORIAN_DAY {
            return days;
        }
        // These years begin in March, so that a leap day is the last of its year.
        let year = (4 * (days - FIRST_JULIAN_MARCH) + 3).div_euclid(1461);
        days + 2 - year.div_euclid(100) + year.div_euclid(400)
    }

    /// Returns the nanoseconds from 1970 to when the writer's clock showed the same date and time in the Gregorian
    /// calendar.
    pub(super) fn rebase_nanos(self, nanos: i128) -> i128 {
        match self {
            Self::Hybrid(zone) if nanos < ZONE_HISTORY_START_NANOS => {
                let clock = nanos + i128::from(zone.standard_seconds) * NANOS_PER_SECOND;
                let days = self.rebase_days(clock.div_euclid(NANOS_PER_DAY));
                let clock = days * NANOS_PER_DAY + clock.rem_euclid(NANOS_PER_DAY);
                clock - i128::from(zone.offset_seconds(clock).unwrap_or(zone.standard_seconds)) * NANOS_PER_SECOND
            }
            _ => nanos,
        }
    }
}

impl Zone {
    /// UTC stands in for a zone that the file does not name, as those of Spark before 3.2 do not.
    fn named(name: &str) -> Self {
        let Ok(zone) = name.parse::<Tz>() else {
            let offset = name.trim_start_matches(char::is_alphabetic).parse::<FixedOffset>();
            return Self { standard_seconds: offset.map_or(0, |offset| offset.local_minus_utc()), history: None };
        };
        let seasons = SEASONS.into_iter().filter_map(|seconds| zone.timestamp_opt(seconds, 0).single());
        let standard_seconds = seasons.map(|time| time.offset().fix().local_minus_utc()).min().unwrap_or(0);
        Self { standard_seconds, history: Some(zone) }
    }

    /// Returns the offset that was in force when the clock showed this time.
    fn offset_seconds(self, clock_nanos: i128) -> Option<i32> {
        let zone = self.history?;
        let seconds = i64::try_from(clock_nanos.div_euclid(NANOS_PER_SECOND)).ok()?;
        let offset_at = |seconds| {
            let clock: NaiveDateTime = DateTime::from_timestamp(seconds, 0)?.naive_utc();
            zone.offset_from_local_datetime(&clock).earliest()
        };
        // A time that a clock change skipped takes the offset of the day before.
        let offset = offset_at(seconds).or_else(|| offset_at(seconds.checked_sub(86_400)?))?;
        Some(offset.fix().local_minus_utc())
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    fn hybrid(zone: &str) -> Calendar {
        Calendar::Hybrid(Zone::named(zone))
    }

    #[test]
    fn every_julian_month_begins_on_the_gregorian_first() {
        let mut days = -719_164;
        for (year, month) in (1..1582).flat_map(|year| (1..=12).map(move |month| (year, month))) {
            let first = NaiveDate::from_ymd_opt(year, month, 1).unwrap();
            assert_eq!(hybrid("UTC").rebase_days(days), i128::from(first.to_epoch_days()), "{first}");
            days += if month == 2 { 28 + i128::from(year % 4 == 0) } else { first.num_days_in_month().into() };
        }
        assert_eq!([-141_428, -141_427].map(|days| hybrid("UTC").rebase_days(days)), [-141_438, -141_427]);
    }

    #[test]
    fn a_time_keeps_what_the_clock_of_its_zone_showed() {
        for (zone, stored, expected) in [
            ("UTC", "1001-01-07T01:02:03Z", "1001-01-01T01:02:03Z"),
            ("America/Los_Angeles", "1001-01-07T09:02:03Z", "1001-01-01T08:55:01Z"),
            ("America/Los_Angeles", "1850-01-01T08:00:00Z", "1850-01-01T07:52:58Z"),
            ("America/Los_Angeles", "1890-01-01T08:00:00Z", "1890-01-01T08:00:00Z"),
            ("Europe/Paris", "1905-01-01T00:00:00Z", "1905-01-01T00:00:00Z"),
            ("GMT+08:00", "1582-10-14T16:00:00Z", "1582-10-14T16:00:00Z"),
            ("", "1582-10-14T16:00:00Z", "1582-10-04T16:00:00Z"),
        ] {
            let nanos = |text| i128::from(DateTime::parse_from_rfc3339(text).unwrap().timestamp()) * NANOS_PER_SECOND;
            assert_eq!(hybrid(zone).rebase_nanos(nanos(stored)), nanos(expected), "{zone} {stored}");
        }
    }
}

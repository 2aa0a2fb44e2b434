//! When a source is scanned.

use std::time::Duration;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use croner::{
    Cron,
    parser::{CronParser, Year},
};
use landfall_core::options::Period;

/// File events can be lost, and network mounts send none.
const WATCH_RESCAN: Duration = Duration::from_secs(60);
const SCAN_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) enum Schedule {
    Every(Duration),
    Cron(Box<Cron>, Tz),
    Watch,
}

impl Schedule {
    pub fn parse(text: &str, timezone: Tz) -> Result<Self, String> {
        if text == "watch" {
            return Ok(Self::Watch);
        }
        if let Some(Period(interval)) = Period::parse(text) {
            return if interval.is_zero() {
                Err("an interval cannot be zero".into())
            } else {
                Ok(Self::Every(interval))
            };
        }
        let cron =
            CronParser::builder().year(Year::Disallowed).sloppy_ranges(true).build().parse(text).map_err(|error| {
                format!("{text:?} is not an interval (\"5m\"), \"watch\" or cron with 5 or 6 fields ({error})")
            })?;
        let schedule = Self::Cron(Box::new(cron), timezone);
        schedule
            .next_after(Utc::now())
            .map(|_| schedule)
            .ok_or_else(|| format!("{text:?} names no time that will come"))
    }

    /// The time of the scan that follows one at `last`.
    pub fn next_after(&self, last: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self {
            Self::Every(interval) => Some(last + *interval),
            Self::Watch => Some(last + WATCH_RESCAN),
            Self::Cron(cron, timezone) => {
                let whole_second = DateTime::from_timestamp_secs(last.timestamp())?.with_timezone(timezone);
                cron.find_next_occurrence(&whole_second, false).ok().map(|next| next.to_utc())
            }
        }
    }

    /// Returns a cron schedule's last time at or before `time`.
    pub fn last_by(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let Self::Cron(cron, timezone) = self else { return None };
        let whole_second = DateTime::from_timestamp_secs(time.timestamp())?.with_timezone(timezone);
        cron.find_previous_occurrence(&whole_second, true).ok().map(|last| last.to_utc())
    }

    /// When a scan is due after one that began at `last`. One that failed is tried again soon, however rare its schedule.
    pub fn next_scan(&self, last: DateTime<Utc>, failed_at: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
        self.next_after(last).into_iter().chain(failed_at.map(|failed_at| failed_at + SCAN_RETRY)).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cron: &str, from: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::parse(cron, Tz::America__New_York).unwrap();
        let times = std::iter::successors(from.parse().ok(), |last| schedule.next_after(*last));
        times.skip(1).take(count).map(|time| time.format("%d %H:%M:%S").to_string()).collect()
    }

    #[test]
    fn a_daily_time_follows_the_local_clock_across_both_changes() {
        assert_eq!(times("0 9 * * *", "2025-03-08T00:00:00.5Z", 2), ["08 14:00:00", "09 13:00:00"]);
        assert_eq!(times("0 9 * * *", "2025-11-01T00:00:00Z", 2), ["01 13:00:00", "02 14:00:00"]);
    }

    #[test]
    fn a_time_that_is_skipped_or_repeated_fires_once() {
        assert_eq!(times("30 2 * * *", "2025-03-09T00:00:00Z", 2), ["09 07:00:00", "10 06:30:00"]);
        assert_eq!(times("30 1 * * *", "2025-11-02T00:00:00Z", 2), ["02 05:30:00", "03 06:30:00"]);
        // A scan that ends in the repeated hour must not find 01:30 ahead of it again.
        assert_eq!(times("30 1 * * *", "2025-11-02T06:10:00Z", 1), ["03 06:30:00"]);
    }

    #[test]
    fn a_frequent_schedule_keeps_going_through_the_repeated_hour() {
        let expected = ["02 05:30:00", "02 06:00:00", "02 06:30:00", "02 07:00:00"];
        assert_eq!(times("*/30 * * * *", "2025-11-02T05:00:00Z", 4), expected);
    }

    #[test]
    fn a_scan_that_was_slow_to_fail_still_waits_before_its_retry() {
        let hourly = Schedule::Every(Duration::from_secs(3600));
        let began = DateTime::UNIX_EPOCH;
        let failed_at = began + 4 * SCAN_RETRY;
        assert_eq!(hourly.next_scan(began, Some(failed_at)), Some(failed_at + SCAN_RETRY));
    }

    #[test]
    fn a_sixth_field_is_the_seconds_and_nonsense_is_refused() {
        assert_eq!(times("*/20 * * * * *", "2025-01-01T00:00:00Z", 2), ["01 00:00:20", "01 00:00:40"]);
        for text in ["0s", "often", "* * *", "0 0 30 2 *"] {
            assert!(Schedule::parse(text, Tz::UTC).is_err(), "{text}");
        }
    }
}

//! `expect`: deadlines by which files must have loaded.

use std::num::NonZeroU64;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use chrono_tz::Tz;
use landfall_core::{
    Result, count,
    options::{ConfigResult, TextList, invalid},
};
use landfall_ledger::Ledger;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{schedule::Schedule, source::Source};

/// A source's `expect` table.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ExpectSettings {
    by: String,
    files: Option<NonZeroU64>,
    #[serde(default)]
    except: TextList,
}

#[derive(Debug)]
pub(crate) struct Expect {
    by: Schedule,
    files: u64,
    except: Vec<NaiveDate>,
    timezone: Tz,
}

/// How a source stands with its last deadline.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Expectation {
    /// There is none until one has passed since the source was first scanned.
    pub deadline: Option<DateTime<Utc>>,
    pub next_deadline: Option<DateTime<Utc>>,
    pub expected: u64,
    /// Since the deadline before, in the sink that has fewest, and counted no further than `expected`.
    pub loaded: u64,
    pub overdue: bool,
}

impl Expectation {
    /// What is missing, if anything is.
    pub fn shortfall(&self) -> Option<String> {
        if !self.overdue {
            return None;
        }
        let deadline = self.deadline?.format("%Y-%m-%d %H:%M UTC");
        let loaded = if self.loaded == 0 { "none".to_owned() } else { format!("only {}", self.loaded) };
        Some(format!("{} due by {deadline}, and {loaded} loaded", count(self.expected, "file")))
    }
}

impl Expect {
    pub(super) fn resolve(ExpectSettings { by, files, except }: ExpectSettings, timezone: Tz) -> ConfigResult<Self> {
        let by = Schedule::parse(&by, timezone)
            .ok()
            .filter(|schedule| matches!(schedule, Schedule::Cron(..)))
            .ok_or_else(|| {
                invalid(
                    "by",
                    format!("{by:?} is not cron for a time that will come; write it like \"0 9 * * MON-FRI\""),
                )
            })?;
        let date = |text: &String| {
            text.parse().map_err(|_| invalid("except", format!("{text:?} is not a date like 2024-12-25")))
        };
        let except = except.0.iter().map(date).collect::<ConfigResult<_>>()?;
        Ok(Self { by, files: files.map_or(1, NonZeroU64::get), except, timezone })
    }

    /// The last deadline at or before `time`.
    fn last_by(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let mut deadline = self.by.last_by(time)?;
        while let Some(into_day) = self.time_into_excepted_day(deadline) {
            deadline = self.by.last_by(deadline - (into_day - CLOCK_CHANGE).max(TimeDelta::seconds(1)))?;
        }
        Some(deadline)
    }

    fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let mut deadline = self.by.next_after(time)?;
        while let Some(into_day) = self.time_into_excepted_day(deadline) {
            deadline =
                self.by.next_after(deadline + (TimeDelta::days(1) - into_day - CLOCK_CHANGE).max(TimeDelta::zero()))?;
        }
        Some(deadline)
    }

    fn time_into_excepted_day(&self, time: DateTime<Utc>) -> Option<TimeDelta> {
        let local = time.with_timezone(&self.timezone);
        self.except.contains(&local.date_naive()).then(|| local.time() - NaiveTime::MIN)
    }
}

/// A leap over an excepted day stops this short of its edge, in case the clocks change on it.
const CLOCK_CHANGE: TimeDelta = TimeDelta::minutes(61);

impl Source {
    /// Checks the last deadline. `known_since` is when the ledger first saw the source, and no earlier deadline counts.
    pub(crate) async fn expectation(
        &self,
        ledger: &Ledger,
        known_since: Option<DateTime<Utc>>,
    ) -> Result<Option<Expectation>> {
        let Some(expect) = &self.expect else { return Ok(None) };
        let now = Utc::now();
        let deadline = expect.last_by(now).filter(|deadline| known_since.is_some_and(|since| since < *deadline));
        let before = deadline.and_then(|deadline| expect.last_by(deadline - TimeDelta::seconds(1))).unwrap_or_default();
        let mut loaded = expect.files;
        for lane in self.lanes() {
            loaded = loaded.min(ledger.count_loaded_since(&lane, before, expect.files).await?);
        }
        let next_deadline = expect.next_after(now);
        let overdue = deadline.is_some() && loaded < expect.files;
        Ok(Some(Expectation { deadline, next_deadline, expected: expect.files, loaded, overdue }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn deadlines_pass_over_weekends_and_excepted_days_in_the_sources_zone() {
        let expect = |by| {
            let keys = json!({ "by": by, "except": ["2025-12-25", "2025-12-26"] });
            Expect::resolve(landfall_core::options::from_value(&keys).unwrap(), Tz::Asia__Tokyo).unwrap()
        };
        let daily = expect("0 7 * * MON-FRI");
        let hourly = expect("0 * * * *");
        let at = |text: &str| text.parse().unwrap();
        assert_eq!(daily.last_by(at("2025-12-29T06:59:59+09:00")), Some(at("2025-12-24T07:00:00+09:00")));
        assert_eq!(daily.last_by(at("2025-12-29T07:00:00.5+09:00")), Some(at("2025-12-29T07:00:00+09:00")));
        assert_eq!(daily.next_after(at("2025-12-24T07:00:00+09:00")), Some(at("2025-12-29T07:00:00+09:00")));
        assert_eq!(hourly.last_by(at("2025-12-26T12:30:00+09:00")), Some(at("2025-12-24T23:00:00+09:00")));
        assert_eq!(hourly.next_after(at("2025-12-24T23:00:00+09:00")), Some(at("2025-12-27T00:00:00+09:00")));
    }
}

//! `max_rejects` and `on_empty`: how many bad rows a file may have, and how few in all, and still land.

use landfall_core::{Counts, Error, Reject, RejectCode, Result, options::Text};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
pub(crate) enum MaxRejects {
    /// 5% or 10 rows, whichever is more, but at most half.
    Usual,
    /// No reject is allowed, since a rejected record counts towards the control totals and yet is not stored.
    UnderControl,
    /// No reject is allowed, since the key of a rejected record would be deleted.
    InSnapshot,
    Rows(u64),
    Percent(f64),
}

impl TryFrom<Text> for MaxRejects {
    type Error = String;

    fn try_from(Text(text): Text) -> Result<Self, String> {
        let parsed = match text.strip_suffix('%') {
            Some(number) => number.trim().parse().ok().filter(|n| (0.0..=100.0).contains(n)).map(Self::Percent),
            None => text.replace('_', "").parse().ok().map(Self::Rows),
        };
        parsed.ok_or_else(|| format!("{text:?} is not a number of rows, or a share such as \"5%\""))
    }
}

impl MaxRejects {
    fn allowed(self, records: u64) -> u64 {
        match self {
            Self::Usual => (records / 20).max(10).min(records / 2),
            Self::UnderControl | Self::InSnapshot => 0,
            Self::Rows(rows) => rows,
            // The nudge keeps a share that is exact on paper from rounding down.
            Self::Percent(percent) => (records as f64 * percent / 100.0 + 1e-9) as u64,
        }
    }

    /// Fails a file with too many rejects, of which `first` is quoted.
    pub fn judge(self, counts: Counts, first: Option<&Reject>) -> Result<()> {
        // Lines that a rule leaves out weigh on neither side.
        let rejected = counts.rejected;
        let records = counts.loaded + counts.rejected;
        let allowed = self.allowed(records);
        if rejected <= allowed {
            return Ok(());
        }
        let example = first.map(|reject| format!("; the first is {reject}")).unwrap_or_default();
        let reason = match self {
            Self::UnderControl => " with `control`, since what is stored would not add up to the control totals",
            Self::InSnapshot => " in a snapshot, since their keys would be deleted",
            _ => "",
        };
        Err(Error::file(format!(
            "{rejected} of {records} records were rejected and max_rejects allows {allowed}{reason}{example}"
        )))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnEmpty {
    Load,
    Fail,
}

impl OnEmpty {
    pub fn judge(self, has_records: bool) -> Result<()> {
        if self == Self::Fail && !has_records {
            return Err(Error::file("it has no records, and on_empty is \"fail\""));
        }
        Ok(())
    }
}

/// Under `on_mismatch = "fail"`, one of these fails its file.
pub(crate) fn refuse_mismatch(rejects: &[Reject]) -> Result<()> {
    let mismatch = rejects.iter().find(|reject| reject.code == RejectCode::TypeMismatch);
    mismatch.map_or(Ok(()), |reject| Err(Error::file(format!("on_mismatch is \"fail\", and at {reject}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_threshold_is_five_percent_or_ten_rows_but_at_most_half() {
        let allowed = [1, 2, 7, 20, 200, 1000].map(|records| MaxRejects::Usual.allowed(records));
        assert_eq!(allowed, [0, 1, 3, 10, 10, 50]);
    }

    #[test]
    fn a_threshold_is_a_number_or_a_share() {
        let parse = |text: &str| MaxRejects::try_from(Text(text.into()));
        assert_eq!(parse("3").unwrap().allowed(4), 3);
        assert_eq!(parse("0.7%").unwrap().allowed(1000), 7);
        assert!(parse("101%").is_err() && parse("-1").is_err());
    }
}

//! Parses dates and times by a declared `format`.

use std::fmt::Write;

use chrono::{
    DateTime, Datelike, NaiveTime, Timelike,
    format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse},
};
use landfall_core::ColumnType;

use super::{Moment, calendar};

/// A checked `format`.
#[derive(Clone, Debug)]
pub(crate) struct Strftime {
    pub written: String,
    items: Vec<Item<'static>>,
}

impl Strftime {
    /// Refuses a format that could never give a value of the `wanted` type, or would give a wrong one.
    pub fn new(written: &str, wanted: ColumnType) -> Result<Self, String> {
        let example = if wanted == ColumnType::Time { "%H.%M.%S" } else { "%d/%m/%Y" };
        let unusable = || format!("{written:?} cannot read a {wanted}; write strftime fields, as in {example:?}");
        // Elsewhere `.%f` is a fraction, but chrono would count its digits as nanoseconds.
        let items = StrftimeItems::new(&written.replace(".%f", "%.f")).parse_to_owned().map_err(|_| unusable())?;
        if items.iter().any(|item| matches!(item, Item::Numeric(Numeric::Nanosecond, _))) {
            return Err("%f must follow a point; elsewhere give its length, as %3f, %6f or %9f".to_owned());
        }
        if items.contains(&Item::Fixed(Fixed::TimezoneName)) {
            return Err("a zone's name (%Z) does not fix its offset; use %z, or spell the name out and set `timezone`"
                .to_owned());
        }
        let format = Self { written: written.to_owned(), items };
        if format.reads_its_own_output(wanted) { Ok(format) } else { Err(unusable()) }
    }

    /// Parses a date or a timestamp. A count of seconds (`%s`) is in UTC, but gets that offset only if `wants_zone`.
    pub fn moment(&self, text: &[u8], wants_zone: bool) -> Option<Moment> {
        let text = str::from_utf8(text).ok()?;
        let mut fields = self.fields(text)?;
        let (date, time, offset_seconds) = if fields.timestamp().is_some() {
            let utc = fields.to_naive_datetime_with_offset(0).ok()?;
            (utc.date(), Some(utc.time()), wants_zone.then_some(0))
        } else {
            // A format without a day stands for the first of the month.
            let date = fields.to_naive_date().or_else(|_| fields.set_day(1).and_then(|()| fields.to_naive_date()));
            let time = if fields.hour_mod_12().is_some() { Some(clock(&mut fields)?) } else { None };
            (date.ok()?, time, fields.offset())
        };
        // chrono's `%Y` would take the `26` of `03/04/26` for the year 26.
        if date.year() < 1000 && fields.year().is_some() && !text.contains(&format!("{:04}", date.year())) {
            return None;
        }
        let days = calendar::days(date.year().try_into().ok()?, date.month(), date.day())?;
        let time_micros = if let Some(time) = time { Some(micros(time)?) } else { None };
        Some(Moment { days, time_micros, offset_seconds })
    }

    pub fn time_of_day(&self, text: &[u8]) -> Option<i64> {
        let mut fields = self.fields(str::from_utf8(text).ok()?).filter(|fields| fields.offset().is_none())?;
        micros(clock(&mut fields)?)
    }

    fn fields(&self, text: &str) -> Option<Parsed> {
        let mut fields = Parsed::new();
        parse(&mut fields, text, self.items.iter()).ok().map(|()| fields)
    }

    fn reads_its_own_output(&self, wanted: ColumnType) -> bool {
        let mut text = String::new();
        if write!(text, "{}", DateTime::UNIX_EPOCH.format_with_items(self.items.iter())).is_err() {
            // Some fields, such as `%#z`, can be read but not written.
            return true;
        }
        match wanted {
            ColumnType::Time => self.time_of_day(text.as_bytes()).is_some(),
            ColumnType::TimestampTz => self.moment(text.as_bytes(), true).is_some(),
            _ => self.moment(text.as_bytes(), false).and_then(Moment::to_local).is_some(),
        }
    }
}

fn clock(fields: &mut Parsed) -> Option<NaiveTime> {
    if fields.minute().is_none() {
        fields.set_minute(0).ok()?;
    }
    fields.to_naive_time().ok()
}

fn micros(time: NaiveTime) -> Option<i64> {
    // chrono holds a leap second as nanoseconds past the billion.
    let nanos = Some(time.nanosecond()).filter(|nanos| *nanos < 1_000_000_000 && nanos.is_multiple_of(1000))?;
    Some(calendar::micros(time.hour(), time.minute(), time.second())? + i64::from(nanos / 1000))
}

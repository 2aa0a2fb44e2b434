//! Implements the fields of dates and timestamps, and arithmetic on them, in the source's time zone.

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use landfall_core::{
    ColumnType::{self, Date, Decimal, Integer, Time, Timestamp, TimestampTz},
    values::MICROS_PER_DAY,
};

use super::{Function, function};
use crate::{
    call::{Call, Lowered},
    kernel::Value,
    term::Term,
    time::{in_range, out_of_range},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "year quarter month day dayofmonth dayofyear dayofweek weekday weekofyear hour minute second",
        1..=1,
        |call| {
            let name = call.name;
            field(call, name)
        },
    ),
    function("date_part datepart", 2..=2, |mut call| {
        call.arguments.reverse();
        match call.pop_text("field")?.to_lowercase().as_str() {
            "second" | "seconds" => of_clock(call)?.rows(Decimal { precision: 8, scale: 6 }, |row| {
                let local = row.local(0)?;
                Ok(Value::Decimal((local.second() * 1_000_000 + local.nanosecond() / 1000).into()))
            }),
            name => field(call, name),
        }
    }),
    function("date_add dateadd", 2..=2, |call| add_days(call, 1)),
    function("date_sub", 2..=2, |call| add_days(call, -1)),
    function("datediff date_diff", 2..=2, |call| {
        call.of(&[Date])?.rows(Integer, |row| Ok(Value::Integer((row.date(0)? - row.date(1)?).num_days())))
    }),
    function("add_months", 2..=2, |call| {
        call.of(&[Date, Integer])?.rows(Date, |row| Ok(Value::Date(shift(row.local(0)?, row.integer(1), 0)?.date())))
    }),
    function("last_day", 1..=1, |call| {
        call.of(&[Date])?.rows(Date, |row| {
            let date = row.date(0)?;
            date.with_day(date.num_days_in_month().into()).map(Value::Date).ok_or_else(out_of_range)
        })
    }),
    function("make_date", 3..=3, |call| {
        call.of(&[Integer])?.rows(Date, |row| {
            let year = row.integer(0);
            let month = row.integer(1);
            let day = row.integer(2);
            let date = || NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
            date().map(Value::Date).ok_or_else(|| format!("{year}-{month:02}-{day:02} is not a date"))
        })
    }),
    function("trunc", 2..=2, |mut call| {
        let start = start_of_period(&call.pop_text("unit")?.to_lowercase());
        let start = start.ok_or("the unit must be 'year', 'quarter', 'month' or 'week'")?;
        call.of(&[Date])?.rows(Date, move |row| start(row.date(0)?).map(Value::Date).ok_or_else(out_of_range))
    }),
    function("date_trunc", 2..=2, date_trunc),
];

/// Returns the timestamp type for the first argument, which keeps its zone if it has one.
pub fn timestamp_type(call: &Call) -> ColumnType {
    if call.kind(0) == Some(TimestampTz) { TimestampTz } else { Timestamp }
}

fn of_clock(call: Call) -> Result<Call, String> {
    let kind = if call.kind(0) == Some(Time) { Time } else { timestamp_type(&call) };
    call.of(&[kind])
}

fn field(call: Call, name: &str) -> Lowered {
    let read: fn(NaiveDateTime) -> u32 = match name {
        "year" | "years" => |local| local.year().unsigned_abs(),
        "yearofweek" => |local| local.iso_week().year().unsigned_abs(),
        "quarter" => |local| local.quarter(),
        "month" | "months" => |local| local.month(),
        "week" | "weeks" | "weekofyear" => |local| local.iso_week().week(),
        "day" | "days" | "dayofmonth" => |local| local.day(),
        "doy" | "dayofyear" => |local| local.ordinal(),
        "dow" | "dayofweek" => |local| local.weekday().number_from_sunday(),
        "dow_iso" | "dayofweek_iso" => |local| local.weekday().number_from_monday(),
        "weekday" => |local| local.weekday().num_days_from_monday(),
        "hour" | "hours" => |local| local.hour(),
        "minute" | "minutes" => |local| local.minute(),
        "second" => |local| local.second(),
        _ => {
            let known = "year, yearofweek, quarter, month, week, day, doy, dow, dow_iso, hour, minute and second";
            return Err(format!("{name} is not a field; the fields are {known}"));
        }
    };
    let is_of_clock = matches!(name.trim_end_matches('s'), "hour" | "minute" | "second");
    let call = if is_of_clock { of_clock(call)? } else { call.of(&[Date])? };
    call.rows(Integer, move |row| Ok(Value::Integer(read(row.local(0)?).into())))
}

/// Adds months and days. A day that the new month lacks becomes its last.
fn shift(local: NaiveDateTime, months: i64, days: i64) -> Result<NaiveDateTime, String> {
    let shifted = || {
        let span = Months::new(months.unsigned_abs().try_into().ok()?);
        let local = if months < 0 { local.checked_sub_months(span) } else { local.checked_add_months(span) };
        local?.checked_add_signed(TimeDelta::try_days(days)?)
    };
    in_range(shifted().ok_or_else(out_of_range)?)
}

pub fn add_days(call: Call, sign: i64) -> Lowered {
    let call = call.of(&[Date, Integer])?;
    call.rows(Date, move |row| Ok(Value::Date(shift(row.local(0)?, 0, row.integer(1).saturating_mul(sign))?.date())))
}

/// Adds an interval. The arguments are the moment, the interval's months, its microseconds, and whether it has a unit
/// shorter than a day.
pub fn add_interval(mut call: Call) -> Lowered {
    let has_time = call.arguments.pop().as_ref().and_then(Term::as_boolean) == Some(true);
    let kind = match call.kind(0) {
        None => return Ok(Term::null()),
        Some(Date) if !has_time => Date,
        _ => timestamp_type(&call),
    };
    call.of(&[kind, Integer])?.rows(kind, move |row| {
        // Whole days keep the time of day across a clock change, and the rest is time that passes.
        let days = row.integer(2) / MICROS_PER_DAY;
        let rest = TimeDelta::microseconds(row.integer(2) % MICROS_PER_DAY);
        let local = shift(row.local(0)?, row.integer(1), days)?;
        Ok(match kind {
            Date => Value::Date(local.date()),
            Timestamp => Value::Timestamp(local + rest),
            _ if local == row.local(0)? => Value::Timestamp(row.utc(0)? + rest),
            _ => Value::Timestamp(row.zone.utc(local) + rest),
        })
    })
}

fn start_of_period(unit: &str) -> Option<fn(NaiveDate) -> Option<NaiveDate>> {
    Some(match unit {
        "year" | "yyyy" | "yy" => |date| date.with_ordinal(1),
        "quarter" => |date| date.with_day(1)?.with_month0(date.month0() / 3 * 3),
        "month" | "mon" | "mm" => |date| date.with_day(1),
        "week" => |date| date.week(chrono::Weekday::Mon).checked_first_day(),
        _ => return None,
    })
}

fn date_trunc(mut call: Call) -> Lowered {
    call.arguments.reverse();
    let unit = call.pop_text("unit")?.to_lowercase();
    let kind = timestamp_type(&call);
    let call = call.of(&[kind])?;
    let unit_micros = match unit.as_str() {
        "hour" => 3_600_000_000,
        "minute" => 60_000_000,
        "second" => 1_000_000,
        "millisecond" => 1000,
        "microsecond" => 1,
        _ => {
            let start: fn(_) -> _ = match unit.as_str() {
                "day" | "dd" => Some,
                _ => start_of_period(&unit).ok_or(
                    "the unit must be year, quarter, month, week, day, hour, minute, second, millisecond or microsecond",
                )?,
            };
            return call.rows(kind, move |row| {
                let midnight = start(row.date(0)?).ok_or_else(out_of_range)?.and_time(NaiveTime::MIN);
                Ok(Value::Timestamp(if kind == Timestamp { midnight } else { row.zone.utc(midnight) }))
            });
        }
    };
    call.rows(kind, move |row| {
        let local = row.local(0)?;
        let excess = TimeDelta::microseconds(local.and_utc().timestamp_micros().rem_euclid(unit_micros));
        Ok(Value::Timestamp(if kind == Timestamp { local } else { row.utc(0)? } - excess))
    })
}

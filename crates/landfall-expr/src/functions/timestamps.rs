//! Converts dates and timestamps to and from text, Unix time and other zones.

use landfall_core::{
    ColumnType::{self, Date, Decimal, Float, Integer, Text, Timestamp, TimestampTz},
    excerpt,
};

use super::{Function, READS_THE_CLOCK, calendar::timestamp_type, function};
use crate::{
    call::{Call, Lowered},
    kernel::{Value, text},
    term::Term,
    time::{self, Zone, pattern::Pattern},
};

const USUAL_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) const FUNCTIONS: &[Function] = &[
    function("date", 1..=1, |call| read(call, Date, false)),
    function("to_date", 1..=2, |call| read(call, Date, false)),
    function("try_to_date", 1..=2, |call| read(call, Date, true)),
    function("to_timestamp", 1..=2, |call| read(call, Timestamp, false)),
    function("try_to_timestamp", 1..=2, |call| read(call, Timestamp, true)),
    function("date_format to_char", 2..=2, date_format),
    function("unix_timestamp to_unix_timestamp", 0..=2, |call| {
        if call.arguments.is_empty() {
            return Err(format!("with no argument it {READS_THE_CLOCK}"));
        }
        let zone = call.zone;
        read(call.or_default(1, Term::text(USUAL_PATTERN)), TimestampTz, false)?.cast(Integer, zone)
    }),
    function("from_unixtime", 1..=2, |call| {
        let mut call = call.or_default(1, Term::text(USUAL_PATTERN)).of(&[Integer, Text])?;
        call.arguments[0] = call.arguments[0].clone().cast(TimestampTz, call.zone)?;
        date_format(call)
    }),
    function("timestamp_seconds", 1..=1, |call| {
        let mut call = if call.arguments[0].digits().is_some() { call } else { call.of(&[Float])? };
        call.arguments.remove(0).cast(TimestampTz, call.zone)
    }),
    function("timestamp_millis", 1..=1, |call| from_unix(call, 1000)),
    function("timestamp_micros", 1..=1, |call| from_unix(call, 1)),
    function("unix_seconds", 1..=1, |call| to_unix(call, 1_000_000)),
    function("unix_millis", 1..=1, |call| to_unix(call, 1000)),
    function("unix_micros", 1..=1, |call| to_unix(call, 1)),
    function("from_utc_timestamp", 2..=2, |call| {
        let has_zone = call.kind(0) == Some(TimestampTz);
        with_zone(call)?.rows(Timestamp, move |row| {
            Ok(Value::Timestamp(zone(row.text(1))?.local(if has_zone { row.utc(0)? } else { row.local(0)? })))
        })
    }),
    function("to_utc_timestamp", 2..=2, |call| {
        with_zone(call)?.rows(Timestamp, |row| Ok(Value::Timestamp(zone(row.text(1))?.utc(row.local(0)?))))
    }),
];

/// A timestamp gets a zone if its value or its pattern has one. A value that is a date already needs no pattern, so one
/// expression serves both the files whose dates are recognised and those whose dates are text.
fn read(mut call: Call, to: ColumnType, lenient: bool) -> Lowered {
    let written = if call.arguments.len() == 2 { Some(call.pop_text("pattern")?) } else { None };
    let pattern = written.as_deref().map(Pattern::for_reading).transpose()?;
    let has_zone = match (call.kind(0), &pattern) {
        (Some(TimestampTz), _) | (Some(Integer | Decimal { .. } | Float), None) => true,
        _ => pattern.as_ref().is_some_and(Pattern::has_zone),
    };
    let to = if to == Timestamp && has_zone { TimestampTz } else { to };
    let is_read = matches!(call.kind(0), Some(Date | Timestamp | TimestampTz));
    let (Some(pattern), Some(written), false) = (pattern, written, is_read) else {
        let value = call.arguments.remove(0);
        return if lenient { value.try_cast(to, call.zone) } else { value.cast(to, call.zone) };
    };
    if lenient { call.lenient() } else { call }.of(&[Text])?.rows(to, move |row| {
        let moment = pattern.read(row.text(0));
        let moment = moment.ok_or_else(|| format!("{} is not a date of the form {written}", excerpt(row.bytes(0))))?;
        Ok(match to {
            Date => Value::Date(moment.local(row.zone).date()),
            Timestamp => Value::Timestamp(moment.local(row.zone)),
            _ => Value::Timestamp(moment.utc(row.zone)),
        })
    })
}

fn date_format(mut call: Call) -> Lowered {
    let pattern = Pattern::for_writing(&call.pop_text("pattern")?)?;
    let kind = if pattern.has_zone() { TimestampTz } else { timestamp_type(&call) };
    call.of(&[kind])?.rows(Text, move |row| {
        let local = row.local(0)?;
        text(pattern.write(local, if kind == TimestampTz { local - row.utc(0)? } else { Default::default() }))
    })
}

fn from_unix(call: Call, unit_micros: i64) -> Lowered {
    let call = call.of(&[Integer])?;
    call.rows(TimestampTz, move |row| {
        time::from_micros(row.integer(0).saturating_mul(unit_micros)).map(Value::Timestamp)
    })
}

fn to_unix(call: Call, unit_micros: i64) -> Lowered {
    let call = call.of(&[TimestampTz])?;
    call.rows(Integer, move |row| Ok(Value::Integer(row.utc(0)?.and_utc().timestamp_micros().div_euclid(unit_micros))))
}

fn with_zone(call: Call) -> Result<Call, String> {
    if let Some(name) = call.arguments[1].as_text() {
        zone(name)?;
    }
    let kind = timestamp_type(&call);
    call.of(&[kind, Text])
}

fn zone(name: &str) -> Result<Zone, String> {
    Zone::parse(name)
        .ok_or_else(|| format!("{} is not a time zone such as Europe/Berlin or +02:00", excerpt(name.as_bytes())))
}

//! Converts between types by the rules of Spark's ANSI mode.

use arrow_array::new_null_array;
use chrono::{NaiveTime, Timelike};
use chrono_tz::Tz;
use landfall_core::{
    ColumnType::{self, Boolean, Bytes, Date, Decimal, Float, Integer, Text, Time, Timestamp, TimestampTz},
    excerpt,
    values::{Values, write_decimal},
};

use crate::{
    decimal::Exact,
    kernel::{Function, Kernel, Outcome, Row, Value, text},
    term::Term,
    time::{self, iso},
};

impl Term {
    /// Casts a term. A constant that cannot be converted is an error at once, since it would be one for every row.
    pub fn cast(self, to: ColumnType, zone: Tz) -> Result<Self, String> {
        self.convert(to, zone, false)
    }

    pub fn try_cast(self, to: ColumnType, zone: Tz) -> Result<Self, String> {
        self.convert(to, zone, true)
    }

    pub fn typed_null(self, kind: ColumnType) -> Self {
        let null = new_null_array(&kind.arrow_type(), 1);
        Self { constant: self.constant, ..Self::literal(null, Some(kind)) }
    }

    fn convert(self, to: ColumnType, zone: Tz, lenient: bool) -> Result<Self, String> {
        let from = match self.kind {
            None => return Ok(self.typed_null(to)),
            Some(from) if from == to => return Ok(self),
            Some(from) => from,
        };
        let function = conversion(from, to).ok_or_else(|| match (from, to) {
            (Integer, Date) => "integer cannot be cast to date; use to_date(x, 'yyyyMMdd') or date_add".to_owned(),
            _ => format!("{from} cannot be cast to {to}"),
        })?;
        let known = self.value().is_some();
        let constant = self.constant;
        let term = Kernel { function, result: to, lenient, zone }.over(vec![self]);
        if known { term.folded() } else { Ok(Self { constant, ..term }) }
    }
}

fn conversion(from: ColumnType, to: ColumnType) -> Option<Function> {
    Some(match (from, to) {
        (_, Text) => Box::new(spell),
        (Text, Bytes) => Box::new(|row| Ok(Value::Bytes(row.bytes(0).into()))),
        (Text, _) => Box::new(move |row| {
            read(row, to).ok_or_else(|| format!("{} cannot be cast to {to}", excerpt(row.bytes(0))))
        }),
        (Integer | Decimal { .. }, Float) => Box::new(|row| Ok(Value::Float(Exact::from(row.exact(0)).to_float()))),
        (Integer | Decimal { .. } | Float | Boolean, Integer | Decimal { .. } | Float) => {
            Box::new(move |row| number(row).and_then(|number| fit(number, to)).ok_or_else(|| too_large(row, to)))
        }
        (Float, Boolean) => Box::new(|row| Ok(Value::Boolean(row.float(0) != 0.0))),
        (Integer | Decimal { .. }, Boolean) => Box::new(|row| Ok(Value::Boolean(row.exact(0).0 != 0))),
        (Integer | Decimal { .. } | Float, Timestamp | TimestampTz) => Box::new(move |row| {
            let micros = number(row).and_then(|seconds| Exact { scale: seconds.scale - 6, ..seconds }.to_integer());
            let utc = time::from_micros(micros.ok_or_else(|| too_large(row, to))?)?;
            Ok(Value::Timestamp(if to == Timestamp { row.zone.local(utc) } else { utc }))
        }),
        (Timestamp | TimestampTz, Integer) => Box::new(|row| Ok(Value::Integer(row.utc(0)?.and_utc().timestamp()))),
        (Timestamp | TimestampTz, Decimal { .. } | Float) => Box::new(move |row| {
            let seconds = Exact::from((row.utc(0)?.and_utc().timestamp_micros().into(), 6));
            fit(seconds, to).ok_or_else(|| too_large(row, to))
        }),
        (Timestamp | TimestampTz, Date) => Box::new(|row| row.date(0).map(Value::Date)),
        (Timestamp | TimestampTz, Time) => Box::new(|row| Ok(time_of_day(row.local(0)?.time()))),
        (Date | TimestampTz, Timestamp) => Box::new(|row| row.local(0).map(Value::Timestamp)),
        (Date | Timestamp, TimestampTz) => Box::new(|row| row.utc(0).map(Value::Timestamp)),
        _ => return None,
    })
}

fn number(row: Row<'_>) -> Option<Exact> {
    match row.get(0).0 {
        Values::Float(_) => Exact::from_float(row.float(0)),
        Values::Boolean(_) => Some((row.boolean(0).into(), 0).into()),
        _ => Some(row.exact(0).into()),
    }
}

fn fit(number: Exact, to: ColumnType) -> Option<Value<'static>> {
    match to {
        Decimal { precision, scale } => {
            let fits = |unscaled: &i128| unscaled.unsigned_abs() < 10_u128.pow(precision.into());
            number.to_decimal(scale).filter(fits).map(Value::Decimal)
        }
        Float => Some(Value::Float(number.to_float())),
        _ => number.to_integer().map(Value::Integer),
    }
}

fn too_large(row: Row<'_>, to: ColumnType) -> String {
    match spell(row) {
        Ok(Value::Text(value)) => format!("overflow: {value} does not fit {to}"),
        _ => crate::failure::overflow(to),
    }
}

fn read(row: Row<'_>, to: ColumnType) -> Option<Value<'static>> {
    let text = row.text(0).trim_matches(|letter| letter <= ' ');
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match to {
        Integer => text.parse().ok().map(Value::Integer),
        Float => text.parse().ok().map(Value::Float),
        Boolean if among(["true", "t", "yes", "y", "1"]) => Some(Value::Boolean(true)),
        Boolean => among(["false", "f", "no", "n", "0"]).then_some(Value::Boolean(false)),
        Date => iso::date(text).map(Value::Date),
        Time => iso::time(text).map(time_of_day),
        Timestamp => Some(Value::Timestamp(iso::timestamp(text)?.local(row.zone))),
        TimestampTz => Some(Value::Timestamp(iso::timestamp(text)?.utc(row.zone))),
        _ => fit(Exact::parse(text)?, to),
    }
}

fn time_of_day(time: NaiveTime) -> Value<'static> {
    Value::Time(i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000))
}

fn spell(row: Row<'_>) -> Outcome<'_> {
    match row.get(0).0 {
        Values::Text(_) | Values::Json(_) | Values::Bytes(_) => match str::from_utf8(row.bytes(0)) {
            Ok(valid) => text(valid),
            Err(_) => Err("the bytes are not UTF-8 text; use hex or base64".into()),
        },
        Values::Boolean(_) => text(if row.boolean(0) { "true" } else { "false" }),
        Values::Integer(_) | Values::Decimal { .. } => {
            let (unscaled, scale) = row.exact(0);
            let mut out = Vec::new();
            write_decimal(unscaled, scale, &mut out);
            text(String::from_utf8(out).map_err(|error| error.to_string())?)
        }
        Values::Float(_) => text(spell_float(row.float(0))),
        Values::Date(_) => text(row.date(0)?.to_string()),
        Values::Time(_) => text(spell_time(row.local(0)?.time())),
        Values::Timestamp(_) | Values::TimestampTz(_) => {
            let local = row.local(0)?;
            text(format!("{} {}", local.date(), spell_time(local.time())))
        }
    }
}

fn spell_time(time: NaiveTime) -> String {
    let spelled = time.to_string();
    if time.nanosecond() == 0 { spelled } else { spelled.trim_end_matches('0').to_owned() }
}

/// Spells a float as Java does.
fn spell_float(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "Infinity" } else { "-Infinity" }.into();
    }
    if number == 0.0 || number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let spelled = format!("{number:E}");
    if spelled.contains('.') { spelled } else { spelled.replace('E', ".0E") }
}

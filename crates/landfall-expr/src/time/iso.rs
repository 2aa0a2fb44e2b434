//! Parses the spellings that `CAST` reads: ISO 8601, where later fields and leading zeros can be left out.

use chrono::{NaiveDate, NaiveTime};

use super::{Scanner, Written, Zone};

/// Whatever follows the day and a space or a `T` is ignored, as in Spark.
pub fn date(text: &str) -> Option<NaiveDate> {
    day(&mut Scanner(text))
}

pub fn time(text: &str) -> Option<NaiveTime> {
    let mut scanner = Scanner(text);
    let time = clock(&mut scanner)?;
    (scanner.is_done() && text.contains(':')).then_some(time)
}

pub fn timestamp(text: &str) -> Option<Written> {
    let mut scanner = Scanner(text);
    let date = day(&mut scanner)?;
    let time = if scanner.is_done() { NaiveTime::MIN } else { clock(&mut scanner)? };
    let zone = if scanner.is_done() { None } else { Some(Zone::parse(scanner.0.trim_start())?) };
    Some(Written { clock: date.and_time(time), zone })
}

fn day(scanner: &mut Scanner<'_>) -> Option<NaiveDate> {
    let year = scanner.number(4, 4)?;
    let mut field = || if scanner.is_done() { Some(1) } else { scanner.take("-").then(|| scanner.number(1, 2))? };
    let date = NaiveDate::from_ymd_opt(year as i32, field()?, field()?)?;
    (scanner.is_done() || scanner.take(" ") || scanner.take("T")).then_some(date)
}

fn clock(scanner: &mut Scanner<'_>) -> Option<NaiveTime> {
    let hour = scanner.number(1, 2)?;
    let minute = if scanner.take(":") { scanner.number(1, 2)? } else { 0 };
    let mut second = 0;
    let mut micros = 0;
    if scanner.take(":") {
        second = scanner.number(1, 2)?;
        if scanner.take(".") {
            micros = scanner.fraction(9)?;
        }
    }
    NaiveTime::from_hms_micro_opt(hour, minute, second, micros)
}

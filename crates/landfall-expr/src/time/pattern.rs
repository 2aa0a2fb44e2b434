//! Reads and writes dates by Java's patterns, as Spark does.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::{Scanner, Written, Zone};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

enum Piece {
    Literal(char),
    /// A field is a letter and the number of times that it is repeated.
    Field(char, usize),
}

pub struct Pattern {
    pieces: Vec<Piece>,
}

impl Pattern {
    pub fn for_writing(source: &str) -> Result<Self, String> {
        let pattern = Self { pieces: pieces(source).map_err(|fault| refusal(source, &fault))? };
        if pattern.has("m") && pattern.has("yd") && !pattern.has("MHhKk") {
            return Err(refusal(source, "mm is the minute; the month is MM"));
        }
        if pattern.has("D") && pattern.has("M") {
            return Err(refusal(source, "D is the day of the year; the day of the month is dd"));
        }
        Ok(pattern)
    }

    pub fn for_reading(source: &str) -> Result<Self, String> {
        let pattern = Self::for_writing(source)?;
        let repeated = ["y", "M", "dD", "HhKk", "m", "s", "S", "a", "XxZ"].into_iter().find(|of| pattern.count(of) > 1);
        match repeated {
            Some("M") => Err(refusal(source, "it has the month twice; the minute is mm")),
            Some("m") => Err(refusal(source, "it has the minute twice; the month is MM")),
            Some(letters) => Err(refusal(source, &format!("it has {} twice", &letters[..1]))),
            None if pattern.has("EQ") => Err(refusal(source, "E and Q can be written, but not read")),
            None if pattern.has("hK") != pattern.has("a") => {
                Err(refusal(source, "write HH for the hours to 23, or hh and a for those with AM and PM"))
            }
            None => Ok(pattern),
        }
    }

    pub fn has_zone(&self) -> bool {
        self.has("XxZ")
    }

    fn has(&self, letters: &str) -> bool {
        self.count(letters) > 0
    }

    fn count(&self, letters: &str) -> usize {
        self.pieces.iter().filter(|piece| matches!(piece, Piece::Field(letter, _) if letters.contains(*letter))).count()
    }

    pub fn write(&self, local: NaiveDateTime, offset: TimeDelta) -> String {
        let mut out = String::with_capacity(32);
        for piece in &self.pieces {
            match *piece {
                Piece::Literal(letter) => out.push(letter),
                Piece::Field('M', count @ 3..) => out.push_str(name(MONTHS[local.month0() as usize], count)),
                Piece::Field('E', count) => out.push_str(name(WEEKDAYS[local.weekday() as usize], count)),
                Piece::Field('a', _) => out.push_str(if local.hour() < 12 { "AM" } else { "PM" }),
                Piece::Field('X', _) if offset.is_zero() => out.push('Z'),
                Piece::Field(letter @ ('X' | 'x' | 'Z'), count) => {
                    let sign = if offset < TimeDelta::zero() { '-' } else { '+' };
                    let minutes = offset.num_minutes().abs();
                    let _ = write!(out, "{sign}{:02}", minutes / 60);
                    if letter == 'Z' || count > 1 || minutes % 60 != 0 {
                        let _ = write!(out, "{}{:02}", if has_colon(letter, count) { ":" } else { "" }, minutes % 60);
                    }
                }
                Piece::Field(letter, count) => drop(write!(out, "{:0count$}", field(local, letter, count))),
            }
        }
        out
    }

    /// Fields that the pattern lacks are those of 1970-01-01 00:00:00.
    pub fn read(&self, text: &str) -> Option<Written> {
        let mut scanner = Scanner(text);
        let mut year = 1970;
        let mut month = 1;
        let mut day = 1;
        let mut ordinal = None;
        let mut zone = None;
        let mut hour = 0;
        let mut half_day = 0;
        let mut minute = 0;
        let mut second = 0;
        let mut micros = 0;
        for (index, piece) in self.pieces.iter().enumerate() {
            match *piece {
                Piece::Literal(letter) => scanner.take(letter.encode_utf8(&mut [0; 4])).then_some(())?,
                Piece::Field('M', count @ 3..) => {
                    month = MONTHS.iter().position(|month| scanner.take(name(month, count)))? as u32 + 1;
                }
                Piece::Field('a', _) => half_day = ["AM", "PM"].iter().position(|half| scanner.take(half))? as u32,
                Piece::Field('S', count) => micros = scanner.fraction(count)?,
                Piece::Field(letter @ ('X' | 'x' | 'Z'), count) => {
                    zone = Some(Zone::Fixed(scanner.offset(Some(has_colon(letter, count)))?));
                }
                Piece::Field(letter, count) => {
                    let spare = scanner.digits_ahead().saturating_sub(self.digits_after(index));
                    let number = scanner.number(count, spare.clamp(count, digits_max(letter, count)))?;
                    match letter {
                        'y' => year = if count == 2 { 2000 + number } else { number },
                        'M' => month = number,
                        'd' => day = number,
                        'D' => ordinal = Some(number),
                        'H' => hour = number,
                        'k' => hour = (1..=24).contains(&number).then_some(number % 24)?,
                        'h' => hour = (1..=12).contains(&number).then_some(number % 12)?,
                        'K' => hour = (number < 12).then_some(number)?,
                        'm' => minute = number,
                        _ => second = number,
                    }
                }
            }
        }
        let date = match ordinal {
            Some(ordinal) => NaiveDate::from_yo_opt(year as i32, ordinal),
            None => NaiveDate::from_ymd_opt(year as i32, month, day),
        };
        let clock = date?.and_hms_micro_opt(hour + 12 * half_day, minute, second, micros)?;
        scanner.is_done().then_some(Written { clock, zone })
    }

    /// Counts the digits that a field must leave for the numbers right after it, so that `Hmm` reads `930` as 9:30.
    fn digits_after(&self, index: usize) -> usize {
        let digits = |piece: &Piece| match *piece {
            Piece::Field('M', 3..) | Piece::Field('a' | 'X' | 'x' | 'Z', _) | Piece::Literal(_) => None,
            Piece::Field(_, count) => Some(count),
        };
        self.pieces[index + 1..].iter().map_while(digits).sum()
    }
}

fn pieces(source: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut quoted = false;
    let mut letters = source.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\'' if letters.next_if_eq(&'\'').is_some() => pieces.push(Piece::Literal('\'')),
            '\'' => quoted = !quoted,
            _ if quoted => pieces.push(Piece::Literal(letter)),
            '%' => return Err("it takes Java's letters, as in 'yyyy-MM-dd HH:mm:ss', not strftime's".into()),
            '[' | ']' => return Err("optional sections are not supported; use coalesce and try_to_timestamp".into()),
            _ if letter.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                let count_max = match letter {
                    'a' => 1,
                    'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'Q' => 2,
                    'D' | 'X' | 'x' | 'Z' => 3,
                    'y' | 'M' | 'E' => 4,
                    'S' => 9,
                    'Y' => return Err("Y is not supported; the year is yyyy".into()),
                    'T' => return Err(r"a T must be quoted, as in 'yyyy-MM-dd\'T\'HH:mm'".into()),
                    _ => return Err(format!("the letter {letter} is not supported")),
                };
                if count > count_max {
                    return Err(format!("{letter} can stand at most {count_max} times in a row"));
                }
                pieces.push(Piece::Field(letter, count));
            }
            _ => pieces.push(Piece::Literal(letter)),
        }
    }
    if quoted { Err("a quote is not closed".into()) } else { Ok(pieces) }
}

fn refusal(source: &str, fault: &str) -> String {
    format!("in the pattern '{source}', {fault}")
}

fn name(full: &str, count: usize) -> &str {
    if count == 4 { full } else { &full[..3] }
}

fn has_colon(letter: char, count: usize) -> bool {
    letter != 'Z' && count == 3
}

fn digits_max(letter: char, count: usize) -> usize {
    match letter {
        'y' if count != 2 => 4,
        'D' => 3,
        _ => 2,
    }
}

fn field(local: NaiveDateTime, letter: char, count: usize) -> u32 {
    match letter {
        'y' if count == 2 => local.year().unsigned_abs() % 100,
        'y' => local.year().unsigned_abs(),
        'Q' => local.quarter(),
        'M' => local.month(),
        'd' => local.day(),
        'D' => local.ordinal(),
        'H' => local.hour(),
        'k' => (local.hour() + 23) % 24 + 1,
        'h' => local.hour12().1,
        'K' => local.hour() % 12,
        'm' => local.minute(),
        's' => local.second(),
        _ => local.nanosecond() / 10_u32.pow(9 - count as u32),
    }
}

//! Implements functions of text. Positions count characters, from 1.

use landfall_core::ColumnType::{Bytes, Integer, Text};

use super::{Function, MANY, function, logic, text_columns};
use crate::{
    call::{Call, Lowered},
    kernel::{Outcome, Row, Value, text},
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("initcap", 1..=1, |call| call.of(&[Text])?.rows(Text, initcap)),
    function("length len char_length character_length", 1..=1, |call| match call.kind(0) {
        Some(Bytes) => octet_length(call),
        _ => text_columns::length(call),
    }),
    function("octet_length", 1..=1, octet_length),
    function("concat", 1..=MANY, concat),
    function("substring substr", 2..=3, |call| {
        let call = call.or_default(2, Term::integer(i64::MAX)).of(&[Text, Integer])?;
        call.rows(Text, |row| text(substring(row.text(0), row.integer(1), row.integer(2))))
    }),
    function("left", 2..=2, |call| {
        call.of(&[Text, Integer])?.rows(Text, |row| text(substring(row.text(0), 1, row.integer(1))))
    }),
    function("right", 2..=2, |call| {
        let call = call.of(&[Text, Integer])?;
        call.rows(Text, |row| text(substring(row.text(0), -row.integer(1).max(0), row.integer(1))))
    }),
    function("split_part", 3..=3, |call| call.of(&[Text, Text, Integer])?.rows(Text, split_part)),
    function("substring_index substr_index", 3..=3, |call| {
        call.of(&[Text, Text, Integer])?.rows(Text, substring_index)
    }),
    function("locate position", 2..=3, locate),
    function("lpad", 2..=3, |call| pad(call, true)),
    function("rpad", 2..=3, |call| pad(call, false)),
    function("repeat", 2..=2, |call| {
        call.of(&[Text, Integer])?.rows(Text, |row| {
            let times = at_least_zero(row.integer(1));
            check_filling(row.text(0).chars().count().saturating_mul(times))?;
            text(row.text(0).repeat(times))
        })
    }),
    function("chr char", 1..=1, |call| {
        call.of(&[Integer])?.rows(Text, |row| match row.integer(0) {
            ..0 => text(""),
            code => text(char::from(code as u8).to_string()),
        })
    }),
];

pub fn concat(call: Call) -> Lowered {
    call.of(&[Text])?.rows(Text, |row| text((0..row.count()).map(|argument| row.text(argument)).collect::<String>()))
}

/// Leaves bytes as they are, and casts anything else to text.
pub fn of_bytes(call: Call) -> Result<Call, String> {
    if call.kind(0) == Some(Bytes) { Ok(call) } else { call.of(&[Text]) }
}

fn octet_length(call: Call) -> Lowered {
    of_bytes(call)?.rows(Integer, |row| Ok(Value::Integer(row.bytes(0).len() as i64)))
}

/// Only a space starts a word.
fn initcap(row: Row<'_>) -> Outcome<'_> {
    let mut out = String::with_capacity(row.text(0).len());
    for word in row.text(0).to_lowercase().split_inclusive(' ') {
        let mut letters = word.chars();
        let mut capital = letters.next().into_iter().flat_map(char::to_uppercase);
        out.extend(capital.next());
        out.extend(capital.flat_map(char::to_lowercase));
        out.push_str(letters.as_str());
    }
    text(out)
}

fn at_least_zero(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

fn split_after(text: &str, letters: i64) -> (&str, &str) {
    text.split_at(text.char_indices().nth(at_least_zero(letters)).map_or(text.len(), |(offset, _)| offset))
}

/// A negative position counts from the end, and 0 means the same as 1.
fn substring(text: &str, place: i64, length: i64) -> &str {
    let start = if place < 0 { text.chars().count() as i64 + place } else { (place - 1).max(0) };
    split_after(split_after(text, start).1, length.saturating_add(start.min(0))).0
}

fn split_part(row: Row<'_>) -> Outcome<'_> {
    let whole = row.text(0);
    let delimiter = row.text(1);
    let part = row.integer(2);
    let found = match part {
        0 => return Err("split_part counts parts from 1, or from -1 at the end, so there is no part 0".into()),
        _ if delimiter.is_empty() => (part.unsigned_abs() == 1).then_some(whole),
        1.. => whole.split(delimiter).nth(at_least_zero(part - 1)),
        _ => {
            let index = usize::try_from(whole.split(delimiter).count() as i64 + part);
            index.ok().and_then(|index| whole.split(delimiter).nth(index))
        }
    };
    text(found.unwrap_or_default())
}

/// Delimiters that overlap each count, as they do in Spark.
fn substring_index(row: Row<'_>) -> Outcome<'_> {
    let whole = row.text(0);
    let delimiter = row.text(1);
    let count = row.integer(2);
    let mut places = (0..whole.len()).filter(|place| whole.as_bytes()[*place..].starts_with(delimiter.as_bytes()));
    text(match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => places.nth(at_least_zero(count - 1)).map_or(whole, |place| &whole[..place]),
        _ => places.nth_back(at_least_zero(-1 - count)).map_or(whole, |place| &whole[place + delimiter.len()..]),
    })
}

fn locate(call: Call) -> Lowered {
    let call = call.or_default(2, Term::integer(1)).of(&[Text, Text, Integer])?;
    let found = call.clone().rows(Integer, |row| {
        let sought = row.text(0);
        let start = row.integer(2);
        Ok(Value::Integer(match start {
            ..1 => 0,
            _ if sought.is_empty() => 1,
            _ => {
                let rest = split_after(row.text(1), start - 1).1;
                rest.find(sought).map_or(0, |offset| start + rest[..offset].chars().count() as i64)
            }
        }))
    })?;
    // Spark gives 0, not null, if the start is null.
    logic::case(call.with(vec![logic::is_not_null(&call.arguments[2]), found, Term::integer(0)]))
}

fn pad(call: Call, at_start: bool) -> Lowered {
    call.or_default(2, Term::text(" ")).of(&[Text, Integer, Text])?.rows(Text, move |row| {
        let kept = split_after(row.text(0), row.integer(1)).0;
        let missing = at_least_zero(row.integer(1)) - kept.chars().count();
        check_filling(missing)?;
        let filling = row.text(2).chars().cycle().take(missing);
        text(if at_start {
            filling.chain(kept.chars()).collect::<String>()
        } else {
            kept.chars().chain(filling).collect()
        })
    })
}

/// Limits padding and repetition, because a number in a file must not decide how much memory is used.
fn check_filling(letters: usize) -> Result<(), String> {
    const LETTERS_MAX: usize = 10_000;
    if letters > LETTERS_MAX {
        Err(format!("padding or repeating gives more than {LETTERS_MAX} characters"))
    } else {
        Ok(())
    }
}

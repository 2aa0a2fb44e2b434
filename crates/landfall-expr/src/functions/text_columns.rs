//! These functions take only text. Each is one loop over its columns that writes straight into the result, because they
//! do so little for a row that a [`Kernel`](crate::kernel::Kernel) would cost more than they do.

use std::{array, collections::HashMap, sync::Arc};

use arrow_array::{Array, ArrayRef, Int64Array, StringArray, cast::AsArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_string::like;
use landfall_core::ColumnType::{Integer, Text};

use super::{
    Function, MANY,
    comparison::{self, Predicate},
    function,
};
use crate::{
    call::{Call, Lowered},
    failure::{Failure, overflow},
    step::{Step, Vector},
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("upper ucase", 1..=1, |call| change_case(call, <[u8]>::to_ascii_uppercase, str::to_uppercase)),
    function("lower lcase", 1..=1, |call| change_case(call, <[u8]>::to_ascii_lowercase, str::to_lowercase)),
    function("concat_ws", 2..=MANY, concat_ws),
    function("trim", 1..=1, trim),
    function("btrim", 1..=2, trim),
    // Databases disagree on the order of two arguments, so the letters to trim are given only to `trim(LEADING ...)`.
    function("ltrim", 1..=1, trim_start),
    function("rtrim", 1..=1, trim_end),
    function("instr strpos", 2..=2, |call| {
        measure(call, |[whole, part]| whole.find(part).map_or(0, |offset| whole[..offset].chars().count() + 1))
    }),
    function("contains", 2..=2, |call| test(call, like::contains)),
    function("startswith starts_with", 2..=2, |call| test(call, like::starts_with)),
    function("endswith ends_with", 2..=2, |call| test(call, like::ends_with)),
    function("replace", 2..=3, |call| rewrite(call.or_default(2, Term::text("")), replace)),
    function("translate", 3..=3, translate),
    function("reverse", 1..=1, |call| rewrite(call, |[text], out| out.extend(text.chars().rev()))),
    function("levenshtein", 2..=2, |call| measure(call, |[left, right]| strsim::levenshtein(left, right))),
    function("ascii", 1..=1, |call| measure(call, |[text]| text.chars().next().map_or(0, |first| first as usize))),
];

pub fn length(call: Call) -> Lowered {
    measure(call, |[text]| if text.is_ascii() { text.len() } else { text.chars().count() })
}

pub fn test(call: Call, predicate: Predicate) -> Lowered {
    Ok(comparison::test(call.of(&[Text])?.operands(), predicate))
}

pub fn trim(call: Call) -> Lowered {
    trim_with(call, |text, letters| text.trim_matches(|letter| is_among(letter, letters)))
}

pub fn trim_start(call: Call) -> Lowered {
    trim_with(call, |text, letters| text.trim_start_matches(|letter| is_among(letter, letters)))
}

pub fn trim_end(call: Call) -> Lowered {
    trim_with(call, |text, letters| text.trim_end_matches(|letter| is_among(letter, letters)))
}

/// Only spaces are trimmed unless the call names other letters.
fn trim_with(call: Call, trim: impl for<'a> Fn(&'a str, &str) -> &'a str + Send + Sync + 'static) -> Lowered {
    rewrite(call.or_default(1, Term::text(" ")), move |[text, letters], out| out.push_str(trim(text, letters)))
}

fn is_among(letter: char, letters: &str) -> bool {
    letters.chars().any(|other| other == letter)
}

fn replace([text, sought, replacement]: [&str; 3], out: &mut String) {
    let mut copied = 0;
    let mut replace_at = |(offset, found): (usize, &str)| {
        out.push_str(&text[copied..offset]);
        out.push_str(replacement);
        copied = offset + found.len();
    };
    match sought.as_bytes() {
        [] => {}
        // A search for a character needs no setting up, which a search for a string does in every row.
        [byte] => text.match_indices(char::from(*byte)).for_each(&mut replace_at),
        _ => text.match_indices(sought).for_each(&mut replace_at),
    }
    out.push_str(&text[copied..]);
}

fn translate(call: Call) -> Lowered {
    let call = call.of(&[Text])?;
    let known = call.arguments[1].as_text().zip(call.arguments[2].as_text());
    match known.map(|(from, to)| Translation::new(from, to)) {
        Some(translation) => rewrite(call, move |[text, _, _], out| translation.apply(text, out)),
        None => rewrite(call, |[text, from, to], out| Translation::new(from, to).apply(text, out)),
    }
}

/// A translation says what each letter becomes. A letter that becomes `None` is dropped.
struct Translation {
    ascii: [Option<char>; 128],
    others: HashMap<char, Option<char>, ahash::RandomState>,
}

impl Translation {
    fn new(from: &str, to: &str) -> Self {
        let mut ascii = array::from_fn(|code| Some(char::from(code as u8)));
        let mut others = HashMap::with_hasher(ahash::RandomState::new());
        let mut replacements = to.chars();
        let pairs: Vec<_> = from.chars().map(|letter| (letter, replacements.next())).collect();
        // The first mention of a letter counts, so it is written last.
        for (letter, replacement) in pairs.into_iter().rev() {
            if letter.is_ascii() {
                ascii[letter as usize] = replacement;
            } else {
                others.insert(letter, replacement);
            }
        }
        Self { ascii, others }
    }

    fn apply(&self, text: &str, out: &mut String) {
        out.extend(text.chars().filter_map(|letter| {
            let replacement = self.ascii.get(letter as usize).or_else(|| self.others.get(&letter));
            replacement.copied().unwrap_or(Some(letter))
        }));
    }
}

fn change_case(call: Call, of_ascii: fn(&[u8]) -> Vec<u8>, of_any: fn(&str) -> String) -> Lowered {
    let step = Step::eager(call.of(&[Text])?.operands(), move |operands, rows| {
        let column = TextColumn::new(&operands[0]);
        let offsets = column.texts.value_offsets();
        let start = offsets[0];
        let bytes = &column.texts.value_data()[start as usize..offsets[column.texts.len()] as usize];
        if !bytes.is_ascii() {
            return write_texts(operands[0].present(rows), |row, out| out.push_str(&of_any(column.value(row))));
        }
        // ASCII keeps its length, so the whole column is changed at once.
        let offsets = OffsetBuffer::new(offsets.iter().map(|offset| offset - start).collect());
        Ok(operands[0].with(StringArray::try_new(offsets, of_ascii(bytes).into(), column.texts.nulls().cloned())?))
    });
    Ok(Term::new(step, Text))
}

/// Only a null separator gives null. Any other null is left out.
fn concat_ws(call: Call) -> Lowered {
    let step = Step::eager(call.of(&[Text])?.operands(), |operands, rows| {
        let separator = TextColumn::new(&operands[0]);
        let parts: Vec<_> = operands[1..].iter().map(TextColumn::new).collect();
        write_texts(operands[0].present(rows), |row, out| {
            for (index, part) in parts.iter().filter(|part| part.is_present(row)).enumerate() {
                if index > 0 {
                    out.push_str(separator.value(row));
                }
                out.push_str(part.value(row));
            }
        })
    });
    Ok(Term::new(step, Text))
}

/// Gives the text that `write` appends for each row in which none of the `N` arguments is null.
fn rewrite<const N: usize>(call: Call, write: impl Fn([&str; N], &mut String) + Send + Sync + 'static) -> Lowered {
    let step = Step::eager(call.of(&[Text])?.operands(), move |operands, rows| {
        let columns: [_; N] = array::from_fn(|index| TextColumn::new(&operands[index]));
        write_texts(all_present(operands, rows), |row, out| write(columns.map(|column| column.value(row)), out))
    });
    Ok(Term::new(step, Text))
}

/// Gives the integer that `count` finds for each row in which none of the `N` arguments is null.
fn measure<const N: usize>(call: Call, count: impl Fn([&str; N]) -> usize + Send + Sync + 'static) -> Lowered {
    let step = Step::eager(call.of(&[Text])?.operands(), move |operands, rows| {
        let columns: [_; N] = array::from_fn(|index| TextColumn::new(&operands[index]));
        let present = all_present(operands, rows);
        let mut counts = vec![0; rows];
        for row in present.set_indices() {
            counts[row] = count(columns.map(|column| column.value(row))) as i64;
        }
        let counts: ArrayRef = Arc::new(Int64Array::new(counts.into(), nulls(present)));
        Ok(counts.into())
    });
    Ok(Term::new(step, Integer))
}

fn all_present(operands: &[Vector], rows: usize) -> BooleanBuffer {
    operands.iter().fold(BooleanBuffer::new_set(rows), |present, operand| &present & &operand.present(rows))
}

fn nulls(present: BooleanBuffer) -> Option<NullBuffer> {
    Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
}

/// Has `write` append the text of each row that is `present`. The other rows are null.
fn write_texts(present: BooleanBuffer, write: impl Fn(usize, &mut String)) -> Result<Vector, Failure> {
    let mut out = String::with_capacity(present.len());
    let mut offsets = Vec::with_capacity(present.len() + 1);
    let mut failed = Vec::new();
    let mut end = 0;
    offsets.push(end);
    for (row, is_present) in present.iter().enumerate() {
        if is_present {
            write(row, &mut out);
        }
        // Arrow's offsets have 32 bits.
        match i32::try_from(out.len()) {
            Ok(length) => end = length,
            Err(_) => {
                out.truncate(end as usize);
                failed.push((row, overflow(Text)));
            }
        }
        offsets.push(end);
    }
    Failure::check(failed)?;
    let texts = StringArray::try_new(OffsetBuffer::new(offsets.into()), out.into_bytes().into(), nulls(present))?;
    Ok(Vector::from(Arc::new(texts) as ArrayRef))
}

#[derive(Clone, Copy)]
struct TextColumn<'a> {
    texts: &'a StringArray,
    stride: usize,
}

impl<'a> TextColumn<'a> {
    fn new(values: &'a Vector) -> Self {
        Self { texts: values.array.as_string(), stride: values.stride() }
    }

    fn is_present(&self, row: usize) -> bool {
        self.texts.is_valid(row * self.stride)
    }

    fn value(&self, row: usize) -> &'a str {
        self.texts.value(row * self.stride)
    }
}

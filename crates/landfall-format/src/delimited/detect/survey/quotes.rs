//! Gathers evidence on whether quotes enclose a file's values, or are only characters in them.

use landfall_core::{Error, Result};
use memchr::memmem;

use super::{Example, question};
use crate::{
    delimited::{
        detect::sample::{Sample, Source},
        dialect::{Dialect, Field, Split},
        record::{Content, Record, Records},
    },
    layout::{is_null, is_typed},
    text::{Position, lines},
};

/// This many of the first rows show what a writer quotes and what it does not.
const OPENING_ROWS: usize = 24;

pub(super) struct Quotes {
    quote: u8,
    width: usize,
    /// In this dialect, quotes are text.
    literal: Dialect,
    /// The feed may have shown that it quotes, or that it does not.
    known: Option<bool>,
    is_ruled: bool,
    /// The sample is a single row, so there is no sound row to compare it with.
    is_alone: bool,
    /// This holds the [`traits`] of each column's unquoted values in the first rows, if it has any.
    unquoted: Vec<Option<u8>>,
    /// This counts the signs that only a quoting writer leaves: quotes that a value needs, doubled ones, or a column
    /// full of them.
    proofs: usize,
    /// This counts values in quotes that they do not need. A value is `needless` if others like it go without.
    wrapped: usize,
    needless: usize,
    /// This counts values of either kind that have `\\` in them, which a writer that escapes backslashes would also
    /// quote.
    escaped: usize,
    formulas: usize,
    /// This counts unquoted values with a quote in them, as in `5" pipe`, which a quoting writer would have quoted.
    bare: usize,
    /// This counts whole lines in which a quote opens a value and another closes it too early, as in `"Big" Jim`.
    broken: usize,
    /// This counts whole lines in which a quote opens a value and none closes it.
    unclosed: usize,
    /// This counts runs of lines that quotes would make one record, though each line is plainly a record itself, or may
    /// be one.
    merges: usize,
    doubtful_merges: usize,
    example: Option<Example>,
    /// The first such run is kept as an example, with its number of lines.
    merge_example: Option<(Example, u64)>,
}

impl Quotes {
    pub(super) fn new(source: Source<'_>, sample: &Sample, quote: u8, width: usize) -> Self {
        let dialect = &sample.dialect;
        let mut quotes = Self {
            quote,
            width,
            literal: Dialect::new(&dialect.delimiter, None, None, dialect.trim),
            known: dialect.shown.quote.then_some(dialect.quote.is_some()),
            is_ruled: dialect.is_ruled,
            is_alone: sample.rows.len() == 1,
            unquoted: Vec::new(),
            proofs: 0,
            wrapped: 0,
            needless: 0,
            escaped: 0,
            formulas: 0,
            bare: 0,
            broken: 0,
            unclosed: 0,
            merges: 0,
            doubtful_merges: 0,
            example: None,
            merge_example: None,
        };
        if dialect.quote.is_none() && sample.text.contains(&quote) {
            let quoted = Dialect::new(&dialect.delimiter, Some(quote), Some(quote), dialect.trim);
            quotes.learn_habits(&Sample::read(source, quoted));
        } else {
            quotes.learn_habits(sample);
        }
        quotes
    }

    /// A writer that quotes its header, or a column, whatever the values are, has shown that it quotes.
    fn learn_habits(&mut self, sample: &Sample) {
        let mut rows = sample.rows.iter().filter(|row| sample.fits(row)).take(OPENING_ROWS).peekable();
        let value = |field: &Field| &sample.text[field.start..field.end];
        let is_wrapped = |field: &Field| {
            let is_one_line = || sample.width == 1 || !value(field).iter().any(|byte| matches!(byte, b'\n' | b'\r'));
            field.is_quoted && !sample.dialect.is_formula_start(sample.text, field.start) && is_one_line()
        };
        let Some(first) = rows.peek().map(|row| sample.fields(row)) else { return };
        let headings = || first.iter().filter(|field| field.start < field.end);
        let has_quoted_header = headings().count() > 1 && headings().all(is_wrapped);
        let mut counts = vec![(0, 0); first.len()];
        self.unquoted = vec![None; first.len()];
        for (index, row) in rows.enumerate() {
            let columns = counts.iter_mut().zip(&mut self.unquoted);
            for (field, ((wrapped, unquoted), seen)) in sample.fields(row).iter().zip(columns) {
                *wrapped += usize::from(is_wrapped(field));
                // The first row may be a header, which says nothing of how values are written.
                if index > 0 && !field.is_quoted && !is_null(value(field)) {
                    *unquoted += 1;
                    if self.literal.delimiter == b"\t" {
                        *seen.get_or_insert(0) |= traits(value(field));
                    }
                }
            }
        }
        let has_quoted_column = counts.iter().any(|(wrapped, unquoted)| *wrapped > 1 && *wrapped > 2 * unquoted);
        self.proofs += usize::from(has_quoted_header || has_quoted_column);
    }

    /// Takes the evidence of the record that `reader`, in a dialect with quotes, has just read.
    pub(super) fn see(&mut self, text: &[u8], record: Record, reader: &Records<'_>, position: Position) {
        let Content::Fields(split) = record.content else { return };
        let is_formula = |field: &Field| reader.rules.dialect.is_formula_start(text, field.start);
        let quoted = || reader.fields.iter().enumerate().filter(|(_, field)| field.is_quoted && !is_formula(field));
        self.formulas += usize::from(reader.fields.iter().any(|field| field.is_quoted && is_formula(field)));
        let has_quote = |field: &Field| !field.is_quoted && text[field.start..field.end].contains(&self.quote);
        self.bare += usize::from(reader.fields.iter().any(has_quote));
        if quoted().next().is_none() {
            return;
        }
        let example = || Example::of(text, record.span.start, position);
        self.example.get_or_insert_with(example);
        if record.lines > 1 {
            let merges = self.merges + self.doubtful_merges;
            self.see_lines(record.span.of(text), split);
            if merges == 0 && self.merges + self.doubtful_merges > 0 {
                self.merge_example = Some((example(), record.lines));
            }
            return;
        }
        let literal_fields = self.literal.split(record.span.of(text), 0, false, |_| {}).fields;
        let is_whole = literal_fields == self.width;
        if split.is_open {
            self.broken += usize::from(is_whole && split.has_stray);
            self.unclosed += usize::from(is_whole && !split.has_stray);
        } else if is_whole && (split.has_stray || split.fields != self.width) {
            // With commas, this is more often the work of a careless writer that quotes.
            *if self.has_prose_delimiter() { &mut self.wrapped } else { &mut self.broken } += 1;
        } else if !split.has_stray && quoted().any(|(_, field)| field.has_escapes) {
            self.proofs += 1;
        } else if split.fields != literal_fields {
            // Only other rows could show which of the two widths is right.
            let is_doubtful = self.is_alone && self.literal.delimiter == b"\t";
            *if is_doubtful { &mut self.doubtful_merges } else { &mut self.proofs } += 1;
        } else {
            let is_needless = |(column, field): (usize, &Field)| {
                let unquoted = self.unquoted.get(column).copied().flatten();
                unquoted.is_some_and(|unquoted| traits(&text[field.start..field.end]) & !unquoted == 0)
            };
            let is_needless = is_whole && quoted().all(is_needless);
            *if is_needless { &mut self.needless } else { &mut self.wrapped } += 1;
            let has_pair = |(_, field): (usize, &Field)| memmem::find(&text[field.start..field.end], br"\\").is_some();
            self.escaped += usize::from(quoted().all(has_pair));
        }
    }

    /// Takes the evidence of several lines that quotes would make one record.
    fn see_lines(&mut self, text: &[u8], merged: Split) {
        let joined;
        let text = if self.has_prose_delimiter() || !text.contains(&b'\\') {
            text
        } else {
            // In a dump, the line after a backslash is no record of its own, with quotes or without.
            joined = String::from_utf8_lossy(text).replace("\\\\", " ").replace("\r\\\n", " ").replace("\\\n", " ");
            joined.as_bytes()
        };
        let mut rows = lines::all(text).map(|line| line.of(text)).filter(|line| !lines::is_blank(line)).map(|line| {
            let mut values = Vec::new();
            self.literal.split(line, 0, false, |field| values.push(&line[field.start..field.end]));
            values
        });
        let first = rows.next().unwrap_or_default();
        let mut all = 1;
        let mut whole = 1;
        // These count how often a later line has a value of the first line's kind in a column, where that tells
        // anything.
        let mut like = 0;
        let mut unlike = 0;
        for row in rows {
            all += 1;
            if row.len() != first.len() {
                continue;
            }
            whole += 1;
            unlike += usize::from(is_typed(first[0]) && row[0].is_empty());
            for (above, value) in first.iter().zip(row).filter(|(above, value)| !is_null(above) && !is_null(value)) {
                let kinds = [above, &value].map(|value| is_typed(value) && !value.contains(&self.quote));
                like += usize::from(kinds == [true, true]);
                unlike += usize::from(kinds[0] != kinds[1] && !above.contains(&self.quote));
            }
        }
        let are_records = 2 * whole > all && (first.len() == self.width || first.len() == merged.fields);
        let is_prose = self.has_prose_delimiter();
        if !are_records || (is_prose && like == 0 && self.reads_as_prose(text, unlike, all)) {
            // With one column, a line that holds the delimiter may be a record all the same.
            *if self.width > 1 { &mut self.proofs } else { &mut self.wrapped } += 1;
        } else if merged.fields != first.len() {
            self.unclosed += 1;
            self.bare += 1;
        } else if first.len() > 1 && (like > unlike || (unlike == 0 && (!is_prose || whole > 2))) {
            self.merges += 1;
        } else {
            self.doubtful_merges += 1;
        }
    }

    /// Tells whether the delimiters in some lines of equal width are only the punctuation of a value.
    fn reads_as_prose(&self, text: &[u8], unlike: usize, line_count: usize) -> bool {
        let delimiter = self.literal.delimiter[0];
        let is_spaced = |line: lines::Line| {
            line.of(text).windows(2).find(|pair| pair[0] == delimiter).is_some_and(|pair| pair[1] == b' ')
        };
        let mut spaced = lines::all(text).map(is_spaced);
        let is_first_spaced = spaced.next() == Some(true);
        (unlike > 0 && line_count == 2) || (delimiter != b' ' && spaced.all(|is_spaced| is_spaced != is_first_spaced))
    }

    /// Tells whether values often hold the delimiter, so that a writer is unlikely to do without quotes.
    fn has_prose_delimiter(&self) -> bool {
        matches!(self.literal.delimiter[..], [b',' | b';' | b' ' | b':'])
    }

    /// Counts a quote that a backslash escapes within a quoted value.
    pub(super) fn add_proof(&mut self) {
        self.proofs += 1;
    }

    pub(super) fn has_proof(&self) -> bool {
        self.proofs > 0 || self.known == Some(true)
    }

    /// Tells whether any record so far reads differently with quotes and without.
    pub(super) fn matters(&self) -> bool {
        self.example.is_some() || self.formulas > 0
    }

    pub(super) fn is_conclusive(&self) -> bool {
        self.matters() && self.proofs > 0 && self.proofs >= self.bare + self.broken
    }

    /// Tells whether the file has quotes, and whether that has been shown.
    pub(super) fn verdict(&self, is_dump: bool) -> Result<(bool, bool)> {
        // One quote that is never closed may as well be damage, and then its line is better rejected.
        let may_be_damage = self.unclosed == 1 && self.has_prose_delimiter() && !self.is_alone;
        let unclosed = if may_be_damage { 0 } else { self.unclosed };
        let strays = self.bare + self.broken + unclosed;
        if self.has_proof() {
            return if self.merges > 0 && strays > self.proofs { Err(self.question()) } else { Ok((true, true)) };
        }
        if self.example.is_none() && self.formulas > 0 {
            return Ok((true, false));
        }
        if strays > 0 || self.known == Some(false) {
            return Ok((false, true));
        }
        if is_dump && self.escaped > 0 && self.escaped == self.wrapped + self.needless {
            return Err(self.question());
        }
        if self.is_ruled || (is_dump && !self.has_prose_delimiter()) {
            return Ok((false, false));
        }
        if self.doubtful_merges > self.merges || (self.merges > 0 && self.wrapped > 0) {
            return Err(self.question());
        }
        Ok((self.merges == 0 && (self.needless == 0 || self.wrapped > 0), self.merges > 0))
    }

    pub(super) fn question(&self) -> Error {
        let quote = char::from(self.quote);
        let key = if quote == '\'' { "\"'\"".to_owned() } else { format!("'{quote}'") };
        let keys = format!("format.quote = {key} for the first, or format.quote = \"\" for the second");
        match &self.merge_example {
            Some((example, lines)) => {
                let readings = format!(
                    "if quotes enclose values, {lines} lines are one record, and if they are text, each is a record"
                );
                question(Some(example), &readings, &keys)
            }
            None => question(self.example.as_ref(), "its quotes enclose values, or they are part of them", &keys),
        }
    }

    pub(super) fn notice(&self, dialect: &Dialect) -> Option<String> {
        if dialect.quote.is_some() || self.known == Some(false) {
            return None;
        }
        let example = self.example.as_ref()?;
        Some(format!(
            "The file does not seem to quote its values, so quotes were kept as text, as on line {}. Set format.quote \
             to choose.",
            example.line
        ))
    }
}

/// Returns a bit for each property of a value that makes some writer quote it.
fn traits(value: &[u8]) -> u8 {
    let has = |wanted: u8| value.contains(&wanted);
    let is_padded = value.trim_ascii().len() < value.len();
    let all = [has(b' '), has(b','), has(b';'), is_padded, is_null(value), is_typed(value), !is_typed(value)];
    all.into_iter().fold(0, |bits, holds| bits << 1 | u8::from(holds))
}

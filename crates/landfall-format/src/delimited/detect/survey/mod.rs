//! Settles what the quotes and backslashes of a file mean, from all of its text and not only from the sample.
//!
//! Up to its first quoted field or escape, a file reads the same in every dialect. The survey sees all text before it
//! is cut into blocks. At the first line on which the dialects differ it holds the text back, and looks ahead until
//! the evidence is in, the file ends or [`AHEAD_BYTES`] have gone by. Only then does it commit to a dialect. It goes on
//! watching, and fails the file with a question if the rest overturns that choice.
//!
//! Text without a quote or a backslash costs one search for those bytes. Each decision is taken at a record, from the
//! records up to it, so none depends on how the file was cut.

mod backslashes;
mod quotes;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use landfall_core::{Error, Result, excerpt};
use memchr::{memchr, memchr2, memrchr2};

use self::{
    backslashes::{Backslashes, Escaping},
    quotes::Quotes,
};
use super::sample::{Sample, Source};
use crate::{
    delimited::{
        dialect::Dialect,
        options::Options,
        record::{Records, Rules},
    },
    text::{
        Inspector, Position, TextInput, TextOptions, Window,
        lines::{self, Line},
    },
};

/// At most this much text is held back to gather evidence.
const AHEAD_BYTES: u64 = 8 << 20;
/// After so many lines with a quote, or with a backslash, further ones would cost time and say nothing new.
const MARKED_LINES_MAX: usize = 100_000;

/// An open question about the dialect (its quotes or its backslashes), with the evidence on it.
struct Question<E> {
    evidence: E,
    marked_lines: usize,
    /// Text has been let through that depends on the choice.
    is_committed: bool,
    /// No further evidence is looked for.
    is_closed: bool,
}

impl<E> Question<E> {
    fn new(evidence: E) -> Self {
        Self { evidence, marked_lines: 0, is_committed: false, is_closed: false }
    }
}

/// A record that two dialects read differently.
struct Example {
    line: u64,
    shown: String,
}

impl Example {
    fn of(text: &[u8], start: usize, position: Position) -> Self {
        Self { line: position.line + lines::count(&text[..start]), shown: excerpt(Line::at(text, start).of(text)) }
    }
}

/// Returns the sample of `input` in the dialect that the file confirms, and whatever else `find` makes of it. `find` is
/// called again if its guess was wrong. From here on, `input` gives no text that the survey has not seen.
pub(super) fn settle<'a, T>(
    input: &'a mut TextInput,
    options: &'a Arc<Options>,
    text_options: &'a Arc<TextOptions>,
    find: impl for<'s> Fn(Source<'s>) -> (Sample<'s>, T),
) -> Result<(Source<'a>, Sample<'a>, T)> {
    let source = Source { text: input.sample()?, options, text_options, settled: None };
    let (guess, found) = find(source);
    let mut survey = Survey::new(source, &guess, options, text_options);
    let length = source.text.len();
    let guess = guess.with_text(&[]);
    input.inspect(&mut survey, length)?;
    let dialect = survey.dialect.clone();
    let source = Source { text: input.inspected_by(Box::new(survey), length), options, text_options, settled: None };
    if dialect.reads_as(&guess.dialect) {
        return Ok((source, Sample { dialect, ..guess.with_text(source.text) }, found));
    }
    let (sample, found) = find(Source { settled: Some(&dialect), ..source });
    Ok((source, sample.with_text(source.text), found))
}

struct Survey {
    options: Arc<Options>,
    text_options: Arc<TextOptions>,
    /// This dialect is in force.
    dialect: Dialect,
    /// This is the quote character, if the file has one.
    quote: Option<u8>,
    /// A question is `None` if a key settles it.
    quotes: Option<Question<Quotes>>,
    backslashes: Option<Question<Backslashes>>,
    /// The first record that has not been seen starts at this offset.
    seen: u64,
    /// The first record that is held back starts at this offset.
    held: Option<u64>,
}

impl Survey {
    /// Starts from the sample's dialect. Anything that is already confirmed in it was confirmed by the feed.
    fn new(source: Source<'_>, sample: &Sample, options: &Arc<Options>, text_options: &Arc<TextOptions>) -> Self {
        let mut dialect = Dialect { successor: Some(Arc::default()), ..sample.dialect.clone() };
        let is_usable = |byte: &u8| !dialect.delimiter.contains(byte);
        let quote = options.quote.unwrap_or(dialect.quote.or(Some(b'"'))).filter(is_usable);
        let width = sample.undisputed_width();
        let quotes = if options.quote.is_none() { quote } else { None };
        let quotes =
            quotes.map(|quote| Question::new(Quotes::new(source, sample, quote, width.unwrap_or(sample.width))));
        // The escape is closed too if the sample or the feed has shown one that is no backslash, or that there is none.
        let is_escape_open = options.escape.is_none()
            && is_usable(&b'\\')
            && quote != Some(b'\\')
            && (dialect.escape == dialect.quote || dialect.escape == Some(b'\\'));
        let backslashes = is_escape_open.then(|| Question::new(Backslashes::new(sample, quote, width)));
        dialect.shown.quote |= options.quote.is_some();
        dialect.shown.escape |= options.escape.is_some();
        let options = Arc::clone(options);
        let text_options = Arc::clone(text_options);
        Self { options, text_options, dialect, quote, quotes, backslashes, seen: 0, held: None }
    }

    /// Returns the start of the next line from `at` on that may affect an open question.
    fn next_marked_line(&self, text: &[u8], at: usize) -> Option<usize> {
        let quote = if is_open(self.quotes.as_ref()) { self.quote } else { None };
        let distance = match (quote, is_open(self.backslashes.as_ref())) {
            (Some(quote), true) => memchr2(quote, b'\\', &text[at..]),
            (Some(quote), false) => memchr(quote, &text[at..]),
            (None, true) => memchr(b'\\', &text[at..]),
            (None, false) => None,
        }?;
        Some(at + memrchr2(b'\n', b'\r', &text[at..at + distance]).map_or(0, |end| end + 1))
    }

    /// Takes the evidence of the record at `start`. Returns where the next begins, or `None` if more text is needed.
    fn see(&mut self, readers: &mut [Records<'_>; 2], start: usize, position: Position) -> Option<usize> {
        let window = readers[0].window();
        let text = window.text;
        let mut span = Line::at(text, start);
        if readers[0].rules.leaves_out(span.of(text)) {
            return Some(span.next);
        }
        let mut backslashes = self.backslashes.as_mut().filter(|question| !question.is_closed);
        let quotes = self.quotes.as_mut().filter(|question| !question.is_closed);
        let mut record = None;
        if let Some(quotes) = quotes
            && self.quote.is_some_and(|quote| span.of(text).contains(&quote))
        {
            let is_escaped = backslashes.as_ref().is_some_and(|question| question.evidence.escapes_quotes());
            let reader = &mut readers[usize::from(is_escaped)];
            let read = reader.read(start)?;
            span = read.span;
            record = Some((quotes, read, reader));
        }
        if let Some(backslashes) = backslashes.as_mut()
            && span.of(text).contains(&b'\\')
        {
            backslashes.evidence.see(window, span, position, self.options.limits.record_size)?;
            backslashes.marked_lines += 1;
        }
        if let Some((quotes, record, reader)) = record {
            quotes.evidence.see(text, record, reader, position);
            quotes.marked_lines += 1;
        }
        if let Some(quotes) = self.quotes.as_mut()
            && backslashes.is_some_and(|question| question.evidence.escapes_quotes())
        {
            quotes.evidence.add_proof();
        }
        Some(span.next)
    }

    /// Closes each question on which enough is known, and holds back the record at `offset` if it depends on an open
    /// one.
    fn weigh(&mut self, offset: u64) -> Result<()> {
        let quotes = self.quotes.as_mut().map(|it| it.weigh(it.evidence.is_conclusive(), it.evidence.matters()));
        let backslashes =
            self.backslashes.as_mut().map(|it| it.weigh(it.evidence.is_conclusive(), it.evidence.matters()));
        let stages = [quotes, backslashes];
        if stages.contains(&Some(Stage::JustClosed)) {
            self.decide(false)?;
        }
        self.held = if stages.contains(&Some(Stage::Pending)) { self.held.or(Some(offset)) } else { None };
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if !is_open(self.quotes.as_ref()) && !is_open(self.backslashes.as_ref()) {
            return Ok(());
        }
        self.quotes.iter_mut().for_each(|question| question.is_closed = true);
        self.backslashes.iter_mut().for_each(|question| question.is_closed = true);
        self.decide(true)
    }

    /// Applies the verdicts on the closed questions, and also those on the open ones if the text is to be let through.
    fn decide(&mut self, lets_through: bool) -> Result<()> {
        let mut next = Dialect { successor: Some(Arc::default()), ..self.dialect.clone() };
        let mut escaping = Escaping::of(&self.dialect);
        if let Some(question) = &mut self.backslashes
            && (question.is_closed || (lets_through && !question.is_committed && question.evidence.matters()))
        {
            let is_quoted = self.quotes.as_ref().map_or(self.quote.is_some(), |it| it.evidence.has_proof());
            let (verdict, is_shown) = question.evidence.verdict(is_quoted)?;
            if !question.is_committed {
                escaping = verdict;
            } else if verdict != escaping && question.evidence.has_sequences() {
                return Err(question.evidence.question());
            }
            next.shown.escape = is_shown && verdict == escaping;
            question.is_committed = true;
        }
        if let Some(question) = &mut self.quotes
            && (question.is_closed || (lets_through && !question.is_committed && question.evidence.matters()))
        {
            let is_busy = question.marked_lines >= MARKED_LINES_MAX;
            if question.evidence.matters() || is_busy {
                let (has_quote, is_shown) = question.evidence.verdict(escaping == Escaping::Dump)?;
                if question.is_committed && has_quote != next.quote.is_some() {
                    return Err(question.evidence.question());
                }
                next.quote = if has_quote { self.quote } else { None };
                next.shown.quote = is_shown;
            }
            question.is_committed = true;
        }
        if self.backslashes.is_some() || (self.options.escape.is_none() && self.dialect.escape == self.dialect.quote) {
            next.is_dump = escaping == Escaping::Dump;
            next.escape = if escaping == Escaping::None { next.quote } else { Some(b'\\') };
        }
        if lets_through {
            self.held = None;
        }
        if let Some(successor) = &self.dialect.successor {
            successor.get_or_init(|| next.clone());
        }
        self.dialect = next;
        Ok(())
    }

    fn has_looked_far_enough(&self, offset: u64) -> bool {
        self.held.is_some_and(|held| offset - held > AHEAD_BYTES)
    }

    /// Returns the dialects in which a file with quotes would be read: without a backslash as its escape, and with one.
    fn quoted_dialects(&self) -> [Dialect; 2] {
        let is_doubled = self.backslashes.is_some() || self.dialect.escape == self.dialect.quote;
        let usual = if is_doubled { self.quote } else { self.dialect.escape };
        [usual, Some(b'\\')].map(|escape| Dialect {
            is_dump: self.options.is_dump,
            is_ruled: self.dialect.is_ruled,
            ..Dialect::new(&self.dialect.delimiter, self.quote, escape, self.dialect.trim)
        })
    }

    /// Sees the records from `start` on that begin before `until`, and further ones while any is held back. Returns
    /// whether it needs more text.
    fn see_all(&mut self, window: Window<'_>, position: Position, mut start: usize, until: usize) -> Result<bool> {
        let text = window.text;
        let offset = |at: usize| position.offset + at as u64;
        let options = Arc::clone(&self.options);
        let text_options = Arc::clone(&self.text_options);
        let dialects = self.quoted_dialects();
        let widths = 1..=options.limits.columns;
        let rules = |dialect| Rules { dialect, options: &options, text_options: &text_options, widths: widths.clone() };
        let mut readers = [&dialects[0], &dialects[1]].map(|dialect| Records::new(rules(dialect), window));
        // The lines before this place are known not to match `stop_at`.
        let mut unstopped = 0;
        loop {
            self.seen = offset(start);
            if self.has_looked_far_enough(self.seen) {
                self.decide(true)?;
            }
            if start >= until && self.held.is_none() {
                return Ok(false);
            }
            if let Some(pattern) = &text_options.stop_at {
                let passed = &text[unstopped..Line::at(text, start).next];
                if lines::all(passed).any(|line| pattern.is_match(line.of(passed))) {
                    return self.close().map(|()| false);
                }
                unstopped = start;
            }
            let Some(next) = self.see(&mut readers, start, position) else { return Ok(true) };
            self.weigh(offset(start))?;
            self.seen = offset(next);
            match self.next_marked_line(text, next) {
                Some(marked) => start = marked,
                None => return Ok(false),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Idle,
    /// Text depends on a choice that has not been made.
    Pending,
    JustClosed,
}

impl<E> Question<E> {
    fn weigh(&mut self, is_conclusive: bool, matters: bool) -> Stage {
        if !self.is_closed && (is_conclusive || self.marked_lines >= MARKED_LINES_MAX) {
            self.is_closed = true;
            Stage::JustClosed
        } else if matters && !self.is_committed {
            Stage::Pending
        } else {
            Stage::Idle
        }
    }
}

fn is_open<E>(question: Option<&Question<E>>) -> bool {
    question.is_some_and(|question| !question.is_closed)
}

impl Inspector for Survey {
    fn inspect(&mut self, window: Window<'_>, position: Position, until: usize) -> Result<bool> {
        let text = window.text;
        let end = position.offset + text.len() as u64;
        let at = (self.seen.clamp(position.offset, end) - position.offset) as usize;
        match self.next_marked_line(text, at) {
            Some(start) if self.see_all(window, position, start, until)? => return Ok(true),
            _ if self.held.is_none() && until < text.len() => return Ok(false),
            _ => self.seen = end,
        }
        if window.is_final {
            self.close()?;
        } else if self.has_looked_far_enough(end) {
            self.decide(true)?;
        }
        // In a dump, the line after a carriage return may be the rest of its value.
        let may_go_on = text.ends_with(b"\r")
            && (text.len() as u64) < AHEAD_BYTES
            && self.backslashes.as_ref().is_some_and(|it| !it.is_closed && it.evidence.may_be_dump());
        Ok(!window.is_final && (self.held.is_some() || may_go_on))
    }

    fn notices(&self) -> Vec<String> {
        let quotes = self.quotes.as_ref().and_then(|question| question.evidence.notice(&self.dialect));
        let backslashes = self.backslashes.as_ref().and_then(|question| question.evidence.notice(&self.dialect));
        quotes.into_iter().chain(backslashes).collect()
    }
}

/// Makes the error for a file that has two readings. `example` is where they first differ.
fn question(example: Option<&Example>, readings: &str, keys: &str) -> Error {
    let place = example.map(|it| format!(" at line {} ({})", it.line, it.shown)).unwrap_or_default();
    Error::file(format!("it can be read in two ways{place}: {readings}; set {keys}"))
}

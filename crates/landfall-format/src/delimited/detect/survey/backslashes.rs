//! Gathers evidence on whether a file's backslashes are text, escape its quotes, or are those of a database dump.

use landfall_core::{Error, Result, options::ByteSize};
use memchr::{memchr, memmem};

use super::{Example, question};
use crate::{
    delimited::{
        detect::sample::Sample,
        dialect::{Dialect, Field, dump},
    },
    text::{
        Position, Window,
        lines::{self, Line},
    },
};

/// One way of escaping quotes must lead the other by this many lines before no more are looked at.
const LEAD_LINES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escaping {
    /// A backslash is text.
    None,
    /// A backslash escapes a quote, a delimiter and itself.
    Quotes,
    Dump,
}

impl Escaping {
    pub(super) fn of(dialect: &Dialect) -> Self {
        match dialect.escape {
            _ if dialect.is_dump => Self::Dump,
            Some(b'\\') => Self::Quotes,
            _ => Self::None,
        }
    }
}

/// How often each use of a backslash has been seen.
#[derive(Default)]
struct Counts {
    /// This counts backslashes before a byte that no dump escapes, as in `\Users`, or where an escape would break a
    /// whole row.
    lone: usize,
    /// This counts backslashes in text that begins like a Windows path, such as `C:\temp`.
    paths: usize,
    /// This counts `\N` as a whole field, and `\.` as a whole line.
    nulls: usize,
    /// This counts backslashes before a delimiter or a line end, where the row is whole only if they are escapes.
    joins: usize,
    /// This counts `\\` within a value.
    pairs: usize,
    /// This counts `\n`, `\t` and the like, which a dump would write and a text could hold.
    codes: usize,
    /// This counts sequences that a dump would decode, but that prove nothing: those within JSON, which has escapes of
    /// its own, and those that are commoner in paths, such as `\f`.
    neutral: usize,
    /// These count the lines that read better if a backslash escapes a quote, those that read worse, and those that
    /// read the same.
    escaped_quotes: usize,
    doubled_quotes: usize,
    loose_quotes: usize,
    /// This counts lines that read differently even if a backslash escapes only quotes, delimiters and itself.
    basic: usize,
}

pub(super) struct Backslashes {
    /// In `plain` a backslash is text, and in `dump` it is a dump's escape.
    plain: Dialect,
    dump: Dialect,
    /// The table's width is `None` if every row's width depends on the answer.
    width: Option<usize>,
    /// The top of the file was read with this escaping. The feed may have shown one too.
    assumed: Escaping,
    known: Option<Escaping>,
    /// A dump never ends its lines with a carriage return alone.
    has_line_feeds: bool,
    counts: Counts,
    /// Up to this offset, the lines are the rest of a record that has been judged.
    joined_until: u64,
    example: Option<Example>,
}

impl Backslashes {
    pub(super) fn new(sample: &Sample, quote: Option<u8>, width: Option<usize>) -> Self {
        let dialect = &sample.dialect;
        let plain = Dialect::new(&dialect.delimiter, quote, quote, dialect.trim);
        let assumed = Escaping::of(dialect);
        let known = dialect.shown.escape.then_some(assumed);
        Self {
            dump: Dialect { escape: Some(b'\\'), is_dump: true, ..plain.clone() },
            plain,
            width,
            assumed,
            known,
            has_line_feeds: memchr(b'\n', sample.text).is_some() || memchr(b'\r', sample.text).is_none(),
            counts: Counts {
                escaped_quotes: usize::from(assumed == Escaping::Quotes && known.is_none()),
                ..Counts::default()
            },
            joined_until: 0,
            example: None,
        }
    }

    /// Takes the evidence of the lines in `span`. If that needs more text, it takes none and returns `None`.
    pub(super) fn see(&mut self, window: Window<'_>, span: Line, position: Position, size: ByteSize) -> Option<()> {
        let text = window.text;
        let first = Line::at(text, span.start);
        let is_new_record = position.offset + first.start as u64 >= self.joined_until;
        let joined = if is_new_record && self.has_line_feeds { Some(dump::joined(window, first, size)?) } else { None };
        let mut splits = false;
        for line in lines::all(span.of(text)) {
            splits |= self.see_line(line.of(span.of(text)));
        }
        if let Some((joined, _)) = joined
            && splits
        {
            self.see_record(text, first, joined);
            self.joined_until = position.offset + joined.next as u64;
        }
        if self.example.is_none() && self.matters() {
            self.example = Some(Example::of(text, span.start, position));
        }
        Some(())
    }

    /// Returns whether a backslash stands before a delimiter or the line's end.
    fn see_line(&mut self, line: &[u8]) -> bool {
        let delimiter = self.plain.delimiter.as_slice();
        let counts = &mut self.counts;
        let mut pairs = 0;
        let mut codes = 0;
        let mut splits = false;
        let mut has_quote = false;
        let mut is_basic = false;
        let text_before = counts.lone + counts.paths;
        let mut ends_path = false;
        let mut next = 0;
        while let Some(at) = line.get(next..).and_then(|rest| Some(next + memchr(b'\\', rest)?)) {
            next = at + 2;
            let head = &line[..at];
            let rest = &line[at + 1..];
            let starts_field = head.is_empty() || head.ends_with(delimiter);
            is_basic |= rest.first().is_some_and(|byte| [b'\\', delimiter[0]].contains(byte));
            match rest {
                // PostgreSQL writes bytes like this. Any other value that begins with a backslash looks like
                // `\\server`.
                [b'\\', b'x', ..] if starts_field => codes += 1,
                [b'\\', ..] if starts_field => counts.neutral += 1,
                [b'\\', ..] => {
                    pairs += 1;
                    codes += usize::from(ends_in_drive(head));
                }
                [byte, after @ ..] if Some(*byte) == self.plain.quote => {
                    let ends_field = after.is_empty() || after.starts_with(delimiter);
                    ends_path |= ends_field && counts.lone + counts.paths > text_before;
                    has_quote = true;
                }
                [b'N', after @ ..] if starts_field && (after.is_empty() || after.starts_with(delimiter)) => {
                    counts.nulls += 1;
                }
                _ if line == dump::END => counts.nulls += 1,
                [byte, ..] if *byte == b'"' => counts.loose_quotes += 1,
                [byte, ..] if *byte != delimiter[0] && dump::escaped(*byte).is_none() => counts.lone += 1,
                _ if is_in_path(head, rest, delimiter) => counts.paths += 1,
                [b'n' | b'r' | b't', ..] if !is_in_folder(head, delimiter) => codes += 1,
                [byte, ..] if *byte != delimiter[0] => counts.neutral += 1,
                _ => splits = true,
            }
        }
        if pairs + codes > 0 && memmem::find(line, b"{\"").is_some() {
            counts.neutral += 1;
        } else {
            counts.pairs += pairs;
            counts.codes += codes;
        }
        counts.basic += usize::from(is_basic || has_quote);
        if ends_path {
            // A writer that escapes quotes would have doubled the other backslashes of `"D:\exports\"`.
            counts.doubled_quotes += 1;
        } else if has_quote || (pairs + codes > 0 && self.plain.quote.is_some_and(|quote| line.contains(&quote))) {
            self.see_quotes(line, has_quote);
        }
        splits
    }

    /// Compares how a line's quotes read with each escape. It may be the middle of a quoted value.
    fn see_quotes(&mut self, line: &[u8], has_escaped_quote: bool) {
        let mut has_doubled = false;
        let mut rank = |dialect: &Dialect, continues: bool| {
            let mut has_bare = false;
            let split = dialect.split(line, 0, continues, |field| {
                let value = &line[field.start..field.end];
                has_bare |= ends_in_bare_quote(dialect, line, field);
                let is_doubled = field.has_escapes && !dialect.is_dump && !continues;
                has_doubled |= is_doubled && value.contains(&b'\\');
            });
            match self.width {
                _ if split.has_stray || has_bare => 0,
                Some(width) if split.fields > width => 0,
                Some(width) if split.fields < width && !split.is_open && !continues => 0,
                _ => 2 - u8::from(split.is_open),
            }
        };
        let mut ranks = (rank(&self.plain, false), rank(&self.dump, false));
        let mut is_middle = false;
        if ranks == (0, 0) {
            // The line may belong to a table of another width.
            let is_sound = |dialect: &Dialect| {
                let mut has_bare = false;
                let split = dialect.split(line, 0, false, |field| has_bare |= ends_in_bare_quote(dialect, line, field));
                u8::from(!split.has_stray && !has_bare)
            };
            ranks = (is_sound(&self.plain), is_sound(&self.dump));
            is_middle = ranks.0 == ranks.1;
        }
        if is_middle {
            // The middle of a value is rightly open, so only a stray quote counts against a reading.
            ranks = (rank(&self.plain, true).min(1), rank(&self.dump, true).min(1));
        }
        if !has_escaped_quote {
            self.counts.doubled_quotes += usize::from(has_doubled && ranks.0 == 2);
        } else if ranks.1 > ranks.0 {
            self.counts.escaped_quotes += 1;
        } else if ranks.0 > ranks.1 {
            self.counts.doubled_quotes += 1;
        } else if self.counts.escaped_quotes == 0 {
            self.counts.loose_quotes += 1;
        }
    }

    /// Compares the widths of a record in which a backslash stands before a delimiter or a line end.
    fn see_record(&mut self, text: &[u8], first: Line, joined: Line) {
        let split = |dialect: &Dialect, line: Line| dialect.split(line.of(text), 0, false, |_| {});
        let is_whole = |dialect: &Dialect, line: Line| Some(split(dialect, line).fields) == self.width;
        let record = joined.of(text);
        let is_plain = lines::all(record).all(|line| {
            let start = joined.start + line.start;
            let end = joined.start + line.end;
            is_whole(&self.plain, Line { start, end, next: end })
        });
        let is_dump = is_whole(&self.dump, joined) && !dump::ends_in_escape(record);
        let ends_crlf = first.of(text) == b"\\" && text[..first.start].ends_with(b"\r");
        let count = match (is_plain, is_dump) {
            _ if ends_crlf => &mut self.counts.joins,
            _ if split(&self.plain, first).is_open => &mut self.counts.codes,
            (false, true) => &mut self.counts.joins,
            (true, false) => &mut self.counts.lone,
            _ => &mut self.counts.codes,
        };
        *count += 1;
    }

    pub(super) fn escapes_quotes(&self) -> bool {
        self.counts.escaped_quotes > self.counts.doubled_quotes
    }

    /// Tells whether the file has no backslash that a dump would not have, apart from paths.
    pub(super) fn may_be_dump(&self) -> bool {
        let Counts { lone, joins, doubled_quotes, loose_quotes, .. } = self.counts;
        let are_quotes_escaped = self.escapes_quotes() || (doubled_quotes == 0 && (loose_quotes == 0 || joins > 0));
        self.has_line_feeds && lone == 0 && are_quotes_escaped
    }

    /// Tells whether any text other than `\N` would be decoded in a dump.
    pub(super) fn has_sequences(&self) -> bool {
        let Counts { paths, joins, codes, neutral, basic, .. } = self.counts;
        paths + joins + codes + neutral + basic > 0
    }

    /// Tells whether any record so far reads differently in two of the dialects that are still possible.
    pub(super) fn matters(&self) -> bool {
        let is_dump_possible = self.assumed == Escaping::Dump || (self.may_be_dump() && self.counts.paths == 0);
        self.counts.basic > 0
            || (is_dump_possible && (self.has_sequences() || self.counts.nulls + self.counts.lone > 0))
    }

    pub(super) fn is_conclusive(&self) -> bool {
        let Counts { escaped_quotes, doubled_quotes, .. } = self.counts;
        !self.may_be_dump() && escaped_quotes.abs_diff(doubled_quotes) >= LEAD_LINES
    }

    /// Returns how the file escapes, and whether that has been shown.
    pub(super) fn verdict(&self, is_quoted: bool) -> Result<(Escaping, bool)> {
        let Counts { lone, paths, nulls, joins, pairs, codes, doubled_quotes, .. } = self.counts;
        let is_as_dumps_are = self.plain.delimiter == b"\t" && !is_quoted;
        let is_bare_list = self.width == Some(1) && !is_quoted;
        let shows_dump = match self.known {
            Some(Escaping::Dump) => true,
            Some(Escaping::None) => joins > 0,
            // Writers of CSV take over `\N` and nothing else, so there a lone `\n` may be text.
            _ if nulls > 0 => is_as_dumps_are || codes == 0 || joins + pairs > 0 || self.escapes_quotes(),
            _ => joins > 0 || ((is_as_dumps_are || is_bare_list) && pairs > 0 && codes > 0),
        };
        if self.may_be_dump() && shows_dump {
            if paths == 0 {
                return Ok((Escaping::Dump, true));
            }
            if pairs + joins > 0 || self.known == Some(Escaping::Dump) {
                return Err(self.question());
            }
        }
        let is_text = lone + paths + doubled_quotes > 0;
        if self.escapes_quotes() || (self.known == Some(Escaping::Quotes) && !is_text) {
            return Ok((Escaping::Quotes, true));
        }
        if is_as_dumps_are && self.is_in_doubt() {
            return Err(self.question());
        }
        Ok((Escaping::None, is_text || self.known == Some(Escaping::None)))
    }

    /// Tells whether every backslash could be an escape, and nothing shows that any is.
    fn is_in_doubt(&self) -> bool {
        self.known.is_none()
            && self.may_be_dump()
            && self.counts.paths == 0
            && self.counts.pairs + self.counts.codes > 0
    }

    pub(super) fn question(&self) -> Error {
        let (meaning, key) = match self.escapes_quotes() && self.counts.nulls + self.counts.joins == 0 {
            true => (r#"they are escapes, so that \" is a quote and \\ is one backslash"#, r"'\'"),
            false => (r"they are a database's escapes, so that \n is a line end and \\ is one backslash", "\"dump\""),
        };
        let quote = char::from(self.plain.quote.unwrap_or(b'"'));
        let plain = if quote == '\'' { "\"'\"".to_owned() } else { format!("'{quote}'") };
        let plain = if self.plain.quote.is_some() { plain.as_str() } else { "\"\"" };
        question(
            self.example.as_ref(),
            &format!("its backslashes are text, or {meaning}"),
            &format!("format.escape = {plain} for the first, or format.escape = {key} for the second"),
        )
    }

    pub(super) fn notice(&self, dialect: &Dialect) -> Option<String> {
        let line = self.example.as_ref()?.line;
        match Escaping::of(dialect) {
            Escaping::Dump if self.known != Some(Escaping::Dump) => Some(format!(
                "The file was read as a database's dump, in which \\N is null and \\n is a line end, as line {line} \
                 suggests. Set format.escape to choose."
            )),
            Escaping::None if self.is_in_doubt() => Some(format!(
                "Backslashes were kept as text, as on line {line}. If the file is a database's dump, set \
                 format.escape = \"dump\"."
            )),
            _ => None,
        }
    }
}

/// Tells whether a field ends in a bare quote. Such a field is more likely the rest of a quoted one that was closed too
/// early.
fn ends_in_bare_quote(dialect: &Dialect, line: &[u8], field: Field) -> bool {
    !field.is_quoted && field.start < field.end && Some(line[field.end - 1]) == dialect.quote
}

/// Tells whether the backslash between `head` and `rest` follows the start of a Windows path: `C:`, or `\\server`.
fn is_in_path(head: &[u8], rest: &[u8], delimiter: &[u8]) -> bool {
    let is_small = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    // `Q:\nWhy` is more likely two lines.
    if matches!(rest, [b'n' | b'r' | b't', after, ..] if !is_small(after)) {
        return false;
    }
    if ends_in_drive(head) {
        return true;
    }
    let host = head.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte)).count();
    let before = head[..head.len() - host].strip_suffix(b"\\\\");
    let before = before.map(|before| before.strip_suffix(b"\"").unwrap_or(before));
    host > 1 && before.is_some_and(|before| before.is_empty() || before.ends_with(delimiter) || before.ends_with(b" "))
}

fn ends_in_drive(head: &[u8]) -> bool {
    let [before @ .., letter, b':'] = head else { return false };
    letter.is_ascii_alphabetic() && !before.last().is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'\\')
}

/// Tells whether all of a field before a backslash is `..`, `%TEMP%` or a domain such as `CORP`.
fn is_in_folder(head: &[u8], delimiter: &[u8]) -> bool {
    let length = head.iter().rev().take_while(|byte| byte.is_ascii_uppercase() || b".%".contains(byte)).count();
    let before = &head[..head.len() - length];
    length > 0 && (before.is_empty() || before.ends_with(delimiter))
}

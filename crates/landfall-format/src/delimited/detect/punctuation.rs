//! Chooses the delimiter, the quote and the escape: those under which the sample is most like a table.
//!
//! The quote and the escape are only a first guess, which `survey` checks against the whole file.

use memchr::{memchr, memmem};

use super::sample::{FOOTER_ROWS_MAX, Row, Sample, Source};
use crate::{
    delimited::dialect::{Dialect, ruled},
    layout::{is_amount, is_number, is_typed, top::TITLE_ROWS_MAX},
    text::lines,
};

/// The usual delimiters are in order of preference on a tie. The comma is last because values hold it most often.
pub(super) const USUAL: [u8; 6] = [b'\t', 0x01, 0x1F, b';', b'|', b','];
/// These delimiters are common within values, so they need every row to agree.
const UNUSUAL: [u8; 4] = [b'^', b'~', b' ', b':'];
/// Few values hold these characters, so many of them on each line are delimiters.
const RARE: [u8; 2] = [b'^', b'~'];
/// This many rows are searched for values that another delimiter would have split.
const ROWS_INSPECTED: usize = 24;
/// This much text is searched for a delimiter of three characters.
const LONGER_BYTES: usize = 2 << 10;

/// Returns the sample in its most likely dialect. `declared` is the delimiter that the file itself names.
pub(super) fn choose<'a>(source: Source<'a>, extension: &str, declared: Option<&[u8]>) -> Sample<'a> {
    if let Some(dialect) = source.settled {
        return Sample::read(source, dialect.clone());
    }
    let given = source.options.delimiter.as_deref().map(str::as_bytes).or(declared);
    if let Some(bar) = ruled::bar_of(source.text).filter(|bar| given.is_none_or(|given| given == *bar)) {
        let dialect = with_best_quoting(source, bar).dialect;
        return Sample::read(source, Dialect { is_ruled: true, ..dialect });
    }
    if let Some(delimiter) = given {
        return with_best_quoting(source, delimiter);
    }
    if let Some(delimiter) = longer_delimiter(source) {
        return with_best_quoting(source, delimiter);
    }
    let expected = match extension {
        "tsv" | "tab" => b'\t',
        "psv" => b'|',
        _ => b',',
    };
    let tried = |delimiters: &'static [u8]| {
        let present = delimiters.iter().filter(move |byte| is_free(source, **byte) && holds(source, **byte));
        present.map(move |byte| with_best_quoting(source, &[*byte]))
    };
    let mut candidates: Vec<Sample> = tried(&USUAL).filter(splits_rows).collect();
    if candidates.len() > 1 {
        let hinted = |sample: &Sample| expected != b',' && sample.dialect.delimiter == [expected];
        // Where no line is sound, nothing can outvote a stray quote, so the lines are judged as if they had no quotes.
        let score_of = |sample: &Sample| match sample.rows.iter().all(|row| row.split.is_open) {
            true => table_score(&with_best_escape(source, &sample.dialect.delimiter, None)),
            false => table_score(sample),
        };
        let scores = candidates.iter().map(|sample| score_of(sample) + if hinted(sample) { 0.2 } else { 0.0 });
        let best = scores.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
        candidates.swap(0, best.map_or(0, |(index, _)| index));
    }
    let usual = candidates.into_iter().next();
    // A usual delimiter that splits neither the first row nor any quoted value off may only be part of the values.
    let is_doubtful = |sample: &Sample| {
        sample.rows[0].split.fields == 1 && !sample.rows.iter().any(|row| sample.has_quoted_field(row))
    };
    let unusual = match &usual {
        Some(sample) if !is_doubtful(sample) && sample.count(|row| row.split.has_stray) == 0 => None,
        Some(sample) if !is_doubtful(sample) => tried(&UNUSUAL).find(begins_quoted),
        _ => tried(&UNUSUAL).find(|sample| begins_quoted(sample) || is_plainly_a_table(sample)),
    };
    let unusual = unusual.or_else(|| tried(&RARE).find(|sample| divides_more_than(sample, usual.as_ref())));
    let fallback = if is_free(source, expected) { expected } else { USUAL[1] };
    unusual.or(usual).unwrap_or_else(|| {
        let sample = with_best_quoting(source, &[fallback]);
        has_commas_in_values(&sample).then(|| single_column(source)).flatten().unwrap_or(sample)
    })
}

/// Tells whether a table of one column has values with commas but no quotes, and those are all prose or numbers.
fn has_commas_in_values(sample: &Sample) -> bool {
    let mut divided = sample.rows.iter().filter(|row| row.split.fields > 1).peekable();
    let is_value = |row: &Row| !sample.has_quoted_field(row) && !has_bare_delimiter(row.span.of(sample.text));
    sample.dialect.delimiter == b"," && divided.peek().is_some() && divided.all(is_value)
}

/// Reads the sample in a dialect that a feed remembers, unless the sample has single quotes or unescaped ones, which
/// the survey does not look for.
pub(super) fn recalled(source: Source<'_>, dialect: Dialect) -> Sample<'_> {
    let sample = Sample::read(source, dialect);
    let opens_single = |row: &Row| sample.values(row).any(|value| value.starts_with(b"'"));
    let is_in_doubt = sample.rows.iter().any(|row| row.split.is_open || row.split.has_stray)
        || (!sample.dialect.shown.quote && holds(source, b'\'') && sample.rows.iter().any(opens_single));
    if !is_in_doubt || sample.dialect.is_ruled {
        return sample;
    }
    let guess = with_best_quoting(source, &sample.dialect.delimiter);
    let Dialect { quote, escape, .. } = guess.dialect;
    let is_unusual = quote == Some(b'\'') || (quote.is_some() && escape.is_none());
    if is_unusual && soundness(&guess) >= soundness(&sample) { guess } else { sample }
}

/// Finds a delimiter such as `~|~`, if the marks in it seldom stand anywhere else.
fn longer_delimiter(source: Source<'_>) -> Option<&[u8]> {
    let top = &source.text[..source.text.len().min(LONGER_BYTES)];
    let is_delimiter = |three: &&[u8]| {
        let [left, middle, right] = **three else { return false };
        left == right
            && left != middle
            && b"~^|#@*!".contains(&left)
            && (USUAL.contains(&middle) || b"^~".contains(&middle))
    };
    let found = top.windows(3).find(is_delimiter).filter(|found| found.iter().all(|byte| is_free(source, *byte)))?;
    let count = |part: &[u8]| memmem::find_iter(top, part).count();
    let whole = count(found);
    let marks = count(&found[..1]);
    let middles = count(&found[1..2]);
    // A mark that also stands at the start of a line is a kind of quote.
    let opens_line =
        lines::all(top).any(|line| line.of(top).starts_with(&found[..1]) && !line.of(top).starts_with(found));
    let divided = lines::all(top).filter(|line| memmem::find(line.of(top), found).is_some()).count();
    let is_on_many_lines = 4 * divided >= lines::count_not_blank(top) as usize;
    let has_every_mark = marks == 2 * whole && middles == whole;
    let is_common = is_on_many_lines || has_every_mark;
    (2 * marks <= 5 * whole && middles < 2 * whole && is_common && !opens_line).then_some(found)
}

/// Reads the sample with a delimiter that it does not hold, so that each line is one value.
pub(super) fn single_column(source: Source<'_>) -> Option<Sample<'_>> {
    let absent = USUAL.into_iter().find(|byte| is_free(source, *byte) && !holds(source, *byte));
    absent.map(|byte| with_best_quoting(source, &[byte]))
}

fn holds(source: Source<'_>, byte: u8) -> bool {
    memchr(byte, source.text).is_some()
}

/// Tells whether the options have no other use for a character.
fn is_free(source: Source<'_>, byte: u8) -> bool {
    ![source.options.quote, source.options.escape].contains(&Some(Some(byte)))
}

fn splits_rows(sample: &Sample) -> bool {
    let splits = |row: &Row| row.split.fields > 1;
    // If one value of a list happens to hold the delimiter, the lines above it are still no title, and the rest no
    // footer.
    let is_below_title = |index: usize| {
        let header = &sample.rows[index];
        let below = &sample.rows[index + 1..];
        let has_records = below.first().is_some_and(splits);
        let is_alone = below.len() <= FOOTER_ROWS_MAX && sample.has_names(header);
        let has_title = !below.is_empty() || sample.value(&sample.rows[0], 0).contains(&b' ');
        header.follows_gap
            || is_alone && has_title
            || has_records && sample.has_names(header)
            || sample.has_usual_heading(header)
    };
    let heads_rows = |rows: &[Row]| {
        let is_as_wide = |row: &Row| row.split.fields == rows[0].split.fields;
        rows[0].follows_gap && sample.has_names(&rows[0]) && rows.iter().all(is_as_wide)
    };
    sample.width > 1
        || sample.rows.first().is_some_and(splits)
        || matches!(&sample.rows[..], [row] if row.split.is_open && sample.literal_values(row).len() > 2)
        || sample.rows.windows(3).take(TITLE_ROWS_MAX).any(heads_rows)
        || 2 * sample.count(splits) > sample.rows.len()
        || sample.focus(true).is_some_and(|focus| focus.header.is_some_and(is_below_title))
}

/// Scores how much the sample is like a table. The first row counts extra, since a header seldom holds a delimiter as
/// text.
fn table_score(sample: &Sample) -> f64 {
    let share = |count: usize| count as f64 / sample.rows.len() as f64;
    let fits = |row: &Row| sample.width > 1 && sample.fits(row);
    let evenness = 0.7 * share(sample.count(fits)) + 0.3 * share(sample.count(|row| row.split.fields > 1));
    let fields = sample.rows.iter().take(ROWS_INSPECTED).flat_map(|row| sample.fields(row));
    let unsplit =
        fields.clone().filter(|field| !field.is_quoted && looks_unsplit(&sample.text[field.start..field.end]));
    let clean = 1.0 - 0.6 * unsplit.count() as f64 / fields.count().max(1) as f64;
    let first_fits = sample.rows.first().is_some_and(fits);
    // These two only break ties.
    let has_typed = sample.rows.last().is_some_and(|row| sample.values(row).any(is_typed));
    let detail = 0.002 * sample.width.min(20) as f64 + if has_typed { 0.001 } else { 0.0 };
    evenness * clean + if first_fits { 0.2 } else { 0.0 } + detail
}

/// Tells whether a value shows the marks of a wrong delimiter. A comma in prose or in a number is not one.
fn looks_unsplit(value: &[u8]) -> bool {
    has_bare_delimiter(value) || value.ends_with(b"\"")
}

fn has_bare_delimiter(value: &[u8]) -> bool {
    let has_delimiter = value.iter().enumerate().any(|(at, byte)| match byte {
        b',' => value.get(at + 1) != Some(&b' '),
        _ => USUAL.contains(byte),
    });
    has_delimiter && !is_number(value)
}

/// Tells whether a row is several values that each stand in quotes.
fn is_quoted_throughout(sample: &Sample, row: &Row) -> bool {
    let fields = sample.fields(row);
    let is_sound = !row.split.has_stray && !row.split.is_open;
    let quoted = fields.iter().filter(|field| field.is_quoted).count();
    is_sound && quoted > 1 && fields.iter().all(|field| field.is_quoted || field.start == field.end)
}

/// Returns the rows from the first one that has several fields on.
fn table<'s>(sample: &'s Sample) -> &'s [Row] {
    &sample.rows[sample.rows.iter().take_while(|row| row.split.fields == 1).count()..]
}

/// Tells whether most rows of the table are as wide as its first, and it is not lost among other lines.
fn is_even(sample: &Sample) -> bool {
    let rows = table(sample);
    let even = rows.iter().filter(|row| row.split.fields == rows[0].split.fields).count();
    2 * even > rows.len() && 4 * even >= sample.rows.len()
}

/// Tells whether a table begins with several values in quotes, which no other delimiter could explain.
fn begins_quoted(sample: &Sample) -> bool {
    let is_all_quoted = || 4 * sample.count(|row| sample.has_quoted_field(row)) > 3 * sample.rows.len();
    table(sample).iter().take(2).any(|row| is_quoted_throughout(sample, row)) && (is_even(sample) || is_all_quoted())
}

/// Tells whether rows of `^` or `~`, which few values hold, are a table although they are few or have a title.
fn is_short_table(sample: &Sample) -> bool {
    let [first, below @ ..] = table(sample) else { return false };
    let is_shown = sample.has_names(first) || sample.has_quoted_field(first) || sample.values(first).any(is_typed);
    let is_at_top = below.len() + 1 == sample.rows.len();
    is_even(sample) && is_shown && (first.split.fields > 2 || is_at_top || !below.is_empty())
}

/// Tells whether a rare delimiter makes a table of uneven lines, in which the `usual` one stands only within numbers
/// and prose.
fn divides_more_than(rare: &Sample, usual: Option<&Sample>) -> bool {
    let is_divided = |row: &&Row| row.split.fields > 1;
    let rows = table(rare);
    let Some(last) = rows.iter().rposition(|row| is_divided(&row)) else { return false };
    let divided = rows.iter().filter(is_divided).count();
    let is_header = |row: &Row| (row.split.fields > 2 || row.follows_gap) && rare.has_names(row);
    let has_header = rows.iter().any(|row| is_header(row) && rare.has_usual_heading(row));
    let is_unbroken = has_header || 3 * divided > 2 * last;
    let is_table = has_header || 2 * divided >= rare.rows.len() && rows.iter().any(|row| row.split.fields > 2);
    let Some(usual) = usual else { return is_unbroken && is_table };

    let delimiter = usual.dialect.delimiter[0];
    let holds_delimiter = |value: &[u8]| {
        let is_bare = |pair: &[u8]| pair[0] == delimiter && pair[1] != b' ';
        !is_amount(value) && (value.windows(2).any(is_bare) || value.last() == Some(&delimiter))
    };
    let unsplit = rare.count(|row| {
        rare.fields(row).iter().any(|field| !field.is_quoted && holds_delimiter(&rare.text[field.start..field.end]))
    });
    let delimiters = |sample: &Sample| sample.rows.iter().map(|row| row.split.fields - 1).sum::<usize>();
    let has_own_header = usual.fits(&usual.rows[0]) && usual.width > 1 && rare.rows[0].split.fields == 1;
    is_unbroken && is_table && !has_own_header && 2 * unsplit < divided && delimiters(rare) > delimiters(usual)
}

/// Tells whether there is enough evidence for an unusual delimiter. Spaces and colons also occur in names and times.
fn is_plainly_a_table(sample: &Sample) -> bool {
    let [first, below @ ..] = sample.rows.as_slice() else { return false };
    if RARE.contains(&sample.dialect.delimiter[0]) && is_short_table(sample) {
        return true;
    }
    if sample.width < 2 || below.len() < 2 || first.split.fields < 2 {
        return false;
    }
    // Quotes that stand beside the delimiter in the header and nearly every row settle it, however uneven the rows.
    let mostly = |count: usize| 20 * count >= 19 * sample.rows.len();
    if sample.has_quoted_field(first) && mostly(sample.count(|row| sample.has_quoted_field(row))) {
        return true;
    }
    let even = sample.fits(first) && mostly(sample.count(|row| sample.fits(row)));
    let is_numeric =
        |column: &usize| below.iter().take(ROWS_INSPECTED).all(|row| is_number(sample.value(row, *column)));
    let numeric = || (0..sample.width.min(sample.fields(first).len())).filter(is_numeric).count();
    let has_letters = || first.span.of(sample.text).iter().any(u8::is_ascii_alphabetic);
    let starts_with_time = || sample.value(first, 0).last().is_some_and(u8::is_ascii_digit);
    even && match sample.dialect.delimiter[0] {
        b' ' => {
            let quoted = below.iter().all(|row| sample.has_quoted_field(row));
            quoted || numeric() >= if sample.width == 2 { 2 } else { sample.width.div_ceil(3) }
        }
        b':' => sample.width > 2 && numeric() > 0 && has_letters() && !starts_with_time(),
        _ => true,
    }
}

/// Reads the sample with double quotes that are doubled, unless another way reads it clearly better.
fn with_best_quoting<'a>(source: Source<'a>, delimiter: &[u8]) -> Sample<'a> {
    let is_usable = |byte: &u8| !delimiter.contains(byte);
    if let Some(quote) = source.options.quote {
        return with_best_escape(source, delimiter, quote.filter(is_usable));
    }
    let double = with_best_escape(source, delimiter, Some(b'"').filter(is_usable));
    let quoted_rows = |sample: &Sample| sample.count(|row| sample.has_quoted_field(row));
    let opens_single = |row: &Row| double.values(row).any(|value| value.starts_with(b"'"));
    if is_usable(&b'\'') && holds(source, b'\'') && double.rows.iter().any(opens_single) {
        let single = with_best_escape(source, delimiter, Some(b'\''));
        let has_quoted_header = match table(&single).first() {
            Some(row) => is_quoted_throughout(&single, row),
            None => single.rows.first().is_some_and(|row| single.has_quoted_field(row) && !row.split.has_stray),
        };
        // Two apostrophes on different lines can look like one quoted row, which does not show that the writer quotes.
        let is_common = has_quoted_header || 2 * quoted_rows(&single) > double.rows.len();
        let throughout = single.count(|row| is_quoted_throughout(&single, row));
        let is_habit = is_common && soundness(&single) >= soundness(&double)
            || throughout > 1 && 2 * throughout > single.rows.len();
        if quoted_rows(&single) > quoted_rows(&double) && (is_habit || soundness(&single) > soundness(&double)) {
            return single;
        }
    }
    // A file that quotes nothing can still have values such as `"Big" Jim`.
    if double.count(|row| row.split.is_open && row.split.has_stray) >= 2 && quoted_rows(&double) == 0 {
        return with_best_escape(source, delimiter, None);
    }
    double
}

fn with_best_escape<'a>(source: Source<'a>, delimiter: &[u8], quote: Option<u8>) -> Sample<'a> {
    let trim = source.options.trim;
    let read = |escape: Option<u8>| {
        let is_dump = source.options.is_dump && escape.is_some();
        Sample::read(source, Dialect { is_dump, ..Dialect::new(delimiter, quote, escape, trim) })
    };
    if let Some(escape) = source.options.escape {
        return read(escape.filter(|byte| !delimiter.contains(byte)));
    }
    let mut best = read(quote);
    let quote = match quote {
        Some(quote) if soundness(&best) < 1.0 => quote,
        _ => return best,
    };
    let pair = |first: u8| memmem::find(source.text, &[first, quote]).is_some();
    // Having no escape explains any one damaged row, so it must explain more than one.
    let others = [(Some(b'\\'), pair(b'\\') && !delimiter.contains(&b'\\'), 0.0), (None, pair(quote), 1.0)];
    for (escape, _, margin_rows) in others.into_iter().filter(|(_, is_possible, _)| *is_possible) {
        let other = read(escape);
        if soundness(&other) > soundness(&best) + margin_rows / other.rows.len().max(1) as f64 {
            best = other;
        }
    }
    best
}

/// Returns the share of rows that are whole and of the usual width. A stray quote takes a little off.
fn soundness(sample: &Sample) -> f64 {
    let strays = sample.count(|row| sample.fits(row) && row.split.has_stray);
    (sample.count(|row| sample.fits(row)) as f64 - 0.1 * strays as f64) / sample.rows.len().max(1) as f64
}

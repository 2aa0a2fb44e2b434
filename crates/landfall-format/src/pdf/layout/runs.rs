//! Finds where unruled tables start and end among the lines of a zone.

use std::ops::Range;

use hayro_interpret::kurbo::Rect;

use super::{
    Expected,
    lines::{Line, Phrase, union},
    rules::{Rules, between},
    table::place_under,
    text::{is_amount, is_caption, is_figure, is_list_mark, is_page_number, is_prose, runs_on},
    unruled::Columns,
};

/// At most this many lines of a single phrase, such as subheadings and wrapped text, may stand between two rows.
const LONE_LINES_MAX: usize = 6;
/// Two rows are at most this far apart, as a multiple of the font's size.
const ROW_GAP_MAX: f64 = 3.2;
/// This many rows on each side of a gap are compared.
const SAMPLE_ROWS: usize = 5;

/// An item of a list, or a caption, also has a gap in it.
fn is_row(line: &Line<'_>) -> bool {
    match line.phrases.as_slice() {
        [] | [_] => false,
        [mark, text] if is_list_mark(&mark.text) && is_prose(&text.text) => false,
        _ => !has_caption(line),
    }
}

/// Tells whether a line is a title, a note or a running head, and not a row that happens to start like one.
fn has_caption(line: &Line<'_>) -> bool {
    let Some((first, others)) = line.phrases.split_first() else { return false };
    let is_value = |phrase: &Phrase<'_>| is_figure(&phrase.text);
    let has_values = match others {
        [only] => is_value(only) && !first.text.contains(':'),
        _ => {
            others.iter().skip(1).any(is_value)
                || (others.len() > 1 && others.iter().all(|it| it.text.split(' ').count() < 3))
        }
    };
    (is_caption(&first.text) && !has_values)
        || (others.len() < 3 && line.phrases.iter().any(|it| is_page_number(&it.text)))
}

/// Returns the space between two lines, in multiples of the font's size.
fn gap(above: &Line<'_>, line: &Line<'_>) -> f64 {
    (line.bounds.y0 - above.bounds.y1) / above.size.min(line.size)
}

/// Returns the lines that may be a table whose first row is `lines[start]`. Those from `floor` on may be its headings.
pub(super) fn candidate(
    lines: &[Line<'_>],
    floor: usize,
    start: usize,
    rules: &Rules,
    expected: &Expected<'_>,
) -> Option<Range<usize>> {
    let is_announced = (expected.is_heading)(&lines[start]);
    if !is_row(&lines[start]) && !is_announced {
        return None;
    }
    let end = start + row_count(&lines[start..], expected);
    Some(with_lone_lines(lines, if is_announced { start } else { floor }, start..end, rules))
}

/// Returns how many of `lines` there are up to the last row of the table that starts with the first.
fn row_count(lines: &[Line<'_>], expected: &Expected<'_>) -> usize {
    let first = &lines[0];
    let mut end = 1;
    let mut bounds = lines[0].bounds;
    for (index, line) in lines.iter().enumerate().skip(1) {
        let above = &lines[index - 1];
        let last_row = &lines[end - 1];
        let is_paragraph = !is_row(line)
            && line.bounds.width() > 0.75 * bounds.width()
            && line.bounds.x0 < bounds.x0 + 0.15 * bounds.width()
            && is_prose(&line.text())
            && covered(first, line.bounds) != 1
            && covered(last_row, line.bounds) != 1;
        let is_title = line.phrases.len() == 1 && line.size > 1.25 * first.size.max(last_row.size);
        let is_far = gap(above, line) > ROW_GAP_MAX || index - end > LONE_LINES_MAX;
        if is_far || is_paragraph || is_title || has_caption(line) || (expected.is_heading)(line) {
            break;
        }
        // A number before long text is an item of a list, unless the first row has its columns.
        let is_numbered = match (&first.phrases[..], &line.phrases[..]) {
            ([_, heading], [_, text]) => (heading.bounds.x0 - text.bounds.x0).abs() < 1.0,
            _ => false,
        };
        let is_centred_beside = gap(above, line) < -0.2 && covered(above, line.bounds) == 0;
        if is_row(line) && parts_tables(lines, end, index) {
            break;
        } else if is_row(line) || is_numbered || is_centred_beside {
            end = index + 1;
            bounds = bounds.union(line.bounds);
        }
    }
    end
}

/// Returns how many of a line's phrases stand above or below `bounds`.
fn covered(line: &Line<'_>, bounds: Rect) -> usize {
    line.phrases.iter().filter(|phrase| phrase.bounds.x0 < bounds.x1 && bounds.x0 < phrase.bounds.x1).count()
}

/// A heading over some of the columns stands on a line by itself, and so does the end of a cell that wrapped.
fn with_lone_lines(
    lines: &[Line<'_>],
    floor: usize,
    Range { start, end }: Range<usize>,
    rules: &Rules,
) -> Range<usize> {
    let rows = &lines[start..end];
    let columns = Columns::of(rows);
    let bounds = union(rows.iter().map(|line| line.bounds));
    let under = |line: &Line<'_>| columns.under(line.bounds.x0, line.bounds.x1);
    let is_inside = |line: &Line<'_>| {
        line.bounds.x0 > bounds.x0 - line.size
            && line.bounds.x1 < bounds.x1 + 2.0 * line.size
            && !has_caption(line)
            && line.phrases.len() == 1
    };
    let rules_above =
        |index: usize| between(&rules.across, lines[index - 1].bounds.center().y, lines[index].bounds.center().y);
    let is_ruled_off = |index: usize| {
        rules_above(index).iter().any(|rule| rule.to.min(bounds.x1) - rule.from.max(bounds.x0) > 0.9 * bounds.width())
    };
    let gap_max = (widest_gap(&rows[..rows.len().min(SAMPLE_ROWS)]) + 0.5).min(1.2);
    let is_heading = |&index: &usize| {
        let line = &lines[index];
        let text = lines[index].text();
        let is_centred = (line.bounds.center().x - bounds.center().x).abs() < 2.0 * line.size;
        let is_title = is_centred && rules_above(index + 1).is_empty() && text.split(' ').count() > 2;
        let is_sentence = is_prose(&text) && text.ends_with(['.', ':']);
        is_inside(line)
            && under(line).0 > 0
            && gap(line, &lines[index + 1]) < gap_max
            && line.size < 1.15 * lines[start].size
            && !(is_title || is_sentence || is_ruled_off(index + 1))
    };
    let is_tail = |&index: &usize| {
        let line = &lines[index];
        let (first, last) = under(&lines[index]);
        is_inside(line)
            && first == last
            && gap(&lines[index - 1], line) < 0.45
            && !is_ruled_off(index)
            && (first > 0 || runs_on(&line.text()))
            && line.size > 0.9 * lines[end - 1].size
    };
    let above = (floor..start).rev().take(3).take_while(is_heading).count();
    start - above..end + (end..lines.len()).take(LONE_LINES_MAX).take_while(is_tail).count()
}

fn widest_gap(lines: &[Line<'_>]) -> f64 {
    lines.windows(2).map(|pair| gap(&pair[0], &pair[1])).fold(0.0, f64::max)
}

/// Tells whether the row `lines[next]` starts another table than that of the rows before `end`.
fn parts_tables(lines: &[Line<'_>], end: usize, next: usize) -> bool {
    let above = &lines[end.saturating_sub(SAMPLE_ROWS)..end];
    let below = &lines[next..lines.len().min(next + 3)];
    // A first row has only those below it to be compared with.
    let usual = if end > 1 { widest_gap(above) } else { widest_gap(below).min(ROW_GAP_MAX) };
    let widest = widest_gap(&lines[end - 1..=next]);
    if widest > 1.2 && widest > 1.15 * usual && !line_up(&lines[..end], &lines[next..]) {
        return true;
    }
    // The head of a report has a few long phrases that take no notice of the columns below.
    let head = &lines[0];
    let row = &lines[next];
    let is_sparse = next <= SAMPLE_ROWS && lines[..next].iter().all(|line| 2 * line.phrases.len() <= row.phrases.len());
    let is_flush = head.bounds.x0 < row.phrases[0].bounds.x1 && covered(row, head.phrases[0].bounds) > 1;
    if is_sparse && is_flush && (widest > 1.0 || next > 2) {
        return true;
    }
    let follows_text = next > end && !runs_on(&lines[next - 1].text()) && gap(&lines[next - 1], &lines[next]) > 0.4;
    let is_set_off = if end > 1 { widest > usual + 0.3 || follows_text } else { widest > 1.2 && widest > usual + 0.5 };
    is_set_off && is_heading_line(&lines[end - 1], below)
}

/// Tells whether the first of `lines` stands out as headings, both from the row above it and from those that follow.
fn is_heading_line(above: &Line<'_>, lines: &[Line<'_>]) -> bool {
    let line = &lines[0];
    let others = &lines[1..];
    let stands_out =
        |holds: fn(&Line<'_>) -> bool| holds(line) && !holds(above) && others.iter().any(|it| is_row(it) && !holds(it));
    let has_no_amounts = |line: &Line<'_>| !line.phrases.iter().any(|phrase| is_amount(&phrase.text));
    let is_bold = |line: &Line<'_>| line.phrases.iter().all(Phrase::is_bold);
    let has_only_words =
        |line: &Line<'_>| !line.phrases.iter().any(|it| it.text.contains(char::is_numeric) || is_prose(&it.text));
    others.iter().all(|other| other.phrases.len() <= line.phrases.len())
        && has_no_amounts(line)
        && (stands_out(is_bold) || (stands_out(has_only_words) && above.phrases.len() <= 2 * line.phrases.len()))
}

/// Tells whether the rows on the two sides of a gap have the same columns.
fn line_up(above: &[Line<'_>], below: &[Line<'_>]) -> bool {
    fn fullest<'a, 'b: 'a>(lines: impl Iterator<Item = &'a Line<'b>>) -> Vec<(f64, f64)> {
        let line = lines.filter(|line| is_row(line)).take(SAMPLE_ROWS).max_by_key(|line| line.phrases.len());
        line.into_iter()
            .flat_map(|line| &line.phrases)
            .map(|it| (it.bounds.x0 - it.bounds.height(), it.bounds.x1 + it.bounds.height()))
            .collect()
    }
    let near = below.chunk_by(|a, b| gap(a, b) < ROW_GAP_MAX && !has_caption(b)).next().unwrap_or_default();
    let above = fullest(above.iter().rev());
    let below = fullest(near.iter());
    let (fewer, more) = if above.len() < below.len() { (&above, &below) } else { (&below, &above) };
    place_under(fewer.iter().copied(), more).is_some() || (fewer.len() == more.len() && fewer.len() > 3)
}

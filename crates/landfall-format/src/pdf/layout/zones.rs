//! Divides a page that is set in columns, so that the lines of one are not read on into the next.

use std::ops::Range;

use super::{
    lines::{Line, Phrase, lines, union},
    text::{is_prose, runs_on},
};

/// This many lines of prose make a column.
const PROSE_LINES_MIN: usize = 5;
/// This many positions across the middle of the page are tried.
const STEPS: u32 = 60;
const DEPTH_MAX: usize = 6;

/// Returns the lines of each zone, in reading order.
pub(super) fn zones(all: Vec<Line<'_>>) -> Vec<Vec<Line<'_>>> {
    divide(all, DEPTH_MAX)
}

fn divide(mut all: Vec<Line<'_>>, depth: usize) -> Vec<Vec<Line<'_>>> {
    if depth == 0 {
        return vec![all];
    }
    let Some((place, range)) = best_gutter(&all) else { return vec![all] };
    let below = all.split_off(range.end);
    let beside = all.split_off(range.start);
    let (left, right): (Vec<_>, Vec<_>) =
        beside.iter().flat_map(|line| line.snippets.iter().copied()).partition(|snippet| snippet.bounds.x0 < place);
    [all, lines(left), lines(right), below].into_iter().flat_map(|zone| divide(zone, depth - 1)).collect()
}

/// Returns the place that has the most prose beside it, and the lines that it parts.
fn best_gutter(lines: &[Line<'_>]) -> Option<(f64, Range<usize>)> {
    let bounds = union(lines.iter().map(|line| line.bounds));
    let mut best = (0, None);
    for step in 0..=STEPS {
        let place = bounds.x0 + bounds.width() * (0.28 + 0.44 * f64::from(step) / f64::from(STEPS));
        let is_clear = |line: &Line<'_>| !line.phrases.iter().any(|it| it.bounds.x0 < place && place < it.bounds.x1);
        let mut start = 0;
        for run in lines.chunk_by(|a, b| is_clear(a) && is_clear(b)) {
            if let Some((prose, range)) = columns_in(run, place).filter(|(prose, _)| *prose > best.0) {
                best = (prose, Some((place, start + range.start..start + range.end)));
            }
            start += run.len();
        }
    }
    best.1
}

/// Returns how many lines of prose stand beside `place`, and which lines are in columns, if these are columns of the
/// page.
fn columns_in(run: &[Line<'_>], place: f64) -> Option<(usize, Range<usize>)> {
    if run.len() < PROSE_LINES_MIN {
        return None;
    }
    let sides = run.iter().map(|line| line.phrases.split_at(line.phrases.partition_point(|it| it.bounds.x0 < place)));
    let (left, right): (Vec<_>, Vec<_>) = sides.unzip();
    let left_prose = prose_lines(&left);
    let right_prose = prose_lines(&right);
    let count = left_prose.len() + right_prose.len();
    let (prose, side, other_prose, other) = if left_prose.len() >= right_prose.len() {
        (left_prose, left, right_prose, right)
    } else {
        (right_prose, right, left_prose, left)
    };
    // A table across the whole page may follow at once, with a gutter in the same place.
    let start = side[..*prose.first()?].iter().rposition(|phrases| phrases.len() > 1).map_or(0, |last| last + 1);
    let end = (*prose.last()?..run.len()).find(|&index| side[index].len() > 1).unwrap_or(run.len());
    // Prose beside mere labels is a table's column of descriptions.
    let rows = other[start..end].iter().filter(|phrases| phrases.len() > 1).count();
    (!other_prose.is_empty() || rows > 2).then_some((count, start..end))
}

/// Returns which lines of one side are running text: they fill its width, and many start in the middle of a sentence.
fn prose_lines(side: &[&[Phrase<'_>]]) -> Vec<usize> {
    let lone = || {
        side.iter()
            .enumerate()
            .filter(|(_, it)| it.len() == 1 && is_prose(&it[0].text))
            .map(|(index, it)| (index, &it[0]))
    };
    let width = lone().map(|(_, phrase)| phrase.bounds.width()).fold(0.0, f64::max);
    let full: Vec<_> = lone().filter(|(_, phrase)| phrase.bounds.width() > 0.8 * width).collect();
    let is_running =
        full.len() >= PROSE_LINES_MIN && 2 * full.iter().filter(|it| runs_on(&it.1.text)).count() > full.len();
    if is_running { full.into_iter().map(|(index, _)| index).collect() } else { Vec::new() }
}

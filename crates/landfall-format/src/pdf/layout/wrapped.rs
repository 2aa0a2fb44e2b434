//! Joins the lines of cells that wrapped, where no rules say which lines make a row.

use super::{
    table::{Cell, Row, filled, row_bounds},
    text::{is_figure, runs_on},
};

/// Lines that are closer than this share of the distance between rows are in one row.
pub(super) const TIGHT: f64 = 0.92;

/// The spacing and capitalisation that the lines of a table show.
struct TableStyle {
    /// This is the distance from a row's last line to the next row.
    pitch: f64,
    widths: Vec<f64>,
    /// This tells for each column whether its values start with a capital, so that a small letter means more of the
    /// same value.
    has_capitals: Vec<bool>,
}

/// Takes a row for each line. Two figures are never joined.
pub(super) fn join(lines: Vec<Row>) -> Vec<Row> {
    let style = TableStyle::of(&lines);
    // The lines are taken from the bottom up, since a line may lead into another that leads into the row.
    let mut leads_in = vec![false; lines.len()];
    for (index, pair) in lines.windows(2).enumerate().rev() {
        leads_in[index] = (holds_values(&pair[1]) || leads_in[index + 1]) && style.leads_in(&pair[0], &pair[1]);
    }
    // Lines that are evenly spaced between two rows go with the lower only if the first of them stands apart.
    let mut rows: Vec<Row> = Vec::new();
    let mut is_open = false;
    for (index, line) in lines.iter().enumerate() {
        let starts = |row: &[Cell]| {
            let above = &lines[index - 1];
            (leads_in[index] && style.stands_apart(above, line, &lines[index + 1]))
                || !style.continues(row, above, line)
        };
        match rows.last_mut().filter(|row| is_open || !starts(row)) {
            Some(row) => append(row, line.clone()),
            None => {
                rows.push(line.clone());
                is_open = true;
            }
        }
        is_open &= leads_in[index];
    }
    rows
}

pub(super) fn append(row: &mut Row, line: Row) {
    row.iter_mut().zip(line).for_each(|(cell, more)| cell.append(more));
}

fn is_record(line: &[Cell]) -> bool {
    !line[0].is_empty() && filled(line).count() > 1
}

/// Tells whether a line is the one in its row that has the values, and not just a piece of some long text.
fn holds_values(line: &[Cell]) -> bool {
    let starts = filled(line).filter(|cell| !runs_on(&cell.text)).count();
    filled(line).any(|cell| is_figure(&cell.text))
        || (filled(line).count() > 1 && starts > 0)
        || (filled(line).count() > 2 && is_record(line))
}

pub(super) fn pitch(above: &[Cell], line: &[Cell]) -> f64 {
    row_bounds(line).y1 - row_bounds(above).y1
}

impl TableStyle {
    fn of(lines: &[Row]) -> Self {
        // However the cells are aligned, two rows part at the widest step between their values.
        let anchors: Vec<usize> = (0..lines.len()).filter(|&index| holds_values(&lines[index])).collect();
        let widest =
            |pair: &[usize]| lines[pair[0]..=pair[1]].windows(2).map(|it| pitch(&it[0], &it[1])).fold(0.0, f64::max);
        let mut pitches: Vec<f64> = anchors.windows(2).map(widest).collect();
        pitches.sort_by(f64::total_cmp);
        let columns = 0..lines.first().map_or(0, Vec::len);
        let width = |column: usize| lines.iter().map(|line| line[column].bounds.width()).fold(0.0, f64::max);
        let has_capitals = |column: usize| {
            let values = || lines.iter().filter(|line| !line[column].is_empty());
            4 * values().filter(|line| runs_on(&line[column].text)).count() <= 3 * values().count()
        };
        Self {
            pitch: pitches.get(pitches.len() / 2).copied().unwrap_or(0.0),
            widths: columns.clone().map(width).collect(),
            has_capitals: columns.map(has_capitals).collect(),
        }
    }

    /// Tells whether `line` may be the start of cells that end in `next`, as when a row's values are centred or at its
    /// foot.
    fn leads_in(&self, line: &[Cell], next: &[Cell]) -> bool {
        let pitch = pitch(line, next);
        let height = row_bounds(line).height();
        let goes_on = |column: usize| {
            self.has_capitals[column] && runs_on(&next[column].text) && self.is_full(column, line, next)
        };
        let wraps = |column: usize| {
            line[column].is_empty()
                || pitch < 0.75 * height
                || (!next[column].is_empty()
                    && line[column].is_bold == next[column].is_bold
                    && (pitch < TIGHT * self.pitch || goes_on(column)))
        };
        !holds_values(line) && pitch < 1.7 * height && (0..line.len()).all(wraps)
    }

    /// Tells whether `line` is further from the line above than from the next, or else starts a sentence.
    fn stands_apart(&self, above: &[Cell], line: &[Cell], next: &[Cell]) -> bool {
        let before = pitch(above, line);
        let after = pitch(line, next);
        let is_level = before > TIGHT * self.pitch;
        is_level && (after < TIGHT * before || !filled(line).any(|cell| runs_on(&cell.text)))
    }

    /// `above` is the last line of `row`.
    fn continues(&self, row: &[Cell], above: &[Cell], line: &[Cell]) -> bool {
        let has_two_figures = row.iter().zip(line).any(|(a, b)| is_figure(&a.text) && is_figure(&b.text));
        let pitch = pitch(above, line);
        let height = row_bounds(line).height();
        if has_two_figures || pitch > 1.7 * height {
            return false;
        }
        // Values are often centred beside a cell of two lines.
        if pitch < 0.75 * height {
            return true;
        }
        let is_tight = pitch < if holds_values(line) { 0.85 } else { TIGHT } * self.pitch;
        let goes_on = |column: usize| self.has_capitals[column] && runs_on(&line[column].text);
        let wraps = |column: usize| {
            line[column].is_empty()
                || (!row[column].is_empty() && (is_tight || goes_on(column) || self.is_full(column, above, line)))
        };
        match (line[0].is_empty(), is_record(line), filled(&row[1..]).count() > 0) {
            (true, _, true) => filled(line).all(|cell| cell.reach == 0) && (1..line.len()).all(wraps),
            (true, _, false) => filled(line).all(|cell| cell.reach == 0),
            (false, true, true) => {
                (goes_on(0) || is_tight) && !line.iter().any(|it| is_figure(&it.text)) && (0..line.len()).all(wraps)
            }
            (false, ..) => {
                !row[0].is_empty()
                    && (goes_on(0)
                        || (is_tight && row[0].is_bold == line[0].is_bold)
                        || row[0].text.ends_with([',', '-', '/']))
            }
        }
    }

    /// Tells whether the first word of a cell would not have fitted at the end of the one above.
    fn is_full(&self, column: usize, above: &[Cell], line: &[Cell]) -> bool {
        let above = &above[column];
        let cell = &line[column];
        let word = cell.text.find(' ').map_or(1.0, |end| end as f64 / cell.text.len() as f64) * cell.bounds.width();
        above.text.contains(' ') && !is_figure(&cell.text) && above.bounds.width() + word > 0.95 * self.widths[column]
    }
}

/// Tells whether lines that lie between the same two rules are rows of their own: they hold figures one under another.
/// In a table that `is_open`, with rules around its body and none within, one such column is enough, and so is padding.
pub(super) fn are_stacked(lines: &[Row], is_open: bool) -> bool {
    let count = |column: usize, holds: fn(&str) -> bool| lines.iter().filter(|line| holds(&line[column].text)).count();
    let mut used = (0..lines.first().map_or(0, Vec::len)).filter(|&column| count(column, |text| !text.is_empty()) > 0);
    let labels = used.next().map_or(0, |first| count(first, |text| !text.is_empty()));
    let figures: Vec<usize> =
        used.map(|column| count(column, |text| is_figure(text) && !text.starts_with('('))).collect();
    let stacks = |height: usize| figures.iter().filter(|&&count| count >= height).count();
    let is_value = |cell: &Cell| is_figure(&cell.text) && !cell.text.starts_with('(');
    let records = lines.iter().filter(|line| 2 * filled(line).count() > line.len() && line.iter().any(is_value));
    let is_padded = |above: &Row, line: &Row| pitch(above, line) > 1.35 * row_bounds(line).height();
    let padded = lines.chunk_by(|a, b| !is_padded(a, b)).filter(|row| row.iter().any(|line| holds_values(line)));
    (is_open && (records.count() > 2 || padded.count() > 1))
        || (labels >= 2 && 2 * stacks(2) > figures.len())
        || (labels >= 3 && stacks(3) > 0 && 3 * stacks(3) >= figures.len())
}

//! Reads lines whose columns are held together by spacing, with no more than level rules between some of them.

use super::{
    gutters::gutters,
    headings,
    lines::{Line, Phrase, Snippet, union},
    ruled,
    rules::{Rules, between},
    table::{CELLS_MAX, Cell, Row, Table, filled},
    text::{is_figure, runs_on},
    wrapped,
};

/// The gutters between a table's columns.
pub(super) struct Columns(Vec<(f64, f64)>);

impl Columns {
    pub(super) fn of(lines: &[Line<'_>]) -> Self {
        Self(gutters(&lines.iter().collect::<Vec<_>>()))
    }

    pub(super) fn count(&self) -> usize {
        self.0.len() + 1
    }

    /// Returns the first and last column that a span reaches into. One that lies within a gutter goes to the nearer.
    pub(super) fn under(&self, left: f64, right: f64) -> (usize, usize) {
        let first = self.0.partition_point(|gutter| gutter.0 - 1.0 <= left);
        let last = self.0.partition_point(|gutter| gutter.1 + 1.0 < right);
        let nearer = self.0.partition_point(|gutter| gutter.0 + gutter.1 < left + right);
        if first <= last { (first, last) } else { (nearer, nearer) }
    }

    /// Tells whether two neighbours in a phrase only happen to stand close, with a gutter between them.
    fn part(&self, left: &Snippet, right: &Snippet) -> bool {
        let start = left.bounds.x1;
        let end = right.bounds.x0;
        let is_wide = end - start > 0.4 * left.size
            && !(left.is_spaced && end - start < 0.65 * left.size && !is_figure(&right.text));
        let is_likely = is_wide || (is_figure(&right.text) && is_figure(&left.text));
        is_likely && self.0.iter().any(|gutter| gutter.0 - 1.0 < end && start < gutter.1 + 1.0)
    }

    /// Finds a gutter that only parts a heading from its values, as when one is centred and the others are not.
    fn below_a_heading(&self, (headings, body): (&[Row], &[Row])) -> Option<usize> {
        let used = |rows: &[Row], column: usize| rows.iter().any(|row| !row[column].is_empty());
        let kinds: Vec<_> = (0..self.count()).map(|column| (used(headings, column), used(body, column))).collect();
        let bare_heading = (true, false);
        let bare_values = (false, true);
        let parts = |&gutter: &usize| {
            let sides = [kinds[gutter], kinds[gutter + 1]];
            sides.contains(&bare_heading) && sides.contains(&bare_values)
        };
        (0..self.0.len()).find(parts)
    }

    fn row(&self, line: &Line<'_>) -> Row {
        let mut row = vec![Cell::default(); self.count()];
        let place = |phrase: &Phrase<'_>| self.under(phrase.bounds.x0, phrase.bounds.x1);
        for (index, phrase) in line.phrases.iter().enumerate() {
            let (mut first, mut last) = place(phrase);
            // A long value leans into a neighbour's column, on whichever side that is taken.
            while first < last && !row[first].is_empty() {
                first += 1;
            }
            if let Some(next) = line.phrases.get(index + 1) {
                last = last.min(place(next).0.saturating_sub(1)).max(first);
            }
            row[first].append(Cell { reach: last - first, ..Cell::of(phrase) });
        }
        row
    }
}

/// With `starts_with_headings`, the first line is known to hold headings.
pub(super) fn read(lines: &[Line<'_>], rules: &Rules, starts_with_headings: bool) -> Option<Table> {
    let mut columns = Columns::of(lines);
    if lines.is_empty() || lines.len() * columns.count() > CELLS_MAX {
        return None;
    }
    let bounds = union(lines.iter().map(|line| line.bounds));
    let is_ruled_off = |pair: &[Line<'_>]| {
        let rules = between(&rules.across, pair[0].bounds.center().y, pair[1].bounds.center().y).iter();
        let covered = rules.map(|rule| (rule.to.min(bounds.x1) - rule.from.max(bounds.x0)).max(0.0));
        covered.sum::<f64>() > 0.85 * bounds.width()
    };
    let ruled_off: Vec<bool> = [false].into_iter().chain(lines.windows(2).map(is_ruled_off)).collect();
    let rows_under = |columns: &Columns| {
        let row = |line: &Line<'_>| {
            let mut line = line.clone();
            line.cut(|left, right| columns.part(left, right));
            columns.row(&line)
        };
        lines.iter().map(row).collect::<Vec<_>>()
    };
    let mut rows = rows_under(&columns);
    let mut heading_lines = headings::line_count(&rows, &ruled_off);
    if starts_with_headings {
        let wraps = |line: &&Row| line[0].is_empty() && filled(line).all(|cell| cell.is_bold || runs_on(&cell.text));
        heading_lines = 1 + rows.iter().take(heading_lines).skip(1).take_while(wraps).count();
    }
    while let Some(gutter) = columns.below_a_heading(rows.split_at(heading_lines)) {
        columns.0.remove(gutter);
        rows = rows_under(&columns);
    }
    let body = rows.split_off(heading_lines);
    let spans = spans(&rows, &body, &columns, (bounds.x0, bounds.x1));
    let mut rows = headings::stack(rows, &spans, rules);
    rows.extend(body_rows(body, &ruled_off[heading_lines..]));
    Some(Table { rows, columns: spans, bounds })
}

/// Returns how far the text of each column runs.
fn spans(headings: &[Row], body: &[Row], columns: &Columns, (left, right): (f64, f64)) -> Vec<(f64, f64)> {
    let span = |column: usize| {
        let cells = body
            .iter()
            .chain(headings.last())
            .map(|row| &row[column])
            .filter(|cell| !cell.is_empty() && cell.reach == 0);
        let around = (
            column.checked_sub(1).map_or(left, |before| columns.0[before].1),
            columns.0.get(column).map_or(right, |gutter| gutter.0),
        );
        cells.map(|cell| (cell.bounds.x0, cell.bounds.x1)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or(around)
    };
    (0..columns.count()).map(span).collect()
}

/// If rules part most of the rows, they part them all.
fn body_rows(lines: Vec<Row>, ruled_off: &[bool]) -> Vec<Row> {
    let mut bands: Vec<Vec<Row>> = Vec::new();
    for (line, &is_ruled_off) in lines.into_iter().zip(ruled_off) {
        match bands.last_mut() {
            Some(band) if !is_ruled_off => band.push(line),
            _ => bands.push(vec![line]),
        }
    }
    let joined: Vec<Vec<Row>> = bands.iter().cloned().map(wrapped::join).collect();
    let records = joined.iter().flatten().filter(|row| 2 * filled(row).count() > row.len()).count();
    if bands.len() <= 2 || 3 * bands.len() < 2 * records {
        return joined.concat();
    }
    // Where every other row is shaded, nothing parts a plain first or last row from the lines next to it.
    let last = bands.len() - 1;
    let are_rows = |index: usize, rows: &[Row]| {
        (index == 0 || index == last) && rows.iter().filter(|row| filled(row).count() == row.len()).count() > 1
    };
    let parted = bands.into_iter().zip(joined).enumerate().flat_map(|(index, (band, rows))| {
        if are_rows(index, &rows) { rows.into_iter().map(|row| vec![row]).collect() } else { vec![band] }
    });
    ruled::rows(parted.collect())
}

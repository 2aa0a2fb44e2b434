//! Looks at the text just outside a grid, since some tables draw cells around their body alone, or their headings.

use hayro_interpret::kurbo::Rect;

use super::{
    lines::{Line, Snippet, lines},
    table::{Cell, Row, Table, filled, has_amounts},
    text::is_caption,
    wrapped,
};

/// A grid's headings or rows may start this far from it, as a multiple of the font's size.
const GAP_MAX: f64 = 1.5;
/// Lines are looked at up to this many points from the grid.
const REACH: f64 = 60.0;

fn lines_in<'a>(snippets: &[&'a Snippet], table: &Table, (y0, y1): (f64, f64)) -> Vec<Line<'a>> {
    let strip = Rect { y0, y1, ..table.bounds };
    lines(snippets.iter().copied().filter(|snippet| strip.contains(snippet.bounds.center())))
}

/// Makes a row of a line. Returns `None` unless each phrase keeps to one column.
fn as_row(line: &Line<'_>, table: &Table) -> Option<Row> {
    let mut row = vec![Cell::default(); table.columns.len()];
    for phrase in &line.phrases {
        let holds = |column: &(f64, f64)| column.0 - 2.0 < phrase.bounds.x0 && phrase.bounds.x1 < column.1 + 2.0;
        row[table.columns.iter().position(holds)?].append(Cell::of(phrase));
    }
    (!is_caption(&line.text())).then_some(row)
}

fn is_mostly_filled(row: &Row) -> bool {
    2 * filled(row).count() > row.len().max(2)
}

/// Tells whether the table's columns go on below the grid.
pub(super) fn has_rows_below(table: &Table, outside: &[&Snippet]) -> bool {
    let below = lines_in(outside, table, (table.bounds.y1, table.bounds.y1 + REACH));
    let is_near = below.first().is_some_and(|line| line.bounds.y0 - table.bounds.y1 < GAP_MAX * line.size);
    is_near && below.iter().take(3).any(|line| line.phrases.len() > 1 && as_row(line, table).is_some())
}

/// Moves the headings above a table that has none, and the totals below it, from `outside` into it.
pub(super) fn take_in(table: &mut Table, outside: &mut Vec<&Snippet>) {
    let mut taken: Vec<&Snippet> = Vec::new();
    let above = lines_in(outside, table, (table.bounds.y0 - REACH, table.bounds.y0));
    if let Some((headings, lines)) = headings(table, &above)
        && !table.shows_headings()
    {
        table.rows.insert(0, headings);
        table.bounds.y0 = lines[0].bounds.y0;
        taken.extend(lines.iter().flat_map(|line| &line.snippets));
    }
    for line in lines_in(outside, table, (table.bounds.y1, table.bounds.y1 + REACH)) {
        let is_total = |row: &Row| is_mostly_filled(row) && !row[0].is_empty() && has_amounts(&row[1..]);
        let Some(row) =
            as_row(&line, table).filter(|row| is_total(row) && line.bounds.y0 - table.bounds.y1 < line.size)
        else {
            break;
        };
        table.rows.push(row);
        table.bounds.y1 = line.bounds.y1;
        taken.extend(&line.snippets);
    }
    outside.retain(|snippet| !taken.iter().any(|other| std::ptr::eq(*snippet, *other)));
}

/// Returns the last of the lines `above` as one row, if they name most of the columns, and which lines those are.
fn headings<'a, 'b>(table: &Table, above: &'a [Line<'b>]) -> Option<(Row, &'a [Line<'b>])> {
    let mut top = table.bounds.y0;
    let mut headings = Row::new();
    let mut count = 0;
    for line in above.iter().rev() {
        let Some(mut row) = as_row(line, table).filter(|row| filled(&row[1..]).count() > 0) else { break };
        let gap_max = if filled(&row).count() > 1 || count == 0 { GAP_MAX } else { 0.5 };
        if top - line.bounds.y1 > gap_max * line.size {
            break;
        }
        wrapped::append(&mut row, headings);
        top = line.bounds.y0;
        headings = row;
        count += 1;
    }
    let is_form = headings.iter().any(|cell| cell.text.contains(": ")) || has_amounts(&headings);
    (is_mostly_filled(&headings) && !is_form).then(|| (headings, &above[above.len() - count..]))
}

//! Tells tables from other things that fall into rows and columns: charts, diagrams, lists and justified prose.

use hayro_interpret::kurbo::Rect;

use super::{
    rules::{Rules, between},
    table::{Cell, Row, Table, filled, row_bounds},
    text::{is_figure, is_list_mark, is_prose, runs_on},
};

fn records(table: &Table) -> impl Iterator<Item = &Row> + Clone {
    table.rows.iter().filter(|row| filled(row).count() > 1)
}

fn cells(table: &Table) -> impl Iterator<Item = &Cell> + Clone {
    table.rows.iter().flat_map(|row| filled(row))
}

/// Returns the share of places that cells cover, in the rows that have more than one.
fn density(table: &Table) -> f64 {
    let covered: usize = records(table).flat_map(|row| filled(row)).map(|cell| cell.reach + 1).sum();
    covered as f64 / (records(table).count() * table.columns.len()).max(1) as f64
}

/// Tells whether curves run through a table. Those at its edges are rounded corners, and small ones are ticks and
/// bullets.
fn is_drawn_over(table: &Table, rules: &Rules) -> bool {
    let inside = table.bounds.inflate(-4.0, -4.0);
    let curves = rules.curves.iter().filter(|curve| inside.contains(curve.center()));
    let length: f64 = curves.map(|curve| curve.width().max(curve.height())).filter(|&length| length > 6.0).sum();
    length > inside.width()
}

pub(super) fn is_ruled_table(table: &Table, rules: &Rules) -> bool {
    let has_full_row = table.rows.iter().any(|row| filled(row).count() == row.len());
    let density_min = match (is_drawn_over(table, rules), has_full_row) {
        (true, _) => 0.85,
        (false, true) => 0.2,
        (false, false) => 0.55,
    };
    // This allows a list of one column, or headings above rows that are nearly empty.
    let is_plain = table.rows.len() > 1 && filled(&table.rows[0]).count() == table.columns.len();
    (records(table).count() > 1 && density(table) > density_min) || (is_plain && !is_drawn_over(table, rules))
}

pub(super) fn is_unruled_table(table: &Table, rules: &Rules) -> bool {
    let count = records(table).count();
    let width = table.columns.len();
    let is_full = |row: &Row| filled(row).count() == width;
    let is_plain_record =
        width > 2 && records(table).all(is_full) && records(table).skip(1).flatten().any(|it| is_figure(&it.text));
    let is_one_record = count == 2
        && (is_plain_record || (is_full(&table.rows[0]) && (table.shows_headings() || is_underlined(table, rules))));
    let mostly = |column: usize, holds: fn(&str) -> bool| {
        3 * records(table).filter(|row| holds(&row[column].text)).count() > 2 * count
    };
    let is_running = |column: usize| mostly(column, |text| runs_on(text) && text.split(' ').count() > 3);
    let is_text = (0..width).all(|column| mostly(column, is_prose))
        || ((0..width).any(is_running) && (0..width).all(|column| mostly(column, |text| text.split(' ').count() > 2)));
    let is_beside_prose =
        width == 2 && is_running(0) && !mostly(1, |text| text.contains(char::is_numeric) && text.len() < 16);
    // The labels on the bars of a chart are scattered.
    let is_scattered =
        density(table) < 0.9 && cells(table).all(|cell| is_figure(&cell.text)) && !table.rows.iter().any(is_full);
    let is_list = width == 2
        && mostly(0, is_list_mark)
        && (mostly(0, |mark| !mark.ends_with(char::is_alphanumeric)) || mostly(1, |text| text.split(' ').count() > 2))
        && !mostly(1, is_figure)
        && !table.shows_headings();
    (count > 2 || is_one_record)
        && width > 1
        && !(is_text || is_beside_prose || is_scattered || is_list || has_axis(table))
        && 3 * count > table.rows.len()
        && density(table) > if is_drawn_over(table, rules) { 0.9 } else { 0.45 }
        && (is_aligned(table) || (count == 2 && table.shows_headings()))
}

/// Tells whether a rule runs between the first two rows.
fn is_underlined(table: &Table, rules: &Rules) -> bool {
    let first = row_bounds(&table.rows[0]);
    let second = row_bounds(&table.rows[1]);
    let rules = between(&rules.across, first.center().y, second.center().y);
    second.y0 - first.y1 < 1.5 * first.height()
        && rules.iter().any(|rule| rule.reaches(first.x0) && rule.reaches(first.x1))
}

/// Tells whether most cells share a side or their middle with the next one down, as the gaps in justified prose do not.
fn is_aligned(table: &Table) -> bool {
    let mut pairs = 0;
    let mut aligned = 0;
    for column in 1..table.columns.len() {
        let cells: Vec<_> = records(table).map(|row| &row[column]).filter(|cell| !cell.is_empty()).collect();
        for pair in cells.windows(2).skip(usize::from(cells.len() > 2)) {
            let upper = pair[0].bounds;
            let lower = pair[1].bounds;
            let is_within = cells.len() == 2 && (upper.x0 - lower.x0) * (upper.x1 - lower.x1) < 0.0;
            pairs += 1;
            aligned += usize::from(pair[0].is_in_line_with(pair[1]) || is_within);
        }
    }
    2 * aligned > pairs
}

/// Tells whether the first column counts down in equal steps, as the scale of a chart does, and is not a table's: it
/// ends at zero, has little beside it, or is widely spaced.
fn has_axis(table: &Table) -> bool {
    let mark = |row: &Row| {
        let number = |word: &str| word.replace([',', '%', '$'], "").parse::<f64>().ok();
        Some((
            number(&row[0].text.replace(' ', "")).or_else(|| row[0].text.split(' ').find_map(number))?,
            row[0].bounds,
        ))
    };
    let (scale, places): (Vec<f64>, Vec<Rect>) = table.rows.iter().filter_map(mark).unzip();
    let is_even = |steps: &[f64]| steps[0] > steps[1] && (steps[0] - 2.0 * steps[1] + steps[2]).abs() < 1e-6;
    // Years and ranks step by one.
    let is_spread = || scale[0] - scale[1] != 1.0 && places[1].y1 - places[0].y1 > 2.4 * places[0].height();
    scale.len() > 2
        && scale.windows(3).all(is_even)
        && (density(table) < 0.8 || (!table.shows_headings() && (scale.contains(&0.0) || is_spread())))
}

//! Makes rows of the headings of an unruled table, which wrap over lines and stand over several columns.

use super::{
    rules::{Rules, between},
    table::{Cell, Row, filled, has_amounts, is_bold, row_bounds},
    text::runs_on,
    wrapped::{TIGHT, pitch},
};

const LINES_MAX: usize = 10;

/// Returns how many lines are headings: those above the first rule, or else above the first amounts.
pub(super) fn line_count(lines: &[Row], ruled_off: &[bool]) -> usize {
    let is_record = |line: &Row| !line[0].is_empty() && has_amounts(&line[1..]);
    let first_record = lines.iter().position(is_record).unwrap_or(lines.len());
    let last = lines.len().saturating_sub(1).min(LINES_MAX);
    let is_closed = |&count: &usize| ruled_off[count] && names_columns(&lines[..count]);
    // A rule under a few rows of words may as well be the one above a total, or the edge of a shaded row.
    let is_likely = |&count: &usize| (count <= 2 || count + 1 < lines.len()) && !ends_in_a_record(lines, count);
    if let Some(count) = (1..=last.min(first_record + 1)).find(is_closed).filter(is_likely) {
        return count;
    }
    // Rows of words may come before the first amounts. They have labels, which only one line of headings has.
    let labelled = (0..lines.len()).filter(|&index| !lines[index][0].is_empty());
    let is_more =
        |index: usize| lines[index][0].is_bold && filled(&lines[index]).filter(|cell| cell.is_bold).count() > 1;
    let second_label = labelled.skip(1).find(|&index| !is_more(index)).unwrap_or(lines.len());
    let first_amount = lines.iter().position(|line| has_amounts(line)).filter(|&index| names_columns(&lines[..index]));
    let mut count = if first_record <= last {
        first_record.min(second_label).min(first_amount.unwrap_or(last))
    } else {
        1.min(last)
    };
    while count > 1 && filled(&lines[count - 1][1..]).count() == 0 {
        count -= 1;
    }
    // The first row's long cells may start above its values, further from the headings than from those.
    let step = |index: usize| pitch(&lines[index - 1], &lines[index]);
    let is_partial = |index: &usize| 2 * filled(&lines[*index]).count() <= lines[0].len();
    let stands_apart = |&start: &usize| {
        names_columns(&lines[..start]) && (start + 1..=count).all(|index| step(index) < TIGHT * step(start))
    };
    count = (1..count).rev().take_while(is_partial).find(stands_apart).unwrap_or(count);
    let wraps = |&index: &usize| {
        index > 0 && filled(&lines[index]).all(|cell| runs_on(&cell.text)) && step(index) < TIGHT * step(index + 1)
    };
    count + (count..last).take_while(wraps).count()
}

/// Tells whether half of the columns have a heading of their own in these lines.
fn names_columns(lines: &[Row]) -> bool {
    let is_named = |&column: &usize| lines.iter().any(|line| !line[column].is_empty() && line[column].reach == 0);
    lines.first().is_some_and(|line| 2 * (0..line.len()).filter(is_named).count() >= line.len())
}

/// Tells whether the first `count` lines, which more follow, are headings and then a row like any other.
fn ends_in_a_record(lines: &[Row], count: usize) -> bool {
    let [.., above, line] = &lines[..count] else { return false };
    let is_labelled = !line[0].is_empty() && lines[..count - 1].iter().any(|line| !line[0].is_empty());
    let is_spaced_alike = pitch(above, line) > TIGHT * pitch(line, &lines[count]);
    names_columns(&lines[..count - 1])
        && is_labelled
        && !is_bold(line)
        && (has_amounts(line) || is_spaced_alike || is_bold(above))
}

/// Joins the lines of each heading. One that stands over several columns keeps a row above theirs.
pub(super) fn stack(lines: Vec<Row>, columns: &[(f64, f64)], rules: &Rules) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    // This gives, for each column, the row and the first column of the lowest heading over it.
    let mut lowest: Vec<Option<(usize, usize)>> = vec![None; columns.len()];
    for (index, line) in lines.iter().enumerate() {
        for (column, cell) in line.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let (first, last) =
                underlined(cell, &lines[index..], columns, rules).unwrap_or((column, column + cell.reach));
            let cell = Cell { reach: last - first, ..cell.clone() };
            let above = lowest[first..=last].iter().flatten().max().copied();
            let is_same = |&(row, start): &(usize, usize)| {
                let other = &rows[row][start];
                let rules = between(&rules.across, other.bounds.y1 - 2.0, cell.bounds.center().y);
                (start, other.reach) == (first, cell.reach)
                    && !rules.iter().any(|rule| cell.reach > 0 && rule.passes(cell.bounds.center().x))
            };
            let row = above.filter(is_same).map_or(above.map_or(0, |(row, _)| row + 1), |(row, _)| row);
            rows.resize(rows.len().max(row + 1), vec![Cell::default(); columns.len()]);
            rows[row][first].append(cell);
            lowest[first..=last].fill(Some((row, first)));
        }
    }
    rows
}

/// Returns the columns that a rule below a heading gathers under it. `lines` starts with the heading's own.
fn underlined(cell: &Cell, lines: &[Row], columns: &[(f64, f64)], rules: &Rules) -> Option<(usize, usize)> {
    let middle = cell.bounds.center();
    let rule = between(&rules.across, middle.y, row_bounds(lines.last()?).center().y)
        .iter()
        .find(|rule| rule.passes(middle.x))?;
    let above_rule = lines.iter().filter(|line| row_bounds(line).center().y < rule.at);
    let is_alone = above_rule
        .into_iter()
        .all(|line| filled(line).filter(|other| rule.passes(other.bounds.center().x)).count() <= 1);
    let is_under = |column: &(f64, f64)| rule.passes(column.0.midpoint(column.1));
    if is_alone { columns.iter().position(is_under).zip(columns.iter().rposition(is_under)) } else { None }
}

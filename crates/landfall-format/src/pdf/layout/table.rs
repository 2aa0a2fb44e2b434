//! Holds a table as it stands on one page.

use hayro_interpret::kurbo::Rect;

use super::{
    lines::{Phrase, union},
    text::{is_amount, is_figure},
};

/// Headings are taken to have at most this many rows.
pub(in crate::pdf) const HEADING_ROWS_MAX: usize = 4;

/// Text that would need more cells than this on one page is scattered over a map or a drawing.
pub(super) const CELLS_MAX: usize = 1 << 18;

/// A cell that covers several places has its text in the top left one.
#[derive(Clone, Debug, Default)]
pub(in crate::pdf) struct Cell {
    pub(in crate::pdf) text: String,
    pub(in crate::pdf) is_bold: bool,
    /// The cell also covers this many columns to its right.
    pub(super) reach: usize,
    pub(super) bounds: Rect,
}

pub(in crate::pdf) type Row = Vec<Cell>;

/// A table has at least one row, and a cell in each row for each column.
#[derive(Clone, Debug)]
pub(in crate::pdf) struct Table {
    pub(in crate::pdf) rows: Vec<Row>,
    /// Each column has a left and a right edge.
    pub(in crate::pdf) columns: Vec<(f64, f64)>,
    pub(super) bounds: Rect,
}

impl Cell {
    pub(super) fn of(phrase: &Phrase<'_>) -> Self {
        Self { text: phrase.text.clone(), is_bold: phrase.is_bold(), reach: 0, bounds: phrase.bounds }
    }

    pub(in crate::pdf) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Tells whether the two share their left, their right or their middle.
    pub(super) fn is_in_line_with(&self, other: &Self) -> bool {
        let left = self.bounds.x0 - other.bounds.x0;
        let right = self.bounds.x1 - other.bounds.x1;
        left.abs().min(right.abs()).min((left + right).abs() / 2.0) < 2.0
    }

    /// Adds `more` after a space.
    pub(super) fn append(&mut self, more: Self) {
        if self.is_empty() {
            *self = more;
        } else if !more.is_empty() {
            self.text.push(' ');
            self.text.push_str(&more.text);
            self.reach = self.reach.max(more.reach);
            self.bounds = self.bounds.union(more.bounds);
        }
    }
}

pub(super) fn filled(row: &[Cell]) -> impl Iterator<Item = &Cell> + Clone {
    row.iter().filter(|cell| !cell.is_empty())
}

pub(super) fn row_bounds(row: &[Cell]) -> Rect {
    union(filled(row).map(|cell| cell.bounds))
}

pub(in crate::pdf) fn is_bold(row: &[Cell]) -> bool {
    2 * filled(row).filter(|cell| cell.is_bold).count() > filled(row).count()
}

pub(super) fn has_amounts(row: &[Cell]) -> bool {
    row.iter().any(|cell| is_amount(&cell.text))
}

/// Returns the cells of a row as one line of text.
pub(in crate::pdf) fn row_text(row: &[Cell]) -> String {
    filled(row).map(|cell| cell.text.as_str()).collect::<Vec<_>>().join(" ")
}

/// Returns each column's headings as one, joined with a space. A heading over several columns goes to each of them.
pub(in crate::pdf) fn join_headings(rows: &[Row], width: usize) -> Vec<String> {
    let mut headings = vec![Cell::default(); width];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        headings.iter_mut().skip(column).take(cell.reach + 1).for_each(|heading| heading.append(cell.clone()));
    }
    headings.into_iter().map(|heading| heading.text).collect()
}

impl Table {
    /// Returns how many rows at the top are a title, which runs across the whole table.
    pub(in crate::pdf) fn title_rows(&self) -> usize {
        let is_title = |row: &&Row| row[0].reach > 0 && row[0].reach + 1 >= row.len();
        self.rows.iter().take_while(is_title).count().min(self.rows.len() - 1)
    }

    /// Returns how many rows at the top are headings. A first row without amounts is taken for them.
    pub(in crate::pdf) fn heading_rows(&self) -> usize {
        let is_form = (0..self.columns.len()).any(|column| self.rows.iter().all(|row| row[column].text.ends_with(':')));
        if is_form || (has_amounts(&self.rows[0]) && !self.shows_headings()) {
            return 0;
        }
        let has_subheadings = |pair: &[Row]| {
            let parts =
                |(column, cell): (usize, &Cell)| filled(&pair[1][column..]).take_while(|_| cell.reach > 0).count();
            pair[0].iter().enumerate().any(|cell| parts(cell) > 1) && (pair[1][0].is_empty() || !has_amounts(&pair[1]))
        };
        let is_heading = |&row: &usize| has_subheadings(&self.rows[row - 1..=row]) || self.names_figures(row);
        1 + (1..self.rows.len().min(HEADING_ROWS_MAX)).take_while(is_heading).count()
    }

    /// Tells whether a row below the first has words above most columns of figures, and is not itself a record: it has
    /// no label, as a row of units has none, or the rows above leave some of those columns without a name.
    fn names_figures(&self, row: usize) -> bool {
        let above = &self.rows[..row];
        let below = &self.rows[row + 1..];
        let row = &self.rows[row];
        let has_figures =
            |&column: &usize| 2 * below.iter().filter(|it| is_figure(&it[column].text)).count() > below.len();
        let columns: Vec<usize> = (1..row.len()).filter(has_figures).collect();
        let named =
            columns.iter().filter(|&&column| row[column].text.contains(|it: char| it.is_alphabetic() || it == '%'));
        let names = join_headings(above, row.len());
        !has_amounts(row)
            && 2 * named.count() > columns.len().max(2)
            && (row[0].is_empty() || columns.iter().any(|&column| names[column].is_empty()))
    }

    /// Tells whether the first row stands out from the others: by its weight, or by having words above their figures.
    pub(in crate::pdf) fn shows_headings(&self) -> bool {
        let first = &self.rows[0];
        let others = &self.rows[1..];
        let mostly = |holds: &dyn Fn(&Row) -> bool| 2 * others.iter().filter(|row| holds(row)).count() > others.len();
        let tops_figures = |(column, cell): (usize, &Cell)| {
            cell.text.contains(|it: char| it.is_alphabetic() || it == '#')
                && mostly(&|row| is_figure(&row[column].text))
        };
        filled(first).count() > 1
            && ((is_bold(first) && mostly(&|row| !is_bold(row)))
                || (!has_amounts(first) && first.iter().enumerate().any(tops_figures)))
    }

    /// Returns the same table under `columns`, if each of its own stands below a different one of them.
    pub(in crate::pdf) fn fitted_to(&self, columns: &[(f64, f64)]) -> Option<Self> {
        let places = place_under(self.columns.iter().copied(), columns)?;
        let spread = |row: &Row| {
            let mut spread = vec![Cell::default(); columns.len()];
            places.iter().zip(row).for_each(|(&place, cell)| spread[place] = cell.clone());
            spread
        };
        Some(Self { rows: self.rows.iter().map(spread).collect(), columns: columns.to_vec(), bounds: self.bounds })
    }

    /// Returns the same table under the columns of `earlier`, if it has no headings, and has values of the same kinds
    /// in the same places.
    pub(in crate::pdf) fn as_more_of(&self, earlier: &Self) -> Option<Self> {
        let fitted = self.fitted_to(&earlier.columns)?;
        if self.shows_headings() {
            return None;
        }
        let figure_share = |rows: &[Row], column: usize| {
            let values =
                || rows.iter().map(|row| &row[column]).filter(|cell| cell.text.contains(char::is_alphanumeric));
            values().filter(|cell| is_figure(&cell.text)).count() as f64 / values().count() as f64
        };
        let records = &earlier.rows[usize::from(earlier.rows.len() > 1)..];
        let is_shifted = |column: usize| {
            let mut cells = records.iter().rev().map(|row| &row[column]).filter(|cell| !cell.is_empty()).peekable();
            let next = fitted.rows.iter().map(|row| &row[column]).find(|cell| !cell.is_empty());
            next.is_some_and(|next| cells.peek().is_some() && !cells.any(|cell| cell.is_in_line_with(next)))
        };
        // A column with no values has no share, and so does not differ.
        let differs = |column: usize| (figure_share(records, column) - figure_share(&fitted.rows, column)).abs() > 0.8;
        let differing = (0..earlier.columns.len()).filter(|&column| differs(column) || is_shifted(column)).count();
        (differing == 0 || (self.rows.len() > 1 && 4 * differing < earlier.columns.len())).then_some(fitted)
    }

    /// `count` is less than the number of rows.
    pub(in crate::pdf) fn without_top(&self, count: usize) -> Self {
        Self { rows: self.rows[count..].to_vec(), columns: self.columns.clone(), bounds: self.bounds }
    }

    /// Transposes a table whose headings run down the side. Where the headings start over, another table begins.
    pub(in crate::pdf) fn records_across(&self) -> Vec<Self> {
        let turn = |rows: &[Row]| {
            let column = |index: usize| rows.iter().map(|row| Cell { reach: 0, ..row[index].clone() }).collect();
            let columns = rows.iter().map(|row| row_bounds(row)).map(|bounds| (bounds.y0, bounds.y1)).collect();
            Self { rows: (0..self.columns.len()).map(column).collect(), columns, bounds: self.bounds }
        };
        self.rows.chunk_by(|_, next| next[0].text != self.rows[0][0].text).map(turn).collect()
    }
}

/// Returns the column that each span overlaps most, provided that no two share one and that over half of them are used.
pub(super) fn place_under(spans: impl Iterator<Item = (f64, f64)>, columns: &[(f64, f64)]) -> Option<Vec<usize>> {
    let place = |(left, right): (f64, f64)| {
        let overlaps = columns.iter().map(|column| column.1.min(right) - column.0.max(left)).enumerate();
        overlaps.filter(|(_, overlap)| *overlap > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    };
    let places: Vec<usize> = spans.map(place).collect::<Option<_>>()?;
    (places.is_sorted_by(|a, b| a < b) && 2 * places.len() > columns.len()).then_some(places)
}

//! Keeps the running sums of a table's columns. Two snapshots, taken at different rows, give the sums of the rows
//! between.

use super::{Row, amount::Amount};

#[derive(Clone, Copy, Default)]
struct Column {
    /// Each of these three has an entry for each reading of an [`Amount`].
    sums: [i128; 2],
    /// These sum the lines that were rejected as possible totals. A later total includes them if they were records.
    rejected_sums: [i128; 2],
    /// This many numbers could not be read by each reading.
    unread: [u64; 2],
    numbers: u64,
}

#[derive(Clone, Default)]
pub(super) struct Sums {
    columns: Vec<Column>,
    /// These count all the rows, and those that have a number.
    rows: u64,
    numbered_rows: u64,
}

/// How the numbers of a line compare with the sums of some rows above it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Comparison {
    /// There are rows, even if none of them has a number.
    pub(super) has_rows: bool,
    /// This many rows have been added up.
    pub(super) rows: u64,
    /// This many of the line's numbers are sums other than zero, which is the sum of too many things.
    pub(super) sums: usize,
    /// At most this many numbers have gone into one of those sums.
    pub(super) terms: u64,
    /// The line has numbers, and each is a sum, unless it is the number of rows beside a sum.
    pub(super) adds_up: bool,
    /// Some of the line's numbers are sums, and each other is a zero or the number of rows.
    pub(super) adds_up_but_for_zeros: bool,
    /// The line has the number of rows, with or without the few lines that stand around them.
    pub(super) has_count: bool,
}

impl Sums {
    pub(super) fn add(&mut self, row: &Row<'_>) {
        let mut has_number = false;
        for (index, amount) in amounts(row) {
            let column = self.column_mut(index);
            for (reading, decimal) in amount.0.into_iter().enumerate() {
                match decimal {
                    Some(decimal) => column.sums[reading] = column.sums[reading].wrapping_add(decimal.units),
                    None => column.unread[reading] += 1,
                }
            }
            column.numbers += 1;
            has_number = true;
        }
        self.rows += 1;
        self.numbered_rows += u64::from(has_number);
    }

    /// A total above all numbers is that of an export without records, and goes into no later one.
    pub(super) fn add_rejected(&mut self, row: &Row<'_>) {
        if self.numbered_rows == 0 {
            return;
        }
        for (index, amount) in amounts(row) {
            for (sum, decimal) in self.column_mut(index).rejected_sums.iter_mut().zip(amount.0) {
                *sum = sum.wrapping_add(decimal.map_or(0, |decimal| decimal.units));
            }
        }
    }

    fn column_mut(&mut self, index: usize) -> &mut Column {
        if index >= self.columns.len() {
            self.columns.resize(index + 1, Column::default());
        }
        &mut self.columns[index]
    }

    pub(super) fn has_rows(&self) -> bool {
        self.rows > 0
    }

    pub(super) fn has_rows_since(&self, start: &Self) -> bool {
        self.rows > start.rows
    }

    /// Compares `row` with the rows that were added since `start`. If it `is_shifted`, as a line with too few fields
    /// is, a number may be the sum of any column.
    pub(super) fn compare(&self, start: &Self, row: &Row<'_>, is_shifted: bool) -> Comparison {
        let rows = self.rows - start.rows;
        let mut comparison =
            Comparison { has_rows: rows > 0, rows: self.numbered_rows - start.numbered_rows, ..Comparison::default() };
        let mut numbers = 0;
        let mut counts = 0;
        let mut zeros = 0;
        let mut others = 0;
        for (own, amount) in amounts(row) {
            let columns = if is_shifted { 0..self.columns.len().max(1) } else { own..own + 1 };
            match columns.filter_map(|column| self.terms_of(start, column, amount)).max() {
                Some(_) if amount.is_zero() => {}
                Some(terms) => {
                    comparison.sums += 1;
                    comparison.terms = comparison.terms.max(terms);
                }
                None if amount.is_count(rows) => counts += 1,
                None if amount.is_zero() => zeros += 1,
                None => others += 1,
            }
            comparison.has_count |= (rows..=rows + 3).any(|count| amount.is_count(count));
            numbers += 1;
        }
        comparison.adds_up = numbers > 0 && zeros + others == 0 && (counts == 0 || comparison.sums > 0);
        comparison.adds_up_but_for_zeros = others == 0 && comparison.sums > 0;
        comparison
    }

    /// Returns how many numbers make up `amount`, if it is the sum of a column since `start`.
    fn terms_of(&self, start: &Self, index: usize, amount: Amount) -> Option<u64> {
        let [then, now] = [start, self].map(|sums| sums.columns.get(index).copied().unwrap_or_default());
        let is_sum = |reading: usize| {
            let sum = now.sums[reading].wrapping_sub(then.sums[reading]);
            let rejected = now.rejected_sums[reading].wrapping_sub(then.rejected_sums[reading]);
            let decimal = if now.unread[reading] == then.unread[reading] { amount.0[reading] } else { None };
            decimal.is_some_and(|it| it.is_sum(sum) || sum != 0 && it.is_sum(sum.wrapping_add(rejected)))
        };
        (is_sum(0) || is_sum(1)).then_some(now.numbers - then.numbers)
    }
}

fn amounts(row: &Row<'_>) -> impl Iterator<Item = (usize, Amount)> {
    row.filled().filter_map(|(column, value)| Some((column, Amount::parse(value)?)))
}

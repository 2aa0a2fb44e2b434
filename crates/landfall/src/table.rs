//! Aligned columns for people to read.

use std::fmt;

use landfall_core::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::output::{Output, printable};

/// A longer list is printed as several tables, since a table is aligned in memory.
const ROWS_MAX: usize = 10_000;

#[derive(Clone, Copy)]
pub enum Fit {
    Left,
    Right,
    /// On the left, and cut off at this width.
    Cut(usize),
}

pub struct Table {
    fits: Vec<Fit>,
    /// The headings, then the rows.
    lines: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Fit)>) -> Self {
        let (headings, fits): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut table = Self { fits, lines: Vec::new() };
        table.row(headings);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl fmt::Display>) {
        let cell = |(cell, fit): (String, &Fit)| if let Fit::Cut(width) = fit { cut(cell, *width) } else { cell };
        self.lines.push(cells.into_iter().map(|cell| printable(&cell.to_string())).zip(&self.fits).map(cell).collect());
    }

    /// Adds a row to a list of any length. If the table is full, it first prints the rows that it has, and drops them.
    pub fn stream_row(&mut self, cells: impl IntoIterator<Item = impl fmt::Display>, out: &mut Output) -> Result<()> {
        if self.lines.len() > ROWS_MAX {
            out.line(format_args!("{self}\n"))?;
            self.lines.truncate(1);
        }
        self.row(cells);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.lines.len() == 1
    }
}

fn cut(text: String, width_max: usize) -> String {
    if text.width() <= width_max {
        return text;
    }
    let mut width = 0;
    let fits = |c: &char| {
        width += c.width().unwrap_or(0);
        width < width_max
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            |column| self.lines.iter().filter_map(|line| line.get(column)).map(|cell: &String| cell.width()).max();
        let widths: Vec<usize> = (0..self.fits.len()).map(|column| width(column).unwrap_or(0)).collect();
        for (number, line) in self.lines.iter().enumerate() {
            let cells = line.iter().zip(&widths).zip(&self.fits).map(|((cell, width), fit)| {
                let padding = " ".repeat(width - cell.width());
                if let Fit::Right = fit { padding + cell } else { format!("{cell}{padding}") }
            });
            write!(f, "{}{}", if number == 0 { "" } else { "\n" }, cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_script_and_control_characters_are_spelt_out() {
        let mut table = Table::new([("name", Fit::Cut(8)), ("n", Fit::Right)]);
        table.row(["東京", "10"]);
        table.row(["a\x1b[2Jbcdef", "1"]);
        assert_eq!(table.to_string(), "name       n\n東京      10\na\\u{1b}…   1");
    }
}

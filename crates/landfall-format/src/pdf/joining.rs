//! Decides whether a table goes on from the page before.

use std::collections::HashSet;

use super::{
    layout::{Row, Table, is_title, row_text},
    parts::Headings,
    pick::plain,
};

/// At most this many lines of other text may stand between the two pieces of a table whose headings are not repeated.
/// Lines that both pages have, such as running heads, do not count.
const LINES_BETWEEN_MAX: usize = 3;

/// A table with which a page ended.
pub(super) struct Unfinished {
    /// The table's part has this index.
    pub(super) part: usize,
    pub(super) headings: Headings,
    /// These are the table's title and headings, or its first row if it has none.
    top: Vec<String>,
    /// This is the table's latest piece.
    pub(super) table: Table,
}

/// The text outside tables, a line at a time, around a page break.
#[derive(Default)]
pub(super) struct Break {
    earlier_page: Vec<String>,
    /// This many of the page's lines stand below its last table.
    below_count: usize,
}

impl Break {
    pub(super) fn after(lines: Vec<String>, below_count: usize) -> Self {
        Self { earlier_page: lines, below_count }
    }

    /// Returns the lines between the last table of the earlier page and the first of the next, given the `lines` of
    /// the next page and how many of them stand above that table.
    pub(super) fn between<'a>(&'a self, lines: &'a [String], above_count: usize) -> Vec<&'a str> {
        // A page number changes from page to page, but so does the number in a caption.
        let gist = |line: &String| if is_title(line) { line.clone() } else { line.replace(char::is_numeric, "") };
        let new = |some: &'a [String], other_page: &[String]| {
            let others: HashSet<String> = other_page.iter().map(gist).collect();
            some.iter().filter(move |line| !others.contains(&gist(line))).map(String::as_str)
        };
        let below = &self.earlier_page[self.earlier_page.len() - self.below_count..];
        new(below, lines).chain(new(&lines[..above_count], &self.earlier_page)).collect()
    }
}

fn text_of(row: &Row) -> String {
    plain(&row_text(row))
}

impl Unfinished {
    /// `top_rows` of `table` stand above its records.
    pub(super) fn new(part: usize, headings: Headings, table: Table, top_rows: usize) -> Self {
        Self { part, headings, top: table.rows.iter().take(top_rows.max(1)).map(text_of).collect(), table }
    }

    /// If `next` is more of this table, takes it as the latest piece, and says how many rows repeat the headings.
    pub(super) fn go_on(&mut self, next: &Table, between: &[&str]) -> Option<usize> {
        let repeated = next.rows.iter().take_while(|row| self.top.contains(&text_of(row))).count();
        let has_headings = next.rows[..repeated].last().map(text_of).as_ref() == self.top.last();
        let is_new_caption = |line: &&str| is_title(line) && !plain(line).contains("cont");
        if between.iter().any(is_new_caption) {
            return None;
        }
        self.table = if has_headings && next.columns.len() == self.table.columns.len() {
            next.clone()
        } else if has_headings {
            next.fitted_to(&self.table.columns)?
        } else if between.len() <= LINES_BETWEEN_MAX {
            next.as_more_of(&self.table)?
        } else {
            return None;
        };
        Some(if self.headings.rows > 0 { repeated } else { 0 })
    }

    /// Tells whether a row among the records is the headings once more.
    pub(super) fn is_repeat(&self, row: &Row) -> bool {
        self.headings.rows == 1 && self.top.last() == Some(&text_of(row))
    }
}

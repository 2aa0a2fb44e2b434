//! Finds a table's headings, and tells whether it is one that an entry of `tables` asks for.

use std::ops::Range;

use super::{
    layout::{HEADING_ROWS_MAX, Line, Table, is_bold, join_headings},
    options::Pick,
};

/// Headings are compared whatever their case and spacing, and without a closing colon.
pub(super) fn plain(text: &str) -> String {
    let letters = text.trim_end_matches([':', ' ']).chars().filter(|letter| !letter.is_whitespace());
    letters.flat_map(char::to_lowercase).collect()
}

/// Returns which rows are headings, given the key `header`. Those above them are a title.
pub(super) fn heading_rows(table: &Table, header_rows: Option<usize>) -> Range<usize> {
    let start = if matches!(header_rows, None | Some(1)) { table.title_rows() } else { 0 };
    let count = header_rows.unwrap_or_else(|| table.without_top(start).heading_rows());
    start..start.saturating_add(count).min(table.rows.len())
}

impl Pick {
    pub(super) fn covers(&self, page: u64) -> bool {
        self.pages.as_ref().is_none_or(|pages| pages.0.iter().any(|range| range.contains(&page)))
    }

    /// Tells whether the table starts at this line, however little it looks like one.
    pub(super) fn starts_at(&self, line: &Line<'_>) -> bool {
        if line.phrases.len() < 2 {
            return false;
        }
        let Some(first) = self.columns.0.first() else { return false };
        let found: Vec<String> = line.phrases.iter().map(|phrase| plain(&phrase.text)).collect();
        let wanted = || self.columns.0.iter().map(|heading| plain(heading));
        if self.vertical {
            return found[0] == plain(first);
        }
        // Two headings may stand so close that only the values below them show where they part.
        wanted().any(|heading| found.contains(&heading)) && wanted().all(|heading| found.concat().contains(&heading))
    }

    fn is_among(&self, headings: &[String]) -> bool {
        self.columns.0.iter().all(|wanted| headings.contains(&plain(wanted)))
    }

    /// Returns the tables that this entry finds in `table`, each with its headings at the top, and which rows those
    /// are.
    pub(super) fn find(&self, table: &Table, header_rows: Option<usize>) -> Option<Vec<(Table, Range<usize>)>> {
        let tables = if self.vertical { table.records_across() } else { vec![table.clone()] };
        let header_rows = header_rows.or(self.vertical.then_some(1));
        let found = tables.iter().map(|table| self.headings_in(table, header_rows)).collect::<Vec<_>>();
        // A form may lack a label in some of its records, and they are not dropped for that.
        let rows = found.iter().flatten().next()?.clone();
        Some(tables.into_iter().zip(found).map(|(table, own)| (table, own.unwrap_or_else(|| rows.clone()))).collect())
    }

    fn headings_in(&self, table: &Table, header_rows: Option<usize>) -> Option<Range<usize>> {
        let fits = |range: &Range<usize>| {
            let Some(rows) = table.rows.get(range.clone()) else { return false };
            let headings: Vec<_> = join_headings(rows, table.columns.len()).iter().map(|it| plain(it)).collect();
            self.is_among(&headings) && (!self.bold_header || rows.iter().all(|row| is_bold(row)))
        };
        let usual = heading_rows(table, header_rows);
        if self.columns.0.is_empty() {
            let is_heading = |row: &usize| self.bold_header && is_bold(&table.rows[*row]);
            let bold = usual.start..(usual.start..table.rows.len()).find(|row| !is_heading(row)).unwrap_or(usual.end);
            let rows = if usual.is_empty() && header_rows.is_none() { bold } else { usual };
            return Some(rows).filter(|rows| fits(rows) && (!self.bold_header || is_heading(&rows.start)));
        }
        let counts = header_rows.filter(|&rows| rows > 1).map_or(1..=HEADING_ROWS_MAX, |rows| rows..=rows);
        let starts = 0..if self.vertical { 1 } else { table.rows.len() };
        let others = counts.flat_map(|count| starts.clone().map(move |start| start..start.saturating_add(count)));
        let rows = [usual].into_iter().chain(others).find(fits)?;
        Some(if header_rows == Some(0) { rows.start..rows.start } else { rows })
    }
}

//! Holds a parsed page, and makes sheets of its tables.
//!
//! The tables stand one below another on a sheet, as in Excel, so that a box of account details above the records is a
//! title like any other. A table begins a new sheet only where the markup shows it to hold another kind of record.

use landfall_core::{LeftOutAs, LeftOutLine};

use super::table::Table;
use crate::excel::markup::{Book, Cells};

#[derive(Default)]
pub(in crate::excel::markup) struct Page {
    pub(super) tables: Vec<Table>,
    /// Each line outside the tables comes with the order of the table that follows it.
    pub(super) prose: Vec<(usize, String)>,
    /// This is the text of the title and the headings.
    pub(super) headings: Vec<String>,
    pub(in crate::excel::markup) sheets: Vec<ListedSheet>,
    pub(in crate::excel::markup) is_1904: bool,
    /// The page says that it is a workbook.
    pub(super) is_for_excel: bool,
    pub(super) has_frames: bool,
    pub(super) has_controls: bool,
    pub(super) has_links: bool,
    pub(super) asks_for_password: bool,
    pub(super) ending: Ending,
}

/// An entry in the list of sheets that Excel puts in a page.
#[derive(Default)]
pub(in crate::excel::markup) struct ListedSheet {
    pub(in crate::excel::markup) name: String,
    pub(super) is_hidden: bool,
    /// If another page holds the sheet's cells, this is its address.
    pub(in crate::excel::markup) source: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    Whole,
    /// A fragment whose rows are whole has no `</table>`.
    Unclosed,
    CutShort,
}

/// A sheet that is being filled.
#[derive(Default)]
struct Stack {
    name: String,
    is_hidden: bool,
    cells: Cells,
    rows: u32,
    /// This is the header of the first table that has one.
    header: Option<String>,
    /// If the latest table has a single row, this is its width.
    lone_row: Option<usize>,
}

impl Stack {
    fn is_for(&self, table: &Table) -> bool {
        // A row of totals is often marked as headings too.
        let is_headed = table.shape.width >= 2 && (table.rows > 1 || !table.shape.opens_with_number);
        !is_headed || self.header.is_none() || table.shape.header.is_none() || table.shape.header == self.header
    }

    /// Returns the index of the table's first row.
    fn add(&mut self, table: Table) -> u32 {
        let Table { cells, rows, shape, .. } = table;
        // Some pages give the header, each record or each printed page a table of its own.
        let goes_on = self.lone_row == Some(shape.width) || (shape.header.is_some() && shape.header == self.header);
        let top = self.rows.saturating_add(u32::from(self.rows > 0 && !goes_on));
        self.cells.append(cells, top);
        self.rows = top.saturating_add(rows);
        self.lone_row = (rows == 1).then_some(shape.width);
        if self.header.is_none() && shape.width >= 2 {
            self.header = shape.header;
        }
        top
    }
}

impl Page {
    pub(in crate::excel::markup) fn has_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    pub(in crate::excel::markup) fn add_to(self, book: &mut Book) {
        let is_sheet_each = self.sheets.len() == self.tables.len();
        let mut listed = self.sheets.into_iter();
        let mut begin = |book: &Book| {
            let ListedSheet { name, is_hidden, .. } = listed.next().unwrap_or_default();
            Stack { name: book.name_for(&name), is_hidden, ..Stack::default() }
        };
        let mut prose = self.prose.into_iter().peekable();
        let mut stack = begin(book);
        for (index, table) in self.tables.into_iter().enumerate() {
            if index > 0 && (is_sheet_each || !stack.is_for(&table)) {
                book.add(stack.name, stack.is_hidden, stack.cells);
                stack = begin(book);
            }
            if table.cells.list.is_empty() {
                continue;
            }
            let order = table.order;
            let top = stack.add(table);
            while let Some((_, text)) = prose.next_if(|(before, _)| *before <= order) {
                book.left_out.push(line(&stack, top, LeftOutAs::Title, text));
            }
        }
        prose.for_each(|(_, text)| book.left_out.push(line(&stack, stack.rows, LeftOutAs::Note, text)));
        book.add(stack.name, stack.is_hidden, stack.cells);
        if self.ending == Ending::Unclosed {
            book.notices.push("The last table has no </table>. Check that the file is not cut short.");
        }
    }
}

/// Text outside the tables has no row of its own, so it is given the number of the one below it.
fn line(stack: &Stack, index: u32, reason: LeftOutAs, text: String) -> LeftOutLine {
    LeftOutLine { part: Some(stack.name.clone()), row: u64::from(index) + 1, reason, text }
}

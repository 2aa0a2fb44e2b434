//! Writes the text of pages, and the rows of tables, as parts.

use landfall_core::{CellKind, Limits, Result};

use super::{
    layout::Row,
    options::{Mode, Options, TEXT},
};
use crate::{contract::Part, producer::Output, rows::Rows};

/// Several parts fill at once, so a size that varied would change the order in which they first appear.
const BLOCK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub(super) options: &'a Options,
    pub(super) limits: Limits,
}

impl Settings<'_> {
    fn rows(&self, name: &str, has_own_table: bool, Headings { names, rows }: Headings) -> Result<Rows> {
        let name = Some(name.to_owned());
        let options = self.options.in_effect(rows);
        Rows::new(Part { name, has_own_table, names, options, ..Part::default() }, BLOCK_BYTES, self.limits)
    }
}

/// The names of a table's columns, and how many of its rows they took.
#[derive(Clone, PartialEq)]
pub(super) struct Headings {
    pub(super) names: Vec<String>,
    pub(super) rows: usize,
}

/// The part that has a row for each page.
pub(super) struct TextPart(Rows);

impl TextPart {
    pub(super) fn new(settings: Settings<'_>) -> Result<Self> {
        let headings = Headings { names: ["type", "page", TEXT].map(String::from).into(), rows: 0 };
        settings.rows(TEXT, settings.options.mode == Mode::Tables, headings).map(Self)
    }

    pub(super) fn push(&mut self, output: &mut Output, page: u64, text: &str) -> Result<()> {
        let number = page.to_string();
        let cells = [(CellKind::String, TEXT), (CellKind::Number, &number), (CellKind::String, text)];
        self.0.push(output, page, None, cells)
    }

    pub(super) fn finish(self, output: &mut Output) -> Result<()> {
        self.0.finish(output)
    }
}

/// The rows of one table, or of all those that an entry of `tables` picks.
pub(super) struct TablePart<'a> {
    settings: Settings<'a>,
    pub(super) name: String,
    open: Option<(Headings, Rows)>,
    row_count: u64,
}

impl<'a> TablePart<'a> {
    pub(super) fn new(settings: Settings<'a>, name: String) -> Self {
        Self { settings, name, open: None, row_count: 0 }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn push(&mut self, output: &mut Output, headings: &Headings, body: &[&Row]) -> Result<()> {
        let options = self.settings.options;
        if let Some((_, rows)) = self.open.take_if(|(open, _)| open.names != headings.names) {
            rows.finish(output)?;
        }
        let (_, rows) = match &mut self.open {
            Some(open) => open,
            none => {
                let rows = self.settings.rows(&self.name, !options.picks.is_empty(), headings.clone())?;
                none.insert((headings.clone(), rows))
            }
        };
        for row in body {
            self.row_count += 1;
            let values = row.iter().map(|cell| if cell.is_empty() { &options.empty_value } else { &cell.text });
            rows.push(output, self.row_count, None, values.map(|value| (CellKind::Untyped, value.as_str())))?;
        }
        Ok(())
    }

    pub(super) fn finish(self, output: &mut Output) -> Result<()> {
        self.open.map_or(Ok(()), |(_, rows)| rows.finish(output))
    }
}

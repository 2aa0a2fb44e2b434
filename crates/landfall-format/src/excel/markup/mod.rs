//! Reads workbooks that are written as text: HTML, web archives (MHTML) and Excel 2003 XML (SpreadsheetML).
//!
//! Programs export these under the name `.xls`, because Excel opens them. Each is parsed once into sheets that are
//! held whole, and from there on it is read like any other workbook.

mod archive;
mod charset;
mod detect;
mod html;
mod sheet;
mod spreadsheet;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use calamine::Sheet;
use encoding_rs::Encoding;
use landfall_core::{LeftOut, Result};

pub(super) use self::{detect::Markup, sheet::Cells, spreadsheet::push_entity};
use self::{detect::Trust, html::Styles};
use super::{gauge::Gauge, refusal::Allowance};
use crate::{input::Input, producer::Output};

#[derive(Default)]
pub(super) struct Book {
    pub(super) sheets: Vec<Sheet>,
    /// The cells are keyed by the name of their sheet.
    pub(super) cells: HashMap<String, Cells>,
    /// This is the text of a page that is outside its tables.
    left_out: LeftOut,
    notices: Vec<&'static str>,
}

impl Book {
    /// `given` is the value of `format.encoding`.
    pub(super) fn read(
        markup: Markup,
        input: Input,
        given: Option<&'static Encoding>,
        allowance: &Allowance,
        output: &mut Output,
    ) -> Result<Self> {
        let trust = Trust::of(&input.extension, input.context.is_forced);
        let mut book = Self::default();
        let gauge = Gauge::new(allowance);
        match markup {
            Markup::Archive => archive::read(input.content, given, trust, &gauge, &mut book)?,
            Markup::Spreadsheet => {
                let encoding = charset::of(input.content.head(), given)?;
                spreadsheet::read(input.content, encoding, &gauge, &mut book)?;
            }
            Markup::Html => {
                let encoding = charset::of(input.content.head(), given)?;
                let page = html::parse(input.content, encoding, &mut Styles::default(), false, &gauge)?;
                page.check(trust)?;
                page.add_to(&mut book);
            }
        }
        output.skip(book.left_out.lines.len() as u64 + book.left_out.more);
        book.left_out.lines.drain(..).for_each(|line| output.keep_left_out(line));
        book.notices.drain(..).for_each(|notice| output.notice(notice));
        Ok(book)
    }

    /// Names the sheet that is added next. A sheet with no name is named by its position, as in Excel.
    fn name_for(&self, declared: &str) -> String {
        if declared.is_empty() { format!("Sheet{}", self.sheets.len() + 1) } else { declared.to_owned() }
    }

    fn add(&mut self, name: String, is_hidden: bool, cells: Cells) {
        self.cells.insert(name.clone(), cells);
        self.sheets.push(sheet::listed(name, is_hidden));
    }
}

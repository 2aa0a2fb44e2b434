//! Scans the rows of a sheet. Each function gives nothing at the first thing that is not plain.

use calamine::DataRef;
use landfall_core::Limits;
use zip::ZipArchive;

use super::{
    markup::{Cursor, List, number, unescaped},
    probe::Probed,
    strings::Strings,
};
use crate::excel::{
    address::{Address, COLUMNS_MAX},
    digits,
    formats::Meaning,
    handover::Cells,
    value::{Content, Value},
    workbook::Spooled,
};

const ROWS_MAX: u32 = 1 << 20;

pub(super) struct Scanner<'a> {
    probed: &'a Probed,
    strings: &'a Strings,
    cells: &'a mut Cells,
    /// A cell that names no place has this one.
    next: Address,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(probed: &'a Probed, strings: &'a Strings, cells: &'a mut Cells) -> Self {
        Self { probed, strings, cells, next: Address { row: 0, column: 0 } }
    }

    pub(super) fn scan(mut self, archive: &mut ZipArchive<Spooled>, index: usize, limits: &Limits) -> Option<()> {
        List { name: "sheetData", item: "row" }.read(archive, index, limits, |rows| self.rows(Cursor(rows)))
    }

    fn rows(&mut self, mut text: Cursor<'_>) -> Option<()> {
        loop {
            text.pass_space();
            if text.0.is_empty() {
                return Some(());
            }
            text.expect("<row")?;
            if let Some(row) = text.attribute(" r=\"") {
                self.next.row = row_index(row)?;
            }
            let mut has_ended = text.pass_attributes_if(|name| name != "r")?;
            while !has_ended {
                if text.eat("<c") {
                    self.cell(&mut text)?;
                } else {
                    text.pass_space();
                    has_ended = text.eat("</row>");
                    (has_ended || text.0.starts_with("<c")).then_some(())?;
                }
            }
            self.next = Address { row: self.next.row.checked_add(1)?, column: 0 };
        }
    }

    #[inline(always)]
    fn cell(&mut self, text: &mut Cursor<'_>) -> Option<()> {
        let at = text.attribute(" r=\"").map_or(Some(self.next), address)?;
        self.next.column = at.column.checked_add(1)?;
        let style = text.attribute(" s=\"");
        let kind = text.attribute(" t=\"");
        let style = style.or_else(|| text.attribute(" s=\""));
        if text.pass_attributes_if(|name| name.len() > 1)? {
            return Some(());
        }
        let has_formula = text.eat("<f");
        if has_formula && !text.pass_attributes()? {
            text.until(b'<')?;
            text.expect("</f>")?;
        }
        if kind == Some("inlineStr") && text.eat("<is>") {
            let inline = text.text_element()?;
            text.expect("</is></c>")?;
            return self.cells.push(at, Value::Parsed(&DataRef::SharedString(&inline)));
        }
        let has_value = text.eat("<v>");
        let written = if has_value { text.until(b'<')? } else { "" };
        let has_value = has_value || text.eat("<v/>");
        (text.eat("</v></c>") || text.eat("</c>")).then_some(())?;
        let value = match (kind, written) {
            (Some("str"), _) if has_value => {
                return self.cells.push(at, Value::Parsed(&DataRef::SharedString(&unescaped(written)?)));
            }
            (None | Some("n" | "s" | "b"), "") if has_formula => DataRef::Empty,
            (None | Some("n" | "s" | "b"), "") => return Some(()),
            (None | Some("n"), _) => return self.number(at, style, written),
            (Some("s"), _) => DataRef::SharedString(self.strings.get(number(written)?)?),
            (Some("b"), "0" | "1") => DataRef::Bool(written == "1"),
            (Some("e"), _) => DataRef::Error(written.parse().ok()?),
            _ => return None,
        };
        self.cells.push(at, Value::Parsed(&value))
    }

    #[inline(always)]
    fn number(&mut self, at: Address, style: Option<&str>, written: &str) -> Option<()> {
        let Probed { meanings, rules, .. } = self.probed;
        let (style, meaning) = match style {
            Some(style) => number(style).and_then(|style| Some((style as usize, meanings.get(style as usize)?)))?,
            None => (0, &Meaning::Plain),
        };
        if *meaning == Meaning::Plain && !rules.has_one_for(style) && is_shortest(written.as_bytes()) {
            return self.cells.push(at, Value::Written(Content::Number, written));
        }
        if let Some(digits) = digits::beyond_double(written) {
            return self.cells.push(at, Value::Written(Content::Number, &digits));
        }
        let double = written.parse::<f64>().ok().filter(|double| double.is_finite())?;
        let value = meaning.apply(double, rules.is_1904).unwrap_or(DataRef::Float(double));
        self.cells.push(at, Value::Parsed(rules.amend(style, &value).as_ref().unwrap_or(&value)))
    }
}

/// Tells whether a number is sure to be spelled the same again once it is a double.
#[inline(always)]
fn is_shortest(written: &[u8]) -> bool {
    let unsigned = written.strip_prefix(b"-").unwrap_or(written);
    let whole = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_whole_plain = whole == 1 || whole > 1 && unsigned[0] != b'0';
    unsigned.len() <= 15
        && is_whole_plain
        && match &unsigned[whole..] {
            [] => written != b"-0",
            [b'.', fraction @ .., b'1'..=b'9'] => {
                fraction.iter().all(u8::is_ascii_digit) && !unsigned.starts_with(b"0.0000")
            }
            _ => false,
        }
}

#[inline(always)]
fn address(written: &str) -> Option<Address> {
    let letters = written.bytes().take(3).take_while(u8::is_ascii_uppercase);
    let (count, column) =
        letters.fold((0, 0), |(count, column), letter| (count + 1, column * 26 + u32::from(letter - b'A') + 1));
    let column = column.checked_sub(1).filter(|column| *column < COLUMNS_MAX)?;
    Some(Address { row: row_index(written.get(count..)?)?, column })
}

#[inline(always)]
fn row_index(digits: &str) -> Option<u32> {
    number(digits)?.checked_sub(1).filter(|row| *row < ROWS_MAX)
}

//! Works out what a cell's number format says of its value, and reads the formats of xlsx that calamine passes over.

use std::collections::HashMap;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, NumberFormat, Style, Xlsx};
use landfall_core::Result;

use super::{address::Address, built_in, refusal::damaged, workbook::Spooled};

/// These are the letters for a day, month, year, hour, minute and second in Thai formats.
const THAI_UNITS: &str = "วดปชนท";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Meaning {
    #[default]
    Plain,
    Text,
    /// A format such as `00000` or `000-00-0000` shows a code, whose leading zeros are only in the format.
    Code(String),
    /// The format shows a date, a time of day, or both.
    Date,
    /// The format shows a length of time, as `[h]:mm` does.
    Length,
}

impl Meaning {
    /// Takes a format's code, or a name such as `Short Date`, which HTML and Excel 2003 XML use.
    pub(super) fn of(format: &str) -> Self {
        let bare: String = format.chars().filter(|mark| !matches!(mark, '\\' | '"')).collect();
        if bare.starts_with("000") && bare.bytes().all(|mark| matches!(mark, b'0' | b'-' | b' ')) {
            return Self::Code(bare);
        }
        let format = format.to_lowercase();
        let is_unit = |letter: char| "ymdhs".contains(letter) || THAI_UNITS.contains(letter);
        let is_of_date = |letter: char| is_unit(letter) || "abegnp".contains(letter);
        let tokens = tokens(&format);
        if bare == "@" {
            Self::Text
        } else if ["[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]", "[ช]"].iter().any(|unit| format.starts_with(unit)) {
            Self::Length
        } else if format.ends_with(" date")
            || format.ends_with(" time")
            || (tokens.contains(is_unit)
                && !tokens.starts_with('0')
                && !tokens.contains('#')
                && tokens.chars().filter(char::is_ascii_alphabetic).all(is_of_date))
        {
            Self::Date
        } else {
            Self::Plain
        }
    }

    /// Returns what a number in this format stands for, if that is not the number itself.
    pub(super) fn apply(&self, number: f64, is_1904: bool) -> Option<DataRef<'static>> {
        let serial = |kind| Some(DataRef::DateTime(ExcelDateTime::new(number, kind, is_1904)));
        match self {
            Self::Date => serial(ExcelDateTimeType::DateTime),
            Self::Length => serial(ExcelDateTimeType::TimeDelta),
            Self::Code(picture) if (0.0..1e15).contains(&number) && number.fract() == 0.0 => {
                Some(DataRef::String(fill(picture, number as u64)))
            }
            _ => None,
        }
    }
}

/// Returns the section of a format for positive numbers, less its literal text, colours and locale.
fn tokens(format: &str) -> String {
    let mut tokens = String::new();
    let mut marks = format.chars();
    while let Some(mark) = marks.next() {
        match mark {
            ';' => break,
            '"' => _ = marks.find(|end| *end == '"'),
            '[' => _ = marks.find(|end| *end == ']'),
            '\\' | '_' | '*' => _ = marks.next(),
            _ => tokens.push(mark),
        }
    }
    tokens
}

/// A correction to what calamine makes of a cell of xlsx.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Rule {
    /// calamine gives a plain number for a code, and for a date or a time in a Thai format.
    Missed(Meaning),
    /// calamine takes the bare letters of a format such as `0.00 USD` for those of a date.
    Amount,
}

impl Rule {
    fn of_style(format: &NumberFormat) -> Option<Self> {
        match format.format_id.and_then(|id| built_in::stand_in(id.try_into().ok()?)) {
            // calamine gives this code to any format that the workbook does not define.
            Some(built_in::LENGTH_OF_TIME) if format.format_code == "General" => Some(Self::Missed(Meaning::Length)),
            Some(_) if format.format_code == "General" => Some(Self::Missed(Meaning::Date)),
            _ => Self::of(&format.format_code),
        }
    }

    fn of(format: &str) -> Option<Self> {
        match Meaning::of(format) {
            code @ Meaning::Code(_) => return Some(Self::Missed(code)),
            time @ (Meaning::Date | Meaning::Length) if format.contains(|unit| THAI_UNITS.contains(unit)) => {
                return Some(Self::Missed(time));
            }
            _ => {}
        }
        // The format counts only up to the first text that is marked as such, or the section for negative numbers.
        let plain = format.split(['"', '\\', '[', '_', '*', ';']).next()?;
        let (before, letters) = plain.split_at(plain.find(char::is_alphabetic)?);
        let is_exponent = letters.starts_with(['e', 'E']) && letters[1..].starts_with(['+', '-']);
        // A date's format can have zeros too, as in `00:mm:ss.000`.
        let has_digits = before.trim() == "0" || plain.contains("0.0") || plain.contains("#0");
        (has_digits && !is_exponent && !plain.contains([':', '/'])).then_some(Self::Amount)
    }

    fn apply(&self, value: &DataRef<'_>, is_1904: bool) -> Option<DataRef<'static>> {
        match (self, value) {
            (Self::Amount, DataRef::DateTime(serial)) => Some(DataRef::Float(serial.as_f64())),
            (Self::Missed(meaning), DataRef::Float(number)) => meaning.apply(*number, is_1904),
            _ => None,
        }
    }
}

/// Digits that the picture has no place for go in front, as Excel shows them.
fn fill(picture: &str, mut number: u64) -> String {
    let mut code: Vec<u8> = picture.into();
    for place in code.iter_mut().rev().filter(|place| **place == b'0') {
        *place = b'0' + (number % 10) as u8;
        number /= 10;
    }
    let front = if number > 0 { number.to_string() } else { String::new() };
    front + &String::from_utf8_lossy(&code)
}

/// The corrections that a workbook's styles need.
#[derive(Default)]
pub(super) struct Rules {
    /// The rules are indexed by style.
    by_style: Vec<Option<Rule>>,
    pub(super) is_1904: bool,
}

impl Rules {
    pub(super) fn of(styles: &[Style], is_1904: bool) -> Self {
        let by_style = styles.iter().map(|style| Rule::of_style(style.number_format.as_ref()?));
        Self { by_style: by_style.collect(), is_1904 }
    }

    pub(super) fn has_one_for(&self, style: usize) -> bool {
        self.by_style.get(style).is_some_and(Option::is_some)
    }

    /// Returns what a cell in this style means, if that is not `value`.
    pub(super) fn amend(&self, style: usize, value: &DataRef<'_>) -> Option<DataRef<'static>> {
        self.by_style.get(style)?.as_ref()?.apply(value, self.is_1904)
    }
}

/// Cells of one style, one below another.
struct Run {
    top: u32,
    bottom: u32,
    style: u32,
}

/// The cells of a sheet whose formats need a correction.
#[derive(Default)]
pub(super) struct Formats {
    rules: Rules,
    /// Each column's runs are listed from the top down.
    runs: HashMap<u32, Vec<Run>>,
}

impl Formats {
    /// calamine gives a cell's style or its formula but not both, so this takes a pass of its own. Most workbooks
    /// have no such format, and are spared it.
    pub(super) fn find(book: &mut Xlsx<Spooled>, sheet: &str) -> Result<Self> {
        let is_1904 = book.has_1904_epoch();
        let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
        let mut formats = Self { rules: Rules::of(reader.styles(), is_1904), ..Self::default() };
        if formats.rules.by_style.iter().all(Option::is_none) {
            return Ok(formats);
        }
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
            if formats.rules.amend(style, cell.get_value()).is_none() {
                continue;
            }
            let (row, column) = cell.get_position();
            let style = style as u32;
            let runs = formats.runs.entry(column).or_default();
            match runs.last_mut() {
                Some(run) if run.style == style && run.bottom.checked_add(1) == Some(row) => run.bottom = row,
                _ => runs.push(Run { top: row, bottom: row, style }),
            }
        }
        Ok(formats)
    }

    /// Returns what a cell means, if that is not `value`.
    pub(super) fn amend(&self, at: Address, value: &DataRef<'_>) -> Option<DataRef<'static>> {
        let runs = self.runs.get(&at.column)?;
        let run = runs.get(runs.partition_point(|run| run.bottom < at.row)).filter(|run| run.top <= at.row)?;
        self.rules.amend(run.style as usize, value)
    }
}

#[cfg(test)]
mod tests {
    use super::{Meaning, Rule};

    #[test]
    fn formats_are_dates_only_by_their_own_letters() {
        for format in ["Short Date", "Long Time", "dd/mm/yyyy", "[$-409]d\\-mmm;@", "h:mm AM/PM", "mm:ss.0", "ว/ด/ปปปป"]
        {
            assert_eq!(Meaning::of(format), Meaning::Date, "{format}");
        }
        for format in
            ["General", "Standard", "Fixed", "Yes/No", "0.00E+00", "0.0 m", "\"days\" 0", "[Red]0", "#,##0 บาท"]
        {
            assert_eq!(Meaning::of(format), Meaning::Plain, "{format}");
        }
    }

    #[test]
    fn dates_and_plain_numbers_have_no_rule() {
        let dates = ["dd/mm/yyyy 00:00", "00:mm:ss.000", "mm:ss.0", "20yy", "[$-409]d-mmm", "dd.mm.yyyy"];
        for format in dates.into_iter().chain(["General", "0", "00", "000.00", "0.00E+00", "#,##0.00\\ \"EUR\""]) {
            assert_eq!(Rule::of(format), None, "{format}");
        }
    }
}

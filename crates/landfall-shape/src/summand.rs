//! Reads one column's values as exact amounts, for a control total.

use landfall_core::{CellKind, values::write_decimal};

use crate::{
    Shape,
    convention::Question,
    lookup::Lookup,
    names::{NameStyle, squashed, symbols},
    parse::{Amount, Marks, Number, Side, Strictness},
};

/// Amounts are held with this many decimal places.
const SCALE: u8 = 12;

/// A column as the files have it, and how its numbers are written.
#[derive(Debug)]
pub struct Summand {
    /// The first of these names that a file has is used.
    names: Vec<String>,
    name_style: NameStyle,
    /// The config allows these marks. Reading by the wrong ones makes the total disagree, so no mistake goes unnoticed.
    marks: Vec<Marks>,
    implied_decimals: u8,
    negative: Side,
}

impl Shape {
    /// Prepares to sum a column. `column` is its name in the files or in `columns`.
    pub fn summand(&self, column: &str) -> Summand {
        let is_it = |name: &String| {
            squashed(name) == squashed(column) && (symbols(column).is_empty() || symbols(name) == symbols(column))
        };
        let declared = self.declared.iter().find(|entry| is_it(&entry.key) || entry.from.iter().any(is_it));
        let allowed = Question::Marks.answers().into_iter().filter(|convention| self.notation.allows(*convention));
        Summand {
            names: declared.map_or_else(|| vec![column.to_owned()], |column| column.sources().to_vec()),
            name_style: self.name_style,
            marks: allowed.map(|convention| self.notation.marks(convention)).collect(),
            implied_decimals: declared.map_or(0, |column| column.implied_decimals),
            negative: declared.and_then(|column| column.negative).unwrap_or_default(),
        }
    }
}

impl Summand {
    pub fn position(&self, names: &[String]) -> Option<usize> {
        let lookup = Lookup::new(self.name_style, names);
        self.names.iter().find_map(|name| lookup.places(name).first().copied())
    }

    /// Reads an amount. Returns `None` if `text` is not a number.
    pub fn read(&self, kind: CellKind, text: &[u8]) -> Option<i128> {
        let marks = if kind == CellKind::Number { &[Marks::JSON] } else { &self.marks[..] };
        let text = text.trim_ascii();
        let parse = |marks: &Marks| {
            Number::parse(text, *marks, Strictness::Lenient)
                .or_else(|| Amount::split(text)?.number(*marks, self.negative))
        };
        let number = marks.iter().find_map(parse)?.with_implied_decimals(self.implied_decimals);
        number.to_decimal(38, SCALE).or_else(|| number.to_decimal_without_noise(38, SCALE))
    }

    pub fn show(amount: i128) -> String {
        let mut text = Vec::new();
        write_decimal(amount, SCALE, &mut text);
        String::from_utf8_lossy(&text).trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

//! Reading one column's values as exact amounts, for a control total.

use landfall_core::{CellKind, values::write_decimal};

use crate::{
    Shape,
    convention::Question,
    lookup::Lookup,
    names::{NameStyle, signs, squashed},
    parse::{Amount, Marks, Number, Rigor, Side},
};

/// An amount counts units of ten to the minus this.
const SCALE: u8 = 12;

/// A column as the files have it, and how its numbers are written.
#[derive(Debug)]
pub struct Summand {
    /// Of these, the first that a file has is taken.
    names: Vec<String>,
    name_style: NameStyle,
    /// Those that the keys allow. A total that is read by the wrong ones disagrees, so nothing passes in silence.
    marks: Vec<Marks>,
    implied_decimals: u8,
    negative: Side,
}

impl Shape {
    /// `column` is its name in the files or in `columns`.
    pub fn summand(&self, column: &str) -> Summand {
        let is_it = |name: &String| {
            squashed(name) == squashed(column) && (signs(column).is_empty() || signs(name) == signs(column))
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

    /// The amount, if `text` is a number.
    pub fn read(&self, kind: CellKind, text: &[u8]) -> Option<i128> {
        let marks = if kind == CellKind::Number { &[Marks::JSON] } else { &self.marks[..] };
        let text = text.trim_ascii();
        let parse = |marks: &Marks| {
            Number::parse(text, *marks, Rigor::Lenient).or_else(|| Amount::split(text)?.number(*marks, self.negative))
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

//! Reading one column's values as exact amounts, for a control total.

use landfall_core::{CellKind, values::write_decimal};

use crate::{
    Shape,
    convention::Question,
    names::{NameStyle, squashed},
    parse::{Amount, Marks, Number, Rigor, Side},
};

/// An amount counts units of ten to the minus this.
const SCALE: u8 = 12;

/// A column as the files have it, and how its numbers are written.
#[derive(Debug)]
pub struct Summand {
    squashed_name: String,
    /// Those that the keys allow. A total that is read by the wrong ones disagrees, so nothing passes in silence.
    marks: Vec<Marks>,
    implied_decimals: u8,
    negative: Side,
}

impl Shape {
    /// `column` is its name in the files or in `columns`.
    pub fn summand(&self, column: &str) -> Summand {
        let wanted = squashed(column);
        let declared = self.declared.iter().find(|it| squashed(&it.key) == wanted || squashed(it.source()) == wanted);
        let allowed = Question::Marks.answers().into_iter().filter(|convention| self.notation.allows(*convention));
        Summand {
            squashed_name: declared.map_or(wanted, |column| squashed(column.source())),
            marks: allowed.map(|convention| self.notation.marks(convention)).collect(),
            implied_decimals: declared.map_or(0, |column| column.implied_decimals),
            negative: declared.and_then(|column| column.negative).unwrap_or_default(),
        }
    }
}

impl Summand {
    pub fn position(&self, names: &[String]) -> Option<usize> {
        let is_ours = |index: &usize| squashed(&NameStyle::Snake.natural(&names[*index], *index)) == self.squashed_name;
        (0..names.len()).find(is_ours)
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

//! Parses amounts as accounts write them: `($4.50)`, `-950,00 €`, `USD 12.00`, `5.00 DR`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Currency, Marks, Number, Strictness, currency::is_code, may_be_value};

/// No amount is longer than this, even with padding, so longer text is refused at once.
const AMOUNT_BYTES_MAX: usize = 80;

/// The side of an account that an amount is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Side {
    #[default]
    #[serde(rename = "DR")]
    Debit,
    #[serde(rename = "CR")]
    Credit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sign {
    Plus,
    Minus,
    Side(Side),
}

/// An amount, split into its digits and the sign and currency around them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount<'a> {
    /// The digits include their marks, but no sign.
    pub digits: &'a [u8],
    pub currency: Option<Currency>,
    /// The currency stands before the digits.
    pub currency_leads: bool,
    /// The currency is given by a sign such as `$`, which no id starts with.
    pub has_symbol: bool,
    has_code: bool,
    sign: Option<Sign>,
    is_bracket_open: bool,
}

impl<'a> Amount<'a> {
    /// Splits an amount. Returns `None` if `text` has anything else around its digits, or gives its sign twice.
    pub fn split(text: &'a [u8]) -> Option<Self> {
        if text.len() > AMOUNT_BYTES_MAX || !may_be_value(text) {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        let mut amount = Self::default();
        let mut rest = text;
        while !matches!(rest.as_bytes(), [] | [b'0'..=b'9', ..] | [b'.' | b',', b'0'..=b'9', ..]) {
            rest = amount.take(rest, true)?;
        }
        let Some(last) = rest.bytes().rposition(|byte| byte.is_ascii_digit()) else {
            // A spreadsheet's accounting format shows zero as `$ -`.
            let is_zero = amount.currency.is_some() && amount.sign == Some(Sign::Minus) && !amount.is_bracket_open;
            return (is_zero && amount.has_symbol).then_some(Self { digits: b"0", sign: None, ..amount });
        };
        amount.digits = &rest.as_bytes()[..=last];
        rest = &rest[last + 1..];
        while !rest.is_empty() {
            rest = amount.take(rest, false)?;
        }
        (!amount.is_bracket_open && amount.digits.len() < text.len()).then_some(amount)
    }

    /// Notes the sign, bracket, space or word that `text` starts with, and returns what follows it.
    fn take<'t>(&mut self, text: &'t str, leads: bool) -> Option<&'t str> {
        let first = text.chars().next()?;
        match first {
            '(' if leads => {
                self.set_sign(Sign::Minus)?;
                self.is_bracket_open = true;
            }
            ')' if !leads && self.is_bracket_open => self.is_bracket_open = false,
            '-' | '−' | '–' => self.set_sign(Sign::Minus)?,
            '+' => self.set_sign(Sign::Plus)?,
            _ if first.is_whitespace() => {}
            _ => return self.take_word(text, leads),
        }
        Some(&text[first.len_utf8()..])
    }

    fn take_word<'t>(&mut self, text: &'t str, leads: bool) -> Option<&'t str> {
        let ends_word = |letter: char| letter.is_ascii_digit() || letter.is_whitespace() || "()-−–+.,".contains(letter);
        let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));
        let is_symbol = !word.chars().all(char::is_alphabetic);
        match word {
            "DR" | "Dr" | "dr" | "DB" => self.set_sign(Sign::Side(Side::Debit))?,
            "CR" | "Cr" | "cr" => self.set_sign(Sign::Side(Side::Credit))?,
            _ => self.set_currency(word, is_symbol, leads)?,
        }
        // The point of `Rs.50` ends an abbreviation, and that of `$.50` starts a fraction.
        let is_abbreviation = !is_symbol && word.chars().any(char::is_lowercase);
        Some(if is_abbreviation { rest.strip_prefix('.').unwrap_or(rest) } else { rest })
    }

    fn set_sign(&mut self, sign: Sign) -> Option<()> {
        self.sign.replace(sign).is_none().then_some(())
    }

    /// Records a currency. A code overrides a symbol, since in `$5.00 CAD` it says which dollar is meant.
    fn set_currency(&mut self, word: &str, is_symbol: bool, leads: bool) -> Option<()> {
        let currency = Currency::named(word.as_bytes())?;
        let is_taken = if is_symbol { &mut self.has_symbol } else { &mut self.has_code };
        if std::mem::replace(is_taken, true) {
            return None;
        }
        if !is_symbol || !self.has_code {
            self.currency = Some(currency);
            self.currency_leads = leads;
        }
        Some(())
    }

    pub fn side(&self) -> Option<Side> {
        if let Some(Sign::Side(side)) = self.sign { Some(side) } else { None }
    }

    /// Returns the amount's value, which is below zero if it is on the side `negative`.
    pub fn number(&self, marks: Marks, negative: Side) -> Option<Number<'a>> {
        let number = Number::parse(self.digits, marks, Strictness::Lenient).filter(|number| !number.has_exponent)?;
        let is_negative = self.sign == Some(Sign::Minus) || self.side() == Some(negative);
        Some(if is_negative { number.negated() } else { number })
    }
}

/// Accepts the start of every amount that does not start like a plain number. It runs on every value of a text column,
/// so it must be fast.
#[inline]
pub(super) fn may_lead(text: &[u8]) -> bool {
    match text {
        // These bytes start the signs of currencies and the dashes.
        [b'(' | b'$' | 0xc2 | 0xe2 | 0xef, ..] | [0xe0, 0xb8, 0xbf, ..] => true,
        [_, _, _, fourth, ..] if is_code(&text[..3]) => !fourth.is_ascii_alphabetic(),
        [b'A'..=b'Z', b'$', ..] | [b'A'..=b'Z', b'A'..=b'Z', b'$' | 0xc2, ..] | [b'R', b' ' | b'0'..=b'9', ..] => true,
        [b'R', b'M', b'B', next, ..]
        | [b'S', b'F', b'r', next, ..]
        | [b'R', b's' | b'p' | b'M', next, ..]
        | [b'k' | b'K' | b'F', b'r', next, ..]
        | [b'D' | b'C', b'R' | b'r', next, ..] => !next.is_ascii_alphabetic(),
        _ => false,
    }
}

//! Parses numbers as exact decimals, however they are spelt. They only serve to check sums, and never become values.

use super::{value::year, words::lists};

/// These currency codes exclude those that are also usual words or prefixes of ids, such as `ALL` and `TOP`.
const CURRENCIES: &str = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ZAR|SGD|HKD|AED|\
    RUB|kr|zł|Kč|Ft|lei|TL|Rs|Rp|руб|грн|円|元|원";
/// No amount is longer, so other text is soon passed over.
const BYTES_MAX: usize = 400;
/// Decimal places beyond these are cut off.
const PLACES: u32 = 12;
/// A longer run of digits is a code.
const WHOLE_DIGITS_MAX: u32 = 20;
/// A spreadsheet adds in binary, which leaves its sums exact to about this many digits.
const SIGNIFICANT_DIGITS: u32 = 13;
/// A total may have been rounded to cents after adding.
const PLACES_COMPARED_MIN: u32 = 2;

/// A number as it reads with a decimal point, and as it reads with a decimal comma. At least one of them is possible.
#[derive(Clone, Copy, Debug)]
pub(super) struct Amount(pub(super) [Option<Decimal>; 2]);

#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal {
    /// This is the number times ten to the power of [`PLACES`].
    pub(super) units: i128,
    whole_digits: u32,
    places: u32,
}

impl Amount {
    pub(super) fn parse(value: &[u8]) -> Option<Self> {
        if value.len() > BYTES_MAX || !value.iter().any(u8::is_ascii_digit) {
            return None;
        }
        let text = str::from_utf8(value).ok()?;
        let digits = without_currency(trimmed(text));
        if !digits.chars().all(|c| matches!(c, '0'..='9' | '.' | ',') || is_ornament(c)) {
            return None;
        }
        let is_negative = digits.len() < text.len() && text.contains(is_sign);
        let readings = [b'.', b','].map(|mark| Decimal::parse(digits.as_bytes(), mark, is_negative));
        readings.iter().any(Option::is_some).then_some(Self(readings))
    }

    pub(super) fn is_zero(self) -> bool {
        self.0.iter().flatten().all(|decimal| decimal.units == 0)
    }

    pub(super) fn is_count(self, count: u64) -> bool {
        self.0.iter().flatten().any(|decimal| decimal.units == i128::from(count) * 10_i128.pow(PLACES))
    }
}

fn is_ornament(c: char) -> bool {
    c.is_whitespace() || matches!(c, '$' | '£' | '¥' | '₠'..='₿' | '%' | '\'' | '’' | '+')
}

fn is_sign(c: char) -> bool {
    matches!(c, '-' | '−' | '–' | '(' | ')')
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(|c| is_sign(c) || is_ornament(c))
}

/// Strips the letters that name a currency before or after a number. `EUR 2026` is a heading, and keeps them.
fn without_currency(text: &str) -> &str {
    let (before, rest) = text.split_at(text.len() - text.trim_start_matches(char::is_alphabetic).len());
    let (rest, after) = rest.split_at(rest.trim_end_matches(char::is_alphabetic).len());
    let is_currency = match (before, after) {
        ("", "") => false,
        // These letters qualify a sign, as in `R$`.
        (word, "") if word.len() < 3 && rest.starts_with('$') => true,
        (word, "") => rest.starts_with(char::is_whitespace) && lists(CURRENCIES, word),
        ("", word) => lists(CURRENCIES, word),
        _ => false,
    };
    if is_currency && year(trimmed(rest).as_bytes()).is_none() { trimmed(rest) } else { text }
}

impl Decimal {
    /// Of the point and the comma, the one that is not `mark` sets off thousands, or lakhs.
    fn parse(text: &[u8], mark: u8, is_negative: bool) -> Option<Self> {
        let mut parts = text.splitn(2, |byte| *byte == mark);
        let whole = parts.next()?;
        let fraction = parts.next().unwrap_or_default();
        let mut groups = whole.split(|byte| matches!(byte, b'.' | b',')).map(<[u8]>::len);
        // The first group may be of any length.
        groups.next();
        let is_grouped_well = groups.next_back().is_none_or(|last| last == 3) && groups.all(|it| matches!(it, 2 | 3));
        let whole = whole.iter().filter(|byte| byte.is_ascii_digit());
        let whole_digits = u32::try_from(whole.clone().count()).ok().filter(|count| *count <= WHOLE_DIGITS_MAX)?;
        if !is_grouped_well || !fraction.iter().all(u8::is_ascii_digit) || whole_digits == 0 && fraction.is_empty() {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(PLACES as usize)];
        let places = fraction.len() as u32;
        let digits = whole.chain(fraction).fold(0, |number: i128, digit| number * 10 + i128::from(digit - b'0'));
        let units = digits * 10_i128.pow(PLACES - places);
        Some(Self { units: if is_negative { -units } else { units }, whole_digits, places })
    }

    /// Tells whether this is `sum`, in all the places that it is written with.
    pub(super) fn is_sum(self, sum: i128) -> bool {
        let places = self.places.min(SIGNIFICANT_DIGITS.saturating_sub(self.whole_digits).min(PLACES - 3));
        self.units.abs_diff(sum) <= 10_u128.pow(PLACES - places.max(PLACES_COMPARED_MIN)) / 2
    }
}

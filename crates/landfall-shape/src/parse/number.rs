//! Parses numbers in any spelling. They are held as digits, so that nothing is rounded on the way to a type.

use landfall_core::values::float_keeps_digits;

use super::{Strictness, double, plain::FLOAT_DIGITS};

/// The punctuation of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks {
    pub decimal: u8,
    /// Any one of these, unless it is the decimal mark, may stand between groups of three digits.
    pub thousands: &'static [&'static str],
}

impl Marks {
    pub const JSON: Self = Self { decimal: b'.', thousands: &[] };
    /// The last three are the thin and no-break spaces with which French and Nordic locales group digits.
    pub const USUAL_THOUSANDS: &[&str] = &[",", ".", " ", "'", "’", "\u{a0}", "\u{202f}", "\u{2009}"];
}

/// Tells whether a number has a point or a comma, so that the choice of decimal mark matters to it.
pub(crate) fn has_mark(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'.' | b','))
}

/// A number whose value is its significant digits times ten to `power`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number<'a> {
    /// The text is kept if the standard library reads it as the same number.
    standard_text: Option<&'a [u8]>,
    negative: bool,
    /// This slice runs from the first digit that is not zero to the last, and includes any marks between them.
    significant: &'a [u8],
    digit_count: usize,
    power: i64,
    /// This many digits follow the decimal mark, if there is one.
    written_scale: Option<usize>,
    pub has_exponent: bool,
    /// This mark stands between the groups of digits.
    pub grouping: Option<&'static str>,
    /// The text is a number only when read [leniently](Strictness::Lenient).
    pub is_loose: bool,
    /// The text is spelled as codes and phone numbers are: `007`, `1E5`, `+49` or `5.`.
    pub could_be_a_code: bool,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a [u8], marks: Marks, strictness: Strictness) -> Option<Self> {
        let (unsigned, negative, sign_trails) = match text {
            [sign @ (b'-' | b'+'), unsigned @ ..] => (unsigned, *sign == b'-', false),
            // These three bytes are a typographer's minus.
            [0xe2, 0x88, 0x92, unsigned @ ..] => (unsigned, true, false),
            [b'(', unsigned @ .., b')'] | [unsigned @ .., b'-'] | [unsigned @ .., 0xe2, 0x88, 0x92] => {
                (unsigned, true, true)
            }
            unsigned => (unsigned, false, false),
        };
        let (whole_len, grouping) = whole(unsigned, marks)?;
        let is_standard = grouping.is_none() && !sign_trails;
        let written_scale = (unsigned.get(whole_len) == Some(&marks.decimal)).then(|| run(&unsigned[whole_len + 1..]));
        let (mantissa, suffix) = unsigned.split_at(whole_len + written_scale.map_or(0, |scale| scale + 1));
        let scale = written_scale.unwrap_or(0);
        let exponent = match suffix {
            _ if whole_len + scale == 0 => return None,
            // The dash of `950,-` stands for no cents, and is no minus.
            [] if sign_trails && written_scale == Some(0) => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] if is_standard => str::from_utf8(exponent).ok()?.parse::<i32>().ok()?,
            _ => return None,
        };
        let has_plus = text[0] == b'+';
        let could_be_a_code = whole_len > 1 && unsigned[0] == b'0'
            || written_scale.is_none() && (has_plus || suffix.get(1).is_some_and(u8::is_ascii_digit))
            || written_scale == Some(0);
        let is_loose = could_be_a_code || has_plus || whole_len == 0;
        if is_loose && strictness == Strictness::Strict {
            return None;
        }

        let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
        let count_digits = |bytes: &[u8]| bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
        let end = mantissa.iter().rposition(is_significant).map_or(0, |last| last + 1);
        let significant = &mantissa[mantissa.iter().position(is_significant).unwrap_or(0)..end];
        let power = i64::from(exponent) - scale as i64 + count_digits(&mantissa[end..]) as i64;
        Some(Self {
            standard_text: (is_standard && marks.decimal == b'.' && text[0].is_ascii()).then_some(text),
            negative,
            significant,
            digit_count: count_digits(significant),
            power: if significant.is_empty() { 0 } else { power },
            written_scale,
            has_exponent: !suffix.is_empty(),
            grouping,
            is_loose,
            could_be_a_code,
        })
    }

    pub fn negated(self) -> Self {
        Self { standard_text: None, negative: !self.negative, ..self }
    }

    /// Puts the point `places` from the right, unless the number has its own.
    pub fn with_implied_decimals(self, places: u8) -> Self {
        if places == 0 || self.written_scale.is_some() || self.has_exponent || self.digit_count == 0 {
            return self;
        }
        Self { standard_text: None, power: self.power - i64::from(places), ..self }
    }

    pub fn whole_digits(&self) -> usize {
        usize::try_from(self.magnitude()).unwrap_or(0)
    }

    /// Counts the digits after the point as they are written, so that `1.50` has two. A number with an exponent has as
    /// many as it needs.
    pub fn scale(&self) -> usize {
        let needed = usize::try_from(-self.power).unwrap_or(0);
        if self.has_exponent { needed } else { self.written_scale.unwrap_or(needed) }
    }

    pub fn to_integer(self) -> Option<i64> {
        self.to_decimal(19, 0)?.try_into().ok()
    }

    /// Returns the unscaled value, if it fits with no digit lost.
    pub fn to_decimal(self, precision: u8, scale: u8) -> Option<i128> {
        if self.digit_count == 0 {
            return Some(0);
        }
        let zeros = u32::try_from(self.power + i64::from(scale)).ok()?;
        if self.magnitude() + i64::from(scale) > i64::from(precision) {
            return None;
        }
        let magnitude = self.significand() * 10i128.pow(zeros);
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// Returns the unscaled value of a float such as `903.9000000000001`, if the 15 digits that a spreadsheet would
    /// show fit.
    ///
    /// The last of those digits must lie past the scale, or a true digit could be rounded into the result.
    pub fn to_decimal_without_noise(self, precision: u8, scale: u8) -> Option<i128> {
        let noise_digits = self.digit_count.checked_sub(FLOAT_DIGITS).filter(|count| (1..=2).contains(count))?;
        let kept_digits = self.magnitude() + i64::from(scale);
        let zeros = u32::try_from(FLOAT_DIGITS as i64 - kept_digits).ok().filter(|zeros| (1..=15).contains(zeros))?;
        let noise_unit = 10i128.pow(noise_digits as u32);
        let shown = (self.significand() + noise_unit / 2) / noise_unit;
        let magnitude = shown / 10i128.pow(zeros);
        let fits = shown % 10i128.pow(zeros) == 0 && magnitude < 10i128.pow(precision.into());
        fits.then_some(if self.negative { -magnitude } else { magnitude })
    }

    /// Returns the nearest float, unless the number is too large or too small for one.
    pub fn to_float(self) -> Option<f64> {
        let float: f64 = match self.standard_text {
            Some(text) => str::from_utf8(text).ok()?.parse().ok()?,
            None => {
                let digits: String = self.digits().map(char::from).collect();
                format!("{}0{digits}e{}", if self.negative { "-" } else { "" }, self.power).parse().ok()?
            }
        };
        (float.is_finite() && (float != 0.0 || self.digit_count == 0)).then_some(float)
    }

    /// Returns the float that prints as this same number, if there is one.
    pub fn to_exact_float(self) -> Option<f64> {
        if let (16 | 17, Ok(scale)) = (self.digit_count, usize::try_from(-self.power))
            && let Some(magnitude) = double::printed(self.significand() as u64, scale)
        {
            return Some(if self.negative { -magnitude } else { magnitude });
        }
        let float = self.to_float()?;
        if self.digit_count <= FLOAT_DIGITS && float.is_normal() {
            return Some(float);
        }
        let mut buffer = ryu::Buffer::new();
        let printed = Number::parse(buffer.format_finite(float).as_bytes(), Marks::JSON, Strictness::Lenient)?;
        (printed.power == self.power && printed.digits().eq(self.digits())).then_some(float)
    }

    /// Returns the nearest float, if it has every digit that was written. Unlike [`Self::to_exact_float`], this takes a
    /// float that was printed with more digits than it needs, such as `0.10000000000000001`.
    pub fn to_unrounded_float(self) -> Option<f64> {
        self.to_exact_float().or_else(|| self.to_float().filter(|float| float_keeps_digits(*float, self.digits())))
    }

    /// Counts the places by which the first significant digit stands before the point.
    fn magnitude(&self) -> i64 {
        self.digit_count as i64 + self.power
    }

    /// Returns the significant digits as one number. There must be 38 at most.
    fn significand(&self) -> i128 {
        self.digits().fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'))
    }

    fn digits(&self) -> impl Iterator<Item = u8> + Clone {
        self.significant.iter().copied().filter(u8::is_ascii_digit)
    }
}

fn run(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Returns the length of the part before the point, and the mark between its groups. The last group must have three
/// digits, or `1,5` would pass for fifteen. The inner groups all have three, or all have two as in the Indian
/// `12,34,567`.
fn whole(text: &[u8], marks: Marks) -> Option<(usize, Option<&'static str>)> {
    let first_group = run(text);
    let follows = |mark: &&str| mark.as_bytes() != [marks.decimal] && text[first_group..].starts_with(mark.as_bytes());
    let Some(mark) = marks.thousands.iter().copied().find(follows) else { return Some((first_group, None)) };
    let is_indian = mark == "," && run(&text[first_group + 1..]) == 2;
    let inner_group = if is_indian { 2 } else { 3 };
    if !(1..=inner_group).contains(&first_group) || text[0] == b'0' {
        return None;
    }
    let mut rest = &text[first_group + mark.len()..];
    loop {
        let group = run(rest);
        match rest[group..].strip_prefix(mark.as_bytes()) {
            Some(next) if group == inner_group => rest = next,
            None if group == 3 => return Some((text.len() - rest.len() + group, Some(mark))),
            _ => return None,
        }
    }
}

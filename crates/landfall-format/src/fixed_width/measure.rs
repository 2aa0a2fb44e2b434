//! Defines the units in which the widths of fields are counted.
//!
//! Text is UTF-8 by the time that it is measured. Bytes of the file can still be counted, for each encoding in which
//! a character alone tells how many it took.

use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, SHIFT_JIS, UTF_8};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Unit {
    #[default]
    Chars,
    Bytes,
}

/// In each of these an ASCII character counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    Chars,
    Utf8Bytes,
    ShiftJisBytes,
    EucKrBytes,
    GbkBytes,
    Big5Bytes,
}

impl Measure {
    pub(super) fn of(unit: Unit, encoding: &'static Encoding) -> Result<Self, String> {
        match unit {
            Unit::Bytes if encoding == UTF_8 => Ok(Self::Utf8Bytes),
            Unit::Bytes if encoding == SHIFT_JIS => Ok(Self::ShiftJisBytes),
            Unit::Bytes if encoding == EUC_KR => Ok(Self::EucKrBytes),
            Unit::Bytes if encoding == GBK => Ok(Self::GbkBytes),
            Unit::Bytes if encoding == BIG5 => Ok(Self::Big5Bytes),
            Unit::Bytes if !encoding.is_single_byte() => Err(format!(
                "widths cannot be counted in bytes of {}, only of UTF-8, Shift_JIS, EUC-KR, GBK, Big5 and \
                 single-byte encodings; set format.unit = \"chars\"",
                encoding.name()
            )),
            _ => Ok(Self::Chars),
        }
    }

    pub(super) fn length(self, text: &[u8]) -> usize {
        self.take(text, usize::MAX).1
    }

    /// Returns where the first `wanted` units of `text` end, and how many units that is: fewer if the text ends first,
    /// and more if a character cannot be divided. Bytes of UTF-8 are divided anywhere.
    pub(super) fn take(self, text: &[u8], wanted: usize) -> (usize, usize) {
        let plain = wanted.min(text.len());
        if self == Self::Utf8Bytes || text[..plain].is_ascii() {
            return (plain, plain);
        }
        let mut end = 0;
        let mut units = 0;
        while units < wanted && end < text.len() {
            let rest = if text[end] < 0xC0 { &[] } else { &text[end + 1..] };
            let size = 1 + rest.iter().take(3).take_while(|byte| is_continuation(**byte)).count();
            units += self.units(&text[end..end + size]);
            end += size;
        }
        (end, units)
    }

    fn units(self, character: &[u8]) -> usize {
        match (self, character) {
            (Self::Chars, _) | (_, [_]) => 1,
            // These are U+0080, and the half-width katakana from U+FF61 to U+FF9F.
            (Self::ShiftJisBytes, [0xC2, 0x80] | [0xEF, 0xBD, 0xA1..=0xBF] | [0xEF, 0xBE, 0x80..=0x9F]) => 1,
            // This is the euro sign.
            (Self::GbkBytes, [0xE2, 0x82, 0xAC]) => 1,
            // These two accents share their bytes with the letter before them.
            (Self::Big5Bytes, [0xCC, 0x84 | 0x8C]) => 0,
            _ => 2,
        }
    }
}

/// Tells whether a byte of UTF-8 is any but the first of its character.
pub(super) fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

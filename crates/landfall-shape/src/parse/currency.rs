//! Recognises the symbols and codes of currencies.

use std::fmt;

/// These are the codes of ISO 4217, and a few retired ones that still occur in files.
const CODES: &[u8] =
    b"AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN \
    BZD CAD CDF CHF CLP CNH CNY COP CRC CUP CVE CZK DEM DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD \
    GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP \
    LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK \
    PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP \
    TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG";

/// This table is indexed by a code's first two letters, and has a bit for each third letter. It must be fast, because
/// every id such as `ORD123` is looked up.
static THIRD_LETTERS: [[u32; 26]; 26] = {
    let mut table = [[0; 26]; 26];
    let mut at = 0;
    while at < CODES.len() {
        table[(CODES[at] - b'A') as usize][(CODES[at + 1] - b'A') as usize] |= 1 << (CODES[at + 2] - b'A');
        at += 4;
    }
    table
};

/// A currency under its commonest name, so that `€` and `EUR` are equal. Zeros fill the bytes after the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Currency([u8; 3]);

impl Currency {
    /// Returns the currency that a symbol, a code or a usual abbreviation stands for.
    pub fn named(word: &[u8]) -> Option<Self> {
        let name = match str::from_utf8(word).ok()? {
            "$" | "US$" | "USD" => "$",
            "€" | "EUR" => "€",
            "£" | "GBP" => "£",
            "¥" | "￥" | "円" | "JPY" => "¥",
            "₹" | "Rs" | "INR" => "₹",
            "kr" | "Kr" => "kr",
            "A$" | "AU$" => "AUD",
            "C$" | "CA$" => "CAD",
            "HK$" => "HKD",
            "MX$" => "MXN",
            "NT$" => "TWD",
            "NZ$" => "NZD",
            "R$" => "BRL",
            "S$" => "SGD",
            "CN¥" | "RMB" | "元" => "CNY",
            "Fr" | "SFr" => "CHF",
            "Ft" => "HUF",
            "Kč" => "CZK",
            "lei" => "RON",
            "R" => "ZAR",
            "RM" => "MYR",
            "Rp" => "IDR",
            "zł" => "PLN",
            "₺" | "TL" => "TRY",
            "₽" | "руб" => "RUB",
            "₴" | "грн" => "UAH",
            "₩" | "원" => "KRW",
            "₪" => "ILS",
            "₫" => "VND",
            "₦" => "NGN",
            "₱" => "PHP",
            "₸" => "KZT",
            "฿" => "THB",
            code if is_code(word) => code,
            _ => return None,
        };
        let mut bytes = [0; 3];
        bytes[..name.len()].copy_from_slice(name.as_bytes());
        Some(Self(bytes))
    }

    /// Tells whether writers who put this currency before a number use a comma between thousands.
    pub fn groups_by_comma(self) -> bool {
        matches!(self.name(), "$" | "£" | "¥" | "₹")
    }

    fn name(&self) -> &str {
        str::from_utf8(&self.0).map_or("", |name| name.trim_end_matches('\0'))
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[inline]
pub(super) fn is_code(word: &[u8]) -> bool {
    let [first @ b'A'..=b'Z', second @ b'A'..=b'Z', third @ b'A'..=b'Z'] = *word else { return false };
    THIRD_LETTERS[usize::from(first - b'A')][usize::from(second - b'A')] & 1 << (third - b'A') != 0
}

//! What an `interval` keeps. It holds months, days and microseconds apart, and a type such as `interval hour` or
//! `interval(0)` drops whatever is finer than its last field.

/// The three parts of an interval, from the coarsest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Months,
    Days,
    Micros,
}

/// An amount of one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Unit(Part, i128);

const YEAR: Unit = Unit(Part::Months, 12);
const MONTH: Unit = Unit(Part::Months, 1);
const DAY: Unit = Unit(Part::Days, 1);
const HOUR: Unit = Unit(Part::Micros, 3_600_000_000);
const MINUTE: Unit = Unit(Part::Micros, 60_000_000);
const SECOND: Unit = Unit(Part::Micros, 1_000_000);

/// Each unit by the start of its names. The first that matches counts.
const UNITS: [(&str, Unit); 15] = [
    ("mic", Unit(Part::Micros, 1)),
    ("us", Unit(Part::Micros, 1)),
    ("millis", Unit(Part::Micros, 1000)),
    ("ms", Unit(Part::Micros, 1000)),
    ("mil", Unit(Part::Months, 12_000)),
    ("mo", MONTH),
    ("m", MINUTE),
    ("s", SECOND),
    ("h", HOUR),
    ("dec", Unit(Part::Months, 120)),
    ("d", DAY),
    ("w", Unit(Part::Days, 7)),
    ("q", Unit(Part::Months, 3)),
    ("y", YEAR),
    ("c", Unit(Part::Months, 1200)),
];

fn unit_named(word: &str) -> Option<Unit> {
    UNITS.iter().find(|(start, _)| word.starts_with(start)).map(|(_, unit)| *unit)
}

/// The finest amount that a type of interval holds.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    finest: Unit,
    /// What a number without a unit counts.
    last_field: Unit,
}

impl Step {
    /// `name` is as the catalog spells it, and has so many `digits` after the second.
    pub fn of(name: &str, digits: usize) -> Self {
        let last_field = name.rsplit_once(' ').and_then(|(_, field)| unit_named(field)).unwrap_or(SECOND);
        let fraction = Unit(Part::Micros, 10_i128.pow(6_usize.saturating_sub(digits) as u32));
        Self { finest: if last_field == SECOND { fraction } else { last_field }, last_field }
    }

    pub fn keeps(self, text: &str) -> bool {
        self.amounts(&text.to_ascii_lowercase()).into_iter().all(|(number, unit)| self.holds(number, unit))
    }

    /// Reads each number in any of the server's notations, with what it counts.
    fn amounts(self, text: &str) -> Vec<(&str, Unit)> {
        let is_figure = |letter: char| letter.is_ascii_digit() || letter == '.';
        let mut amounts: Vec<(&str, Unit)> = Vec::new();
        // ISO 8601 has `M` for months before its `T`, and for minutes after it.
        let iso_time = text.trim_start().starts_with('p').then(|| text.find('t').unwrap_or(text.len()));
        let mut end = 0;
        while let Some(start) = text[end..].find(is_figure).map(|offset| end + offset) {
            let joiner = &text[end..start];
            let after = text[start..].trim_start_matches(is_figure);
            end = text.len() - after.len();
            let unit = match (joiner, amounts.last().map(|(_, unit)| *unit)) {
                (":", Some(HOUR)) => MINUTE,
                (":", _) => SECOND,
                ("-", Some(YEAR)) => MONTH,
                ("-", Some(MONTH)) => DAY,
                _ if after.starts_with(':') => HOUR,
                _ if after.starts_with('-') => YEAR,
                _ if after.starts_with('m') && iso_time.is_some_and(|time| start < time) => MONTH,
                _ if let Some(unit) = unit_named(after.trim_start()) => unit,
                _ if after.contains(':') => DAY,
                _ => self.last_field,
            };
            amounts.push((&text[start..end], unit));
        }
        amounts
    }

    /// A fraction of a month or of a day is carried into the next finer part, as the server does.
    fn holds(self, number: &str, Unit(mut part, size): Unit) -> bool {
        const PLACES_MAX: usize = 18;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > PLACES_MAX {
            return false;
        }
        let one = 10_i128.pow(fraction.len() as u32);
        let scaled = format!("0{whole}{fraction}").parse::<i128>().ok().and_then(|digits| digits.checked_mul(size));
        let Some(mut rest) = scaled else { return true };
        let Unit(finest_part, step) = self.finest;
        while part < finest_part {
            rest %= one;
            (part, rest) = match part {
                // A fraction of a year is rounded to whole months.
                Part::Months if size > 1 && rest != 0 => return false,
                Part::Months => (Part::Days, rest * 30),
                Part::Days | Part::Micros => (Part::Micros, rest * 24 * HOUR.1),
            };
        }
        if part == finest_part { rest % (step * one) == 0 } else { rest == 0 }
    }
}

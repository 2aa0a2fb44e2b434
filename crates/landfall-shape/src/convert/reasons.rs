//! Words the reason for a reject, and names the key that would help. A key is suggested only if it has been tried on
//! the value.

use chrono::MappedLocalTime;
use landfall_core::{CellKind, ColumnType, Origin, excerpt};

use super::Converter;
use crate::{
    advice,
    convention::{Convention, Question},
    declared::{Declared, DeclaredCurrency, Pattern},
    options::OnMismatch,
    parse::{Currency, Marks, Moment, Number, Strictness, spelling},
    typing::TypePolicy,
};

pub(super) fn missing(declared: &Declared) -> String {
    format!("there is no value, and columns.{}.required is set", declared.key)
}

pub(super) fn unmatched(text: &[u8], declared: &Declared, pattern: &Pattern) -> String {
    format!("{} does not match columns.{}.pattern, {}", excerpt(text), declared.key, pattern.written)
}

impl Converter {
    pub(super) fn mismatch(&self, kind: CellKind, text: &[u8]) -> String {
        let expected = match self.column_type {
            ColumnType::Integer => "an integer".to_owned(),
            ColumnType::Json => "valid json".to_owned(),
            ColumnType::Bytes => "bytes in base64".to_owned(),
            other => format!("a {other}"),
        };
        let source = match self.origin {
            Origin::Table => "the type of the table's column",
            Origin::Declared => "the declared type",
            Origin::Sample => "the type in the sample file",
            _ if self.rules.policy == TypePolicy::Open => "the type inferred from this load",
            _ => "the type inferred from earlier files",
        };
        if let Some(doubt) = self.doubt(kind, text) {
            return format!("{} cannot be read for sure as {expected}, {source}; {doubt}", excerpt(text));
        }
        let remedy = self.specific_remedy(kind, text).unwrap_or_else(|| {
            // A value with a digit other than zero is unlikely to stand for null, whereas `0000-00-00` may.
            let may_be_null = !text.iter().any(|byte| matches!(byte, b'1'..=b'9'));
            let as_null = if may_be_null { "if it stands for no value, add it to null_values; " } else { "" };
            format!("{as_null}to keep it, {}", self.change_to("text"))
        });
        let is_kept_from_widening = self.on_mismatch == OnMismatch::Widen && !self.rules.widens_to_text;
        let aside = if is_kept_from_widening { " (on_mismatch never widens what a person chose or made)" } else { "" };
        format!("{} is not {expected}, {source}{aside}; {remedy}", excerpt(text))
    }

    /// Explains why a value with two possible meanings was rejected.
    fn doubt(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        let question = Question::of(self.column_type)?;
        if !self.is_number_in_file(kind) && self.could_be_another_code(text) {
            return Some(format!(
                "the column may hold codes, among which 1.1 is not 1.10; if it does, {}; if they are numbers, {}",
                self.change_to("text"),
                self.declare_to_hold(self.amount(text, Marks::JSON, Strictness::Lenient)?.0)?
            ));
        }
        if question == Question::Marks && self.is_unclear_credit(text) {
            let key = self.key();
            return Some(format!(
                "the file has no amount with DR, so CR could be either sign; beside the column's type, set \
                 columns.{key}.negative = \"CR\" if credits are below zero, as on a bill, or \
                 columns.{key}.negative = \"DR\" if they are above, as on a bank statement"
            ));
        }
        let meanings = match question {
            Question::Marks
                if !self.is_number_in_file(kind) && self.is_unclear_number(text) && self.is_spelled_to_suit(text) =>
            {
                "its mark could be the decimal one or group thousands"
            }
            Question::Order if self.format().is_none() && self.is_unclear_date(text) => "either part could be the day",
            _ => return None,
        };
        let history = match self.learnt {
            Some(learnt) => format!("this file does not keep to {} as the others have", learnt.in_words()),
            None => "the column's other values do not settle it".to_owned(),
        };
        Some(format!("{meanings}, and {history}; set {}", question.settings()))
    }

    /// Advises on a value that only the convention `needed` can read.
    fn switch_to(&self, needed: Convention) -> String {
        match self.learnt.filter(|learnt| *learnt == needed.other() && self.notation().allows(needed)) {
            Some(learnt) => {
                format!(
                    "the column has had {} so far; if that has changed, set {}",
                    learnt.in_words(),
                    needed.setting()
                )
            }
            None => format!("set {}", needed.setting()),
        }
    }

    fn specific_remedy(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        match self.column_type {
            _ if kind == CellKind::Nested => Some(format!("to keep nested values, {}", self.change_to("text"))),
            _ if self.own_type == Some(ColumnType::Bytes) => {
                Some(format!("the file holds bytes, shown here in base64; to keep them so, {}", self.change_to("text")))
            }
            _ if kind == CellKind::Untyped && self.is_temporal_in_file() => Some(format!(
                "it is finer than a microsecond or out of range, and values are never rounded; to keep it, {}",
                self.change_to("text")
            )),
            ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float => self.number_remedy(kind, text),
            ColumnType::Boolean => Some("add it to true_values, false_values or null_values".to_owned()),
            ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz => self.moment_remedy(text),
            ColumnType::Time => self.format_remedy(text),
            ColumnType::Json if text.len() > 2 * self.notation().nesting_max && matches!(text[0], b'{' | b'[') => {
                Some(format!("if it nests deeply, raise limits.nesting; otherwise {}", self.change_to("text")))
            }
            ColumnType::Text | ColumnType::Json | ColumnType::Bytes => None,
        }
    }

    /// Tells whether `text` parses with the chosen marks, so that only the doubt about them keeps it from being read.
    fn is_spelled_to_suit(&self, text: &[u8]) -> bool {
        self.amount(text, self.notation().marks(self.choices.marks.convention), self.strictness).is_some()
    }

    fn number_remedy(&self, kind: CellKind, text: &[u8]) -> Option<String> {
        if let Some(number) = self.number(kind, text) {
            return Some(format!("it does not fit, and values are never rounded; {}", self.make_room_for(number)));
        }
        let notation = self.notation();
        let chosen = self.choices.marks.convention;
        if let Some((number, currency)) = self.amount(text, notation.marks(chosen), Strictness::Lenient) {
            if self.strictness == Strictness::Lenient {
                return currency.map(|currency| self.currency_remedy(currency));
            }
            let as_text = self.change_to("text");
            let as_number = self.declare_to_hold(number)?;
            return Some(format!("to keep it as written, {as_text}; to read it as a number, {as_number}"));
        }
        let parse = |convention| {
            let marks = Marks { thousands: Marks::USUAL_THOUSANDS, ..notation.marks(convention) };
            Some(self.scaled(self.amount(text, marks, self.strictness)?.0)).filter(|number| self.would_fit(*number))
        };
        if let Some(number) = parse(chosen) {
            return Some(format!("set thousands_mark = \"{}\"", number.grouping?));
        }
        let number = parse(chosen.other())?;
        let remedy = self.switch_to(chosen.other());
        // A configured `thousands_mark` has to go if it is the new decimal mark, or if the value uses another.
        let thousands = notation.marks(chosen).thousands;
        let is_in_the_way = notation.thousands_are_set
            && (thousands == [chosen.other().value()] || number.grouping.is_some_and(|mark| thousands != [mark]));
        Some(if is_in_the_way { format!("{remedy}, and remove thousands_mark") } else { remedy })
    }

    /// Tells whether the column holds `number`, or would widen to hold it.
    fn would_fit(&self, number: Number<'_>) -> bool {
        match self.column_type {
            ColumnType::Float => self.to_float(number).is_some(),
            _ if matches!(self.rules.policy, TypePolicy::Inferred(_)) => self.type_to_hold(number).is_some(),
            ColumnType::Decimal { precision, scale } => self.decimal(number, precision, scale).is_some(),
            _ => self.integer(number).is_some(),
        }
    }

    /// Returns the column's type if it holds `number`, or else the narrowest wider type that does.
    fn type_to_hold(&self, number: Number<'_>) -> Option<ColumnType> {
        let Some((whole_room, scale_room)) = self.column_type.digits() else {
            return number.to_float().map(|_| self.column_type);
        };
        if self.column_type == ColumnType::Integer && number.to_integer().is_some() {
            return Some(self.column_type);
        }
        let scale = number.scale().max(scale_room.into());
        let precision = u8::try_from(number.whole_digits().max(whole_room.into()) + scale).ok()?;
        (precision <= ColumnType::DECIMAL_DIGITS_MAX).then_some(ColumnType::Decimal { precision, scale: scale as u8 })
    }

    fn declare_to_hold(&self, number: Number<'_>) -> Option<String> {
        Some(self.change_to(&self.type_to_hold(number)?.to_string()))
    }

    fn make_room_for(&self, number: Number<'_>) -> String {
        match self.type_to_hold(number) {
            Some(ColumnType::Float) => format!("set columns.{}.type = \"float\" to take the nearest", self.key()),
            Some(wider) => self.change_to(&wider.to_string()),
            None => self.change_to("text"),
        }
    }

    fn currency_remedy(&self, currency: Currency) -> String {
        let key = self.key();
        let history = match self.currency {
            DeclaredCurrency::Only(known) => format!("the column's amounts are in {known}"),
            _ => "the file has amounts in several currencies".to_owned(),
        };
        format!(
            "{history}; to take only those in {currency}, set columns.{key}.currency = \"{currency}\" beside its type; \
             to keep them all as written, {}",
            self.change_to("text")
        )
    }

    fn moment_remedy(&self, text: &[u8]) -> Option<String> {
        let Some(moment) = self.moment(text) else {
            let other = self.choices.order.convention.other();
            let would_fit = |moment: Moment| match self.column_type {
                ColumnType::TimestampTz => moment.offset_seconds.is_some() || self.assumes_timezone(),
                ColumnType::Date if !matches!(self.rules.policy, TypePolicy::Inferred(_)) => moment.to_date().is_some(),
                _ => moment.to_local().is_some(),
            };
            let is_in_other_order = self.format().is_none() && Moment::parse(text, Some(other)).is_some_and(would_fit);
            return is_in_other_order.then(|| self.switch_to(other)).or_else(|| self.format_remedy(text));
        };
        if self.column_type == ColumnType::TimestampTz {
            return self.zone_remedy(moment);
        }
        Some(match moment.offset_seconds {
            Some(_) => format!("its zone would be lost; to keep it, {}", self.change_to("text")),
            None => format!("its time would be lost; to keep it, {}", self.change_to("timestamp")),
        })
    }

    fn zone_remedy(&self, moment: Moment) -> Option<String> {
        let zone = self.notation().timezone;
        if !self.assumes_timezone() {
            return Some("it has no zone; set `timezone` to the one that such times are in".to_owned());
        }
        let event = match moment.in_zone(zone) {
            MappedLocalTime::Ambiguous(..) => "show that time twice",
            MappedLocalTime::None => "skip that time",
            MappedLocalTime::Single(_) => return None,
        };
        Some(format!("the clocks of {zone} {event}; check `timezone`, or have the file give an offset"))
    }

    fn format_remedy(&self, text: &[u8]) -> Option<String> {
        let key = self.key();
        let formats = spelling::formats(text, self.column_type, spelling::ANY_ORDER);
        let remedy = advice::set_format(key, self.column_type, &formats);
        let Some(format) = self.format() else { return remedy };
        let problem = format!("it is no real value in columns.{key}.format, {:?}", format.written);
        Some(remedy.map_or(problem.clone(), |remedy| format!("{problem}; to read those like it instead, {remedy}")))
    }

    fn change_to(&self, column_type: &str) -> String {
        match self.origin {
            Origin::Table => format!("alter the table's column to {column_type}"),
            _ => format!("set columns.{}.type = \"{column_type}\"", self.key()),
        }
    }

    fn key(&self) -> &str {
        self.declared.as_ref().map_or(&self.name, |entry| &entry.key)
    }
}

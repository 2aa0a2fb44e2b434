//! Explains why a new column stays text, and names the keys that would give it a type. A key is suggested only if it
//! has been tried on the column's values.

use landfall_core::ColumnType;

use crate::{
    convention::{Convention, Question},
    evidence::{Currencies, DATE_LIKE, Evidence, LOCAL, NUMBER, NUMBER_LIKE, ZONED},
    rules::Rules,
};

/// Explains why a new column stays text. `key` is the column's key in `columns`, and `type_alone` is the type that the
/// column would get if this file were loaded by itself.
pub(crate) fn why_text(key: &str, observed: &Evidence, rules: &Rules, type_alone: ColumnType) -> Option<String> {
    let declare = |column_type: ColumnType| format!("set columns.{key}.type = \"{column_type}\"");
    let as_numbers = || Some(declare(observed.amount_type(&rules.notation)?));
    if observed.reads_as(NUMBER)
        && rules.has_codes(observed)
        && let Some(remedy) = as_numbers()
    {
        return Some(format!("its values could be codes, among which 1.1 is not 1.10; if they are numbers, {remedy}"));
    }
    if observed.reads_as(NUMBER) && observed.may_be_labels() {
        return Some(format!("a value like (1) could be a label; if they are negative numbers, {}", as_numbers()?));
    }
    if observed.reads_as(ZONED) && observed.may_be_spans() && !observed.clues.is_unclear(Question::Order) {
        let remedy = declare(ColumnType::TimestampTz);
        return Some(format!("a value like 09:00-10:00 could be a span; if they are times with an offset, {remedy}"));
    }
    match observed.question() {
        Some(_) if observed.may_be_spans() => None,
        Some(question) => open_question(question, observed, type_alone),
        None if observed.are_amounts() && !observed.reads_as(NUMBER) => Some(amounts(key, observed, rules)),
        None if observed.reads_as(NUMBER_LIKE) && !observed.reads_as(NUMBER) => Some(
            "some of its numbers have a percent sign or full-width digits; a column with an `expr` can convert them"
                .to_owned(),
        ),
        None if observed.reads_as(DATE_LIKE) && !observed.reads_as(LOCAL) => {
            let (column_type, formats) = observed.short_dates.formats();
            let remedy =
                set_format(key, column_type, &formats).unwrap_or_else(|| "no one format reads them all".to_owned());
            Some(format!("a year of two digits does not say its century; {remedy}"))
        }
        None => None,
    }
}

/// Advises the keys that declare one of `formats`. Returns `None` if there are no formats.
pub(crate) fn set_format(key: &str, column_type: ColumnType, formats: &[String]) -> Option<String> {
    let settings: Vec<String> = formats.iter().map(|format| format!("format = {format:?}")).collect();
    let choice = if formats.len() > 1 { ", whichever is meant" } else { "" };
    (!formats.is_empty()).then(|| {
        format!("set columns.{key}.type = \"{column_type}\" and columns.{key}.{}{choice}", settings.join(" or "))
    })
}

fn amounts(key: &str, observed: &Evidence, rules: &Rules) -> String {
    if observed.amounts.currencies == Currencies::Several {
        return "it holds amounts in several currencies".to_owned();
    }
    let convention = rules.notation.set(Question::Marks).or(observed.clues.answer(Question::Marks));
    match observed.declared_decimal(convention) {
        Some(decimal) if observed.amounts.has_only_credits() => format!(
            "it holds amounts, and CR could be either sign; set columns.{key}.type = \"{decimal}\", and \
             columns.{key}.negative = \"DR\" if those are above zero, or negative = \"CR\" if they are below"
        ),
        Some(decimal) => {
            format!("it holds amounts, which a declared type reads; set columns.{key}.type = \"{decimal}\"")
        }
        None => {
            let by = |convention: Convention| {
                let decimal = observed.declared_decimal(Some(convention))?;
                Some(format!("{} and columns.{key}.type = \"{decimal}\"", convention.setting()))
            };
            match Question::Marks.answers().map(by) {
                [Some(point), Some(comma)] => {
                    format!("its amounts do not say which mark is the decimal one; set {point}, or {comma}")
                }
                _ => "no one decimal reads all its amounts".to_owned(),
            }
        }
    }
}

/// Explains why a column stays text although its values are all numbers, or all dates.
fn open_question(question: Question, observed: &Evidence, type_alone: ColumnType) -> Option<String> {
    let clues = observed.clues;
    let [first, second] = question.answers();
    let settings = question.settings();
    Some(match clues.answer(question) {
        None if clues.needs(first) => format!(
            "some values have {} and others {}; to reject one kind, set {settings} and declare its type",
            first.in_words(),
            second.in_words()
        ),
        None if clues.is_unclear(question) => match question {
            Question::Order => format!("its dates do not say which part is the day; set {settings}"),
            Question::Marks => format!(
                "a number like 1{}500 could be one and a half or fifteen hundred; set {settings}, whichever is not the \
                 thousands_mark",
                if clues.has_unclear(first) { first.value() } else { second.value() }
            ),
        },
        answer if observed.may_be_no_numbers() || answer.is_some_and(|answer| !clues.proves(answer)) => {
            // One thousands_mark rules out any other, so values of several kinds need a declared type.
            let remedy = match (answer, observed.lookalike_settings().collect::<Vec<_>>().as_slice()) {
                (_, [only]) => (*only).to_owned(),
                (answer, _) => format!("{} and declare its type", answer?.setting()),
            };
            format!(
                "its values could be lists, versions, addresses or phone numbers; if they are numbers, set {remedy}"
            )
        }
        Some(answer) if answer != Convention::DecimalPoint && type_alone != ColumnType::Text => format!(
            "this file has {} there, and those loaded with it do not agree; to hold them to that, set {} and declare \
             its type",
            answer.in_words(),
            answer.setting()
        ),
        _ => return None,
    })
}

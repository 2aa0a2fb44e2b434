//! Why a new column stays text, and the keys that would give it a type. Each key is one that its values have passed.

use landfall_core::ColumnType;

use crate::{
    convention::{Convention, Question},
    evidence::{Currencies, DATE_LIKE, Evidence, LOCAL, NUMBER, NUMBER_LIKE, ZONED},
    rules::Rules,
};

/// `key` is the column's in `columns`, and `type_alone` what it would be if no other file were loaded with this one.
pub(crate) fn why_text(key: &str, shown: &Evidence, rules: &Rules, type_alone: ColumnType) -> Option<String> {
    let declare = |column_type: ColumnType| format!("set columns.{key}.type = \"{column_type}\"");
    let as_numbers = || Some(declare(shown.amount_type(&rules.notation)?));
    if shown.reads_as(NUMBER)
        && rules.has_codes(shown)
        && let Some(remedy) = as_numbers()
    {
        return Some(format!("its values could be codes, among which 1.1 is not 1.10; if they are numbers, {remedy}"));
    }
    if shown.reads_as(NUMBER) && shown.may_be_labels() {
        return Some(format!("a value like (1) could be a label; if they are negative numbers, {}", as_numbers()?));
    }
    if shown.reads_as(ZONED) && shown.may_be_spans() && !shown.signs.is_unclear(Question::Order) {
        let remedy = declare(ColumnType::TimestampTz);
        return Some(format!("a value like 09:00-10:00 could be a span; if they are times with an offset, {remedy}"));
    }
    match shown.question() {
        Some(_) if shown.may_be_spans() => None,
        Some(question) => open_question(question, shown, type_alone),
        None if shown.are_amounts() && !shown.reads_as(NUMBER) => Some(amounts(key, shown, rules)),
        None if shown.reads_as(NUMBER_LIKE) && !shown.reads_as(NUMBER) => Some(
            "some of its numbers have a percent sign or full-width digits; a column with an `expr` can convert them"
                .to_owned(),
        ),
        None if shown.reads_as(DATE_LIKE) && !shown.reads_as(LOCAL) => {
            let (column_type, formats) = shown.short_dates.formats();
            let remedy =
                set_format(key, column_type, &formats).unwrap_or_else(|| "no one format reads them all".to_owned());
            Some(format!("a year of two digits does not say its century; {remedy}"))
        }
        None => None,
    }
}

/// The keys that declare one of `formats`, if there are any.
pub(crate) fn set_format(key: &str, column_type: ColumnType, formats: &[String]) -> Option<String> {
    let settings: Vec<String> = formats.iter().map(|format| format!("format = {format:?}")).collect();
    let choice = if formats.len() > 1 { ", whichever is meant" } else { "" };
    (!formats.is_empty()).then(|| {
        format!("set columns.{key}.type = \"{column_type}\" and columns.{key}.{}{choice}", settings.join(" or "))
    })
}

fn amounts(key: &str, shown: &Evidence, rules: &Rules) -> String {
    if shown.amounts.currencies == Currencies::Several {
        return "it holds amounts in several currencies".to_owned();
    }
    let convention = rules.notation.set(Question::Marks).or(shown.signs.answer(Question::Marks));
    match shown.declared_decimal(convention) {
        Some(decimal) if shown.amounts.has_only_credits() => format!(
            "it holds amounts, and CR could be either sign; set columns.{key}.type = \"{decimal}\", and \
             columns.{key}.negative = \"DR\" if those are above zero, or negative = \"CR\" if they are below"
        ),
        Some(decimal) => {
            format!("it holds amounts, which a declared type reads; set columns.{key}.type = \"{decimal}\"")
        }
        None => {
            let by = |convention: Convention| {
                let decimal = shown.declared_decimal(Some(convention))?;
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

/// Why values that are all numbers, or all dates, did not give their column that type.
fn open_question(question: Question, shown: &Evidence, type_alone: ColumnType) -> Option<String> {
    let signs = shown.signs;
    let [first, second] = question.answers();
    let settings = question.settings();
    Some(match signs.answer(question) {
        None if signs.needs(first) => format!(
            "some values have {} and others {}; to reject one kind, set {settings} and declare its type",
            first.in_words(),
            second.in_words()
        ),
        None if signs.is_unclear(question) => match question {
            Question::Order => format!("its dates do not say which part is the day; set {settings}"),
            Question::Marks => format!(
                "a number like 1{}500 could be one and a half or fifteen hundred; set {settings}, whichever is not the \
                 thousands_mark",
                if signs.has_unclear(first) { first.value() } else { second.value() }
            ),
        },
        answer if shown.may_be_no_numbers() || answer.is_some_and(|answer| !signs.proves(answer)) => {
            // One thousands_mark rules out any other, so values of several kinds need a declared type.
            let remedy = match (answer, shown.lookalike_settings().collect::<Vec<_>>().as_slice()) {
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

//! Shows a sample as it is and as it would land, with the controls that change how it is read.
//!
//! Each control names the key that it sets in `data-key`, so the script knows nothing of formats.

use axum::{Json, extract::Query};
use landfall_core::truncated;
use landfall_engine::{Part, Trial};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{
    rejects::grouped,
    words::{counted, sentence},
};
use crate::{api::preview::PreviewOutcome, problem::Problem};

/// The kind of value that a control takes.
#[derive(Clone, Copy)]
enum ControlKind {
    Text,
    /// The control takes a number, a boolean or a list, and shows this example.
    Value(&'static str),
    OneOf(&'static [&'static str]),
}

use ControlKind::{OneOf, Text, Value as Typed};

type Control = (&'static str, ControlKind);

const FORMATS: [(&str, &[Control]); 10] = [
    ("delimited", &[("delimiter", Text), ("quote", Text), HEADER, SKIP_HEAD, SKIP_TAIL, ENCODING]),
    (
        "fixed_width",
        &[("widths", Typed("[4, 10]")), ("names", Typed(r#"["a", "b"]"#)), HEADER, SKIP_HEAD, SKIP_TAIL, ENCODING],
    ),
    ("json", &[("mode", OneOf(&["rows", "document"])), ("record_path", Text), ENCODING]),
    ("xml", &[("mode", OneOf(&["rows", "document"])), ("record_path", Text)]),
    ("excel", &[("sheets", Typed(r#"["Sheet1"]"#)), ("ranges", Text), HEADER, SKIP_HEAD, SKIP_TAIL]),
    ("parquet", &[]),
    ("avro", &[]),
    ("log", &[("pattern", Text), ("record_start", Text), ENCODING]),
    ("edi", &[("mode", OneOf(&["transactions", "segments", "loops"])), ("loop", Text)]),
    ("pdf", &[("mode", OneOf(&["text", "tables"])), HEADER]),
];
const HEADER: Control = ("header", Typed("rows, or false"));
const SKIP_HEAD: Control = ("skip_head", Typed("0"));
const SKIP_TAIL: Control = ("skip_tail", Typed("0"));
const ENCODING: Control = ("encoding", Text);
const SHAPE: [Control; 4] = [
    ("date_order", OneOf(&["dmy", "mdy"])),
    ("decimal_mark", OneOf(&[".", ","])),
    ("column_names", OneOf(&["snake", "original"])),
    ("flatten", Typed("true or false")),
];
const TYPES: [&str; 12] = [
    "text",
    "integer",
    "decimal(18,2)",
    "decimal(38,9)",
    "float",
    "boolean",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "json",
    "bytes",
];
const CELL_CHARS_MAX: usize = 80;

#[derive(Deserialize)]
pub(super) struct PreviewQuery {
    /// The previous answer had this format.
    format: Option<String>,
}

/// A sample that cannot be read still gets the controls of its format, or there would be no way to put it right.
pub(super) async fn show(
    Query(before): Query<PreviewQuery>,
    PreviewOutcome(options, trial): PreviewOutcome,
) -> Json<Value> {
    let options = Value::from(options);
    let parts = trial.as_ref().map_or(&[][..], |trial| &trial.preview.parts);
    let detected = parts.first().map(|part| &part.format);
    let format =
        options["format"].get("type").or(detected.and_then(|format| format.get("type"))).and_then(Value::as_str);
    let format = format.or(before.format.as_deref()).unwrap_or(FORMATS[0].0).to_owned();
    let content = html! {
        (controls(&options, &format, detected))
        @match &trial {
            Ok(trial) => (sample(trial, &options)),
            Err(Problem { error, .. }) => p .notice.bad role="alert" { (sentence(error)) " " button #reset { "Start over" } },
        }
    };
    let (toml, name) = trial.ok().map(|trial| (trial.toml, trial.name)).unzip();
    Json(json!({ "html": content.into_string(), "toml": toml, "name": name, "format": format }))
}

fn controls(options: &Value, format: &str, detected: Option<&Map<String, Value>>) -> Markup {
    let detected = |key: &str| detected.and_then(|format| format.get(key)).filter(|value| !value.is_null());
    let own = FORMATS.iter().filter(|(name, _)| *name == format).flat_map(|(_, controls)| *controls);
    html! {
        section .card {
            header { h2 { "Options" } p .faint { "What is left empty is detected." } }
            div .fields {
                label { "type" (choice(&["format", "type"], &FORMATS.map(|(name, _)| name), options, detected("type"))) }
                @for (key, kind) in own { label { (key) (control(&["format", key], *kind, options, detected(key))) } }
                @for (key, kind) in SHAPE { label { (key) (control(&[key], kind, options, None)) } }
            }
        }
    }
}

/// Spells a value as it would be typed into a control.
fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\t', r"\t"))
}

fn set_at<'a>(keys: &[&str], options: &'a Value) -> Option<&'a Value> {
    keys.iter().try_fold(options, |table, key| table.get(key))
}

fn control(keys: &[&str], kind: ControlKind, options: &Value, detected: Option<&Value>) -> Markup {
    let example = match kind {
        OneOf(choices) => return choice(keys, choices, options, detected),
        Typed(example) => Some(example.to_owned()),
        Text => None,
    };
    html! {
        input data-key=(json!(keys)) data-typed[example.is_some()] value=[set_at(keys, options).map(spelt)]
            placeholder=[detected.map(spelt).or(example)] autocomplete="off" spellcheck="false";
    }
}

fn choice(keys: &[&str], choices: &[&str], options: &Value, detected: Option<&Value>) -> Markup {
    let set = set_at(keys, options).and_then(Value::as_str);
    html! {
        select data-key=(json!(keys)) aria-label=(keys.join(".")) {
            option value="" { @match (set, detected) { (None, Some(value)) => { (spelt(value)) " (auto)" }, _ => "auto" } }
            @for choice in choices { option selected[set == Some(choice)] { (choice) } }
        }
    }
}

fn sample(Trial { preview, raw, .. }: &Trial, options: &Value) -> Markup {
    let dropped: Vec<_> = options["drop"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    html! {
        @for error in &preview.errors { p .notice.bad role="alert" { strong { "This file would fail. " } (error) } }
        @for notice in &preview.notices { p .notice { (notice) } }
        div .beside {
            section .card {
                header { h2 { "As it is" } }
                @match raw {
                    Some(raw) => pre .code.raw tabindex="0" aria-label="The start of the file" { (raw) },
                    None => p .empty { "It is not plain text." },
                }
            }
            div .stack {
                @for part in &preview.parts { (parsed(part, options)) }
                @if !dropped.is_empty() {
                    p .picks { span .faint { "Left out:" } @for name in dropped { (pick(name, false)) } }
                }
            }
        }
    }
}

fn pick(column: &str, is_kept: bool) -> Markup {
    html! { label .pick { input type="checkbox" data-column=(column) checked[is_kept]; (column) } }
}

fn parsed(part: &Part, options: &Value) -> Markup {
    html! {
        section .card.rejects {
            header {
                h2 { "As it would land" @if part.name != part.file { ": " (part.name) } }
                p .faint { (counted(part.rows_in_all, "row")) ", " (counted(part.counts.rejected, "reject")) }
            }
            div .scroll.parsed tabindex="0" role="region" aria-label="The first rows" {
                table {
                    thead { tr {
                        @for column in &part.columns {
                            th {
                                (pick(&column.name, true))
                                (choice(&["columns", &column.name, "type"], &TYPES, options, Some(&json!(column.column_type))))
                            }
                        }
                    } }
                    tbody { @for row in &part.rows { (cells(part, row)) } }
                }
            }
            (grouped(&part.rejects))
        }
    }
}

fn cells(part: &Part, row: &RawValue) -> Markup {
    html! {
        tr {
            @match part.cells(row) {
                Ok(cells) => @for cell in cells {
                    @match cell {
                        Some(text) => td { (truncated(&text, CELL_CHARS_MAX)) },
                        None => td .faint { i { "null" } },
                    }
                },
                Err(error) => td .bad colspan=(part.columns.len()) { (sentence(&error.to_string())) },
            }
        }
    }
}

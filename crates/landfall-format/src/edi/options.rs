//! The keys of `type = "edi"`.

use std::sync::Arc;

use landfall_core::{
    FileLayout, Limits,
    options::{AtKey, ConfigResult, Text, TextList, invalid},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{KIND, names::is_of_an_element, segment::is_tag};
use crate::{
    input::Context,
    memory::Memory,
    text::{TextOptions, TextSettings},
    xml::Path,
};

/// The segments that begin the summary of the common transactions.
const LOOP_END_DEFAULT: [&str; 3] = ["CTT", "TDS", "UNS"];
const NAMING_KEY: &str = "loop_names";

/// The keys of EDI.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct EdiSettings {
    mode: Option<String>,
    r#loop: Option<Text>,
    loop_end: Option<TextList>,
    loop_names: Option<Naming>,
    transaction_types: Option<TextList>,
    xpath: Option<Text>,
    check_envelopes: Option<bool>,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

/// How the columns of loops are named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Naming {
    /// By the loop and the qualifiers of their segment.
    #[default]
    Qualified,
    /// By how many segments of the same tag came before.
    Numbered,
}

impl Naming {
    /// Names are all that a feed must keep to, so every file of loops is of one kind.
    pub(super) fn layout(self) -> FileLayout {
        FileLayout {
            format: KIND.name.into(),
            signature: vec!["loops".into()],
            keys: Map::from_iter([("mode".into(), "loops".into()), (NAMING_KEY.into(), json!(self))]),
            ..FileLayout::default()
        }
    }
}

#[derive(Debug)]
pub(super) enum Mode {
    Transactions,
    Segments,
    Loops { start: String, ends: Vec<String>, naming: Option<Naming> },
}

#[derive(Debug)]
pub(super) struct Options {
    pub(super) mode: Mode,
    transaction_types: Option<Vec<String>>,
    pub(super) xpath: Option<Path>,
    pub(super) checks_envelopes: bool,
    pub(super) text: Arc<TextOptions>,
    pub(super) limits: Limits,
}

impl Options {
    pub(super) fn resolve(settings: EdiSettings, context: &Context) -> ConfigResult<Self> {
        let mode = mode(&settings)?;
        let transaction_types = settings.transaction_types.map(|types| types.0);
        if transaction_types.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid("transaction_types", "name at least one type, such as \"850\" or \"ORDERS\""));
        }
        let xpath = settings.xpath.map(|path| Path::parse(&path.0)).transpose();
        Ok(Self {
            mode,
            transaction_types,
            xpath: xpath.at("xpath")?,
            checks_envelopes: settings.check_envelopes.unwrap_or(true),
            text: Arc::new(TextOptions::resolve(settings.text, &context.control_lines)?),
            limits: context.limits,
        })
    }

    pub(super) fn wants(&self, transaction_type: &str) -> bool {
        let is_named = |types: &Vec<String>| types.iter().any(|name| name.eq_ignore_ascii_case(transaction_type));
        self.transaction_types.as_ref().is_none_or(is_named)
    }

    /// A table of loops from before layouts has numbered names.
    pub(super) fn naming(&self, memory: &Memory) -> Naming {
        let Mode::Loops { naming: given, .. } = self.mode else { return Naming::default() };
        let remembered =
            || memory.of_format(KIND.name).find_map(|it| Naming::deserialize(it.keys.get(NAMING_KEY)?).ok());
        given.or_else(remembered).unwrap_or_else(|| {
            let is_numbered = memory.tables_without_layout.iter().flatten().any(|name| is_of_an_element(name));
            if is_numbered { Naming::Numbered } else { Naming::Qualified }
        })
    }

    /// The format's own keys.
    pub(super) fn in_effect(&self, naming: Naming) -> Map<String, Value> {
        let (mode, loops) = match &self.mode {
            Mode::Transactions => ("transactions", None),
            Mode::Segments => ("segments", None),
            Mode::Loops { start, ends, .. } => ("loops", Some((start, ends))),
        };
        let keys = [
            ("type", Some("edi".into())),
            ("mode", Some(mode.into())),
            ("loop", loops.map(|(start, _)| start.clone().into())),
            ("loop_end", loops.map(|(_, ends)| ends.clone().into())),
            (NAMING_KEY, loops.map(|_| json!(naming))),
            ("transaction_types", self.transaction_types.clone().map(Value::from)),
            ("xpath", self.xpath.as_ref().map(|path| path.to_string().into())),
            ("check_envelopes", Some(self.checks_envelopes.into())),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

fn mode(settings: &EdiSettings) -> ConfigResult<Mode> {
    let mode = settings.mode.as_deref();
    if mode != Some("loops") {
        let loop_keys = [
            ("loop", settings.r#loop.is_some()),
            ("loop_end", settings.loop_end.is_some()),
            (NAMING_KEY, settings.loop_names.is_some()),
        ];
        return match loop_keys.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => Err(invalid(key, "it applies only with mode = \"loops\"")),
            None => Ok(if mode == Some("segments") { Mode::Segments } else { Mode::Transactions }),
        };
    }
    let tag = |key: &str, written: &str| {
        let problem = || invalid(key, format!("{written:?} is not the tag of a segment, such as \"PO1\""));
        Some(written.to_ascii_uppercase()).filter(|tag| is_tag(tag)).ok_or_else(problem)
    };
    let missing = "mode = \"loops\" needs the tag of the segment that begins each loop, such as \"PO1\" or \"LIN\"";
    let start = tag("loop", &settings.r#loop.as_ref().ok_or_else(|| invalid("loop", missing))?.0)?;
    let ends = match &settings.loop_end {
        Some(ends) => ends.0.iter().map(|end| tag("loop_end", end)).collect::<ConfigResult<_>>()?,
        None => LOOP_END_DEFAULT.map(String::from).to_vec(),
    };
    Ok(Mode::Loops { start, ends, naming: settings.loop_names })
}

//! Lists the formats, and checks a source's `format` table against them.

use std::{path::PathBuf, sync::Arc};

use landfall_core::{
    Limits, Patterns,
    options::{ByteSize, ConfigResult, TextList, UnderKey, WrittenKeys, invalid, keys_of},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::Format;
use crate::{
    avro, delimited, edi, excel, fixed_width,
    input::Context,
    json,
    kind::{FileFormat, Kind},
    log,
    memory_budget::MemoryBudget,
    parquet, pdf, sniff,
    text::{TextOptions, TextSettings},
    wrapper::{DecryptSettings, Wrappers},
    xml,
};

/// The keys of `format` that apply whatever its `type` is.
const COMMON_KEYS: [&str; 2] = ["type", "members"];

/// A source's `format` table.
#[derive(Default, Deserialize, JsonSchema)]
pub struct FormatSettings {
    r#type: Option<String>,
    mode: Option<String>,
    #[serde(default)]
    members: TextList,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
    #[serde(rename = "..formats")]
    #[schemars(flatten)]
    formats: EachFormat,
    #[serde(rename = "..written")]
    #[schemars(skip)]
    written: WrittenKeys,
}

/// The keys of every format, since under `auto` one table serves them all.
#[derive(Default, Deserialize, JsonSchema)]
struct EachFormat {
    #[serde(rename = "..parquet")]
    #[schemars(flatten)]
    parquet: parquet::Parquet,
    #[serde(rename = "..excel")]
    #[schemars(flatten)]
    excel: excel::ExcelSettings,
    #[serde(rename = "..pdf")]
    #[schemars(flatten)]
    pdf: pdf::PdfSettings,
    #[serde(rename = "..fixed_width")]
    #[schemars(flatten)]
    fixed_width: fixed_width::FixedWidthSettings,
    #[serde(rename = "..log")]
    #[schemars(flatten)]
    log: log::LogSettings,
    #[serde(rename = "..edi")]
    #[schemars(flatten)]
    edi: edi::EdiSettings,
    #[serde(rename = "..xml")]
    #[schemars(flatten)]
    xml: xml::XmlSettings,
    #[serde(rename = "..json")]
    #[schemars(flatten)]
    json: json::JsonSettings,
    #[serde(rename = "..delimited")]
    #[schemars(flatten)]
    delimited: delimited::DelimitedSettings,
}

impl EachFormat {
    /// Lists the formats, in the order in which `auto` offers them a file.
    fn into_candidates(self) -> Vec<Candidate> {
        vec![
            // Binary formats are recognised by their signatures.
            Candidate::new(parquet::KIND, self.parquet),
            Candidate::new(avro::KIND, avro::Avro {}),
            Candidate::new(excel::KIND, self.excel),
            Candidate::new(pdf::KIND, self.pdf),
            // These text formats are candidates only if their keys are set.
            Candidate::new(fixed_width::KIND, self.fixed_width),
            Candidate::new(log::KIND, self.log),
            // These text formats are recognised by their content.
            Candidate::new(edi::KIND, self.edi),
            Candidate::new(xml::KIND, self.xml),
            Candidate::new(json::KIND, self.json),
            // Any other text is delimited.
            Candidate::new(delimited::KIND, self.delimited),
        ]
    }
}

impl FormatSettings {
    /// Whether `header` says that the files have none.
    pub fn rules_out_header(&self) -> bool {
        self.formats.delimited.rules_out_header()
    }
}

type Configure = Box<dyn FnOnce(&Context) -> ConfigResult<Arc<dyn FileFormat>>>;

/// A format with its settings, which are checked only if `type` and `mode` leave it in question.
struct Candidate {
    name: &'static str,
    modes: &'static [&'static str],
    keys: fn() -> Vec<&'static str>,
    configure: Configure,
}

impl Candidate {
    fn new<Settings: DeserializeOwned + 'static>(kind: Kind<Settings>, settings: Settings) -> Self {
        let Kind { name, modes, configure } = kind;
        Self {
            name,
            modes,
            keys: keys_of::<Settings>,
            configure: Box::new(move |context| configure(settings, context)),
        }
    }
}

impl Format {
    /// Checks a source's `format` and `decrypt` tables, and refuses a key that its `type` does not take.
    ///
    /// A member of an archive is left out if `excluded` matches its name or that of a folder above it. A line of text
    /// is left out if one of the regexes `control_lines` matches it.
    pub fn resolve(
        settings: FormatSettings,
        decrypt: DecryptSettings,
        mut limits: Limits,
        spool_dir: PathBuf,
        excluded: Patterns,
        control_lines: Vec<String>,
    ) -> ConfigResult<Self> {
        let FormatSettings { r#type, mode, members, text, formats, written } = settings;
        let wanted = r#type.filter(|name| name != "auto");
        limits.record_size = limits.record_size.min(Limits::RECORD_SIZE_MAX);
        let context = Context {
            limits,
            spool_dir,
            memory_budget: MemoryBudget::new(ByteSize(u64::MAX)),
            is_forced: wanted.is_some(),
            has_record_path: formats.json.has_record_path(),
            describes_table: formats.delimited.describes_table(),
            control_lines,
            children: None,
        };
        let candidates = narrow(formats.into_candidates(), wanted.as_deref(), mode.as_deref()).under("format")?;
        let known: Vec<_> = candidates.iter().flat_map(|format| (format.keys)()).chain(COMMON_KEYS).collect();
        written.allow_only(&known).under("format")?;
        if !context.control_lines.is_empty() && !known.contains(&"skip_matching") {
            return Err(invalid("control", "files of this format.type have no lines; name a control file with `file`"));
        }
        let text = TextOptions::resolve(text, &context.control_lines).under("format")?;
        let candidates = candidates.into_iter().map(|format| (format.configure)(&context));
        let candidates = candidates.collect::<ConfigResult<_>>().under("format")?;
        let is_told = context.is_forced || written.first_of(&["widths", "layouts", "pattern"]).is_some();
        Ok(Self {
            candidates,
            text: Arc::new(text),
            wrappers: Arc::new(Wrappers::resolve(members, decrypt, excluded)?),
            screen: sniff::Screen::new(is_told, context.has_record_path),
            context: Arc::new(context),
            watcher: None,
            digest: None,
            splitting: None,
            memory: Arc::default(),
            reopen: None,
            stored: None,
        })
    }
}

/// Keeps the format that `type` names, if it names one, and drops those whose modes do not include `mode`.
fn narrow(mut formats: Vec<Candidate>, wanted: Option<&str>, mode: Option<&str>) -> ConfigResult<Vec<Candidate>> {
    if let Some(wanted) = wanted {
        if formats.iter().all(|format| format.name != wanted) {
            let known = ["auto"].into_iter().chain(formats.iter().map(|format| format.name));
            return Err(invalid("type", unknown_value(wanted, known)));
        }
        formats.retain(|format| format.name == wanted);
    }
    let modes: Vec<_> = formats.iter().flat_map(|format| format.modes).copied().collect();
    if let Some(mode) = mode
        && !modes.is_empty()
    {
        if !modes.contains(&mode) {
            return Err(invalid("mode", unknown_value(mode, modes)));
        }
        formats.retain(|format| format.modes.is_empty() || format.modes.contains(&mode));
    }
    Ok(formats)
}

fn unknown_value<'a>(value: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<String> = Vec::new();
    for name in known.into_iter().map(|name| format!("`{name}`")) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    format!("unknown value `{value}`, expected one of {}", names.join(", "))
}

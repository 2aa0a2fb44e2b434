//! Holds what the files of one kind have shown about their table, in the form that receipts keep.

use std::ops::Not;

use landfall_core::{Error, FileLayout, Result, excerpt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Header, Headers, Remark, Remarks, Sections, Totals};

/// A [`FileLayout`] of delimited text or of a sheet, with its facts in their own types.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableLayout {
    /// The signature is the header's non-empty values. Without a header it is `column_1`, `column_2` and so on.
    pub(crate) signature: Vec<String>,
    pub(crate) keys: Map<String, Value>,
    pub(crate) facts: Facts,
    /// These rows stand above this file's header. They are not kept for later files.
    pub(crate) title: Header,
    /// An earlier file has had this layout.
    pub(crate) is_known: bool,
    /// The file shows too little for later ones to be read by it.
    pub(crate) is_unsure: bool,
    /// This holds the feed's header if the row that was taken for this file's header may be a record of a file that
    /// lacks one.
    pub(crate) missing_header: Option<Vec<String>>,
}

/// Each fact only ever goes from unseen to seen, so a quiet day unlearns nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    pub(crate) header_rows: usize,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) has_title: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) has_notes: bool,
    /// The header has had only text below it, so a file without it would not show that.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) has_only_text: bool,
    /// These are the labels of the lines that have been proven to be totals.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) total_labels: Vec<String>,
    /// This is the first value of the header record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) header_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sections: Option<Sections>,
    /// These are the headers of `table 2`, `table 3` and so on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) further_tables: Vec<Vec<String>>,
    /// The dialect keeps these facts.
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl TableLayout {
    pub(crate) fn new(signature: Vec<String>, header_rows: usize) -> Self {
        Self { signature, facts: Facts { header_rows, ..Facts::default() }, ..Self::default() }
    }

    pub(crate) fn of_sections(sections: Sections) -> Self {
        let mut layout = Self::new(vec![sections.marker.clone()], 1);
        layout.facts.sections = Some(sections);
        layout
    }

    pub(crate) fn known(layout: &FileLayout) -> Self {
        Self {
            signature: layout.signature.clone(),
            keys: layout.keys.clone(),
            facts: Facts::deserialize(&layout.facts).unwrap_or_default(),
            title: Header::default(),
            is_known: true,
            is_unsure: false,
            missing_header: None,
        }
    }

    /// Returns how many rows a layout's header has. It spares the layouts that do not fit a file the cost of
    /// [`Self::known`].
    pub(crate) fn header_rows_of(layout: &FileLayout) -> usize {
        layout.facts.get("header_rows").and_then(Value::as_u64).unwrap_or(0) as usize
    }

    /// Sets the key `header`, unless that would turn off the detection of a title that the files have.
    pub(crate) fn set_header_key(&mut self, is_harmless: bool) {
        let rows = self.facts.header_rows;
        if !is_harmless || (self.facts.has_title && rows != 1) {
            self.keys.remove("header");
        } else if !self.is_known {
            self.keys.insert("header".into(), if rows > 1 { rows.into() } else { (rows == 1).into() });
        }
    }

    /// Fails with a question if the file may lack its feed's header.
    pub(crate) fn check_header(&self) -> Result<()> {
        let Some(missing) = &self.missing_header else { return Ok(()) };
        let [first, missing] = [&self.signature, missing].map(|names| excerpt(names.join(", ").as_bytes()));
        Err(Error::file(format!(
            "it can be read in two ways: with its first row ({first}) as a new header, or as a record of a file that \
             lacks the header of earlier ones ({missing}); set format.header = true, or format.header = false with \
             format.names"
        )))
    }

    /// Adds what the file has shown below its first header.
    pub(crate) fn learn(&mut self, headers: &Headers, totals: &Totals, remarks: &Remarks) {
        self.facts.further_tables = headers.further_tables();
        self.facts.total_labels.clone_from(&totals.labels);
        self.facts.has_notes |= remarks.has(Remark::Note);
    }

    /// Converts the layout for a receipt. Returns `None` if the file has nothing to teach.
    pub(crate) fn to_file_layout(&self, format: &str) -> Option<FileLayout> {
        if self.is_unsure || self.signature.is_empty() {
            return None;
        }
        let Ok(Value::Object(facts)) = serde_json::to_value(&self.facts) else { return None };
        Some(FileLayout {
            format: format.to_owned(),
            signature: self.signature.clone(),
            keys: self.keys.clone(),
            facts,
        })
    }
}

//! Tells a document that is stored as a ZIP, such as a workbook, from an archive of files.

use landfall_core::Result;

use crate::sniff;

/// This member lists the parts of an Office document. Some Windows programs put one in every ZIP that they write.
pub(super) const CONTENT_TYPES: &str = "[Content_Types].xml";
/// This member holds the media type of an OpenDocument file.
pub(super) const MEDIA_TYPE: &str = "mimetype";

/// What the names in a ZIP have shown, in whatever order they came.
#[derive(Default)]
pub(super) struct Clues {
    /// This is the content of [`MEDIA_TYPE`].
    pub(super) media_type: Vec<u8>,
    has_content_types: bool,
    /// This is the extension for the part that lists a workbook's sheets, and whether that part is in its usual place.
    workbook: Option<(&'static str, bool)>,
    other_document: Option<&'static str>,
}

impl Clues {
    /// `path` is tidy.
    pub(super) fn add(&mut self, path: &str) {
        self.has_content_types |= path.eq_ignore_ascii_case(CONTENT_TYPES);
        let path = path.to_ascii_lowercase();
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        match (folder, name.rsplit_once('.').unwrap_or_default()) {
            ("xl", ("workbook", "xml")) => self.workbook = Some(("xlsx", true)),
            ("xl", ("workbook", "bin")) => self.workbook = Some(("xlsb", true)),
            ("" | "xl", (stem, "xml")) if stem.starts_with("workbook") => {
                self.workbook = self.workbook.or(Some(("xlsx", false)));
            }
            ("word", (_, "xml")) => self.other_document = Some("a Word document"),
            ("ppt", (_, "xml")) => self.other_document = Some("a PowerPoint presentation"),
            ("visio", (_, "xml")) => self.other_document = Some("a Visio drawing"),
            _ => {}
        }
    }

    /// Returns the extension of the workbook that the ZIP is, or `None` for an archive. Any other document is an error.
    pub(super) fn workbook_extension(&self) -> Result<Option<&'static str>> {
        if let Some(kind) = self.media_type.strip_prefix(b"application/vnd.oasis.opendocument.") {
            return match kind {
                _ if kind.starts_with(b"spreadsheet") => Ok(Some("ods")),
                _ if kind.starts_with(b"text") => Err(sniff::looks_like("an OpenDocument text")),
                _ => Err(sniff::looks_like("an OpenDocument presentation or drawing")),
            };
        }
        match (self.workbook, self.other_document) {
            (Some((extension, is_usual)), _) if is_usual || self.has_content_types => Ok(Some(extension)),
            (_, Some(what)) if self.has_content_types => Err(sniff::looks_like(what)),
            _ => Ok(None),
        }
    }
}

//! Parses what the directives of a log say about its records.

/// How the values of a record are set apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Separator {
    /// Tabs separate the values if that gives one for each field, and otherwise runs of white space do. The directive
    /// does not tell: CloudFront has spaces there, and tabs in its records.
    #[default]
    WhiteSpace,
    /// Exchange writes commas, and Zeek names its own.
    Byte(u8),
}

/// A list of fields, and how the records below it are written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub(super) names: Vec<String>,
    pub(super) separator: Separator,
    /// A value that begins with a quote runs to the next quote.
    pub(super) has_quotes: bool,
    /// These values stand for null and for empty text.
    pub(super) unset: String,
    pub(super) empty: Option<String>,
}

impl Fields {
    pub(super) fn has_commas(&self) -> bool {
        self.separator == Separator::Byte(b',')
    }
}

/// What the directives so far have said.
#[derive(Default)]
pub(super) struct Directives {
    software: Option<String>,
    /// The remaining fields come from Zeek's directives.
    separator: Option<u8>,
    unset: Option<String>,
    empty: Option<String>,
}

impl Directives {
    pub(super) fn names_software(&self) -> bool {
        self.software.is_some() || self.separator.is_some()
    }

    /// Takes in a line that begins with `#`, and returns the fields if it lists any.
    pub(super) fn take(&mut self, line: &str) -> Option<Fields> {
        let (name, value) = line.split_at(line.find(|mark: char| mark != '#' && mark != '_' && !mark.is_alphabetic())?);
        let mut marks = value.chars();
        let mark = marks.next()?;
        let value = marks.as_str();
        match (name.to_ascii_lowercase().as_str(), mark) {
            ("#software", ':') => self.software = Some(value.to_owned()),
            ("#separator", ' ') => self.separator = byte_of(value.trim_end_matches(' ')),
            ("#unset_field", _) => self.unset = Some(value.to_owned()),
            ("#empty_field", _) => self.empty = Some(value.to_owned()),
            ("#fields", ':') => return self.w3c_fields(value.trim()),
            ("#fields", _) if mark == char::from(self.separator.unwrap_or(b'\t')) => {
                return Some(Fields {
                    names: value.split(mark).map(str::to_owned).collect(),
                    separator: Separator::Byte(self.separator.unwrap_or(b'\t')),
                    has_quotes: false,
                    unset: self.unset.clone().unwrap_or_else(|| "-".to_owned()),
                    empty: self.empty.clone(),
                });
            }
            _ => {}
        }
        None
    }

    fn w3c_fields(&self, list: &str) -> Option<Fields> {
        let mark = ['\t', ','].into_iter().find(|mark| list.contains(*mark));
        let names =
            list.split(mark.unwrap_or(' ')).map(|name| name.trim().trim_matches('"')).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(str::to_owned).collect();
        // IIS writes `+` for a space and never quotes, so a quote there is what a client sent.
        let is_iis = self.software.as_ref().is_some_and(|name| name.contains("Internet Information Serv"));
        let separator = if mark == Some(',') { Separator::Byte(b',') } else { Separator::WhiteSpace };
        (!names.is_empty()).then(|| Fields {
            names,
            separator,
            has_quotes: !is_iis,
            unset: "-".to_owned(),
            empty: None,
        })
    }
}

/// Reads `\x09`, or a character as it is.
fn byte_of(written: &str) -> Option<u8> {
    let byte = match written.as_bytes() {
        [byte] => *byte,
        _ => u8::from_str_radix(written.strip_prefix("\\x")?, 16).ok()?,
    };
    byte.is_ascii().then_some(byte)
}

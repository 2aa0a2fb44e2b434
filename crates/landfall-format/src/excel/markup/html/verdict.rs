//! Tells an export from the page that a server sends in its place: an error, or a form for signing in.
//!
//! Such pages are often laid out with tables. So the less a page's tables look like records, the less else may speak
//! against it: its name, its headings, its controls, and any text around the tables.

use std::sync::LazyLock;

use landfall_core::{Error, Result, excerpt};
use regex::Regex;

use super::{
    page::{Ending, Page},
    table::Table,
};
use crate::{
    excel::{markup::detect::Trust, refusal::damaged},
    sniff,
};

/// The details of an error do not run to this many rows.
const LONG_ROWS: usize = 30;
/// A box of two columns with no header does not run to this many rows.
const LIST_ROWS: usize = 8;

/// This matches words that only a server's message has.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i-u)\b(?:(?:error|http|status)[ :(-]{1,4}[45]\d\d",
        r"|[45]\d\d(?:\.\d+)?[ :)-]{1,4}(?:error|not found|forbidden|unauthori[sz]ed)",
        r"|(?:page|file|resource|url) (?:was )?not found|(?:access|permission) (?:is )?denied|server error",
        r"|(?:service|temporarily) unavailable|bad (?:gateway|request)|gateway time-?out|too many requests",
        r"|session (?:has )?(?:expired|timed out|timeout)|error (?:has )?occurred|something went wrong",
        r"|please (?:sign|log) ?(?:in|on)|try again|(?:for|under|scheduled) maintenance",
        r"|request (?:was )?(?:rejected|blocked))\b",
        r"|^\s*index of /",
    ))
    .expect("the regex is valid")
});
/// This matches words that the heading of a report can have too.
static ALARM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i-u)\b(?:error|exception|oops|sorry|not found|forbidden|denied|unauthori[sz]ed|unavailable|expired",
        r"|maintenance|(?:sign|log)[ -]?(?:in|on)|fehler|anmeldung|anmelden|erreur|connexion|errore|erro|fout)\b",
    ))
    .expect("the regex is valid")
});

/// How much a table looks like records.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    None,
    /// The table has several values.
    Values,
    /// The table has two rows of two, or a single column below a heading.
    Grid,
    /// The table has a third column.
    Wide,
    /// The table has a header, which is marked as one or stands above numbers.
    Headed,
    /// The table has a marked header and a record, or is too large for a box.
    Records,
    Long,
}

impl Evidence {
    fn of(Table { shape, cells, .. }: &Table) -> Self {
        let is_marked = shape.header.is_some();
        let has_numbers = shape.has_number_below;
        if shape.rows_of_two >= LONG_ROWS {
            Self::Long
        } else if (is_marked && shape.is_grid())
            || (has_numbers && shape.rows_of_three >= 3)
            || shape.rows_of_two >= LIST_ROWS
        {
            Self::Records
        } else if (is_marked && (shape.width >= 2 || cells.list.len() >= LIST_ROWS))
            || (shape.is_grid() && has_numbers && !shape.opens_with_number)
        {
            Self::Headed
        } else if shape.is_grid() && shape.width >= 3 {
            Self::Wide
        } else if shape.is_grid() || is_marked {
            Self::Grid
        } else if cells.list.len() >= 2 {
            Self::Values
        } else {
            Self::None
        }
    }
}

impl Page {
    /// Fails unless the page is a whole export.
    pub(in crate::excel::markup) fn check(&self, trust: Trust) -> Result<()> {
        if self.asks_for_password {
            return Err(in_place("that asks for a password"));
        }
        if self.is_for_excel && self.has_frames && !self.has_tables() {
            let problem = "this is an HTML page that only points to the files of its sheets";
            return Err(Error::file(format!("{problem}; load those, or have it saved as xlsx")));
        }
        if !self.has_tables() {
            return Err(self.complaint(Evidence::None).unwrap_or_else(no_records));
        }
        if !self.is_for_excel {
            let evidence = self.tables.iter().map(Evidence::of).max().unwrap_or(Evidence::None);
            self.complaint(evidence).map_or(Ok(()), Err)?;
            if !self.is_export(evidence, trust) {
                let would_be_read = self.is_export(evidence, Trust::Forced);
                return Err(if would_be_read {
                    sniff::is_for("excel", "an HTML page with a table")
                } else {
                    no_records()
                });
            }
        }
        self.check_end()
    }

    pub(in crate::excel::markup) fn check_end(&self) -> Result<()> {
        if self.ending == Ending::CutShort { Err(damaged("its HTML ends within a table")) } else { Ok(()) }
    }

    /// Returns the error for a page whose words are those of a server.
    fn complaint(&self, evidence: Evidence) -> Option<Error> {
        let headings = || self.headings.iter().map(|heading| heading.trim());
        let is_only_alarm = |text: &str| ALARM.find(text).is_some_and(|word| word.len() == text.len());
        let in_heading = || {
            headings().find(|text| {
                COMPLAINT.is_match(text) || is_only_alarm(text) || (evidence < Evidence::Headed && ALARM.is_match(text))
            })
        };
        let elsewhere = || {
            let prose = self.prose.iter().map(|(_, line)| line.as_str());
            prose.chain(self.tables.iter().flat_map(Table::texts)).find(|text| COMPLAINT.is_match(text))
        };
        let as_label = || {
            let boxes = self.tables.iter().filter(|table| table.shape.header.is_none() && table.shape.width <= 2);
            let mut labels = boxes.filter_map(|table| table.texts().next());
            labels.find(|label| label.trim_end_matches(':').eq_ignore_ascii_case("error"))
        };
        let text = match evidence {
            Evidence::Long => None,
            Evidence::Records => in_heading(),
            _ => in_heading().or_else(elsewhere).or_else(as_label),
        };
        Some(in_place(&format!("that says {}", excerpt(text?.as_bytes()))))
    }

    fn is_export(&self, evidence: Evidence, trust: Trust) -> bool {
        let is_alone = self.prose.is_empty() && !self.has_controls;
        let is_bare = is_alone && !self.has_links;
        let texts = || self.tables.iter().flat_map(Table::texts);
        match (evidence, trust) {
            (Evidence::Headed | Evidence::Records | Evidence::Long, Trust::Misnamed) => is_alone,
            (Evidence::Wide, Trust::Misnamed) => is_bare,
            (_, Trust::Misnamed) => false,
            (Evidence::Records | Evidence::Long, _) => true,
            (Evidence::Headed, _) | (Evidence::Wide | Evidence::Grid, Trust::Forced) => !self.has_controls,
            (Evidence::Wide, _) => !self.has_controls && !self.has_links,
            (Evidence::Grid, _) => is_bare,
            (Evidence::Values, _) => is_bare && self.headings.is_empty() && !texts().any(|text| ALARM.is_match(text)),
            // An export of no records can be an empty table.
            (Evidence::None, _) => is_bare && self.headings.is_empty() && texts().next().is_none(),
        }
    }
}

fn in_place(what: &str) -> Error {
    Error::file(format!(
        "this is an HTML page {what}, and was probably saved in place of the file; have the file sent again"
    ))
}

fn no_records() -> Error {
    sniff::looks_like("an HTML page that is no export of a table")
}

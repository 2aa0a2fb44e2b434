//! Compares what has landed with what the exporter wrote. It shares no logic with the code that reads files.

use std::{
    collections::{BTreeMap, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
};

use landfall_core::{ColumnType, ErrorClass};

use crate::{
    conventions::PROOF_ROWS,
    export::{Export, Line, Record, Role},
    landing::{Entry, Landing, Reader, Receipts, Row},
    value::{Cell, Meaning, Value, scalars},
};

const QUESTION: &str = "it can be read in two ways";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Panic,
    Refused,
    Lost,
    Doubled,
    Altered,
    CodesMerged,
    SecondTable,
    TotalLanded,
    TotalWithoutProof,
    JunkRow,
    HeaderRejected,
    LineNotKept,
    AroundDropped,
    ColumnMoved,
    Question,
    RecordRejected,
}

impl Kind {
    /// The others are not silent, and only their share is bounded.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Question | Self::RecordRejected)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Panic => "reading panics",
            Self::Refused => "the file fails without a question",
            Self::Lost => "a record is lost",
            Self::Doubled => "a record is doubled",
            Self::Altered => "a value is altered, or in another column",
            Self::CodesMerged => "codes that differ become one value",
            Self::SecondTable => "records land in a second table",
            Self::TotalLanded => "a total lands as a row",
            Self::TotalWithoutProof => "a line is left out as a total without proof",
            Self::JunkRow => "something that is no record lands as a row",
            Self::HeaderRejected => "the header is a reject",
            Self::LineNotKept => "a line is left out and its text is not kept",
            Self::AroundDropped => "a value around the records is not in their rows",
            Self::ColumnMoved => "a value goes to another column than on an earlier day",
            Self::Question => "the file fails with a question",
            Self::RecordRejected => "an ordinary record is a reject",
        }
    }
}

pub struct Finding {
    pub kind: Kind,
    pub line: u64,
    pub detail: String,
}

#[derive(Default)]
pub struct Verdict {
    /// The first of each kind.
    pub findings: Vec<Finding>,
    pub rows: usize,
    pub rejects: usize,
    pub ordinary_rejects: usize,
}

impl Verdict {
    fn note(&mut self, kind: Kind, line: u64, detail: impl FnOnce() -> String) {
        if self.findings.iter().all(|finding| finding.kind != kind) {
            self.findings.push(Finding { kind, line, detail: detail() });
        }
    }

    fn has_fault(&self) -> bool {
        self.findings.iter().any(|finding| finding.kind.is_fault())
    }
}

/// What the earlier files of one exporter have shown.
#[derive(Default)]
pub struct Feed {
    receipts: Receipts,
    has_shown_totals: bool,
    /// Whether a document of several records gave a row for each, once there has been one.
    gives_row_per_record: Option<bool>,
    around_columns: HashMap<&'static str, String>,
}

impl Feed {
    pub fn judge(&mut self, reader: &Reader, export: &Export) -> Verdict {
        let mut verdict = Verdict::default();
        match catch_unwind(AssertUnwindSafe(|| reader.read(export, &self.receipts))) {
            Err(_) => verdict.note(Kind::Panic, 1, || "the message is above".to_owned()),
            Ok(Err(error)) => {
                let is_question = error.class == ErrorClass::File && error.to_string().starts_with(QUESTION);
                verdict.note(if is_question { Kind::Question } else { Kind::Refused }, 1, || error.to_string());
            }
            Ok(Ok(landing)) => verdict = self.judge_landing(export, landing),
        }
        // The feed starts again, so that one fault is not also counted on each later day.
        if verdict.has_fault() {
            *self = Self::default();
        }
        verdict
    }

    fn judge_landing(&mut self, export: &Export, landing: Landing) -> Verdict {
        let proves_totals = export
            .others
            .iter()
            .any(|line| matches!(line.role, Role::Total { rows, adds_up: true } if rows >= PROOF_ROWS));
        let mut check = Check {
            export,
            left_out: landing.left_out.iter().map(|line| (line.row, line.text.as_str())).collect(),
            codes: HashMap::new(),
            verdict: Verdict::default(),
        };
        check.lines(&landing, self.has_shown_totals, proves_totals);
        let around_columns = check.around(&landing, &self.around_columns);
        let mut verdict = check.verdict;

        let is_one_record = verdict.has_fault()
            && export.may_be_one_record
            && self.gives_row_per_record != Some(true)
            && holds_every_value(export, &landing);
        if is_one_record {
            verdict = Verdict::default();
        } else if self.gives_row_per_record == Some(false) {
            verdict.note(Kind::ColumnMoved, 1, || "an earlier day's records landed as one row".to_owned());
        }
        verdict.rows = landing.rows().count();
        verdict.rejects = landing.entries.len() - verdict.rows;
        // A file of nothing but rejects fails, and leaves no receipt.
        if verdict.rows > 0 || verdict.rejects == 0 {
            self.receipts = landing.receipts;
            self.has_shown_totals |= proves_totals;
            if export.records.len() > 1 {
                self.gives_row_per_record = Some(!is_one_record);
                self.around_columns.extend(around_columns);
            }
        }
        verdict
    }
}

/// Judges a document that is read as one record, by [`crate::conventions::may_be_one_record`].
fn holds_every_value(export: &Export, landing: &Landing) -> bool {
    if landing.entries.is_empty() || export.records.len() > 1 && landing.entries.len() > 1 {
        return false;
    }
    let cells: Vec<_> = landing.rows().flat_map(Row::filled).map(|(_, _, cell)| cell).collect();
    let nested: Vec<_> = cells.iter().filter_map(|cell| cell.text).flat_map(scalars).collect();
    let around = export.around.iter().map(|(_, value)| value);
    let mut values = export.records.iter().flat_map(|record| &record.values).chain(around);
    let is_held = |value: &Value| {
        value.meaning == Meaning::Null || value.is_among(&nested) || cells.iter().any(|cell| value.is_kept_by(*cell))
    };
    // With no cells, the document is a reject as a whole.
    cells.is_empty() || values.all(is_held)
}

struct Check<'a> {
    export: &'a Export,
    left_out: HashMap<u64, &'a str>,
    /// The code that each value of a column has come from.
    codes: HashMap<(usize, &'a str), &'a str>,
    verdict: Verdict,
}

impl<'a> Check<'a> {
    /// Accounts for every record, every other line and every row.
    fn lines(&mut self, landing: &'a Landing, feed_has_shown_totals: bool, proves_totals: bool) {
        let export = self.export;
        let mut entries: BTreeMap<u64, Vec<&Entry>> = BTreeMap::new();
        for entry in &landing.entries {
            // A list that stands beside a document's records may have a table of its own.
            if !(export.is_document && entry.outcome.as_ref().is_ok_and(|row| row.is_in_other_table)) {
                entries.entry(entry.line).or_default().push(entry);
            }
        }
        for records in export.records.chunk_by(|a, b| a.line == b.line) {
            self.records(records, &entries.remove(&records[0].line).unwrap_or_default());
        }
        for line in &export.others {
            let entry = entries.remove(&line.number).map(|entries| entries[0]);
            self.other_line(line, entry, feed_has_shown_totals, proves_totals);
        }
        for entry in entries.into_values().flatten() {
            if let Ok(row) = &entry.outcome {
                self.verdict.note(Kind::JunkRow, entry.line, || row.describe());
            }
        }
    }

    /// Judges the records that start on one line.
    fn records(&mut self, records: &'a [Record], entries: &[&'a Entry]) {
        let line = records[0].line;
        let is_left_out = self.left_out.contains_key(&line);
        let found = entries.len() + usize::from(is_left_out && records[0].is_total_by_chance);
        if found != records.len() {
            let kind = if found < records.len() { Kind::Lost } else { Kind::Doubled };
            let fate = if is_left_out { ", and it is left out" } else { "" };
            let detail = || format!("the line has {} records, and gives {found} rows or rejects{fate}", records.len());
            return self.verdict.note(kind, line, detail);
        }
        for (record, entry) in records.iter().zip(entries) {
            match &entry.outcome {
                Ok(row) => self.values(record, row),
                Err(_) if record.is_odd => {}
                Err(reason) => {
                    self.verdict.ordinary_rejects += 1;
                    self.verdict.note(Kind::RecordRejected, line, || reason.clone());
                }
            }
        }
    }

    fn values(&mut self, record: &'a Record, row: &'a Row) {
        if row.is_in_other_table {
            self.verdict.note(Kind::SecondTable, record.line, || row.describe());
        }
        let mut filled = 0;
        for (index, (heading, value)) in self.export.headings.iter().zip(&record.values).enumerate() {
            let absent = Cell { text: None, column_type: ColumnType::Text };
            let cell = column_of(row, heading).map_or(absent, |column| row.cell(column));
            filled += usize::from(cell.text.is_some());
            if !value.is_kept_by(cell) {
                let detail = || format!("{heading} is {:?}, and the row has {}", value.text, row.describe());
                self.verdict.note(Kind::Altered, record.line, detail);
            } else if let (Meaning::Code, Some(landed)) = (&value.meaning, cell.text) {
                let first = *self.codes.entry((index, landed)).or_insert(&value.text);
                if first != value.text {
                    let detail = || format!("{first} and {} are both {landed}", value.text);
                    self.verdict.note(Kind::CodesMerged, record.line, detail);
                }
            }
        }
        if !self.export.is_document && row.filled().filter(|(_, _, cell)| cell.text != Some("")).count() > filled {
            let detail = || format!("the row has more values than the record: {}", row.describe());
            self.verdict.note(Kind::Altered, record.line, detail);
        }
    }

    fn other_line(&mut self, line: &Line, entry: Option<&Entry>, feed_has_shown_totals: bool, proves_totals: bool) {
        let is_total = matches!(line.role, Role::Total { .. });
        let adds_up = matches!(line.role, Role::Total { adds_up: true, .. });
        let has_proof =
            adds_up && (feed_has_shown_totals || matches!(line.role, Role::Total { rows, .. } if rows >= PROOF_ROWS));
        match entry.map(|entry| &entry.outcome) {
            Some(Ok(_)) if line.could_be_record && !has_proof => {}
            Some(Ok(row)) => {
                let kind = if is_total { Kind::TotalLanded } else { Kind::JunkRow };
                self.verdict.note(kind, line.number, || row.describe());
            }
            Some(Err(reason)) if line.role == Role::Header => {
                self.verdict.note(Kind::HeaderRejected, line.number, || reason.clone());
            }
            Some(Err(_)) => {}
            None if line.role == Role::Header => {}
            None => {
                let kept = self.left_out.get(&line.number).map(|text| text.trim_start_matches('\u{feff}').trim());
                if kept != Some(line.text.trim()) {
                    self.verdict.note(Kind::LineNotKept, line.number, || format!("what is kept is {kept:?}"));
                }
                // A total that is proved elsewhere in the same file shows as much as one on an earlier day.
                if is_total && !(has_proof || adds_up && proves_totals) {
                    self.verdict.note(Kind::TotalWithoutProof, line.number, || "it should be a reject".to_owned());
                }
            }
        }
    }

    /// Looks in every row for the values around the records, and returns the column of each.
    fn around(&mut self, landing: &Landing, earlier: &HashMap<&str, String>) -> Vec<(&'static str, String)> {
        let export = self.export;
        let (apart, rows): (Vec<_>, Vec<_>) = landing.rows().partition(|row| row.is_in_other_table);
        let Some(first) = rows.first() else { return Vec::new() };
        let own: Vec<_> = export.headings.iter().filter_map(|heading| column_of(first, heading)).collect();
        let apart: Vec<_> =
            apart.into_iter().flat_map(Row::filled).filter_map(|it| it.2.text).map(String::from).collect();
        let mut columns = Vec::new();
        for (name, value) in &export.around {
            let holds = |(at, column, cell): &(usize, &str, Cell<'_>)| {
                let is_nested = cell.column_type == ColumnType::Json || matches!(value.meaning, Meaning::List(_));
                !own.contains(at)
                    && (column.contains(name) && value.is_kept_by(*cell)
                        || is_nested && cell.text.is_some_and(|text| value.is_among(&scalars(text))))
            };
            let Some((_, column, cell)) = first.filled().find(holds) else {
                if !(matches!(value.meaning, Meaning::List(_)) && value.is_among(&apart)) {
                    let detail = || format!("{name} is {:?}, and the row has {}", value.text, first.describe());
                    self.verdict.note(Kind::AroundDropped, 1, detail);
                }
                continue;
            };
            let has_it = |row: &Row| row.filled().any(|other| other.1 == column && other.2.text == cell.text);
            if let Some(row) = rows.iter().find(|row| !has_it(row)) {
                self.verdict.note(Kind::AroundDropped, 1, || format!("{column} is not in {}", row.describe()));
            }
            if let Some(before) = earlier.get(name).filter(|before| *before != column) {
                self.verdict.note(Kind::ColumnMoved, 1, || format!("{name} was in {before}, and is in {column}"));
            }
            columns.push((*name, column.to_owned()));
        }
        columns
    }
}

fn column_of(row: &Row, heading: &str) -> Option<usize> {
    // A field gives way to a value around the records that has its name.
    let find = |name: &str| row.layout.columns.iter().position(|it| it.name_in_file == name || it.name == name);
    let is_around =
        |column: usize| row.layout.columns[column].name_in_file == heading.replace('_', "/") && heading.contains('_');
    find(&format!("record/{heading}")).or_else(|| find(heading).filter(|column| !is_around(*column)))
}

//! Exporters of delimited text, and what they write around their records.

use crate::{
    conventions::{self, PROOF_ROWS},
    dialect::Dialect,
    export::{Export, Line, Record, Role},
    random::Random,
    table::{Kind, Notation, Table},
    value::{Meaning, Value},
};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// In these lines `{day}` stands for the date and `{rows}` for the number of records.
const TITLES: &[&[&str]] = &[
    &["Sales report"],
    &["Stock as of {day}"],
    &["Example Trading Ltd", "Open orders", "Printed {day}"],
    &["# exported {day}", "# {rows} records"],
];
const DETAILS: &[[&str; 2]] = &[["Account", "DE00 1234"], ["Period:", "{day}"], ["Currency", "EUR"], ["Branch", "41"]];
const FOOTERS: &[&[&str]] = &[
    &["Generated on {day}"],
    &["{rows} rows"],
    &["({rows} rows affected)"],
    &["End of report"],
    &["Source: general ledger", "Page 1 of 1"],
    &["Open deals by region", "Confidential - do not distribute", "Run by Report User {day}", "Example Trading Ltd"],
];

pub struct Exporter {
    dialect: Dialect,
    table: Table,
    extension: &'static str,
    has_header: bool,
    has_bom: bool,
    is_utf16: bool,
    names_its_delimiter: bool,
    ends_last_line: bool,
    trailing: Trailing,
    frame: Frame,
    titles: &'static [&'static str],
    details: &'static [[&'static str; 2]],
    footer: &'static [&'static str],
    totals: Option<Totals>,
    join: Option<Join>,
    /// Titles and footers have the table's width, as when a spreadsheet saves them.
    pads: bool,
    has_gap_above: bool,
    has_gap_below: bool,
}

/// Which lines end in a delimiter.
#[derive(Clone, Copy, PartialEq)]
enum Trailing {
    Nowhere,
    Rows,
    RowsAndHeader,
}

/// The header and trailer records of a file.
#[derive(Clone, Copy, PartialEq)]
enum Frame {
    Absent,
    /// Each line begins with `H`, `D` or `T`.
    Tagged,
    /// Only the first and last lines have a tag.
    Wrapped(&'static str, &'static str),
}

#[derive(Clone, Copy)]
struct Totals {
    label: &'static str,
    subtotal_label: Option<&'static str>,
    /// A total that does not add up covers rows which the export leaves out.
    adds_up: bool,
    has_gap: bool,
}

/// How the header of a second export in the same file differs from the first.
#[derive(Clone, Copy, PartialEq)]
enum Join {
    Same,
    Wider,
    Reordered,
}

impl Exporter {
    pub fn new(random: &mut Random) -> Self {
        let dialect = Dialect::new(random);
        let is_dump = dialect.is_dump();
        let frames = [
            (94, Frame::Absent),
            (3, Frame::Tagged),
            (2, Frame::Wrapped("HDR", "TRL")),
            (1, Frame::Wrapped("HEADER", "TRAILER")),
        ];
        let mut frame = if is_dump { Frame::Absent } else { random.weighted(&frames) };
        let has_header = frame != Frame::Tagged && random.percent(if is_dump { 20 } else { 88 });
        let notation = if is_dump { Notation::PLAIN } else { Notation::new(random, dialect.allows_commas()) };
        let mut table = Table::new(random, notation, has_header);
        if frame == Frame::Tagged {
            table.insert(random, 0, Kind::Tag, 0);
        }
        let is_wide = conventions::can_have_other_lines(&table.columns);
        if !is_wide {
            frame = Frame::Absent;
        }
        name_columns(random, &mut table, has_header);

        let is_report = is_wide && has_header && !is_dump && frame == Frame::Absent;
        let has_gap_above = random.percent(60);
        let has_details =
            is_report && conventions::can_have_details(&table.columns, has_gap_above) && random.percent(9);
        let summed = table.columns.iter().filter(|column| column.kind.scale().is_some()).count();
        let has_totals = is_report && (1..table.columns.len()).contains(&summed) && random.percent(30);
        let totals = Totals {
            label: random.pick(&["Total", "Total", "TOTAL", "Grand Total", "Total:", "Totals", "Sum", "Summe", "合计"]),
            subtotal_label: random.percent(30).then(|| random.pick(&["Subtotal", "North total", "Total North"])),
            adds_up: random.percent(85),
            has_gap: random.percent(20),
        };
        let join = match random.pick(&[Join::Same, Join::Same, Join::Wider, Join::Reordered]) {
            // The narrower export must still be wide enough for the lines around it.
            Join::Wider if table.columns.len() < 3 + usize::from(has_details) => Join::Same,
            join => join,
        };
        let trailings = [(94, Trailing::Nowhere), (3, Trailing::Rows), (3, Trailing::RowsAndHeader)];
        let is_utf16 = !is_dump && random.percent(2);
        Self {
            extension: random.pick(if dialect.delimiter == "\t" {
                &["tsv", "txt", "csv"]
            } else {
                &["csv", "txt", "dat"]
            }),
            has_header,
            has_bom: is_utf16 || !is_dump && random.percent(12),
            is_utf16,
            names_its_delimiter: is_report && matches!(dialect.delimiter, "," | ";") && random.percent(2),
            ends_last_line: is_dump || random.percent(85),
            trailing: if is_wide && !is_dump { random.weighted(&trailings) } else { Trailing::Nowhere },
            frame,
            titles: if is_report && random.percent(16) { random.pick(TITLES) } else { &[] },
            details: if has_details { &DETAILS[..random.between(1, DETAILS.len())] } else { &[] },
            footer: if is_report && random.percent(14) { random.pick(FOOTERS) } else { &[] },
            totals: has_totals.then_some(totals),
            join: (is_report && random.percent(10)).then_some(join),
            pads: random.percent(35),
            has_gap_above,
            has_gap_below: random.percent(60),
            dialect,
            table,
        }
    }

    pub fn write(&self, random: &mut Random, rows: usize, day: usize) -> Export {
        let mut export = Export {
            name: format!("day-{}.{}", day + 1, self.extension),
            is_utf16: self.is_utf16,
            headings: self.table.columns.iter().map(|column| column.name.clone()).collect(),
            ..Export::default()
        };
        export.mark_if(!self.has_header, "no header");
        export.mark_if(self.has_bom, if self.is_utf16 { "UTF-16" } else { "BOM" });
        export.mark_if(self.trailing == Trailing::Rows, "rows end in a delimiter");
        export.mark_if(self.trailing == Trailing::RowsAndHeader, "lines end in a delimiter");
        export.mark_if(export.headings.iter().any(|name| name.ends_with("-26")), "months as headings");

        let all: Vec<_> = (0..self.table.columns.len()).collect();
        let mut sections = vec![(all.clone(), rows)];
        if let Some(join) = self.join {
            let first_rows = random.between(0, rows);
            sections = vec![(all.clone(), first_rows), (all.clone(), rows - first_rows)];
            match join {
                Join::Same => export.mark("joined"),
                Join::Wider => {
                    let added = if random.percent(70) { all.len() - 1 } else { random.below(all.len()) };
                    sections[0].0.remove(added);
                    export.mark("joined, wider");
                }
                Join::Reordered => {
                    while sections[1].0 == all {
                        random.shuffle(&mut sections[1].0);
                    }
                    export.mark("joined, reordered");
                }
            }
        }
        let has_other_lines = self.has_bom
            || self.totals.is_some()
            || !(self.titles.is_empty() && self.details.is_empty() && self.footer.is_empty());
        let repeats_header_at_once = self.join == Some(Join::Same) && sections[0].1 == 0 && !has_other_lines;
        let needs_gap = repeats_header_at_once && !conventions::can_repeat_header_at_once(&self.table.columns);
        for (index, (columns, rows)) in sections.iter().enumerate() {
            if index > 0 && (random.percent(40) || needs_gap) {
                export.push(self.dialect.line_end);
                export.mark("gap between exports");
            }
            let mut records = self.table.records(random, *rows, columns, &mut export);
            self.dialect.prepare(&mut records, columns.len(), &mut export);
            let is_typed = |index: usize| {
                let is_filled = |record: &Record| record.values[index].meaning != Meaning::Null;
                let kind = self.table.columns[index].kind;
                kind == Kind::Tag || kind.is_typed() && records.iter().chain(&export.records).any(is_filled)
            };
            let is_typed = all.iter().copied().map(is_typed).collect();
            let section = Section { exporter: self, export: &mut export, columns, is_typed, rows: *rows, day };
            section.write(random, records, index == 0);
        }
        if !self.ends_last_line && export.text.ends_with(self.dialect.line_end) {
            export.text.truncate(export.text.len() - self.dialect.line_end.len());
            export.mark("no last line end");
        }
        self.dialect.finish(&mut export);
        export
    }
}

fn name_columns(random: &mut Random, table: &mut Table, has_header: bool) {
    let has_capitals = random.percent(45);
    let has_months = table.columns[0].kind.is_text() && random.percent(8);
    for (index, column) in table.columns.iter_mut().enumerate() {
        if !has_header {
            column.name = format!("column_{}", index + 1);
        } else if has_months && column.kind == Kind::Amount {
            column.name = format!("{}-26", MONTHS[index - 1]);
        } else if has_capitals {
            column.name = column.name[..1].to_uppercase() + &column.name[1..].replace('_', " ");
        }
    }
}

/// Writes one export. A joined file has two.
struct Section<'a> {
    exporter: &'a Exporter,
    export: &'a mut Export,
    /// Those of the table's columns that it has, in its own order.
    columns: &'a [usize],
    /// For each of the table's columns, whether values have shown that words do not belong in it.
    is_typed: Vec<bool>,
    rows: usize,
    day: usize,
}

impl Section<'_> {
    fn write(mut self, random: &mut Random, records: Vec<Record>, is_first: bool) {
        let exporter = self.exporter;
        self.write_head(is_first);
        let start = self.export.records.len();
        let subtotal_label = exporter.totals.and_then(|totals| totals.subtotal_label);
        let group_rows_max = (self.rows / 3).max(5);
        let mut group = start..start + random.between(1, group_rows_max);
        for record in records {
            self.write_record(record);
            let end = self.export.records.len();
            if let Some(label) = subtotal_label.filter(|_| end == group.end || end == start + self.rows) {
                self.write_total(label, group.start);
                self.export.mark("subtotals");
                group = end..end + random.between(1, group_rows_max);
            }
        }
        if let Some(totals) = exporter.totals {
            self.write_gap(totals.has_gap);
            self.write_total(totals.label, start);
        }
        self.write_foot(start);
    }

    fn write_head(&mut self, is_first: bool) {
        let exporter = self.exporter;
        // Files that are joined byte for byte keep their byte order marks.
        if exporter.has_bom {
            self.export.push("\u{feff}");
        }
        if exporter.names_its_delimiter && is_first {
            self.write_line(format!("sep={}", exporter.dialect.delimiter), Role::Header, false);
            self.export.mark("sep= line");
        }
        let is_among_records = !is_first || !exporter.has_header;
        match exporter.frame {
            Frame::Absent => {}
            Frame::Tagged => self.write_note(&["H", "loans", "{day}"], false, is_among_records),
            Frame::Wrapped(tag, _) => self.write_note(&[tag, "loans.txt", "{day}"], false, is_among_records),
        }
        for title in exporter.titles {
            self.write_note(&[title], exporter.pads, is_among_records);
            self.export.mark("titles");
        }
        for detail in exporter.details {
            self.write_note(detail, exporter.pads, is_among_records);
            self.export.mark("details");
        }
        self.write_gap(exporter.has_gap_above && !(exporter.titles.is_empty() && exporter.details.is_empty()));
        if exporter.has_header {
            let names: Vec<_> = self.columns.iter().map(|index| Value::text(&self.export.headings[*index])).collect();
            let mut text = exporter.dialect.join(&names);
            if exporter.trailing == Trailing::RowsAndHeader {
                text += exporter.dialect.delimiter;
            }
            self.write_line(text, Role::Header, false);
        }
    }

    fn write_foot(&mut self, start: usize) {
        let exporter = self.exporter;
        self.write_gap(exporter.has_gap_below && !exporter.footer.is_empty());
        for line in exporter.footer {
            self.write_note(&[line], exporter.pads, true);
            self.export.mark("footer");
        }
        let (tag, name) = match exporter.frame {
            Frame::Absent => return,
            Frame::Tagged => ("T", "H, D and T records"),
            Frame::Wrapped(_, tag) => (tag, "header and trailer records"),
        };
        let sum = self.summed().first().map(|column| self.sum(*column, start, 0).text);
        let fields: Vec<_> = [tag, "{rows}"].into_iter().chain(sum.as_deref()).collect();
        self.write_note(&fields, false, true);
        self.export.mark(name);
    }

    fn write_record(&mut self, mut record: Record) {
        if record.is_odd {
            let is_label = |value: &Value| {
                value.meaning == Meaning::Text
                    && ["total", "sum"].iter().any(|word| value.text.to_lowercase().starts_with(word))
            };
            let least_rows = if self.exporter.totals.is_some() { 1 } else { PROOF_ROWS };
            record.is_total_by_chance = record.values.iter().any(is_label)
                && conventions::is_total_by_chance(&record, &self.export.records, &self.summed(), least_rows);
        }
        record.line = self.export.line();
        let text = self.row(&record.values);
        self.export.push(&(text + self.exporter.dialect.line_end));
        self.export.records.push(record);
    }

    /// Writes the total of the records from `start` on.
    fn write_total(&mut self, label: &str, start: usize) {
        let summed = self.summed();
        let Some(labelled) = self.columns.iter().copied().find(|column| !summed.contains(column)) else { return };
        if summed.is_empty() {
            return;
        }
        let adds_up = self.exporter.totals.is_some_and(|totals| totals.adds_up);
        let mut values = vec![Value::default(); self.export.headings.len()];
        values[labelled] = Value::text(label);
        for column in &summed {
            values[*column] = self.sum(*column, start, if adds_up { 0 } else { 7_654_321 });
        }
        let could_be_record =
            conventions::could_be_record(summed.len() + 1, self.columns.len(), self.is_typed[labelled]);
        let role = Role::Total { rows: self.export.records.len() - start, adds_up };
        self.write_line(self.row(&values), role, could_be_record);
        self.export.mark(if adds_up { "totals" } else { "totals that do not add up" });
    }

    fn write_note(&mut self, fields: &[&str], pads: bool, is_among_records: bool) {
        let day = format!("2026-03-{}", 14 + self.day);
        let fill = |field: &&str| Value::text(field.replace("{day}", &day).replace("{rows}", &self.rows.to_string()));
        let mut values: Vec<_> = fields.iter().map(fill).collect();
        if pads {
            values.resize(self.columns.len().max(values.len()), Value::default());
            self.export.mark("padded to the width");
        }
        let could_be_record = is_among_records
            && conventions::could_be_record(values.len(), self.columns.len(), self.is_typed[self.columns[0]]);
        self.write_line(self.exporter.dialect.join(&values), Role::Note, could_be_record);
    }

    fn write_gap(&mut self, is_wanted: bool) {
        if is_wanted {
            let dialect = &self.exporter.dialect;
            let width = if self.exporter.pads { self.columns.len() } else { 0 };
            self.export.push(&(dialect.join(&vec![Value::default(); width]) + dialect.line_end));
        }
    }

    fn write_line(&mut self, text: String, role: Role, could_be_record: bool) {
        let number = self.export.line();
        self.export.push(&format!("{text}{}", self.exporter.dialect.line_end));
        self.export.others.push(Line { number, text, role, could_be_record });
    }

    fn row(&self, values: &[Value]) -> String {
        let dialect = &self.exporter.dialect;
        let text = dialect.join(self.columns.iter().map(|index| &values[*index]));
        if self.exporter.trailing == Trailing::Nowhere { text } else { text + dialect.delimiter }
    }

    fn summed(&self) -> Vec<usize> {
        let columns = &self.exporter.table.columns;
        self.columns.iter().copied().filter(|index| columns[*index].kind.scale().is_some()).collect()
    }

    fn sum(&self, column: usize, start: usize, excess_units: i64) -> Value {
        let table = &self.exporter.table;
        let units: i64 = self.export.records[start..].iter().filter_map(|record| record.values[column].units()).sum();
        table.notation.number(units + excess_units, table.columns[column].kind.scale().unwrap())
    }
}

//! A file, with all that its exporter knows of it.

use std::collections::BTreeSet;

use crate::value::Value;

#[derive(Default)]
pub struct Export {
    pub name: String,
    pub text: String,
    pub is_utf16: bool,
    pub is_document: bool,
    /// The words by which failures are grouped.
    pub traits: BTreeSet<&'static str>,
    /// The name of each column, which is `column_1` and so on where the file has no header.
    pub headings: Vec<String>,
    pub records: Vec<Record>,
    /// The lines of delimited text that are neither records nor blank.
    pub others: Vec<Line>,
    /// The values of a document that are outside its records, with their names.
    pub around: Vec<(&'static str, Value)>,
    /// Whether a document has a second reading, by [`crate::conventions::may_be_one_record`].
    pub may_be_one_record: bool,
    pub line_ends: u64,
}

#[derive(Default)]
pub struct Record {
    /// The line on which it starts.
    pub line: u64,
    /// One for each heading.
    pub values: Vec<Value>,
    /// It was made to look like something else, so rejecting it is fair.
    pub is_odd: bool,
    /// See [`crate::conventions::is_total_by_chance`].
    pub is_total_by_chance: bool,
}

pub struct Line {
    pub number: u64,
    pub text: String,
    pub role: Role,
    /// See [`crate::conventions::could_be_record`].
    pub could_be_record: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Header,
    /// A title, a detail, a footer, or a header or trailer record.
    Note,
    /// A line that is labelled as the total of so many rows.
    Total {
        rows: usize,
        adds_up: bool,
    },
}

impl Export {
    /// A table of text with a header, in which nothing is quoted.
    pub fn of_plain_csv(text: &str) -> Self {
        let mut lines = text.lines();
        let headings = lines.next().unwrap().split(',').map(str::to_owned).collect();
        let record = |(text, line): (&str, u64)| Record {
            line,
            values: text.split(',').map(Value::text).collect(),
            ..Record::default()
        };
        Self { headings, records: lines.zip(2..).map(record).collect(), text: text.to_owned(), ..Self::default() }
    }

    pub fn mark(&mut self, name: &'static str) {
        self.traits.insert(name);
    }

    pub fn mark_if(&mut self, applies: bool, name: &'static str) {
        if applies {
            self.mark(name);
        }
    }

    /// The number of the line that is being written.
    pub fn line(&self) -> u64 {
        self.line_ends + 1
    }

    /// A CRLF must be written in one call, since a CR by itself ends a line too.
    pub fn push(&mut self, text: &str) {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
        self.line_ends += memchr::memchr2_iter(b'\r', b'\n', bytes).filter(ends_line).count() as u64;
        self.text.push_str(text);
    }

    pub fn bytes(&self) -> Vec<u8> {
        if self.is_utf16 {
            self.text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            self.text.clone().into()
        }
    }

    /// The first lines, and those around `line`.
    pub fn excerpt(&self, line: u64) -> String {
        const CHARS_MAX: usize = 200;
        let text = self.text.replace("\r\n", "\n").replace('\r', "\n");
        let mut excerpt = String::new();
        for (text, number) in text.lines().zip(1_u64..) {
            if number <= 3 || number.abs_diff(line) <= 2 {
                let shown: String = text.chars().take(CHARS_MAX).map(visible).collect();
                let pointer = if number == line { '>' } else { ' ' };
                excerpt += &format!("      {pointer}{number:>5} | {shown}\n");
            }
        }
        excerpt
    }
}

fn visible(letter: char) -> char {
    match letter {
        '\t' => '→',
        '\u{feff}' => '¤',
        _ if letter.is_control() => '·',
        _ => letter,
    }
}

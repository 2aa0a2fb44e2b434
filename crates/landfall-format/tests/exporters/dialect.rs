//! How an exporter of delimited text writes fields and lines.

use crate::{
    conventions,
    export::{Export, Record},
    random::Random,
    value::{Meaning, Value},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Minimal,
    All,
    Text,
    /// Quotes are text, and the exporter puts a space in place of a delimiter or a line break within a value.
    Never,
    /// The text format of PostgreSQL's `COPY`.
    Postgres,
    /// The defaults of MySQL's `INTO OUTFILE`.
    MySql,
}

pub struct Dialect {
    pub delimiter: &'static str,
    pub quoting: Quoting,
    pub line_end: &'static str,
    quote: char,
    escapes_by_backslash: bool,
    /// A space follows each delimiter.
    is_spaced: bool,
    traits: Vec<&'static str>,
}

impl Dialect {
    pub fn new(random: &mut Random) -> Self {
        let (mut quoting, mut policy) = random.weighted(&[
            (50, (Quoting::Minimal, "minimal quoting")),
            (14, (Quoting::All, "all quoted")),
            (14, (Quoting::Text, "text quoted")),
            (17, (Quoting::Never, "no quoting")),
            (3, (Quoting::Postgres, "postgres dump")),
            (2, (Quoting::MySql, "mysql dump")),
        ]);
        let mut delimiter = random.weighted(&[
            (90, (",", "comma")),
            (36, (";", "semicolon")),
            (36, ("\t", "tab")),
            (24, ("|", "pipe")),
            (2, ("\x01", "control delimiter")),
            (1, ("\x1f", "control delimiter")),
            (2, ("^", "caret or tilde")),
            (2, ("~", "caret or tilde")),
            (2, ("~|~", "long delimiter")),
            (1, (":", "colon or space")),
            (1, (" ", "colon or space")),
        ]);
        let mut line_end = random.weighted(&[
            (56, ("\n", "LF")),
            (40, ("\r\n", "CRLF")),
            (3, ("\r", "CR")),
            (1, ("\r\r\n", "CRCRLF")),
        ]);
        if matches!(quoting, Quoting::Postgres | Quoting::MySql) {
            delimiter = ("\t", "tab");
            line_end = ("\n", "LF");
        } else if matches!(delimiter.0, ":" | " ") {
            (quoting, policy) = (Quoting::All, "all quoted");
        }
        let quotes_all_text = matches!(quoting, Quoting::All | Quoting::Text);
        let quote = if quotes_all_text && random.percent(5) { '\'' } else { '"' };
        let escapes_by_backslash = (quotes_all_text || quoting == Quoting::Minimal) && random.percent(12);
        let is_spaced = delimiter.0 == "," && random.percent(3);
        let mut traits = vec![policy, delimiter.1, line_end.1];
        traits.extend((quote == '\'').then_some("single quotes"));
        traits.extend(escapes_by_backslash.then_some("backslash escapes"));
        traits.extend(is_spaced.then_some("spaces after delimiters"));
        Self { delimiter: delimiter.0, quoting, line_end: line_end.0, quote, escapes_by_backslash, is_spaced, traits }
    }

    pub fn is_dump(&self) -> bool {
        matches!(self.quoting, Quoting::Postgres | Quoting::MySql)
    }

    pub fn allows_commas(&self) -> bool {
        self.quoting != Quoting::Never || self.delimiter != ","
    }

    /// Makes the values of a file's records what this exporter can write, and notes what is awkward in them.
    pub fn prepare(&self, records: &mut [Record], width: usize, export: &mut Export) {
        export.traits.extend(&self.traits);
        let quotes_all_text = matches!(self.quoting, Quoting::All | Quoting::Text);
        let can_span_lines = self.is_dump() || conventions::can_span_lines(width, quotes_all_text);
        for record in records {
            for value in record.values.iter_mut().filter(|value| value.meaning == Meaning::Text) {
                if self.quoting == Quoting::Never || !can_span_lines {
                    value.text = value.text.replace("\r\n", " ").replace('\n', " ");
                }
                if self.quoting == Quoting::Never {
                    value.text = value.text.replace(self.delimiter, " ");
                    record.is_odd |= value.text.starts_with('"');
                    conventions::allow_unquoting(value);
                }
                if !self.is_quoted(value) {
                    conventions::allow_trimming(value);
                }
                export.mark_if(value.text.contains('\n'), "line break in a value");
                export.mark_if(value.text.contains('\\'), "backslash in a value");
                export.mark_if(value.text.contains(self.quote), "quote in a value");
                export.mark_if(value.text.starts_with(['"', '\'']), "value starts with a quote");
            }
        }
    }

    /// Makes the allowances that depend on the whole file.
    pub fn finish(&self, export: &mut Export) {
        let values = || export.records.iter().flat_map(|record| &record.values);
        let has_quote = values().any(|value| value.text.contains(self.quote));
        let has_null = values().any(|value| value.meaning == Meaning::Null);
        export.mark_if(self.is_dump() && !has_null, "dump without nulls");
        if let [record] = &mut export.records[..]
            && self.is_dump()
            && !has_null
        {
            record.values.iter_mut().for_each(conventions::allow_unquoting);
        }
        if self.escapes_by_backslash && !has_quote {
            let values = export.records.iter_mut().flat_map(|record| &mut record.values);
            values.filter(|value| self.is_quoted(value)).for_each(conventions::allow_doubled_backslashes);
        }
    }

    /// The fields of one line, without its line end.
    pub fn join<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> String {
        let mut line = String::new();
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                line += self.delimiter;
                line += if self.is_spaced { " " } else { "" };
            }
            self.write(value, &mut line);
        }
        line
    }

    fn is_quoted(&self, value: &Value) -> bool {
        let text = &value.text;
        let needs_quotes = || {
            text.contains(self.delimiter)
                || text.contains([self.quote, '\n', '\r'])
                || self.escapes_by_backslash && (text.contains(r"\\") || text.ends_with('\\'))
        };
        match self.quoting {
            Quoting::All => true,
            Quoting::Text => matches!(value.meaning, Meaning::Text | Meaning::Code) || needs_quotes(),
            Quoting::Minimal => needs_quotes(),
            Quoting::Never | Quoting::Postgres | Quoting::MySql => false,
        }
    }

    fn write(&self, value: &Value, line: &mut String) {
        if self.is_dump() && value.meaning == Meaning::Null {
            line.push_str(r"\N");
        } else if self.is_dump() {
            for letter in value.text.chars() {
                match (self.quoting, letter) {
                    (Quoting::Postgres, '\n') => line.push_str(r"\n"),
                    (Quoting::Postgres, '\r') => line.push_str(r"\r"),
                    (Quoting::Postgres, '\t') => line.push_str(r"\t"),
                    (_, '\\' | '\n' | '\t') => line.extend(['\\', letter]),
                    _ => line.push(letter),
                }
            }
        } else if self.is_quoted(value) {
            line.push(self.quote);
            for letter in value.text.chars() {
                if self.escapes_by_backslash && (letter == self.quote || letter == '\\') {
                    line.push('\\');
                } else if letter == self.quote {
                    line.push(letter);
                }
                line.push(letter);
            }
            line.push(self.quote);
        } else {
            line.push_str(&value.text);
        }
    }
}

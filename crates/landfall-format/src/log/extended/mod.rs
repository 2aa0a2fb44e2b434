//! Reads logs that name their own fields: the W3C extended format of IIS, CloudFront and others, and Zeek's.
//!
//! A line that begins with `#` is a directive. One of them lists the fields, and a server writes it again whenever it
//! starts or its settings change. So blocks end at directives, and each is decoded by the list that is above it.

mod fields;
mod records;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use landfall_core::{Error, LeftOut, LeftOutAs, LeftOutLine, Result};
use serde_json::Map;

use self::fields::{Directives, Fields};
use crate::{
    contract::{Decoder, Part, Piece, Summary},
    input::{Head, Input},
    kind::FileFormat,
    text::{BLOCK_BYTES_MAX, Cut, EncodingCheck, TextBlock, TextInput, TextOptions, lines},
};

/// This many records are tried against the fields, in a file that does not say what wrote it.
const RECORDS_TRIED: usize = 5;

#[derive(Debug)]
pub(super) struct Extended {
    text: Arc<TextOptions>,
    /// A key shows that files are meant to be read as delimited text.
    yields: bool,
}

impl Extended {
    pub(super) fn new(text: TextOptions, yields: bool) -> Self {
        Self { text: Arc::new(text), yields }
    }
}

impl FileFormat for Extended {
    /// A comment above a table can begin with `#Fields:` too, so the records must fit it.
    fn claims(&self, head: &Head<'_>) -> bool {
        if self.yields || !head.text.starts_with(b"#") {
            return false;
        }
        let mut lines =
            lines::all(head.text).map(|line| line.of(head.text)).filter(|line| !records::is_filler(line)).peekable();
        let mut directives = Directives::default();
        let mut fields = None;
        while let Some(line) = lines.next_if(|line| line.starts_with(b"#")) {
            fields = directives.take(&String::from_utf8_lossy(line)).or(fields);
        }
        let Some(fields) = fields else { return false };
        let mut records = lines.filter(|line| !line.starts_with(b"#")).take(RECORDS_TRIED).peekable();
        directives.names_software()
            || (!fields.has_commas() && (records.peek().is_none() || records.any(|line| fields.fit(line))))
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let block_bytes = input.block_bytes.clamp(1, BLOCK_BYTES_MAX);
        let columns_max = input.context.limits.columns;
        Ok(Box::new(Reader {
            input: input.into_lines(&self.text)?,
            block_bytes,
            columns_max,
            directives: Directives::default(),
            part: None,
            fields: None,
            is_uniform: true,
            directive_lines: 0,
            left_out: LeftOut::default(),
        }))
    }
}

struct Reader {
    input: TextInput,
    block_bytes: usize,
    columns_max: usize,
    directives: Directives,
    /// The part is made for the first piece, and has that piece's fields. Later batches name their own.
    part: Option<Arc<Part>>,
    fields: Option<Arc<Fields>>,
    /// Every list of fields so far has been like the first.
    is_uniform: bool,
    directive_lines: u64,
    left_out: LeftOut,
}

impl Reader {
    fn take_directive(&mut self, line: &[u8]) -> Result<()> {
        let number = self.input.line;
        let fields = self.directives.take(&String::from_utf8_lossy(line));
        let reason = match (&fields, &self.fields) {
            (Some(_), _) => LeftOutAs::Header,
            (None, None) => LeftOutAs::Title,
            (None, Some(_)) => LeftOutAs::Note,
        };
        self.directive_lines += 1;
        self.left_out.push(LeftOutLine::new(number, reason, line));
        let Some(fields) = fields else { return Ok(()) };
        let encoding = EncodingCheck::new(self.input.encoding, line);
        let count = fields.names.len();
        if !encoding.passes(line) {
            return Err(Error::file(format!("line {number}: {}", encoding.reason())));
        } else if count > self.columns_max {
            return Err(Error::file(format!("there are {count} fields; if that is intended, raise limits.columns")));
        }
        self.is_uniform &= self.fields.as_deref().is_none_or(|earlier| *earlier == fields);
        self.fields = Some(Arc::new(fields));
        Ok(())
    }

    /// Reads the records from here to the next directive, up to a block of them.
    fn next_records(&mut self) -> Result<Piece> {
        let Some(fields) = self.fields.clone() else {
            let advice = "set format.pattern, such as \"%{COMBINEDAPACHELOG}\"";
            return Err(Error::file(format!("line {} has no #Fields above it; {advice}", self.input.line)));
        };
        let options = Arc::clone(&self.input.options);
        let text = self.input.window(self.block_bytes)?.text;
        let text = &text[..lines::boundary_from(text, self.block_bytes)];
        let records = lines::all(text).take_while(|line| text[line.start] != b'#' && !options.stops_at(line.of(text)));
        let cut = records.fold(Cut::default(), |cut, line| Cut { bytes: line.next, lines: cut.lines + 1 });
        Ok(self.piece(cut, fields))
    }

    fn piece(&mut self, cut: Cut, fields: Arc<Fields>) -> Piece {
        let part = self.part.get_or_insert_with(|| {
            let keys = Map::from_iter([("type".to_owned(), super::KIND.name.into())]);
            let options = self.input.options.in_effect(keys, self.input.encoding);
            Arc::new(Part { names: fields.names.clone(), options, ..Part::default() })
        });
        Piece { part: Arc::clone(part), block: Arc::new(TextBlock { chunk: self.input.take(cut), syntax: fields }) }
    }
}

impl Decoder for Reader {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let options = Arc::clone(&self.input.options);
        loop {
            // Only a run of records asks for a whole block, so that a directive does not move the buffer.
            let text = self.input.window(1)?.text;
            let Some(first) = lines::all(text).next().filter(|line| !options.stops_at(line.of(text))) else { break };
            let line = first.of(text);
            if line.starts_with(b"#") {
                let line = line.to_vec();
                self.take_directive(&line)?;
            } else if self.fields.is_some() || !records::is_filler(line) {
                return self.next_records().map(Some);
            }
            self.input.consume(first.next);
        }
        if self.part.is_none() {
            return Ok(Some(self.piece(Cut::default(), self.fields.clone().unwrap_or_default())));
        }
        self.input.drain().map(|()| None)
    }

    fn summary(&self) -> Summary {
        let skipped = self.input.skipped + self.directive_lines;
        Summary { skipped, left_out: self.left_out.clone(), is_uniform: self.is_uniform, ..Summary::default() }
    }
}

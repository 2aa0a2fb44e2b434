//! Converts columns of variable width: text, JSON and bytes.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StringArray, builder::StringBuilder};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, general_purpose::PAD},
};
use landfall_core::{
    Cell, CellKind, ColumnType, Error, Result,
    values::{json_depth, write_json_string},
};

use super::{Pass, is_absent};
use crate::parse::{Field, Strictness};

/// A short text is copied in one move of this size, and the next text overwrites the excess. That saves a call to
/// `memcpy` for each.
const MOVE_BYTES: usize = 32;

/// From this length on, a text is worth validating by itself with vector instructions. Arrow's own check has none.
const LONG_BYTES: usize = 128;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));

impl Pass<'_, '_> {
    pub(super) fn text(&mut self) -> Result<ArrayRef> {
        let batch = *self.batch;
        let mut offsets = vec![0; batch.rows.len() + 1];
        let mut total = 0;
        let mut has_nested = false;
        for (row, (offset, cell)) in offsets[1..].iter_mut().zip(batch.column(self.source)).enumerate() {
            if is_absent(cell) {
                self.set_null(row);
            }
            has_nested |= cell.kind() == CellKind::Nested;
            total += cell.len();
            *offset = total as i32;
        }
        check_size(total)?;
        if let Some(evidence) = self.evidence.as_mut().filter(|evidence| has_nested || !evidence.is_settled_as_text()) {
            evidence.add_column(&batch, self.source, self.converter.notation());
        }
        if total > LONG_BYTES * batch.rows.len() {
            return self.long_text(total);
        }

        let mut data = vec![0; total + MOVE_BYTES];
        for (cell, offset) in batch.column(self.source).zip(&offsets) {
            let field = Field::of(&batch, cell);
            let target = &mut data[*offset as usize..];
            match (field.window::<MOVE_BYTES>(), target.first_chunk_mut()) {
                (Some(window), Some(target)) if cell.len() <= MOVE_BYTES => *target = *window,
                _ => target[..cell.len()].copy_from_slice(field.text()),
            }
        }
        data.truncate(total);
        strings(offsets, data, self.take_nulls())
    }

    fn long_text(&mut self, total_bytes: usize) -> Result<ArrayRef> {
        let mut texts = StringBuilder::with_capacity(self.batch.rows.len(), total_bytes);
        for cell in self.batch.column(self.source) {
            let text = simdutf8::basic::from_utf8(self.batch.bytes(cell)).map_err(Error::file)?;
            texts.append_option((!is_absent(cell)).then_some(text));
        }
        Ok(Arc::new(texts.finish()))
    }

    pub(super) fn json(&mut self) -> Result<ArrayRef> {
        let strictness = self.converter.strictness;
        let nesting_max = self.converter.notation().nesting_max;
        // A typed file carries JSON in text columns, so its strings are parsed when the column is declared as json.
        let parses_strings = strictness == Strictness::Lenient && self.converter.own_type == Some(ColumnType::Text);
        let (offsets, data) = self.encoded(|pass, row, cell, data| match cell.kind() {
            // A string is a JSON value as it stands, even if it is empty or spells a null word.
            CellKind::String if !parses_strings => {
                write_json_string(&String::from_utf8_lossy(pass.batch.bytes(cell)), data)
            }
            CellKind::Number | CellKind::Boolean | CellKind::Nested => data.extend_from_slice(pass.batch.bytes(cell)),
            CellKind::Null | CellKind::Untyped | CellKind::String => {
                pass.read(row, cell, |_, text| write_untyped_as_json(text, strictness, nesting_max, data));
            }
        })?;
        strings(offsets, data, self.take_nulls())
    }

    pub(super) fn bytes(&mut self) -> Result<ArrayRef> {
        let own_type = self.converter.own_type;
        let strictness = self.converter.strictness;
        let (offsets, data) = self.encoded(|pass, row, cell, data| {
            let start = data.len();
            let text = pass.batch.bytes(cell);
            let is_text = matches!(cell.kind(), CellKind::Untyped | CellKind::String);
            match own_type {
                Some(ColumnType::Bytes) if is_text && BASE64.decode_vec(text, data).is_ok() => {}
                // Older writers store strings as unmarked bytes, so text that fills a column of bytes is not decoded as
                // base64.
                Some(ColumnType::Text) if is_text && strictness == Strictness::Strict => data.extend_from_slice(text),
                _ => {
                    if pass
                        .read(row, cell, |_, text| if is_text { BASE64.decode_vec(text, data).ok() } else { None })
                        .is_none()
                    {
                        data.truncate(start);
                    }
                }
            }
        })?;
        let array = BinaryArray::try_new(OffsetBuffer::new(offsets.into()), data.into(), self.take_nulls());
        Ok(Arc::new(array.map_err(Error::file)?))
    }

    fn encoded(&mut self, encode: impl Fn(&mut Self, usize, Cell, &mut Vec<u8>)) -> Result<(Vec<i32>, Vec<u8>)> {
        let cells = self.batch.column(self.source);
        let mut data = Vec::with_capacity(cells.clone().map(Cell::len).sum());
        let mut offsets = Vec::with_capacity(cells.len() + 1);
        offsets.push(0);
        for (row, cell) in cells.enumerate() {
            encode(self, row, cell, &mut data);
            offsets.push(data.len() as i32);
        }
        check_size(data.len()).map(|()| (offsets, data))
    }
}

/// Builds a column with the same text in every row.
pub(crate) fn repeated_text(text: &str, count: usize) -> Result<ArrayRef> {
    check_size(text.len().saturating_mul(count))?;
    Ok(Arc::new(StringArray::new_repeated(text, count)))
}

pub(super) fn strings(offsets: Vec<i32>, data: Vec<u8>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let array = StringArray::try_new(OffsetBuffer::new(offsets.into()), data.into(), nulls);
    Ok(Arc::new(array.map_err(Error::file)?))
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    let too_large = |_| Error::file("one column of one batch holds more than 2 GiB; lower limits.record_size");
    i32::try_from(bytes).map(drop).map_err(too_large)
}

/// Writes untyped text as JSON. A column declared as JSON takes only valid JSON, whereas an inferred one takes any
/// other text as a string.
fn write_untyped_as_json(text: &[u8], strictness: Strictness, nesting_max: usize, out: &mut Vec<u8>) -> Option<()> {
    let is_json = || json_depth(text).is_some_and(|depth| depth <= nesting_max);
    match strictness {
        Strictness::Lenient => is_json().then(|| out.extend_from_slice(text))?,
        Strictness::Strict if matches!(text, [b'{' | b'[', ..]) && is_json() => out.extend_from_slice(text),
        Strictness::Strict => write_json_string(&String::from_utf8_lossy(text), out),
    }
    Some(())
}

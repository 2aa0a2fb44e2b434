//! Values and rows as JSON.

use serde::de::IgnoredAny;

use super::{ColumnView, Values, spelling::write_first, write_string};
use crate::{ColumnType, TableSchema};

impl ColumnView<'_> {
    /// Appends a value as JSON, on one line. JSON has no NaN or infinity, so those become strings.
    #[inline]
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        let is_quoted = match self.values {
            _ if self.is_null(row) => return out.extend_from_slice(b"null"),
            Values::Text(texts) => return write_json_string(texts.value(row), out),
            // In valid JSON a line end can only be white space between tokens.
            Values::Json(texts) => {
                return texts.value(row).split(['\n', '\r']).for_each(|line| out.extend_from_slice(line.as_bytes()));
            }
            Values::Integer(_) | Values::Decimal { .. } | Values::Boolean(_) => false,
            Values::Float(numbers) => !numbers[row].is_finite(),
            _ => true,
        };
        write_first(b"\"", is_quoted.into(), out);
        self.write_text(row, out);
        write_first(b"\"", is_quoted.into(), out);
    }

    /// Tells of each row whether it is a text that JSON takes as it is. The list is empty for other types.
    fn plain_texts(&self) -> Vec<bool> {
        const STRIDE: usize = 32;
        let Values::Text(texts) = self.values else { return Vec::new() };
        let offsets = texts.value_offsets();
        let mut are_plain = Vec::from_iter((0..offsets.len() - 1).map(|row| !self.is_null(row)));
        let is_special = |byte: &u8| (*byte < b' ') | (*byte == b'"') | (*byte == b'\\');
        let start = offsets[0] as usize;
        let mut row = 0;
        for (index, bytes) in texts.value_data()[start..offsets[offsets.len() - 1] as usize].chunks(STRIDE).enumerate()
        {
            if !bytes.iter().fold(false, |any, byte| any | is_special(byte)) {
                continue;
            }
            for (at, _) in (start + index * STRIDE..).zip(bytes).filter(|(_, byte)| is_special(byte)) {
                row += offsets[row + 1..].iter().take_while(|end| **end as usize <= at).count();
                are_plain[row] = false;
            }
        }
        are_plain
    }
}

/// Text that stands in every line. Most are short enough to be copied in one move.
struct Fixed {
    text: Vec<u8>,
    padded: [u8; 32],
}

impl Fixed {
    fn new(text: Vec<u8>) -> Self {
        Self { padded: std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)), text }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        if self.text.len() <= self.padded.len() {
            write_first(&self.padded, self.text.len(), out);
        } else {
            out.extend_from_slice(&self.text);
        }
    }
}

/// Writes rows as JSON objects, with the names escaped once.
#[derive(Clone, Debug)]
pub struct JsonRowWriter {
    keys: Vec<Vec<u8>>,
}

impl JsonRowWriter {
    pub fn new(layout: &TableSchema) -> Self {
        let key = |(index, (name, _)): (usize, (&str, ColumnType))| {
            let mut key = if index == 0 { Vec::new() } else { vec![b','] };
            write_json_string(name, &mut key);
            key.push(b':');
            key
        };
        Self { keys: layout.fields().enumerate().map(key).collect() }
    }

    pub fn write(&self, columns: &[ColumnView<'_>], row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, column) in self.keys.iter().zip(columns) {
            out.extend_from_slice(key);
            column.write_json(row, out);
        }
        out.push(b'}');
    }

    /// Appends what [`Self::write`] would for each of the first `rows`, with a line end after each.
    pub fn write_lines(&self, columns: &[ColumnView<'_>], rows: usize, out: &mut Vec<u8>) {
        let mut varying = Vec::new();
        let mut before = b"{".to_vec();
        for (key, column) in self.keys.iter().zip(columns) {
            before.extend_from_slice(key);
            if column.is_constant() {
                column.write_json(0, &mut before);
            } else {
                varying.push((Fixed::new(std::mem::take(&mut before)), column, column.plain_texts()));
            }
        }
        before.extend_from_slice(b"}\n");
        let end = Fixed::new(before);
        for row in 0..rows {
            for (before, column, are_plain) in &varying {
                before.write(out);
                match column.values {
                    Values::Text(texts) if are_plain[row] => {
                        out.push(b'"');
                        write_string(texts, row, out);
                        out.push(b'"');
                    }
                    _ => column.write_json(row, out),
                }
            }
            end.write(out);
        }
    }
}

pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// How deeply a text nests, if it is valid JSON.
pub fn json_depth(json: &[u8]) -> Option<usize> {
    serde_json::from_slice::<IgnoredAny>(json).ok()?;
    let (mut depth, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    Some(deepest)
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, StringArray};

    use super::*;

    #[test]
    fn lines_are_the_same_as_rows_that_are_written_one_by_one() {
        let long = "x".repeat(70);
        let texts = [Some("skipped\""), Some(""), Some("a\"b"), None, Some(&long), Some("\\"), Some("é"), Some("\n")];
        let texts = StringArray::from(texts.to_vec()).slice(1, 7);
        let files = StringArray::from(vec!["a \"long\" path, which is longer than one move.csv"; 7]);
        let numbers = Int64Array::from_iter((0..7).map(|row| (row != 3).then_some(5)));
        let columns = [
            ColumnView::new(&files, ColumnType::Text).unwrap(),
            ColumnView::new(&texts, ColumnType::Text).unwrap(),
            ColumnView::new(&numbers, ColumnType::Integer).unwrap(),
        ];
        let writer = JsonRowWriter { keys: ["\"a\":", ",\"b\":", ",\"c\":"].map(Vec::from).into() };
        let mut expected = Vec::new();
        for row in 0..7 {
            writer.write(&columns, row, &mut expected);
            expected.push(b'\n');
        }
        let mut lines = Vec::new();
        writer.write_lines(&columns, 7, &mut lines);
        assert_eq!(String::from_utf8(lines), String::from_utf8(expected));
    }
}

//! Spools the rows of a table between the two passes over it, which costs far less than parsing the sheet again.

use std::{
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

use landfall_core::{Error, Result};

use super::{
    row::{Cell, Row},
    value::Content,
};
use crate::spool::Spool;

const BUFFER_BYTES: usize = 64 << 10;

/// A row and each of its cells take four words, and then comes its text.
type Words = [[u8; 4]; 4];

pub(super) struct RowSpool {
    spool: BufWriter<Spool>,
    rows: u64,
}

impl RowSpool {
    pub(super) fn new(folder: &Path) -> Self {
        Self { spool: BufWriter::with_capacity(BUFFER_BYTES, Spool::new(folder)), rows: 0 }
    }

    pub(super) fn record(&mut self, row: &Row) -> Result<()> {
        self.rows += 1;
        self.write(row).map_err(Error::from_read)
    }

    fn write(&mut self, row: &Row) -> io::Result<()> {
        let mut write = |words: [u32; 4]| self.spool.write_all(words.map(u32::to_le_bytes).as_flattened());
        write([row.index, row.follows_gap.into(), row.cells.len() as u32, row.text.len() as u32])?;
        for Cell { column, content, is_blank, span } in &row.cells {
            write([*column, (*content as u32) << 1 | u32::from(*is_blank), span.start as u32, span.end as u32])?;
        }
        self.spool.write_all(row.text.as_bytes())
    }

    /// Gives `take` all the rows so far. More may be recorded afterwards.
    pub(super) fn replay(&mut self, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.spool.rewind().map_err(Error::from_read)?;
        let mut spool = BufReader::with_capacity(BUFFER_BYTES, self.spool.get_mut());
        let mut row = Row::default();
        let mut room = Vec::new();
        for _ in 0..self.rows {
            read(&mut spool, &mut row, &mut room).map_err(Error::from_read)?;
            take(&row)?;
        }
        Ok(())
    }
}

fn read(spool: &mut impl Read, row: &mut Row, room: &mut Vec<u8>) -> io::Result<()> {
    let mut head = Words::default();
    spool.read_exact(head.as_flattened_mut())?;
    let [index, follows_gap, cells, text_bytes] = head.map(u32::from_le_bytes);
    let cell_bytes = cells as usize * size_of::<Words>();
    room.resize(cell_bytes + text_bytes as usize, 0);
    spool.read_exact(room)?;
    let (cells, text) = room.split_at(cell_bytes);
    row.index = index;
    row.follows_gap = follows_gap == 1;
    row.cells.clear();
    row.cells.extend(cells.as_chunks::<4>().0.as_chunks::<4>().0.iter().map(|words| {
        let [column, marks, start, end] = words.map(u32::from_le_bytes);
        Cell {
            column,
            content: Content::ALL[marks as usize >> 1],
            is_blank: marks & 1 == 1,
            span: start as usize..end as usize,
        }
    }));
    simdutf8::basic::from_utf8(text).map_err(io::Error::other)?.clone_into(&mut row.text);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_content_stands_at_its_own_number() {
        assert!(super::Content::ALL.iter().enumerate().all(|(index, content)| *content as usize == index));
    }
}

//! Recognises a header that comes again among the records, as where files were joined or a report has pages.

/// The lines of a file's header, as written.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeaderLines {
    lines: Vec<Vec<u8>>,
    /// This set has a bit for each line's length, which spares most records a comparison.
    lengths: u64,
    /// Copies up to this line have a notice that names them, and need no other.
    pub(crate) named_until: u64,
}

impl HeaderLines {
    pub(crate) const NOTICE: &str = "The header comes again among the records. Those lines were skipped.";

    /// Keeps the header's lines, except in a table of one column, where a value can well be the same word as its
    /// heading.
    pub(crate) fn new<'a>(lines: impl Iterator<Item = &'a [u8]>, columns: usize) -> Self {
        if columns <= 1 {
            return Self::default();
        }
        let lines: Vec<_> = lines.map(|line| without_mark(line).to_vec()).collect();
        let lengths = lines.iter().fold(0, |lengths, line| lengths | length_bit(line));
        Self { lines, lengths, named_until: 0 }
    }

    #[inline]
    pub(crate) fn holds(&self, line: &[u8]) -> bool {
        let line = without_mark(line);
        // Records are often as long as the header, and the first byte spares most of them a call.
        let is_copy = |known: &Vec<u8>| known.len() == line.len() && known.first() == line.first() && known == line;
        self.lengths & length_bit(line) != 0 && self.lines.iter().any(is_copy)
    }
}

#[inline]
fn length_bit(line: &[u8]) -> u64 {
    1 << (line.len() % 64)
}

/// A joined file brings its byte order mark along, and a new page its form feed.
#[inline]
fn without_mark(line: &[u8]) -> &[u8] {
    match line {
        [0xEF, 0xBB, 0xBF, rest @ ..] | [0x0C, rest @ ..] => rest,
        _ => line,
    }
}

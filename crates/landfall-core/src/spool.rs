//! Room on disk for what does not fit in memory.

use std::{
    fmt::Display,
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use crate::Error;

/// A temporary file whose pieces are read back in any order, by any thread. It has no name, and so never outlives the
/// process. Its methods block.
pub struct SpoolFile {
    file: File,
    bytes: AtomicU64,
}

impl SpoolFile {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, bytes: AtomicU64::new(0) })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Adds a piece at the end, and returns where it lies.
    pub fn append(&self, piece: &[u8]) -> io::Result<Range<u64>> {
        let length = piece.len() as u64;
        let start = self.bytes.fetch_add(length, Ordering::Relaxed);
        self.file.write_all_at(piece, start)?;
        Ok(start..start + length)
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}

/// Makes the error for a temporary file in `folder` that cannot be made, written or read.
pub fn spool_error(folder: &Path, cause: impl Display) -> Error {
    let problem = format_args!("cannot spool to {}: {cause}", folder.display());
    Error::transient(problem).hint("make room, or set runtime.spool_dir")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_read_back_from_where_it_was_put() {
        let spool = SpoolFile::new(&std::env::temp_dir()).unwrap();
        assert_eq!(spool.append(b"abc").unwrap(), 0..3);
        assert_eq!(spool.append(b"de").unwrap(), 3..5);
        let mut piece = [0; 2];
        spool.read_exact_at(&mut piece, 3).unwrap();
        assert_eq!(&piece, b"de");
        assert_eq!(spool.read_exact_at(&mut piece, 4).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}

//! Reads the numbers and byte strings that everything in an Avro file is made of.

use std::io::{self, BufRead, ErrorKind, Read};

use landfall_core::{Error, Result};

use super::damaged;

pub(super) fn cut_short() -> Error {
    Error::file("the Avro file is cut short; have it sent again")
}

/// Converts a read error. An error of the underlying storage keeps its class.
pub(super) fn unreadable(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| match error.kind() {
        ErrorKind::UnexpectedEof => cut_short(),
        _ => damaged(error),
    })
}

fn signed(zigzag: u64) -> i64 {
    (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()
}

pub(super) trait Wire: BufRead + Sized {
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes).map_err(unreadable)
    }

    /// Reads a zigzag varint: seven bits to a byte, the lowest first, with the sign in the lowest bit of all.
    #[inline]
    fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0;
        // Nine bytes cannot hold too many bits.
        for (index, byte) in self.fill_buf().map_err(unreadable)?.iter().take(9).enumerate() {
            zigzag |= u64::from(byte & 0x7F) << (7 * index);
            if *byte < 0x80 {
                self.consume(index + 1);
                return Ok(signed(zigzag));
            }
        }
        self.long_by_bytes()
    }

    /// Reads a varint that is very long, or that runs past the end of the buffer.
    #[cold]
    fn long_by_bytes(&mut self) -> Result<i64> {
        let mut zigzag = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.fixed()?;
            zigzag |= u64::from(byte & 0x7F) << shift;
            if byte < if shift == 63 { 2 } else { 0x80 } {
                return Ok(signed(zigzag));
            }
        }
        Err(damaged("a number has more than 64 bits"))
    }

    #[inline]
    fn int(&mut self) -> Result<i32> {
        self.long()?.try_into().map_err(|_| damaged("an int has more than 32 bits"))
    }

    #[inline]
    fn length(&mut self) -> Result<usize> {
        self.long()?.try_into().map_err(|_| damaged("a length or a count is negative"))
    }

    /// Replaces the contents of `bytes`. The buffer grows as data arrives, so a false length costs nothing.
    #[inline]
    fn fill(&mut self, length: usize, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.clear();
        if length > 0
            && let Some(buffered) = self.fill_buf().map_err(unreadable)?.get(..length)
        {
            bytes.extend_from_slice(buffered);
            self.consume(length);
            return Ok(());
        }
        let count = self.by_ref().take(length as u64).read_to_end(bytes).map_err(unreadable)?;
        if count == length { Ok(()) } else { Err(cut_short()) }
    }

    /// Returns how many items of an array or a map follow before the next such count. Zero ends them.
    fn item_count(&mut self) -> Result<u64> {
        let count = self.long()?;
        // A negative count is followed by the items' size, for readers that skip them.
        if count < 0 {
            self.length()?;
        }
        Ok(count.unsigned_abs())
    }
}

impl<R: BufRead> Wire for R {}

//! Reads the header of an Avro file, and its compressed blocks of records.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
};

use landfall_core::{Error, Limits, Result, excerpt};

use super::{
    damaged,
    wire::{Wire, cut_short, unreadable},
};
use crate::typed::{Calendars, SPARK_PREFIX};

pub(super) const SIGNATURE: &[u8] = b"Obj\x01";

/// A header or a Snappy block is held whole, and may always take this much. `limits.record_size` can allow more.
const WHOLE_BYTES: usize = 64 << 20;

/// The records of one block, decompressed as they are read.
pub(super) type Block<'a> = BufReader<Box<dyn Read + 'a>>;

pub(super) struct Header {
    pub(super) schema: Vec<u8>,
    pub(super) calendars: Calendars,
    codec: Codec,
    /// The sync marker follows every block.
    marker: [u8; 16],
}

impl Header {
    pub(super) fn read(input: &mut impl BufRead, limits: &Limits) -> Result<Self> {
        input.fixed::<{ SIGNATURE.len() }>()?;
        let mut schema = None;
        let mut codec = Codec::Null;
        let mut held_bytes = 0usize;
        let mut spark = HashMap::new();
        while let count @ 1.. = input.item_count()? {
            for _ in 0..count {
                let mut pair = [Vec::new(), Vec::new()];
                for bytes in &mut pair {
                    let length = input.length()?;
                    held_bytes = held_bytes.saturating_add(length).saturating_add(1);
                    check_whole("its header", held_bytes, limits)?;
                    input.fill(length, bytes)?;
                }
                match pair {
                    [key, value] if key == b"avro.schema" => schema = Some(value),
                    [key, value] if key == b"avro.codec" => codec = Codec::named(&value)?,
                    [key, value] if key.starts_with(SPARK_PREFIX.as_bytes()) => {
                        spark.insert(key, value);
                    }
                    _ => {}
                }
            }
        }
        let calendars = Calendars::of(|key| str::from_utf8(spark.get(key.as_bytes())?).ok());
        Ok(Self {
            marker: input.fixed()?,
            schema: schema.ok_or_else(|| damaged("it has no schema"))?,
            calendars,
            codec,
        })
    }

    /// Gives `read_records` each block of the rest of the file, with the number of records that it must read.
    pub(super) fn each_block(
        &self,
        input: &mut impl BufRead,
        limits: &Limits,
        mut read_records: impl FnMut(u64, &mut Block<'_>) -> Result<()>,
    ) -> Result<()> {
        while !input.fill_buf().map_err(unreadable)?.is_empty() {
            let count = input.length()? as u64;
            let size = input.length()? as u64;
            let mut stored = input.by_ref().take(size);
            let outcome = self.codec.open(&mut stored, limits).and_then(|mut block| {
                read_records(count, &mut block)?;
                // Reading on to the end also has the codec test its checksum.
                let is_at_end = block.fill_buf().map_err(unreadable)?.is_empty();
                if is_at_end { Ok(()) } else { Err(damaged("a block holds more than its records")) }
            });
            let ran_out = outcome == Err(cut_short());
            if !ran_out {
                outcome?;
            }
            // Some writers leave part of a zlib checksum after the deflate data.
            io::copy(&mut stored, &mut io::sink()).map_err(unreadable)?;
            if input.fixed()? != self.marker {
                return Err(damaged("a block does not end in the file's sync marker"));
            } else if ran_out {
                return Err(damaged("a block ends in the middle of its records"));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
    Bzip2,
    Xz,
}

impl Codec {
    fn named(name: &[u8]) -> Result<Self> {
        Ok(match name {
            b"null" => Self::Null,
            b"deflate" => Self::Deflate,
            b"snappy" => Self::Snappy,
            b"zstandard" => Self::Zstandard,
            b"bzip2" => Self::Bzip2,
            b"xz" => Self::Xz,
            _ => {
                let known = "null, deflate, snappy, zstandard, bzip2 or xz";
                return Err(Error::file(format!(
                    "the codec {} is not Avro's; have it written with {known}",
                    excerpt(name)
                )));
            }
        })
    }

    fn open<'a>(self, stored: &'a mut io::Take<impl BufRead>, limits: &Limits) -> Result<Block<'a>> {
        // Inflating is fastest into a buffer that takes the whole block.
        let buffer_bytes = stored.limit().saturating_mul(4).clamp(8 << 10, 128 << 10) as usize;
        Ok(BufReader::with_capacity(
            buffer_bytes,
            match self {
                Self::Null => Box::new(stored),
                Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
                Self::Snappy => Box::new(io::Cursor::new(unsnap(stored, limits)?)),
                Self::Zstandard => Box::new(zstd::Decoder::with_buffer(stored).map_err(unreadable)?),
                Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
                Self::Xz => Box::new(liblzma::bufread::XzDecoder::new(stored)),
            },
        ))
    }
}

/// Snappy's data is followed by the CRC-32 of what it holds.
fn unsnap(stored: &mut io::Take<impl BufRead>, limits: &Limits) -> Result<Vec<u8>> {
    let size = stored.limit() as usize;
    let mut bytes = Vec::new();
    check_whole("a Snappy block", size, limits)?;
    stored.fill(size, &mut bytes)?;
    let (compressed, checksum) = bytes.split_last_chunk().ok_or_else(cut_short)?;
    check_whole("a Snappy block", snap::raw::decompress_len(compressed).map_err(damaged)?, limits)?;
    let records = snap::raw::Decoder::new().decompress_vec(compressed).map_err(damaged)?;
    let mut crc = flate2::Crc::new();
    crc.update(&records);
    if crc.sum() == u32::from_be_bytes(*checksum) { Ok(records) } else { Err(damaged("a block fails its checksum")) }
}

fn check_whole(what: &str, bytes: usize, limits: &Limits) -> Result<()> {
    if bytes > WHOLE_BYTES.max(limits.record_size.bytes()) {
        let advice = "if the file is not damaged, raise limits.record_size to that";
        return Err(Error::file(format!("{what} takes {bytes} bytes, and must be held whole; {advice}")));
    }
    Ok(())
}

//! What is the same for all types: the marks for nulls, compression, and the chunk's entry in the footer.

use std::io::Write;

use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use bytes::Bytes;
use parquet::{
    basic::{self, Encoding, EncodingMask, GzipLevel, PageType, ZstdLevel},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    errors::Result,
    file::{
        metadata::{ColumnChunkMetaData, PageEncodingStats},
        statistics::Statistics,
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};

use super::packing;
use crate::parquet::Compression;

const PAGE_ROWS: usize = 20_000;
const HEADER_BYTES_MAX: usize = 40;

/// Compresses pages. One serves all the columns of a row group, so that its buffers stay in cache.
pub struct Compressor {
    compression: Compression,
    snappy: snap::raw::Encoder,
    page: Vec<u8>,
    compressed: Vec<u8>,
}

impl Compressor {
    pub fn new(compression: Compression) -> Self {
        Self { compression, snappy: snap::raw::Encoder::new(), page: Vec::new(), compressed: Vec::new() }
    }

    fn compress(&mut self) -> Result<Bytes> {
        Ok(match self.compression {
            Compression::None => Bytes::copy_from_slice(&self.page),
            Compression::Snappy => {
                self.compressed.resize(snap::raw::max_compress_len(self.page.len()).max(self.compressed.len()), 0);
                let length = self.snappy.compress(&self.page, &mut self.compressed)?;
                Bytes::copy_from_slice(&self.compressed[..length])
            }
            Compression::Zstd => {
                zstd::bulk::compress(&self.page, ZstdLevel::default().compression_level())?.into_boxed_slice().into()
            }
            Compression::Gzip => {
                let level = flate2::Compression::new(GzipLevel::default().compression_level());
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), level);
                gzip.write_all(&self.page)?;
                gzip.finish()?.into()
            }
        })
    }
}

/// What is known of a column's values once all of them have been written.
pub struct Summary {
    /// The number of the dictionary's entries, and their plain encoding.
    pub dictionary: Option<(usize, Vec<u8>)>,
    pub statistics: Statistics,
    pub text_bytes: Option<i64>,
}

pub struct Pages {
    column: ColumnDescPtr,
    ended: Vec<CompressedPage>,
    /// For each row of the page in progress, whether it has a value.
    validity: BooleanBufferBuilder,
    has_nulls: bool,
    rows: usize,
    nulls: usize,
}

impl Pages {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self { column, ended: Vec::new(), validity: BooleanBufferBuilder::new(0), has_nulls: false, rows: 0, nulls: 0 }
    }

    pub fn add_rows(&mut self, count: usize, nulls: Option<&NullBuffer>) {
        match nulls {
            Some(nulls) => self.validity.append_buffer(nulls.inner()),
            None => self.validity.append_n(count, true),
        }
        self.has_nulls |= nulls.is_some();
        self.rows += count;
        self.nulls += nulls.map_or(0, NullBuffer::null_count);
    }

    pub fn nulls(&self) -> u64 {
        self.nulls as u64
    }

    pub fn is_full(&self) -> bool {
        self.validity.len() >= PAGE_ROWS
    }

    pub fn memory_bytes(&self) -> usize {
        self.ended.iter().map(CompressedPage::compressed_size).sum::<usize>() + self.validity.len() / 8
    }

    /// `append_values` adds those of the page's rows to it, and says how they are encoded.
    pub fn end_page(
        &mut self,
        compressor: &mut Compressor,
        append_values: impl FnOnce(&mut Vec<u8>) -> Encoding,
    ) -> Result<()> {
        let rows = self.validity.len();
        let page = &mut compressor.page;
        if rows == 0 {
            return Ok(());
        }
        page.clear();
        page.extend([0; 4]);
        if std::mem::take(&mut self.has_nulls) {
            // Levels that are one bit wide are packed just as Arrow's marks are.
            packing::begin_packed_run(rows.div_ceil(8), page);
            page.extend_from_slice(self.validity.as_slice());
        } else {
            packing::repeated_run(1, 1, rows, page);
        }
        let level_bytes = page.len() as u32 - 4;
        page[..4].copy_from_slice(&level_bytes.to_le_bytes());
        self.validity.truncate(0);
        let page = Page::DataPage {
            encoding: append_values(page),
            buf: compressor.compress()?,
            num_values: rows as u32,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.ended.push(CompressedPage::new(page, compressor.page.len()));
        Ok(())
    }

    pub fn close(mut self, summary: Summary, compressor: &mut Compressor) -> Result<(Bytes, ColumnCloseResult)> {
        let dictionary_offset = summary.dictionary.as_ref().map(|_| 0);
        if let Some((entries, plain)) = summary.dictionary {
            compressor.page.clear();
            compressor.page.extend_from_slice(&plain);
            let buf = compressor.compress()?;
            let num_values = entries as u32;
            let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
            self.ended.insert(0, CompressedPage::new(page, plain.len()));
        }
        let kinds = count_kinds(&self.ended);
        let mut out = TrackedWrite::new(Vec::with_capacity(self.memory_bytes() + self.ended.len() * HEADER_BYTES_MAX));
        let mut data_offset = 0;
        let mut uncompressed_bytes = 0;
        for page in self.ended {
            let written = SerializedPageWriter::new(&mut out).write_page(page)?;
            uncompressed_bytes += written.uncompressed_size;
            if written.page_type == PageType::DICTIONARY_PAGE {
                data_offset = written.bytes_written;
            }
        }
        let bytes = Bytes::from(out.into_inner()?);
        let encodings = kinds.iter().map(|kind| &kind.encoding).chain([&Encoding::RLE]);
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(basic::Compression::from(compressor.compression))
            .set_encodings_mask(EncodingMask::new_from_encodings(encodings))
            .set_page_encoding_stats(kinds)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed_bytes as i64)
            .set_num_values(self.rows as i64)
            .set_data_page_offset(data_offset as i64)
            .set_dictionary_page_offset(dictionary_offset)
            .set_statistics(summary.statistics)
            .set_unencoded_byte_array_data_bytes(summary.text_bytes)
            .build()?;
        let bytes_written = bytes.len() as u64;
        let rows_written = self.rows as u64;
        let bloom_filter = None;
        let column_index = None;
        let offset_index = None;
        Ok((
            bytes,
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index },
        ))
    }
}

/// By these counts a reader knows whether the dictionary has all of a chunk's values.
fn count_kinds(pages: &[CompressedPage]) -> Vec<PageEncodingStats> {
    let alike = pages.chunk_by(|a, b| (a.page_type(), a.encoding()) == (b.page_type(), b.encoding()));
    let count = |pages: &[CompressedPage]| PageEncodingStats {
        page_type: pages[0].page_type(),
        encoding: pages[0].encoding(),
        count: pages.len() as i32,
    };
    alike.map(count).collect()
}

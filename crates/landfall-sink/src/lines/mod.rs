//! Parts that are text, with one record after another. A [`Dialect`] says how a record is spelled.
//!
//! Under gzip each chunk is a member of its own, so that chunks are compressed in parallel and a part is just their
//! concatenation. Records that stay through a removal are copied byte for byte.

mod records;

use std::{collections::HashSet, io::Write, mem, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use flate2::write::GzEncoder;
use landfall_core::{Error, FileId, Result, TableSchema, blocking, options::ConfigResult, values::ColumnView};
use landfall_store::Locator;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::records::Records;
use crate::{
    Chunk, Encoder,
    folder::{
        self, FileFilter, FolderSettings, FolderSink, Format, FormatAbilities, PartSummary, PartWriter, PlacedChunk,
        Screening, Staging, StoredPart,
    },
    table::views,
};

const CHUNK_BYTES: usize = 2 << 20;
/// Each piece of a chunk takes a write of its own, so a shorter one is added to.
const PIECE_BYTES_MIN: usize = 256 << 10;

/// Appends a line for each row of some columns, and is given the number of rows.
pub type RowWriter = Box<dyn Fn(&[ColumnView<'_>], usize, &mut Vec<u8>) + Send>;

/// Makes a [`RowWriter`] of a function that appends the row with an index, without a line end.
pub fn row_by_row(write_row: impl Fn(&[ColumnView<'_>], usize, &mut Vec<u8>) + Send + 'static) -> RowWriter {
    Box::new(move |columns, rows, out| {
        for row in 0..rows {
            write_row(columns, row, out);
            out.push(b'\n');
        }
    })
}

pub trait Dialect: Copy + Send + Sync + 'static {
    /// The sink's `type`, and its parts' extension.
    const NAME: &'static str;

    /// Writes the bytes that begin each part.
    fn header(self, layout: &TableSchema) -> Vec<u8>;

    fn row_writer(self, layout: &TableSchema) -> RowWriter;

    /// Makes the writer of the error table's lines, which are JSONL in every sink.
    fn reject_writer(self, layout: &TableSchema) -> RowWriter;

    fn screening(self) -> Option<Screening>;

    /// Reads the header, and returns a layout for which [`Self::header`] would write the same.
    fn read_header(self, records: &mut Records) -> Result<TableSchema>;

    /// Reads the next record into the empty `record`, and returns its `_file_id`.
    fn read_record(self, records: &mut Records, layout: &TableSchema, record: &mut Vec<u8>) -> Result<Option<FileId>>;
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    #[default]
    None,
    Gzip,
}

impl Compression {
    fn apply(self, text: Vec<u8>) -> Result<Bytes> {
        if self == Self::None || text.is_empty() {
            return Ok(text.into());
        }
        let mut gzip = GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&text).and_then(|()| gzip.finish()).map(Bytes::from).map_err(Error::file)
    }
}

/// The keys of a sink that writes text.
#[derive(Deserialize, JsonSchema)]
pub struct LinesSettings {
    #[serde(default)]
    compression: Compression,
    #[serde(rename = "..folder")]
    #[schemars(flatten)]
    pub folder: FolderSettings,
}

#[derive(Clone, Copy)]
pub struct Lines<D> {
    pub dialect: D,
    pub compression: Compression,
}

pub fn sink(settings: LinesSettings, locator: &Locator, dialect: impl Dialect) -> ConfigResult<FolderSink> {
    let LinesSettings { compression, folder } = settings;
    folder::sink(folder, locator, Lines { dialect, compression })
}

#[async_trait]
impl<D: Dialect> Format for Lines<D> {
    fn name(&self) -> &'static str {
        D::NAME
    }

    fn extension(&self) -> String {
        match self.compression {
            Compression::None => D::NAME.to_owned(),
            Compression::Gzip => format!("{}.gz", D::NAME),
        }
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES
    }

    fn encoder(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(TextEncoder::new(layout, self.dialect.row_writer(layout), self.compression)))
    }

    fn reject_encoder(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(TextEncoder::new(layout, self.dialect.reject_writer(layout), Compression::None)))
    }

    fn abilities(&self) -> FormatAbilities<'_> {
        FormatAbilities { screening: self.dialect.screening(), ..FormatAbilities::default() }
    }

    fn part(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn PartWriter>> {
        Ok(Box::new(Concatenation { header: self.compression.apply(self.dialect.header(layout))? }))
    }

    async fn summarize(&self, part: &StoredPart) -> Result<PartSummary> {
        let dialect = self.dialect;
        let mut records = Records::new(part);
        blocking(move || {
            let mut summary = PartSummary { layout: dialect.read_header(&mut records)?, ..PartSummary::default() };
            let mut record = Vec::new();
            while !records.is_at_end()? {
                record.clear();
                *summary.rows.entry(dialect.read_record(&mut records, &summary.layout, &mut record)?).or_default() += 1;
            }
            Ok(summary)
        })
        .await
    }

    async fn layout_to_join(&self, part: &StoredPart) -> Result<Option<TableSchema>> {
        let dialect = self.dialect;
        let mut records = Records::new(part);
        blocking(move || dialect.read_header(&mut records).map(Some)).await
    }

    async fn copy_without(&self, staging: &mut Staging, part: &StoredPart, files: &Arc<HashSet<FileId>>) -> Result<()> {
        let format = *self;
        let mut records = Records::new(part);
        let header = blocking(move || Ok((Arc::new(format.dialect.read_header(&mut records)?), records)));
        let (layout, mut records) = header.await?;
        loop {
            let layout = Arc::clone(&layout);
            let files = Arc::clone(files);
            let next = blocking(move || Ok((format.next_piece(&mut records, layout, &files)?, records)));
            let (Some(piece), rest) = next.await? else { return Ok(()) };
            records = rest;
            staging.write(self, piece).await?;
        }
    }
}

impl<D: Dialect> Lines<D> {
    /// Reads about a chunk of the next records that are not from `going`, unless there are no more.
    fn next_piece(
        self,
        records: &mut Records,
        layout: Arc<TableSchema>,
        going: &HashSet<FileId>,
    ) -> Result<Option<PlacedChunk>> {
        let mut text = Vec::new();
        let mut record = Vec::new();
        let mut files = FileFilter::default();
        while text.len() < CHUNK_BYTES && !records.is_at_end()? {
            record.clear();
            let file = self.dialect.read_record(records, &layout, &mut record)?;
            if file.is_none_or(|file| !going.contains(&file)) {
                text.extend_from_slice(&record);
                files = files.with(file.map(FileFilter::of).unwrap_or_default());
            }
        }
        if text.is_empty() {
            return Ok(None);
        }
        let rows = Chunk::new(vec![self.compression.apply(text)?]);
        let part = &records.part;
        Ok(Some(PlacedChunk { folder: part.folder.clone(), content: part.content, layout, files, rows }))
    }
}

struct TextEncoder {
    layout: Arc<TableSchema>,
    write_rows: RowWriter,
    /// The text is in pieces, since one buffer would be copied whenever it grew.
    pieces: Vec<Bytes>,
    gzip: Option<GzEncoder<Vec<u8>>>,
    /// The rows of the last batch were this long on average.
    row_bytes: usize,
}

impl TextEncoder {
    fn new(layout: &Arc<TableSchema>, write_rows: RowWriter, compression: Compression) -> Self {
        let gzip = (compression == Compression::Gzip).then(|| GzEncoder::new(Vec::new(), Default::default()));
        Self { layout: Arc::clone(layout), write_rows, pieces: Vec::new(), gzip, row_bytes: 0 }
    }
}

impl Encoder for TextEncoder {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let expected_bytes = self.row_bytes.saturating_mul(rows + rows / 16 + 1).min(CHUNK_BYTES);
        let mut text = match self.pieces.pop_if(|last| last.len() < PIECE_BYTES_MIN) {
            Some(short) => short.into(),
            None => Vec::with_capacity(expected_bytes),
        };
        let start = text.len();
        (self.write_rows)(&views(batch, &self.layout)?, rows, &mut text);
        self.row_bytes = (text.len() - start) / rows.max(1);
        match &mut self.gzip {
            Some(gzip) => gzip.write_all(&text).map_err(Error::file)?,
            None => self.pieces.push(text.into()),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Chunk> {
        self.pieces.extend(self.gzip.map(GzEncoder::finish).transpose().map_err(Error::file)?.map(Bytes::from));
        Ok(Chunk::new(self.pieces))
    }
}

struct Concatenation {
    /// The header is empty once it has been handed on.
    header: Bytes,
}

impl PartWriter for Concatenation {
    fn append(&mut self, chunk: Chunk) -> Result<Vec<Bytes>> {
        Ok([mem::take(&mut self.header)].into_iter().chain(chunk.open::<Vec<Bytes>>()?).collect())
    }

    /// Text has no footer to outgrow, so only its size ends a part.
    fn is_full(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.header])
    }
}

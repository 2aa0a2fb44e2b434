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

/// Appends one row, without a line end.
pub type RowWriter = Box<dyn Fn(&[ColumnView<'_>], usize, &mut Vec<u8>) + Send>;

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
        let gzip = (self.compression == Compression::Gzip).then(|| GzEncoder::new(Vec::new(), Default::default()));
        let write_row = self.dialect.row_writer(layout);
        Ok(Box::new(TextEncoder { layout: Arc::clone(layout), write_row, text: Vec::new(), gzip }))
    }

    fn reject_encoder(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        let write_row = self.dialect.reject_writer(layout);
        Ok(Box::new(TextEncoder { layout: Arc::clone(layout), write_row, text: Vec::new(), gzip: None }))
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
        let rows = Chunk::new(self.compression.apply(text)?);
        let part = &records.part;
        Ok(Some(PlacedChunk { folder: part.folder.clone(), content: part.content, layout, files, rows }))
    }
}

struct TextEncoder {
    layout: Arc<TableSchema>,
    write_row: RowWriter,
    text: Vec<u8>,
    gzip: Option<GzEncoder<Vec<u8>>>,
}

impl Encoder for TextEncoder {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = views(batch, &self.layout)?;
        for row in 0..batch.num_rows() {
            (self.write_row)(&columns, row, &mut self.text);
            self.text.push(b'\n');
        }
        if let Some(gzip) = &mut self.gzip {
            gzip.write_all(&self.text).map_err(Error::file)?;
            self.text.clear();
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        let bytes = self.gzip.map_or(Ok(self.text), GzEncoder::finish).map_err(Error::file)?;
        Ok(Chunk::new(Bytes::from(bytes)))
    }
}

struct Concatenation {
    /// The header is empty once it has been handed on.
    header: Bytes,
}

impl PartWriter for Concatenation {
    fn append(&mut self, chunk: Chunk) -> Result<Vec<Bytes>> {
        Ok(vec![mem::take(&mut self.header), chunk.open()?])
    }

    /// Text has no footer to outgrow, so only its size ends a part.
    fn is_full(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> Result<Vec<Bytes>> {
        Ok(vec![self.header])
    }
}

//! Reads a fixture at several block sizes, and insists on the same result from each.

use std::{
    io::{self, Read},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use landfall_core::{
    CellKind, Error, ErrorClass, FileLayout, LeftOutLine, Limits, Patterns, RawBatch, Reject, RejectCode, Result,
    options::{ByteSize, UnderKey, from_value},
};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use crate::{
    MemoryBudget,
    contract::{BATCH_CELLS_MAX, Part, Piece, Summary},
    format::{Format, Reopen},
    memory::Memory,
};

/// Each pair is a block size and the most that one read returns.
const SIZES: [(usize, usize); 4] = [(256 << 10, usize::MAX), (1, 1), (7, 5), (100, 4096)];

pub(crate) fn format(options: Value, limits: Limits) -> Result<Format> {
    source(json!({ "format": options }), limits)
}

fn source(keys: Value, limits: Limits) -> Result<Format> {
    let excluded = Patterns::new(&[".*".to_owned(), "_*".to_owned()])?;
    let format = from_value(&keys["format"]).under("format")?;
    let decrypt = from_value(&keys["decrypt"]).under("decrypt")?;
    Ok(Format::resolve(format, decrypt, limits, std::env::temp_dir(), excluded, Vec::new())?)
}

/// Has a property test try the same cases on every run, and leave no files behind.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x1A2D), failure_persistence: None, ..Config::default() }
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) number: u64,
    pub(crate) record: String,
    /// Each cell has a name, a kind and a text. Nulls are left out, since which ones a batch has depends on where it
    /// was cut.
    pub(crate) cells: Vec<(String, CellKind, String)>,
}

/// Where each record names its own columns, their order in a batch depends on where it was cut.
impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        let by_name = |row: &Self| {
            let mut cells = row.cells.clone();
            cells.sort_by(|a, b| a.0.cmp(&b.0));
            cells
        };
        (self.number, &self.record, by_name(self)) == (other.number, &other.record, by_name(other))
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) part: Part,
    pub(crate) names: Vec<String>,
    pub(crate) options: Map<String, Value>,
    pub(crate) rows: Vec<Row>,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) skipped: u64,
    pub(crate) left_out: Vec<LeftOutLine>,
    pub(crate) layouts: Vec<FileLayout>,
    pub(crate) lines: u64,
    pub(crate) notices: Vec<String>,
}

impl Outcome {
    /// Returns each row as `LINE: a|b|c`.
    pub(crate) fn table(&self) -> Vec<String> {
        let values = |row: &Row| row.cells.iter().map(|cell| cell.2.as_str()).collect::<Vec<_>>().join("|");
        self.rows.iter().map(|row| format!("{}: {}", row.number, values(row))).collect()
    }

    pub(crate) fn faults(&self) -> Vec<(u64, RejectCode)> {
        self.rejects.iter().map(|reject| (reject.row, reject.code)).collect()
    }

    pub(crate) fn has_notice(&self, part: &str) -> bool {
        self.notices.iter().any(|notice| notice.contains(part))
    }

    pub(crate) fn add(&mut self, batch: &RawBatch<'_>) -> Result<()> {
        let width = batch.names.len();
        assert!(batch.rows.is_empty() || width > 0);
        assert!(batch.cells.len() <= BATCH_CELLS_MAX || batch.rows.len() == 1);
        assert_eq!(batch.cells.len(), batch.rows.len() * width);
        let text = |cell| String::from_utf8(batch.bytes(cell).to_vec()).unwrap();
        for (row, cells) in batch.rows.iter().zip(batch.cells.chunks(width.max(1))) {
            let present = batch.names.iter().zip(cells).filter(|(_, cell)| cell.kind() != CellKind::Null);
            let mut cells: Vec<_> = present.map(|(name, cell)| (name.clone(), cell.kind(), text(*cell))).collect();
            if cells.iter().all(|cell| cell.1 != CellKind::Untyped) {
                cells.sort_by(|a, b| a.0.cmp(&b.0));
            }
            self.rows.push(Row { number: row.number, record: text(row.record), cells });
        }
        self.rejects.extend_from_slice(batch.rejects);
        self.skipped += batch.skipped;
        self.left_out.extend_from_slice(batch.left_out);
        for notice in batch.notices {
            if !self.notices.contains(notice) {
                self.notices.push(notice.clone());
            }
        }
        Ok(())
    }
}

/// A file and how to read it.
#[derive(Default)]
pub(crate) struct Case {
    bytes: Vec<u8>,
    name: String,
    options: Value,
    decrypt: Value,
    limits: Limits,
    memory_budget: Option<ByteSize>,
    memory: Memory,
    final_error: Option<Error>,
}

impl Case {
    pub(crate) fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self { bytes: bytes.as_ref().to_vec(), ..Self::default() }
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub(crate) fn with(self, options: Value) -> Self {
        Self { options, ..self }
    }

    pub(crate) fn decrypting(self, decrypt: Value) -> Self {
        Self { decrypt, ..self }
    }

    pub(crate) fn limited(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub(crate) fn within_memory(self, budget: ByteSize) -> Self {
        Self { memory_budget: Some(budget), ..self }
    }

    /// Makes this file follow `earlier` in one feed.
    #[track_caller]
    pub(crate) fn after(mut self, earlier: &Self) -> Self {
        self.memory.clone_from(&earlier.memory);
        for layout in &earlier.try_parts().unwrap()[0].layouts {
            self.memory.learn(layout);
        }
        self
    }

    /// Makes this file come to a source whose table has these columns, and no layout in its receipts.
    pub(crate) fn for_table_without_layout(mut self, columns: &[&str]) -> Self {
        self.memory.tables_without_layout.push(columns.iter().map(|name| (*name).to_owned()).collect());
        self
    }

    /// Makes the input give `error` in place of its end.
    pub(crate) fn ending_in(self, error: Error) -> Self {
        Self { final_error: Some(error), ..self }
    }

    #[track_caller]
    pub(crate) fn read(&self) -> Outcome {
        self.try_read().unwrap()
    }

    /// Returns the message with which the file fails.
    #[track_caller]
    pub(crate) fn failure(&self) -> String {
        let error = self.try_parts().unwrap_err();
        assert_eq!(error.class, ErrorClass::File);
        error.to_string()
    }

    #[track_caller]
    pub(crate) fn try_read(&self) -> Result<Outcome> {
        let mut parts = self.try_parts()?;
        assert_eq!(parts.len(), 1, "the file does not have just one part");
        Ok(parts.remove(0))
    }

    /// Returns an outcome for each part, in order of appearance. What concerns the whole file is in the first.
    #[track_caller]
    pub(crate) fn try_parts(&self) -> Result<Vec<Outcome>> {
        let format = source(json!({ "format": self.options, "decrypt": self.decrypt }), self.limits).unwrap();
        let format = format.within_memory(&MemoryBudget::new(self.memory_budget.unwrap_or(ByteSize::mib(512))));
        let bytes = self.bytes.clone();
        let reopen = Reopen(Arc::new(move || Ok(Box::new(io::Cursor::new(bytes.clone())))));
        let format = format.remembering(&Arc::new(self.memory.clone())).reopening_by(reopen);
        let [first, others @ ..] =
            SIZES.map(|(block_bytes, read_bytes)| self.read_once(&format, block_bytes, read_bytes));
        for other in others {
            assert_eq!(first, other, "the result depends on the block size");
        }
        first
    }

    fn read_once(&self, format: &Format, block_bytes: usize, read_bytes: usize) -> Result<Vec<Outcome>> {
        let ended = Arc::new(AtomicBool::new(false));
        let bytes = io::Cursor::new(self.bytes.clone());
        let final_error = self.final_error.clone();
        let input = Input { bytes, read_bytes, final_error, ended: Arc::clone(&ended) };
        let mut decoder = format.open(&self.name, self.bytes.len() as u64, Box::new(input), block_bytes)?;
        let mut outcomes: Vec<Outcome> = Vec::new();
        while let Some(Piece { part, block }) = decoder.next_piece()? {
            let index = outcomes.iter().position(|outcome| outcome.part == *part).unwrap_or_else(|| {
                let names = part.names.clone();
                let options = part.options.clone();
                outcomes.push(Outcome { part: (*part).clone(), names, options, ..Outcome::default() });
                outcomes.len() - 1
            });
            outcomes[index].lines += block.lines();
            block.decode(&mut |batch| outcomes[index].add(batch))?;
        }
        assert!(ended.load(Ordering::Relaxed), "the input was not read to its end");
        if outcomes.is_empty() {
            outcomes.push(Outcome::default());
        }
        let Summary { notices, skipped, left_out, layouts, .. } = decoder.summary();
        outcomes[0].skipped += skipped;
        outcomes[0].notices.extend(notices);
        outcomes[0].left_out.extend(left_out.lines);
        outcomes[0].left_out.sort_by_key(|line| line.row);
        outcomes[0].layouts = layouts;
        Ok(outcomes)
    }
}

struct Input {
    bytes: io::Cursor<Vec<u8>>,
    read_bytes: usize,
    final_error: Option<Error>,
    ended: Arc<AtomicBool>,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(self.read_bytes);
        let count = self.bytes.read(&mut buffer[..room])?;
        self.ended.store(count == 0, Ordering::Relaxed);
        self.final_error.take_if(|_| count == 0).map_or(Ok(count), |error| Err(error.into()))
    }
}

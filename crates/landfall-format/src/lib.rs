//! This crate turns bytes into raw records: wrappers come off, the format is recognised, and the stream is cut into
//! blocks that can be decoded in parallel. What comes out never depends on where the blocks were cut.
//!
//! No modules import each other in a circle, and only `format` knows all the formats. The tests in `imports` check
//! both.
//!
//! | Modules | Job |
//! |---|---|
//! | `format` | Lists the formats, and chooses one for each file |
//! | `wrapper` | Takes off compression, encryption and archives |
//! | `avro`, `delimited`, `edi`, `excel`, `fixed_width`, `json`, `log`, `parquet`, `pdf`, `xml` | One format each |
//! | `kind`, `input` | What a format implements, and what it is given |
//! | `text`, `layout`, `envelope`, `typed`, `split`, `sniff`, `reshape`, `children` | Logic that several formats share |
//! | `content`, `spool`, `producer`, `rows`, `rewrite`, `sparse` | Streams, temporary files, parser threads and batches |
//! | `memory_budget` | How much a file may hold of `runtime.memory` |
//! | `contract`, `memory` | What the engine receives, and what it remembers of earlier files |
//!
//! A new format is a folder with a `kind::Kind`, plus its settings and a line in `format/options.rs`.

mod avro;
mod children;
mod content;
mod contract;
mod delimited;
mod edi;
mod envelope;
mod excel;
mod fixed_width;
mod format;
#[cfg(test)]
mod imports;
mod input;
mod json;
mod kind;
mod layout;
mod log;
mod memory;
mod memory_budget;
mod parquet;
mod pdf;
mod producer;
mod reshape;
mod rewrite;
mod rows;
mod sniff;
mod sparse;
mod split;
mod spool;
#[cfg(test)]
mod testing;
mod text;
mod typed;
mod wrapper;
mod xml;

pub use children::{Children, ChildrenSetting, LIST_SEPARATOR, key_path, label};
pub use contract::{Block, Decoder, Emit, Part, Piece, Rewritten, Slice, Summary, TypedBlock};
pub use format::{Format, FormatSettings, Reopen};
pub use json::{ChildPlace, ChildRecords, ColumnUse, Split, Splitter};
pub use memory::Memory;
pub use memory_budget::MemoryBudget;
pub use reshape::{Carried, Destination, Reshape, ReshapeSettings};
pub use split::{CutSettings, Splitting};
pub use text::{
    LineWatcher,
    lines::{count_line_ends, line_starts},
};
pub use wrapper::{DecryptSettings, UnwrappedDigest, own_extension, stem, without_wrappers};

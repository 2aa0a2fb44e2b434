//! Bytes become raw records: wrappers come off, the format is recognised, and the stream is cut into blocks that can
//! be decoded in parallel. What comes out never depends on where the blocks were cut.
//!
//! A format is one folder, plus one line in the list in `format.rs`.

mod avro;
mod contract;
mod delimited;
mod edi;
mod envelope;
mod excel;
mod fixed_width;
mod format;
mod input;
mod json;
mod layout;
mod log;
mod memory;
mod parquet;
mod pdf;
mod producer;
mod reshape;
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

pub use contract::{Block, Decoder, Emit, Part, Piece, Summary};
pub use format::{Format, Reopen};
pub use memory::Memory;
pub use reshape::Reshape;
pub use split::{Slice, Splitting};
pub use text::LineWatcher;
pub use wrapper::{UnwrappedDigest, own_extension, stem, without_wrappers};

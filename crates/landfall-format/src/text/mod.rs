//! The text formats share this module: encodings, lines, the keys that leave lines out, and cutting into blocks.

mod chunk;
mod decoder;
mod input;
mod inspector;
mod left_out;
pub(crate) mod lines;
pub(crate) mod masks;
mod options;
pub(crate) mod repeats;
pub(crate) mod spans;
mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod walk;
mod watch;

use std::sync::Arc;

use landfall_core::Result;
use serde_json::{Map, Value};

pub use self::watch::LineWatcher;
pub(crate) use self::{
    chunk::{Chunk, EncodingCheck, record_text, reject},
    decoder::{BLOCK_BYTES_MAX, TextBlock},
    input::TextInput,
    inspector::{Inspector, Position},
    left_out::LeftOutLines,
    options::{TextOptions, TextSettings},
    stream::TextStream,
};
use crate::contract::Emit;

/// The observers that are told of a file's lines as it is read as text, whatever its format.
#[derive(Default)]
pub(crate) struct LineObservers {
    /// The watcher is shown every line.
    pub(crate) watcher: Option<LineWatcher>,
    /// The lines that are left out are collected here.
    pub(crate) left_out: LeftOutLines,
}

/// What a format has made of the start of one file.
pub(crate) struct Table {
    pub(crate) syntax: Arc<dyn Syntax>,
    pub(crate) options: Map<String, Value>,
    pub(crate) notices: Vec<String>,
}

/// How the records of one file are written.
pub(crate) trait Syntax: Send + Sync {
    /// Returns the columns, where all records have the same ones.
    fn names(&self) -> &[String] {
        &[]
    }

    /// Finds the first record boundary at or after `limit`, which is the start of a line. It stops before a record
    /// whose end cannot be told without more text. By default each line is a record.
    fn cut(&self, window: Window<'_>, limit: usize) -> Cut {
        Cut { bytes: limit, lines: lines::count(&window.text[..limit]) }
    }

    /// Tells whether the batches have the text of the lines that `skip_matching` leaves out. If not, each line is
    /// tried.
    fn keeps_left_out(&self) -> bool {
        false
    }

    /// Tells whether the file's start has settled how all the text so far is read.
    fn is_uniform(&self) -> bool {
        true
    }

    /// Takes note of lines that are to be decoded though they were never [cut](Self::cut).
    fn see_rewritten(&self, _lines: &[u8]) {}

    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()>;
}

/// Whole lines, from the start of a record on.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    pub(crate) text: &'a [u8],
    /// The file ends with this window. Only then can the last line lack a line end.
    pub(crate) is_final: bool,
}

/// The length of a run of whole records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cut {
    pub(crate) bytes: usize,
    pub(crate) lines: u64,
}

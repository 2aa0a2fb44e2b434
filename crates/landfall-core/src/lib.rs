//! The words that Landfall's crates share. Nothing here reads, writes or decides.

mod error;
pub mod fault;
mod file;
mod layout;
mod limits;
pub mod options;
mod patterns;
mod raw;
mod receipt;
mod reject;
mod schema;
mod secret;
mod structure;
pub mod toml;
pub mod values;
mod words;

pub use error::{Error, ErrorClass, Result};
pub use file::{Counts, FileId, FileVersion};
pub use layout::{FileLayout, LeftOut, LeftOutAs, LeftOutLine, StoredLayout};
pub use limits::Limits;
pub use patterns::Patterns;
pub use raw::{Cell, CellKind, RawBatch, RawRow};
pub use receipt::{
    Action, Content, Dataset, Followed, LandedFile, LoadId, RECEIPT_FORMAT, Receipt, RemovedFile, SinkId, Stored,
    TableUse, Write,
};
pub use reject::{Reject, RejectCode, excerpt, reject_batch, reject_layout};
pub use schema::{AuditColumn, Column, ColumnType, Origin, TableSchema};
pub use secret::{Secret, without_credentials};
pub use structure::{OwnType, Structure};
pub use words::{MONTHS, count};

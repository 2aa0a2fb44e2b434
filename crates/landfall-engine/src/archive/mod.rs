//! Moving and deleting files, and discarding the copies of downloads, once every sink is finished with them.
//!
//! It may import `support`, `config`, `observe`, `receipts` and `discover`.

mod dispose;
mod downloads;
mod sharing;
mod tidy;

pub(crate) use self::{dispose::spare_path, downloads::Look, tidy::Archiver};

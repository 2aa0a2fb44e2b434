//! Moving and deleting files, and discarding the copies of downloads, once every sink is finished with them.
//!
//! It may import `support`, `config`, `observe`, `receipts` and `discover`.

mod downloads;
mod sharing;
mod tidy;

pub(crate) use self::{
    downloads::Look,
    tidy::{Archiver, spare_path},
};

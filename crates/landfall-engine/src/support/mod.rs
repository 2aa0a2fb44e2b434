//! Plumbing that every folder shares: worker threads, shutdown, leases and a few small helpers.
//!
//! It imports no other folder.

mod blocks;
mod lease;
mod shutdown;
mod text;
mod turns;
mod workers;

pub use self::shutdown::Shutdown;
pub(crate) use self::{
    blocks::{BLOCK_BYTES, blank_profile},
    lease::under_lease,
    text::{hex, split_path},
    workers::{Workers, blocking, contain_panic},
};

//! What runs the pipeline: the daemon and its reloading, a single pass, and the lanes with their claims and leases.
//! [`Engine`] holds what they share, and lends each lower folder the part that it needs.
//!
//! It may import every folder but `inspect` and `admin`.

mod daemon;
mod engine;
mod hooks;
mod lane;
mod once;
mod quarantine;
mod rewrite;
mod upkeep;

pub use self::{daemon::Daemon, engine::Engine};
pub(crate) use self::{daemon::Generation, lane::LaneWorker, upkeep::Joined};

//! Getting paths into the ledger: alarms, file events, scans, markers and the kept copies of downloads. It reads no
//! data and writes to no sink.
//!
//! It may import `support`, `config`, `observe` and `receipts`.

mod alarm;
mod downloads;
mod intake;
mod progress;
mod scan;
mod watch;

pub(crate) use self::{
    alarm::Alarm,
    downloads::{Copies, is_to_load},
    intake::{Intake, REMOVED_UNREAD},
    progress::SinkEntry,
    scan::Scanner,
    watch::Watcher,
};

//! Opens the files of a lane's next load while this one is planned, written and committed.
//!
//! Those files are not claimed yet, and nothing is decided about them here. The next load takes a file as it was opened
//! only if it would have read the same version in the same way and no version of the file has landed, so its outcome is
//! the same either way.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use landfall_core::{FileId, Result};
use landfall_format::Memory;
use landfall_ledger::BatchLimits;
use tokio::task::JoinHandle;

use super::{
    Candidate, Load, SourceFile,
    admission::LoadMode,
    examine::{Examined, examine_again},
    input::{Input, Portion},
    read_ahead::{ReadAhead, Sidecars},
};

/// A load of fewer files is seldom part of a backlog, and spends little time on opening them.
const FILES_MIN: usize = 64;
/// A file or its control file that was read longer ago may have been corrected since.
const AGE_MAX: Duration = Duration::from_secs(30);

/// What a lane keeps from one load for the next.
#[derive(Default)]
pub(crate) struct LookAhead(Mutex<Option<Opening>>);

struct Opening {
    files: JoinHandle<HashMap<FileId, Arc<Input>>>,
    memory: Arc<Memory>,
    began: Instant,
    is_stopped: Arc<AtomicBool>,
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
    }
}

impl LookAhead {
    /// Lets go of the files, for a lane that does not go on at once.
    pub fn forget(&self) {
        self.replace(None);
    }

    fn replace(&self, opening: Option<Opening>) -> Option<Opening> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), opening)
    }
}

impl Load<'_> {
    /// Gives the candidates what the last load has opened of them, and decides whether this one looks ahead in its turn.
    pub(super) async fn take_opened(&mut self, candidates: &mut [Candidate]) {
        // A server that gives a file only once must not be asked for one that another replica may claim. And a process
        // that dies is taken to have died of the files that it had claimed.
        self.looks_ahead = candidates.len() >= FILES_MIN
            && self.source.table_configs.only_append()
            && !self.source.place.capabilities().may_serve_once
            && !candidates.iter().any(|candidate| candidate.claimed.has_died());
        let Some(mut opening) = self.look_ahead.replace(None) else { return };
        if opening.memory != self.recorded.memory || opening.began.elapsed() > AGE_MAX {
            return;
        }
        // All the threads open the rest of the local files sooner, whereas downloads that are under way would be wasted.
        opening.is_stopped.store(self.source.place.local_path().is_some(), Relaxed);
        let mut opened = (&mut opening.files).await.unwrap_or_default();
        for candidate in candidates.iter_mut() {
            candidate.opened = opened.remove(&candidate.claimed.id);
        }
        // Another replica has taken the files that are left, and would take the next ones too.
        self.looks_ahead &= opened.is_empty();
    }

    /// Begins to open the files that are next in the queue. `memory` has what this load's files have shown.
    pub(super) async fn open_next(&mut self, memory: &Arc<Memory>) -> Result<()> {
        if !std::mem::take(&mut self.looks_ahead) {
            return Ok(());
        }
        let mut room_bytes = self.workers.share_bytes();
        let limits = BatchLimits::of_small_files(room_bytes as u64);
        let upcoming = self.ledger.upcoming(self.lane, limits).await?;
        if upcoming.len() < 2 || upcoming.iter().any(|file| file.has_died()) {
            return Ok(());
        }
        let ids: Vec<_> = upcoming.iter().map(|file| file.id).collect();
        let files = upcoming
            .into_iter()
            .map(|it| SourceFile { memory: memory.clone(), ..SourceFile::new(self.source, it.version) });
        let files: Vec<_> = files.collect();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let must_stop = is_stopped.clone();
        let open = move || {
            let mut ahead = ReadAhead::new(files.iter(), Sidecars::Read, room_bytes);
            let mut opened = HashMap::new();
            for (id, file) in ids.into_iter().zip(&files).take_while(|_| !must_stop.load(Relaxed)) {
                let examine =
                    |file: &SourceFile| examine_again(file, &LoadMode::default(), room_bytes, &Arc::default());
                let Some(examined) = ahead.advance().read(file, examine) else { break };
                // The load that claims a file finds out by itself what is wrong with it.
                if let Ok(Examined::Admitted((input, _))) = examined {
                    room_bytes =
                        room_bytes.saturating_sub(input.held.iter().flatten().map(Portion::weight_bytes).sum());
                    opened.insert(id, input);
                }
            }
            opened
        };
        let files = tokio::task::spawn_blocking(open);
        self.look_ahead.replace(Some(Opening { files, memory: memory.clone(), began: Instant::now(), is_stopped }));
        Ok(())
    }
}

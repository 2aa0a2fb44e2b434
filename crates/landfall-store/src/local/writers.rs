//! Which local files are open for writing, by the descriptors that `/proc` shows.
//!
//! Going through every process costs too much to do for each of thousands of files, so one survey serves for a while.
//! That loses little: whoever has opened a file since the survey, and has written to it, has given it a later time.

use std::{
    collections::HashMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use rustix::fs::{AtFlags, CWD, Mode, StatxFlags, makedev, statx};

/// A survey serves for so many times as long as it took, which bounds the share of the time that surveys take.
const LIFE_PER_COST: u32 = 20;
/// The clock that dates files can be this far from the system's.
const CLOCK_LAG: Duration = Duration::from_millis(20);

static LATEST: Mutex<Option<Survey>> = Mutex::new(None);

type DeviceAndInode = (u64, u64);

struct Survey {
    began_at: SystemTime,
    expires_at: Instant,
    /// One descriptor, by its path in `/proc`, for each file that was open for writing.
    descriptors: HashMap<DeviceAndInode, PathBuf>,
}

/// Whether a process that this one may inspect has the file open for writing. This call blocks.
pub(super) fn has_writer(file: &Metadata) -> bool {
    let identity = (file.dev(), file.ino());
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(survey) = &*latest {
        match survey.descriptors.get(&identity) {
            Some(descriptor) if written_through(descriptor) == Some(identity) => return true,
            None if survey.covers(file) => return false,
            _ => {}
        }
    }
    latest.insert(Survey::take()).descriptors.contains_key(&identity)
}

impl Survey {
    fn take() -> Self {
        let began_at = SystemTime::now();
        let started = Instant::now();
        // Processes end meanwhile, and those of other users are closed to all but root.
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let descriptors = entries("/proc".into())
            .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
            .flat_map(|process| entries(process.path().join("fd")))
            .map(|descriptor| descriptor.path())
            .filter_map(|descriptor| Some((written_through(&descriptor)?, descriptor)))
            .collect();
        Self { began_at, expires_at: Instant::now() + started.elapsed() * LIFE_PER_COST, descriptors }
    }

    fn covers(&self, file: &Metadata) -> bool {
        // A time in the future was not given by a write, and must not cost a survey at each look.
        let since = self.began_at - CLOCK_LAG..SystemTime::now() + CLOCK_LAG;
        Instant::now() < self.expires_at && !file.modified().is_ok_and(|modified| since.contains(&modified))
    }
}

/// Returns the file behind a descriptor, if it was opened for writing.
fn written_through(descriptor: &Path) -> Option<DeviceAndInode> {
    // The link's own mode is that in which the file was opened.
    if !Mode::from_raw_mode(descriptor.symlink_metadata().ok()?.mode()).contains(Mode::WUSR) {
        return None;
    }
    // Without the flag, another process's file on a share that is down would hang this one.
    let file = statx(CWD, descriptor, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok()?;
    Some((makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino))
}

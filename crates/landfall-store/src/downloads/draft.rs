//! A copy in the making. Its lock lets one reader in all processes download a version, while the others wait.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use landfall_core::{Error, Result};
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

use super::{Label, copy_error, hand_to_owner_of_folder, read_header};
use crate::{OpenFile, local::sync_folder};

pub(super) const EXTENSION: &str = "part";
const BUFFER_BYTES: u64 = 256 << 10;
/// Downloads leave a twentieth of their volume free, up to this much, since the state may be on it too.
const SPARE_BYTES_MAX: u64 = 1 << 30;

/// A copy that is being downloaded. Its file is removed when it is dropped, unless it was filled.
pub(super) struct Draft {
    file: File,
    path: PathBuf,
    label: Label,
    /// This many bytes have been written, with those of the header.
    written_bytes: u64,
    is_filled: bool,
}

/// What to do while another reader is downloading the version.
#[derive(Clone, Copy)]
pub(super) enum IfLocked {
    Wait,
    GiveUp,
}

impl Draft {
    /// Takes the draft's lock, and gives nothing if it gave up. This call blocks.
    pub fn lock(folder: &Path, label: Label, if_locked: IfLocked) -> Result<Option<Self>> {
        let path = folder.join(&label.name).with_extension(EXTENSION);
        let lock = || loop {
            let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path)?;
            match if_locked {
                IfLocked::Wait => file.lock()?,
                IfLocked::GiveUp => match file.try_lock() {
                    Err(TryLockError::WouldBlock) => return Ok(None),
                    locked => locked.map_err(io::Error::from)?,
                },
            }
            // The last holder has renamed or removed the file that it had locked.
            if is_at(&file, &path) {
                return hand_to_owner_of_folder(&path).map(|()| Some(file));
            }
        };
        let file = lock().map_err(|error| copy_error(&path, &error))?;
        Ok(file.map(|file| Self { file, path, label, written_bytes: 0, is_filled: false }))
    }

    /// A download that filled the disk half-way could not be repeated, so the room is taken before it starts.
    pub fn reserve_room(&self) -> Result<()> {
        let volume = fstatvfs(&self.file).map_err(|error| self.error(&error.into()))?;
        let spare_bytes = (volume.f_blocks.saturating_mul(volume.f_frsize) / 20).min(SPARE_BYTES_MAX);
        let free_bytes = volume.f_bavail.saturating_mul(volume.f_frsize).saturating_sub(spare_bytes);
        // Some file systems give no figures at all.
        if volume.f_blocks > 0 && free_bytes < self.label.size {
            return Err(Error::transient(format!(
                "{} has no room for a copy of its {} bytes; free some, set runtime.download_dir, or, if the server \
                 gives a file more than once, set keep_downloads = false",
                self.folder().display(),
                self.label.size
            )));
        }
        if self.label.size > BUFFER_BYTES {
            // Where this is not supported, the check above must do.
            let _ = fallocate(&self.file, FallocateFlags::KEEP_SIZE, 0, self.label.total_bytes());
        }
        Ok(())
    }

    /// The last bytes are given only once the file is known not to have changed, so such a draft is sound.
    pub fn is_whole(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() == self.label.total_bytes())
    }

    /// Returns a handle of its own, which holds no lock, and the offset of the first downloaded byte in it.
    pub fn reader(&self) -> Result<(File, u64)> {
        let file = File::open(&self.path).map_err(|error| self.error(&error))?;
        Ok((file, self.label.header.len() as u64))
    }

    /// Downloads the file. `on_progress` is given the number of bytes that can be read so far.
    pub fn fill(&mut self, mut original: OpenFile, on_progress: impl Fn(u64)) -> Result<()> {
        let mut buffer = vec![0; self.label.size.clamp(1, BUFFER_BYTES) as usize];
        let mut written = 0;
        while let count @ 1.. = original.read(&mut buffer).map_err(Error::from_read)? {
            self.append(&buffer[..count])?;
            written += count as u64;
            on_progress(written);
        }
        self.end()
    }

    /// Writes the next downloaded bytes, after the header if they are the first.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let header = if self.written_bytes == 0 { self.label.header.as_bytes() } else { &[] };
        for bytes in [header, bytes] {
            self.file.write_all_at(bytes, self.written_bytes).map_err(|error| self.error(&error))?;
            self.written_bytes += bytes.len() as u64;
        }
        Ok(())
    }

    /// Notes that the download is complete, so that the draft stays.
    pub fn end(&mut self) -> Result<()> {
        // An empty file has no header yet.
        self.append(&[])?;
        self.is_filled = true;
        Ok(())
    }

    /// The server has given the file by now, so nothing would be safer if its reading failed.
    pub fn publish_or_warn(self) {
        if let Err(error) = self.publish() {
            tracing::warn!(%error, "the copy of a download could not be made durable");
        }
    }

    pub fn publish(self) -> Result<()> {
        let publish = || {
            self.file.sync_data()?;
            fs::rename(&self.path, self.folder().join(&self.label.name))?;
            sync_folder(File::open(self.folder())?)
        };
        publish().map_err(|error| self.error(&error))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn error(&self, error: &io::Error) -> Error {
        copy_error(self.folder(), error)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_filled && is_at(&self.file, &self.path) {
            // One that stays is used by the next attempt, or removed as abandoned.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Gives the copy that a whole draft becomes, once its download has published it or, if that has died, once this has.
/// It does not wait for one that is still being downloaded.
pub(super) fn finish(draft: &Path) -> Result<Option<PathBuf>> {
    let copy = draft.with_extension("");
    let (Some(folder), Some(name)) = (copy.parent(), copy.file_name()) else { return Ok(None) };
    let Ok(Some((version, _))) = read_header(draft) else { return Ok(copy.exists().then_some(copy)) };
    let label = Label::new(name.to_string_lossy().into(), &version)?;
    if draft.metadata().is_ok_and(|metadata| metadata.len() != label.total_bytes()) {
        return Ok(None);
    }
    if let Some(draft) = Draft::lock(folder, label, IfLocked::Wait)?.filter(Draft::is_whole) {
        draft.publish()?;
    }
    Ok(Some(copy))
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|ours| path.metadata().is_ok_and(|there| there.ino() == ours.ino()))
}

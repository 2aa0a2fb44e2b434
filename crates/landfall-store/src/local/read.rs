//! Reading one version: through one descriptor, whose size and time are checked at the start and at the end.

use crate::OpenFile;
use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use landfall_core::{Error, FileVersion, Result};
use rustix::fs::OFlags;

use super::{being_written, confirm_root, is_absence, reach, version_of, writers::has_writer};
use crate::{
    Bounds, Opened,
    opened::{Extent, changed_while_read, longer_than_listed},
};

struct Reader {
    /// Others may seek in the file, so the position is kept here.
    file: Arc<File>,
    position: u64,
    version: FileVersion,
    extent: Extent,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted =
            usize::try_from(self.version.size - self.position).map_or(buffer.len(), |left| left.min(buffer.len()));
        let count = if wanted == 0 { Ok(0) } else { self.file.read_at(&mut buffer[..wanted], self.position) };
        let count = count.map_err(|error| file_error(&error))?;
        self.position += count as u64;
        if count == 0 && !buffer.is_empty() {
            let has_more = self.extent == Extent::Whole && matches!(self.file.read_at(&mut [0], self.position), Ok(1));
            let now = self.file.metadata().and_then(|metadata| version_of(String::new(), &metadata));
            if wanted > 0 || !self.extent.accepts(&self.version, &now.map_err(|error| file_error(&error))?) {
                return Err(changed_while_read().into());
            }
            if has_more {
                return Err(longer_than_listed(self.version.size).into());
            }
        }
        Ok(count)
    }
}

pub(crate) fn open(root: &Path, bounds: &Bounds, version: &FileVersion, extent: Extent) -> Result<Opened> {
    let look = || {
        // A pipe that has taken the file's place would otherwise be waited on for ever.
        let Ok(file) = reach(root, &version.path, bounds, OFlags::RDONLY | OFlags::NONBLOCK)? else { return Ok(None) };
        let metadata = file.metadata()?;
        let now = version_of(version.path.clone(), &metadata)?;
        io::Result::Ok(metadata.is_file().then_some((now, metadata, file)))
    };
    match look() {
        Ok(None) => Ok(Opened::Gone),
        Ok(Some((now, ..))) if !extent.accepts(version, &now) => Ok(Opened::Changed(now)),
        Ok(Some((_, metadata, _))) if extent == Extent::Whole && has_writer(&metadata) => Err(being_written()),
        Ok(Some((now, _, file))) => {
            let version = FileVersion { size: version.size, ..now };
            let file = Arc::new(file);
            Ok(Opened::File(OpenFile::local(
                Reader { file: file.clone(), position: extent.offset(), version, extent },
                file,
            )))
        }
        Err(error) if !is_absence(&error) => Err(file_error(&error)),
        Err(_) => confirm_root(root).map(|()| Opened::Gone),
    }
}

// Never the file's fault: a permission can be put right without making a new version, so the file must be retried.
fn file_error(error: &io::Error) -> Error {
    Error::transient(format!("cannot read the file: {error}"))
}

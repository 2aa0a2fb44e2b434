//! A file that is open for reading, wherever it lies.

use std::io::{self, Read};
use std::{fs::File, sync::Arc};

use chrono::TimeDelta;
use landfall_core::{Error, FileVersion};

use crate::remote::Reader;

/// What was found where a version was listed.
pub enum Opened<File = OpenFile> {
    File(File),
    Changed(FileVersion),
    Gone,
}

/// One version of a file. Reading it gives exactly that version's bytes, or fails before it reports their end.
pub struct OpenFile {
    reader: Box<dyn Read + Send + Sync>,
    local: Option<Arc<File>>,
    /// Whether it is an object that has `Content-Encoding: gzip`.
    pub(crate) is_gzip_encoded: bool,
}

impl Opened {
    pub(crate) fn file(reader: impl Read + Send + Sync + 'static) -> Self {
        Self::File(OpenFile::new(reader))
    }
}

impl OpenFile {
    pub(crate) fn new(reader: impl Read + Send + Sync + 'static) -> Self {
        Self { reader: Box::new(reader), local: None, is_gzip_encoded: false }
    }

    pub(crate) fn local(reader: impl Read + Send + Sync + 'static, file: Arc<File>) -> Self {
        Self { local: Some(file), ..Self::new(reader) }
    }

    pub(crate) fn remote(reader: Reader) -> Self {
        Self { is_gzip_encoded: reader.is_gzip_encoded, ..Self::new(reader) }
    }

    /// A local file can be read in any order. What was read is of this version if reading `self` to its end succeeds
    /// afterwards.
    pub fn local_file(&self) -> Option<Arc<File>> {
        self.local.clone()
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

/// What a read requires of the file that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The file must be the version that was listed.
    Whole,
    /// The file must be at least as long as that version. It is read from this offset to that length.
    From(u64),
}

impl Extent {
    pub fn accepts(self, version: &FileVersion, now: &FileVersion) -> bool {
        match self {
            Self::Whole => is_same(version, now),
            Self::From(_) => now.size >= version.size,
        }
    }

    pub fn offset(self) -> u64 {
        match self {
            Self::Whole => 0,
            Self::From(offset) => offset,
        }
    }
}

/// Whether two sightings are of one version, under whatever paths.
pub(crate) fn is_same(a: &FileVersion, b: &FileVersion) -> bool {
    // A store may round an object's time one way in a listing and another in a header.
    let leeway = TimeDelta::seconds(a.etag.is_some().into());
    a.size == b.size && a.etag == b.etag && (a.modified - b.modified).abs() <= leeway
}

pub(crate) fn changed_while_read() -> Error {
    Error::transient("the file changed while it was being read")
}

pub(crate) fn longer_than_listed(size: u64) -> Error {
    Error::transient(format!("the file has more than the {size} bytes that are listed"))
        .hint("turn off whatever converts it on its way, or have it sent again")
}

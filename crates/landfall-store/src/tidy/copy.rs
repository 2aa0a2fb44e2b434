//! Copying a version to another place. The copy is confirmed before it counts, and it appears whole or not at all unless
//! the place refuses renames.

use std::{io::Read, sync::Arc};

use landfall_core::{Error, ErrorClass, FileVersion, Result, blocking, fault};
use object_store::{
    Attribute, Attributes, Error as StoreError, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload,
};

use super::{Destination, Moved, Tidied, working_path};
use crate::{
    OpenFile, Opened, Place,
    file_server::InPlace,
    local,
    opened::{Extent, changed_while_read, is_same},
    place::Root,
    remote::{Kind, Remote},
};

const PART_BYTES_MIN: u64 = 8 << 20;
/// S3 and GCS allow 10,000 parts in an upload.
const PARTS_MAX: u64 = 9000;
/// S3 copies at most this much in one request.
const S3_COPY_BYTES_MAX: u64 = 5_000_000_000;

/// Gives `Done` once the bytes of `version` are at the destination.
pub(super) async fn deliver(from: &Place, version: &FileVersion, to: Destination<'_>) -> Result<Tidied> {
    let there = match to.place.find(to.path).await? {
        None if copy(from, version, to).await? => {
            fault::reached("tidy-copied")?;
            return match to.place.find(to.path).await? {
                Some(copy) if copy.size == version.size => Ok(Tidied::Done),
                _ => Err(Error::transient(format!("the copy at {}{} is not whole", to.place.url(), to.path))),
            };
        }
        None => to.place.find(to.path).await?,
        there => there,
    };
    // What took the name may be a folder.
    let Some(there) = there else { return Ok(Tidied::Occupied) };
    if is_itself(from, version, to, &there)? {
        return Err(Error::setup(format!("{}{} would be moved onto itself; name another folder", from.url(), to.path)));
    }
    Ok(if have_same_bytes((from, version), (to.place, &there)).await? { Tidied::Done } else { Tidied::Occupied })
}

/// One object can have several addresses. Taken for its own copy, it would be deleted.
fn is_itself(from: &Place, version: &FileVersion, to: Destination<'_>, there: &FileVersion) -> Result<bool> {
    let (Root::Remote(a), Root::Remote(b)) = (&from.root, &to.place.root) else { return Ok(false) };
    Ok(a.container() == b.container() && a.location(&version.path)? == b.location(to.path)? && is_same(version, there))
}

pub(super) async fn have_same_bytes(a: (&Place, &FileVersion), b: (&Place, &FileVersion)) -> Result<bool> {
    if a.1.size != b.1.size {
        return Ok(false);
    }
    let mut a = Parts::open(a.0, a.1).await?;
    let mut b = Parts::open(b.0, b.1).await?;
    loop {
        match futures::try_join!(a.next(), b.next())? {
            (None, None) => return Ok(true),
            (a, b) if a != b => return Ok(false),
            _ => {}
        }
    }
}

/// Returns false if the name was taken meanwhile.
async fn copy(from: &Place, version: &FileVersion, to: Destination<'_>) -> Result<bool> {
    if let Root::Remote(remote) = &to.place.root
        && remote.server.bucket.is_some()
    {
        return copy_to_bucket(from, version, remote, to.path).await;
    }
    let draft = working_path(to.path, version, "part");
    let moved = async {
        write_draft(Parts::open(from, version).await?, version, to.place, &draft).await?;
        to.place.move_new(&draft, to.place, to.path).await
    };
    let moved = moved.await;
    if moved != Ok(Moved::Done) {
        // If this fails too, the next attempt replaces the draft.
        let _ = to.place.delete(&draft).await;
    }
    match moved {
        // The rename may be what was refused. Any other obstacle is met again.
        Err(error) if error.class == ErrorClass::Setup && to.place.hides_files() => {
            write_in_place(Parts::open(from, version).await?, version, to).await
        }
        moved => Ok(moved? == Moved::Done),
    }
}

async fn write_draft(parts: Parts, version: &FileVersion, place: &Place, path: &str) -> Result<()> {
    match &place.root {
        Root::Local(root) => {
            local::delete(root, path).await?;
            fill(local::Draft::create(root, path).await?, parts, version).await
        }
        Root::Remote(remote) => upload(parts, remote, path, PutMultipartOptions::default(), false).await.map(drop),
    }
}

/// Writes the copy under its final name. Returns false if that is taken.
async fn write_in_place(parts: Parts, version: &FileVersion, to: Destination<'_>) -> Result<bool> {
    if to.place.find(to.path).await?.is_some() {
        return Ok(false);
    }
    match &to.place.root {
        Root::Local(root) => {
            let filled = fill(local::Draft::create(root, to.path).await?, parts, version).await;
            if filled.is_err() {
                // The first failure is the one to report.
                let _ = local::delete(root, to.path).await;
            }
            filled.map(|()| true)
        }
        Root::Remote(remote) if remote.is_link(to.path).await? => Ok(false),
        Root::Remote(remote) => {
            let mut options = PutMultipartOptions::default();
            options.extensions.insert(InPlace);
            upload(parts, remote, to.path, options, false).await
        }
    }
}

async fn fill(draft: local::Draft, mut parts: Parts, version: &FileVersion) -> Result<()> {
    while let Some(part) = parts.next().await? {
        draft.write(part).await?;
    }
    draft.finish(version.modified.into()).await
}

async fn copy_to_bucket(from: &Place, version: &FileVersion, to: &Remote, path: &str) -> Result<bool> {
    let store = to.store();
    let location = to.location(path)?;
    let written = if version.size < PART_BYTES_MIN {
        let mut parts = Parts::open(from, version).await?;
        let bytes = PutPayload::from(parts.next().await?.unwrap_or_default());
        let put =
            |mode| store.put_opts(&location, bytes.clone(), PutOptions { mode, ..parts.attributes.clone().into() });
        match put(PutMode::Create).await {
            // The connection has `conditional_put = "disabled"`.
            Err(StoreError::NotImplemented { .. }) => put(PutMode::Overwrite).await.map(drop),
            put => put.map(drop),
        }
    } else if to.kind() == Kind::S3 && Arc::ptr_eq(from.store(), store) && version.size <= S3_COPY_BYTES_MAX {
        // Not on Azure, which may answer before it has copied. The caller checks that the source is unchanged.
        store.copy(&from.location(&version.path)?, &location).await
    } else {
        let parts = Parts::open(from, version).await?;
        let options = parts.attributes.clone().into();
        return upload(parts, to, path, options, true).await;
    };
    match written {
        Ok(()) => Ok(true),
        Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => Ok(false),
        Err(error) => Err(to.explain(&error)),
    }
}

/// An upload in parts cannot be made create-only, so `must_be_new` looks just before the last step.
async fn upload(
    mut parts: Parts,
    to: &Remote,
    path: &str,
    options: PutMultipartOptions,
    must_be_new: bool,
) -> Result<bool> {
    let explain = |error| to.explain(&error);
    let mut upload = to.store().put_multipart_opts(&to.location(path)?, options).await.map_err(explain)?;
    let completed = async {
        let mut next = parts.next().await?;
        while let Some(part) = next {
            let sending = upload.put_part(part.into());
            (_, next) = futures::try_join!(async { sending.await.map_err(explain) }, parts.next())?;
        }
        if must_be_new && to.find(path).await?.is_some() {
            return Ok(false);
        }
        upload.complete().await.map(|_| true).map_err(explain)
    };
    let completed = completed.await;
    if completed != Ok(true) {
        // The first failure is the one to report, and unfinished parts are invisible.
        let _ = upload.abort().await;
    }
    completed
}

/// A version's bytes, in parts of one size but for the last.
struct Parts {
    /// The file is lent to another thread for each read.
    file: Option<OpenFile>,
    part_bytes: u64,
    /// A copy in a bucket gets these, so that its readers take its bytes as they took the original's.
    attributes: Attributes,
}

impl Parts {
    async fn open(place: &Place, version: &FileVersion) -> Result<Self> {
        let part_bytes = version.size.div_ceil(PARTS_MAX).max(PART_BYTES_MIN);
        // Several files are copied at once, and each holds its parts already.
        let place = place.clone().with_read_ahead(0);
        let version = version.clone();
        let open = move || place.open_copy(&version)?.map_or_else(|| place.open_original(&version, Extent::Whole), Ok);
        match blocking(open).await? {
            Opened::File(file) => {
                let attributes =
                    file.is_gzip_encoded.then_some((Attribute::ContentEncoding, "gzip")).into_iter().collect();
                Ok(Self { file: Some(file), part_bytes, attributes })
            }
            Opened::Changed(_) | Opened::Gone => Err(changed_while_read()),
        }
    }

    /// A short part has been read to the file's end, and so has passed the check of its version.
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = self.file.take() else { return Ok(None) };
        let limit = self.part_bytes;
        let (file, part) = blocking(move || {
            let mut part = Vec::new();
            file.by_ref().take(limit).read_to_end(&mut part).map_err(Error::from_read)?;
            Ok((file, part))
        })
        .await?;
        self.file = Some(file);
        Ok(Some(part).filter(|part| !part.is_empty()))
    }
}

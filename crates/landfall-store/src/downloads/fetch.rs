//! Downloading a small file into memory and into its copy, with no thread held while the server is waited for.

use std::io::Read;

use bytes::Bytes;
use landfall_core::{Error, FileVersion, Result, blocking};

use super::{Kept, draft::IfLocked};
use crate::{Opened, Place};

impl Place {
    /// Gives nothing if the version is not there, or if another reader is downloading it.
    pub(crate) async fn fetch_keeping(&self, version: &FileVersion) -> Result<Option<Bytes>> {
        let mut bytes = Vec::with_capacity(version.size as usize);
        let place = self.clone();
        let wanted = version.clone();
        let mut draft = match blocking(move || place.copy_or_draft(&wanted, IfLocked::GiveUp)).await? {
            Some(Kept::Draft(draft)) => draft,
            Some(Kept::Copy(Opened::File(mut copy))) => {
                let read = move || copy.read_to_end(&mut bytes).map(|_| Some(bytes.into())).map_err(Error::from_read);
                return blocking(read).await;
            }
            _ => return Ok(None),
        };
        let Some(mut reader) = self.download(version).await? else { return Ok(None) };
        // Each chunk is written as it comes, since the server may delete the file as soon as it has sent the last.
        while let Some(chunk) = reader.next_chunk().await? {
            bytes.extend_from_slice(&chunk);
            draft = blocking(move || draft.append(&chunk).map(|()| draft)).await?;
        }
        blocking(move || {
            draft.end()?;
            draft.publish_or_warn();
            Ok(Some(bytes.into()))
        })
        .await
    }
}

//! Takes compression, encryption and archives off a file. Wrappers are known by their first bytes.
//!
//! Each wrapper is a reader over the one around it, and makes its last checks (a checksum, a signature) when it is read
//! to its end. Every format reads its input to the end before it succeeds, so no file lands that fails one of them.

mod again;
mod archives;
mod budget;
mod channel;
mod compression;
mod digest;
mod layer;
mod names;
mod openpgp;
mod package;
mod tar_archive;
#[cfg(test)]
mod tests;
mod zip_archive;

use std::{fs::File, io::Read, sync::Arc};

use landfall_core::{
    Error, Patterns, Result, Secret,
    options::{AtKey, ConfigResult, SecretText, TextList, UnderKey},
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::{again::SecondPass, archives::Archives};
use self::{
    budget::Budget,
    channel::MemberReceiver,
    names::Choice,
    openpgp::{Framing, Keyring, KeyringSettings},
};
pub use self::{
    digest::UnwrappedDigest,
    names::{own_extension, stem, without_wrappers},
};
use crate::{
    content::Content,
    input::{Context, Input},
    text::LineObservers,
};

/// A source's `decrypt` table.
#[derive(Default, Deserialize, JsonSchema)]
pub struct DecryptSettings {
    password: Option<SecretText>,
    #[serde(rename = "..keyring")]
    #[schemars(flatten)]
    keyring: KeyringSettings,
}

/// A source's `decrypt` table, and its choice of archive members.
#[derive(Debug)]
pub(crate) struct Wrappers {
    choice: Choice,
    password: Option<Secret>,
    pub(crate) keyring: Keyring,
}

impl Wrappers {
    pub(crate) fn resolve(members: TextList, decrypt: DecryptSettings, excluded: Patterns) -> ConfigResult<Self> {
        Ok(Self {
            choice: Choice::new(members.0, excluded).at("format.members")?,
            password: decrypt.password.map(|SecretText(password)| password),
            keyring: Keyring::resolve(decrypt.keyring).under("decrypt")?,
        })
    }
}

/// The state of unwrapping one stream: which wrappers are around it, and what they have used of the file's limits.
#[derive(Clone)]
pub(crate) struct Unwrapper {
    wrappers: Arc<Wrappers>,
    context: Arc<Context>,
    budget: Arc<Budget>,
    pub(crate) digest: Option<Arc<UnwrappedDigest>>,
    /// The stream is this local file, until a wrapper has come off.
    pub(crate) stored: Option<Arc<File>>,
    block_bytes: usize,
    depth: usize,
    /// A wrapper around the stream will fail unless it has a signature by one of `signed_by`.
    is_signed: bool,
    /// The stream is the archive member with this path, or is inside it.
    member: Option<String>,
    /// `format.members` matches that member or one around it.
    is_chosen: bool,
}

/// What is under a stream's compression and encryption.
pub(crate) enum Unwrapped {
    File(Input),
    Archive(MemberReceiver),
}

/// A wrapper that is taken off as it is read.
enum Streamed {
    Compression(compression::Method),
    OpenPgp(Framing),
}

impl Unwrapper {
    /// Begins at the outside of a file of `size` bytes.
    pub(crate) fn new(wrappers: &Arc<Wrappers>, context: &Arc<Context>, size: u64, block_bytes: usize) -> Self {
        Self {
            wrappers: Arc::clone(wrappers),
            context: Arc::clone(context),
            budget: Arc::new(Budget::new(size, context.limits)),
            digest: None,
            stored: None,
            block_bytes,
            depth: 0,
            is_signed: false,
            member: None,
            is_chosen: false,
        }
    }

    /// Begins at the outside of the same file once more, with all of its limits left.
    fn anew(&self) -> Self {
        Self::new(&self.wrappers, &self.context, self.budget.file_bytes, self.block_bytes)
    }

    /// Takes wrappers off `input`, which has `size` bytes, down to a file or an archive.
    pub(crate) fn unwrap(mut self, name: &str, size: u64, input: Box<dyn Read + Send>) -> Result<Unwrapped> {
        let mut content = Content::new(input)?;
        let outer_depth = self.depth;
        while let Some(wrapper) = recognise(name, content.head()) {
            self.descend()?;
            content = match wrapper {
                Streamed::Compression(method) => method.decompress(content, size, &self.budget)?,
                Streamed::OpenPgp(framing) => openpgp::open(framing, content, &mut self)?,
            };
        }
        let mut extension = names::inner_extension(name);
        if tar_archive::recognise(name, content.head()) {
            self.descend()?;
            return MemberReceiver::start(self, |sender| tar_archive::walk(content, sender)).map(Unwrapped::Archive);
        }
        if zip_archive::recognise(content.head()) {
            let mut spool = content.into_spool(&self.context.spool_dir)?;
            let Some(workbook) = zip_archive::examine(&mut spool, &self.budget)? else {
                self.descend()?;
                return MemberReceiver::start(self, |sender| zip_archive::walk(spool, sender)).map(Unwrapped::Archive);
            };
            content = Content::of_spool(spool)?;
            extension = workbook.to_owned();
        }
        self.require_signature()?;
        if let Some(digest) = self.digest.as_ref()
            && self.depth > 0
        {
            content = digest.watch(content, self.member.as_deref())?;
        }
        let binary_extension = names::binary_extension(name, self.depth > outer_depth);
        Ok(Unwrapped::File(Input {
            extension,
            binary_extension,
            size,
            content,
            block_bytes: self.block_bytes,
            context: self.context,
            memory: Arc::default(),
            again: None,
            stored: self.stored,
            observers: LineObservers::default(),
        }))
    }

    fn descend(&mut self) -> Result<()> {
        if self.depth == self.context.limits.archive_depth {
            return Err(Error::file(format!(
                "there are more than {} wrappers around one another; if that is intended, raise limits.archive_depth",
                self.depth
            )));
        }
        self.depth += 1;
        self.stored = None;
        Ok(())
    }

    fn lacks_signature(&self) -> bool {
        self.wrappers.keyring.has_signers() && !self.is_signed
    }

    fn require_signature(&self) -> Result<()> {
        if self.lacks_signature() {
            return Err(Error::file("it is not signed, and decrypt.signed_by is set; have it signed and sent again"));
        }
        Ok(())
    }
}

fn recognise(name: &str, head: &[u8]) -> Option<Streamed> {
    let compression = compression::recognise(head).map(Streamed::Compression);
    compression.or_else(|| Framing::recognise(name, head).map(Streamed::OpenPgp))
}

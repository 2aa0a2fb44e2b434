//! Reading the start of a file on one thread, for the commands that only look.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use landfall_core::{FileVersion, RawBatch, Reject, Result};
use landfall_format::{Part, Piece};
use landfall_shape::Profile;

use crate::{
    Source,
    load::blank_profile,
    reading::{BLOCK_BYTES, Ending, Reading, SourceFile},
};

/// How much of a source to look at.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub(crate) files: usize,
    /// Of each file, to read.
    bytes: usize,
    /// Of each file.
    parts: usize,
    /// Of each part, to show; and as many rejects.
    pub(crate) rows: usize,
}

impl Extent {
    pub const GLANCE: Self = Self { files: 5, bytes: 64 << 20, parts: 20, rows: 20 };
    pub const ALL: Self = Self { files: usize::MAX, bytes: usize::MAX, parts: usize::MAX, rows: usize::MAX };
    /// Little enough to follow somebody who types.
    pub(crate) const TRIAL: Self = Self { files: 1, bytes: 4 << 20, parts: 10, rows: 20 };
    pub(crate) const SURVEY: Self = Self { parts: 100, ..Self::GLANCE };
}

/// Tells one part of a file from another.
pub(crate) type PartKey = (Option<String>, Option<String>);

pub(crate) struct Glanced {
    pub part: Arc<Part>,
    pub profile: Profile,
    /// Of those that the format makes.
    pub first_reject: Option<Reject>,
}

/// It blocks.
pub(crate) fn glance(
    source: &Arc<Source>,
    version: &FileVersion,
    extent: Extent,
) -> Result<IndexMap<PartKey, Glanced>> {
    let mut parts = IndexMap::new();
    visit(source, version, extent, &mut |key, part, batch| {
        let blank = || Glanced { part: part.clone(), profile: blank_profile(part), first_reject: None };
        let glanced = parts.entry(key).or_insert_with(blank);
        if let Some(batch) = batch {
            let recipe = &source.treatments.for_part(part).recipe;
            recipe.observe(&mut glanced.profile, batch);
            let first_reject = || batch.rejects.first().map(|reject| recipe.masked_reject(reject));
            glanced.first_reject = glanced.first_reject.take().or_else(first_reject);
        }
        Ok(())
    })?;
    Ok(parts)
}

/// Is given each piece's part with no batch, and then with each of its batches.
pub(crate) type Visitor<'a> = dyn FnMut(PartKey, &Arc<Part>, Option<&RawBatch<'_>>) -> Result<()> + 'a;

/// Returns the file's ending, if it came that far. It blocks.
pub(crate) fn visit(
    source: &Arc<Source>,
    version: &FileVersion,
    extent: Extent,
    take: &mut Visitor<'_>,
) -> Result<Option<Ending>> {
    let (mut reading, mut bytes, mut keys) =
        (Reading::start(&SourceFile::new(source, version.clone()), &Arc::default(), BLOCK_BYTES)?, 0, IndexSet::new());
    while let Some(Piece { part, block }) = reading.next_piece()? {
        let key = (part.member.clone(), part.name.clone());
        keys.insert(key.clone());
        if bytes >= extent.bytes || keys.len() > extent.parts {
            return Ok(None);
        }
        bytes += block.bytes();
        take(key.clone(), &part, None)?;
        block.decode(&mut |batch| take(key.clone(), &part, Some(batch)))?;
    }
    Ok(Some(reading.ending()))
}

//! Reading the start of a file on one thread, for the commands that only look.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use landfall_core::{FileLayout, FileVersion, RawBatch, Reject, Result};
use landfall_format::{Memory, Part, Piece};
use landfall_shape::Profile;

use crate::{
    config::Source,
    load::{Ending, Reading, SourceFile},
    support::{BLOCK_BYTES, blank_profile},
};

/// How much of a source to look at.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub(crate) files: usize,
    /// So many bytes of each file are read.
    bytes: usize,
    /// So many parts of each file are looked at.
    parts: usize,
    /// So many rows of each part are shown, and as many rejects.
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
    /// The first of the rejects that the format makes.
    pub first_reject: Option<Reject>,
}

/// The start of one file.
pub(crate) struct Glance {
    pub file: SourceFile,
    pub parts: IndexMap<PartKey, Glanced>,
    pub layouts: Vec<FileLayout>,
}

/// Looks at each file as a load would, by what the others have shown. It blocks.
pub(crate) fn glance_at_all(source: &Arc<Source>, versions: Vec<FileVersion>, extent: Extent) -> Vec<Result<Glance>> {
    let mut memory = Arc::new(Memory::default());
    let mut glances = Vec::new();
    let with = |version: &FileVersion, memory: &Arc<Memory>| {
        glance(SourceFile { memory: memory.clone(), ..SourceFile::new(source, version.clone()) }, extent)
    };
    let mut last_news = 0;
    for (index, version) in versions.iter().enumerate() {
        let glance = with(version, &memory);
        for layout in glance.iter().flat_map(|glance| &glance.layouts) {
            if Arc::make_mut(&mut memory).learn(layout) {
                last_news = index;
            }
        }
        glances.push(glance);
    }
    for (glance, version) in glances.iter_mut().zip(&versions).take(last_news) {
        let is_known =
            |layouts: &[FileLayout]| !layouts.is_empty() && layouts.iter().all(|it| memory.layouts.contains(it));
        if !glance.as_ref().is_ok_and(|glance| is_known(&glance.layouts)) {
            *glance = with(version, &memory);
        }
    }
    glances
}

fn glance(file: SourceFile, extent: Extent) -> Result<Glance> {
    let source = &file.source;
    let mut parts = IndexMap::new();
    let (ending, _) = visit(&file, extent, &mut |key, part, batch| {
        let blank = || Glanced { part: part.clone(), profile: blank_profile(part), first_reject: None };
        let glanced = parts.entry(key).or_insert_with(blank);
        if let Some(batch) = batch {
            let recipe = &source.table_configs.for_part(part).recipe;
            recipe.observe(&mut glanced.profile, batch);
            let first_reject = || batch.rejects.first().map(|reject| recipe.masked_reject(reject));
            glanced.first_reject = glanced.first_reject.take().or_else(first_reject);
        }
        Ok(())
    })?;
    Ok(Glance { file, parts, layouts: ending.layouts })
}

/// Is given each piece's part with no batch, and then with each of its batches.
pub(crate) type Visitor<'a> = dyn FnMut(PartKey, &Arc<Part>, Option<&RawBatch<'_>>) -> Result<()> + 'a;

/// Returns what is known of the file by then, and whether that is all of it. It blocks.
pub(crate) fn visit(file: &SourceFile, extent: Extent, take: &mut Visitor<'_>) -> Result<(Ending, bool)> {
    let mut reading = Reading::start(file, &Arc::default(), BLOCK_BYTES)?;
    let mut bytes = 0;
    let mut keys = IndexSet::new();
    while let Some(Piece { part, block }) = reading.next_piece()? {
        let key = (part.member.clone(), part.name.clone());
        keys.insert(key.clone());
        if bytes >= extent.bytes || keys.len() > extent.parts {
            return Ok((reading.ending(), false));
        }
        bytes += block.bytes();
        take(key.clone(), &part, None)?;
        block.decode(&mut |batch| take(key.clone(), &part, Some(batch)))?;
    }
    Ok((reading.ending(), true))
}

//! A claimed file, made ready to be gone through as often as its load needs.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use landfall_core::{RawBatch, Result};
use landfall_format::{Block, Piece};

use super::{
    admission::Terms,
    profiles::{Heading, Profiled, blank_profile},
};
use crate::{
    control::Statement,
    reading::{BLOCK_BYTES, Ending, Meter, Reading, SourceFile},
    workers::contain_panic,
};

pub(super) struct Input {
    pub file: SourceFile,
    pub terms: Terms,
    /// What its control files say.
    pub stated: Vec<Statement>,
    /// All of a small file. A large one is read again for each pass.
    pub held: Option<Vec<Piece>>,
    /// The reading that a large file's sample came from, with the pieces so far. The first pass goes on with it, since
    /// a workbook or a ZIP has had most of its work done by the time that it gives a piece.
    pub begun: Mutex<Option<(Vec<Piece>, Reading)>>,
    /// On average, over what was read of it at first.
    pub bytes_per_line: usize,
    pub meter: Arc<Meter>,
    pub ending: OnceLock<Ending>,
}

impl Input {
    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Hands pieces of no more than about `lines_max` lines to `take`, for as long as that returns true. It blocks.
    pub fn read(&self, lines_max: usize, mut take: impl FnMut(Piece) -> bool) -> Result<()> {
        let is_short = |piece: &Piece| piece.block.lines() <= 2 * lines_max as u64;
        if let Some(pieces) = self.held.as_ref().filter(|pieces| pieces.iter().all(is_short)) {
            pieces.iter().cloned().all(take);
            return Ok(());
        }
        let block_bytes = lines_max.saturating_mul(self.bytes_per_line).clamp(1, BLOCK_BYTES);
        let begun = self.begun.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (mut ahead, mut reading) = match begun.filter(|(pieces, _)| pieces.iter().all(is_short)) {
            Some((pieces, reading)) => (pieces.into_iter(), reading),
            None => (Vec::new().into_iter(), Reading::start(&self.file, &self.meter, block_bytes)?),
        };
        while let Some(piece) = ahead.next().map_or_else(|| reading.next_piece(), |piece| Ok(Some(piece)))? {
            if !take(piece) {
                return Ok(());
            }
        }
        self.ending.get_or_init(|| reading.ending());
        Ok(())
    }

    /// Visits each batch of a block twice over: whole, and without the records that have landed before.
    pub fn decode(
        &self,
        block: &dyn Block,
        mut visit: impl FnMut(&RawBatch<'_>, &RawBatch<'_>) -> Result<()>,
    ) -> Result<()> {
        block.decode(&mut |batch| visit(batch, &batch.starting_at(self.terms.first_row)))
    }

    pub fn profile(&self, piece: &Piece) -> Result<Profiled> {
        let (source, mut profile) = (&self.file.source, blank_profile(&piece.part));
        let recipe = &source.treatments.for_part(&piece.part).recipe;
        contain_panic(|| {
            self.decode(&*piece.block, |whole, new| {
                // A control total is over all the records, which its condition must be able to type.
                recipe.observe(&mut profile, if source.controls.have_conditions() { whole } else { new });
                Ok(())
            })
        })??;
        Ok((Heading::of(&self.file, &piece.part), piece.part.clone(), profile))
    }
}

/// Each member of an archive brings a part of its own, which can outweigh its text.
pub(super) fn weight_bytes(piece: &Piece) -> usize {
    const MEMBER_BYTES: usize = 2 << 10;
    piece.block.bytes() + piece.part.member.as_ref().map_or(0, |_| MEMBER_BYTES)
}

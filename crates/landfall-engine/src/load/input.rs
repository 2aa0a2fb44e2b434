//! A claimed file, made ready to be gone through as often as its load needs.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use landfall_core::{RawBatch, Result};
use landfall_format::{Block, Piece};
use landfall_ledger::Verdict;

use super::{
    admission::{Admission, Candidate, Terms},
    profiles::{Heading, Profiled, Profiles, blank_profile},
};
use crate::{
    Progress,
    control::Statement,
    reading::{BLOCK_BYTES, Ending, Meter, Reading, SourceFile},
    workers::contain_panic,
};

/// How much of a large file its first plan is made from.
const SAMPLE_BYTES: usize = 1 << 20;
/// Few real files expand this many times.
const EXPANSION_SUSPECT: u64 = 100;

pub(super) struct Input {
    pub file: SourceFile,
    pub terms: Terms,
    /// What its control files say.
    pub stated: Vec<Statement>,
    /// All of a small file. A large one is read again for each pass.
    held: Option<Vec<Piece>>,
    /// The reading that a large file's sample came from, with the pieces so far. The first pass goes on with it, since
    /// a workbook or a ZIP has had most of its work done by the time that it gives a piece.
    begun: Mutex<Option<(Vec<Piece>, Reading)>>,
    /// On average, over what was read of it at first.
    bytes_per_line: usize,
    meter: Arc<Meter>,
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

pub(super) enum Examined {
    /// With the profiles of its sample, unless it is held.
    ToLoad(Arc<Input>, Profiles),
    Skipped(Verdict),
    /// The files before it have filled the load.
    NoRoom,
}

/// Opens each file, and holds its blocks if they fit in `room_bytes` along with those before it. It blocks.
pub(super) fn examine(
    decided: Vec<(Candidate, Result<Admission>)>,
    room_bytes: usize,
    progress: &Arc<Progress>,
) -> Vec<(Candidate, Result<Examined>)> {
    let mut room = Room { bytes: room_bytes, is_empty: true, is_full: false };
    let examined = decided.into_iter().map(|(candidate, admission)| {
        let examined = admission.and_then(|admission| match admission {
            Admission::Skipped(verdict) => Ok(Examined::Skipped(verdict)),
            Admission::Admitted(_) if room.is_full => Ok(Examined::NoRoom),
            Admission::Admitted(terms) => {
                contain_panic(|| examine_one(candidate.file.clone(), terms, &mut room, progress)).flatten()
            }
        });
        (candidate, examined)
    });
    examined.collect()
}

struct Room {
    bytes: usize,
    is_empty: bool,
    is_full: bool,
}

fn examine_one(file: SourceFile, terms: Terms, room: &mut Room, progress: &Arc<Progress>) -> Result<Examined> {
    let (stated, meter) = (file.source.controls.read_sidecars(&file)?, Arc::new(Meter::new(progress)));
    let mut reading = Reading::start(&file, &meter, BLOCK_BYTES)?;
    let (held, begun, ending) = Default::default();
    let mut input = Input { file, terms, stated, held, begun, bytes_per_line: 1, meter, ending };

    // Only reading tells how large a compressed file is.
    let limit = if input.file.version.size > room.bytes as u64 { room.bytes.min(SAMPLE_BYTES) } else { room.bytes };
    let (mut pieces, mut bytes, mut lines) = (Vec::new(), 0, 0);
    while bytes <= limit {
        let Some(piece) = reading.next_piece()? else {
            (input.held, input.ending) = (Some(pieces), reading.ending().into());
            (room.bytes, room.is_empty) = (room.bytes - bytes, false);
            return Ok(Examined::ToLoad(Arc::new(input), Profiles::default()));
        };
        (bytes, lines) = (bytes + weight_bytes(&piece), lines + piece.block.lines() as usize);
        input.bytes_per_line = bytes.div_ceil(lines.max(1));
        pieces.push(piece);
    }
    room.is_full = true;
    if !room.is_empty {
        return Ok(Examined::NoRoom);
    }
    // Reading alone finds a file that is past a limit far sooner than loading it would.
    let is_suspect = bytes as u64 / EXPANSION_SUSPECT > input.meter.read_bytes();
    while is_suspect && reading.next_piece()?.is_some() {}
    let (mut profiles, mut sampled) = (Profiles::default(), 0);
    for piece in &pieces {
        profiles.add(input.profile(piece)?)?;
        sampled += weight_bytes(piece);
        if sampled >= SAMPLE_BYTES {
            break;
        }
    }
    input.begun = Mutex::new((!is_suspect).then_some((pieces, reading)));
    Ok(Examined::ToLoad(Arc::new(input), profiles))
}

/// Each member of an archive brings a part of its own, which can outweigh its text.
pub(super) fn weight_bytes(piece: &Piece) -> usize {
    const MEMBER_BYTES: usize = 2 << 10;
    piece.block.bytes() + piece.part.member.as_ref().map_or(0, |_| MEMBER_BYTES)
}

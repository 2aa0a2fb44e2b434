//! The first look at a load's files: small ones are read whole and held, and a large one is sampled.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::future::try_join_all;
use landfall_core::Result;

use super::{
    admission::{Admission, Candidate, LoadMode},
    input::{Input, Portion, Portions},
    profiles::Profiles,
    read_ahead::{ReadAhead, Sidecars},
    reading::SourceFile,
    siblings::Sibling,
};
use crate::{
    observe::{Meter, Progress},
    support::{BLOCK_BYTES, blocking, contain_panic},
};

/// How much of a large file its first plan is made from.
const SAMPLE_BYTES: usize = 1 << 20;
/// Few real files expand this many times.
const EXPANSION_SUSPECT: u64 = 100;

/// A file that is admitted comes with the profiles of its sample, unless it is held.
pub(super) type Examined = Admission<(Arc<Input>, Profiles)>;

type Decided = (Candidate, Result<Admission>);

/// Opens each file, and holds its blocks if they fit in `room_bytes` along with those before it.
pub(super) async fn examine(
    mut decided: Vec<Decided>,
    room_bytes: usize,
    threads: usize,
    progress: &Arc<Progress>,
) -> Result<Vec<Sibling>> {
    let early = examine_side_by_side(&mut decided, room_bytes, threads, progress).await?;
    let progress = progress.clone();
    let unopened =
        decided.iter().zip(&early).filter(|((_, admission), opened)| is_admitted(admission) && opened.is_none());
    let mut ahead = ReadAhead::new(unopened.map(|((candidate, _), _)| &candidate.file), Sidecars::Read, room_bytes);

    let mut room = Room { bytes: room_bytes, is_empty: true, is_full: false };
    let in_turn = move |((candidate, admission), opened): (Decided, Option<Result<Examined>>)| {
        let mode = if let Ok(Admission::Admitted(mode)) = &admission { Some(mode.clone()) } else { None };
        let examined = admission.and_then(|admission| match (admission, opened) {
            (Admission::Skipped(verdict), _) => Ok(Examined::Skipped(verdict)),
            (Admission::Same(same), _) => Ok(Examined::Same(same)),
            (Admission::Deferred, _) => Ok(Examined::Deferred),
            (_, Some(Ok(opened))) => Ok(room.admit(opened)),
            _ if room.is_full => Ok(Examined::Deferred),
            (_, Some(Err(error))) => Err(error),
            (Admission::Admitted(mode), None) => {
                ahead.advance().read(&candidate.file, |file| examine_one(file, &mode, &mut room, &progress))
            }
        });
        Sibling { candidate, mode, examined }
    };
    blocking(move || decided.into_iter().zip(early).map(in_turn).collect()).await
}

fn is_admitted(admission: &Result<Admission>) -> bool {
    matches!(admission, Ok(Admission::Admitted(_)))
}

/// Takes a file as the load before this one has opened it, unless some of its records must be counted off.
fn as_opened((candidate, admission): &mut Decided, progress: &Arc<Progress>) -> Option<Examined> {
    let opened = Arc::into_inner(candidate.opened.take()?)?;
    let Ok(Admission::Admitted(mode)) = admission else { return None };
    if !mode.offsets.is_empty() {
        return None;
    }
    let meter = Arc::new(Meter::new(progress));
    meter.advance(opened.meter.read_bytes());
    let input = Input { file: candidate.file.clone(), mode: mode.clone(), meter, ..opened };
    Some(Examined::Admitted((Arc::new(input), Profiles::default())))
}

/// Opens small files side by side, each within a share of the room. Once one has outgrown it, the others wait for their
/// turn, since many of them may then be left for a later load. The result has an entry for each of `decided`.
async fn examine_side_by_side(
    decided: &mut [Decided],
    room_bytes: usize,
    threads: usize,
    progress: &Arc<Progress>,
) -> Result<Vec<Option<Result<Examined>>>> {
    let mut early: Vec<_> = decided.iter_mut().map(|decided| as_opened(decided, progress).map(Ok)).collect();
    if decided.len() < 2 {
        return Ok(early);
    }
    let stored_bytes: u64 = decided.iter().map(|(candidate, _)| candidate.file.version.size).sum();
    let spare_bytes = room_bytes.saturating_sub(stored_bytes as usize) / decided.len();
    let small = decided.iter().enumerate().filter_map(|(index, (candidate, admission))| match admission {
        Ok(Admission::Admitted(mode))
            if early[index].is_none() && candidate.file.version.size <= BLOCK_BYTES as u64 =>
        {
            Some((index, candidate.file.clone(), mode.clone()))
        }
        _ => None,
    });
    let small: Vec<_> = small.collect();
    let ahead = ReadAhead::new(small.iter().map(|(_, file, _)| file), Sidecars::Read, room_bytes);
    let queue = Arc::new(Mutex::new(Some((small.into_iter(), ahead))));
    let readers = (0..threads).map(|_| {
        let queue = queue.clone();
        let progress = progress.clone();
        blocking(move || {
            let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
            let next = || queue().as_mut().and_then(|(files, ahead)| Some((files.next()?, ahead.advance())));
            let mut opened = Vec::new();
            while let Some(((index, file, mode), turn)) = next() {
                let mut room =
                    Room { bytes: file.version.size as usize + spare_bytes, is_empty: false, is_full: false };
                let examined = turn.read(&file, |file| examine_one(file, &mode, &mut room, &progress));
                if room.is_full {
                    *queue() = None;
                } else {
                    opened.push((index, examined));
                }
            }
            opened
        })
    });
    for (index, examined) in try_join_all(readers).await?.into_iter().flatten() {
        early[index] = Some(examined);
    }
    Ok(early)
}

struct Room {
    bytes: usize,
    is_empty: bool,
    is_full: bool,
}

impl Room {
    /// Takes in a file that was opened out of its turn.
    fn admit(&mut self, opened: Examined) -> Examined {
        let Examined::Admitted((input, _)) = &opened else { return opened };
        let left = self.bytes.checked_sub(input.held.iter().flatten().map(Portion::weight_bytes).sum());
        self.is_full |= left.is_none() && !self.is_empty;
        if self.is_full {
            input.meter.rewind();
            return Examined::Deferred;
        }
        self.bytes = left.unwrap_or(0);
        self.is_empty = false;
        opened
    }
}

/// Gives nothing if the file is too large to be held in `room_bytes`. It blocks.
pub(super) fn examine_again(
    file: &SourceFile,
    mode: &LoadMode,
    room_bytes: usize,
    progress: &Arc<Progress>,
) -> Option<Result<Examined>> {
    let mut room = Room { bytes: room_bytes, is_empty: false, is_full: false };
    let examined = examine_one(file, mode, &mut room, progress);
    (!room.is_full).then_some(examined)
}

/// It blocks.
fn examine_one(file: &SourceFile, mode: &LoadMode, room: &mut Room, progress: &Arc<Progress>) -> Result<Examined> {
    contain_panic(|| read_into(room, file.clone(), mode.clone(), progress)).flatten()
}

fn read_into(room: &mut Room, file: SourceFile, mode: LoadMode, progress: &Arc<Progress>) -> Result<Examined> {
    let stated = file.source.controls.read_sidecars(|sidecar| file.open_sidecar(sidecar))?;
    let meter = Arc::new(Meter::new(progress));
    let mut portions = Portions::start(&file, &mode, &meter, BLOCK_BYTES)?;
    let mut input = Input {
        file,
        mode,
        stated,
        held: None,
        begun: Mutex::default(),
        bytes_per_line: 1,
        meter,
        ending: OnceLock::new(),
    };

    // Only reading tells how large a compressed file is.
    let limit = if input.file.version.size > room.bytes as u64 { room.bytes.min(SAMPLE_BYTES) } else { room.bytes };
    let mut pieces = Vec::new();
    let mut bytes = 0;
    let mut lines = 0;
    while bytes <= limit {
        let Some(piece) = portions.next()? else {
            input.held = Some(pieces);
            input.ending = portions.reading.ending().into();
            room.bytes -= bytes;
            room.is_empty = false;
            return Ok(Examined::Admitted((Arc::new(input), Profiles::default())));
        };
        bytes += piece.weight_bytes();
        lines += piece.block.lines() as usize;
        input.bytes_per_line = bytes.div_ceil(lines.max(1));
        pieces.push(piece);
    }
    room.is_full = true;
    if !room.is_empty {
        input.meter.rewind();
        return Ok(Examined::Deferred);
    }
    // Reading alone finds a file that is past a limit far sooner than loading it would.
    let is_suspect = bytes as u64 / EXPANSION_SUSPECT > input.meter.read_bytes();
    while is_suspect && portions.reading.next_piece()?.is_some() {}
    let profiles = input.sample(pieces.iter().cloned(), SAMPLE_BYTES)?;
    input.begun = Mutex::new((!is_suspect).then_some((pieces, portions)));
    Ok(Examined::Admitted((Arc::new(input), profiles)))
}

//! Turns a parser that pushes its records into a [`Decoder`], by giving it a thread of its own.
//!
//! Most parsing libraries lend out their readers, or call back. On a thread they can do so freely; the channel keeps
//! them no more than a few blocks ahead; and a panic in one fails only its file.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::{self, JoinHandle},
};

use landfall_core::{Error, FileLayout, LeftOut, LeftOutLine, Result};

use crate::contract::{Block, Decoder, Part, Piece, Summary};

/// Some libraries recurse over a document's structure. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 64 << 20;
/// With fewer, the two threads would wake each other for every block.
const BLOCKS_AHEAD: usize = 4;
const NOTICES_MAX: usize = 100;

/// Shows other threads whether a producer is waiting for its blocks to be taken. The count is odd while it is.
#[derive(Debug, Default)]
pub(crate) struct Pulse(AtomicU64);

impl Pulse {
    pub(crate) fn during<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.0.fetch_add(1, Relaxed);
        let outcome = wait();
        self.0.fetch_add(1, Relaxed);
        outcome
    }

    /// Returns a number that tells this wait from any other, or nothing if the producer is at work.
    pub(crate) fn current_wait(&self) -> Option<u64> {
        let count = self.0.load(Relaxed);
        (count % 2 == 1).then_some(count)
    }
}

/// Where a producer puts what it reads.
pub(crate) struct Output {
    pub(crate) pulse: Arc<Pulse>,
    pieces: SyncSender<Piece>,
    summary: Summary,
}

/// Takes the blocks of a part as they fill.
pub(crate) trait Outlet {
    fn take(&mut self, part: &Arc<Part>, block: Arc<dyn Block>) -> Result<()>;
}

impl Outlet for Output {
    fn take(&mut self, part: &Arc<Part>, block: Arc<dyn Block>) -> Result<()> {
        self.send(part, block)
    }
}

impl Output {
    /// Sends a block to the decoder. It fails once nobody reads any more, so that `?` ends the producer.
    pub(crate) fn send(&mut self, part: &Arc<Part>, block: Arc<dyn Block>) -> Result<()> {
        let piece = Piece { part: Arc::clone(part), block };
        self.pulse
            .during(|| self.pieces.send(piece).map_err(drop))
            .map_err(|()| Error::transient("the read was given up"))
    }

    /// Adds a notice to the summary, unless it is there already.
    pub(crate) fn notice(&mut self, notice: impl Into<String>) {
        let notice = notice.into();
        let notices = &mut self.summary.notices;
        if notices.len() < NOTICES_MAX && !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// Counts lines or records that a rule left out.
    pub(crate) fn skip(&mut self, count: u64) {
        self.summary.skipped += count;
    }

    /// Keeps the text of a line that [`Self::skip`] counts.
    pub(crate) fn keep_left_out(&mut self, line: LeftOutLine) {
        self.summary.left_out.push(line);
    }

    /// Keeps the text of several left-out lines, and the count of those whose text was not gathered.
    pub(crate) fn keep_all_left_out(&mut self, lines: LeftOut) {
        self.summary.left_out.append(lines, None);
    }

    /// Has later files of this kind read as this one was.
    pub(crate) fn remember(&mut self, layout: FileLayout) {
        self.summary.layouts.push(layout);
    }
}

/// Runs `produce` on a new thread. It must read its input to the end before it succeeds.
pub(crate) fn spawn(produce: impl FnOnce(&mut Output) -> Result<()> + Send + 'static) -> Result<Box<dyn Decoder>> {
    let (sender, pieces) = sync_channel(BLOCKS_AHEAD);
    let thread = thread::Builder::new().name("parser".into()).stack_size(STACK_BYTES).spawn(move || {
        let mut output = Output { pulse: Arc::default(), pieces: sender, summary: Summary::default() };
        produce(&mut output).map(|()| output.summary)
    });
    Ok(Box::new(Produced { pieces, state: State::Running(thread.map_err(Error::transient)?) }))
}

struct Produced {
    pieces: Receiver<Piece>,
    state: State,
}

/// A closed channel does not show that the file has ended. Only the summary that the thread returns does.
enum State {
    Running(JoinHandle<Result<Summary>>),
    Ended(Summary),
    Failed(Error),
}

impl Decoder for Produced {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        if let Ok(piece) = self.pieces.recv() {
            return Ok(Some(piece));
        }
        let gave_up = || Error::file("its parser gave up on it; the file is damaged, or has set off a bug");
        self.state = match mem::replace(&mut self.state, State::Failed(gave_up())) {
            State::Running(thread) => {
                thread.join().unwrap_or_else(|_| Err(gave_up())).map_or_else(State::Failed, State::Ended)
            }
            finished => finished,
        };
        match &self.state {
            State::Failed(error) => Err(error.clone()),
            _ => Ok(None),
        }
    }

    fn summary(&self) -> Summary {
        match &self.state {
            State::Ended(summary) => summary.clone(),
            State::Running(_) | State::Failed(_) => Summary::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use landfall_core::ErrorClass;

    use super::*;

    #[test]
    fn a_panic_in_a_parser_fails_its_file() {
        let mut decoder = spawn(|_| panic!("a library's bug")).unwrap();
        assert_eq!(decoder.next_piece().err().map(|error| error.class), Some(ErrorClass::File));
    }

    #[test]
    fn a_failed_read_is_never_reported_as_an_end() {
        let mut decoder = spawn(|_| Err(Error::transient("the connection was lost"))).unwrap();
        for _ in 0..2 {
            assert_eq!(decoder.next_piece().err().map(|error| error.class), Some(ErrorClass::Transient));
        }
    }
}

//! One pass over a load's files: a reader cuts them into jobs, the workers run those side by side, and the results
//! come back in the files' order.

use std::sync::Arc;

use landfall_core::{Error, Result};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
};

use super::input::{Input, Portion, stopped_early};
use crate::support::{BLOCK_BYTES, Workers, contain_panic};

/// However short a line is, it can become a reject of a few hundred bytes, or a row with a cell for every column.
const BYTES_PER_LINE_MIN: usize = 64;
const BYTES_PER_CELL_MIN: usize = 8;
/// A piece that is larger than this holds a long record.
const LONG_RECORD_BYTES: usize = 2 * BLOCK_BYTES;
/// A long record is copied whole at each step, where short ones pass through small buffers. So it counts this many more
/// times in the budget.
const LONG_RECORD_COPIES: usize = 6;

/// Consecutive pieces. Each has the index of its file, and its part of what the reader may be ahead by.
#[derive(Default)]
pub(super) struct Job(Vec<(usize, Portion, Option<OwnedSemaphorePermit>)>);

impl Job {
    /// Makes a job of pieces that have been read before.
    pub fn of(pieces: impl Iterator<Item = (usize, Portion)>) -> Self {
        Self(pieces.map(|(file, piece)| (file, piece, None)).collect())
    }

    /// As each piece is taken, the reader can go on by as much.
    pub fn pieces(self) -> impl Iterator<Item = (usize, Portion)> {
        self.0.into_iter().map(|(file, piece, _)| (file, piece))
    }

    /// Returns the room that the job needs besides that of its input. One long record is worked on at a time.
    fn extra_bytes(&self) -> usize {
        let longest = self.0.iter().map(|(_, piece, _)| piece.block.bytes()).max().unwrap_or(0);
        longest.saturating_sub(LONG_RECORD_BYTES) * LONG_RECORD_COPIES
    }

    /// Starts another job at each piece for which `is_start` holds. It is asked about every piece, in order.
    pub fn split_before(self, mut is_start: impl FnMut(usize, &Portion) -> bool) -> Vec<Self> {
        let mut jobs = Vec::new();
        let mut job = Self::default();
        for piece in self.0 {
            if is_start(piece.0, &piece.1) {
                jobs.push(std::mem::take(&mut job));
            }
            job.0.push(piece);
        }
        jobs.push(job);
        jobs
    }
}

/// What the reader tells the load.
enum Message<T> {
    Job(Pending<T>),
    /// The file with this index could not be read to its end.
    Failed(usize, Error),
    /// Every file has been gone through. A channel that closes without this has lost its reader.
    End,
}

struct Pending<T> {
    first_file: usize,
    result: oneshot::Receiver<Result<T>>,
    room: Option<OwnedSemaphorePermit>,
}

/// Dropping a pass stops the reader, and the jobs that have not begun.
pub(super) struct Pass<T> {
    pending: mpsc::Receiver<Message<T>>,
    /// The share of the memory budget that is held for the result which the caller is working on.
    room: Option<OwnedSemaphorePermit>,
}

impl<T: Send + 'static> Pass<T> {
    /// The first jobs are smaller than `job_bytes`, so that the workers and the sink soon have something to do.
    /// `columns` is the width of the rows that `work` makes.
    pub fn start(
        workers: &Workers,
        inputs: Vec<Arc<Input>>,
        job_bytes: usize,
        columns: usize,
        work: impl Fn(Job) -> T + Send + Sync + 'static,
    ) -> Self {
        // With one to spare, the workers go on while a result is being written.
        let (sender, pending) = mpsc::channel(workers.count() + 1);
        let workers = workers.clone();
        let work = Arc::new(work);
        let runtime = Handle::current();
        let source: Arc<str> = inputs.first().map_or("", |input| &input.file.source.name).into();
        tokio::task::spawn_blocking(move || {
            let reserve = Arc::new(Semaphore::new(1));
            let submit = |job: Job, bytes: usize| {
                let Some(&(first_file, ..)) = job.0.first() else { return true };
                let Ok(slot) = runtime.block_on(sender.reserve()) else { return false };
                let room = runtime.block_on(workers.make_room(bytes + job.extra_bytes(), &reserve));
                let work = work.clone();
                let result = workers.submit(&source, move || work(job));
                slot.send(Message::Job(Pending { first_file, result, room }));
                true
            };
            let bytes_max = workers.share_bytes().min(job_bytes);
            let mut job = Job::default();
            let mut bytes = 0;
            let mut wanted = bytes_max / 4;
            // A job for each worker keeps them all busy, and any more would only take up memory.
            let lead_bytes = bytes_max * workers.count();
            let lead = Arc::new(Semaphore::new(lead_bytes));
            let line_bytes = BYTES_PER_LINE_MIN.max(columns * BYTES_PER_CELL_MIN);
            for (file, input) in inputs.iter().enumerate().take_while(|_| !sender.is_closed()) {
                let read = contain_panic(|| {
                    input.read(bytes_max / line_bytes, |piece| {
                        let weight = piece.weight_bytes().max(piece.block.lines() as usize * line_bytes);
                        // What a job takes of the lead must not exceed it, or the job could never be finished.
                        let most = if piece.block.bytes() > LONG_RECORD_BYTES { lead_bytes } else { wanted };
                        let share = runtime.block_on(lead.clone().acquire_many_owned(weight.min(most - bytes) as u32));
                        job.0.push((file, piece, share.ok()));
                        bytes += weight;
                        if bytes < wanted {
                            return true;
                        }
                        wanted = bytes_max.min(wanted * 2);
                        submit(std::mem::take(&mut job), std::mem::take(&mut bytes))
                    })
                });
                if let Err(error) = read.flatten() {
                    drop(sender.blocking_send(Message::Failed(file, error)));
                }
            }
            if submit(job, bytes) {
                drop(sender.blocking_send(Message::End));
            }
        });
        Self { pending, room: None }
    }

    /// Returns the next job's result, or an error with the index of the file that it arose in. It returns `None` only
    /// when the reader has said that there is no more, and fails if the reader has gone without saying so.
    pub async fn next(&mut self) -> Result<Option<Result<T, (usize, Error)>>> {
        self.room = None;
        let Pending { first_file, result, room } = match self.pending.recv().await.ok_or_else(stopped_early)? {
            Message::Job(pending) => pending,
            Message::Failed(file, error) => return Ok(Some(Err((file, error)))),
            Message::End => return Ok(None),
        };
        self.room = room;
        Ok(Some(result.await.map_err(Error::transient).flatten().map_err(|error| (first_file, error))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pass_ends_only_when_its_reader_says_so() {
        let workers = Workers::start(1, 1 << 20).unwrap();
        let mut complete = Pass::start(&workers, Vec::new(), 1 << 10, 0, drop);
        assert_eq!(complete.next().await, Ok(None));

        let (reader, pending) = mpsc::channel(1);
        drop(reader);
        let mut deserted = Pass::<()> { pending, room: None };
        assert_eq!(deserted.next().await, Err(stopped_early()));
    }
}

//! Reading one large object over several connections, each of which fetches a range ahead of the reader.
//!
//! Every range is a download of its own, which is bound to the ETag and resumes by itself. The first request is the same
//! as for any other object, and it is read to its end if the store turns out not to serve ranges.

use std::collections::VecDeque;

use landfall_core::{Error, Result};

use super::{
    download::{Body, Download},
    reader::{ChunkSender, Reader},
};

const RANGES_AT_ONCE: u64 = 8;
/// A smaller range would spend most of its time waiting for its first byte.
const RANGE_BYTES_MIN: u64 = 1 << 20;
const RANGE_BYTES_MAX: u64 = 8 << 20;
/// An object of fewer ranges has arrived before more connections would be of use.
const RANGES_MIN: u64 = 4;

/// Sends all of `whole`, whose first request has given `first`, and holds no more than `ahead_bytes` of it.
pub(super) async fn run(mut whole: Download, first: Body, ahead_bytes: u64, sender: &ChunkSender) -> Result<()> {
    let size = whole.end;
    let range_bytes = (ahead_bytes / RANGES_AT_ONCE).clamp(RANGE_BYTES_MIN, RANGE_BYTES_MAX);
    let at_once = (ahead_bytes / range_bytes).min(RANGES_AT_ONCE) as usize;
    if at_once < 2 || size < RANGES_MIN * range_bytes {
        return whole.run(Ok(first), sender).await;
    }
    let Ok(Some(second)) = whole.range(range_bytes, 2 * range_bytes).request().await else {
        return whole.run(Ok(first), sender).await;
    };
    let mut bodies = [first, second].into_iter();
    let mut ranges = (0..size).step_by(range_bytes as usize).map(|start| {
        let mut range = whole.range(start, size.min(start + range_bytes));
        let body = bodies.next();
        // There is room for the whole range, however small its chunks are, so that no connection waits for the reader.
        Reader::spawn(range_bytes as usize, move |sender| async move {
            let body = match body {
                Some(body) => Ok(body),
                None => range.request_again().await?,
            };
            range.run(body, &sender).await
        })
    });
    let mut running: VecDeque<_> = ranges.by_ref().take(at_once).collect();
    while let Some(mut range) = running.pop_front() {
        while let Some(chunk) = range.next_chunk().await? {
            sender.send(Ok(Some(chunk))).await.map_err(Error::transient)?;
        }
        running.extend(ranges.next());
    }
    Ok(())
}

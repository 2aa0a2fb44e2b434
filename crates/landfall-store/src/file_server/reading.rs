//! Reading a range of a file from a server that keeps no versions, in pieces and several at once.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::Error;
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta, Result, path::Path};

use super::objects::{changed, failed, found};

/// A read whose preconditions held when it began.
pub struct Reading {
    meta: ObjectMeta,
    range: Range<u64>,
    is_conditional: bool,
}

impl Reading {
    pub fn new(meta: ObjectMeta, options: &GetOptions) -> Result<Self> {
        options.check_preconditions(&meta)?;
        let range = match &options.range {
            _ if options.head => 0..0,
            Some(range) => range.as_range(meta.size).map_err(|_| match range.is_valid() {
                Ok(()) => changed(&meta.location),
                Err(error) => failed(Error::file(error)),
            })?,
            None => 0..meta.size,
        };
        Ok(Self { meta, range, is_conditional: options.if_match.is_some() || options.if_unmodified_since.is_some() })
    }

    pub fn without_bytes(self) -> GetResult {
        let Self { meta, range, .. } = self;
        let payload = GetResultPayload::Stream(stream::empty().boxed());
        GetResult { payload, meta, range, attributes: Default::default(), extensions: Default::default() }
    }

    /// Fetches the range in pieces, several at once. A conditional read asks for the `current` version before it
    /// yields its last piece, so that even a reader who stops at the last byte learns of a change.
    pub fn stream<Piece, Current>(
        self,
        piece_bytes: usize,
        pieces_in_flight: usize,
        fetch: impl Fn(Range<u64>) -> Piece + Send + 'static,
        current: impl FnOnce() -> Current + Send + 'static,
    ) -> GetResult
    where
        Piece: Future<Output = Result<Bytes>> + Send + 'static,
        Current: Future<Output = Result<ObjectMeta>> + Send + 'static,
    {
        let Self { meta, range, is_conditional } = self;
        let end = range.end;
        let spans =
            range.clone().step_by(piece_bytes).map(move |at| at..end.min(at.saturating_add(piece_bytes as u64)));
        let mut left = end - range.start;
        let mut check = is_conditional.then(|| (current, meta.clone()));
        let pieces = stream::iter(spans).map(fetch).buffered(pieces_in_flight).and_then(move |piece| {
            left = left.saturating_sub(piece.len() as u64);
            let check = check.take_if(|_| left == 0);
            async move {
                if let Some((current, first)) = check
                    && found(current().await)?.as_ref() != Some(&first)
                {
                    return Err(changed(&first.location));
                }
                Ok(piece)
            }
        });
        let payload = GetResultPayload::Stream(pieces.boxed());
        GetResult { payload, meta, range, attributes: Default::default(), extensions: Default::default() }
    }
}

/// Fills `span` by calling `read` with an offset and a length, since a server may send less than it is asked for.
pub async fn read_exactly<Read>(path: &Path, span: Range<u64>, read: impl Fn(u64, u64) -> Read) -> Result<Bytes>
where
    Read: Future<Output = Result<Vec<u8>>>,
{
    let mut piece = Vec::new();
    let length = span.end - span.start;
    while (piece.len() as u64) < length {
        let more = read(span.start + piece.len() as u64, length - piece.len() as u64).await?;
        if more.is_empty() {
            return Err(changed(path));
        } else if piece.is_empty() {
            piece = more;
        } else {
            piece.extend(more);
        }
    }
    piece.truncate(length as usize);
    Ok(piece.into())
}

/// Asks for the whole file, and for an error if it changes meanwhile.
pub fn unchanging() -> GetOptions {
    GetOptions { if_match: Some("*".to_owned()), ..GetOptions::default() }
}

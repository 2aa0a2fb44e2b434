//! Recognises and decompresses gzip, bzip2, zstd and xz.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::Arc,
};

use async_compression::futures::bufread::{BzDecoder, GzipDecoder, XzDecoder, ZstdDecoder};
use futures::{AsyncRead, AsyncReadExt, FutureExt, io::AllowStdIo};
use landfall_core::{Error, Result};

use super::{
    budget::Budget,
    layer::{Wrapped, is_filler, is_only_filler},
};
use crate::content::Content;

/// This is enough for a window of 128 MiB, which is where zstd stops by itself. `xz -9` needs half of that.
const XZ_MEMORY_BYTES: u64 = 129 << 20;

const READ_BYTES: usize = 128 << 10;

type Compressed = BufReader<Wrapped>;

/// Decodes one member: a file may be several of them, joined.
trait Codec: AsyncRead + Send + Unpin {
    fn into_rest(self: Box<Self>) -> Compressed;
}

macro_rules! codecs {
    ($($decoder:ident)*) => {$(
        impl Codec for $decoder<AllowStdIo<Compressed>> {
            fn into_rest(self: Box<Self>) -> Compressed {
                self.into_inner().into_inner()
            }
        }
    )*};
}
codecs!(GzipDecoder BzDecoder ZstdDecoder XzDecoder);

#[derive(Clone, Copy)]
pub(super) struct Method {
    name: &'static str,
    codec: fn(AllowStdIo<Compressed>) -> Box<dyn Codec>,
}

/// Returns the compression that `head` begins with.
pub(super) fn recognise(head: &[u8]) -> Option<Method> {
    Some(match head {
        [0x1F, 0x8B, ..] => Method { name: "gzip", codec: |input| Box::new(GzipDecoder::new(input)) },
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..] | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => {
            Method { name: "bzip2", codec: |input| Box::new(BzDecoder::new(input)) }
        }
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            Method { name: "zstd", codec: |input| Box::new(ZstdDecoder::new(input)) }
        }
        [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => {
            Method { name: "xz", codec: |input| Box::new(XzDecoder::with_mem_limit(input, XZ_MEMORY_BYTES)) }
        }
        _ => return None,
    })
}

impl Method {
    /// `size` is a hint to the length of `content`.
    pub(super) fn decompress(self, content: Content, size: u64, budget: &Arc<Budget>) -> Result<Content> {
        let wrapped = Wrapped::new(content);
        let input = BufReader::with_capacity(size.clamp(1 << 10, READ_BYTES as u64) as usize, wrapped.clone());
        let members = Members { method: self, current: Some((self.codec)(AllowStdIo::new(input))) };
        wrapped.read_through(self.name, members, budget)
    }

    /// The codecs tell a window that is too large from damage only in their words.
    fn explain(self, error: io::Error) -> io::Error {
        if !error.to_string().contains("memory") {
            return error;
        }
        let advice = "have it compressed with a smaller one";
        Error::file(format!("the {} data needs a window of over 128 MiB; {advice}", self.name)).into()
    }
}

/// The library can go on to the next member by itself, but would take padding at the end for a damaged one.
struct Members {
    method: Method,
    current: Option<Box<dyn Codec>>,
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut codec) = self.current.take() {
            // The input blocks, so the codec has nothing to wait for and needs no executor.
            let count = loop {
                if let Some(outcome) = codec.read(buffer).now_or_never() {
                    break outcome.map_err(|error| self.method.explain(error))?;
                }
            };
            if count > 0 {
                self.current = Some(codec);
                return Ok(count);
            }
            let mut rest = codec.into_rest();
            if rest.fill_buf()?.first().is_some_and(|byte| !is_filler(*byte)) {
                self.current = Some((self.method.codec)(AllowStdIo::new(rest)));
            } else if !is_only_filler(rest)? {
                return Err(io::Error::other("more data follows a gap"));
            }
        }
        Ok(0)
    }
}

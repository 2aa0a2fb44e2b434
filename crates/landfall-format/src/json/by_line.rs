//! Reads lines that are each a document with its records at `record_path`.

use std::sync::Arc;

use landfall_core::{RejectCode, Result};

use super::{
    common::{Common, Gatherer},
    decode::{Screened, invalid_line, screen},
    options::Options,
    records::Records,
    scanner::Scanner,
    tokenizer::Tokenizer,
    walker::{Reach, Role, Walker},
};
use crate::{
    contract::{Block, Emit},
    text::{Chunk, lines, reject},
};

/// Records are parsed once this much has been framed, since one line can hold very many.
const FRAMED_BYTES_MAX: usize = 1 << 20;

pub(super) fn decode(chunk: &Chunk, options: &Options, emit: &mut Emit<'_>) -> Result<()> {
    let text = chunk.text();
    let encoding = chunk.encoding_check();
    let limits = &options.limits;
    let mut tokenizer = Tokenizer::new(text, 0, limits.nesting);
    let mut walker = Walker::new(Scanner::new(limits), options);
    let mut gatherer = Gatherer::new(options, chunk.encoding, Vec::new);
    let mut records = Records::new(chunk.encoding, *limits, Arc::clone(&options.common_names));
    for (line, number) in lines::all(text).map(|line| line.of(text)).zip(chunk.first_line..) {
        match screen(chunk, encoding, line, number)? {
            Screened::Blank => {}
            Screened::Skipped => records.skip(),
            Screened::Rejected(reject) => records.reject(*reject),
            Screened::Text => {
                // The line is validated first, so that a fault costs just this line, and none of it lands.
                tokenizer.reset(line, 0);
                if let Err(fault) = tokenizer.value(0).and_then(|_| tokenizer.finish()) {
                    records.reject(invalid_line(fault, tokenizer.at, line, number, limits));
                    continue;
                }
                if options.has_common() {
                    gatherer.stores.iter_mut().for_each(Vec::clear);
                    walker.is_gathering = true;
                    walker.scanner.reset(line, number);
                    walker.document(&mut |found| gatherer.visit(&found))?;
                }
                let around = gatherer.take_around(line.len() as u64)?;
                let mut common = Common::new(options, gatherer.stores.iter().map(Vec::as_slice), around);
                walker.is_gathering = false;
                walker.scanner.reset(line, number);
                let reach = walker.document(&mut |found| {
                    if found.role == Role::Record {
                        common.add(&found, &mut records)?;
                    }
                    if records.bytes() < FRAMED_BYTES_MAX { Ok(()) } else { records.take().decode(emit) }
                })?;
                match reach {
                    Some(Reach::Records) => records.keep_left_out(common.finish()?),
                    Some(Reach::Empty) => {
                        records.note(format!("Some lines have no records at {}.", options.record_path));
                        records.skip();
                        records.keep_left_out(common.finish()?);
                    }
                    _ => records.reject(reject(RejectCode::NoMatch, options.no_match(line), number, line)),
                }
            }
        }
    }
    records.decode(emit)
}

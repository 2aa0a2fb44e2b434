//! Reads EDI in the standards X12 and EDIFACT.
//!
//! `tokenizer` cuts the stream into segments, and `envelope` checks what surrounds the transactions. `reader` hands the
//! segments of those to the layout that `mode` names, in `whole`, `loops` or `tree`, and `records` gathers its rows. The
//! columns of loops get their `names` by what `standards` knows. All of it runs in order on one thread, so blocks are
//! cut only from finished rows and cannot change them.
//!
//! An interchange can arrive as the text of an XML element, so this format imports `xml`. That goes one way only.

mod detect;
mod envelope;
mod loops;
mod names;
mod options;
mod reader;
mod records;
mod segment;
mod standards;
#[cfg(test)]
mod tests;
mod tokenizer;
mod tree;
mod whole;

use std::{io::BufReader, sync::Arc};

use encoding_rs::UTF_8;
use landfall_core::{Result, options::ConfigResult};

pub(crate) use self::options::EdiSettings;
use self::{options::Options, reader::Reader};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer, xml,
};

pub(crate) const KIND: Kind<EdiSettings> =
    Kind { name: "edi", modes: &["transactions", "segments", "loops"], configure };

fn configure(settings: EdiSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(Edi(Arc::new(Options::resolve(settings, context)?))))
}

#[derive(Debug)]
struct Edi(Arc<Options>);

impl FileFormat for Edi {
    fn claims(&self, head: &Head<'_>) -> bool {
        detect::is_edi(head) || self.0.xpath.is_some() && detect::is_markup(head.text)
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let options = Arc::clone(&self.0);
        let block_bytes = input.block_bytes;
        let context = Arc::clone(&input.context);
        let naming = options.naming(&input.memory);
        let head = options.text.decode_head(input.content.head());
        let is_markup = detect::is_markup(options.text.past_preamble(head.as_bytes()));
        producer::spawn(move |output| match &options.xpath {
            Some(path) if is_markup => {
                let mut reader = Reader::new(&options, &context, naming, UTF_8, block_bytes, output);
                let mut count = 0_u64;
                let skipped = xml::texts_at(input, &options.text, path, &mut |text| {
                    count += 1;
                    reader.read(text.as_bytes()).map_err(|error| error.context(format!("element {count} at {path}")))
                })?;
                reader.finish(skipped)
            }
            _ => {
                let mut stream = BufReader::new(input.into_stream(&options.text)?);
                let mut reader =
                    Reader::new(&options, &context, naming, stream.get_ref().encoding, block_bytes, output);
                reader.read(&mut stream)?;
                reader.finish(stream.get_ref().skipped())
            }
        })
    }
}

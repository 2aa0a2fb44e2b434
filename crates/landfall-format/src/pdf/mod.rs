//! Reads PDF files, either as the text of each page or as the tables that stand on them.
//!
//! A PDF holds glyphs and lines at positions, and nothing else. `document` opens it, `page` runs what each page draws,
//! `canvas` keeps the text that can be seen, and `layout` finds lines and tables in that. `tables` follows them from
//! page to page, and `parts` writes the rows.

mod canvas;
mod document;
mod joining;
mod layout;
mod marks;
mod options;
mod overprint;
mod owner;
mod page;
mod pages;
mod parts;
mod pick;
mod signs;
mod snippets;
mod stems;
mod tables;
#[cfg(test)]
mod tests;

use std::{io::Read, sync::Arc};

use landfall_core::{Error, Result, options::ConfigResult};
use memchr::memmem;

pub(crate) use self::options::PdfSettings;
use self::{
    options::{Mode, Options},
    parts::{Settings, TextPart},
    tables::Tables,
};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer::{self, Output},
    sniff,
};

pub(crate) const KIND: Kind<PdfSettings> = Kind { name: "pdf", modes: &["text", "tables"], configure };

const SIGNATURE: &[u8] = b"%PDF-";
/// Viewers allow this much before the signature, so some writers put a print job's or a server's header there.
const PREAMBLE_BYTES_MAX: usize = 1024;

fn configure(settings: PdfSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(Pdf(Arc::new(Options::resolve(settings, context.limits)?))))
}

#[derive(Debug)]
struct Pdf(Arc<Options>);

fn has_signature(head: &[u8]) -> bool {
    memmem::find(head, SIGNATURE).is_some_and(|at| at <= PREAMBLE_BYTES_MAX)
}

impl FileFormat for Pdf {
    fn is_text(&self) -> bool {
        false
    }

    fn claims(&self, head: &Head<'_>) -> bool {
        let has_objects = || memmem::find(head.bytes, b"\nendobj").is_some();
        head.bytes.starts_with(SIGNATURE) || (has_signature(head.bytes) && (head.extension == "pdf" || has_objects()))
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        if !has_signature(input.content.head()) {
            sniff::refuse_by_signature(input.content.head())?;
            return Err(Error::file("this is not a PDF, as it does not start with %PDF-; check format.type"));
        }
        let options = Arc::clone(&self.0);
        producer::spawn(move |output| read(input, &options, output))
    }
}

fn read(mut input: Input, options: &Options, output: &mut Output) -> Result<()> {
    // The library reads from one slice.
    let mut bytes = Vec::new();
    input.content.read_to_end(&mut bytes).map_err(Error::from_read)?;
    let settings = Settings { options, limits: input.context.limits };
    let document = document::open(bytes, options.password.as_ref())?;
    match options.mode {
        Mode::Text => {
            let mut text = TextPart::new(settings)?;
            pages::each(&document, settings, output, |page, output| {
                let lines = [layout::text(&page.snippets), page.slanted].concat();
                text.push(output, page.number, &lines.join("\n"))
            })?;
            text.finish(output)
        }
        Mode::Tables => {
            let mut tables = Tables::new(settings)?;
            pages::each(&document, settings, output, |page, output| tables.read(page, output))?;
            tables.finish(output)
        }
    }
}

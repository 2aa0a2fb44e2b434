//! XML: one document of any size, or a document on each line.
//!
//! `markup`, `scanner` and `walker` cut the records out of the stream without parsing them. `tree` reads each with
//! quick-xml, and `fields` and `batch` make a row of it, on whichever thread has its block; `flat` is a shortcut past
//! the first two. `outline` and `common` are the earlier passes that some options need.

mod batch;
mod by_line;
mod common;
mod detect;
mod document;
mod entities;
mod fields;
mod flat;
mod markup;
mod options;
mod outline;
mod path;
mod scanner;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod walker;

use std::{fmt::Display, io::BufReader, sync::Arc};

use encoding_rs::UTF_8;
use landfall_core::{Error, Limits, Result, options::Section};

pub(crate) use self::path::Path;
use self::{
    by_line::ByLine,
    options::Options,
    tree::{NodeKind, Surroundings, Tree},
    walker::{Stop, Walker},
};
use crate::{
    Decoder,
    format::{FileFormat, Kind},
    input::{Context, Head, Input},
    producer::{self, Output},
    split::Splitting,
    text::{Table, TextOptions},
};

/// Nested values are written by recursion, so `limits.nesting` can go no higher than this.
const DEPTH_MAX: usize = 1000;

pub(crate) const KIND: Kind = Kind { name: "xml", modes: &["auto", "rows", "document"], configure };

fn configure(section: &mut Section, context: &Context) -> Result<Arc<dyn FileFormat>> {
    Ok(Arc::new(Xml(Arc::new(Options::from_section(section, context)?))))
}

#[derive(Debug)]
struct Xml(Arc<Options>);

impl FileFormat for Xml {
    fn claims(&self, head: &Head<'_>) -> bool {
        detect::is_xml(head)
    }

    fn split(&self, input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
        split::split(&self.0, input, splitting, output)
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let (options, head) = (Arc::clone(&self.0), input.content.head());
        options.misfit.clone().map_or(Ok(()), Err)?;
        let text = Arc::new(detect::text_options(head, &options.text, options.sets_encoding)?);
        let declared = detect::declared_encoding(head, &text).ok().flatten();
        let notice = declared.filter(|declared| *declared != text.encoding).map(|declared| {
            format!(
                "The file declares {}, but was read as {}, which format.encoding sets.",
                declared.name(),
                text.encoding.name()
            )
        });
        let sample = text.decode_head(head);
        let sample = text.past_preamble(sample.as_bytes());
        if detect::is_html(sample) && !options.record_path.as_ref().is_some_and(|path| path.begins_with("html")) {
            return Err(Error::file(
                "this looks like an HTML page; leave it out with `exclude`, or to read XHTML, begin \
                 format.record_path with /html",
            ));
        }
        let is_by_line = options.is_by_line.unwrap_or_else(|| detect::has_document_per_line(sample));
        let (size, block_bytes) = (input.size, input.block_bytes);
        if is_by_line {
            let input = input.into_lines(&text)?;
            let path = options.record_path.clone().unwrap_or_else(|| Path::through(&["*"]));
            let in_effect = options.in_effect("rows", &path);
            let syntax = Arc::new(ByLine { options, path, encoding: input.encoding });
            let table = Table { syntax, options: in_effect, notices: Vec::from_iter(notice) };
            return Ok(input.into_decoder(table, block_bytes));
        }
        let stream = input.into_stream(&text)?;
        producer::spawn(move |output| {
            notice.into_iter().for_each(|notice| output.notice(notice));
            document::read(stream, size, block_bytes, &options, output)
        })
    }
}

/// Gives `each` all the text within each element at `path`, less leading white space, and reads the input to its end.
///
/// Any fault fails the file, and so does a path that matches nothing. Gives the number of lines that were left out.
pub(crate) fn texts_at(
    input: Input,
    text: &Arc<TextOptions>,
    path: &Path,
    each: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<u64> {
    let text = Arc::new(detect::text_options(input.content.head(), text, text.encoding != UTF_8)?);
    let (size, limits) = (input.size, input.context.limits);
    let mut stream = BufReader::new(input.into_stream(&text)?);
    let (encoding, limits) = (stream.get_ref().encoding, &limits);
    let (mut walker, mut tree) = (Walker::new(&mut stream, size, path, limits), Tree::default());
    while let Some(stop) = walker.next_stop()? {
        let Stop::Record(span) = stop else { continue };
        let around =
            Surroundings { ancestors: &[], entities: &walker.entities, arrays: &[], limits, keeps_space: true };
        let element = &walker.scanner.ahead()[..span.length];
        tree.read_encoded(element, encoding, &around).map_err(|reason| walker.fault(reason))?;
        let texts = (0..tree.nodes.len()).filter(|node| tree.nodes[*node].kind == NodeKind::Text);
        each(texts.map(|node| tree.value(node)).collect::<String>().trim_ascii_start())?;
    }
    walker.absence()?.map_or(Ok(stream.get_ref().skipped()), |absence| Err(Error::file(absence)))
}

fn depth_max(limits: &Limits) -> usize {
    limits.nesting.min(DEPTH_MAX)
}

fn too_deep(limits: &Limits) -> String {
    let advice = if limits.nesting < DEPTH_MAX { "; if that is intended, raise limits.nesting" } else { "" };
    format!("elements are nested more than {} deep{advice}", depth_max(limits))
}

fn ill_formed(problem: impl Display) -> String {
    format!("not well-formed XML: {problem}")
}

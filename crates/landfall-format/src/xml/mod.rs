//! Reads XML, either as one document of any size or as a document on each line.
//!
//! `markup`, `cutter`, `scanner` and `walker` cut the records out of the stream without parsing them. `tree` reads each
//! with quick-xml, and `fields` and `batch` make a row of it, on whichever thread has its block; `flat` is a shortcut
//! past the first two. `outline` and `common` are the earlier passes that find the records and the values around them.

mod batch;
mod by_line;
mod columns;
mod common;
mod cutter;
mod detect;
mod document;
mod entities;
mod fields;
mod flat;
mod markup;
mod options;
mod outline;
mod parser;
mod path;
mod reading;
mod scanner;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod walker;

use std::{fmt::Display, io::BufReader, sync::Arc};

use encoding_rs::UTF_8;
use landfall_core::{Error, Limits, Result, options::ConfigResult};

pub(crate) use self::options::XmlSettings;
pub(crate) use self::path::Path;
use self::{
    by_line::ByLine,
    options::Options,
    reading::{Reading, Start},
    tree::{NodeKind, ParseContext, Tree},
    walker::{Stop, Walker},
};
use crate::{
    contract::Decoder,
    envelope::{self, Notation, Plan},
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer::{self, Output},
    split::Splitting,
    text::{Table, TextOptions},
};

/// Nested values are written by recursion, so `limits.nesting` can go no higher than this.
const DEPTH_MAX: usize = 1000;
/// A head that is shorter than this is all of its file.
const LONE_LINE_BYTES_MAX: usize = 64 << 10;

pub(crate) const KIND: Kind<XmlSettings> = Kind { name: "xml", modes: &["auto", "rows", "document"], configure };

fn configure(settings: XmlSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(Xml(Arc::new(Options::resolve(settings, context)?))))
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
        let options = Arc::clone(&self.0);
        let head = input.content.head();
        options.misfit.clone().map_or(Ok(()), Err)?;
        let text = Arc::new(detect::text_options(head, &options.text, options.text.sets_encoding)?);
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
        let start = Start::new(Arc::clone(&options), Arc::clone(&input.memory), sample);
        let first = if options.record_path.is_none() { detect::first_document(sample) } else { None };
        let roots = Vec::from_iter(first.map(|(line, _)| String::from_utf8_lossy(markup::tag_name(line)).into_owned()));
        let is_like_lines = envelope::fits_lines(Notation::Xml, &roots, &start.memory);
        let is_lone_line = first.is_some_and(|(_, is_alone)| is_alone) && head.len() < LONE_LINE_BYTES_MAX;
        let is_by_line = options
            .is_by_line
            .unwrap_or_else(|| is_like_lines && is_lone_line || detect::has_document_per_line(sample));
        let size = input.size;
        let block_bytes = input.block_bytes;
        if !is_by_line {
            let stream = input.into_stream(&text)?;
            return producer::spawn(move |output| {
                notice.into_iter().for_each(|notice| output.notice(notice));
                document::read(stream, size, block_bytes, &start, output)
            });
        }
        // A feed that has had such documents one to a file goes on giving the records within them.
        let outline = match first {
            Some((line, _)) if !is_like_lines => Some(outline::draw(line, &options.limits)?),
            _ => None,
        };
        let plan = outline.and_then(|outline| Plan::new(&outline, &start.memory).ok());
        let plan = plan.filter(|plan| plan.is_known && plan.keeps_around && options.keeps_around);
        let is_plain = plan.is_none() && options.record_path.is_none() && options.common_paths.is_empty();
        let plan = plan
            .or_else(|| options.record_path.is_none().then(|| Plan::for_lines(Notation::Xml, roots, &start.memory)));
        let input = input.into_lines(&text)?;
        let reading = Arc::new(Reading::new(&start, plan.as_ref(), input.encoding));
        let syntax = Arc::new(ByLine { reading: Arc::clone(&reading), is_plain });
        let table = Table { syntax, options: reading.in_effect("rows"), notices: Vec::from_iter(notice) };
        Ok(envelope::summarised(input.into_decoder(table, block_bytes), move |summary| {
            summary.notices.extend(reading.notices());
            summary.layouts.extend(reading.layout());
        }))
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
    let size = input.size;
    let limits = input.context.limits;
    let mut stream = BufReader::new(input.into_stream(&text)?);
    let encoding = stream.get_ref().encoding;
    let limits = &limits;
    let mut walker = Walker::new(&mut stream, size, path, limits);
    let mut tree = Tree::default();
    while let Some(stop) = walker.next_stop()? {
        let Stop::Record(span) = stop else { continue };
        let around =
            ParseContext { ancestors: &[], entities: &walker.entities, arrays: &[], limits, keeps_space: true };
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

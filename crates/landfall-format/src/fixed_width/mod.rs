//! Reads fixed-width text, with one type of record or several.
//!
//! A record lands only if it has the length of its layout, so a value is never shifted into its neighbour. Where a
//! wrong length leaves no way to find the next record, the file fails.
//!
//! One thread finds the records (`separator`, `multiline`), and `router` sorts them into a block for each layout.
//! Cutting them into cells, which is most of the work, is left to `block`, on any number of threads.
//! `uniform` spares the usual file the sorting.

mod block;
mod header;
mod layout;
mod measure;
mod multiline;
mod options;
mod router;
mod separator;
#[cfg(test)]
mod tests;
mod trim;
mod uniform;

use std::sync::Arc;

use encoding_rs::Encoding;
use landfall_core::{Error, Result, options::ConfigResult};

pub(crate) use self::options::FixedWidthSettings;
use self::{measure::Measure, multiline::Joiner, options::Options, router::Router, separator::Separator};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer, sniff,
    text::{TextInput, TextOptions, TextSettings, TextStream, walk::NumberedLine},
};

pub(crate) const KIND: Kind<FixedWidthSettings> = Kind { name: "fixed_width", modes: &[], configure };

fn configure(settings: FixedWidthSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(FixedWidth(Options::resolve(settings, context)?.map(Arc::new))))
}

/// The fixed-width format. It has no options under `auto` when no widths are set.
#[derive(Debug)]
struct FixedWidth(Option<Arc<Options>>);

/// How one file is read.
struct Rules {
    options: Arc<Options>,
    encoding: &'static Encoding,
    measure: Measure,
    separator: Separator,
}

enum Source {
    Lines(Box<TextInput>),
    Stream(TextStream),
}

impl FileFormat for FixedWidth {
    fn claims(&self, _: &Head<'_>) -> bool {
        self.0.is_some()
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let options = self.0.clone().ok_or_else(sniff::unrecognised)?;
        let (head, encoding, _) = options.text.encoding.decode(input.content.head());
        sniff::refuse_markup(options.text.past_preamble(head.as_bytes()))?;
        let measure = Measure::of(options.unit, encoding).map_err(Error::file)?;
        let separator = options.separator.clone().unwrap_or_else(|| Separator::detect(&head, &options, measure));
        let block_bytes = input.block_bytes;
        let source = match separator {
            Separator::LineEnd(_) => Source::Lines(Box::new(input.into_lines(&options.text)?)),
            // The keys that leave lines out must wait until the lines have been found.
            _ => {
                let whole = TextOptions { encoding, ..TextOptions::resolve(TextSettings::default(), &[])? };
                Source::Stream(input.into_stream(&Arc::new(whole))?)
            }
        };
        let rules = Arc::new(Rules { options, encoding, measure, separator });
        producer::spawn(move |output| {
            if rules.separator == Separator::None && rules.options.separator.is_none() {
                output.notice(
                    "The file has no line ends, so it was cut into records by their length. Set \
                     format.line_separator to choose.",
                );
            }
            let mut router = Router::new(&rules, block_bytes, output);
            let skipped = read_records(source, &rules, &mut router)?;
            router.finish().map(|()| output.skip(skipped))
        })
    }
}

/// Gives `router` each record, and returns how many lines the text keys left out.
fn read_records(mut source: Source, rules: &Rules, router: &mut Router<'_>) -> Result<u64> {
    if let Source::Lines(input) = &mut source
        && uniform::applies(rules)
    {
        uniform::send_ended_lines(input, rules, router)?;
    }
    let mut joiner = (rules.options.multiline && rules.separator != Separator::None).then(|| Joiner::new(rules));
    let visit = |mut line: NumberedLine<'_>| {
        if !line.is_ended {
            line.text = line.text.strip_suffix(b"\x1A").unwrap_or(line.text);
        }
        match &mut joiner {
            Some(joiner) => joiner.push(line, router),
            None => router.push(line),
        }
    };
    let skipped = match source {
        Source::Lines(input) => input.walk(rules.options.limits.record_size, visit)?,
        Source::Stream(stream) => separator::walk(stream, rules, visit)?,
    };
    joiner.map_or(Ok(()), Joiner::finish).map(|()| skipped)
}

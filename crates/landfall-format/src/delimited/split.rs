//! Splits delimited text where its records end, and repeats all that stands above the first.

use std::sync::Arc;

use landfall_core::{Error, Result};

use super::{
    Delimited, detect,
    record::{Content, Records, Rules},
};
use crate::{
    input::Input,
    producer::Output,
    sniff,
    split::{Container, Outline, Splitting, byte_order_mark, check_transcoded},
    text::lines,
};

const WINDOW_BYTES: usize = 256 << 10;
/// This is twice what detection looks at.
const TOP_BYTES_MAX: usize = 2 << 20;

pub(super) fn split(format: &Delimited, input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
    let mut options = (*format.options).clone();
    options.header.rows = options.header.rows.or(splitting.header.map(usize::from));
    let options = Arc::new(options);
    let extension = input.extension.clone();
    let context = Arc::clone(&input.context);
    let mut opener = byte_order_mark(&input);
    let memory = Arc::clone(&input.memory);
    let mut input = input.into_lines(&format.text)?;
    sniff::refuse_declared_markup(input.sample()?)?;
    let mut top = input.window(TOP_BYTES_MAX)?.text.to_vec();
    let first_line = input.line;
    let skipped = input.skipped;
    let head = detect::read_head(&options, &extension, &memory, &mut input)?;
    let top_lines = input.line - first_line;
    if top_lines > lines::count(&top) {
        return Err(Error::file("too much stands above its first record; set format.skip_head"));
    }
    top.truncate(lines::all(&top).take(top_lines as usize).last().map_or(0, |line| line.next));
    check_transcoded(input.encoding, &top)?;
    input.skipped = skipped;

    let mut outline = Outline::flat(splitting, &context, output);
    if head.header_rows > 0 && splitting.header != Some(false) {
        opener.append(&mut top);
        head.notices
            .iter()
            .filter(|notice| notice.contains("format.header"))
            .for_each(|it| outline.output().notice(it));
    } else if splitting.header.is_none() && !input.window(1)?.text.is_empty() {
        outline.output().notice("Its first line is like the others, so no part repeats it; split.header = true would.");
    }
    outline.open(Container { opener, separator: b"", closer: Vec::new() });
    outline.lead_with(top);
    // To take two records for one only makes a part longer, so any number of fields will do.
    let widths = 1..=options.limits.columns;
    let rules = Rules { dialect: &head.dialect, options: &options, text_options: &format.text, widths };
    let encoding = input.encoding;
    let mut wanted = WINDOW_BYTES;
    let mut has_ended = false;
    while !has_ended {
        let window = input.window(wanted)?;
        let rules = Rules { dialect: head.dialect.latest(), ..rules.clone() };
        let mut records = Records::new(rules, window);
        let mut used = 0;
        let mut left_out = 0;
        has_ended = window.text.is_empty();
        while used < window.text.len()
            && !has_ended
            && let Some(record) = records.read(used)
        {
            let first = lines::Line::at(window.text, used).of(window.text);
            let text = &window.text[used..record.span.next];
            has_ended = format.text.stops_at(first);
            match record.content {
                _ if has_ended => break,
                Content::Blank => {}
                _ if format.text.skips(first) => left_out += 1,
                _ => check_transcoded(encoding, text).and_then(|()| outline.record(0, text))?,
            }
            used = record.span.next;
        }
        let seen = window.text.len();
        let is_stuck = used == 0 && !has_ended;
        if let Some(error) = input.obstacle()
            && is_stuck
        {
            return Err(error);
        }
        wanted = if is_stuck { 2 * seen } else { WINDOW_BYTES };
        input.skipped += left_out;
        input.consume(used);
    }
    input.drain()?;
    outline.output().skip(input.skipped);
    outline.finish(splitting)
}

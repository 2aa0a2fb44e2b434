//! JSON and XML share this module, which finds a document's records and keeps the values that stand around them.
//!
//! A format draws an `outline` of the document. `guess` says what that alone suggests, with the help of `words`, and
//! `plan` weighs the guess against what the feed has shown. Whichever way that goes, no value is dropped: it is in a
//! record, or `around` makes a column of it, or keeps it as left-out text where no record is there to carry it.
//! `names` names the columns of `common_paths`.

mod around;
mod guess;
mod languages;
mod names;
mod outline;
mod plan;
#[cfg(test)]
mod tests;
mod words;

use landfall_core::{LeftOut, Result};

pub(crate) use self::{
    around::{Around, AroundValue, AroundWriter, column_name, too_long, write_as_json},
    names::{CommonKey, CommonName, CommonNames, GIVES_WAY, OWN_PREFIX},
    outline::{Notation, Outline},
    plan::{Plan, fits_lines, keyed_layout, lines_layout},
    words::{is_heading, lists, looks_plural},
};
use crate::{
    contract::{Decoder, Piece, Summary},
    producer::Output,
};

/// Keeps the values from around the records that no row has.
pub(crate) fn report(left_out: LeftOut, output: &mut Output) {
    if !left_out.is_empty() {
        output.notice("Some values around the records are in no row. They are kept with the file as left-out text.");
    }
    output.keep_all_left_out(left_out);
}

/// Wraps a decoder so that `complete` can add to its summary.
pub(crate) fn summarised(
    decoder: Box<dyn Decoder>,
    complete: impl Fn(&mut Summary) + Send + 'static,
) -> Box<dyn Decoder> {
    Box::new(Summarised { decoder, complete })
}

struct Summarised<F> {
    decoder: Box<dyn Decoder>,
    complete: F,
}

impl<F: Fn(&mut Summary) + Send> Decoder for Summarised<F> {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        self.decoder.next_piece()
    }

    fn summary(&self) -> Summary {
        let mut summary = self.decoder.summary();
        (self.complete)(&mut summary);
        summary
    }
}

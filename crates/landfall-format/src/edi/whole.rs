//! These layouts keep every segment whole, with a row for each transaction or a row for each segment.

use std::io::Write;

use landfall_core::{CellKind, Result};

use super::{
    envelope::Place,
    reader::Layout,
    records::{Records, Written},
    segment::Segment,
};
use crate::sparse::Fields;

#[derive(Default)]
pub(super) struct Transactions {
    written: Written,
    json: Vec<u8>,
    row: Fields,
}

impl Layout for Transactions {
    fn names(&self) -> Option<&'static [&'static str]> {
        Some(&["segments"])
    }

    fn take(
        &mut self,
        segment: &Segment<'_>,
        place: Place,
        envelope: &Fields,
        records: &mut Records<'_>,
    ) -> Result<()> {
        let Self { written, json, row } = self;
        written.add(segment, records.limits, "transaction", "set format.mode to \"segments\" or \"loops\"")?;
        json.push(if place == Place::First { b'[' } else { b',' });
        // A tag has no character that JSON escapes.
        json.extend_from_slice(br#"{"tag":""#);
        json.extend_from_slice(segment.tag.as_bytes());
        json.extend_from_slice(br#"","elements":"#);
        segment.write_elements(json);
        json.push(b'}');
        if place == Place::Last {
            json.push(b']');
            row.clear();
            row.extend(envelope);
            row.push("segments", CellKind::Nested, json);
            records.add(&written.text, !written.is_unreadable, row)?;
            written.clear();
            json.clear();
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Segments {
    /// Positions within a transaction count from 1, as acknowledgments give them.
    position: u64,
    value: Vec<u8>,
    row: Fields,
}

impl Layout for Segments {
    fn names(&self) -> Option<&'static [&'static str]> {
        Some(&["position", "tag", "elements"])
    }

    fn take(
        &mut self,
        segment: &Segment<'_>,
        place: Place,
        envelope: &Fields,
        records: &mut Records<'_>,
    ) -> Result<()> {
        let Self { position, value, row } = self;
        *position = if place == Place::First { 1 } else { *position + 1 };
        row.clear();
        row.extend(envelope);
        value.clear();
        // Writing to a vector cannot fail.
        let _ = write!(value, "{position}");
        row.push("position", CellKind::Number, value);
        row.push("tag", CellKind::String, segment.tag.as_bytes());
        value.clear();
        segment.write_elements(value);
        row.push("elements", CellKind::Nested, value);
        records.add(segment.written, segment.is_readable, row)
    }
}

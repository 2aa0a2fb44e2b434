//! Follows the interchanges, groups and transactions, and checks each trailer against what it closes.
//!
//! Every segment must have its place and be counted, so none can be lost or added without the file failing.

use landfall_core::{CellKind, Error, Result, excerpt};

use super::segment::{Segment, Standard, is_tag};
use crate::sparse::Fields;

/// Every row begins with these columns.
pub(super) const NAMES: [&str; 8] = [
    "standard",
    "version",
    "sender",
    "receiver",
    "interchange_control",
    "group_control",
    "transaction_type",
    "transaction_control",
];

/// One kind of envelope.
struct Level {
    header: &'static str,
    trailer: &'static str,
    /// The trailer repeats this element of the header.
    control: usize,
}

const X12: [Level; 3] = [
    Level { header: "ISA", trailer: "IEA", control: 13 },
    Level { header: "GS", trailer: "GE", control: 6 },
    Level { header: "ST", trailer: "SE", control: 2 },
];
const EDIFACT: [Level; 3] = [
    Level { header: "UNB", trailer: "UNZ", control: 5 },
    Level { header: "UNG", trailer: "UNE", control: 5 },
    Level { header: "UNH", trailer: "UNT", control: 1 },
];
const INTERCHANGE: usize = 0;
const GROUP: usize = 1;
const TRANSACTION: usize = 2;

/// What a segment is to the rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// The segment is the header or the trailer of an interchange or a group.
    Around,
    /// The segment is about the interchange itself, as an acknowledgment is.
    Aside,
    First,
    Within,
    Last,
}

struct Open {
    depth: usize,
    level: &'static Level,
    number: u64,
    control: String,
    /// This counts the segments of a transaction, or else the envelopes directly within.
    count: u64,
    counted: &'static str,
}

#[derive(Default)]
pub(super) struct Envelope {
    open: Vec<Open>,
    version: String,
    sender: String,
    receiver: String,
    pub(super) transaction_type: String,
    /// These are the values for [`NAMES`] in the latest transaction.
    pub(super) fields: Fields,
    /// This error says how the latest trailer disagrees with what it closes.
    pub(super) mismatch: Option<Error>,
}

impl Envelope {
    pub(super) fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns the error for an input that ends here, if it must not.
    pub(super) fn cut_short(&self) -> Option<Error> {
        let Open { level, number, .. } = self.open.last()?;
        let header = level.header;
        let trailer = level.trailer;
        Some(Error::file(format!("the file is cut short: the {header} of segment {number} has no {trailer}")))
    }

    pub(super) fn take(&mut self, segment: &Segment<'_>) -> Result<Place> {
        let tag = segment.tag;
        let is_x12 = segment.separators.standard == Standard::X12;
        let levels = if is_x12 { &X12 } else { &EDIFACT };
        if !is_tag(tag) {
            return Err(Error::file(format!(
                "segment {}: {} does not begin with a tag; a value before it may hold the terminator {:?}",
                segment.number,
                excerpt(segment.text.as_bytes()),
                segment.separators.terminator
            )));
        } else if is_x12 && matches!(tag, "BIN" | "BDS") {
            return Err(segment.fault("binary segments cannot be read; have attachments sent as files of their own"));
        }
        let within = self.open.last().map(|open| open.depth);
        if let Some(depth) = levels.iter().position(|level| level.header == tag) {
            // EDIFACT can do without groups, and a message can stand alone.
            let fits = within == depth.checked_sub(1) || !is_x12 && depth == TRANSACTION && within != Some(depth);
            if fits {
                self.begin(segment, depth, &levels[depth]);
                return Ok(if depth == TRANSACTION { Place::First } else { Place::Around });
            }
        } else if let Some(depth) = levels.iter().position(|level| level.trailer == tag) {
            if let Some(open) = self.open.pop_if(|open| open.depth == depth) {
                self.mismatch = open.disagreement(segment).map(|problem| segment.fault(problem));
                return Ok(if depth == TRANSACTION { Place::Last } else { Place::Around });
            }
        } else if let Some(open) = self.open.last_mut().filter(|open| open.depth == TRANSACTION) {
            open.count += 1;
            return Ok(Place::Within);
        } else if is_x12 && within == Some(INTERCHANGE) && matches!(tag, "TA1" | "ISB" | "ISE") {
            return Ok(Place::Aside);
        }
        Err(segment.fault(match self.open.last() {
            Some(Open { depth: TRANSACTION, level, number, .. }) => {
                format!("the {} of segment {number} has no {} before it", level.header, level.trailer)
            }
            Some(Open { depth, level, .. }) => {
                let inner = if is_x12 { &levels[depth + 1] } else { &levels[TRANSACTION] };
                format!("it stands where {} or {} is due", inner.header, level.trailer)
            }
            None => "it stands outside any interchange".to_owned(),
        }))
    }

    fn begin(&mut self, header: &Segment<'_>, depth: usize, level: &'static Level) {
        match self.open.last_mut() {
            Some(outer) => {
                outer.count += 1;
                outer.counted = if depth == GROUP { "groups" } else { "transactions" };
            }
            None => (self.sender, self.receiver) = Default::default(),
        }
        match header.tag {
            "ISA" => {
                self.sender = header.value(6, 1);
                self.receiver = header.value(8, 1);
            }
            "UNB" => {
                self.sender = header.value(2, 1);
                self.receiver = header.value(3, 1);
            }
            "GS" => self.version = header.value(8, 1),
            "ST" => self.transaction_type = header.value(1, 1),
            "UNH" => {
                self.transaction_type = header.value(2, 1);
                self.version = header.value(2, 2) + &header.value(2, 3);
            }
            _ => {}
        }
        // A transaction counts its own header and trailer.
        let (count, counted) = [(0, "groups"), (0, "transactions"), (2, "segments")][depth];
        let control = header.value(level.control, 1);
        self.open.push(Open { depth, level, number: header.number, control, count, counted });
        if depth == TRANSACTION {
            self.describe(header.separators.standard);
        }
    }

    /// Fills in the envelope's columns. They are strings, so that `000000905` and `004010` stay as they are.
    fn describe(&mut self, standard: Standard) {
        let control = |depth| self.open.iter().find(|open| open.depth == depth).map_or("", |open| &open.control);
        let values: [&str; 8] = [
            if standard == Standard::X12 { "x12" } else { "edifact" },
            &self.version,
            &self.sender,
            &self.receiver,
            control(INTERCHANGE),
            control(GROUP),
            &self.transaction_type,
            control(TRANSACTION),
        ];
        self.fields.clear();
        for (name, value) in NAMES.into_iter().zip(values) {
            self.fields.push(name, if value.is_empty() { CellKind::Null } else { CellKind::String }, value.as_bytes());
        }
    }
}

impl Open {
    fn disagreement(&self, trailer: &Segment<'_>) -> Option<String> {
        let Self { level: Level { header, .. }, number, control, count, counted, .. } = self;
        let claimed = trailer.value(1, 1);
        let repeated = trailer.value(2, 1);
        // Some senders pad a number in only one of its two places.
        if repeated.trim_start_matches('0') != control.trim_start_matches('0') {
            let [repeated, control] = [&repeated, control].map(|it| excerpt(it.as_bytes()));
            return Some(format!(
                "its control number is {repeated}, but that of the {header} of segment {number} is {control}"
            ));
        }
        let claimed = match claimed.parse::<u64>() {
            Ok(claimed) if claimed == *count => return None,
            Ok(claimed) => claimed.to_string(),
            Err(_) => excerpt(claimed.as_bytes()),
        };
        Some(format!("its count of {counted} is {claimed}, but the {header} of segment {number} has {count}"))
    }
}

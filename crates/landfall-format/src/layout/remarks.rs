//! Writes the notices about rows that were left out, and about those that were kept in doubt.

use std::collections::BTreeMap;

use landfall_core::{LeftOutAs, excerpt};

use super::{Row, TableLayout};

/// One notice names at most this many rows.
const NAMED_MAX: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Remark {
    Title,
    Empty,
    Repeat,
    Total,
    Note,
    /// The row is the header of a further table.
    Table,
    /// The row is the title of a further table.
    Caption,
    /// The row is a header that continues a table above it, but with other columns or in another order.
    Varied,
    HeaderRecord,
    TrailerRecord,
    KeptHeader,
}

impl Remark {
    /// Returns the reason that is kept with a line which has been left out with this remark.
    pub(crate) fn reason(self) -> LeftOutAs {
        match self {
            Self::Title | Self::Caption | Self::HeaderRecord => LeftOutAs::Title,
            Self::Repeat | Self::Table | Self::Varied | Self::KeptHeader => LeftOutAs::Header,
            Self::Total => LeftOutAs::Total,
            Self::Note | Self::Empty | Self::TrailerRecord => LeftOutAs::Note,
        }
    }

    /// Returns the wording for one row, the wording for several, and what the user can do.
    fn wording(self) -> [&'static str; 3] {
        const KEEP: &str = " To keep all that follows the header, set format.skip_tail = 0.";
        match self {
            Self::Title => [
                "looks like a title and was left out",
                "look like a title and were left out",
                " Set format.skip_head to choose where the table starts.",
            ],
            Self::Empty => ["has no values and was left out", "have no values and were left out", ""],
            Self::Repeat => ["repeats the header and was left out", "repeat the header and were left out", ""],
            Self::Total => ["looks like a total and was left out", "look like totals and were left out", KEEP],
            Self::Note => ["looks like a note and was left out", "look like notes and were left out", KEEP],
            Self::Table => [
                "is the header of another table, which was read as a part of its own",
                "are the headers of other tables, which were read as parts of their own",
                " Set format.stop_at to read only the first table, or format.skip_tail = 0 to read all as one.",
            ],
            Self::Caption => [
                "looks like the title of the table below it and was left out",
                "look like titles of the tables below them and were left out",
                KEEP,
            ],
            Self::Varied => [
                "is a header that comes again, and the rows below it fill its columns by name",
                "are headers that come again, and the rows below them fill their columns by name",
                "",
            ],
            Self::HeaderRecord => [
                "is a header record and was left out",
                "are header records and were left out",
                " Set format.skip_head to choose where the table starts.",
            ],
            Self::TrailerRecord => {
                ["is a trailer record and was left out", "are trailer records and were left out", KEEP]
            }
            Self::KeptHeader => [
                "may begin another table, but was read as a record",
                "may begin other tables, but were read as records",
                " To read only the first table, set format.stop_at.",
            ],
        }
    }
}

/// For each remark, the first rows that it applies to and the count of all.
#[derive(Debug, Default)]
pub(crate) struct Remarks {
    made: BTreeMap<Remark, (Vec<(u64, String)>, u64)>,
    muted: Vec<Remark>,
}

impl Remarks {
    /// Makes none of the remarks that the feed's earlier files have drawn already, since those are no guesses.
    pub(crate) fn after(layout: &TableLayout) -> Self {
        let facts = &layout.facts;
        let known = [
            (Remark::Title, facts.has_title),
            (Remark::Total, !facts.total_labels.is_empty()),
            (Remark::Note, facts.has_notes),
            (Remark::HeaderRecord, facts.header_tag.is_some()),
            (Remark::TrailerRecord, facts.header_tag.is_some()),
        ];
        let muted = known.into_iter().filter(|(_, is_known)| *is_known && layout.is_known);
        Self { made: BTreeMap::new(), muted: muted.map(|(remark, _)| remark).collect() }
    }

    pub(super) fn has(&self, remark: Remark) -> bool {
        self.made.contains_key(&remark)
    }

    pub(crate) fn add(&mut self, remark: Remark, row: &Row<'_>) {
        self.add_line(remark, row.number, row.text);
    }

    pub(crate) fn add_line(&mut self, remark: Remark, number: u64, text: &[u8]) {
        if self.muted.contains(&remark) {
            return;
        }
        let (named, count) = self.made.entry(remark).or_default();
        *count += 1;
        if named.len() < NAMED_MAX {
            named.insert(named.partition_point(|(other, _)| *other < number), (number, excerpt(text)));
        }
    }

    /// `unit` is what the numbers count, with a capital.
    pub(crate) fn notices(&self, unit: &str) -> impl Iterator<Item = String> {
        self.made.iter().map(move |(remark, (named, count))| {
            let [one, several, advice] = remark.wording();
            let mut list: Vec<String> = named.iter().map(|(number, text)| format!("{number} ({text})")).collect();
            let unnamed = count - named.len() as u64;
            let last = if unnamed > 0 { format!("{unnamed} more") } else { list.pop().unwrap_or_default() };
            match list.is_empty() {
                true => format!("{unit} {last} {one}.{advice}"),
                false => format!("{unit}s {} and {last} {several}.{advice}", list.join(", ")),
            }
        })
    }
}

//! Tells totals and subtotals from records.
//!
//! A label alone proves nothing, since a customer can be called Total. A line is left out only if its numbers are also
//! the sums of three or more rows right above it, or of fewer where the feed has had totals with that label before.
//! With less proof a labelled line is rejected, so it neither lands as a record nor vanishes.

use memchr::memmem;

use super::{
    Claim, Doubt, Remark, Row, Verdict,
    claim::Labelled,
    sums::{Comparison, Sums},
    value::is_word,
    words::{self, Label},
};

const PROOF_ROWS: u64 = 3;
const LABELS_MAX: usize = 16;
/// This stands for the labels that name the group of rows above them, such as `North Total`.
const GROUP_LABEL: &str = "* total";
/// This stands for the labels that follow the name of their group, as in `North,Total`.
const LATER_LABEL: &str = "*, total";

/// The sums at a row from which a later total may count.
struct Start {
    sums: Sums,
    /// The total that ended there has this level: 0 for a subtotal, 1 for a total of subtotals, and so on.
    level: usize,
}

/// Other places from which a total may count, of which only the latest are kept.
#[derive(Clone, Copy)]
enum Break {
    Gap,
    Rejected,
    Header,
}

pub(crate) struct Totals {
    /// The feed's totals have had these labels, in lower case.
    pub(crate) labels: Vec<String>,
    width: usize,
    sums: Sums,
    /// These are the top of the table, and then the end of the latest total of each level, the lowest last.
    starts: Vec<Start>,
    breaks: [Option<Sums>; 3],
    /// These are the sums below the first row, which may be a summary of the others.
    below_first: Option<Sums>,
    /// This is the text of the latest record, or nothing if a total has come since.
    previous: Vec<u8>,
    /// A line that may be a record is missing from the sums, so they cannot show that a labelled line is no total.
    is_incomplete: bool,
}

impl Totals {
    pub(crate) fn new(labels: Vec<String>, width: usize) -> Self {
        let starts = vec![Start { sums: Sums::default(), level: usize::MAX }];
        Self {
            labels,
            width,
            sums: Sums::default(),
            starts,
            breaks: Default::default(),
            below_first: None,
            previous: Vec::new(),
            is_incomplete: false,
        }
    }

    /// Begins the sums again, for a table with other columns.
    pub(crate) fn restart(&mut self, width: usize) {
        *self = Self::new(std::mem::take(&mut self.labels), width);
    }

    /// Notes that the header has come again.
    pub(crate) fn pass_header(&mut self) {
        self.mark(Break::Header);
    }

    /// Adds a record to the sums. One that will be rejected for its fields adds nothing.
    pub(crate) fn add(&mut self, row: &Row<'_>) {
        if row.follows_gap {
            self.mark(Break::Gap);
        }
        if !row.is_damaged && row.fields.is_none_or(|fields| fields == self.width) {
            self.sums.add(row);
            self.below_first.get_or_insert_with(|| self.sums.clone());
            row.text.clone_into(&mut self.previous);
        } else {
            self.is_incomplete |= row.is_damaged || row.count() > 1;
        }
    }

    /// Judges a claim. Returns `None` if the row is a record. Unless the claim is settled, every row above must have
    /// been added.
    pub(crate) fn judge(&mut self, row: &Row<'_>, claim: Claim) -> Option<Verdict> {
        let follows_total = self.previous.is_empty() && self.sums.has_rows();
        let verdict = match claim {
            // The row is added as any other, so that the sums are the same where they are worked out later.
            Claim::Settled(verdict) => {
                self.add(row);
                if verdict == Verdict::LeftOut(Remark::HeaderRecord) {
                    self.pass_header();
                }
                return Some(verdict);
            }
            Claim::Labelled(Labelled { label: Label::Figure, is_suspect, has_other_values, .. }) => {
                (is_suspect || follows_total && !has_other_values).then_some(Verdict::Rejected(Doubt::Figure))
            }
            Claim::Labelled(labelled) => self.judge_labelled(row, labelled),
            Claim::GroupTotal(column) => self.judge_group_total(row, column),
            Claim::Unlabelled { has_label, follows_note } => match self.find_sum(row, false) {
                Some((_, found)) if has_label && is_proof(found) && (found.sums > 1 || row.count() < self.width) => {
                    Some(Verdict::LeftOut(Remark::Total))
                }
                Some((_, found)) if found.terms > 1 => Some(Verdict::Rejected(Doubt::Sums)),
                _ => (follows_note || has_label && follows_total).then_some(Verdict::Rejected(Doubt::Figure)),
            },
            Claim::Trailer => {
                let is_proven = self.comparisons(row, true).any(|(_, found)| found.has_count || found.sums > 0);
                Some(if is_proven {
                    Verdict::LeftOut(Remark::TrailerRecord)
                } else {
                    Verdict::Rejected(Doubt::Trailer)
                })
            }
        };
        if verdict.is_none() {
            self.add(row);
            // The next group's total counts from here, even though this one has landed.
            if matches!(claim, Claim::GroupTotal(_)) {
                self.mark(Break::Rejected);
            }
            return None;
        }
        if matches!(verdict, Some(Verdict::Rejected(_))) {
            if !matches!(claim, Claim::Labelled(Labelled { is_unlike_records: true, .. })) {
                self.sums.add_rejected(row);
                self.is_incomplete = true;
            }
            self.mark(Break::Rejected);
        }
        self.previous.clear();
        verdict
    }

    fn judge_labelled(&mut self, row: &Row<'_>, labelled: Labelled) -> Option<Verdict> {
        let Labelled { label, column, is_short, is_unlike_records, has_other_values, is_suspect } = labelled;
        let written = row.value(column);
        let names_group = label == Label::Qualified
            && (is_unlike_records || !has_other_values)
            && words::names_group_of(written, &self.previous);
        let spelling = if names_group { GROUP_LABEL.to_owned() } else { words::spelling(written) };
        let rejected = Some(Verdict::Rejected(Doubt::Total));
        let is_known = self.labels.contains(&spelling);
        let exact = self.find_sum(row, is_short);
        let proof = exact.filter(|(_, found)| is_proof(*found)).or_else(|| self.find_loose_proof(row, labelled));
        let Some((start, found)) = proof.or(exact) else {
            // A report's total has its rates and averages beside its sums.
            let sums_needed = if written.contains(&b':') { 1 } else { 2 };
            let has_sums = |found: Comparison| found.sums >= sums_needed && found.terms >= PROOF_ROWS;
            let is_mixed = || row.lead().0 == column && self.comparisons(row, is_short).any(|(_, it)| has_sums(it));
            let may_be_total = !has_other_values && (is_known || self.is_incomplete);
            return if is_suspect || names_group || may_be_total || is_mixed() { rejected } else { None };
        };
        // `Total Energies` is a name, unless more than one number or the shape of the line says otherwise.
        let is_label = label == Label::Total
            || is_known
            || names_group
            || is_unlike_records
            || found.sums > 1
            || !has_other_values && words::is_named_total(written);
        if is_known || is_label && is_proof(found) {
            let is_lasting = !spelling.contains(|c: char| c.is_ascii_digit());
            if !is_known && is_lasting && self.labels.len() < LABELS_MAX {
                self.labels.push(spelling);
            }
            self.close(start);
            return Some(Verdict::LeftOut(Remark::Total));
        }
        if is_proof(found) {
            return Some(Verdict::Rejected(Doubt::Sums));
        }
        // A zero at the top of the table is the sum of nothing.
        let is_chance = !found.has_rows && label != Label::Total && self.labels.is_empty();
        if is_suspect || names_group || !is_chance { rejected } else { None }
    }

    /// The line is a record unless it goes on with the group of the record above, and it or an earlier one is proven.
    fn judge_group_total(&mut self, row: &Row<'_>, column: usize) -> Option<Verdict> {
        let is_above = |value: &[u8]| memmem::find(&self.previous, value).is_some();
        let mut group = row.filled().filter(|(other, value)| *other < column && is_word(value));
        if !group.all(|(_, name)| is_above(name)) || is_above(row.value(column)) {
            return None;
        }
        let is_known = self.labels.iter().any(|label| label == LATER_LABEL);
        let Some((start, _)) = self.find_sum(row, false).filter(|(_, found)| is_known || is_proof(*found)) else {
            return is_known.then_some(Verdict::Rejected(Doubt::Total));
        };
        if !is_known {
            self.labels.push(LATER_LABEL.to_owned());
        }
        self.close(start);
        Some(Verdict::LeftOut(Remark::Total))
    }

    /// Compares the row with the sums from each place where a total may begin. Each result comes with its index in
    /// `starts`, if it has one.
    fn comparisons(&self, row: &Row<'_>, is_shifted: bool) -> impl Iterator<Item = (Option<usize>, Comparison)> {
        let starts = self.starts.iter().enumerate().rev().map(|(index, start)| (Some(index), &start.sums));
        let breaks = self.breaks.iter().flatten().map(|sums| (None, sums));
        starts.chain(breaks).map(move |(index, sums)| (index, self.sums.compare(sums, row, is_shifted)))
    }

    /// Finds the rows that the line is the sum of. Only right below a header can there be none.
    fn find_sum(&self, row: &Row<'_>, is_shifted: bool) -> Option<(Option<usize>, Comparison)> {
        let header = self.breaks[Break::Header as usize].as_ref().unwrap_or(&self.starts[0].sums);
        let is_at_top = !self.sums.has_rows_since(header);
        let sums = self.comparisons(row, is_shifted).filter(|(_, it)| it.adds_up && (it.has_rows || is_at_top));
        sums.min_by_key(|(_, found)| !is_proof(*found))
    }

    /// A report may write 0 where it adds nothing up, and may have a summary as its first row. Chance explains such a
    /// match more easily, so a line that would otherwise land needs two sums.
    fn find_loose_proof(&self, row: &Row<'_>, labelled: Labelled) -> Option<(Option<usize>, Comparison)> {
        let Labelled { is_short, is_suspect, .. } = labelled;
        let below_first = self.below_first.iter().map(|sums| (None, self.sums.compare(sums, row, is_short)));
        let all = self.comparisons(row, is_short).chain(below_first);
        all.map(|(start, found)| (start, Comparison { adds_up: found.adds_up_but_for_zeros, ..found }))
            .find(|(_, found)| is_proof(*found) && (is_suspect || found.sums > 1))
    }

    /// Ends the group that began at `starts[start]`, or at a break, and those within it.
    fn close(&mut self, start: Option<usize>) {
        let within = start.map_or(self.starts.len(), |start| start + 1);
        let level = self.starts.get(within).map_or(0, |inner| inner.level + 1);
        self.starts.truncate(within);
        self.starts.pop_if(|earlier| earlier.level == level);
        self.starts.push(Start { sums: self.sums.clone(), level });
    }

    fn mark(&mut self, place: Break) {
        self.breaks[place as usize] = Some(self.sums.clone());
    }
}

/// One number that is repeated is no sum, however many rows lack one.
fn is_proof(found: Comparison) -> bool {
    found.adds_up && found.rows >= PROOF_ROWS && found.terms > 1
}

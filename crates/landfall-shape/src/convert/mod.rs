//! One column of raw cells becomes one Arrow array.

mod faults;
mod fixed;
mod reader;
mod reasons;
mod variable;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
pub(crate) use faults::{Faults, write_cell_as_json};
use landfall_core::{Cell, CellKind, ColumnType, Origin, RawBatch, RejectCode, Result};
pub(crate) use variable::repeated_text;

use crate::{
    Coverage,
    convention::{Choices, Convention, Question},
    declared::{Declared, DeclaredCurrency},
    evidence::{Evidence, Forms},
    meeting::Meeting,
    notation::Notation,
    options::OnMismatch,
    parse::{Field, Rigor, Side},
    rules::{Doubts, Rules, Typed, Verdict, remembered_currency},
    typing::Standing,
};

/// How one file fills one column.
#[derive(Debug)]
pub(crate) struct Converter {
    name: String,
    column_type: ColumnType,
    origin: Origin,
    rules: Rules,
    rigor: Rigor,
    declared: Option<Arc<Declared>>,
    on_mismatch: OnMismatch,
    doubts: Doubts,
    learnt: Option<Convention>,
    choices: Choices,
    /// A point is taken for the decimal mark on grounds that any further value could undo.
    presumes_point: bool,
    /// What the config says or, failing that, what the column has shown.
    currency: DeclaredCurrency,
    /// The side of an account that is below zero, if the config or the file says.
    negative: Option<Side>,
    may_be_codes: bool,
    /// The rest of the file could still show its fractions to be codes.
    watches_fractions: bool,
    /// The forms of plain number that may go to the fast parser, unless all may.
    fast_forms: Option<Forms>,
    /// What the sample showed and what came of it, if the rest of the file could still change that.
    sample: Option<(Evidence, Verdict)>,
    /// Whether that is the verdict on the sample alone. Most batches add nothing to it.
    sample_holds: bool,
    /// The type that the file itself gives the column.
    own: Option<ColumnType>,
    /// Where the column has a structure, the only kind of cell that is known to have it too.
    structured_kind: Option<CellKind>,
}

impl Converter {
    pub fn new(meeting: Meeting<'_>, on_mismatch: OnMismatch) -> Self {
        let (evidence, learnt) = (meeting.evidence(), meeting.learnt());
        let Meeting { column, declared, rules, doubts, shown, coverage, .. } = meeting;
        let structured_kind = column.nested.as_ref().map(|nested| match shown.and_then(|shown| shown.structure) {
            Some(structure) if nested.holds(structure) => CellKind::Nested,
            _ => CellKind::Null,
        });
        let sample = (coverage == Coverage::Sample && rules.can_change(column.column_type)).then(|| {
            let mut verdict = rules.judge_alone(&evidence, doubts);
            verdict.typed = Typed::of(column);
            (evidence, verdict)
        });
        // The types of a sample file were inferred, so `007` is no more an integer for them than for any such type.
        let is_chosen = matches!(rules.standing, Standing::Fixed(_, Origin::Declared | Origin::Table))
            || declared.is_some_and(|entry| entry.column_type.is_some() && entry.origin == Origin::Declared);
        let is_decimal = matches!(column.column_type, ColumnType::Decimal { .. });
        let watches_fractions = is_decimal && sample.is_some() && rules.could_have_codes(&evidence);
        let limits = [
            watches_fractions.then(|| evidence.fractions.harmless_forms()),
            column.may_be_codes.then_some(Forms::OF_CODES),
        ];
        let currency = match declared.map_or(DeclaredCurrency::Unset, |entry| entry.currency) {
            DeclaredCurrency::Unset => {
                remembered_currency(column).map_or(DeclaredCurrency::Unset, DeclaredCurrency::Only)
            }
            set => set,
        };
        Self {
            presumes_point: rules.presumes_point(learnt, &evidence, doubts),
            currency,
            negative: declared.and_then(|entry| entry.negative).or_else(|| rules.negative_side(&evidence)),
            may_be_codes: column.may_be_codes,
            watches_fractions,
            fast_forms: limits.into_iter().flatten().reduce(Forms::shared_with),
            name: column.name.clone(),
            column_type: column.column_type,
            origin: column.origin,
            rigor: if is_chosen { Rigor::Lenient } else { Rigor::Strict },
            declared: declared.cloned(),
            on_mismatch,
            doubts,
            learnt,
            choices: rules.choose(learnt, &evidence, doubts),
            sample_holds: sample.is_none_or(|(evidence, verdict)| rules.judge_alone(&evidence, doubts) == verdict),
            rules,
            sample,
            own: evidence.own,
            structured_kind,
        }
    }

    fn notation(&self) -> &Notation {
        &self.rules.notation
    }

    /// The convention by which this file is read, if its values can teach the column nothing more.
    fn settled(&self, question: Question) -> Option<Convention> {
        let choice = self.choices.of(question);
        (choice.is_sure && self.learnt.is_some_and(|learnt| learnt.question() == question)).then_some(choice.convention)
    }

    /// A required column cannot be left null, so its row is rejected.
    fn rescues(&self) -> bool {
        self.on_mismatch == OnMismatch::Rescue && !self.declared.as_ref().is_some_and(|entry| entry.required)
    }

    /// The cells under `batch.names[source]`, null where they do not fit; or nothing if they call for another type.
    pub fn convert(&self, batch: &RawBatch<'_>, source: usize, faults: &mut Faults<'_>) -> Result<Option<ArrayRef>> {
        if let Some(kind) = self.structured_kind
            && batch.column(source).any(|cell| cell.kind() != kind && !is_absent(cell))
        {
            return Ok(None);
        }
        let evidence = self.sample.map(|(evidence, _)| evidence);
        let mut pass = Pass { converter: self, batch, source, faults, evidence, validity: None };
        let array = pass.array()?;
        let holds = match (&pass.evidence, &self.sample) {
            (Some(evidence), Some((sampled, _))) if evidence == sampled => self.sample_holds,
            (Some(evidence), Some((sampled, verdict))) => {
                self.rules.judge_alone(evidence, self.doubts) == *verdict
                    && (!self.watches_fractions || sampled.fractions.is_kept_to_by(&evidence.fractions))
            }
            _ => true,
        };
        Ok(holds.then_some(array))
    }

    /// Holds a converted column to `required` and `pattern`.
    pub fn check(&self, array: &ArrayRef, batch: &RawBatch<'_>, source: Option<usize>, faults: &mut Faults<'_>) {
        let Some(declared) = &self.declared else { return };
        if declared.required && array.null_count() > 0 {
            for row in (0..array.len()).filter(|row| array.is_null(*row)) {
                let cell = source.map_or(Cell::NULL, |source| batch.cells[row * batch.names.len() + source]);
                faults.add(row, &self.name, cell, RejectCode::MissingRequired, || reasons::missing(declared));
            }
        }
        if let (Some(pattern), Some(source)) = (&declared.pattern, source) {
            for (row, cell) in batch.column(source).enumerate().filter(|(row, _)| array.is_valid(*row)) {
                let text = batch.bytes(cell);
                if !pattern.anchored.is_match(text) {
                    faults.add(row, &self.name, cell, RejectCode::PatternMismatch, || {
                        reasons::unmatched(text, declared, pattern)
                    });
                }
            }
        }
    }
}

/// The conversion of one column of one batch.
struct Pass<'a, 'f> {
    converter: &'a Converter,
    batch: &'a RawBatch<'a>,
    source: usize,
    faults: &'a mut Faults<'f>,
    /// The sample's, with each cell that could change the verdict.
    evidence: Option<Evidence>,
    /// Made at the first null.
    validity: Option<BooleanBufferBuilder>,
}

impl Pass<'_, '_> {
    /// Reads a cell of a column that is not text, the slow and general way. Nothing means null, or a fault.
    #[inline(never)]
    fn read<T>(&mut self, row: usize, cell: Cell, read: impl FnOnce(CellKind, &[u8]) -> Option<T>) -> Option<T> {
        let (Converter { name, rules, rigor, own, .. }, notation) = (self.converter, self.converter.notation());
        let (kind, field) = (cell.kind(), Field::of(self.batch, cell));
        // Zero-padded amounts all come this way, and a fixed column has nothing to learn from them.
        let is_mute = *rigor == Rigor::Lenient
            && rules.question == Some(Question::Marks)
            && !self.converter.presumes_point
            && field.text().iter().all(|byte| matches!(byte, b'0'..=b'9' | b' ' | b'+' | b'-'));
        if let Some(evidence) = self.evidence.as_mut().filter(|_| !is_mute) {
            evidence.add(kind, field, notation);
        }
        let text = if *rigor == Rigor::Lenient { field.text().trim_ascii() } else { field.text() };
        // Base64 can spell a number or a null word, and means neither.
        let is_bytes = *own == Some(ColumnType::Bytes);
        let is_null = match kind {
            CellKind::Null => true,
            _ if is_bytes => false,
            CellKind::Boolean | CellKind::Nested => false,
            _ => text.is_empty() || notation.is_null_word(text),
        };
        let value = if is_null || is_bytes { None } else { read(kind, text) };
        if value.is_none() {
            self.set_null(row);
            if !is_null && self.converter.rescues() {
                self.faults.rescue(row, name, kind, field.text());
            } else if !is_null {
                self.faults.add(row, name, cell, RejectCode::TypeMismatch, || self.converter.mismatch(kind, text));
            }
        }
        value
    }

    #[inline]
    fn set_null(&mut self, row: usize) {
        let all_valid = || {
            let mut validity = BooleanBufferBuilder::new(self.batch.rows.len());
            validity.append_n(self.batch.rows.len(), true);
            validity
        };
        self.validity.get_or_insert_with(all_valid).set_bit(row, false);
    }

    fn take_nulls(&mut self) -> Option<NullBuffer> {
        self.validity.take().map(|mut validity| NullBuffer::new(validity.finish()))
    }
}

/// Whether a cell is null in a column of any type.
#[inline]
fn is_absent(cell: Cell) -> bool {
    cell.kind() == CellKind::Null || cell.kind() == CellKind::Untyped && cell.is_empty()
}

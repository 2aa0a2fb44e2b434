//! Converts one column of raw cells into one Arrow array.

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
    column_binding::ColumnBinding,
    convention::{Choices, Convention, Question},
    declared::{Declared, DeclaredCurrency},
    evidence::{Evidence, Forms},
    notation::Notation,
    options::OnMismatch,
    parse::{Field, Side, Strictness},
    rules::{Doubts, Rules, Typed, Verdict, remembered_currency},
    typing::TypePolicy,
};

/// Converts the values of one column of one file.
#[derive(Debug)]
pub(crate) struct Converter {
    name: String,
    column_type: ColumnType,
    origin: Origin,
    rules: Rules,
    strictness: Strictness,
    declared: Option<Arc<Declared>>,
    on_mismatch: OnMismatch,
    doubts: Doubts,
    learnt: Option<Convention>,
    choices: Choices,
    /// The point is presumed to be the decimal mark, and any later value could disprove that.
    presumes_point: bool,
    /// The currency comes from the config or, failing that, from the column's earlier values.
    currency: DeclaredCurrency,
    /// Amounts on this side of an account are negative, according to the config or the file.
    negative: Option<Side>,
    may_be_codes: bool,
    /// The rest of the file could still show that the column's fractions are codes.
    watches_fractions: bool,
    /// Only these forms of plain number may go to the fast parser. `None` allows all of them.
    fast_forms: Option<Forms>,
    /// The sample's evidence and verdict are kept while the rest of the file could still change the verdict.
    sample: Option<(Evidence, Verdict)>,
    /// The sample's evidence alone gives that verdict. This is cached because most batches add no evidence.
    sample_holds: bool,
    /// The file itself gives the column this type.
    own_type: Option<ColumnType>,
    /// If the column has a nested structure, only cells of this kind are known to match it.
    structured_kind: Option<CellKind>,
}

impl Converter {
    pub fn new(column_binding: ColumnBinding<'_>, on_mismatch: OnMismatch) -> Self {
        let evidence = column_binding.evidence();
        let learnt = column_binding.learnt();
        let ColumnBinding { column, declared, rules, doubts, observed, coverage, .. } = column_binding;
        let structured_kind =
            column.nested.as_ref().map(|nested| match observed.and_then(|observed| observed.structure) {
                Some(structure) if nested.holds(structure) => CellKind::Nested,
                _ => CellKind::Null,
            });
        let sample = (coverage == Coverage::Sample && rules.can_change(column.column_type)).then(|| {
            let mut verdict = rules.judge_alone(&evidence, doubts);
            verdict.typed = Typed::of(column);
            (evidence, verdict)
        });
        // A sample file's types were inferred, so they are as strict as any inferred type: `007` is not an integer.
        let is_chosen = matches!(rules.policy, TypePolicy::Fixed(_, Origin::Declared | Origin::Table))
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
            strictness: if is_chosen { Strictness::Lenient } else { Strictness::Strict },
            declared: declared.cloned(),
            on_mismatch,
            doubts,
            learnt,
            choices: rules.choose(learnt, &evidence, doubts),
            sample_holds: sample.is_none_or(|(evidence, verdict)| rules.judge_alone(&evidence, doubts) == verdict),
            rules,
            sample,
            own_type: evidence.own_type,
            structured_kind,
        }
    }

    fn notation(&self) -> &Notation {
        &self.rules.notation
    }

    /// Returns the convention by which this file is read, if no further value can change it.
    fn settled(&self, question: Question) -> Option<Convention> {
        let choice = self.choices.of(question);
        (choice.is_sure && self.learnt.is_some_and(|learnt| learnt.question() == question)).then_some(choice.convention)
    }

    /// Tells whether a value that does not fit goes to `_rescued`. A required column cannot be left null, so its row is
    /// rejected instead.
    fn rescues(&self) -> bool {
        self.on_mismatch == OnMismatch::Rescue && !self.declared.as_ref().is_some_and(|entry| entry.required)
    }

    /// Tells whether each value that fits the file's own type lands as it is, and cannot change the verdict.
    fn keeps_own_values(&self) -> bool {
        self.own_type == Some(self.column_type)
            && !self.is_scaled()
            && !self.presumes_point
            && self.fast_forms.is_none()
            && (self.column_type == ColumnType::Text || !self.notation().has_numeric_null_word)
            && self.sample.as_ref().is_none_or(|(evidence, _)| evidence.has_values())
    }

    /// Tells whether an array of the file's own type needs no look at its cells.
    pub fn takes_own_array(&self) -> bool {
        self.structured_kind.is_none() && self.keeps_own_values() && self.sample_holds
    }

    /// Tells whether [`Self::check`] can find no fault.
    pub fn is_unchecked(&self) -> bool {
        self.declared.as_ref().is_none_or(|declared| !declared.required && declared.pattern.is_none())
    }

    fn is_scaled(&self) -> bool {
        self.declared.as_ref().is_some_and(|entry| entry.implied_decimals > 0)
    }

    /// Converts the cells under `batch.names[source]`, with a null for each that does not fit. Returns `None` if the
    /// cells call for another type.
    pub fn convert(&self, batch: &RawBatch<'_>, source: usize, faults: &mut Faults<'_>) -> Result<Option<ArrayRef>> {
        if let Some(kind) = self.structured_kind
            && batch.column(source).any(|cell| cell.kind() != kind && !is_absent(cell))
        {
            return Ok(None);
        }
        if let Some(Some(array)) = batch.arrays.get(source)
            && self.keeps_own_values()
        {
            return Ok(self.sample_holds.then(|| array.clone()));
        }
        let evidence = self.sample.map(|(evidence, _)| evidence);
        let mut pass = Pass { converter: self, batch, source, faults, evidence, validity: None };
        let array = pass.array()?;
        let holds = match (&pass.evidence, &self.sample) {
            (Some(evidence), Some((sampled, _))) if evidence == sampled => self.sample_holds,
            (Some(evidence), Some((sampled, verdict))) => {
                self.rules.judge_alone(evidence, self.doubts) == *verdict
                    && (!self.watches_fractions || sampled.fractions.is_consistent_with(&evidence.fractions))
            }
            _ => true,
        };
        Ok(holds.then_some(array))
    }

    /// Checks a converted column against `required` and `pattern`. A record that `deletes` marks needs no value.
    pub fn check(
        &self,
        array: &ArrayRef,
        batch: &RawBatch<'_>,
        source: Option<usize>,
        deletes: &[bool],
        faults: &mut Faults<'_>,
    ) {
        let Some(declared) = &self.declared else { return };
        if declared.required && array.null_count() > 0 {
            for row in (0..array.len()).filter(|row| array.is_null(*row) && deletes.get(*row) != Some(&true)) {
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
    /// The evidence starts as the sample's, and gains each cell that could change the verdict.
    evidence: Option<Evidence>,
    /// The validity bitmap is allocated at the first null.
    validity: Option<BooleanBufferBuilder>,
}

impl Pass<'_, '_> {
    /// Reads a cell of a non-text column by the slow, general path. Returns `None` for a null or a fault.
    #[inline(never)]
    fn read<T>(&mut self, row: usize, cell: Cell, read: impl FnOnce(CellKind, &[u8]) -> Option<T>) -> Option<T> {
        let Converter { name, rules, strictness, own_type, .. } = self.converter;
        let notation = self.converter.notation();
        let kind = cell.kind();
        let field = Field::of(self.batch, cell);
        // Every zero-padded amount takes this path, and a column of fixed type has nothing to learn from them.
        let gives_no_evidence = *strictness == Strictness::Lenient
            && rules.question == Some(Question::Marks)
            && !self.converter.presumes_point
            && field.text().iter().all(|byte| matches!(byte, b'0'..=b'9' | b' ' | b'+' | b'-'));
        if !gives_no_evidence && let Some(evidence) = &mut self.evidence {
            evidence.add(kind, field, notation);
        }
        let text = if *strictness == Strictness::Lenient { field.text().trim_ascii() } else { field.text() };
        // Base64 can spell a number or a null word, and means neither.
        let is_bytes = *own_type == Some(ColumnType::Bytes);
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

/// Tells whether a cell is null in a column of any type.
#[inline]
fn is_absent(cell: Cell) -> bool {
    cell.kind() == CellKind::Null || cell.kind() == CellKind::Untyped && cell.is_empty()
}

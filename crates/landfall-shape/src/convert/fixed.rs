//! Converts columns of fixed width. A tight loop with an inlined parser takes the usual cells, and leaves the others to
//! the general reader.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray,
    types::{Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType},
};
use arrow_buffer::BooleanBuffer;
use landfall_core::{Cell, CellKind, ColumnType, RawBatch, Result};

use super::{Converter, Pass, is_absent};
use crate::{
    convention::Question,
    evidence::Forms,
    parse::{Field, Marks, Moment, Number, Strictness, lookalike, plain, time_of_day},
    typing::TypePolicy,
};

/// This byte never occurs in UTF-8. With it as their decimal mark, the fast parsers take only whole numbers.
const NO_MARK: u8 = 0xff;

impl Pass<'_, '_> {
    pub(super) fn array(&mut self) -> Result<ArrayRef> {
        let converter = self.converter;
        let settled = converter.settled(Question::Marks).map_or(NO_MARK, |it| converter.notation().marks(it).decimal);
        let point = move |kind| if kind == CellKind::Number { b'.' } else { settled };
        Ok(match converter.column_type {
            ColumnType::Text => self.text()?,
            ColumnType::Json => self.json()?,
            ColumnType::Bytes => self.bytes()?,
            ColumnType::Boolean => self.booleans(),
            ColumnType::Integer => self.primitives::<Int64Type>(
                #[inline(always)]
                |_, field| plain::integer(field),
                |kind, text| converter.integer(converter.number(kind, text)?),
            ),
            ColumnType::Decimal { precision, scale } => {
                let whole_room = usize::from(precision - scale);
                let general = |kind, text: &[u8]| converter.decimal(converter.number(kind, text)?, precision, scale);
                match converter.fast_forms {
                    None => self.primitives::<Decimal128Type>(
                        #[inline(always)]
                        move |kind, field| plain::decimal(field, point(kind), whole_room, scale.into()),
                        general,
                    ),
                    // A fraction that the format types as a number is evidence against codes, so it must take the
                    // general path.
                    Some(forms) => self.primitives::<Decimal128Type>(
                        #[inline(always)]
                        move |kind, field| {
                            let mark = if kind == CellKind::Number { NO_MARK } else { settled };
                            let takes = |places| forms.meets(Forms::of(field.text(), places));
                            plain::decimal_if(field, mark, whole_room, scale.into(), takes)
                        },
                        general,
                    ),
                }
            }
            ColumnType::Float => self.primitives::<Float64Type>(
                #[inline(always)]
                |kind, field| {
                    let marks = Marks { decimal: point(kind), ..Marks::JSON };
                    // Exponents are usual in a float column, and tell nothing new about it.
                    let long = || converter.to_float(Number::parse(field.text(), marks, Strictness::Strict)?);
                    plain::float(field, marks.decimal).or_else(long)
                },
                |kind, text| converter.float(kind, text),
            ),
            ColumnType::Date => self.primitives::<Date32Type>(
                #[inline(always)]
                |_, field| converter.plain_moment(field).filter(|moment| moment.time_micros.is_none())?.to_date(),
                |_, text| converter.moment(text)?.to_date(),
            ),
            ColumnType::Time => self.primitives::<Time64MicrosecondType>(
                |_, field| time_of_day(field.text(), Strictness::Strict),
                |_, text| converter.time(text),
            ),
            ColumnType::Timestamp => self.primitives::<TimestampMicrosecondType>(
                #[inline(always)]
                |_, field| converter.plain_moment(field)?.to_local(),
                |_, text| converter.moment(text)?.to_local(),
            ),
            ColumnType::TimestampTz => self.primitives::<TimestampMicrosecondType>(
                #[inline(always)]
                |_, field| converter.plain_moment(field)?.to_instant(),
                |_, text| converter.instant(text),
            ),
        })
    }

    fn booleans(&mut self) -> ArrayRef {
        let converter = self.converter;
        let [of_true, of_false] = [&b"true"[..], b"false"].map(|word| converter.notation().boolean(word));
        let fast = |_, field: Field<'_>| match field.text() {
            b"true" => of_true,
            b"false" => of_false,
            text => converter.notation().boolean(text),
        };
        let flags = self.values(fast, |kind, text| converter.boolean(kind, text));
        let flags = BooleanBuffer::collect_bool(flags.len(), |row| flags[row]);
        Arc::new(BooleanArray::new(flags, self.take_nulls()))
    }

    fn primitives<T: ArrowPrimitiveType>(
        &mut self,
        fast: impl Fn(CellKind, Field<'_>) -> Option<T::Native>,
        general: impl Fn(CellKind, &[u8]) -> Option<T::Native>,
    ) -> ArrayRef {
        let values = self.values(fast, general);
        let array = PrimitiveArray::<T>::new(values.into(), self.take_nulls());
        Arc::new(array.with_data_type(self.converter.column_type.arrow_type()))
    }

    /// Converts each cell with `fast`, or failing that with `general`. `fast` must agree with `general`, and must
    /// refuse any value that could change the column's verdict.
    #[inline(never)]
    fn values<T: Copy + Default>(
        &mut self,
        fast: impl Fn(CellKind, Field<'_>) -> Option<T>,
        general: impl Fn(CellKind, &[u8]) -> Option<T>,
    ) -> Vec<T> {
        let batch = *self.batch;
        let notation = self.converter.notation();
        let fast_kinds = self.converter.fast_kinds();
        let checks_null_words = notation.has_numeric_null_word;
        let mut values = vec![T::default(); batch.rows.len()];
        let mut row = 0;
        loop {
            if !checks_null_words {
                row = take_plain(&batch, (row, self.source), fast_kinds, &mut values, &fast);
            }
            let Some(slot) = values.get_mut(row) else { return values };
            let cell = batch.cells[row * batch.names.len() + self.source];
            let field = Field::of(&batch, cell);
            let was_refused = !checks_null_words && window(batch.text, cell).is_some();
            if is_absent(cell) {
                self.set_null(row);
            } else if !was_refused
                && fast_kinds & bit(cell.kind()) != 0
                && !(checks_null_words && notation.is_null_word(field.text()))
                && let Some(value) = fast(cell.kind(), field)
            {
                *slot = value;
            } else if let Some(value) = self.read(row, cell, &general) {
                *slot = value;
            }
            row += 1;
        }
    }
}

/// Fills `values` from `first_row` on, and returns the first row that it cannot fill. It takes only short cells that
/// are well inside the text, so that the parsers need no bounds checks.
#[inline(never)]
fn take_plain<T>(
    batch: &RawBatch<'_>,
    (first_row, column): (usize, usize),
    fast_kinds: u8,
    values: &mut [T],
    fast: &impl Fn(CellKind, Field<'_>) -> Option<T>,
) -> usize {
    let RawBatch { text, cells, names, .. } = *batch;
    for (row, slot) in values.iter_mut().enumerate().skip(first_row) {
        let cell = cells[row * names.len() + column];
        if fast_kinds & bit(cell.kind()) != 0
            && let Some(window) = window(text, cell)
            && let Some(value) = fast(cell.kind(), Field::new(window, cell.len()))
        {
            *slot = value;
        } else {
            return row;
        }
    }
    values.len()
}

/// Returns a fixed number of bytes from the start of a short cell, unless the text ends within them.
#[inline(always)]
fn window(text: &[u8], cell: Cell) -> Option<&[u8]> {
    const WINDOW_BYTES: usize = 40;
    if (1..=WINDOW_BYTES - 8).contains(&cell.len()) {
        text.get(cell.start()..cell.start() + WINDOW_BYTES)
    } else {
        None
    }
}

impl Converter {
    #[inline(always)]
    fn plain_moment(&self, field: Field<'_>) -> Option<Moment> {
        Moment::parse_iso(field.text()).or_else(|| self.settled_moment(field.text()))
    }

    /// Parses a date that is not in ISO form, provided that it gives no new evidence about the column.
    #[inline(never)]
    fn settled_moment(&self, text: &[u8]) -> Option<Moment> {
        let order = self.settled(Question::Order);
        if let Some(moment) = order.and_then(|order| Moment::parse_in_figures(text, order)) {
            return (!self.notation().is_null_word(text)).then_some(moment);
        }
        let moment = Moment::parse(text, order)?;
        (!lookalike::could_be_no_date(text, moment) && !self.notation().is_null_word(text)).then_some(moment)
    }

    /// Returns a bit for each kind of cell that may go to the fast parser.
    fn fast_kinds(&self) -> u8 {
        if self.is_scaled()
            || self.presumes_point
            || self.format().is_some()
            || self.own_type == Some(ColumnType::Bytes)
        {
            return 0;
        }
        let is_numeric =
            matches!(self.column_type, ColumnType::Integer | ColumnType::Decimal { .. } | ColumnType::Float);
        // While the type rests on a sample, a kind of cell that is never inferred as that type would change it.
        let is_open = self.rules.policy == TypePolicy::Open && self.sample.is_some() && self.own_type.is_none();
        let takes_untyped = !is_open || self.notation().infer_types;
        let takes_strings = !is_open || takes_untyped && !is_numeric && self.column_type != ColumnType::Boolean;
        [(CellKind::Untyped, takes_untyped), (CellKind::String, takes_strings), (CellKind::Number, is_numeric)]
            .into_iter()
            .filter_map(|(kind, is_taken)| is_taken.then_some(bit(kind)))
            .sum()
    }
}

#[inline]
fn bit(kind: CellKind) -> u8 {
    1 << kind as u8
}

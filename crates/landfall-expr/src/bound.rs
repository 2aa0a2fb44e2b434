//! Evaluates an expression so that a bad row fails by itself, and not with its batch.
//!
//! A step that fails names all the rows that it failed for, and the rest are evaluated again. No step can fail twice,
//! so the passes are bounded by the size of the expression, however many rows are bad. Only a failure in one of Arrow's
//! kernels names no row, and is traced by halving the batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;
use landfall_core::ColumnType;

use crate::{
    batch::{Batch, Merger, mark},
    call::Call,
    failure::Failure,
    syntax::{Node, Tree},
    term::Term,
};

/// An expression that is ready to be evaluated, on any thread.
#[derive(Debug)]
pub struct Bound {
    term: Term,
    column_type: Option<ColumnType>,
    schema: SchemaRef,
}

/// The result of evaluating an expression on a batch.
#[derive(Debug)]
pub struct Evaluated {
    /// The values have [`Bound::column_type`], or are text if there is none. A row that failed is null.
    pub values: ArrayRef,
    /// The expression failed for these rows, which are in order and come with their reasons.
    pub failures: Vec<(usize, String)>,
}

impl Bound {
    pub(crate) fn new(tree: &Tree, types: &[Option<ColumnType>], zone: Tz) -> Result<Self, String> {
        if types.len() != tree.columns.len() {
            return Err(format!("{} types were given for {} columns", types.len(), tree.columns.len()));
        }
        let field = |(name, kind): (&String, &Option<ColumnType>)| {
            Field::new(name, kind.map_or(DataType::Null, ColumnType::arrow_type), true)
        };
        let schema = Arc::new(Schema::new(tree.columns.iter().zip(types).map(field).collect::<Vec<_>>()));
        let term = lower(&tree.root, types, zone)?;
        let column_type = term.kind;
        Ok(Self { term: term.cast(column_type.unwrap_or(ColumnType::Text), zone)?, column_type, schema })
    }

    /// The type is `None` if the expression is always null, and nothing in it gives that null a type.
    pub fn column_type(&self) -> Option<ColumnType> {
        self.column_type
    }

    /// Evaluates the expression. Each of `columns` has `rows` values of the [`ColumnType::arrow_type`] that was bound.
    /// A column that was bound with no type can be any array.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Evaluated {
        let evaluated =
            self.checked(columns, rows).and_then(|batch| self.evaluate_batch(&Batch::new(batch.columns(), rows)));
        evaluated.unwrap_or_else(|failure| {
            let reason = failure.into_reason();
            Evaluated {
                values: new_null_array(&self.result_type().arrow_type(), rows),
                failures: (0..rows).map(|row| (row, reason.clone())).collect(),
            }
        })
    }

    /// The steps rely on the types and the lengths of the columns, which a record batch checks.
    fn checked(&self, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch, Failure> {
        let arrays = columns.iter().zip(self.schema.fields()).map(|(column, field)| match field.data_type() {
            DataType::Null => Arc::new(NullArray::new(rows)),
            _ => Arc::clone(column),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays.collect(), &options)?)
    }

    fn evaluate_batch(&self, batch: &Batch<'_>) -> Result<Evaluated, Failure> {
        let rows = batch.rows();
        let mut pending = vec![batch.select_all()];
        let mut finished = Vec::new();
        let mut failures = Vec::new();
        while let Some(selection) = pending.pop() {
            if selection.rows() == 0 {
                continue;
            }
            let mask = selection.mask();
            match selection.evaluate(&self.term.step) {
                Ok(values) if selection.is_whole() => {
                    return Ok(Evaluated { values: values.into_array(rows)?, failures });
                }
                Ok(values) => finished.push((selection, values)),
                Err(Failure::Rows(failed)) => {
                    pending.push(batch.select(mask ^ &mark(failed.iter().map(|(row, _)| *row), rows)));
                    failures.extend(failed);
                }
                Err(Failure::Batch(reason)) if selection.rows() == 1 => {
                    failures.extend(mask.set_indices().next().map(|row| (row, reason)));
                }
                Err(Failure::Batch(_)) => {
                    let half = mark(mask.set_indices().take(selection.rows() / 2), rows);
                    pending.extend([batch.select(mask ^ &half), batch.select(half)]);
                }
            }
        }
        let mut merger = Merger::new(self.result_type(), rows);
        for (selection, values) in finished {
            merger.add(&selection, values);
        }
        failures.sort_by_key(|(row, _)| *row);
        Ok(Evaluated { values: merger.finish()?, failures })
    }

    fn result_type(&self) -> ColumnType {
        self.column_type.unwrap_or(ColumnType::Text)
    }
}

fn lower(node: &Node, types: &[Option<ColumnType>], zone: Tz) -> Result<Term, String> {
    match node {
        Node::Column(index) => Ok(Term::column(*index, types[*index])),
        Node::Literal(term) => Ok(term.clone()),
        Node::Cast { operand, to, lenient: false } => lower(operand, types, zone)?.cast(*to, zone),
        Node::Cast { operand, to, lenient: true } => lower(operand, types, zone)?.try_cast(*to, zone),
        Node::Call { name, build, arguments } => {
            let mut terms = Vec::with_capacity(arguments.len());
            for argument in arguments {
                terms.push(lower(argument, types, zone)?);
            }
            Call::new(name, terms, zone).build(*build)
        }
    }
}

//! A stage evaluates some expressions, and the derived columns that they use, on raw records.
//!
//! A stage types its input columns by itself, so it can use a column that `select` or `drop` leave out. An input that
//! is in the table has the table's type. Any other input that is only used as text keeps the file's spelling, or else
//! the digest of `2.5` would depend on the digits of the values around it.

use std::{collections::HashSet, sync::Arc};

use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, TimestampMicrosecondArray, cast::AsArray};
use landfall_core::{
    Column, ColumnType, Error, Origin, RawBatch, Reject, RejectCode, Result, TableSchema,
    options::{ConfigResult, invalid},
};
use landfall_expr::Bound;

use super::{
    Stamp, find_column,
    formula::{Formula, Formulas, Metadata},
    ordering::{Operand, Ordering, Step},
};
use crate::{
    Applied, Binding, Coverage, Profile, Shape,
    convert::repeated_text,
    lookup::Lookup,
    matching::{Link, Targets, undecided},
    notices::{extent, listed},
};

#[derive(Debug)]
pub(super) struct Stage {
    steps: Arc<[Step]>,
    /// The steps use the file's columns with these names. `shape` types them, if there are any.
    inputs: Vec<String>,
    are_texts: Vec<bool>,
    shape: Option<Shape>,
    derived: Arc<[Arc<Formula>]>,
}

impl Stage {
    /// Makes the stage for all the derived columns, if there are any.
    pub fn deriving(all: &Formulas) -> ConfigResult<Option<Self>> {
        (!all.derived.is_empty()).then(|| Self::new(&all.derived, all)).transpose()
    }

    fn new(wanted: &[Arc<Formula>], all: &Formulas) -> ConfigResult<Self> {
        let mut ordering = Ordering::default();
        wanted.iter().try_for_each(|formula| ordering.add(formula, all).map(drop))?;
        let Ordering { steps, inputs, are_texts, .. } = ordering;

        // Where the config declares all of a step's types, a mistake need not wait for a file.
        let declared: Vec<_> = inputs.iter().map(|name| all.declared_type(name)).collect();
        let mut bound = Vec::new();
        let mut are_certain = Vec::new();
        for step in &steps {
            let is_certain = step.operands.iter().all(|operand| match *operand {
                Operand::Metadata(_) => true,
                Operand::Input(index) => declared[index].is_some(),
                Operand::Step(index) => are_certain[index],
            });
            are_certain.push(is_certain);
            match step.bind(&declared, &bound) {
                Ok(step) => bound.push(step),
                Err(problem) if is_certain => return Err(invalid(&step.formula.key, problem)),
                Err(_) => break,
            }
        }
        let shape = (!inputs.is_empty()).then(|| all.shape_of(&inputs)).transpose()?;
        Ok(Self { steps: steps.into(), inputs, are_texts, shape, derived: all.derived.clone() })
    }

    /// Narrows `table` to the columns that are inputs of this stage.
    fn narrowed(&self, table: &TableSchema, shape: &Shape, profile: &Profile) -> TableSchema {
        let lookup = Lookup::new(shape.name_style, &profile.names);
        let kept = profile.names.iter().zip(shape.selection.kept(&lookup)).filter(|(_, is_kept)| *is_kept);
        let kept: HashSet<_> = kept.map(|(name, _)| name).collect();
        let left_out: HashSet<_> = profile.names.iter().filter(|name| !kept.contains(name)).collect();
        let is_read = |column: &&Column| {
            !left_out.contains(&column.name_in_file)
                && !self.derived.iter().any(|formula| formula.is_named(&column.name))
        };
        let columns: Vec<_> = table.columns.iter().filter(is_read).cloned().collect();
        let used: Vec<_> = self.inputs.iter().filter_map(|name| find_column(&columns, name)).collect();
        let used = columns.into_iter().enumerate().filter(|(index, _)| used.contains(index));
        let as_input = |(_, column): (usize, Column)| {
            // Beside a derived `a`, the table knows the second `a` only by its numbered name.
            let place =
                lookup.names.iter().position(|name| *name == column.name_in_file).filter(|at| lookup.is_numbered(*at));
            let name_in_file = place.map_or(&column.name_in_file, |place| &profile.names[place]).clone();
            Column { has_default: false, name_in_file, ..column }
        };
        TableSchema::new(used.map(as_input).collect(), Vec::new())
    }

    pub fn bind(
        &self,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> Result<BoundStage> {
        let mut stage = BoundStage {
            steps: self.steps.clone(),
            bound: Vec::new(),
            binding: None,
            places: Vec::new(),
            are_in_file: Vec::new(),
            notices: Vec::new(),
        };
        match self.bind_steps(&mut stage, current, planned, profile, coverage) {
            // The rest of the file may bring the column, or another type for it; or else there are no records.
            Err(_) if coverage == Coverage::Sample || profile.names.is_empty() => stage.bound.clear(),
            outcome => outcome?,
        }
        Ok(stage)
    }

    fn bind_steps(
        &self,
        stage: &mut BoundStage,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> Result<()> {
        self.refuse_own_source(profile)?;
        let mut types = Vec::new();
        if let Some(shape) = &self.shape {
            let in_table = self.narrowed(planned, shape, profile);
            let mut planned = shape.plan(Some(&in_table), &[profile])?;
            stage.places = self.places(shape, &mut planned, profile)?;
            for (place, column) in planned.columns.iter_mut().enumerate().skip(in_table.columns.len()) {
                let mut uses = stage.places.iter().zip(&self.are_texts).filter(|(other, _)| **other == place);
                if column.origin == Origin::Inferred && uses.all(|(_, is_text)| *is_text) {
                    column.column_type = ColumnType::Text;
                    column.notation = None;
                    column.nested = None;
                }
            }
            let columns = stage.places.iter().map(|place| &planned.columns[*place]);
            types.extend(columns.map(|column| (column.origin != Origin::Undecided).then_some(column.column_type)));
            let current = current.map(|table| self.narrowed(table, shape, profile));
            let binding = shape.bind(current.as_ref(), &planned, profile, coverage)?;
            let filled = &binding.destinations[..profile.names.len()];
            stage.are_in_file = stage.places.iter().map(|place| filled.contains(&Some(*place))).collect();
            stage.binding = Some(binding);
            stage.notices = self.absences(&stage.are_in_file, profile, coverage);
        }
        for step in &*self.steps {
            let bound = step.bind(&types, &stage.bound);
            stage.bound.push(bound.map_err(|problem| Error::file(format!("{}: {problem}", step.formula.key)))?);
        }
        Ok(())
    }

    /// Exports of search engines have a column `_source`, which an expression with that name may well mean.
    fn refuse_own_source(&self, profile: &Profile) -> Result<()> {
        let uses_it = |step: &&Step| step.operands.iter().any(|it| matches!(it, Operand::Metadata(Metadata::Source)));
        match self.steps.iter().find(uses_it) {
            Some(step) if profile.names.iter().any(|name| name == "_source") => Err(Error::file(format!(
                "{} uses _source, which is the source's name, and the file has such a column too; call that one `source`",
                step.formula.key
            ))),
            _ => Ok(()),
        }
    }

    /// Returns the position of each input among the planned input columns. An input that the file is allowed to lack
    /// gets a column of nulls.
    fn places(&self, shape: &Shape, planned: &mut TableSchema, profile: &Profile) -> Result<Vec<usize>> {
        let targets = Targets::new(shape, &planned.columns);
        let lookup = targets.lookup(&profile.names);
        let links = targets.link(&profile.names);
        let place = |input: &String| match lookup.places(input).first().map(|place| links[*place]) {
            Some(Link::Column(column)) => Some(column),
            _ => find_column(&planned.columns, input),
        };
        let found: Vec<Option<usize>> = self.inputs.iter().map(place).collect();
        let mut places = Vec::with_capacity(found.len());
        for (input, name) in self.inputs.iter().enumerate() {
            if let Some(place) = found[input] {
                places.push(place);
                continue;
            }
            let may_be_lacking = |step: &Step| {
                step.own_input(&self.inputs) == Some(input) || step.stand_ins(input).any(|other| found[other].is_some())
            };
            if !self.steps.iter().any(may_be_lacking) {
                return Err(self.unknown(input, profile));
            }
            places.push(planned.columns.len());
            planned.columns.push(undecided(name.clone(), name));
        }
        Ok(places)
    }

    /// Reports each derived column that is made only from its own name, where the file lacks that name. It will be
    /// null, which may be a mistake.
    fn absences(&self, are_in_file: &[bool], profile: &Profile, coverage: Coverage) -> Vec<String> {
        let absence = |step: &Step| {
            let own = step.own_input(&self.inputs)?;
            let is_lacking = !are_in_file[own] && !step.stand_ins(own).any(|other| are_in_file[other]);
            let key = &step.formula.key;
            let name = &self.inputs[own];
            is_lacking.then(|| {
                format!("The key {key} uses {name}, which is not in {} and is taken for null.", extent(coverage))
            })
        };
        if profile.names.is_empty() { Vec::new() } else { self.steps.iter().filter_map(absence).collect() }
    }

    /// Makes the error for an unknown name. Taking a misspelt name for null would make a filter drop every record.
    fn unknown(&self, input: usize, profile: &Profile) -> Error {
        let uses_it = |step: &&Step| step.inputs().any(|other| other == input);
        let key = self.steps.iter().find(uses_it).map_or("", |step| &step.formula.key);
        Error::file(format!(
            "{key} uses {}, which is not among the file's columns ({}) or the table's; if some files lack it, name it \
             in `columns`",
            self.inputs[input],
            listed(profile.names.iter().map(String::as_str))
        ))
    }
}

#[derive(Debug)]
pub(super) struct BoundStage {
    steps: Arc<[Step]>,
    /// Each step has one bound expression. The list is empty if a sample was not enough to bind them.
    bound: Vec<Arc<Bound>>,
    binding: Option<Binding>,
    /// This list gives each input's position in the binding's layout.
    places: Vec<usize>,
    /// This list tells whether the file has each input.
    are_in_file: Vec<bool>,
    notices: Vec<String>,
}

/// What a stage made of a batch.
pub(super) struct Evaluation {
    /// Each record that was not rejected has an entry: its index in the batch, and its index in each of `values`.
    pub rows: Vec<(u32, usize)>,
    /// Each step has one array.
    pub values: Vec<ArrayRef>,
    pub rejects: Vec<Reject>,
}

impl BoundStage {
    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.notices.iter().cloned()
    }

    pub fn step_of(&self, formula: &Arc<Formula>) -> Option<usize> {
        self.steps.iter().position(|step| Arc::ptr_eq(&step.formula, formula))
    }

    pub fn type_of(&self, formula: &Arc<Formula>) -> Option<ColumnType> {
        self.bound.get(self.step_of(formula)?)?.column_type()
    }

    /// Lists the derived columns whose inputs are all missing from the file.
    pub fn without_inputs(&self) -> impl Iterator<Item = &str> {
        // A step that uses no column, such as a constant, has `None`.
        let mut has_inputs: Vec<Option<bool>> = Vec::new();
        for step in &*self.steps {
            let operands = step.operands.iter().filter_map(|operand| match *operand {
                Operand::Metadata(_) => Some(true),
                Operand::Input(index) => self.are_in_file.get(index).copied(),
                Operand::Step(index) => has_inputs[index],
            });
            has_inputs.push(operands.max());
        }
        let lacking = self.steps.iter().zip(has_inputs).filter(|(_, has_inputs)| *has_inputs == Some(false));
        lacking.filter_map(|(step, _)| step.formula.name.as_deref())
    }

    /// Evaluates the steps on a batch, leaving out the batch's own rejects. Returns `None` if the file must be profiled
    /// in full.
    pub fn evaluate(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<Evaluation>> {
        if self.bound.is_empty() {
            return Ok(None);
        }
        let (columns, accepted, mut rejects) = match &self.binding {
            Some(binding) => match binding.apply(&RawBatch { rejects: &[], ..*batch }, &stamp.file)? {
                Applied::Rows(shaped) => (shaped.batch.columns().to_vec(), shaped.accepted, shaped.rejects),
                Applied::NeedsWiderSchema => return Ok(None),
            },
            None => (Vec::new(), (0..batch.rows.len() as u32).collect(), Vec::new()),
        };
        let count = accepted.len();
        let mut values = Vec::<ArrayRef>::new();
        let mut has_failed = vec![false; count];
        let number = |index: u32| batch.rows[index as usize].number;
        for (Step { formula, operands }, bound) in self.steps.iter().zip(&self.bound) {
            let array = |operand: &Operand| -> Result<ArrayRef> {
                Ok(match *operand {
                    Operand::Input(index) => columns[self.places[index]].clone(),
                    Operand::Step(index) => values[index].clone(),
                    Operand::Metadata(Metadata::File) => repeated_text(stamp.file.path, count)?,
                    Operand::Metadata(Metadata::Source) => repeated_text(stamp.source, count)?,
                    Operand::Metadata(Metadata::FileModified) => Arc::new(
                        TimestampMicrosecondArray::from_value(stamp.modified.timestamp_micros(), count)
                            .with_timezone("UTC"),
                    ),
                    Operand::Metadata(Metadata::Row) => {
                        Arc::new(Int64Array::from_iter_values(accepted.iter().map(|index| number(*index) as i64)))
                    }
                })
            };
            let evaluated = bound.evaluate(&operands.iter().map(array).collect::<Result<Vec<_>>>()?, count);
            for (position, reason) in evaluated.failures {
                if !std::mem::replace(&mut has_failed[position], true) {
                    rejects.push(Reject {
                        row: number(accepted[position]),
                        column_name: formula.name.clone(),
                        code: RejectCode::ExpressionFailed,
                        reason: format!("{}: {reason}", formula.key),
                        record: batch.record(accepted[position] as usize),
                        field: None,
                    });
                }
            }
            values.push(evaluated.values);
        }
        let rows = accepted.into_iter().zip(0..).filter(|(_, position)| !has_failed[*position]).collect();
        Ok(Some(Evaluation { rows, values, rejects }))
    }
}

/// A SQL condition on records.
#[derive(Debug)]
pub struct Condition(Stage);

#[derive(Debug)]
pub struct BoundCondition(BoundStage);

impl Condition {
    pub(super) fn new(all: &Formulas, key: &str, sql: &str) -> ConfigResult<Self> {
        Stage::new(&[all.parse(key, sql)?], all).map(Self)
    }

    /// Lists the columns of a file that it uses, also through derived ones.
    pub(super) fn inputs(&self) -> &[String] {
        &self.0.inputs
    }

    /// See [`Shape::bind`].
    pub fn bind(
        &self,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> Result<BoundCondition> {
        self.0.bind(current, planned, profile, coverage).map(BoundCondition)
    }
}

impl BoundCondition {
    /// Returns the indexes of the records for which the condition holds, and a reject for each record on which
    /// evaluating it fails. Returns `None` if the file must be profiled in full.
    pub fn test(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<(Vec<u32>, Vec<Reject>)>> {
        Ok(self.answers(batch, stamp)?.map(|Answers { rows, rejects }| {
            (rows.into_iter().filter(|(_, holds)| *holds).map(|(index, _)| index).collect(), rejects)
        }))
    }

    /// Does what [`Self::test`] does, and also names the records for which the condition is false or null.
    pub(super) fn answers(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<Answers>> {
        self.answers_or(false, batch, stamp)
    }

    /// Does what [`Self::answers`] does, and takes a null for `if_null`.
    pub(super) fn answers_or(&self, if_null: bool, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<Answers>> {
        if batch.rows.is_empty() {
            return Ok(Some(Answers::default()));
        }
        Ok(self.0.evaluate(batch, stamp)?.map(|Evaluation { rows, values, rejects }| {
            let answers = values.last().and_then(|answers| answers.as_boolean_opt());
            let holds = |position| {
                answers.filter(|it: &&BooleanArray| it.is_valid(position)).map_or(if_null, |it| it.value(position))
            };
            Answers { rows: rows.into_iter().map(|(index, position)| (index, holds(position))).collect(), rejects }
        }))
    }
}

/// What a condition says of a batch.
#[derive(Default)]
pub(super) struct Answers {
    /// Each record that was not rejected has its index here, and whether the condition holds.
    pub rows: Vec<(u32, bool)>,
    pub rejects: Vec<Reject>,
}

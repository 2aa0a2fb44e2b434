//! Evaluating some expressions, and the derived columns that they use, on raw records.
//!
//! A stage types the columns that it needs by itself, so it can use one that `select` or `drop` leave out. One that is
//! in the table has the table's type. Any other that is only taken for text stays as the file spells it, or else the
//! digest of `2.5` would depend on the digits of the values around it.

use std::{collections::HashSet, sync::Arc};

use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, TimestampMicrosecondArray, cast::AsArray};
use landfall_core::{
    Column, ColumnType, Error, Origin, RawBatch, Reject, RejectCode, Result, TableSchema, options::Section,
};
use landfall_expr::Bound;

use super::{
    Stamp, find_column,
    formula::{Formula, Formulas, Given},
};
use crate::{
    Applied, Binding, Coverage, Profile, Shape,
    convert::repeated_text,
    matching::{Link, Targets},
    names::Lookup,
    notices::listed,
};

#[derive(Clone, Copy, Debug)]
enum Operand {
    Given(Given),
    /// The index of one of the stage's inputs.
    Input(usize),
    /// That of an earlier step.
    Step(usize),
}

#[derive(Debug)]
struct Step {
    formula: Arc<Formula>,
    operands: Vec<Operand>,
}

#[derive(Debug)]
pub(super) struct Stage {
    steps: Arc<[Step]>,
    /// The names of the file's columns that the steps use, and what types them, if there are any.
    inputs: Vec<String>,
    are_texts: Vec<bool>,
    shape: Option<Shape>,
    derived: Arc<[Arc<Formula>]>,
}

/// Puts formulas in an order in which each comes after those that it uses.
#[derive(Default)]
struct Ordering {
    steps: Vec<Step>,
    inputs: Vec<String>,
    are_texts: Vec<bool>,
    open: Vec<Arc<Formula>>,
}

impl Ordering {
    /// Returns the index of its step.
    fn add(&mut self, formula: &Arc<Formula>, all: &Formulas) -> Result<usize> {
        if let Some(index) = self.steps.iter().position(|step| Arc::ptr_eq(&step.formula, formula)) {
            return Ok(index);
        }
        if let Some(start) = self.open.iter().position(|open| Arc::ptr_eq(open, formula)) {
            let circle: Vec<_> = self.open[start..].iter().filter_map(|it| it.name.as_deref()).collect();
            return Err(all.inputs.invalid(&formula.key, format!("{} depend on one another", circle.join(" and "))));
        }
        self.open.push(formula.clone());
        let mut operands = Vec::new();
        for (name, is_text) in formula.expression.columns().iter().zip(formula.expression.text_columns()) {
            // Its own name stands for the file's column.
            let derived = all.derived.iter().find(|other| other.is_named(name) && !Arc::ptr_eq(other, formula));
            operands.push(match (Given::named(name), derived) {
                (Some(given), _) => Operand::Given(given),
                (None, Some(other)) => Operand::Step(self.add(other, all)?),
                (None, None) => {
                    self.inputs.push(name.clone());
                    self.are_texts.push(is_text);
                    Operand::Input(self.inputs.len() - 1)
                }
            });
        }
        self.open.pop();
        self.steps.push(Step { formula: formula.clone(), operands });
        Ok(self.steps.len() - 1)
    }
}

impl Step {
    fn bind(&self, inputs: &[Option<ColumnType>], earlier: &[Arc<Bound>]) -> Result<Arc<Bound>, String> {
        let column_type = |operand: &Operand| match *operand {
            Operand::Given(given) => Some(given.column_type()),
            Operand::Input(index) => inputs[index],
            Operand::Step(index) => earlier[index].column_type(),
        };
        let bound = self.formula.expression.bind(&self.operands.iter().map(column_type).collect::<Vec<_>>())?;
        match bound.column_type() {
            Some(other) if self.formula.name.is_none() && other != ColumnType::Boolean => {
                Err(format!("it must be true or false, and gives {other}; write a comparison"))
            }
            _ => Ok(bound),
        }
    }
}

impl Stage {
    /// That of all the derived columns, if there are any.
    pub fn deriving(all: &Formulas) -> Result<Option<Self>> {
        (!all.derived.is_empty()).then(|| Self::new(&all.derived, all, &all.inputs)).transpose()
    }

    fn new(wanted: &[Arc<Formula>], all: &Formulas, section: &Section) -> Result<Self> {
        let mut ordering = Ordering::default();
        wanted.iter().try_for_each(|formula| ordering.add(formula, all).map(drop))?;
        let Ordering { steps, inputs, are_texts, .. } = ordering;

        // Where the config declares all of a step's types, a mistake need not wait for a file.
        let declared: Vec<_> = inputs.iter().map(|name| all.declared_type(name)).collect();
        let (mut bound, mut are_certain) = (Vec::new(), Vec::new());
        for step in &steps {
            let is_certain = step.operands.iter().all(|operand| match *operand {
                Operand::Given(_) => true,
                Operand::Input(index) => declared[index].is_some(),
                Operand::Step(index) => are_certain[index],
            });
            are_certain.push(is_certain);
            match step.bind(&declared, &bound) {
                Ok(step) => bound.push(step),
                Err(problem) if is_certain => {
                    let section = if step.formula.name.is_some() { &all.inputs } else { section };
                    return Err(section.invalid(&step.formula.key, problem));
                }
                Err(_) => break,
            }
        }
        let shape = (!inputs.is_empty()).then(|| all.shape_of(&inputs)).transpose()?;
        Ok(Self { steps: steps.into(), inputs, are_texts, shape, derived: all.derived.clone() })
    }

    /// The columns of `table` that are inputs.
    fn narrowed(&self, table: &TableSchema, shape: &Shape, profile: &Profile) -> TableSchema {
        let left_out = profile.names.iter().zip(shape.selection.kept(&profile.names)).filter(|(_, is_kept)| !is_kept);
        let left_out: HashSet<_> = left_out.map(|(name, _)| name).collect();
        let is_read = |column: &&Column| {
            !left_out.contains(&column.name_in_file)
                && !self.derived.iter().any(|formula| formula.is_named(&column.name))
        };
        let columns: Vec<_> = table.columns.iter().filter(is_read).cloned().collect();
        let used: Vec<_> = self.inputs.iter().filter_map(|name| find_column(&columns, name)).collect();
        let used = columns.into_iter().enumerate().filter(|(index, _)| used.contains(index));
        TableSchema::new(used.map(|(_, column)| Column { has_default: false, ..column }).collect(), Vec::new())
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
        let mut types = Vec::new();
        if let Some(shape) = &self.shape {
            let in_table = self.narrowed(planned, shape, profile);
            let mut planned = shape.plan(Some(&in_table), &[profile])?;
            for index in 0..self.inputs.len() {
                stage.places.push(self.place(index, shape, &planned, profile)?);
            }
            for (place, column) in planned.columns.iter_mut().enumerate().skip(in_table.columns.len()) {
                let mut uses = stage.places.iter().zip(&self.are_texts).filter(|(other, _)| **other == place);
                if column.origin == Origin::Inferred && uses.all(|(_, is_text)| *is_text) {
                    (column.column_type, column.notation, column.nested) = (ColumnType::Text, None, None);
                }
            }
            let columns = stage.places.iter().map(|place| &planned.columns[*place]);
            types.extend(columns.map(|column| Some(column.column_type).filter(|_| column.origin != Origin::Undecided)));
            let current = current.map(|table| self.narrowed(table, shape, profile));
            let binding = shape.bind(current.as_ref(), &planned, profile, coverage)?;
            let filled = &binding.destinations[..profile.names.len()];
            stage.are_in_file = stage.places.iter().map(|place| filled.contains(&Some(*place))).collect();
            stage.binding = Some(binding);
        }
        for step in &*self.steps {
            let bound = step.bind(&types, &stage.bound);
            stage.bound.push(bound.map_err(|problem| Error::file(format!("{}: {problem}", step.formula.key)))?);
        }
        Ok(())
    }

    /// Where an input is among the columns that were planned for the inputs.
    fn place(&self, input: usize, shape: &Shape, planned: &TableSchema, profile: &Profile) -> Result<usize> {
        // With the first `a` left out, the column of `a_2` is called `a`.
        let by_link = || {
            let place = *Lookup::new(&profile.names).places(&self.inputs[input]).first()?;
            let link = Targets::new(shape, &planned.columns).link(&profile.names)[place];
            if let Link::Column(column) = link { Some(column) } else { None }
        };
        find_column(&planned.columns, &self.inputs[input]).or_else(by_link).ok_or_else(|| self.unknown(input, profile))
    }

    /// To take a misspelt name for null would have a filter drop every record.
    fn unknown(&self, input: usize, profile: &Profile) -> Error {
        let uses_it = |step: &&Step| step.operands.iter().any(|it| matches!(it, Operand::Input(at) if *at == input));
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
    /// One for each step, or none if a sample was not enough to bind them.
    bound: Vec<Arc<Bound>>,
    binding: Option<Binding>,
    /// Where each input is in the binding's layout.
    places: Vec<usize>,
    /// Whether the file has each input.
    are_in_file: Vec<bool>,
}

/// What a stage made of a batch.
pub(super) struct Evaluation {
    /// For each record that was not rejected, its index in the batch and in each of `values`.
    pub rows: Vec<(u32, usize)>,
    /// One for each step.
    pub values: Vec<ArrayRef>,
    pub rejects: Vec<Reject>,
}

impl BoundStage {
    pub fn step_of(&self, formula: &Arc<Formula>) -> Option<usize> {
        self.steps.iter().position(|step| Arc::ptr_eq(&step.formula, formula))
    }

    pub fn type_of(&self, formula: &Arc<Formula>) -> Option<ColumnType> {
        self.bound.get(self.step_of(formula)?)?.column_type()
    }

    /// The names of the derived columns that are made from columns of which the file has none.
    pub fn without_inputs(&self) -> impl Iterator<Item = &str> {
        // A step that uses no column, such as a constant, has `None`.
        let mut has_inputs: Vec<Option<bool>> = Vec::new();
        for step in &*self.steps {
            let operands = step.operands.iter().filter_map(|operand| match *operand {
                Operand::Given(_) => Some(true),
                Operand::Input(index) => self.are_in_file.get(index).copied(),
                Operand::Step(index) => has_inputs[index],
            });
            has_inputs.push(operands.max());
        }
        let lacking = self.steps.iter().zip(has_inputs).filter(|(_, has_inputs)| *has_inputs == Some(false));
        lacking.filter_map(|(step, _)| step.formula.name.as_deref())
    }

    /// Gives nothing if the file must be profiled in full. The batch's own rejects are left out.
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
        let (count, mut values) = (accepted.len(), Vec::<ArrayRef>::new());
        let mut has_failed = vec![false; count];
        let number = |index: u32| batch.rows[index as usize].number;
        for (Step { formula, operands }, bound) in self.steps.iter().zip(&self.bound) {
            let array = |operand: &Operand| -> Result<ArrayRef> {
                Ok(match *operand {
                    Operand::Input(index) => columns[self.places[index]].clone(),
                    Operand::Step(index) => values[index].clone(),
                    Operand::Given(Given::File) => repeated_text(stamp.file.path, count)?,
                    Operand::Given(Given::FileModified) => Arc::new(
                        TimestampMicrosecondArray::from_value(stamp.modified.timestamp_micros(), count)
                            .with_timezone("UTC"),
                    ),
                    Operand::Given(Given::Row) => {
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
    pub(super) fn new(all: &Formulas, section: &Section, key: &str, sql: &str) -> Result<Self> {
        Stage::new(&[all.parse(section, key, sql)?], all, section).map(Self)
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
    /// The indexes of the records that it holds for, and those that it fails on as rejects; or nothing if the file must
    /// be profiled in full.
    pub fn test(&self, batch: &RawBatch<'_>, stamp: &Stamp<'_>) -> Result<Option<(Vec<u32>, Vec<Reject>)>> {
        if batch.rows.is_empty() {
            return Ok(Some(Default::default()));
        }
        Ok(self.0.evaluate(batch, stamp)?.map(|Evaluation { rows, values, rejects }| {
            let answers = values.last().and_then(|answers| answers.as_boolean_opt());
            let holds = |position| answers.is_some_and(|it: &BooleanArray| it.is_valid(position) && it.value(position));
            (rows.into_iter().filter(|(_, position)| holds(*position)).map(|(index, _)| index).collect(), rejects)
        }))
    }
}

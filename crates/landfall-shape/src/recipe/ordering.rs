//! Orders expressions into steps, and resolves the names in each.

use std::sync::Arc;

use landfall_core::{
    ColumnType, Result,
    options::{ConfigResult, invalid},
};
use landfall_expr::Bound;

use super::formula::{Formula, Formulas, Metadata};

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Metadata(Metadata),
    /// The operand is the stage's input at this index.
    Input(usize),
    /// The operand is the result of the earlier step at this index.
    Step(usize),
}

impl Operand {
    fn input(&self) -> Option<usize> {
        if let Self::Input(index) = self { Some(*index) } else { None }
    }
}

#[derive(Debug)]
pub(super) struct Step {
    pub formula: Arc<Formula>,
    pub operands: Vec<Operand>,
}

/// Puts formulas in an order in which each comes after those that it uses.
#[derive(Default)]
pub(super) struct Ordering {
    pub steps: Vec<Step>,
    pub inputs: Vec<String>,
    pub are_texts: Vec<bool>,
    open: Vec<Arc<Formula>>,
}

impl Ordering {
    /// Adds a formula after those that it uses, and returns the index of its step.
    pub fn add(&mut self, formula: &Arc<Formula>, all: &Formulas) -> ConfigResult<usize> {
        if let Some(index) = self.steps.iter().position(|step| Arc::ptr_eq(&step.formula, formula)) {
            return Ok(index);
        }
        if let Some(start) = self.open.iter().position(|open| Arc::ptr_eq(open, formula)) {
            let circle: Vec<_> = self.open[start..].iter().filter_map(|it| it.name.as_deref()).collect();
            return Err(invalid(&formula.key, format!("{} depend on one another", circle.join(" and "))));
        }
        self.open.push(formula.clone());
        let mut operands = Vec::new();
        for (name, is_text) in formula.expression.columns().iter().zip(formula.expression.text_columns()) {
            // A formula's own name refers to the file's column.
            let derived = all.derived.iter().find(|other| other.is_named(name) && !Arc::ptr_eq(other, formula));
            operands.push(match (Metadata::named(name), derived) {
                (Some(metadata), _) => Operand::Metadata(metadata),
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
    /// Returns the input that the formula's own name refers to, if the formula uses that name.
    pub fn own_input(&self, inputs: &[String]) -> Option<usize> {
        self.inputs().find(|input| self.formula.is_named(&inputs[*input]))
    }

    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().filter_map(Operand::input)
    }

    /// Lists the inputs that can stand in for `input`, as `b` does for `a` in `coalesce(a, b)`.
    pub fn stand_ins(&self, input: usize) -> impl Iterator<Item = usize> {
        let column = self.operands.iter().position(|operand| operand.input() == Some(input));
        let others = column.into_iter().flat_map(|column| self.formula.expression.stand_ins(column));
        others.filter_map(|other| self.operands[other].input())
    }

    pub fn bind(&self, inputs: &[Option<ColumnType>], earlier: &[Arc<Bound>]) -> Result<Arc<Bound>, String> {
        let column_type = |operand: &Operand| match *operand {
            Operand::Metadata(metadata) => Some(metadata.column_type()),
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

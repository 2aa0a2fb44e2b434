//! Holds the expressions of a source's config, and resolves the names in them.

use std::sync::Arc;

use chrono_tz::Tz;
use landfall_core::{
    ColumnType, Limits, excerpt,
    options::{AtKey, ConfigResult, Named, Text, TextList, invalid},
};
use landfall_expr::Expression;

use super::stage::BoundStage;
use crate::{
    Profile, Shape,
    declared::ColumnSettings,
    lookup::Lookup,
    names::{NameStyle, loose, symbols},
    options::ShapeSettings,
};

/// An expression, and where the config has it.
#[derive(Debug)]
pub(super) struct Formula {
    /// Messages name the formula by this key, such as `filter` or `columns.total.expr`.
    pub key: String,
    /// The formula fills the column with this name. A condition has none.
    pub name: Option<String>,
    /// Inside the expression, the formula's own name refers to the file's column with one of these names.
    from: Vec<String>,
    pub expression: Expression,
}

impl Formula {
    /// Tells whether `name` refers to this formula's column. Symbols count, so `Margin %` is not the column `margin`.
    pub fn is_named(&self, name: &str) -> bool {
        self.name
            .as_deref()
            .is_some_and(|own| are_alike(own, name) && [symbols(own), String::new()].contains(&symbols(name)))
    }

    /// Lists the names of the file's columns that this formula replaces.
    fn replaced(&self) -> impl Iterator<Item = &String> {
        self.name.iter().chain(&self.from)
    }

    pub fn uses_itself(&self) -> bool {
        self.expression.columns().iter().any(|name| Metadata::named(name).is_none() && self.is_named(name))
    }
}

fn are_alike(ours: &str, theirs: &str) -> bool {
    loose(ours) == loose(theirs)
}

/// What an expression can know of a record besides its values.
#[derive(Clone, Copy, Debug)]
pub(super) enum Metadata {
    File,
    FileModified,
    Row,
    Source,
}

impl Metadata {
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            ("_file", Self::File),
            ("_file_modified", Self::FileModified),
            ("_row", Self::Row),
            ("_source", Self::Source),
        ];
        all.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, metadata)| metadata)
    }

    pub fn column_type(self) -> ColumnType {
        match self {
            Self::File | Self::Source => ColumnType::Text,
            Self::FileModified => ColumnType::TimestampTz,
            Self::Row => ColumnType::Integer,
        }
    }
}

#[derive(Debug)]
pub(super) struct Formulas {
    /// The derived columns are in the config's order.
    pub derived: Arc<[Arc<Formula>]>,
    /// The source's keys, with its `columns` as they are to be read for an expression.
    inputs: ShapeSettings,
    pub sample: Option<Profile>,
    pub name_style: NameStyle,
    timezone: Option<Tz>,
    limits: Limits,
}

impl Formulas {
    /// Parses the `expr` of each column that has one.
    pub fn resolve(shape: &ShapeSettings, timezone: Option<Tz>, limits: Limits) -> ConfigResult<Self> {
        let mut derived = Vec::new();
        let mut input_columns = Vec::new();
        for (name, column) in &shape.columns.0 {
            let Some(Text(sql)) = &column.expr else {
                // A record that is filtered out need not pass these, and any other is held to them afterwards.
                input_columns.push((name.clone(), ColumnSettings { required: false, pattern: None, ..column.clone() }));
                continue;
            };
            let key = format!("columns.{name}.expr");
            let expression = Expression::parse(sql, timezone.unwrap_or(Tz::UTC)).at(&key)?;
            let from = column.from.clone().unwrap_or_default().0;
            let formula = Formula { key, name: Some(name.clone()), from, expression };
            if !formula.from.is_empty() {
                if !formula.uses_itself() {
                    let problem = format!("the expression does not use {name}, so this has no effect; remove it");
                    return Err(invalid(&format!("columns.{name}.from"), problem));
                }
                input_columns.push((name.clone(), ColumnSettings { from: column.from.clone(), ..Default::default() }));
            }
            derived.push(Arc::new(formula));
        }
        let inputs = ShapeSettings { columns: Named(input_columns), drop: None, ..shape.apart_from_table() };
        let name_style = shape.column_names.unwrap_or_default();
        Ok(Self { derived: derived.into(), inputs, sample: None, name_style, timezone, limits })
    }

    /// Parses a formula that fills no column.
    pub fn parse(&self, key: &str, sql: &str) -> ConfigResult<Arc<Formula>> {
        let expression = Expression::parse(sql, self.timezone.unwrap_or(Tz::UTC)).at(key)?;
        Ok(Arc::new(Formula { key: key.to_owned(), name: None, from: Vec::new(), expression }))
    }

    /// Makes a shape that types only the columns `names` of a file.
    pub fn shape_of(&self, names: &[String]) -> ConfigResult<Shape> {
        let settings = ShapeSettings { select: Some(TextList(names.to_vec())), ..self.inputs.clone() };
        let shape = Shape::resolve(settings, self.timezone, self.limits)?;
        match &self.sample {
            Some(sample) if sample.names.iter().any(|name| shape.selection.keeps(name)) => {
                shape.with_sample(sample).at("sample")
            }
            _ => Ok(shape),
        }
    }

    pub fn declared_type(&self, name: &str) -> Option<ColumnType> {
        let (_, column) = self.inputs.columns.0.iter().find(|(key, _)| are_alike(key, name))?;
        column.column_type
    }

    /// Returns what each of a file's names is called beside the derived columns, or `None` where a derived column
    /// replaces it.
    pub fn remaining(&self, names: &[String]) -> Vec<Option<String>> {
        if self.derived.is_empty() {
            return names.iter().cloned().map(Some).collect();
        }
        let lookup = Lookup::new(self.name_style, names);
        let is_hidden = lookup.meant_by(self.derived.iter().flat_map(|formula| formula.replaced()));
        let remaining = |(place, name): (usize, &String)| {
            // The second `a` would otherwise pass for the first, whose place a derived column has taken.
            let is_repeat = symbols(name).is_empty() && self.derived.iter().any(|formula| formula.is_named(name));
            (!is_hidden[place]).then(|| if is_repeat { &lookup.names[place] } else { name }.clone())
        };
        names.iter().enumerate().map(remaining).collect()
    }

    /// Adds the derived columns to a file's profile. They have types only once they are `bound`.
    pub fn amend(&self, profile: &Profile, bound: Option<&BoundStage>) -> Profile {
        let typed = |formula: &Arc<Formula>| Some((formula.name.clone()?, bound.and_then(|it| it.type_of(formula))));
        let added = if profile.names.is_empty() { Vec::new() } else { self.derived.iter().filter_map(typed).collect() };
        profile.amended(&self.remaining(&profile.names), &added)
    }

    pub fn notices(&self, profile: &Profile) -> impl Iterator<Item = String> {
        self.derived.iter().filter(|formula| !formula.uses_itself()).filter_map(|formula| {
            let place = *Lookup::new(self.name_style, &profile.names).places(formula.name.as_deref()?).first()?;
            let name = excerpt(profile.names[place].as_bytes());
            Some(format!("The file's own column {name} is left out, since {} fills that column.", formula.key))
        })
    }
}

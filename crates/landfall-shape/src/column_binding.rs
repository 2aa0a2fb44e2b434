//! Binds one file to one column of its table, and words the notices about it.

use std::sync::Arc;

use landfall_core::{Column, ColumnType, Origin};

use crate::{
    Coverage, advice,
    convention::{Convention, Question},
    declared::Declared,
    evidence::Evidence,
    notices::extent,
    own_types::ColumnProfile,
    rules::{Doubts, Rules},
    typing::TypePolicy,
};

/// One planned column, with everything that affects how one file fills it.
pub(crate) struct ColumnBinding<'a> {
    pub column: &'a Column,
    pub existing: Option<&'a Column>,
    pub declared: Option<&'a Arc<Declared>>,
    pub rules: Rules,
    pub doubts: Doubts,
    /// The file has a profile of the column only if it has the column.
    pub observed: Option<ColumnProfile<'a>>,
    pub table_exists: bool,
    pub merges: bool,
    pub coverage: Coverage,
}

impl ColumnBinding<'_> {
    pub fn evidence(&self) -> Evidence {
        self.observed.map(|observed| *observed.evidence).unwrap_or_default()
    }

    pub fn learnt(&self) -> Option<Convention> {
        Convention::remembered_by(self.column)
    }

    pub fn notices(&self) -> impl Iterator<Item = String> + use<> {
        let notation = [self.ambiguity(), self.contradiction(), self.presumption()];
        let rest = [self.overruled_type(), self.absence(), self.other_own_type(), self.structure()];
        [self.change()].into_iter().chain(notation).chain(rest).flatten()
    }

    /// Returns the type that the column would have if this file were the only one.
    fn type_alone(&self) -> ColumnType {
        self.rules.judge_alone(&self.evidence(), self.doubts).typed.column_type
    }

    /// Reports a new or changed column. Of the files that are planned together, only those that call for the change
    /// report it.
    fn change(&self) -> Option<String> {
        let Column { name, column_type, .. } = self.column;
        let Some(existing) = self.existing else {
            let is_ours = self.table_exists && (self.observed.is_some() || self.declared.is_some());
            return is_ours.then(|| format!("The column {name} was added to the table as {column_type}."));
        };
        let before = existing.column_type;
        (before != *column_type && before != self.type_alone()).then(|| match self.rules.policy {
            TypePolicy::Open => format!("The column {name} had held only nulls, and is now {column_type}."),
            TypePolicy::Inferred(_) if *column_type == ColumnType::Text => format!(
                "The column {name} was widened from {before} to text, because a value did not fit and on_mismatch is \
                 \"widen\"."
            ),
            TypePolicy::Inferred(_) => format!("The column {name} was widened from {before} to {column_type}."),
            TypePolicy::Fixed(_, origin) => {
                format!("The column {name} was changed from {before} to {column_type}, as {}.", given_by(origin))
            }
        })
    }

    fn ambiguity(&self) -> Option<String> {
        let name = &self.column.name;
        let observed = self.observed?.evidence;
        if self.rules.policy != TypePolicy::Open
            || self.column.column_type != ColumnType::Text
            || observed.own_type.is_some()
        {
            return None;
        }
        let why = advice::why_text(self.key(), observed, &self.rules, self.type_alone())?;
        Some(format!("The column {name} stays text because {why}."))
    }

    fn key(&self) -> &str {
        self.declared.map_or(&self.column.name, |entry| &entry.key)
    }

    fn contradiction(&self) -> Option<String> {
        let learnt = self.rules.contradicted(self.learnt(), self.observed?.evidence)?;
        Some(format!(
            "The column {} has had {} so far, and this file has {}, so no value that could be either is read; set {}.",
            self.column.name,
            learnt.in_words(),
            learnt.other().in_words(),
            learnt.question().settings()
        ))
    }

    fn presumption(&self) -> Option<String> {
        let Column { name, column_type, .. } = self.column;
        self.rules.presumes_point(self.learnt(), self.observed?.evidence, self.doubts).then(|| {
            format!(
                "The column {name} is a {column_type} and nothing in the file speaks for a decimal comma, so a \
                 number like 1.234 is read as a fraction; set {} to settle it.",
                Question::Marks.settings()
            )
        })
    }

    /// Reports that the file's own type for the column is of another kind than the table's.
    fn other_own_type(&self) -> Option<String> {
        let Column { name, column_type, origin, .. } = self.column;
        let observed = self.observed?.evidence;
        let own_type =
            observed.own_type.filter(|own_type| !observed.is_blank() && own_type.join(*column_type).is_none())?;
        let outcome = match (own_type, column_type) {
            (ColumnType::Bytes, ColumnType::Text | ColumnType::Json) => "its values are written in base64",
            _ if matches!(origin, Origin::Declared | Origin::Sample) => return None,
            (_, ColumnType::Text) if observed.has_misfit && self.rules.policy == TypePolicy::Open => {
                "some of its values are finer than a microsecond or out of that type's range"
            }
            _ => "each value is converted, or rejected if that would change it",
        };
        Some(format!("The column {name} is {own_type} in the file but {column_type} in the table: {outcome}."))
    }

    fn structure(&self) -> Option<String> {
        let Column { name, column_type, origin, nested, .. } = self.column;
        let ColumnProfile { evidence, structure } = self.observed?;
        let before = match self.rules.policy {
            TypePolicy::Open => structure.filter(|structure| structure.is_nested() && nested.is_none()),
            _ => self.existing?.nested.as_ref().filter(|before| Some(*before) != nested.as_ref()),
        }?;
        if *column_type != ColumnType::Json || *origin != Origin::Inferred || evidence.is_blank() {
            return None;
        }
        if nested.is_some() {
            let is_ours = structure.is_some_and(|structure| !before.holds(structure));
            return is_ours.then(|| format!("The structure of the column {name} was widened to take this file's."));
        }
        let why = match evidence.has_misfit {
            true => "has dates or times that are finer than a microsecond or out of range",
            false => "does not have the same structure in all its files",
        };
        Some(format!("The column {name} {why}, so even a Parquet sink holds it as JSON text."))
    }

    fn overruled_type(&self) -> Option<String> {
        let Column { name, column_type, origin, .. } = self.column;
        let declared = self.declared?.column_type.filter(|declared| declared != column_type)?;
        let why = match origin {
            Origin::Table => "the table's own types are never changed",
            _ => "the change could lose values that the table holds",
        };
        Some(format!(
            "The column {name} is {} as {declared} but stays {column_type}, because {why}; alter the table, or load \
             into a new one.",
            given_by(self.declared?.origin)
        ))
    }

    fn absence(&self) -> Option<String> {
        if self.observed.is_some() {
            return None;
        }
        let declared = self.declared?;
        let kind = if declared.origin == Origin::Sample { "sample file's" } else { "declared" };
        let outcome = if self.column.has_default { "takes the table's default" } else { "is null" };
        let rows = if self.merges { "in new rows" } else { "there" };
        Some(format!(
            "The {kind} column {} is not in {}, and {outcome} {rows}; if it has another name, set columns.{}.from.",
            self.column.name,
            extent(self.coverage),
            declared.key
        ))
    }
}

fn given_by(origin: Origin) -> &'static str {
    if origin == Origin::Sample { "given by the sample file" } else { "declared" }
}

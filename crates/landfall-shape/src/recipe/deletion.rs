//! `delete_when` marks the records that delete their keys.

use std::sync::Arc;

use landfall_core::{Result, TableSchema};

use super::stage::{BoundCondition, Condition};
use crate::{
    Coverage, Profile, Shape,
    names::{loose, snake},
};

/// A column with one of these words in its name says what to do with a record, and nothing about its key.
const OPERATION_WORDS: [&str; 13] =
    ["action", "cdc", "change", "crud", "del", "delete", "deleted", "delta", "dml", "iud", "op", "opcode", "operation"];

#[derive(Debug)]
pub(super) struct Deletion {
    pub condition: Condition,
    /// These inputs of the condition are not stored. An insert and an update with the same values are then one row.
    pub operations: Vec<String>,
}

impl Deletion {
    /// Has `shape` leave out the columns of operations, unless the config asks for them.
    pub fn new(condition: Condition, shape: &mut Shape) -> Self {
        let is_asked_for = |name: &str| {
            shape.selection.asks_for(name) || shape.declared.iter().any(|entry| loose(entry.source()) == loose(name))
        };
        let is_operation = |name: &&String| {
            let words = snake(name);
            words.split('_').any(|word| OPERATION_WORDS.contains(&word))
                && shape.selection.keeps(name)
                && !is_asked_for(name)
        };
        let operations: Vec<_> = condition.inputs().iter().filter(is_operation).cloned().collect();
        operations.iter().for_each(|name| Arc::make_mut(&mut shape.selection).leave_out(name));
        Self { condition, operations }
    }

    /// A snapshot deletes by what it lacks, so it needs none of the condition's columns.
    pub fn bind(
        &self,
        (current, planned): (Option<&TableSchema>, &TableSchema),
        profile: &Profile,
        coverage: Coverage,
        is_snapshot: bool,
    ) -> Result<Option<BoundCondition>> {
        let is_in_file = |input: &String| profile.names.iter().any(|name| loose(name) == loose(input));
        match self.condition.bind(current, planned, profile, Coverage::Whole) {
            Err(_) if is_snapshot && !self.condition.inputs().iter().any(is_in_file) => Ok(None),
            _ => self.condition.bind(current, planned, profile, coverage).map(Some),
        }
    }
}

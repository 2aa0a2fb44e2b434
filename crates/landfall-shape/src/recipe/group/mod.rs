//! The key `group` makes one row for each key in a file, with its records as a list of objects.
//!
//! It is an external merge sort. Each worker sorts the records of its job by key, the sorted runs go to disk once they
//! outgrow a budget, and merging them brings each key's records together in the file's order.

mod merge;
mod runs;

use std::sync::Arc;

use arrow_array::{Array, BooleanArray};
use arrow_row::{RowConverter, SortField};
use arrow_select::filter::filter_record_batch;
use landfall_core::{
    AuditColumn, Column, ColumnType, Error, Limits, Origin, Result, TableSchema,
    options::{ByteSize, ConfigResult, Text, TextList, invalid},
    values::JsonRowWriter,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::{
    merge::{GroupBatch, Groups},
    runs::{Members, SortedRun, Spill, StoredRun},
};
use super::find_column;
use crate::{Shaped, names::squashed, notices::listed};

const NULL_KEYS: &str = "Records with no value for group.key are left out; group.keep_null_key = true keeps them.";

/// The `group` table. It needs `key` and `into`, which a part may have from its source.
#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct GroupSettings {
    key: Option<TextList>,
    into: Option<Text>,
    keep_null_key: Option<bool>,
}

impl GroupSettings {
    /// Takes from `base` each key that is not set here.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self {
            key: self.key.or(base.key),
            into: self.into.or(base.into),
            keep_null_key: self.keep_null_key.or(base.keep_null_key),
        }
    }
}

#[derive(Debug)]
pub(super) struct Grouping {
    keys: Vec<String>,
    into: String,
    keep_null_key: bool,
    size_max: ByteSize,
}

impl Grouping {
    pub fn resolve(settings: GroupSettings, limits: Limits) -> ConfigResult<Self> {
        let TextList(keys) = settings.key.ok_or_else(|| invalid("key", "this key is required"))?;
        let Text(into) = settings.into.ok_or_else(|| invalid("into", "this key is required"))?;
        let keep_null_key = settings.keep_null_key.unwrap_or(false);
        if keys.is_empty() {
            return Err(invalid("key", "name at least one column"));
        }
        let is_taken = keys.iter().any(|key| squashed(key) == squashed(&into));
        if is_taken || squashed(&into).is_empty() || AuditColumn::ALL.iter().any(|audit| audit.name() == into) {
            return Err(invalid("into", "give the list a name of its own, such as \"items\""));
        }
        Ok(Self { keys, into, keep_null_key, size_max: limits.record_size })
    }

    /// Returns the positions of the group's keys among `columns`, without repeats.
    fn places(&self, columns: &[Column]) -> Vec<usize> {
        let mut places = Vec::new();
        for place in self.keys.iter().filter_map(|key| find_column(columns, key)) {
            places.extend(Some(place).filter(|place| !places.contains(place)));
        }
        places
    }

    pub fn keys_of(&self, table: &TableSchema) -> TableSchema {
        let key = |place: usize| Column { has_default: false, ..table.columns[place].clone() };
        TableSchema::new(self.places(&table.columns).into_iter().map(key).collect(), Vec::new())
    }

    /// Gives `table` the key columns as `members` has them, and the column for the list.
    pub fn plan(&self, mut table: TableSchema, members: &TableSchema) -> TableSchema {
        for key in self.keys_of(members).columns {
            match table.columns.iter_mut().find(|column| column.name == key.name) {
                Some(column) => *column = Column { has_default: column.has_default, ..key },
                None => table.columns.push(key),
            }
        }
        if !table.columns.is_empty() && find_column(&table.columns, &self.into).is_none() {
            table.columns.push(Column::new(&self.into, ColumnType::Json, Origin::Declared));
        }
        table
    }

    /// Checks that a file has every key. `own` holds the columns of that file.
    pub fn check_keys(&self, own: &TableSchema) -> Result<()> {
        let Some(key) = self.keys.iter().find(|key| find_column(&own.columns, key).is_none()) else { return Ok(()) };
        let names = listed(own.columns.iter().map(|column| column.name.as_str()));
        Err(Error::file(format!("group.key names {key}, which is not among the file's columns ({names})")))
    }

    pub fn bind(
        self: &Arc<Self>,
        planned: &TableSchema,
        members: &Arc<TableSchema>,
        merges: bool,
    ) -> Result<BoundGrouping> {
        let keys = self.places(&members.columns);
        let mut layout = TableSchema { columns: Vec::new(), history: None, ..planned.clone() };
        let mut fillings = Vec::new();
        let list = find_column(&planned.columns, &self.into);
        for (index, column) in planned.columns.iter().enumerate() {
            let filling = match keys.iter().position(|key| members.columns[*key].name == column.name) {
                Some(key) => Filling::Key(key),
                None if Some(index) != list && column.has_default => continue,
                None if Some(index) != list => Filling::Nulls,
                None if matches!(column.column_type, ColumnType::Json | ColumnType::Text) => Filling::List,
                None => {
                    let Column { name, column_type, .. } = column;
                    return Err(Error::file(format!("group.into names {name}, which is {column_type} and not json")));
                }
            };
            fillings.push(filling);
            layout.columns.push(Column { is_absent: merges && matches!(filling, Filling::Nulls), ..column.clone() });
        }
        let others: Vec<usize> = (0..members.columns.len()).filter(|index| !keys.contains(index)).collect();
        let object = TableSchema::new(others.iter().map(|index| members.columns[*index].clone()).collect(), Vec::new());
        let fields = keys.iter().map(|key| SortField::new(members.columns[*key].column_type.arrow_type())).collect();
        Ok(BoundGrouping {
            grouping: self.clone(),
            layout: Arc::new(layout),
            fillings,
            members: members.clone(),
            key_converter: RowConverter::new(fields).map_err(Error::file)?,
            keys,
            others,
            object_writer: JsonRowWriter::new(&object),
        })
    }
}

/// What a column of the table gets.
#[derive(Clone, Copy, Debug)]
enum Filling {
    Key(usize),
    List,
    Nulls,
}

#[derive(Debug)]
pub(super) struct BoundGrouping {
    grouping: Arc<Grouping>,
    pub layout: Arc<TableSchema>,
    /// Each column of the layout has one filling.
    fillings: Vec<Filling>,
    /// This is the layout of the records. `keys` and `others` are positions in it.
    members: Arc<TableSchema>,
    keys: Vec<usize>,
    others: Vec<usize>,
    /// The converter turns keys into bytes that sort in the same order, and back.
    key_converter: RowConverter,
    object_writer: JsonRowWriter,
}

impl BoundGrouping {
    /// Drops the rows that have a null key, and returns a notice if there were any.
    pub fn drop_null_keys(&self, shaped: &mut Shaped) -> Result<Option<&'static str>> {
        let keys: Vec<_> = self.keys.iter().map(|key| shaped.batch.column(*key)).collect();
        if self.grouping.keep_null_key || keys.iter().all(|key| key.null_count() == 0) {
            return Ok(None);
        }
        let has_key: Vec<bool> =
            (0..shaped.accepted.len()).map(|row| keys.iter().all(|key| key.is_valid(row))).collect();
        shaped.accepted = shaped.accepted.iter().zip(&has_key).filter(|(_, has)| **has).map(|(row, _)| *row).collect();
        shaped.batch = filter_record_batch(&shaped.batch, &BooleanArray::from(has_key)).map_err(Error::file)?;
        Ok(Some(NULL_KEYS))
    }
}

//! The names under which tables and columns are stored.
//!
//! PostgreSQL cuts names at 63 bytes without complaint, which would make two into one, and keeps a few column names for
//! itself. A stored name depends on the full name alone, so it is the same in every process and for every file.

use std::{borrow::Cow, fmt};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    sql::{Table, quote},
    table::error_table,
};

pub const NAME_BYTES_MAX: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

/// Where a sink keeps its tables.
#[derive(Clone)]
pub struct Schemas {
    pub data: String,
    /// This schema holds the bookkeeping and the rejects.
    pub meta: String,
}

/// A table in its schema. It displays as a statement names it.
#[derive(Clone)]
pub struct Relation {
    pub schema: String,
    pub table: String,
}

impl Schemas {
    pub fn rows(&self, table: &str) -> Relation {
        Relation { schema: self.data.clone(), table: table.to_owned() }
    }

    pub fn rejects(&self, table: &str) -> Relation {
        self.own(&error_table(table))
    }

    pub fn relation(&self, table: Table<'_>) -> Relation {
        match table {
            Table::Rows(table) => self.rows(table),
            Table::Rejects(table) => self.rejects(table),
        }
    }

    pub fn own(&self, table: &str) -> Relation {
        Relation { schema: self.meta.clone(), table: table.to_owned() }
    }

    pub fn distinct(&self) -> Vec<&str> {
        if self.data == self.meta { vec![&self.data] } else { vec![&self.data, &self.meta] }
    }
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", quote(&self.schema), quote(&stored_table(&self.table)))
    }
}

pub fn stored_table(name: &str) -> Cow<'_, str> {
    if name.len() <= NAME_BYTES_MAX {
        return name.into();
    }
    let suffix = format!("_{:012x}", xxh3_64(name.as_bytes()) >> 16);
    format!("{}{suffix}", &name[..name.floor_char_boundary(NAME_BYTES_MAX - suffix.len())]).into()
}

/// `xmin` becomes `xmin_`, so `xmin_` must become `xmin__`.
pub fn stored_column(name: &str) -> Cow<'_, str> {
    if is_like_system_column(name) { stored_table(&format!("{name}_")).into_owned().into() } else { stored_table(name) }
}

/// Names a column for a statement.
pub fn quoted_column(name: &str) -> String {
    quote(&stored_column(name))
}

/// Gives the name of the column that is stored as `stored`. A name that was cut is kept whole in the column's comment.
pub fn column_name(stored: String, comment: Option<String>) -> String {
    match (comment, stored.strip_suffix('_')) {
        (Some(whole), _) if stored_column(&whole) == stored => whole,
        (_, Some(bare)) if is_like_system_column(bare) => bare.to_owned(),
        _ => stored,
    }
}

fn is_like_system_column(name: &str) -> bool {
    SYSTEM_COLUMNS.contains(&name.trim_end_matches('_'))
}

//! This crate evaluates SQL expressions over typed columns, with the answers that Spark gives in its ANSI mode.
//!
//! The text is parsed once. For each set of column types it is lowered to a tree of steps over Arrow arrays, with the
//! casts that Spark would insert. Every intermediate value has a [`ColumnType`], so every result has one too.

mod batch;
mod bound;
mod call;
mod cast;
mod decimal;
mod failure;
mod functions;
mod kernel;
mod output;
mod step;
mod syntax;
mod term;
#[cfg(test)]
mod tests;
mod time;
mod usage;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use chrono_tz::Tz;
use landfall_core::ColumnType;

pub use crate::bound::{Bound, Evaluated};
use crate::syntax::Tree;

/// One SQL expression, checked as far as it can be without the types of its columns.
pub struct Expression {
    tree: Tree,
    timezone: Tz,
    bindings: Mutex<HashMap<Vec<Option<ColumnType>>, Arc<Bound>>>,
}

/// The tree is not shown, since it may hold a key.
impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expression").field("columns", &self.tree.columns).finish_non_exhaustive()
    }
}

impl Expression {
    /// Files can bring any number of combinations of types, so only this many are kept.
    const BINDINGS_MAX: usize = 256;

    /// Parses an expression in the source's `timezone`. An error says what is wrong and what to do, and leaves naming
    /// the key to the caller.
    pub fn parse(sql: &str, timezone: Tz) -> Result<Self, String> {
        let expression = Self { tree: syntax::parse(sql)?, timezone, bindings: Mutex::default() };
        // A null fits wherever a value does, so an expression that fails to bind to nulls would fail with any columns.
        expression.bind(&vec![None; expression.columns().len()])?;
        Ok(expression)
    }

    /// Lists the names that the expression uses, each once, as written but without quotes.
    pub fn columns(&self) -> &[String] {
        &self.tree.columns
    }

    /// Tells for each of [`Self::columns`] whether it is only used as text, as in `md5(id)` or `code = 'A'`.
    pub fn text_columns(&self) -> Vec<bool> {
        usage::text_columns(&self.tree)
    }

    /// Lists the other columns that stand in for `column` where it is null, or that it stands in for, as `a` and `b` do
    /// in `coalesce(a, b)`.
    pub fn stand_ins(&self, column: usize) -> Vec<usize> {
        usage::stand_ins(&self.tree.root, column)
    }

    /// Binds the expression to a type for each of [`Self::columns`]. `None` stands for a column with only nulls.
    /// Bindings are cached, so it is cheap to ask again.
    pub fn bind(&self, types: &[Option<ColumnType>]) -> Result<Arc<Bound>, String> {
        let mut bindings = self.bindings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bound) = bindings.get(types) {
            return Ok(Arc::clone(bound));
        }
        let bound = Arc::new(Bound::new(&self.tree, types, self.timezone)?);
        if bindings.len() == Self::BINDINGS_MAX {
            bindings.clear();
        }
        bindings.insert(types.to_vec(), Arc::clone(&bound));
        Ok(bound)
    }
}

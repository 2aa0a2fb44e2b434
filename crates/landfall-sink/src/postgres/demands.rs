//! What a table demands of its rows besides their types, which decides how few statements can carry them.

use landfall_core::Result;
use landfall_postgres::literal;

use super::{names::Relation, session::PostgresSession};
use crate::sql::{Connection, catalog::changed_meanwhile};

/// A foreign key shows as a trigger.
const DEMANDS: &str = "
    SELECT relkind = 'p',
           relkind <> 'r' OR relhastriggers OR relhasrules OR relrowsecurity OR relispartition OR relchecks > 0 OR EXISTS (
               SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> '')),
           (SELECT count(*) FROM pg_catalog.pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion)),
           EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attnotnull),
           current_setting('server_encoding') <> 'UTF8' OR current_setting('statement_timeout') <> '0'
    FROM pg_catalog.pg_class c WHERE c.oid = ";

pub struct Demands {
    pub is_partitioned: bool,
    /// The table checks its rows, or runs code or evaluates defaults for them.
    has_logic: bool,
    unique_indexes: i64,
    has_required_columns: bool,
    /// The database cannot store every character, or would cancel a long statement.
    has_strict_settings: bool,
}

impl Demands {
    pub async fn read(connection: &mut PostgresSession, table: &Relation) -> Result<Self> {
        let query = format!("{DEMANDS}{}::regclass", literal(&table.to_string()));
        let row = connection.fetch(query, Vec::new()).await?.pop();
        let (is_partitioned, has_logic, unique_indexes, has_required_columns, has_strict_settings) =
            row.ok_or_else(|| changed_meanwhile(&table.table))?;
        Ok(Self { is_partitioned, has_logic, unique_indexes, has_required_columns, has_strict_settings })
    }

    /// Whether one long `COPY` of well-typed rows is all but sure to succeed.
    pub fn takes_any_row(&self) -> bool {
        !self.has_logic && self.unique_indexes == 0 && !self.has_required_columns && !self.has_strict_settings
    }

    /// Whether a statement that is rolled back has run none of the user's code, and drawn on no sequence.
    pub fn is_plain(&self) -> bool {
        !self.has_logic
    }

    /// Whether it can make a difference that a merged row was stored before a later one replaced it.
    pub fn notices_beaten_rows(&self, are_keys_unique: bool) -> bool {
        self.has_logic || self.unique_indexes > i64::from(are_keys_unique)
    }
}

//! The checkpoints of a database's receipts, in a table that is made for the first of them.

use std::collections::HashMap;

use async_trait::async_trait;
use landfall_core::{LoadId, Result};

use super::{Connection, Dialect, OwnTable, Parameter, SqlSink, finish, list};
use crate::CheckpointStore;

/// Its columns are `name`, which is its key, and `content`.
pub const CHECKPOINTS: &str = "_landfall_checkpoints";
const NAMES_PER_QUERY: usize = 100;

#[async_trait]
impl<D: Dialect> CheckpointStore for SqlSink<D> {
    async fn read(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(vec![None; names.len()]) };
        let outcome = D::DEADLINES.read(read(&mut connection, names)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn write(&self, name: &str, content: Vec<u8>) -> Result<()> {
        let mut connection = self.dialect.begin(LoadId::generate()).await?;
        let outcome = D::DEADLINES.write(write(&mut connection, name, content)).await;
        finish(&*self.dialect, connection, outcome).await
    }
}

async fn read<C: Connection>(connection: &mut C, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
    let mut found = HashMap::new();
    if connection.has_own_table(OwnTable::Checkpoints).await? {
        let table = connection.own_table(CHECKPOINTS);
        for some in names.chunks(NAMES_PER_QUERY) {
            let wanted = list((1..=some.len()).map(C::placeholder), ", ");
            let query = format!("SELECT name, content FROM {table} WHERE name IN ({wanted})");
            let values = some.iter().cloned().map(Parameter::Text).collect();
            found.extend(connection.fetch::<(String, Vec<u8>)>(query, values).await?);
        }
    }
    Ok(names.iter().map(|name| found.remove(name)).collect())
}

async fn write<C: Connection>(connection: &mut C, name: &str, content: Vec<u8>) -> Result<()> {
    // Writers take turns, or two could make the table, or insert one name, at once.
    if let Some(locks) = connection.locks() {
        locks.lock_own_table(OwnTable::Checkpoints).await?;
    }
    if !connection.has_own_table(OwnTable::Checkpoints).await? {
        connection.create_own_table(OwnTable::Checkpoints).await?;
    }
    let table = connection.own_table(CHECKPOINTS);
    let delete = format!("DELETE FROM {table} WHERE name = {}", C::placeholder(1));
    connection.fetch::<(i64,)>(delete, vec![Parameter::Text(name.to_owned())]).await?;
    let insert = format!("INSERT INTO {table} VALUES ({}, {})", C::placeholder(1), C::placeholder(2));
    let values = vec![Parameter::Text(name.to_owned()), Parameter::Bytes(content)];
    connection.fetch::<(i64,)>(insert, values).await?;
    connection.run("COMMIT").await
}

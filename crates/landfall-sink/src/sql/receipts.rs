//! The sink's identity and its receipts, in two tables that each dialect makes.

use async_trait::async_trait;
use landfall_core::{Error, Receipt, Result, SinkId};

use super::{Connection, Parameter, list};
use crate::{
    bookkeeping::went_back,
    receipt_log::{self, ReceiptReader},
};

pub const SINK: &str = "_landfall_sink";
/// Its columns are the number, the load and the receipt.
pub const RECEIPTS: &str = "_landfall_receipts";

/// The error for a table of identity that has no row.
pub fn identity_is_gone() -> Error {
    Error::setup(format!("the table {SINK} was emptied; restore it, or drop it to start as a new sink"))
}

/// Returns the sink's identity. Only the first call takes a lock, so that later ones never wait for a load.
pub async fn open<C: Connection>(connection: &mut C) -> Result<SinkId> {
    match connection.identity().await? {
        Some(identity) => Ok(identity),
        None => connection.create_bookkeeping().await,
    }
}

/// Reads receipts from a database that may have no bookkeeping yet.
pub async fn read_if_kept<C: Connection>(connection: &mut C, first: u64, limit: usize) -> Result<Vec<Receipt>> {
    match connection.identity().await? {
        Some(_) => read(connection, first, limit).await,
        None => Ok(Vec::new()),
    }
}

async fn read<C: Connection>(connection: &mut C, first: u64, limit: usize) -> Result<Vec<Receipt>> {
    let table = connection.own_table(RECEIPTS);
    let first = i64::try_from(first).unwrap_or(i64::MAX);
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let query = format!("SELECT receipt FROM {table} WHERE number >= {first} ORDER BY number LIMIT {limit}");
    let texts = connection.fetch::<(String,)>(query, Vec::new()).await?;
    texts.iter().map(|(text,)| Receipt::from_json(text.as_bytes())).collect()
}

/// Adds `draft` under the next number, unless a receipt after `seen` rules it out.
pub async fn append<C: Connection>(connection: &mut C, mut draft: Receipt, seen: u64) -> Result<Option<Receipt>> {
    if let Some(locks) = connection.locks() {
        locks.lock_receipts().await?;
    }
    let table = connection.own_table(RECEIPTS);
    let highest =
        connection.fetch::<(i64,)>(format!("SELECT coalesce(max(number), 0) FROM {table}"), Vec::new()).await?;
    let highest = highest.first().and_then(|&(number,)| u64::try_from(number).ok());
    let highest = highest.filter(|highest| *highest >= seen).ok_or_else(|| went_back(seen))?;
    let mut log = LockedLog { connection, highest };
    let Some(last) = receipt_log::check(&mut log, &draft, seen).await? else { return Ok(None) };

    draft.number = last + 1;
    let values = vec![
        Parameter::Integer(draft.number as i64),
        Parameter::Text(draft.load.to_string()),
        Parameter::Text(draft.to_json()?),
    ];
    let insert = format!("INSERT INTO {table} VALUES ({})", list((1..=values.len()).map(C::placeholder), ", "));
    connection.fetch::<(i64,)>(insert, values).await?;
    Ok(Some(draft))
}

/// The receipts while nobody can add one. Their end is known, so no query is spent on finding it.
struct LockedLog<'a, C> {
    connection: &'a mut C,
    highest: u64,
}

#[async_trait]
impl<C: Connection> ReceiptReader for LockedLog<'_, C> {
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        if first > self.highest {
            return Ok(Vec::new());
        }
        read(self.connection, first, limit).await
    }
}

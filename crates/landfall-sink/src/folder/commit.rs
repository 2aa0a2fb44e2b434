//! The commit of anything that is staged in a lake.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use landfall_core::{Receipt, Result, TableSchema, fault};

use super::{Lake, Listing, lake::receipt_path};
use crate::Commit;

/// The files of one change, while nobody can see them.
#[async_trait]
pub trait StagedChange: Send {
    /// Makes the files durable and names them in `receipt`. Every earlier receipt is published by now. It is called
    /// again if another change takes the number first. It returns what the load's staging folder holds, if publishing
    /// may rely on that.
    async fn complete(&mut self, receipt: &mut Receipt, meanwhile: Meanwhile) -> Result<Option<Listing>>;

    /// Clears the files away. They must be known not to be committed.
    async fn discard(self);
}

/// What the receipts that a change has not seen have done to its tables, without ruling it out.
#[derive(Default)]
pub struct Meanwhile {
    /// The last schema of each table that has gained columns.
    pub schemas: HashMap<String, TableSchema>,
    /// The paths of the new parts, if the change alters a table.
    pub parts: HashSet<String>,
}

impl Meanwhile {
    pub fn note(&mut self, receipt: &Receipt, draft: &Receipt) {
        for theirs in &receipt.tables {
            let Some(ours) = draft.tables.iter().find(|ours| ours.name == theirs.name) else { continue };
            self.schemas.extend(theirs.new_schema.clone().map(|schema| (theirs.name.clone(), schema)));
            if ours.new_schema.is_some() {
                self.parts.extend(receipt.parts_added.iter().cloned());
            }
        }
    }
}

/// A receipt that has passed the conflict check, and has the next number.
struct Numbered {
    receipt: Receipt,
    json: Bytes,
    staged: Option<Listing>,
}

impl Lake {
    /// Commits `draft` with the files of `change`, if it has any. An error means that nothing was committed.
    pub async fn commit<C: StagedChange>(
        self: &Arc<Self>,
        mut change: Option<C>,
        draft: Receipt,
        mut seen: u64,
    ) -> Result<Commit> {
        loop {
            let Numbered { receipt, json, staged } = match self.number(change.as_mut(), &draft, seen).await {
                Ok(Some(numbered)) => numbered,
                given_up => {
                    if let Some(change) = change {
                        change.discard().await;
                    }
                    return given_up.map(|_| Commit::RuledOut);
                }
            };
            match self.put_and_publish(&receipt, json, staged).await {
                Ok(true) => return Ok(Commit::Done(receipt)),
                Ok(false) => seen = receipt.number - 1,
                // The receipt may be there all the same, so the staged files must stay.
                Err(error) => return Ok(Commit::Unknown(error)),
            }
        }
    }

    /// Returns `None` if the draft is ruled out.
    async fn number(
        self: &Arc<Self>,
        change: Option<&mut impl StagedChange>,
        draft: &Receipt,
        seen: u64,
    ) -> Result<Option<Numbered>> {
        // The check comes first, because an abort will have cleared away the files that are still open.
        let Some((last, meanwhile)) = self.catch_up(seen, draft).await? else { return Ok(None) };
        let mut receipt = Receipt { number: last + 1, ..draft.clone() };
        let staged = match change {
            Some(change) => change.complete(&mut receipt, meanwhile).await?,
            None => None,
        };
        let json = receipt.to_json()?.into();
        fault::reached("sink-committing")?;
        Ok(Some(Numbered { receipt, json, staged }))
    }

    /// Passes the commit point, and returns whether the receipt got its number.
    async fn put_and_publish(
        self: &Arc<Self>,
        receipt: &Receipt,
        json: Bytes,
        staged: Option<Listing>,
    ) -> Result<bool> {
        if self.exclusive.create(&receipt_path(receipt.number), json.clone()).await? != json {
            return Ok(false);
        }
        fault::reached("sink-committed")?;
        self.publish(receipt, staged).await?;
        self.clear_away(Vec::new()).await;
        Ok(true)
    }
}

//! `assert` rejects the rows for which a condition is false. As with SQL's `CHECK`, a null passes.

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use landfall_core::{
    Error, RawBatch, Reject, RejectCode, Result, TableSchema,
    options::{ConfigResult, TextList},
};

use super::{
    Stamp,
    amended::Amended,
    formula::Formulas,
    stage::{Answers, BoundCondition, Condition},
};
use crate::{Coverage, Profile, Shaped, apply::keep};

#[derive(Debug)]
pub(super) struct Assertion {
    pub condition: Condition,
    reason: Arc<str>,
}

#[derive(Debug)]
pub(super) struct BoundAssertion {
    /// A file whose records all delete needs none of the condition's columns, so an error waits for a row to test.
    condition: Result<BoundCondition>,
    reason: Arc<str>,
}

impl Assertion {
    pub fn resolve_all(TextList(conditions): &TextList, formulas: &Formulas) -> ConfigResult<Vec<Self>> {
        let resolve = |(index, sql): (usize, &String)| {
            let key = if conditions.len() == 1 { "assert".to_owned() } else { format!("assert[{index}]") };
            // The key of an HMAC is a secret, and may stand in the condition.
            let is_secret = sql.to_ascii_lowercase().contains("hmac");
            let reason = if is_secret { format!("it fails {key}") } else { format!("it fails {key}: {}", sql.trim()) };
            Condition::new(formulas, &key, sql).map(|condition| Self { condition, reason: reason.into() })
        };
        conditions.iter().enumerate().map(resolve).collect()
    }

    pub fn bind(
        &self,
        current: Option<&TableSchema>,
        planned: &TableSchema,
        profile: &Profile,
        coverage: Coverage,
    ) -> BoundAssertion {
        let condition = self.condition.bind(current, planned, profile, coverage);
        BoundAssertion { condition, reason: self.reason.clone() }
    }
}

/// Turns the rows of `shaped` that fail an assertion into rejects, and returns the new positions of `deletes`, which are
/// not tested. Returns `None` if the file must be profiled in full.
pub(super) fn enforce(
    assertions: &[BoundAssertion],
    batch: &RawBatch<'_>,
    stamp: &Stamp<'_>,
    (mut shaped, deletes): (Shaped, Vec<usize>),
) -> Result<Option<(Shaped, Vec<usize>)>> {
    if assertions.is_empty() {
        return Ok(Some((shaped, deletes)));
    }
    let mut passing: Vec<usize> =
        (0..shaped.accepted.len()).filter(|row| deletes.binary_search(row).is_err()).collect();
    for BoundAssertion { condition, reason } in assertions {
        if passing.is_empty() {
            break;
        }
        let indexes = passing.iter().map(|row| shaped.accepted[*row]);
        let some = (passing.len() < batch.rows.len()).then(|| Amended::of_rows(batch, indexes));
        let tested = some.as_ref().map_or(*batch, |some| some.over(batch));
        let condition = condition.as_ref().map_err(Error::clone)?;
        let Some(Answers { rows, rejects }) = condition.answers_or(true, &tested, stamp)? else { return Ok(None) };
        shaped.rejects.extend(rejects);
        for (index, _) in rows.iter().filter(|(_, holds)| !holds) {
            let line = tested.rows[*index as usize].number;
            let record = tested.record(*index as usize);
            shaped.rejects.push(Reject::new(line, RejectCode::AssertionFailed, reason.to_string(), record));
        }
        passing = rows.iter().filter(|(_, holds)| *holds).map(|(index, _)| passing[*index as usize]).collect();
    }
    if passing.len() + deletes.len() == shaped.accepted.len() {
        return Ok(Some((shaped, deletes)));
    }
    let mut is_kept = vec![false; shaped.accepted.len()];
    passing.iter().chain(&deletes).for_each(|row| is_kept[*row] = true);
    let is_kept = BooleanBuffer::from(is_kept);
    let kept: Vec<usize> = is_kept.set_indices().collect();
    let stretches: Vec<_> = is_kept.set_slices().collect();
    shaped.batch = keep(&shaped.batch, is_kept, &stretches).map_err(Error::file)?;
    shaped.accepted = kept.iter().map(|row| shaped.accepted[*row]).collect();
    shaped.rejects.sort_by_key(|reject| reject.row);
    Ok(Some((shaped, deletes.iter().map(|row| kept.partition_point(|other| other < row)).collect())))
}

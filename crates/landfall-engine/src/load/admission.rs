//! Whether a file is loaded, from which line on, and in place of what, given the versions that have landed.

use std::collections::HashMap;

use landfall_core::{Error, FileId, Result, Write};
use landfall_ledger::{ClaimedFile, Disposal, FileState, LandedVersion, Verdict};

use super::{
    Load, follow,
    history::{self, Kinship},
};
use crate::{change::Change, reading::SourceFile, workers::blocking};

const FOLLOWED_VERSIONS_MAX: u64 = 10_000;
const UNDONE: &str = "were taken out with `landfall undo`, and stay out until `landfall reprocess`";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The file was claimed from the queue, and adds only what has not landed.
    Queued,
    /// An operator wants all of it read again. Nothing was claimed, so only its receipt guards against other loads.
    Reprocess,
}

/// A file that is to be part of a load.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub claimed: ClaimedFile,
    pub file: SourceFile,
    /// It was found by its name alone, so only its bytes can show that it is the one that landed.
    pub needs_proof: bool,
}

#[derive(Clone, Default)]
pub(super) struct Terms {
    /// Records that start before this line landed with an earlier version.
    pub first_row: u64,
    /// How it relates to the earlier versions.
    pub notice: Option<String>,
    pub continues: Option<FileId>,
    /// Their rows go as it lands.
    pub replaces: Vec<LandedVersion>,
}

pub(super) enum Admission {
    Admitted(Terms),
    Skipped(Verdict),
}

impl Load<'_> {
    /// An error beside a candidate is that file's alone.
    pub(super) async fn decide(&self, candidates: Vec<Candidate>) -> Result<Vec<(Candidate, Result<Admission>)>> {
        let mut decided = Vec::new();
        for (candidate, kinship) in self.compare(candidates).await? {
            let admission = match (kinship, self.purpose) {
                (Err(error), _) => Err(error),
                (Ok(Kinship::Nothing(notice)), _) => {
                    Ok(Admission::Skipped(Verdict { notices: vec![notice.into()], ..Verdict::default() }))
                }
                (Ok(kinship), Purpose::Queued) => Ok(self.admit_queued(&candidate, kinship).await?),
                (Ok(kinship), _) if candidate.needs_proof && !matches!(kinship, Kinship::Same(_)) => {
                    Err(Error::file("it is gone, and the file of its name where it was moved to has other bytes"))
                }
                (Ok(kinship), Purpose::Reprocess) => Ok(self.admit_again(&candidate, kinship).await?),
            };
            decided.push((candidate, admission));
        }
        Ok(decided)
    }

    async fn compare(&self, candidates: Vec<Candidate>) -> Result<Vec<(Candidate, Result<Kinship>)>> {
        let (lane, change) = (&self.worker.lane, self.worker.source.change);
        if change.follows() {
            let mut compared = Vec::new();
            for mut candidate in candidates {
                let kinship = self.compare_followed(&mut candidate).await;
                compared.push((candidate, kinship));
            }
            return Ok(compared);
        }
        let claimed: Vec<_> = candidates.iter().map(|candidate| candidate.claimed.clone()).collect();
        let mut by_path: HashMap<String, Vec<LandedVersion>> = HashMap::new();
        for version in self.ledger.earlier_versions(lane, &claimed).await? {
            by_path.entry(version.path.clone()).or_default().push(version);
        }
        let treatments = &self.worker.source.treatments;
        let is_replacing = (change == Change::Replace || !treatments.only_append()) && self.purpose == Purpose::Queued;
        let can_grow =
            change == Change::Append && !treatments.any_write(Write::Overwrite) && self.worker.source.split.is_none();
        let compare = move |candidate: Candidate| {
            let earlier = by_path.get(&candidate.claimed.version.path).map_or(&[][..], Vec::as_slice);
            // Bytes that were there before the last version are a change like any other.
            let counts =
                |(age, it): &(usize, &LandedVersion)| !is_replacing || *age == 0 || it.state == FileState::Undone;
            let earlier: Vec<_> = earlier.iter().enumerate().filter(counts).map(|(_, it)| it.clone()).collect();
            let kinship = history::compare(&candidate.file, &earlier, can_grow);
            (candidate, kinship)
        };
        blocking(move || candidates.into_iter().map(compare).collect()).await
    }

    async fn compare_followed(&self, Candidate { claimed, file, .. }: &mut Candidate) -> Result<Kinship> {
        let (lane, first_look, mut fixed) = (&self.worker.lane, file.clone(), file.clone());
        let head = blocking(move || follow::head(&first_look)).await??;
        let alike = self.ledger.versions_alike(lane, &[&head], FOLLOWED_VERSIONS_MAX).await?;
        // What landed before the source followed its files is known only by its path.
        let mut earlier = self.ledger.earlier_versions(lane, std::slice::from_ref(claimed)).await?;
        earlier.retain(|version| version.content.followed.is_none());
        let compare = move || {
            let kinship = match follow::compare(&mut fixed, head, &alike) {
                Ok(Kinship::Unrelated) => history::compare(&fixed, &earlier, true),
                kinship => kinship,
            };
            (kinship, fixed)
        };
        let kinship;
        (kinship, *file) = blocking(compare).await?;
        kinship
    }

    async fn admit_queued(&self, candidate: &Candidate, kinship: Kinship) -> Result<Admission> {
        let (source, path) = (&self.worker.source, &candidate.claimed.version.path);
        let skipped = |reason: String| Verdict { error: Some(reason), ..Verdict::default() };
        let noting = |notice: &str| Terms { notice: Some(notice.to_owned()), ..Terms::default() };
        Ok(match (kinship, source.change) {
            (Kinship::Same(same), _) if same.state == FileState::Undone => {
                Admission::Skipped(Verdict { same_as: Some(same.id), ..skipped(format!("the same bytes {UNDONE}")) })
            }
            (Kinship::Same(same), _) => {
                let from = if same.path == *path { "this path" } else { source.relative_path(&same.path) };
                let notices = vec![format!("The same bytes have been loaded from {from} before.")];
                let (same_as, disposal) = (Some(same.id), Some(Disposal::Landed));
                Admission::Skipped(Verdict { notices, same_as, disposal, ..Verdict::default() })
            }
            (Kinship::Grown { from, first_row, mut notice }, _) => {
                if from.state == FileState::Undone {
                    notice += &format!(" Its earlier rows {UNDONE}.");
                }
                Admission::Admitted(Terms { first_row, continues: Some(from.id), ..noting(&notice) })
            }
            (Kinship::Rewritten { has_rows: true }, Change::Ignore) => {
                let reason = r#"its path has been loaded before, and on_change is "ignore""#;
                Admission::Skipped(Verdict { is_left_out: true, ..skipped(reason.into()) })
            }
            (Kinship::Rewritten { .. }, Change::Replace) => {
                let mut replaces = self.ledger.landed_from(&self.worker.lane, path).await?;
                // One that was undone has no rows, and must stay on record as such.
                replaces.retain(|version| version.state == FileState::Loaded);
                let notice = "The file has changed. Its rows replace those of its earlier versions.";
                Admission::Admitted(Terms { replaces, ..noting(notice) })
            }
            (Kinship::Rewritten { has_rows: true }, _) if source.treatments.any_write(Write::Append) => {
                Admission::Admitted(noting(
                    "The file has changed. Its rows are added, and those of its earlier versions stay; \
                 on_change = \"replace\" would swap them.",
                ))
            }
            _ => Admission::Admitted(Terms::default()),
        })
    }

    /// All of the file lands, in place of whatever holds any of its rows.
    async fn admit_again(&self, Candidate { claimed, .. }: &Candidate, kinship: Kinship) -> Result<Admission> {
        let (lane, path) = (&self.worker.lane, &claimed.version.path);
        let mut replaces = self.ledger.landed_from(lane, path).await?;
        if self.worker.source.change != Change::Replace {
            replaces.retain(|version| version.id == claimed.id);
            let has_rows = replaces.iter().any(|own| own.content.last_row > 0);
            let own = replaces.pop().map(|own| (own.path, own.id));
            let kin = match kinship {
                Kinship::Same(from) | Kinship::Grown { from, .. } => Some((from.path, from.id)),
                _ => None,
            };
            // Another version with the same bytes was loaded in its own right, and keeps its rows.
            let follows = self.worker.source.change.follows();
            let kin = kin.filter(|_| own.is_none() || follows);
            if follows && has_rows {
                let (path, id) = kin.clone().unwrap_or_default();
                if self.ledger.lineage(lane, &path, id).await?.iter().all(|version| version.id != claimed.id) {
                    let error = Some("it has been rotated, and another file has its name, so its rows stay".into());
                    return Ok(Admission::Skipped(Verdict { error, ..Verdict::default() }));
                }
            }
            for (path, id) in own.into_iter().chain(kin) {
                replaces.extend(self.ledger.lineage(lane, &path, id).await?);
            }
            replaces.sort_by_key(|version| version.id);
            replaces.dedup_by_key(|version| version.id);
        }
        Ok(Admission::Admitted(Terms { replaces, ..Terms::default() }))
    }
}

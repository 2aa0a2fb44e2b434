//! Recording the files that leave a load, and the rejects of those that stay.
//!
//! A load from the queue tells the ledger at once, and cannot leave it to its report. Any replica may take the load's
//! receipt in as soon as it is committed, which ends the claim and queues again every file that the claim still holds.
//! A reprocessing holds no file of the queue, so all of this goes into its report.

use landfall_core::{Error, ErrorClass, Reject, Result};
use landfall_ledger::{ClaimedFile, Disposal, Verdict};
use landfall_store::Opened;

use super::{
    FileOutcome, Load, Purpose,
    account::Account,
    members::Member,
    rejects::{Rejects, weight_bytes},
};
use crate::{discover::REMOVED_UNREAD, observe::Stage, support::blocking};

impl Load<'_> {
    /// Decides what becomes of a file that met with `error`.
    pub(super) async fn exclude_on_error(&mut self, file: &ClaimedFile, error: Error, account: Account) -> Result<()> {
        let Self { source, lane, intake, .. } = *self;
        if error.class == ErrorClass::Setup {
            return Err(error);
        }
        // A file that is still being written looks cut short or garbled, which is no reason to fail it.
        let opener = source.clone();
        let version = file.version.clone();
        let (now, is_being_written) = match self.purpose {
            Purpose::Queued => {
                blocking(move || (opener.open(&version).ok(), opener.is_being_written(&version))).await?
            }
            Purpose::Reprocess => (None, false),
        };
        let outcome = match now {
            Some(Opened::Changed(now)) => {
                self.exclude(file, FileOutcome::PutBack).await?;
                intake.enqueue(source, lane, &[now]).await?;
                return intake.release_held(source, lane).await.map(drop);
            }
            Some(Opened::Gone) => {
                let rotated = "it was rotated before it could be read; a scan finds it under its new name";
                let reason = if source.change.follows() { rotated } else { REMOVED_UNREAD };
                FileOutcome::Concluded(Verdict { gone: true, error: Some(reason.to_owned()), ..Verdict::default() })
            }
            _ if is_being_written => return self.ledger.keep_waiting(self.id, file).await,
            _ if error.class == ErrorClass::Transient => FileOutcome::Postponed(error.to_string()),
            _ => {
                let Account { counts, notices, rejects, .. } = account;
                let failed = !source.ignore_invalid;
                let error = Some(error.to_string());
                let disposal = Some(Disposal::Invalid);
                FileOutcome::Concluded(Verdict {
                    failed,
                    error,
                    disposal,
                    counts,
                    notices,
                    rejects: rejects.into_vec()?,
                    ..Verdict::default()
                })
            }
        };
        self.exclude(file, outcome).await
    }

    pub(super) async fn exclude(&mut self, file: &ClaimedFile, outcome: FileOutcome) -> Result<()> {
        let Self { source, lane, intake, .. } = *self;
        match outcome {
            _ if self.purpose == Purpose::Reprocess => drop(self.excluded.insert(file.id, outcome)),
            FileOutcome::PutBack => self.ledger.put_back(self.id, &[file]).await?,
            FileOutcome::Postponed(error) => {
                let path = source.relative(&file.version);
                tracing::warn!(source = source.name, sink = lane.sink, path, error, "a file will be tried again");
                intake.tally.metrics.count_error(source, Stage::Read);
                self.ledger.postpone(self.id, Some(file), &error).await?;
            }
            FileOutcome::Concluded(verdict) => {
                self.ledger.conclude(self.id, file, &verdict).await?;
                match verdict.error.as_deref() {
                    Some(error) if verdict.failed => intake.tally.failed(source, lane, &file.version, error),
                    loss => intake.tally.skipped(source, lane, &file.version, loss),
                }
            }
        }
        Ok(())
    }

    /// `rejects` has the first rejects of each member.
    pub(super) async fn keep_rejects(&mut self, members: &[Member], rejects: Vec<Rejects>) -> Result<()> {
        let files = members.iter().map(|member| &member.candidate.claimed).zip(rejects);
        if self.purpose == Purpose::Reprocess {
            self.rejects = files.map(|(file, rejects)| Ok((file.id, rejects.into_vec()?))).collect::<Result<_>>()?;
            return Ok(());
        }
        // They go to the ledger a share of the memory at a time.
        let mut some = Vec::new();
        let mut bytes = 0;
        for (file, rejects) in files {
            if bytes >= self.workers.share_bytes() {
                self.store_rejects(std::mem::take(&mut some)).await?;
                bytes = 0;
            }
            let rejects = rejects.into_vec()?;
            if !rejects.is_empty() {
                bytes += rejects.iter().map(weight_bytes).sum::<usize>();
                some.push((file, rejects));
            }
        }
        self.store_rejects(some).await
    }

    async fn store_rejects(&self, files: Vec<(&ClaimedFile, Vec<Reject>)>) -> Result<()> {
        let kept: Vec<_> = files.iter().map(|(file, rejects)| (*file, rejects.as_slice())).collect();
        self.ledger.keep_rejects(self.id, &kept).await
    }
}

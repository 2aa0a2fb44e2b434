//! Whether the files that a load has written may land.

use landfall_core::{Counts, Error, ErrorClass, LandedFile};

use super::{
    Load, Purpose,
    account::Account,
    convert::BoundFile,
    corrections,
    duplicates::{Identity, ReadFile},
    feeds::Feeds,
    members::Member,
    plan::TablePlan,
    rejects::Rejects,
    retry::RetryReason,
    transaction::Transaction,
};

impl Load<'_> {
    /// Returns each file as its receipt will have it, its first rejects, and the news of their feeds; or else the files
    /// that fail.
    pub(super) async fn judge_files(
        &self,
        members: &[Member],
        files: &[BoundFile],
        tables: &[TablePlan],
        mut accounts: Vec<Account>,
        transaction: Option<&mut Transaction>,
    ) -> Result<(Vec<LandedFile>, Vec<Rejects>, Feeds), RetryReason> {
        self.check_identities(members, files, &mut accounts, transaction).await?;
        let filled: Vec<_> = accounts.iter_mut().map(|account| std::mem::take(&mut account.filled)).collect();
        let mut landed = Vec::new();
        let mut rejects = Vec::new();
        let mut bad = Vec::new();
        let mut recorded = self.recorded.clone();
        for (index, ((member, file), mut account)) in members.iter().zip(files).zip(accounts).enumerate() {
            let ending = file.input.ending().map_err(|error| RetryReason::bad_file(index, error))?;
            // A file that has grown or is filtered is judged as a whole, not by the few records that land.
            let landed_before = if file.input.mode.offsets.is_empty() { 0 } else { account.counts.skipped };
            let weighed =
                Counts { loaded: account.counts.loaded + landed_before.max(account.filtered), ..account.counts };
            let verdict = if account.is_homeless {
                let first = account.rejects.first().map(|reject| format!("; {reject}")).unwrap_or_default();
                Err(Error::file(format!("its records have no column to load{first}")))
            } else {
                let source = self.source;
                let (max_rejects, on_empty) = source.limits_for(file.input.file.path());
                let totals = source.controls.judge(
                    file.input.file.path(),
                    &file.input.stated,
                    &ending.observed,
                    &account.totals,
                );
                totals
                    .and(account.mismatch.take().map_or(Ok(()), Err))
                    .and(max_rejects.judge(weighed, account.rejects.first()))
                    .and(max_rejects.judge(account.without_children(weighed), account.rejects.first()))
                    .and(on_empty.judge(account.content.last_row > 0))
            };
            if let Err(error) = verdict.and_then(|()| corrections::judge(file, &mut account)) {
                bad.push((index, error, account));
                continue;
            }
            // What the binding says of the table comes true only for a file that lands.
            account.note(file.parts.values().flat_map(|part| &part.notices).cloned());
            let layouts = &ending.layouts;
            account.note(self.recorded.notice(layouts));
            let parts = member.profiles.iter().zip(&member.routes);
            let parts: Vec<_> = parts.map(|((_, part, _), route)| (part, route.table.as_str())).collect();
            let Account { counts, tables, notices, content, left_out, rejects: first_rejects, .. } = account;
            landed.push(LandedFile {
                // No sink has the records of a part that is outranked.
                stays: file.parts.values().any(|part| part.is_outranked),
                id: file.id,
                version: member.candidate.claimed.version.clone(),
                content,
                counts,
                tables,
                notices,
                left_out,
                layouts: recorded.learn(layouts, &parts, self.purpose),
            });
            rejects.push(first_rejects);
        }
        if !bad.is_empty() {
            return Err(RetryReason::BadFiles(bad));
        }
        let feeds = self.judge_feeds((members, files), tables, &landed, &filled).await?;
        Ok((landed, rejects, feeds))
    }

    /// A file that newer ones outrank is alone in its load. If they have kept out all its rows it is skipped, and if they
    /// have kept out some it is not tidied away. Neither holds for one that has landed before.
    pub(super) async fn judge_rank(
        &self,
        members: &[Member],
        tables: &[TablePlan],
        landed: &mut [LandedFile],
        transaction: &mut Transaction,
    ) -> Result<(), RetryReason> {
        let ([file], [member]) = (landed, members) else { return Ok(()) };
        let mut written = 0;
        let mut kept = 0;
        for table in tables.iter().filter(|table| !table.is_child) {
            let rows = file.tables.get(&table.entry.name).map_or(0, |stored| stored.rows);
            written += rows;
            kept += table.rows_kept(rows, transaction).await?;
        }
        let has_landed = member.input.mode.replaces.iter().any(|version| version.id == file.id);
        if kept == 0 && written > 0 && !has_landed {
            return Err(RetryReason::outranked());
        }
        file.stays |= kept < written && !has_landed;
        Ok(())
    }

    /// Fails if files turn out to be landed ones, or to repeat their rows. A dry run has no transaction.
    async fn check_identities(
        &self,
        members: &[Member],
        files: &[BoundFile],
        accounts: &mut [Account],
        mut transaction: Option<&mut Transaction>,
    ) -> Result<(), RetryReason> {
        let read = members.iter().zip(&*accounts).map(|(member, account)| ReadFile {
            candidate: &member.candidate,
            mode: &member.input.mode,
            content: &account.content,
        });
        let identities = self.identify(&read.collect::<Vec<_>>()).await?;
        let mut findings = Vec::new();
        for (index, (identity, account)) in identities.into_iter().zip(accounts).enumerate() {
            let Identity::Own(notice) = identity else {
                findings.push((index, identity));
                continue;
            };
            account.note(notice);
            let Member { candidate, input, .. } = &members[index];
            let mut repeats = account.repeats();
            if repeats.versions.is_empty()
                && !account.content.sample.is_empty()
                && let Err(error) = self.refuse_old_copy(candidate, &input.mode)
            {
                findings.push((index, error.into()));
                continue;
            }
            if let (Some(last), Some(transaction)) = (&input.mode.unsampled, &mut transaction)
                && repeats.versions.is_empty()
                && !account.content.sample.is_empty()
            {
                match self.repeats_unsampled(&files[index], &account.content, last, transaction).await {
                    Ok(true) => drop(repeats.versions.insert(last.id)),
                    Ok(false) => {}
                    Err(error) if error.class == ErrorClass::File => findings.push((index, error.into())),
                    Err(error) => return Err(error.into()),
                }
            }
            if repeats.versions.is_empty() {
                continue;
            }
            // It has been found to have grown, and what it adds repeats yet another version.
            let is_refused = candidate.repeats.is_some() && self.purpose == Purpose::Queued;
            findings.push(match is_refused {
                true => (index, self.refuse_repeats(candidate, &repeats, &input.mode.earlier).into()),
                false => (index, Identity::Repeating(repeats)),
            });
        }
        if findings.is_empty() { Ok(()) } else { Err(RetryReason::Reconsider(findings)) }
    }
}

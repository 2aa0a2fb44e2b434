//! What `on_change = "auto"` does about a new version that repeats rows which have landed.
//!
//! Most new versions repeat none, so the rows are looked up while they are written. One that does is rolled back and
//! admitted again. It may then turn out to have only grown. Otherwise it fails, or if an operator has asked for it, it
//! replaces what it repeats.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use landfall_core::{Content, Error, FileId, RawBatch, Result, Write};
use landfall_format::without_wrappers;
use landfall_ledger::{FileState, LandedVersion};

use super::{
    Candidate, Load, Purpose,
    admission::{LoadMode, is_continued},
    convert::BoundFile,
    fingerprints::{Fingerprinter, KnownRows},
    growth::terms_by_records,
    history::has_rows,
    names::{earlier_names, plain_path},
    transaction::Transaction,
};
use crate::{config::Change, support::blocking};

/// The rows of a file that earlier versions have landed.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    pub versions: BTreeSet<FileId>,
    /// The line of the first one, if that is known.
    pub first_line: Option<u64>,
    /// The key of the part that has that line.
    pub part: String,
}

impl Repeats {
    /// Notes the rows of `batch` that are known.
    pub fn look_for(&mut self, known_rows: &KnownRows, batch: &RawBatch<'_>, fingerprinter: &mut Fingerprinter<'_>) {
        if known_rows.is_empty() {
            return;
        }
        for (index, row) in batch.rows.iter().enumerate() {
            if let Some(version) = known_rows.find(index, fingerprinter) {
                self.versions.insert(version);
                self.first_line.get_or_insert(row.number);
            }
        }
    }

    pub fn add(&mut self, other: Self) {
        self.versions.extend(other.versions);
        if self.first_line.is_none() {
            self.first_line = other.first_line;
            self.part = other.part;
        }
    }
}

async fn grown_by_records(candidate: &Candidate, earlier: Vec<(LandedVersion, String)>) -> Result<Option<LoadMode>> {
    let file = candidate.file.clone();
    blocking(move || terms_by_records(&file, &earlier)).await?
}

impl Load<'_> {
    /// Merging and overwriting cannot double a row.
    fn guards_against_repeats(&self) -> bool {
        let source = self.source;
        source.change == Change::Auto && source.table_configs.any_write(Write::Append)
    }

    /// Returns those of `earlier` whose rows a new version must not repeat.
    pub(super) fn not_to_repeat<'a>(
        &self,
        earlier: &'a [LandedVersion],
    ) -> impl Iterator<Item = &'a LandedVersion> + use<'a> {
        let is_on = self.guards_against_repeats();
        earlier.iter().filter(move |version| is_on && has_rows(version))
    }

    /// The same, with the undone versions that are newer than `candidate`. It is no correction of those, but an old
    /// copy, which would bring their rows back.
    pub(super) fn compared_with<'a>(
        &self,
        candidate: &Candidate,
        earlier: &'a [LandedVersion],
    ) -> Vec<&'a LandedVersion> {
        let file = &candidate.claimed.version;
        let is_newer = |it: &LandedVersion| it.path != file.path && it.modified > file.modified;
        let undone = earlier.iter().filter(|version| version.state == FileState::Undone && is_newer(version));
        self.not_to_repeat(earlier).chain(undone.filter(|_| self.guards_against_repeats())).collect()
    }

    /// Acts on what the file was found to repeat, and tells `mode` which rows to look out for.
    /// An error beside the result is the file's alone.
    pub(super) async fn guard_against_repeats(
        &self,
        candidate: &Candidate,
        mut mode: LoadMode,
        samples: &HashMap<FileId, String>,
    ) -> Result<Result<LoadMode>> {
        let earlier = mode.earlier.clone();
        // Rows that were undone have no sample, and stay out all the same when their file grows.
        let undone = earlier.iter().take_while(|version| !has_rows(version));
        let undone = undone.filter(|version| version.state == FileState::Undone && !is_continued(version, &earlier));
        let undone: Vec<_> = undone.map(|version| (version.clone(), String::new())).collect();
        if !undone.is_empty()
            && mode.continues.is_none()
            && self.purpose == Purpose::Queued
            && self.guards_against_repeats()
        {
            match grown_by_records(candidate, undone).await {
                Ok(Some(grown)) => mode = LoadMode { earlier: earlier.clone(), ..grown },
                Ok(None) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        // A version that has rows was let in, and reading it again must not take out what it was added to.
        let has_landed = earlier.iter().any(|version| version.id == candidate.claimed.id && has_rows(version));
        let mut others = self.compared_with(candidate, &earlier);
        if has_landed || others.is_empty() {
            return Ok(Ok(mode));
        }
        match (&candidate.repeats, self.purpose) {
            (None, _) => {}
            (Some(repeats), Purpose::Reprocess) => self.replace_repeated(repeats, &mut mode).await?,
            (Some(repeats), Purpose::Queued) => {
                let open = self.not_to_repeat(&earlier).filter(|version| !is_continued(version, &earlier));
                let open = open.map(|version| (version.clone(), samples.get(&version.id).cloned().unwrap_or_default()));
                match grown_by_records(candidate, open.collect()).await {
                    Ok(Some(grown)) => mode = LoadMode { earlier: earlier.clone(), ..grown },
                    Ok(None) => return Ok(Err(self.refuse_repeats(candidate, repeats, &earlier))),
                    Err(error) => return Ok(Err(error)),
                }
            }
        }
        // A file that has grown may repeat its own earlier rows, as a log does.
        let mut own: HashSet<FileId> = mode.replaces.iter().map(|version| version.id).collect();
        let mut ancestor = mode.continues;
        while let Some(id) = ancestor.filter(|id| own.insert(*id)) {
            ancestor = earlier.iter().find(|version| version.id == id).and_then(|version| version.content.continues);
        }
        others.retain(|version| !own.contains(&version.id));
        let mut known_rows = KnownRows::default();
        for version in others.iter().rev() {
            known_rows.add(version, samples.get(&version.id));
        }
        let unsampled = others
            .first()
            .copied()
            .filter(|last| has_rows(last) && last.content.first_record.is_none())
            .cloned()
            .map(Box::new);
        Ok(Ok(LoadMode { known_rows: Arc::new(known_rows), unsampled, ..mode }))
    }

    /// A file that grew counts together with all the versions that it grew from and into.
    async fn replace_repeated(&self, repeats: &Repeats, mode: &mut LoadMode) -> Result<()> {
        let mut replaced: HashSet<FileId> = mode.replaces.iter().map(|version| version.id).collect();
        for id in &repeats.versions {
            if !replaced.contains(id) {
                let lineage = self.ledger.lineage(self.lane, *id).await?;
                mode.replaces.extend(lineage.into_iter().filter(|version| replaced.insert(version.id)));
            }
        }
        let earlier = mode.earlier.clone();
        while let Some(grown) = earlier.iter().find(|version| {
            let has_grown = version.content.continues.is_some_and(|from| replaced.contains(&from));
            has_grown && version.state == FileState::Loaded && !replaced.contains(&version.id)
        }) {
            replaced.insert(grown.id);
            mode.replaces.push(grown.clone());
        }
        mode.notice = Some("The file has changed. Its rows replace those of the version that it repeats.".to_owned());
        Ok(())
    }

    /// Whether a file repeats the version `last`, whose receipt has no sample. A database can compare their rows, which
    /// `transaction` has written. Elsewhere the file fails with a question, unless it is plainly the next delivery.
    pub(super) async fn repeats_unsampled(
        &self,
        file: &BoundFile,
        content: &Content,
        last: &LandedVersion,
        transaction: &mut Transaction,
    ) -> Result<bool> {
        let lineage = self.ledger.lineage(self.lane, last.id).await?;
        let ids: Vec<_> = lineage.iter().map(|version| version.id).collect();
        let mut is_known = true;
        for part in file.parts.values().filter(|part| lineage.iter().any(|it| it.tables.contains_key(&part.table))) {
            let has_equal_rows = match transaction.queries() {
                // Under `children` every row has an id of its own.
                Some(_) if self.source.children.is_some() => None,
                Some(queries) => queries.has_equal_rows(&part.table, part.conversion.layout(), file.id, &ids).await?,
                None => None,
            };
            match has_equal_rows {
                Some(true) => return Ok(true),
                Some(false) => {}
                None => is_known = false,
            }
        }
        // A correction that changes the last record, which has been looked for, leaves about as many lines.
        let deliveries = self.not_to_repeat(&file.input.mode.earlier).filter(|it| it.content.continues.is_none());
        if is_known || deliveries.count() > 1 && content.last_row.abs_diff(last.content.last_row) > 1 {
            return Ok(false);
        }
        let command = if self.source.is_ad_hoc() { "Load this file alone" } else { "Reprocess it" };
        Err(Error::file(format!(
            "it may repeat records of its earlier version, whose receipt has no fingerprints to tell by. {command} with \
             `-o on_change=append` to add it, or with `-o on_change=replace` to replace all its earlier versions"
        )))
    }

    /// A copy that failed is read again if the state is lost. By then corrections may have changed all its rows, so that
    /// it would pass for a delivery of its own.
    pub(super) fn refuse_old_copy(&self, candidate: &Candidate, mode: &LoadMode) -> Result<()> {
        let file = &candidate.claimed.version;
        let [_, unmarked, _] = earlier_names(&file.path);
        let is_fresh_copy = self.purpose == Purpose::Queued && mode.continues.is_none() && unmarked != file.path;
        let is_newer = |it: &&LandedVersion| it.path != file.path && it.modified > file.modified;
        let source = self.source;
        match self.compared_with(candidate, &mode.earlier).into_iter().find(is_newer) {
            Some(newer) if is_fresh_copy && plain_path(&newer.path) == without_wrappers(&newer.path) => {
                Err(Error::file(format!(
                    "it is named as a copy, and is older than {}, which has landed. If it is a delivery of its own, reprocess it \
                 or load it with `-o on_change=append`",
                    source.relative_path(&newer.path)
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn refuse_repeats(&self, candidate: &Candidate, repeats: &Repeats, earlier: &[LandedVersion]) -> Error {
        let source = self.source;
        let path = source.relative(&candidate.claimed.version);
        let repeated = earlier.iter().find(|version| repeats.versions.contains(&version.id));
        let from = repeated.map(|version| source.relative_path(&version.path)).filter(|from| *from != path);
        let from = from.map_or("its earlier version".to_owned(), str::to_owned);
        let mut problem = format!("it repeats records of {from}");
        problem.extend(repeats.first_line.map(|line| format!(", first at line {line}")));
        if !repeats.part.is_empty() {
            problem += &format!(" of {}", repeats.part.trim_end_matches("!/"));
        }
        let choices = if source.split.is_some() {
            "Its earlier parts cannot be taken back; on_change = \"append\" splits it again beside them".to_owned()
        } else if source.is_ad_hoc() {
            "Load this file alone: `-o on_change=replace` replaces all its earlier versions, and `-o on_change=append` \
             adds to them"
                .to_owned()
        } else {
            let reprocess = format!("landfall reprocess {} {}", shell_word(&source.name), shell_word(path));
            format!("`{reprocess}` replaces the earlier version, and `{reprocess} -o on_change=append` adds to it")
        };
        Error::file(format!("{problem}. {choices}"))
    }
}

/// A name comes from a stranger, and the command that has it is meant to be pasted into a shell.
pub(super) fn shell_word(text: &str) -> String {
    if text.chars().all(|letter| letter.is_alphanumeric() || "._/-".contains(letter)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

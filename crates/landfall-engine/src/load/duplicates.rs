//! Files that have the text of a landed one, which is known only once they have been read.
//!
//! The same text can be the same file, which was renamed, copied or wrapped again. It can also be another day's or
//! another shop's delivery. Their names tell which, together with what has become of the first file: a renamed file
//! leaves its old path and keeps its time. A receipt records each file that is taken for another, since that evidence
//! does not last.

use std::collections::HashMap;

use landfall_core::{Content, Counts, Error, FileId, FileVersion, LandedFile, Result};
use landfall_ledger::{Disposal, FileRecord, FileState, LandedVersion, Verdict};
use landfall_store::Medium;

use super::{
    Candidate, Fate, Load, Purpose,
    admission::{Terms, origin_of, verdict_on_same},
    names::{Difference, Words},
    repeats::{Repeats, shell_word},
};
use crate::change::Change;

/// How many of the latest files with one text a new one is compared with.
const ORIGINALS_MAX: u64 = 100;

/// A file that has been read, with the terms that it was admitted on.
pub(super) struct ReadFile<'a> {
    pub candidate: &'a Candidate,
    pub terms: &'a Terms,
    pub content: &'a Content,
}

/// What a file's text shows of it.
pub(super) enum Identity {
    /// It is a delivery of its own, perhaps with a notice.
    Own(Option<String>),
    /// It is this version, renamed, copied or wrapped again.
    Same(LandedVersion),
    /// It is a new version of the file that has this origin.
    Renamed(String),
    /// It has rows that earlier versions have landed.
    Repeating(Repeats),
    /// It does not land, or not in this load.
    Dropped(Fate),
    /// It cannot be told, or the file has met with another error.
    Unclear(Error),
}

impl From<Error> for Identity {
    fn from(error: Error) -> Self {
        Self::Unclear(error)
    }
}

/// The landed files that a load's files may be.
#[derive(Default)]
struct Originals {
    by_text: HashMap<String, Vec<LandedVersion>>,
    by_first_record: HashMap<u64, LandedVersion>,
    /// The last file at each path that has had each one's text, with the words of that path.
    sightings: HashMap<FileId, Vec<(FileRecord, Words)>>,
    has_left: HashMap<FileId, bool>,
}

/// An archive whose member has another name is another day's, though it has the same text.
fn has_same_text(ours: &Content, theirs: &Content) -> bool {
    let members = |content: &Content| content.checksums.keys().filter(|key| key.contains("!/")).cloned().collect();
    let members: [Vec<String>; 2] = [members(ours), members(theirs)];
    let are_alike = members[0] == members[1] || members.iter().any(Vec::is_empty);
    ours.digest == theirs.digest || ours.key() == theirs.key() && are_alike
}

impl Load<'_> {
    /// One for each of `files`, in order.
    pub(super) async fn identify(&self, files: &[ReadFile<'_>]) -> Result<Vec<Identity>> {
        // Files without records are all alike, and followed ones have been compared already.
        let counts = |file: &&ReadFile<'_>| file.content.last_row > 0 && file.content.followed.is_none();
        let mut originals = self.originals(&files.iter().filter(counts).collect::<Vec<_>>()).await?;
        let mut in_load: HashMap<&str, Vec<(&str, Words)>> = HashMap::new();
        let mut identities = Vec::new();
        for file in files {
            let path = &file.candidate.claimed.version.path;
            let mut identity = match &file.candidate.must_match {
                Some(landed) if !has_same_text(file.content, &landed.content) => Identity::Unclear(Error::file(
                    "it is gone, and the file of its name where it was moved to has other bytes",
                )),
                None if counts(&file) => self.compare_with_landed(file, &mut originals).await?,
                _ => Identity::Own(None),
            };
            if matches!(identity, Identity::Own(_)) && counts(&file) {
                let alike = in_load.entry(file.content.key()).or_default();
                let words = Words::of(self.worker.source.relative_path(path));
                let is_copy = alike.iter().any(|(_, other)| words.difference(other) == Difference::Handling);
                match alike.first() {
                    // Its original may yet fail, so it is met again when that has landed.
                    Some(_) if is_copy || self.skips_duplicates(file) => identity = Identity::Dropped(Fate::PutBack),
                    Some((original, _)) => identity = Identity::Own(Some(self.notice_of_duplicate(original))),
                    None => {}
                }
                if alike.len() < ORIGINALS_MAX as usize {
                    alike.push((path, words));
                }
            }
            identities.push(identity);
        }
        Ok(identities)
    }

    async fn originals(&self, files: &[&ReadFile<'_>]) -> Result<Originals> {
        let lane = &self.worker.lane;
        let mut originals = Originals::default();
        let keys = files.iter().flat_map(|file| file.content.unwrapped.iter().chain([&file.content.digest]));
        let keys: Vec<_> = keys.map(String::as_str).collect();
        let mut ids = Vec::new();
        for version in self.ledger.versions_alike(lane, &keys, ORIGINALS_MAX).await? {
            ids.push(version.id);
            originals.by_text.entry(version.content.key().to_owned()).or_default().push(version);
        }
        let unknown =
            files.iter().filter(|file| file.terms.earlier.is_empty() && self.worker.source.change == Change::Auto);
        let first_records: Vec<_> = unknown.filter_map(|file| file.content.first_record).collect();
        for version in self.ledger.versions_starting_with(lane, &first_records).await? {
            ids.push(version.id);
            originals.by_first_record.extend(version.content.first_record.map(|record| (record, version)));
        }
        for file in self.ledger.sightings(lane, &ids).await? {
            let words = Words::of(self.worker.source.relative(&file.version));
            let sightings = originals.sightings.entry(file.same_as.unwrap_or(file.id)).or_default();
            // A file that was only touched has not left its path.
            match sightings.iter_mut().find(|(other, _)| other.version.path == file.version.path) {
                Some((other, _))
                    if (other.is_latest, other.version.modified) < (file.is_latest, file.version.modified) =>
                {
                    *other = file
                }
                Some(_) => {}
                None => sightings.push((file, words)),
            }
        }
        Ok(originals)
    }

    async fn compare_with_landed(&self, file: &ReadFile<'_>, originals: &mut Originals) -> Result<Identity> {
        let ReadFile { candidate, terms, content } = file;
        let source = &self.worker.source;
        let version = &candidate.claimed.version;
        if terms.continues.is_some() && !terms.replaces.is_empty()
            || terms.earlier.iter().any(|earlier| earlier.id == candidate.claimed.id)
        {
            return Ok(Identity::Own(None));
        }
        let keys = content.unwrapped.iter().chain([&content.digest]);
        let mut alike: Vec<_> = keys.filter_map(|key| originals.by_text.get(key)).flatten().cloned().collect();
        alike.retain(|original| has_same_text(content, &original.content));
        if self.purpose == Purpose::Reprocess && alike.iter().any(|it| terms.replaces.iter().any(|r| r.id == it.id)) {
            return Ok(Identity::Own(None));
        }
        let comparable = self.comparable(&terms.earlier);
        let mut unclear = None;
        for original in &alike {
            let is_among = |versions: &[LandedVersion]| versions.iter().any(|other| other.id == original.id);
            let by_name = source.change != Change::New && (is_among(&comparable) || !is_among(&terms.earlier));
            if by_name && (is_among(&terms.earlier) || original.path == version.path) {
                return Ok(Identity::Same(original.clone()));
            }
            match self.is_same_file(version, original, by_name, originals).await? {
                Some(true) => return Ok(Identity::Same(original.clone())),
                Some(false) => {}
                None => unclear = unclear.or(Some(original)),
            }
        }
        if let Some(original) = alike.iter().find(|it| it.state == FileState::Loaded && it.path != version.path) {
            return Ok(if self.skips_duplicates(file) {
                let verdict = verdict_on_same(original, source.relative_path(&original.path));
                Identity::Dropped(Fate::Concluded(Verdict { is_left_out: true, ..verdict }))
            } else if let Some(original) = unclear.filter(|_| self.purpose == Purpose::Queued) {
                Identity::Unclear(self.ask_if_renamed(version, original))
            } else {
                Identity::Own(Some(self.notice_of_duplicate(&original.path)))
            });
        }
        // A file can be renamed and changed between two scans.
        let start = content.first_record.and_then(|record| originals.by_first_record.get(&record)).cloned();
        if let Some(start) = start.filter(|it| terms.earlier.is_empty() && origin_of(it) != candidate.origin())
            && self.is_same_file(version, &start, true, originals).await? == Some(true)
        {
            return Ok(Identity::Renamed(origin_of(&start)));
        }
        Ok(Identity::Own(None))
    }

    /// Whether a file that is like `original` is that very file. The answer is `None` if it cannot be told.
    async fn is_same_file(
        &self,
        file: &FileVersion,
        original: &LandedVersion,
        by_name: bool,
        originals: &mut Originals,
    ) -> Result<Option<bool>> {
        let source = &self.worker.source;
        let words = Words::of(source.relative(file));
        let mut answer = Some(false);
        for (earlier, earlier_words) in originals.sightings.get(&original.id).into_iter().flatten() {
            let difference = words.difference(earlier_words);
            if by_name && difference == Difference::Handling {
                return Ok(Some(true));
            }
            // Some senders give every file one time, which is then in whole seconds.
            let is_exact = file.modified.timestamp_subsec_nanos() > 0;
            let has_its_time =
                file.modified == earlier.version.modified && (is_exact || difference != Difference::Numbers);
            // Only a ledger that has seen a file knows whether it was tidied away.
            let may_be_tidied = earlier.seen_at.is_none() && source.tidying.is_on() && !(has_its_time && is_exact);
            let is_renamed = has_its_time || by_name && difference == Difference::Addition;
            // An object gets a new time with its new name.
            let is_unclear = by_name && difference == Difference::Words && source.place.medium() == Medium::Objects;
            if !(is_renamed || is_unclear) || earlier.tidying.is_some() || may_be_tidied {
                continue;
            }
            let has_left = match originals.has_left.get(&earlier.id) {
                Some(has_left) => *has_left,
                None => !self.is_in_place(&earlier.version).await?,
            };
            originals.has_left.insert(earlier.id, has_left);
            if has_left && is_renamed {
                return Ok(Some(true));
            }
            answer = answer.filter(|_| !has_left);
        }
        Ok(answer)
    }

    async fn is_in_place(&self, then: &FileVersion) -> Result<bool> {
        let now = self.worker.source.stat(&then.path).await?;
        // A store may round an object's time one way in a listing and another in a header.
        Ok(now.is_some_and(|now| now.etag == then.etag && (now.etag.is_some() || now.modified == then.modified)))
    }

    fn skips_duplicates(&self, file: &ReadFile<'_>) -> bool {
        self.worker.source.skip_duplicates && self.purpose == Purpose::Queued && file.terms.replaces.is_empty()
    }

    fn notice_of_duplicate(&self, original: &str) -> String {
        let original = self.worker.source.relative_path(original);
        format!("The same bytes have been loaded from {original} too; skip_duplicates = true skips such files.")
    }

    fn ask_if_renamed(&self, file: &FileVersion, original: &LandedVersion) -> Error {
        let source = &self.worker.source;
        let arguments = format!("{} {}", shell_word(&source.name), shell_word(source.relative(file)));
        let (if_renamed, if_not) = match source.is_ad_hoc() {
            true => ("-o skip_duplicates=true".to_owned(), "-o on_change=new".to_owned()),
            false => (format!("landfall skip {arguments}"), format!("landfall reprocess {arguments}")),
        };
        Error::file(format!(
            "it has the text of {}, which has landed and is gone. If it is that file under a new name, \
             `{if_renamed}` sets it aside; if it is a delivery of its own, `{if_not}` loads it",
            source.relative_path(&original.path)
        ))
    }

    /// Leaves out a file that is the version `same`, or returns it if it is to be admitted again.
    pub(super) async fn skip_as_same(
        &mut self,
        candidate: Candidate,
        same: LandedVersion,
    ) -> Result<Option<Candidate>> {
        let claimed = &candidate.claimed;
        let source = &self.worker.source;
        let is_copy = same.path != claimed.version.path;
        let verdict = verdict_on_same(&same, if is_copy { source.relative_path(&same.path) } else { "this path" });
        if source.change.follows() || self.purpose == Purpose::Reprocess {
            return self.drop_out(claimed, Fate::Concluded(verdict)).await.map(|()| None);
        }
        // The next file at its old path would replace its rows, so they move with it.
        if is_copy
            && source.change == Change::Replace
            && same.state == FileState::Loaded
            && self.can_take_rows_out()
            && source.stat(&same.path).await?.is_none_or(|now| now.modified != same.modified)
        {
            return Ok(Some(Candidate { must_match: Some(same), ..candidate }));
        }
        let origin = Some(origin_of(&same)).filter(|origin| *origin != claimed.version.path);
        let (digest, unwrapped) = (same.content.digest.clone(), same.content.unwrapped.clone());
        self.copies.push(LandedFile {
            id: claimed.id,
            version: claimed.version.clone(),
            content: Content { digest, unwrapped, origin, continues: Some(same.id), ..Content::default() },
            counts: Counts::default(),
            tables: Default::default(),
            stays: verdict.disposal != Some(Disposal::Landed),
            notices: verdict.notices,
        });
        Ok(None)
    }
}

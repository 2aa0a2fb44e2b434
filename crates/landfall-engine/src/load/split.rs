//! The load of a source that splits: one file, whose parts are staged as it is read and committed under one receipt.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use landfall_core::{Action, Content, Counts, Error, ErrorClass, LandedFile, Result, fault};
use landfall_format::{Piece, Splitting, own_extension, stem};
use landfall_sink::{FileTransaction, PartBytes, PartName};
use tokio::sync::mpsc;

use super::{
    Candidate, FileOutcome, Load, NO_RECORDS, Outcome, Purpose,
    account::Account,
    admission::{Admission, LoadMode},
    duplicates::{Identity, ReadFile},
    fingerprints::{Fingerprinter, KnownRows, Sample},
    growth::read_batches,
    input::stopped_early,
    protocol::Judged,
    reading::{Ending, Reading, SourceFile},
    repeats::Repeats,
};
use crate::{
    config::Split,
    observe::Meter,
    support::{blocking, contain_panic, split_path},
};

impl Load<'_> {
    /// An error means that nothing was committed.
    pub(super) async fn split(&mut self, files: Vec<Candidate>, split: &Split) -> Result<Outcome> {
        let Some((candidate, admission)) = self.decide(files, HashSet::new()).await?.pop() else {
            return Ok(Outcome::NothingCommitted);
        };
        let claimed = candidate.claimed.clone();
        let identity = match admission {
            Ok(Admission::Admitted(mode)) => match self.commit_parts(&candidate, mode, split).await {
                Ok(outcome) => return Ok(outcome),
                Err(identity) => identity,
            },
            Ok(Admission::Same(same)) => Identity::Same(same),
            Ok(Admission::Skipped(verdict)) => Identity::Dropped(FileOutcome::Concluded(verdict)),
            Ok(Admission::Deferred) => Identity::Dropped(FileOutcome::PutBack),
            Err(error) => error.into(),
        };
        match identity {
            Identity::Same(same) => drop(self.skip_as_same(candidate, *same).await?),
            Identity::Dropped(outcome) => self.exclude(&claimed, outcome).await?,
            Identity::Unclear(error) => self.exclude_on_error(&claimed, error, Account::default()).await?,
            // A split has no first record to be found by, and fails at once for what it repeats.
            Identity::Own(_) | Identity::Renamed(_) | Identity::Repeating(_) => {}
        }
        self.commit_copies().await
    }

    async fn commit_parts(&self, candidate: &Candidate, mode: LoadMode, split: &Split) -> Result<Outcome, Identity> {
        let mut transaction = split.sink.begin(self.id);
        match self.stage_parts(&mut transaction, candidate, mode, &split.splitting).await {
            Ok(judged) => Ok(transaction.commit(judged.into_draft(), self.seen).await?.into()),
            Err(identity) => {
                transaction.rollback().await;
                Err(identity)
            }
        }
    }

    async fn stage_parts(
        &self,
        transaction: &mut FileTransaction,
        candidate: &Candidate,
        mode: LoadMode,
        splitting: &Arc<Splitting>,
    ) -> Result<Judged, Identity> {
        let Candidate { claimed, file, .. } = candidate;
        let head = file.clone();
        let known_rows = mode.known_rows.clone();
        let (sample, repeats) = blocking(move || sample_head(&head, &known_rows)).await??;
        let (sender, mut pieces) = mpsc::channel(2);
        let read = file.clone();
        let splitting = splitting.clone();
        let meter = Arc::new(Meter::new(&self.progress));
        let reading = blocking(move || contain_panic(|| read_parts(&read, &meter, &splitting, &sender)).flatten());
        let mut names = Names::new(file.path());
        let mut records = 0;
        let writing = async {
            while let Some(Piece { part, block }) = pieces.recv().await {
                let slice = block.as_slice().ok_or_else(|| Error::file("its format cannot be split"))?;
                let name = names.of(part.member.as_deref(), &slice.suffix, slice.number);
                let bytes = PartBytes { name, bytes: slice.bytes.clone(), are_last: slice.ends_part };
                transaction.write(bytes).await?;
                records += slice.records;
                fault::reached("chunk-written")?;
            }
            Ok::<_, Error>(())
        };
        let (ending, ()) = tokio::try_join!(async { reading.await.flatten() }, writing)?;
        self.source.on_empty.judge(records > 0)?;
        let content = Content {
            unwrapped: ending.unwrapped_digest,
            last_row: records,
            sample,
            ..candidate.content(ending.digest)
        };
        let duplicate = match self.identify(&[ReadFile { candidate, mode: &mode, content: &content }]).await?.pop() {
            Some(Identity::Own(notice)) => notice,
            Some(other) => return Err(other),
            None => None,
        };
        if self.purpose == Purpose::Queued && !repeats.versions.is_empty() {
            return Err(self.refuse_repeats(candidate, &repeats, &mode.earlier).into());
        }
        let again = mode
            .notice
            .map(|_| "The file has changed. All of it is split again, and its earlier parts stay.".to_owned());
        let notices = claimed.notices.iter().cloned().chain(again).chain(duplicate).chain(ending.notices);
        let landed = LandedFile {
            counts: Counts { loaded: records, rejected: 0, skipped: ending.skipped },
            notices: notices.chain((records == 0).then(|| NO_RECORDS.to_owned())).collect(),
            left_out: ending.left_out,
            ..LandedFile::new(claimed.id, claimed.version.clone(), content)
        };
        Ok(self.seal(self.draft(Action::Load, self.id), vec![landed]).await?)
    }
}

/// A split does not decode its records, so only the first ones are decoded for its sample. The rest are decoded only to
/// look for `known_rows`. A file that can be split but not decoded has no sample. It blocks.
fn sample_head(file: &SourceFile, known_rows: &KnownRows) -> Result<(String, Repeats)> {
    let sample = Sample::default();
    let mut repeats = Repeats::default();
    let mut is_sampled = false;
    let read = read_batches(file, |part, block, batch| {
        let mut fingerprinter = Fingerprinter::new(batch, part);
        if !is_sampled {
            sample.offer(block.row_hashes(batch).into_iter().enumerate(), &mut fingerprinter);
            is_sampled = !batch.rows.is_empty();
        }
        repeats.look_for(known_rows, batch, &mut fingerprinter);
        !is_sampled || !known_rows.is_empty() && repeats.versions.is_empty()
    });
    match read {
        Err(error) if error.class != ErrorClass::File => Err(error),
        _ => Ok((sample.for_receipt(std::iter::empty()), repeats)),
    }
}

/// It blocks, until the file ends or nobody takes its pieces.
fn read_parts(
    file: &SourceFile,
    meter: &Arc<Meter>,
    splitting: &Arc<Splitting>,
    pieces: &mpsc::Sender<Piece>,
) -> Result<Ending> {
    let mut reading = Reading::to_split(file, meter, splitting)?;
    while let Some(piece) = reading.next_piece()? {
        pieces.blocking_send(piece).map_err(|_| stopped_early())?;
    }
    Ok(reading.ending())
}

/// Names the parts of one file.
struct Names<'a> {
    path: &'a str,
    /// What each member of an archive adds to the file's stem. No two have the same.
    labels: HashMap<String, String>,
    taken: HashSet<String>,
}

impl<'a> Names<'a> {
    fn new(path: &'a str) -> Self {
        Self { path, labels: HashMap::new(), taken: HashSet::new() }
    }

    fn of(&mut self, member: Option<&str>, suffix: &str, number: u32) -> PartName {
        let (folder, name) = split_path(self.path);
        let label = member.map(|member| self.label(member)).unwrap_or_default();
        let extension = own_extension(member.unwrap_or(name)).map(|it| format!(".{}", plain(it))).unwrap_or_default();
        let suffix = if suffix.is_empty() { String::new() } else { format!("_{suffix}") };
        PartName { stem: format!("{folder}{}{label}", stem(name)), ending: format!("{suffix}_{number:05}{extension}") }
    }

    fn label(&mut self, member: &str) -> String {
        let entry = self.labels.entry(member.to_owned()).or_insert_with(|| {
            let (folder, name) = split_path(member);
            let mut label = format!("_{}", plain(&format!("{folder}{}", stem(name))));
            while !self.taken.insert(label.to_lowercase()) {
                label += &format!("_{}", self.taken.len() + 1);
            }
            label
        });
        entry.clone()
    }
}

/// A member's name must not choose a folder.
fn plain(text: &str) -> String {
    text.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_")
}

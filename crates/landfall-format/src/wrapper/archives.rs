//! Decodes the members of a file's archives one after another, each as a file of its own.

use std::{collections::HashMap, sync::Arc};

use landfall_core::{Error, RawBatch, Result};

use super::{
    SecondPass, Unwrapped, Unwrapper,
    channel::{Entry, MemberReceiver},
};
use crate::{
    contract::{Block, Decoder, Emit, Part, Piece, Rewritten, Slice, Summary},
    input::Input,
};

const NOTICES_MAX: usize = 50;
/// A notice names at most this many of the members that were left out.
const EXAMPLES_MAX: usize = 5;

/// Chooses the format of one member, and opens the member in it.
type Decode = dyn Fn(Input) -> Result<Box<dyn Decoder>> + Send;

pub(crate) struct Archives {
    decode: Box<Decode>,
    second_pass: Option<SecondPass>,
    members_decoded: u64,
    outermost: Unwrapper,
    /// These archives are open, each inside the one before.
    receivers: Vec<MemberReceiver>,
    current: Option<OpenMember>,
    /// This counts how often each path has been decoded.
    decoded: HashMap<String, u64>,
    left_out: Vec<String>,
    notices: Vec<Notice>,
    /// This summarises the members so far, without their notices.
    summary: Summary,
}

struct OpenMember {
    path: Arc<str>,
    decoder: Box<dyn Decoder>,
    /// This is the part of the member's last piece, as its decoder has it and as the whole file has it.
    last_part: Option<(Arc<Part>, Arc<Part>)>,
}

/// A notice that several members may have drawn, and that is told once.
struct Notice {
    text: String,
    first_path: String,
    others: u64,
}

impl Archives {
    pub(crate) fn new(decode: Box<Decode>, receiver: MemberReceiver, second_pass: Option<SecondPass>) -> Self {
        Self {
            decode,
            second_pass,
            members_decoded: 0,
            outermost: receiver.unwrapper.clone(),
            receivers: vec![receiver],
            current: None,
            decoded: HashMap::new(),
            left_out: Vec::new(),
            notices: Vec::new(),
            summary: Summary::default(),
        }
    }

    /// Takes one step towards the next member, and returns whether there was one to take.
    fn advance(&mut self) -> Result<bool> {
        let Some(receiver) = self.receivers.last() else { return Ok(false) };
        let in_archive = |error: Error| match &receiver.unwrapper.member {
            Some(archive) => error.context(archive),
            None => error,
        };
        match receiver.next_entry().map_err(in_archive)? {
            Some(Entry::Member(member)) => {
                let entered =
                    member.unwrap_from(receiver).and_then(|it| self.enter(&member.path, member.is_chosen, it));
                entered.map_err(|error| error.context(&member.path))?;
            }
            Some(Entry::LeftOut(path)) => self.leave_out(path),
            Some(Entry::Excluded(path)) => {
                self.note(&path, "It was left out by scan.exclude.".to_owned());
                self.leave_out(path);
            }
            Some(Entry::Link(path)) => self.note(&path, "Links are passed over.".to_owned()),
            None => drop(self.receivers.pop()),
        }
        Ok(true)
    }

    fn enter(&mut self, path: &str, is_chosen: bool, inside: Unwrapped) -> Result<()> {
        match inside {
            Unwrapped::Archive(receiver) => self.receivers.push(receiver),
            Unwrapped::File(_) if !is_chosen => self.leave_out(path.to_owned()),
            Unwrapped::File(mut input) => {
                input.again = self.second_pass.as_ref().map(|pass| pass.of_member(self.members_decoded));
                self.members_decoded += 1;
                let decoder = (self.decode)(input)?;
                self.current = Some(OpenMember { path: self.distinct(path).into(), decoder, last_part: None });
            }
        }
        Ok(())
    }

    /// An archive can hold a path twice, and a row's `_file` and `_row` must still give its place.
    fn distinct(&mut self, path: &str) -> String {
        let count = *self.decoded.entry(path.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        if count == 1 {
            return path.to_owned();
        }
        self.note(path, "The archive has this name more than once. All are loaded, the later as #2 and so on.".into());
        format!("{path}#{count}")
    }

    fn leave_out(&mut self, path: String) {
        if self.left_out.len() <= EXAMPLES_MAX {
            self.left_out.push(path);
        }
    }

    /// Takes in what is known of a member that has been read.
    fn add(&mut self, path: &str, Summary { notices, skipped, left_out, layouts, .. }: Summary) {
        notices.into_iter().for_each(|text| self.note(path, text));
        self.summary.skipped += skipped;
        self.summary.left_out.append(left_out, Some(path));
        for layout in layouts {
            self.summary.layouts.retain(|known| !known.is_same_kind(&layout));
            self.summary.layouts.push(layout);
        }
    }

    fn note(&mut self, path: &str, text: String) {
        match self.notices.iter().position(|notice| notice.text == text) {
            Some(known) => self.notices[known].others += 1,
            None if self.notices.len() == NOTICES_MAX => {}
            None => self.notices.push(Notice { text, first_path: path.to_owned(), others: 0 }),
        }
    }

    /// Decides whether an archive of which no member was read is an error.
    fn judge_unread(&self) -> Result<()> {
        // Members may each be signed. With none, only a signature around the archive vouches for it.
        self.outermost.require_signature()?;
        if self.left_out.is_empty() {
            return Ok(());
        }
        let examples = self.left_out[..self.left_out.len().min(EXAMPLES_MAX)].join(", ");
        let more = if self.left_out.len() > EXAMPLES_MAX { " and more" } else { "" };
        Err(Error::file(if self.outermost.wrappers.choice.patterns.is_empty() {
            format!("scan.exclude leaves out all of the archive's files: {examples}{more}")
        } else {
            format!("format.members matches none of the archive's files that scan.exclude allows: {examples}{more}")
        }))
    }
}

impl OpenMember {
    fn next_piece(&mut self, patterns: &[String]) -> Result<Option<Piece>> {
        let piece = self.decoder.next_piece().map_err(|error| error.context(&self.path))?;
        let Some(Piece { part, block }) = piece else { return Ok(None) };
        let known = self.last_part.take().filter(|(inner, _)| Arc::ptr_eq(inner, &part));
        let (_, placed) = self.last_part.insert(known.unwrap_or_else(|| {
            let mut placed = Part { member: Some(self.path.to_string()), ..Part::clone(&part) };
            placed.options.extend((!patterns.is_empty()).then(|| ("members".to_owned(), patterns.into())));
            (part, Arc::new(placed))
        }));
        let block = MemberBlock { path: Arc::clone(&self.path), block };
        Ok(Some(Piece { part: Arc::clone(placed), block: Arc::new(block) }))
    }
}

impl Decoder for Archives {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some(mut member) = self.current.take() {
                if let Some(piece) = member.next_piece(&self.outermost.wrappers.choice.patterns)? {
                    self.current = Some(member);
                    return Ok(Some(piece));
                }
                self.add(&member.path, member.decoder.summary());
            }
            if !self.advance()? {
                return if self.decoded.is_empty() { self.judge_unread().map(|()| None) } else { Ok(None) };
            }
        }
    }

    fn summary(&self) -> Summary {
        let told = self.notices.iter().map(|Notice { text, first_path, others }| match others {
            0 => format!("{first_path}: {text}"),
            _ => format!("{first_path} and {others} more: {text}"),
        });
        let is_empty = self.decoded.is_empty().then(|| "The archive holds no files.".to_owned());
        Summary { notices: is_empty.into_iter().chain(told).collect(), ..self.summary.clone() }
    }
}

/// Names its member in the errors that only decoding brings out.
struct MemberBlock {
    path: Arc<str>,
    block: Arc<dyn Block>,
}

impl Block for MemberBlock {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn record_indexes(&self, batch: &RawBatch<'_>) -> Option<Vec<Option<u64>>> {
        self.block.record_indexes(batch)
    }

    fn as_slice(&self) -> Option<&Slice> {
        self.block.as_slice()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.block.decode(emit).map_err(|error| error.context(&self.path))
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        self.block.reread(record, emit)
    }
}

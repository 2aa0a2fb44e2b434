//! Chooses the format of each file, among those that a source's `format` table allows.

mod options;

use std::{fmt::Debug, fs::File, io::Read, sync::Arc};

use landfall_core::{Error, Result};

pub use self::options::FormatSettings;
use crate::{
    children::Children,
    contract::{Decoder, Piece, Summary},
    input::{Context, Head, Input},
    kind::FileFormat,
    memory::Memory,
    memory_budget::MemoryBudget,
    producer, sniff,
    split::{Splitting, split_at},
    text::{LeftOutLines, LineWatcher, TextOptions},
    wrapper::{Archives, SecondPass, Unwrapped, UnwrappedDigest, Unwrapper, Wrappers},
};

/// A file's format is told from this many of its first bytes.
const HEAD_BYTES: usize = 64 << 10;

/// Opens the file that is being read once more, as it is stored.
#[derive(Clone)]
pub struct Reopen(pub Arc<dyn Fn() -> Result<Box<dyn Read + Send>> + Send + Sync>);

impl Debug for Reopen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Reopen")
    }
}

/// How a source's files are read. The options are checked once, so that opening a file is cheap.
#[derive(Clone, Debug)]
pub struct Format {
    /// This is the format that `type` names, or under `auto` all of them.
    candidates: Vec<Arc<dyn FileFormat>>,
    text: Arc<TextOptions>,
    wrappers: Arc<Wrappers>,
    context: Arc<Context>,
    watcher: Option<LineWatcher>,
    digest: Option<Arc<UnwrappedDigest>>,
    splitting: Option<Arc<Splitting>>,
    memory: Arc<Memory>,
    reopen: Option<Reopen>,
    stored: Option<Arc<File>>,
    screen: sniff::Screen,
}

impl Format {
    /// Checks that `decrypt.passphrase` unlocks the private keys. That is slow by design, so reading the config skips
    /// it.
    pub fn check_keys(&self) -> Result<()> {
        self.wrappers.keyring.check()
    }

    /// Takes the wrappers off a file, detects what the options leave open, and reads its header.
    ///
    /// `name` is a hint to the format, and `size` is the length of `input`. Blocks end at the first record boundary
    /// from `block_bytes` on.
    pub fn open(
        &self,
        name: &str,
        size: u64,
        input: Box<dyn Read + Send>,
        block_bytes: usize,
    ) -> Result<Box<dyn Decoder>> {
        let mut unwrapper = Unwrapper::new(&self.wrappers, &self.context, size, block_bytes);
        unwrapper.digest.clone_from(&self.digest);
        unwrapper.stored.clone_from(&self.stored);
        let second_pass = self.reopen.clone().map(|Reopen(reopen)| {
            let name = name.to_owned();
            SecondPass::new(&unwrapper, move |unwrapper| unwrapper.unwrap(&name, size, reopen()?))
        });
        if let Some(pass) = &second_pass {
            pass.measure_bombs_for(&unwrapper);
        }
        match unwrapper.unwrap(name, size, input)? {
            Unwrapped::File(input) => self.decode(Input { again: second_pass.map(|pass| pass.of_member(0)), ..input }),
            Unwrapped::Archive(feed) => {
                let format = self.clone();
                Ok(Box::new(Archives::new(Box::new(move |member| format.decode(member)), feed, second_pass)))
            }
        }
    }

    /// Gives a copy that fails a file which it could read only by holding more than `runtime.memory`.
    #[must_use]
    pub fn within_memory(mut self, budget: &Arc<MemoryBudget>) -> Self {
        Arc::make_mut(&mut self.context).memory_budget = Arc::clone(budget);
        self
    }

    /// Gives a copy that reads the loops of EDI as lists, if there are `children`.
    #[must_use]
    pub fn with_children(mut self, children: Option<&Children>) -> Self {
        Arc::make_mut(&mut self.context).children = children.map(Children::labels);
        self
    }

    /// Gives a copy that shows each line of text to `watcher`, and all that it unwraps to `digest`.
    #[must_use]
    pub fn watched_by(&self, watcher: Option<LineWatcher>, digest: &Arc<UnwrappedDigest>) -> Self {
        Self { watcher, digest: Some(Arc::clone(digest)), ..self.clone() }
    }

    /// Gives a copy whose decoders yield the slices of smaller files in place of records.
    #[must_use]
    pub fn split_by(&self, splitting: &Arc<Splitting>) -> Self {
        Self { splitting: Some(Arc::clone(splitting)), ..self.clone() }
    }

    /// Gives a copy that reads a file as earlier ones of its kind were read.
    #[must_use]
    pub fn remembering(self, memory: &Arc<Memory>) -> Self {
        Self { memory: Arc::clone(memory), ..self }
    }

    /// Gives a copy for one file, which it can read a second time where the file's end puts earlier rows in question.
    #[must_use]
    pub fn reopening_by(self, reopen: Reopen) -> Self {
        Self { reopen: Some(reopen), ..self }
    }

    /// Gives a copy for one input. If that is all of a local `file`, a format that must seek needs no copy of it.
    #[must_use]
    pub fn seeking_in(self, file: Option<Arc<File>>) -> Self {
        Self { stored: file, ..self }
    }

    /// Takes compression and encryption off a file, and gives its bytes. An archive is refused.
    pub fn unwrapped(&self, name: &str, size: u64, input: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
        match Unwrapper::new(&self.wrappers, &self.context, size, HEAD_BYTES).unwrap(name, size, input)? {
            Unwrapped::File(input) => Ok(Box::new(input.content)),
            Unwrapped::Archive(_) => Err(Error::file("an archive cannot be followed; exclude it, or remove follow")),
        }
    }

    /// Hands a file whose wrappers are off to its format.
    fn decode(&self, mut input: Input) -> Result<Box<dyn Decoder>> {
        input.observers.watcher.clone_from(&self.watcher);
        input.memory = Arc::clone(&self.memory);
        input.content.look_ahead(HEAD_BYTES)?;
        let bytes = input.content.head();
        let text = self.text.decode_head(bytes);
        let head = Head { extension: &input.extension, bytes, text: self.text.past_preamble(text.as_bytes()) };
        let chosen = match self.candidates.iter().find(|format| format.claims(&head)) {
            Some(claimant) => claimant,
            None => {
                sniff::refuse_by_signature(bytes)?;
                match self.candidates.first() {
                    Some(forced) if self.context.is_forced => forced,
                    _ => return Err(sniff::unrecognised()),
                }
            }
        };
        let mut notices = Vec::new();
        if chosen.is_text() {
            if self.splitting.is_none() {
                self.screen.check(head.text, head.extension)?;
            }
            notices.extend(sniff::doubt_encoding(bytes, &self.text));
            if let Some(extension) = &input.binary_extension
                && !self.context.is_forced
                && !bytes.is_empty()
            {
                notices.push(format!(
                    "The file is named as .{extension} but is text, and was read as that. Check that it is what \
                     was meant to be sent."
                ));
            }
        }
        // The parts of a file that is split repeat its title, which is thus not left out.
        let left_out =
            if self.splitting.is_none() { input.observers.left_out.clone() } else { LeftOutLines::default() };
        let decoder: Box<dyn Decoder> = match self.splitting.clone() {
            None => {
                let budget = Arc::clone(&self.context.memory_budget);
                Box::new(WithinMemory { budget, block_bytes: input.block_bytes, decoder: chosen.open(input)? })
            }
            Some(splitting) => {
                let format = Arc::clone(chosen);
                let text = Arc::clone(&self.text);
                producer::spawn(move |output| match &splitting.separator {
                    Some(separator) if format.is_text() => split_at(separator, input, &text, &splitting, output),
                    _ => format.split(input, &splitting, output),
                })?
            }
        };
        Ok(Box::new(Annotated { decoder, notices, left_out }))
    }
}

/// A decoder that fails at a record which is too long to be loaded. Only such a record makes a block much longer than
/// `block_bytes`.
struct WithinMemory {
    decoder: Box<dyn Decoder>,
    budget: Arc<MemoryBudget>,
    block_bytes: usize,
}

impl Decoder for WithinMemory {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let Some(piece) = self.decoder.next_piece()? else { return Ok(None) };
        self.budget.check_record(piece.block.bytes().saturating_sub(self.block_bytes))?;
        Ok(Some(piece))
    }

    fn summary(&self) -> Summary {
        self.decoder.summary()
    }
}

/// A decoder whose summary also has the notices and left-out lines that are found whatever the format is.
struct Annotated {
    decoder: Box<dyn Decoder>,
    notices: Vec<String>,
    left_out: LeftOutLines,
}

impl Decoder for Annotated {
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        self.decoder.next_piece()
    }

    fn summary(&self) -> Summary {
        let mut summary = self.decoder.summary();
        summary.notices.splice(..0, self.notices.iter().cloned());
        summary.left_out.append(self.left_out.so_far(), None);
        summary
    }
}

#[cfg(test)]
mod tests {
    use landfall_core::{ErrorClass, options::ByteSize};
    use serde_json::json;

    use crate::testing::{Case, format};

    #[test]
    fn each_mistake_in_the_options_names_its_key() {
        for (options, expected) in [
            (json!({"type": "yaml"}), "format.type: unknown value `yaml`, expected one of `auto`, "),
            (json!({"delimeter": ";"}), "format.delimeter: unknown key; the nearest known key is `delimiter`"),
            (json!({"type": "json", "header": true}), "format.header: unknown key"),
            (json!({"type": "delimited", "mode": "rows"}), "format.mode: unknown key"),
            (json!({"encoding": "klingon"}), "format.encoding: \"klingon\" is not"),
            (json!({"stop_at": "("}), "format.stop_at: "),
            (json!({"skip_head": -1}), "format.skip_head: "),
            (json!({"delimiter": ""}), "format.delimiter: "),
            (json!({"delimiter": "\n"}), "format.delimiter: "),
            (json!({"quote": "<>"}), "format.quote: "),
            (json!({"quote": ";", "delimiter": ";"}), "format.quote: "),
            (json!({"escape": "é"}), "format.escape: "),
            (json!({"header": "yes"}), "format.header: "),
            (json!({"names": []}), "format.names: "),
            (json!({"ragged": "cut"}), "format.ragged: unknown value"),
        ] {
            let error = format(options, Default::default()).unwrap_err();
            assert_eq!(error.class, ErrorClass::Setup);
            assert!(error.to_string().starts_with(expected), "{error}");
        }
    }

    #[test]
    fn a_record_that_is_too_long_for_the_memory_names_the_key() {
        let long = "x".repeat(5 << 20);
        for (name, text) in [
            ("a.csv", format!("a,b\n1,{long}\n")),
            ("a.jsonl", format!("{{\"b\":\"{long}\"}}\n")),
            ("a.xml", format!("<r><a><b>1</b></a><a><b>{long}</b></a></r>")),
        ] {
            let first_error = |mebibytes| {
                let budget = super::MemoryBudget::new(ByteSize::mib(mebibytes));
                let format = format(json!({}), Default::default()).unwrap().within_memory(&budget);
                let input = Box::new(std::io::Cursor::new(text.clone()));
                let mut decoder = format.open(name, text.len() as u64, input, 1 << 10).unwrap();
                std::iter::from_fn(|| decoder.next_piece().transpose()).find_map(Result::err)
            };
            assert_eq!(first_error(81), None, "{name}");
            let message = first_error(64).unwrap().to_string();
            assert!(message.starts_with("a record is over 4 MiB") && message.contains("runtime.memory"), "{message}");
        }
    }

    #[test]
    fn auto_goes_by_content_and_then_by_extension() {
        for (name, text, expected) in [
            ("a.txt", "{\"a\":1}\n", "json"),
            ("a.csv", "{\"a\":1,\"b\":2}\n", "json"),
            ("a", "{\"a\":\n{\"a\":2}\n{\"a\":3}\n", "json"),
            ("a", "[1,2]\n", "json"),
            ("a.JSONL.gz", "12\n", "json"),
            ("a.txt", "12\n", "delimited"),
            ("a", "[id],[name]\n1,x\n", "delimited"),
            ("a", "{1},{2}\n", "delimited"),
            ("a.csv", "<id>,<name>\n1,x\n", "delimited"),
            ("a.csv", "PAR1,BZh9\n1,2\n", "delimited"),
        ] {
            assert_eq!(Case::new(text).named(name).read().options["type"], expected, "{text}");
        }
    }
}

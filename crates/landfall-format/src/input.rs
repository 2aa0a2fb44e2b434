//! Defines what a format is given: a look at the start of a file, and then the file.

use std::{collections::HashSet, fs::File, io::Read, path::PathBuf, sync::Arc};

use landfall_core::{Error, ErrorClass, Limits, Result};

use crate::{
    content::Content,
    memory::Memory,
    memory_budget::MemoryBudget,
    sniff,
    spool::Spool,
    text::{LineObservers, TextInput, TextOptions, TextStream},
};

/// What all the formats of a source have in common.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub(crate) limits: Limits,
    pub(crate) spool_dir: PathBuf,
    /// A format that cannot stream a file fails it, rather than hold more of it than this allows.
    pub(crate) memory_budget: Arc<MemoryBudget>,
    /// The key `type` names the format. Otherwise, a format whose required keys are unset claims no file.
    pub(crate) is_forced: bool,
    /// Whether `record_path` is set, which shows that markup is meant to be read as XML.
    pub(crate) has_record_path: bool,
    /// Whether a key shows that the files are meant to be read as delimited text.
    pub(crate) describes_table: bool,
    /// The regexes of the lines that hold control totals, which are no records.
    pub(crate) control_lines: Vec<String>,
    /// Under `children`, these are the labels of the paths that it names.
    pub(crate) children: Option<HashSet<String>>,
}

/// The start of a file whose wrappers are off.
pub(crate) struct Head<'a> {
    /// The extension is in lower case, and excludes those of wrappers.
    pub(crate) extension: &'a str,
    pub(crate) bytes: &'a [u8],
    /// The text is `bytes` as UTF-8, without the byte order mark and the lines that the text keys leave out at the top.
    /// It may end in the middle of a line.
    pub(crate) text: &'a [u8],
}

/// A file whose wrappers are off.
pub(crate) struct Input {
    pub(crate) extension: String,
    /// The file's name may have an extension that no text has, other than that of a wrapper that has come off.
    pub(crate) binary_extension: Option<String>,
    /// This is the size of the file as it is stored, which is only a hint to the length of `content`.
    pub(crate) size: u64,
    pub(crate) content: Content,
    /// Blocks end at the first record boundary from this length on.
    pub(crate) block_bytes: usize,
    pub(crate) context: Arc<Context>,
    pub(crate) memory: Arc<Memory>,
    /// This is unset where the caller cannot open the file a second time.
    pub(crate) again: Option<Reopener>,
    pub(crate) observers: LineObservers,
    /// This local file has the bytes of `content`.
    pub(crate) stored: Option<Arc<File>>,
}

/// Opens the same input once more, from its start.
#[derive(Clone)]
pub(crate) struct Reopener(Arc<dyn Fn() -> Result<Input> + Send + Sync>);

impl Reopener {
    pub(crate) fn new(open: impl Fn() -> Result<Input> + Send + Sync + 'static) -> Self {
        Self(Arc::new(open))
    }

    /// The members of an archive must be opened in their order, and each only once.
    pub(crate) fn open(&self) -> Result<Input> {
        (self.0)()
    }
}

impl Input {
    /// Opens the file as whole lines, for a format that is read a line at a time.
    pub(crate) fn into_lines(self, options: &Arc<TextOptions>) -> Result<TextInput> {
        sniff::refuse_unless_text(self.content.head(), options)?;
        TextInput::open(self.content, self.observers, self.size, Arc::clone(options), self.context.limits.record_size)
    }

    /// Opens the file as a stream of UTF-8, for a text format to which line ends mean nothing.
    pub(crate) fn into_stream(self, options: &Arc<TextOptions>) -> Result<TextStream> {
        sniff::refuse_unless_text(self.content.head(), options)?;
        TextStream::open(self.content, self.observers, self.size, options, self.context.limits.record_size)
    }

    /// Has `read` go through a file with the content, which is a copy unless the content is a local file itself.
    pub(crate) fn read_as_file(mut self, read: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let Some(file) = self.stored.take() else { return read(&self.into_spool()?.into_file()?) };
        let outcome = read(&file);
        // The content's end shows that the file has not changed meanwhile, which could also be why it seems damaged.
        if outcome.as_ref().err().is_none_or(|error| error.class == ErrorClass::File) {
            let mut buffer = vec![0; 128 << 10];
            while self.content.read(&mut buffer).map_err(Error::from_read)? > 0 {}
        }
        outcome
    }

    /// Copies the file to a spool, for a format that must seek.
    pub(crate) fn into_spool(self) -> Result<Spool> {
        self.content.into_spool(&self.context.spool_dir)
    }
}

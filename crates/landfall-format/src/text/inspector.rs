//! Lets a format see all of a file's text before any of it is cut into blocks.

use landfall_core::Result;

use super::Window;

/// Where a window begins in its file.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) offset: u64,
    pub(crate) line: u64,
}

pub(crate) trait Inspector: Send {
    /// Looks at the records of `window` that begin before `until`. It may have seen some of them before.
    ///
    /// Returns whether it needs a longer window before any of this one is used. It must bound that length itself.
    fn inspect(&mut self, window: Window<'_>, position: Position, until: usize) -> Result<bool>;

    /// Returns what the user should know, once the file has been read.
    fn notices(&self) -> Vec<String>;
}

//! Hands the cells of a sheet from the thread that parses and spells them to the one that makes rows of them. The two
//! take about equally long.

use std::{
    mem,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread,
};

use landfall_core::{Error, Result};

use super::{
    address::Address,
    value::{self, Content, Value},
};

/// This many cells are handed over at a time, or fewer if their text reaches the next limit.
const HANDED_CELLS: usize = 8192;
const HANDED_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Handed {
    /// Each cell's text ends where the next one's begins.
    cells: Vec<(Address, Content, usize)>,
    text: String,
}

/// Takes the cells that a parser finds.
pub(super) struct Cells {
    open: Handed,
    sender: SyncSender<Handed>,
}

impl Cells {
    /// Gives nothing if no more cells are wanted.
    #[inline]
    pub(super) fn push(&mut self, at: Address, value: Value<'_>) -> Option<()> {
        let Handed { cells, text } = &mut self.open;
        cells.push((at, value::write(value, text).ok()?, text.len()));
        if cells.len() < HANDED_CELLS && text.len() < HANDED_BYTES {
            return Some(());
        }
        let next = Handed { cells: Vec::with_capacity(cells.len()), text: String::with_capacity(text.len()) };
        self.sender.send(mem::replace(&mut self.open, next)).ok()
    }
}

/// Hands `take` the cells that `parse` finds, for as long as it returns true. Gives the result of `parse` if all were
/// wanted, since a fault below the last cell that is wanted does not count.
pub(super) fn run<T: Send>(
    parse: impl FnOnce(&mut Cells) -> Result<T> + Send,
    mut take: impl FnMut(Address, Value<'_>) -> Result<bool>,
) -> Result<Option<T>> {
    let (sender, handed) = sync_channel(4);
    let parse = move || {
        let mut cells = Cells { open: Handed::default(), sender };
        let outcome = parse(&mut cells);
        drop(cells.sender.send(cells.open));
        outcome
    };
    let mut take_all = |handed: Receiver<Handed>| {
        for Handed { cells, text } in handed {
            let mut start = 0;
            for (at, content, end) in cells {
                if !take(at, Value::Written(content, &text[mem::replace(&mut start, end)..end]))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    };
    thread::scope(|scope| {
        let parser =
            thread::Builder::new().name("sheet".into()).spawn_scoped(scope, parse).map_err(Error::transient)?;
        match (take_all(handed), parser.join()) {
            (Ok(true), parsed) => parsed.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(Some),
            (taken, _) => taken.map(|_| None),
        }
    })
}

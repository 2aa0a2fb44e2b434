//! Opens a file, or a member of its archives, a second time.
//!
//! The members of one file share a single second walk through it, which only goes forward. So however many of them are
//! read again, the file itself is opened no more than twice for them. One that looks like a bomb is opened once more, to be
//! measured.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
};

use landfall_core::{Error, Result};

use super::{
    Unwrapped, Unwrapper,
    channel::{Entry, Member, MemberReceiver},
};
use crate::input::{Input, Reopener};

type Open = dyn Fn(Unwrapper) -> Result<Unwrapped> + Send + Sync;

/// The second reading of one file, which begins only if a format asks for it.
#[derive(Clone)]
pub(crate) struct SecondPass {
    open: Arc<Open>,
    /// Each reading starts from a copy of this, with limits of its own.
    outside: Unwrapper,
    walk: Arc<Mutex<Option<Walk>>>,
}

struct Walk {
    /// These archives are open, each inside the one before.
    receivers: Vec<MemberReceiver>,
    members_passed: u64,
}

impl SecondPass {
    /// `first` is at the outside of the first reading, and `open` takes the wrappers off the whole file.
    pub(crate) fn new(
        first: &Unwrapper,
        open: impl Fn(Unwrapper) -> Result<Unwrapped> + Send + Sync + 'static,
    ) -> Self {
        Self { open: Arc::new(open), outside: first.anew(), walk: Arc::default() }
    }

    /// Has all of the file unwrapped, without being parsed, once the `first` reading finds that it looks like a bomb. A
    /// format can take a hundred times as long as a codec over the same bytes.
    pub(crate) fn measure_bombs_for(&self, first: &Unwrapper) {
        let open = Arc::clone(&self.open);
        let outside = self.outside.clone();
        first.budget.measure_by(Box::new(move || {
            let unwrapper = outside.anew();
            let budget = Arc::clone(&unwrapper.budget);
            // Any other fault is left for the first reading to find.
            drop(open(unwrapper).and_then(read_through));
            budget.excess()
        }));
    }

    /// Opens the member that is decoded after `member` others. A file that is no archive is its own member 0.
    pub(crate) fn of_member(&self, member: u64) -> Reopener {
        let pass = self.clone();
        Reopener::new(move || pass.open_member(member))
    }

    /// A member cannot be opened once a later one has been.
    fn open_member(&self, wanted: u64) -> Result<Input> {
        let mut walk = self.walk.lock().unwrap_or_else(PoisonError::into_inner);
        let walk = match &mut *walk {
            Some(walk) => walk,
            unopened => match (self.open)(self.outside.anew())? {
                Unwrapped::File(input) => return Ok(input),
                Unwrapped::Archive(receiver) => unopened.insert(Walk { receivers: vec![receiver], members_passed: 0 }),
            },
        };
        while let Some(input) = walk.next_member()? {
            walk.members_passed += 1;
            if walk.members_passed > wanted {
                return Ok(input);
            }
        }
        Err(Error::transient("the archive changed while it was being read"))
    }
}

fn read_through(whole: Unwrapped) -> Result<()> {
    let read = |mut input: Input| io::copy(&mut input.content, &mut io::sink()).map(drop).map_err(Error::from_read);
    let mut walk = match whole {
        Unwrapped::File(input) => return read(input),
        Unwrapped::Archive(receiver) => Walk { receivers: vec![receiver], members_passed: 0 },
    };
    while let Some(input) = walk.next_member()? {
        read(input)?;
    }
    Ok(())
}

impl Walk {
    fn next_member(&mut self) -> Result<Option<Input>> {
        while let Some(receiver) = self.receivers.last() {
            match receiver.next_entry()? {
                Some(Entry::Member(member)) => match member.unwrap_from(receiver)? {
                    Unwrapped::Archive(inner) => self.receivers.push(inner),
                    Unwrapped::File(input) if member.is_chosen => return Ok(Some(input)),
                    Unwrapped::File(_) => {}
                },
                Some(_) => {}
                None => drop(self.receivers.pop()),
            }
        }
        Ok(None)
    }
}

impl Member {
    /// Takes the wrappers off the member that `receiver` has just given.
    pub(super) fn unwrap_from(&self, receiver: &MemberReceiver) -> Result<Unwrapped> {
        let unwrapper =
            Unwrapper { member: Some(self.path.clone()), is_chosen: self.is_chosen, ..receiver.unwrapper.clone() };
        unwrapper.unwrap(&self.path, self.size, receiver.reader())
    }
}

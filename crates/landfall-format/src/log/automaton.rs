//! Builds a deterministic automaton for a regex, a transition at a time as texts need them.
//!
//! The regex library's own automata cannot find groups, and the engines that can are many times slower. Here a state is
//! a list of threads: the places in the regex that the text so far can have led to, the preferred one first. A
//! transition also records which thread each new one came from, and which ends of groups it passed on its way.

use std::collections::{HashMap, HashSet};

use regex_automata::{
    nfa::thompson::{self, NFA},
    util::{look::Look, primitives::StateID},
};

/// An automaton stops growing at about this size, and leaves the texts that need more to the library.
const BYTES_MAX: usize = 4 << 20;
/// No state has this number or a higher one.
pub(super) const MARKS_FROM: u32 = u32::MAX - 3;
pub(super) const UNKNOWN: u32 = u32::MAX;
pub(super) const NO_MATCH: u32 = u32::MAX - 1;
pub(super) const GIVES_UP: u32 = u32::MAX - 2;
/// The state stays as it is until one of its [`Automaton::stops`] comes.
pub(super) const SKIPS: u32 = u32::MAX - 3;

/// A compiled regex.
#[derive(Debug)]
pub(super) struct Program {
    nfa: NFA,
    /// The regex treats all the bytes of one class alike.
    pub(super) classes: [u8; 256],
    /// This has a byte of each class. The end of the text is a further class.
    examples: Vec<u8>,
    /// Group `n` begins at slot `2n` and ends at the next. This tells of each slot whether it is to be found.
    pub(super) is_wanted: Vec<bool>,
}

impl Program {
    /// Only the `groups` with these numbers are found. Gives nothing for assertions other than `\A`, `\z` and `\b`.
    pub(super) fn compile(regex: &str, groups: &[usize]) -> Option<Self> {
        let nfa = NFA::new(regex).ok()?;
        let is_known = |look| matches!(look, Look::Start | Look::End | Look::WordAscii | Look::WordUnicode);
        if !nfa.look_set_any().iter().all(is_known) {
            return None;
        }
        let kind = |byte: u8| (nfa.byte_classes().get(byte), Side::of(Some(byte)));
        let mut examples: Vec<u8> = Vec::new();
        let classes = std::array::from_fn(|byte| {
            let known = examples.iter().position(|example| kind(*example) == kind(byte as u8));
            known.unwrap_or_else(|| {
                examples.push(byte as u8);
                examples.len() - 1
            }) as u8
        });
        let is_wanted = (0..nfa.group_info().slot_len()).map(|slot| groups.contains(&(slot / 2))).collect();
        Some(Self { nfa, classes, examples, is_wanted })
    }

    pub(super) fn end_class(&self) -> usize {
        self.examples.len()
    }

    /// Follows `threads` in their order of preference as far as the next byte. `holds` judges each assertion, or gives
    /// nothing if it cannot. Each place that is reached comes with the index of its thread and the slots on its way.
    fn spread(
        &self,
        threads: &[StateID],
        mut holds: impl FnMut(Look) -> Option<bool>,
    ) -> Option<Vec<(StateID, usize, Vec<u32>)>> {
        let mut seen = HashSet::new();
        let mut reached = Vec::new();
        for (from, thread) in threads.iter().enumerate() {
            let mut open = vec![(*thread, Vec::new())];
            while let Some((place, mut slots)) = open.pop() {
                match self.nfa.state(place) {
                    _ if !seen.insert(place) => {}
                    thompson::State::Look { look, next } => open.extend(holds(*look)?.then_some((*next, slots))),
                    thompson::State::Union { alternates } => {
                        open.extend(alternates.iter().rev().map(|next| (*next, slots.clone())));
                    }
                    thompson::State::BinaryUnion { alt1, alt2 } => {
                        open.extend([(*alt2, slots.clone()), (*alt1, slots)])
                    }
                    thompson::State::Capture { next, slot, .. } => {
                        slots.extend(self.is_wanted[*slot].then_some(slot.as_u32()));
                        open.push((*next, slots));
                    }
                    _ => reached.push((place, from, slots)),
                }
            }
        }
        Some(reached)
    }

    /// Returns where `byte` leads from a place. A match stays one whatever follows it.
    fn after(&self, place: StateID, byte: Option<u8>) -> Option<StateID> {
        match self.nfa.state(place) {
            thompson::State::Match { .. } => Some(place),
            thompson::State::ByteRange { trans } => trans.matches_byte(byte?).then_some(trans.next),
            thompson::State::Sparse(transitions) => transitions.matches_byte(byte?),
            thompson::State::Dense(transitions) => transitions.matches_byte(byte?),
            _ => None,
        }
    }
}

/// What stands on one side of a position, as far as assertions care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Side {
    Edge,
    Word,
    Other,
    NotAscii,
}

impl Side {
    fn of(byte: Option<u8>) -> Self {
        match byte {
            None => Self::Edge,
            Some(b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_') => Self::Word,
            Some(0x80..) => Self::NotAscii,
            Some(_) => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    threads: Vec<StateID>,
    before: Side,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Transition {
    /// A state's number is the index of its first transition.
    pub(super) next: u32,
    /// This is the index of the first new thread's origin. It is zero if each kept its index and passed no slot.
    pub(super) origins: u32,
}

/// How a thread came about.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub(super) thread: u32,
    /// The thread passed the slots from the first of these indexes to the second.
    pub(super) slots: (u32, u32),
}

/// The part of a program's automaton that has been built. The start is state 0.
#[derive(Debug)]
pub(super) struct Automaton {
    pub(super) transitions: Vec<Transition>,
    pub(super) origins: Vec<Origin>,
    pub(super) slots: Vec<u32>,
    /// Of the ASCII characters, only these change a state that skips.
    pub(super) stops: Vec<Option<[u8; 3]>>,
    states: Vec<State>,
    numbers: HashMap<State, u32>,
    bytes: usize,
}

impl Automaton {
    pub(super) fn new(program: &Program) -> Self {
        let mut automaton = Self {
            transitions: Vec::new(),
            origins: vec![Origin::default()],
            slots: Vec::new(),
            stops: Vec::new(),
            states: Vec::new(),
            numbers: HashMap::new(),
            bytes: 0,
        };
        automaton.number(program, State { threads: vec![program.nfa.start_unanchored()], before: Side::Edge });
        automaton
    }

    fn number(&mut self, program: &Program, state: State) -> u32 {
        *self.numbers.entry(state).or_insert_with_key(|state| {
            let number = self.transitions.len();
            let width = program.end_class() + 1;
            self.transitions.resize(number + width, Transition { next: UNKNOWN, origins: 0 });
            self.bytes += width * size_of::<Transition>() + 2 * size_of_val(&state.threads[..]);
            self.states.push(state.clone());
            self.stops.push(None);
            number as u32
        })
    }

    /// Works out an unknown transition. If that is a loop, it finds out whether the state can skip.
    #[cold]
    pub(super) fn learn(&mut self, program: &Program, state: u32, class: usize) {
        let first = state as usize;
        let is_loop = |transition: &Transition| transition.next == state && transition.origins == 0;
        self.transitions[first + class] = self.transition(program, state, class);
        if !is_loop(&self.transitions[first + class]) {
            return;
        }
        let mut stops = Vec::new();
        for byte in 0..0x80 {
            let class = usize::from(program.classes[usize::from(byte)]);
            if self.transitions[first + class].next == UNKNOWN {
                self.transitions[first + class] = self.transition(program, state, class);
            }
            let transition = &self.transitions[first + class];
            if transition.next != SKIPS && !is_loop(transition) {
                stops.push(byte);
            }
        }
        if stops.len() <= 3 {
            stops.resize(3, u8::MAX);
            self.stops[first / (program.end_class() + 1)] = stops.first_chunk().copied();
            let loops = self.transitions[first..first + program.end_class()].iter_mut().filter(|it| is_loop(it));
            loops.for_each(|transition| transition.next = SKIPS);
        }
    }

    fn transition(&mut self, program: &Program, state: u32, class: usize) -> Transition {
        let marked = |next| Transition { next, origins: 0 };
        if self.bytes > BYTES_MAX {
            return marked(GIVES_UP);
        }
        let State { threads, before } = &self.states[state as usize / (program.end_class() + 1)];
        let byte = program.examples.get(class).copied();
        let after = Side::of(byte);
        let holds = |look| match look {
            Look::Start => Some(*before == Side::Edge),
            Look::End => Some(after == Side::Edge),
            // One byte does not tell whether its character is a letter.
            Look::WordUnicode if *before == Side::NotAscii || after == Side::NotAscii => None,
            _ => Some((*before == Side::Word) != (after == Side::Word)),
        };
        let Some(reached) = program.spread(threads, holds) else { return marked(GIVES_UP) };
        let mut threads = Vec::new();
        let mut ways = Vec::new();
        for (place, from, slots) in reached {
            if let Some(next) = program.after(place, byte).filter(|next| !threads.contains(next)) {
                threads.push(next);
                ways.push((from, slots));
            }
            // No later thread could be preferred to a match.
            if matches!(program.nfa.state(place), thompson::State::Match { .. }) {
                break;
            }
        }
        if threads.is_empty() {
            return marked(NO_MATCH);
        }
        // States that differ only in a byte that no assertion will look at are one.
        let mut looks_back = false;
        program.spread(&threads, |look| {
            looks_back |= matches!(look, Look::WordAscii | Look::WordUnicode);
            Some(true)
        });
        let next = self.number(program, State { threads, before: if looks_back { after } else { Side::Other } });
        Transition { next, origins: self.add_origins(ways) }
    }

    fn add_origins(&mut self, ways: Vec<(usize, Vec<u32>)>) -> u32 {
        if ways.iter().enumerate().all(|(index, (from, slots))| index == *from && slots.is_empty()) {
            return 0;
        }
        let first = self.origins.len() as u32;
        for (from, slots) in ways {
            let start = self.slots.len() as u32;
            self.bytes += size_of::<Origin>() + size_of_val(&slots[..]);
            self.slots.extend(slots);
            self.origins.push(Origin { thread: from as u32, slots: (start, self.slots.len() as u32) });
        }
        first
    }
}

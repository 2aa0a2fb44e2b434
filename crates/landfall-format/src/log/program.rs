//! Compiles an anchored regex into steps that [`Walk`](super::walk::Walk) follows over ASCII text.
//!
//! The regex library finds groups by keeping track of every state that it has been in, which costs far more than a
//! usual log line needs. Here each step knows the bytes with which it can begin, so most choices are settled by the
//! next byte, and a repeated class is one step.

use memchr::memchr3;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

const STEPS_MAX: usize = 10_000;
const JOINED_BYTES_MAX: usize = 8;
const SETTLED_STEPS_MAX: usize = 16;
/// A shorter branch fails as soon as a gate would.
const GATED_STEPS_MIN: usize = 8;
/// These bytes tell addresses and URLs from names.
const GATE_BYTES: &[u8] = b"@:";

/// This stands for the end of the text, in which it cannot occur.
pub(super) const END: u8 = 0xFF;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ByteSet([u64; 4]);

impl ByteSet {
    const ALL: Self = Self([u64::MAX; 4]);

    fn of(bytes: impl IntoIterator<Item = u8>) -> Self {
        let mut set = Self::default();
        bytes.into_iter().for_each(|byte| set.0[usize::from(byte / 64)] |= 1 << (byte % 64));
        set
    }

    #[inline]
    pub(super) fn has(&self, byte: u8) -> bool {
        (self.0[usize::from(byte / 64)] >> (byte % 64)) & 1 != 0
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn meets(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(ours, theirs)| ours & theirs != 0)
    }
}

/// A class, repeated.
#[derive(Debug)]
pub(super) struct Run {
    class: ByteSet,
    /// This has the bytes of the class in the form that is quickest to scan by.
    table: [u8; 256],
    /// If the class lacks no more than three characters, these are they.
    stops: Option<[u8; 3]>,
    pub(super) min: usize,
    pub(super) max: usize,
    pub(super) is_greedy: bool,
    /// What follows can begin with a byte of the class, so the run may have to end early.
    pub(super) is_ambiguous: bool,
}

impl Run {
    fn new(class: ByteSet, min: usize, max: usize, is_greedy: bool) -> Self {
        let table = std::array::from_fn(|byte| class.has(byte as u8).into());
        let lacking: Vec<u8> = (0..0x80).filter(|byte| !class.has(*byte)).collect();
        let stops =
            (lacking.len() <= 3).then(|| std::array::from_fn(|index| lacking.get(index).copied().unwrap_or(END)));
        Self { class, table, stops, min, max, is_greedy, is_ambiguous: true }
    }

    /// Counts the bytes of the class with which `text` begins, up to the run's greatest length.
    #[inline(always)]
    pub(super) fn length_in(&self, text: &[u8]) -> usize {
        let mut length = 0;
        // Eight bytes are looked up with no branch between them, so the end of a short run needs no guess.
        while let Some(bytes) = text[length..].first_chunk::<8>() {
            let marks = u64::from_le_bytes(bytes.map(|byte| self.table[usize::from(byte)]));
            let taken = (marks ^ u64::from_le_bytes([1; 8])).trailing_zeros() as usize / 8;
            length += taken;
            if taken < 8 || length >= self.max {
                return length.min(self.max);
            }
            if let Some([first, second, third]) = self.stops {
                let rest = &text[length..text.len().min(self.max)];
                return length + memchr3(first, second, third, rest).unwrap_or(rest.len());
            }
        }
        (length + text[length..].iter().take_while(|byte| self.class.has(**byte)).count()).min(self.max)
    }
}

/// A long branch that no text can get through without a certain byte, as no e-mail address can without its `@`.
#[derive(Debug)]
pub(super) struct Gate {
    /// This takes all that the branch can have before that byte.
    pub(super) before: Run,
    pub(super) byte: u8,
}

/// Unless it says otherwise, a step goes on to the next.
#[derive(Debug)]
pub(super) enum Step {
    Byte(ByteSet),
    Run(Box<Run>),
    /// The first of these steps is preferred.
    Either(usize, usize),
    /// This is an `Either` with the step that each byte leads to, past all the choices that the byte settles. A byte
    /// that leaves this choice open leads to the step itself.
    Switch(Box<[u16; 256]>, usize, usize),
    /// These are the classes of several bytes in a row. The steps for the later ones follow, and are passed over.
    Bytes(Box<[ByteSet]>),
    /// The branch that follows is tried only if its gate is passed. The other step is tried after it.
    Gated(Box<Gate>, usize),
    Jump(usize),
    /// Group `n` begins at slot `2n` and ends at the next.
    Save(usize),
    /// This is a `Save` that every match goes through, so a way that fails need not undo it.
    Mark(usize),
    Look(Assertion),
    Match,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Assertion {
    Start,
    End,
    WordBoundary,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub(super) steps: Vec<Step>,
    /// No match can go through a step unless its set here has the next byte.
    pub(super) firsts: Vec<ByteSet>,
    pub(super) slots: usize,
    /// Only the groups with these numbers are found.
    groups: Vec<usize>,
    /// The steps that are being added lie within this many choices.
    choices: usize,
}

impl Program {
    /// Gives nothing if the regex is not anchored at its start, is very large, or has syntax that no step stands for.
    pub(super) fn compile(regex: &str, groups: Vec<usize>) -> Option<Self> {
        let hir = regex_syntax::parse(regex).ok()?;
        if !hir.properties().look_set_prefix().contains(Look::Start) {
            return None;
        }
        let mut program = Self { groups, ..Self::default() };
        program.add(&hir)?;
        program.push(Step::Match)?;
        program.find_firsts();
        program.join_steps();
        Some(program)
    }

    fn add(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => Some(()),
            HirKind::Literal(literal) => {
                literal.0.iter().try_for_each(|byte| self.push(Step::Byte(ByteSet::of([*byte]))))
            }
            HirKind::Class(_) => self.push(Step::Byte(class_of(hir)?)),
            HirKind::Look(Look::Start) => self.push(Step::Look(Assertion::Start)),
            HirKind::Look(Look::End) => self.push(Step::Look(Assertion::End)),
            HirKind::Look(Look::WordAscii | Look::WordUnicode) => self.push(Step::Look(Assertion::WordBoundary)),
            HirKind::Look(_) => None,
            HirKind::Repetition(repetition) => self.within_choice(|program| program.add_repetition(repetition)),
            HirKind::Capture(group) if !self.groups.contains(&(group.index as usize)) => self.add(&group.sub),
            HirKind::Capture(group) => {
                let slot = 2 * group.index as usize;
                self.slots = self.slots.max(slot + 2);
                let save = if self.choices == 0 { Step::Mark } else { Step::Save };
                self.push(save(slot))?;
                self.add(&group.sub)?;
                self.push(save(slot + 1))
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part)),
            HirKind::Alternation(branches) => self.within_choice(|program| program.add_branches(branches)),
        }
    }

    fn within_choice(&mut self, add: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.choices += 1;
        add(self)?;
        self.choices -= 1;
        Some(())
    }

    /// Finds a gate for the branch that has the steps from `start` to the last.
    fn gate(&self, start: usize) -> Option<Gate> {
        if self.steps.len() - start < GATED_STEPS_MIN {
            return None;
        }
        GATE_BYTES.iter().find_map(|&byte| {
            let before = self.bytes_before(start, byte).filter(|before| *before != ByteSet::default())?;
            let others = ByteSet::of((0..0x80).filter(|other| *other != byte && before.has(*other)));
            Some(Gate { before: Run::new(others, 0, usize::MAX, true), byte })
        })
    }

    /// Returns the bytes that can be taken from `start` on before `byte` is, unless some way ends without it.
    fn bytes_before(&self, start: usize, byte: u8) -> Option<ByteSet> {
        let mut before = ByteSet::default();
        let mut is_seen = vec![false; self.steps.len() - start];
        let mut open = vec![start];
        while let Some(index) = open.pop() {
            if std::mem::replace(is_seen.get_mut(index - start)?, true) {
                continue;
            }
            match &self.steps[index] {
                Step::Byte(class) if *class == ByteSet::of([byte]) => continue,
                Step::Byte(class) => before = before.or(*class),
                Step::Bytes(classes) => before = before.or(classes[0]),
                Step::Run(run) => before = before.or(run.class),
                Step::Either(one, other) | Step::Switch(_, one, other) => {
                    open.extend([*one, *other]);
                    continue;
                }
                Step::Jump(target) => {
                    open.push(*target);
                    continue;
                }
                Step::Gated(_, other) => open.push(*other),
                Step::Save(_) | Step::Mark(_) | Step::Look(_) | Step::Match => {}
            }
            open.push(index + 1);
        }
        Some(before)
    }

    fn add_branches(&mut self, branches: &[Hir]) -> Option<()> {
        let (last, others) = branches.split_last()?;
        let mut exits = Vec::new();
        for branch in others {
            let choice = self.reserve()?;
            self.add(branch)?;
            let gate = self.gate(choice + 1);
            exits.push(self.reserve()?);
            let other = self.steps.len();
            self.steps[choice] =
                gate.map_or(Step::Either(choice + 1, other), |gate| Step::Gated(Box::new(gate), other));
        }
        self.add(last)?;
        for exit in exits {
            self.steps[exit] = Step::Jump(self.steps.len());
        }
        Some(())
    }

    fn add_repetition(&mut self, Repetition { min, max, greedy, sub }: &Repetition) -> Option<()> {
        if let Some(class) = class_of(sub) {
            return self.add_run(class, *min as usize, max.map_or(usize::MAX, |max| max as usize), *greedy);
        }
        // Engines differ over a loop whose body can match nothing.
        if max.is_none() && sub.properties().minimum_len().is_none_or(|length| length == 0) {
            return None;
        }
        (0..*min).try_for_each(|_| self.add(sub))?;
        let mut choices = Vec::new();
        let start = self.steps.len();
        for _ in *min..max.unwrap_or(min.checked_add(1)?) {
            // `(?:[ab]|c)*` tries the same ways in the same order as `[ab]*(?:c[ab]*)*`. Quoted strings have this form.
            if let (None, true, HirKind::Alternation(branches)) = (max, greedy, sub.kind())
                && let Some(class) = branches.first().and_then(class_of)
            {
                self.add_run(class, 0, usize::MAX, true)?;
                choices.push(self.reserve()?);
                self.add_branches(&branches[1..])?;
            } else {
                choices.push(self.reserve()?);
                self.add(sub)?;
            }
        }
        if max.is_none() {
            self.push(Step::Jump(start))?;
        }
        let end = self.steps.len();
        for choice in choices {
            self.steps[choice] = if *greedy { Step::Either(choice + 1, end) } else { Step::Either(end, choice + 1) };
        }
        Some(())
    }

    fn add_run(&mut self, class: ByteSet, min: usize, max: usize, is_greedy: bool) -> Option<()> {
        self.push(Step::Run(Box::new(Run::new(class, min, max, is_greedy))))
    }

    fn push(&mut self, step: Step) -> Option<()> {
        (self.steps.len() < STEPS_MAX).then(|| self.steps.push(step))
    }

    /// Returns the place of a step that is filled in once its target is known.
    fn reserve(&mut self) -> Option<usize> {
        self.push(Step::Match).map(|()| self.steps.len() - 1)
    }

    /// Lets a walk take several steps as one. Each step keeps its place, since others may lead to it.
    fn join_steps(&mut self) {
        for index in 0..self.steps.len() {
            let classes = self.steps[index..].iter().take(JOINED_BYTES_MAX);
            let classes = classes.map_while(|step| if let Step::Byte(class) = step { Some(*class) } else { None });
            self.steps[index] = match (&self.steps[index], classes.collect::<Box<[_]>>()) {
                (&Step::Either(one, other), _) => {
                    let targets = std::array::from_fn(|byte| self.settled(index, byte as u8) as u16);
                    Step::Switch(Box::new(targets), one, other)
                }
                (_, classes) if classes.len() > 1 => Step::Bytes(classes),
                _ => continue,
            };
        }
    }

    /// Follows jumps, and the choices that `byte` settles, from the step `index` on.
    fn settled(&self, mut index: usize, byte: u8) -> usize {
        for _ in 0..SETTLED_STEPS_MAX {
            index = match self.steps[index] {
                Step::Jump(target) => target,
                Step::Either(one, other) | Step::Switch(_, one, other) if !self.firsts[one].has(byte) => other,
                Step::Either(one, other) | Step::Switch(_, one, other) if !self.firsts[other].has(byte) => one,
                _ => break,
            };
        }
        index
    }

    fn find_firsts(&mut self) {
        let mut firsts = vec![ByteSet::default(); self.steps.len()];
        // Only a loop leads back, so few rounds are needed.
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (index, step) in self.steps.iter().enumerate().rev() {
                let first = match step {
                    Step::Byte(class) => *class,
                    Step::Run(run) if run.min == 0 => run.class.or(firsts[index + 1]),
                    Step::Run(run) => run.class,
                    Step::Bytes(classes) => classes[0],
                    Step::Either(one, other) | Step::Switch(_, one, other) => firsts[*one].or(firsts[*other]),
                    Step::Gated(_, other) => firsts[index + 1].or(firsts[*other]),
                    Step::Jump(target) => firsts[*target],
                    Step::Look(Assertion::End) => ByteSet::of([END]),
                    Step::Save(_) | Step::Mark(_) | Step::Look(_) => firsts[index + 1],
                    Step::Match => ByteSet::ALL,
                };
                has_changed |= std::mem::replace(&mut firsts[index], first) != first;
            }
        }
        for (step, next) in self.steps.iter_mut().zip(&firsts[1..]) {
            if let Step::Run(run) = step {
                run.is_ambiguous = run.min < run.max && run.class.meets(*next);
            }
        }
        self.firsts = firsts;
    }
}

/// Returns the ASCII characters that `hir` matches, if it always matches just one character.
fn class_of(hir: &Hir) -> Option<ByteSet> {
    let ascii = |first: u32, last: u32| (first..=last.min(0x7F)).map(|code| code as u8);
    match hir.kind() {
        HirKind::Literal(literal) if literal.0.len() == 1 => Some(ByteSet::of([literal.0[0]])),
        HirKind::Class(Class::Unicode(class)) => {
            Some(ByteSet::of(class.iter().flat_map(|range| ascii(range.start().into(), range.end().into()))))
        }
        HirKind::Class(Class::Bytes(class)) => {
            Some(ByteSet::of(class.iter().flat_map(|range| ascii(range.start().into(), range.end().into()))))
        }
        _ => None,
    }
}

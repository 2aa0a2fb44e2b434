//! Runs an [`Automaton`] over one text after another, in linear time.
//!
//! A walk notes each transition at which the threads changed places or passed a slot. At a match it follows the one
//! thread that is left back along those, and so finds the groups that the library would.

use std::sync::{Mutex, PoisonError};

use memchr::memchr3;

use super::automaton::{Automaton, GIVES_UP, MARKS_FROM, NO_MATCH, Program, SKIPS, Transition};

/// A walk's notes can take eight times the room of its text.
const TEXT_BYTES_MAX: usize = 256 << 10;
const UNSET: usize = usize::MAX;

/// A program, with the automata that are not in use. Each thread builds one of its own.
#[derive(Debug)]
pub(super) struct Walker {
    program: Program,
    idle: Mutex<Vec<Automaton>>,
}

impl Walker {
    /// See [`Program::compile`].
    pub(super) fn new(regex: &str, groups: &[usize]) -> Option<Self> {
        Some(Self { program: Program::compile(regex, groups)?, idle: Mutex::default() })
    }

    pub(super) fn start(&self) -> Walk<'_> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Walk { walker: self, automaton: idle, slots: vec![UNSET; self.program.is_wanted.len()], notes: Vec::new() }
    }
}

pub(super) struct Walk<'a> {
    walker: &'a Walker,
    automaton: Option<Automaton>,
    slots: Vec<usize>,
    /// Each note has a transition's origins, and the position of its byte.
    notes: Vec<(u32, u32)>,
}

impl Drop for Walk<'_> {
    fn drop(&mut self) {
        self.walker.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(self.automaton.take());
    }
}

impl Walk<'_> {
    /// After a match, returns where a group begins and ends if it took part.
    #[inline]
    pub(super) fn group(&self, number: usize) -> Option<(usize, usize)> {
        let [start, end] = *self.slots.get(2 * number..)?.first_chunk()?;
        (end != UNSET).then_some((start, end))
    }

    /// Tells whether the text matches. Gives nothing if the library must decide.
    pub(super) fn matches(&mut self, text: &str) -> Option<bool> {
        let text = Some(text.as_bytes()).filter(|text| text.len() <= TEXT_BYTES_MAX)?;
        let program = &self.walker.program;
        let automaton = self.automaton.get_or_insert_with(|| Automaton::new(program));
        self.notes.resize(self.notes.len().max(text.len() + 1), (0, 0));
        let is_ascii = text.is_ascii();
        let mut place = Place::default();
        while place.at <= text.len() {
            place = place.advance(&automaton.transitions, &program.classes, text, &mut self.notes);
            let class =
                text.get(place.at).map_or(program.end_class(), |byte| program.classes[usize::from(*byte)].into());
            match automaton.transitions[place.state as usize + class] {
                transition @ Transition { next: ..MARKS_FROM, .. } => place.take(transition, &mut self.notes),
                Transition { next: NO_MATCH, .. } => return Some(false),
                Transition { next: GIVES_UP, .. } => return None,
                Transition { next: SKIPS, .. } => {
                    let rest = &text[place.at + 1..];
                    let stops = automaton.stops[place.state as usize / (program.end_class() + 1)].filter(|_| is_ascii);
                    place.at += 1 + stops.map_or(0, |[a, b, c]| memchr3(a, b, c, rest).unwrap_or(rest.len()));
                }
                _ => automaton.learn(program, place.state, class),
            }
        }
        self.slots.fill(UNSET);
        let mut thread = 0;
        for &(origins, at) in self.notes[..place.notes].iter().rev() {
            let origin = automaton.origins[(origins + thread) as usize];
            thread = origin.thread;
            for slot in &automaton.slots[origin.slots.0 as usize..origin.slots.1 as usize] {
                // A group that repeats has the place of its last round.
                let slot = &mut self.slots[*slot as usize];
                *slot = if *slot == UNSET { at as usize } else { *slot };
            }
        }
        Some(true)
    }
}

/// How far a walk has got.
#[derive(Clone, Copy, Default)]
struct Place {
    state: u32,
    at: usize,
    notes: usize,
}

impl Place {
    /// Goes on to the end of the text, or to the first byte whose transition has a mark in place of a state.
    #[inline(never)]
    fn advance(
        mut self,
        transitions: &[Transition],
        classes: &[u8; 256],
        text: &[u8],
        notes: &mut [(u32, u32)],
    ) -> Self {
        for byte in &text[self.at..] {
            let transition = transitions[self.state as usize + usize::from(classes[usize::from(*byte)])];
            if transition.next >= MARKS_FROM {
                break;
            }
            self.take(transition, notes);
        }
        self
    }

    /// A note is always written, and the next overwrites it unless it counts. That saves a branch.
    #[inline(always)]
    fn take(&mut self, transition: Transition, notes: &mut [(u32, u32)]) {
        notes[self.notes] = (transition.origins, self.at as u32);
        self.notes += usize::from(transition.origins != 0);
        self.state = transition.next;
        self.at += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection::vec, prelude::*, sample::select};
    use regex::Regex;

    use super::*;
    use crate::{log::grok::expand, testing::seeded};

    const REQUEST: &str =
        r#"10.0.0.1 - ann [04/Mar/2026:09:15:30 +0000] "GET /a?b=1 HTTP/1.1" 200 512 "-" "Agent/5.0 (a \"b\"; c)""#;

    fn relaxed(pattern: &str) -> String {
        format!(r"(?s)\A(?:{})\z", expand(pattern, &BTreeMap::new()).unwrap().relaxed)
    }

    fn compile(regex: &str) -> Option<Walker> {
        Walker::new(regex, &Vec::from_iter(1..Regex::new(regex).unwrap().captures_len()))
    }

    /// Returns whether the walk came to an answer.
    fn agrees(walker: &Walker, regex: &Regex, text: &str) -> bool {
        let mut walk = walker.start();
        let Some(is_match) = walk.matches(text) else { return false };
        let numbers = 1..regex.captures_len();
        let found: Option<Vec<_>> = is_match.then(|| numbers.clone().map(|number| walk.group(number)).collect());
        let mut groups = regex.capture_locations();
        let expected =
            regex.captures_read(&mut groups, text).map(|_| numbers.map(|number| groups.get(number)).collect());
        assert_eq!(found, expected, "{regex} on {text:?}");
        true
    }

    #[test]
    fn a_boundary_beside_a_letter_that_is_not_ascii_is_left_to_the_library() {
        assert_eq!(compile(r"^ab\b").unwrap().start().matches("abé"), None);
        assert_eq!(compile("^ab[^a]$").unwrap().start().matches("abé"), Some(true));
    }

    #[test]
    fn an_automaton_stops_growing_and_still_gives_no_wrong_answer() {
        let source = "^[ab]*a([ab]{18})$";
        let walker = compile(source).unwrap();
        let regex = Regex::new(source).unwrap();
        let text = |seed: u64| {
            format!("{:064b}", seed.wrapping_mul(0x9E37_79B9_7F4A_7C15)).replace('0', "a").replace('1', "b")
        };
        assert!(agrees(&walker, &regex, &text(1)));
        assert!((2..2_000).any(|seed| !agrees(&walker, &regex, &text(seed))));
    }

    #[test]
    fn changed_log_lines_have_the_groups_that_the_library_finds() {
        let pieces = select(vec!["", "1", "25", ".", ":", "::1", "-", " ", "a", "_", "@", "\"", "\\", "]", "\n"]);
        for (pattern, line) in [
            ("%{COMBINEDAPACHELOG}", REQUEST),
            ("%{SYSLOGLINE}", "Mar  4 09:15:30 host.example sshd[12]: Accepted key for ann"),
            (
                "%{TIMESTAMP_ISO8601:a} %{DATA:b} %{URI:c}%{GREEDYDATA:d}",
                "2026-03-04T09:15:30Z x y http://a.b:80/c?d e",
            ),
        ] {
            let source = relaxed(pattern);
            let walker = compile(&source).unwrap();
            let regex = Regex::new(&source).unwrap();
            assert!(regex.is_match(line) && agrees(&walker, &regex, line), "{pattern}");
            proptest!(seeded(300), |(changes in vec((0..line.len(), 0..3usize, pieces.clone()), 1..3))| {
                let mut text = line.to_owned();
                for (start, length, piece) in changes {
                    text.replace_range(start.min(text.len())..(start + length).min(text.len()), piece);
                }
                agrees(&walker, &regex, &text);
            });
        }
    }

    fn regexes() -> impl Strategy<Value = String> {
        let atoms = select(vec![
            "a",
            "b",
            "ab",
            " ",
            "[ab]",
            "[^a]",
            ".",
            r"\w",
            "é",
            "(?i:A)",
            r"\b",
            "$",
            "",
            "[ab]+a*b*a*b* ?a?:",
        ]);
        atoms.prop_map(str::to_owned).prop_recursive(4, 16, 3, |inner| {
            let repeats = select(vec!["*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,3}?", "{2,}"]);
            prop_oneof![
                vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
                vec(inner.clone(), 2..4).prop_map(|branches| format!("(?:{})", branches.join("|"))),
                (inner.clone(), repeats).prop_map(|(body, repeat)| format!("(?:{body}){repeat}")),
                inner.prop_map(|body| format!("({body})")),
            ]
        })
    }

    proptest! {
           #![proptest_config(seeded(1000))]

           #[test]
           fn any_regex_has_the_groups_that_the_library_finds(
               anchor in select(vec!["", "^"]),
    first in regexes(),
               second in regexes(),
               texts in vec("[ab ]{0,6}|[abé]{0,12}[ :]{0,2}", 12),
           ) {
               let source = format!("{anchor}({first})({second})");
               let walker = compile(&source);
               let walker = walker.unwrap();
               let regex = Regex::new(&source).unwrap();
               prop_assert!(texts.iter().all(|text| agrees(&walker, &regex, text) || !text.is_ascii()));
           }
       }
}

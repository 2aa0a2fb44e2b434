//! Follows a [`Program`] over one text after another.
//!
//! A walk tries the ways through a regex in their order of preference, so it finds the groups that the library would.
//! It gives up after work in proportion to the text's length, and the library then decides.

use super::program::{Assertion, END, Program, Run, Step};

const WORK_PER_BYTE: usize = 8;
const WORK_MIN: usize = 1_000;
/// This also bounds the memory for the ways that are yet to be tried.
const WORK_MAX: usize = 100_000;
/// Scanning this many bytes is as much work as one step.
const BYTES_PER_STEP: usize = 4;
const STEPS_AT_ONCE: usize = 8;
const UNSET: usize = usize::MAX;

/// What to do when the way that is being tried fails.
enum Retreat {
    Resume {
        step: usize,
        at: usize,
    },
    /// The run at `step` has ended at `end`, and could end anywhere from there to `bound`.
    EndRunElsewhere {
        step: usize,
        end: usize,
        bound: usize,
    },
    Restore {
        slot: usize,
        at: usize,
    },
}

pub(super) struct Walk<'a> {
    program: &'a Program,
    slots: Vec<usize>,
    retreats: Vec<Retreat>,
    work: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, slots: vec![UNSET; program.slots], retreats: Vec::new(), work: 0 }
    }

    /// After a match, returns where a group begins and ends if it took part.
    #[inline]
    pub(super) fn group(&self, number: usize) -> Option<(usize, usize)> {
        let [start, end] = *self.slots.get(2 * number..)?.first_chunk()?;
        (end != UNSET).then_some((start, end))
    }

    /// Tells whether the text matches. Gives nothing if it is not ASCII, or takes too much work.
    pub(super) fn matches(&mut self, text: &[u8]) -> Option<bool> {
        if !text.is_ascii() {
            return None;
        }
        let steps = &self.program.steps[..];
        self.slots.fill(UNSET);
        self.retreats.clear();
        self.work = 0;
        let work_max = (WORK_MIN + WORK_PER_BYTE * text.len()).min(WORK_MAX);
        let mut step = 0;
        let mut at = 0;
        // The steps are counted in a register, and only now and then added to the work.
        while self.work < work_max {
            self.work += STEPS_AT_ONCE;
            for _ in 0..STEPS_AT_ONCE {
                let next = match &steps[step] {
                    Step::Byte(class) => class.has(byte_at(text, at)).then_some((step + 1, at + 1)),
                    Step::Run(run) => self.begin_run(run, step, text, at).map(|end| (step + 1, end)),
                    Step::Bytes(classes) => {
                        let bytes = text.get(at..at + classes.len());
                        let is_match =
                            bytes.is_some_and(|bytes| classes.iter().zip(bytes).all(|(class, byte)| class.has(*byte)));
                        is_match.then_some((step + classes.len(), at + classes.len()))
                    }
                    Step::Switch(targets, ..)
                        if let target = usize::from(targets[usize::from(byte_at(text, at))])
                            && target != step =>
                    {
                        Some((target, at))
                    }
                    Step::Either(preferred, other) | Step::Switch(_, preferred, other) => {
                        self.retreats.push(Retreat::Resume { step: *other, at });
                        Some((*preferred, at))
                    }
                    Step::Gated(gate, other) => {
                        let length = gate.before.length_in(&text[at..]);
                        self.work += length / BYTES_PER_STEP;
                        let is_possible = byte_at(text, at + length) == gate.byte;
                        if is_possible {
                            self.retreats.push(Retreat::Resume { step: *other, at });
                        }
                        Some((if is_possible { step + 1 } else { *other }, at))
                    }
                    Step::Mark(slot) => {
                        self.slots[*slot] = at;
                        Some((step + 1, at))
                    }
                    Step::Jump(target) => Some((*target, at)),
                    Step::Save(slot) => {
                        self.retreats.push(Retreat::Restore { slot: *slot, at: self.slots[*slot] });
                        self.slots[*slot] = at;
                        Some((step + 1, at))
                    }
                    Step::Look(assertion) => holds(*assertion, text, at).then_some((step + 1, at)),
                    Step::Match => return Some(true),
                };
                let Some(next) = next.or_else(|| self.retreat(text)) else { return Some(false) };
                (step, at) = next;
            }
        }
        None
    }

    /// Returns the step and the place of the best way that is left, if there is one.
    fn retreat(&mut self, text: &[u8]) -> Option<(usize, usize)> {
        loop {
            match self.retreats.pop()? {
                Retreat::Resume { step, at } => return Some((step, at)),
                Retreat::Restore { slot, at } => self.slots[slot] = at,
                Retreat::EndRunElsewhere { step, end, bound } => {
                    let from = if bound < end { end - 1 } else { end + 1 };
                    if let Some(end) = self.end_run(step, text, from, bound) {
                        return Some((step + 1, end));
                    }
                }
            }
        }
    }

    /// Returns where a run that begins at `start` would best end.
    #[inline(always)]
    fn begin_run(&mut self, run: &Run, step: usize, text: &[u8], start: usize) -> Option<usize> {
        let length = run.length_in(&text[start..]);
        self.work += length / BYTES_PER_STEP;
        match run {
            _ if length < run.min => None,
            Run { is_ambiguous: false, .. } => Some(start + length),
            Run { is_greedy: true, .. } => self.end_run(step, text, start + length, start + run.min),
            Run { is_greedy: false, .. } => self.end_run(step, text, start + run.min, start + length),
        }
    }

    /// Returns the first place on the way from `from` to `bound` at which the step after a run can begin.
    fn end_run(&mut self, step: usize, text: &[u8], from: usize, bound: usize) -> Option<usize> {
        let follows = &self.program.firsts[step + 1];
        let mut end = from;
        while !follows.has(byte_at(text, end)) {
            if end == bound {
                return None;
            }
            end = if bound < end { end - 1 } else { end + 1 };
        }
        if end != bound {
            self.retreats.push(Retreat::EndRunElsewhere { step, end, bound });
        }
        Some(end)
    }
}

#[inline]
fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(END)
}

fn holds(assertion: Assertion, text: &[u8], at: usize) -> bool {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    match assertion {
        Assertion::Start => at == 0,
        Assertion::End => at == text.len(),
        Assertion::WordBoundary => (at > 0 && is_word(text[at - 1])) != is_word(byte_at(text, at)),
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

    fn compile(regex: &str) -> Option<Program> {
        Program::compile(regex, (1..Regex::new(regex).unwrap().captures_len()).collect())
    }

    /// Returns whether the walk came to an answer.
    fn agrees(program: &Program, regex: &Regex, text: &str) -> bool {
        let mut walk = Walk::new(program);
        let Some(is_match) = walk.matches(text.as_bytes()) else { return false };
        let numbers = 1..regex.captures_len();
        let found: Option<Vec<_>> = is_match.then(|| numbers.clone().map(|number| walk.group(number)).collect());
        let mut groups = regex.capture_locations();
        let expected =
            regex.captures_read(&mut groups, text).map(|_| numbers.map(|number| groups.get(number)).collect());
        assert_eq!(found, expected, "{regex} on {text:?}");
        true
    }

    #[test]
    fn a_usual_request_takes_fewer_than_two_steps_for_each_byte() {
        let program = compile(&relaxed("%{COMBINEDAPACHELOG}")).unwrap();
        let mut walk = Walk::new(&program);
        assert_eq!(walk.matches(REQUEST.as_bytes()), Some(true));
        assert!(walk.work < 2 * REQUEST.len(), "{}", walk.work);
    }

    #[test]
    fn a_text_that_is_hard_or_not_ascii_is_left_to_the_library() {
        let program = compile("^(?:a+)+b").unwrap();
        assert_eq!(Walk::new(&program).matches("a".repeat(200).as_bytes()), None);
        assert_eq!(Walk::new(&program).matches("abé".as_bytes()), None);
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
            let program = compile(&source).unwrap();
            let regex = Regex::new(&source).unwrap();
            assert!(regex.is_match(line) && agrees(&program, &regex, line), "{pattern}");
            proptest!(seeded(300), |(changes in vec((0..line.len(), 0..3usize, pieces.clone()), 1..3))| {
                let mut text = line.to_owned();
                for (start, length, piece) in changes {
                    text.replace_range(start.min(text.len())..(start + length).min(text.len()), piece);
                }
                agrees(&program, &regex, &text);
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
            first in regexes(),
            second in regexes(),
            texts in vec("[ab ]{0,6}|[ab]{0,12}[ :]{0,2}", 12),
        ) {
            let source = format!("^({first})({second})");
            let program = compile(&source);
            prop_assume!(program.is_some());
            let program = program.unwrap();
            let regex = Regex::new(&source).unwrap();
            prop_assert!(texts.iter().filter(|text| agrees(&program, &regex, text)).count() > 0);
        }
    }
}

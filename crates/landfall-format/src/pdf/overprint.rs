//! Outlined, shadowed and imitation bold text is drawn twice in nearly the same place, and must be read once.
//!
//! A copy can stand as far from a narrow letter as the next such letter does, as in `Bill`. So whole words are compared
//! first, and single glyphs only where they are too close to be two.

use std::collections::{BTreeMap, HashMap};

use ahash::RandomState;
use xxhash_rust::xxh3::xxh3_64;

use super::{layout::SPACE, marks::Mark};

/// A word's copy stands at most this far from it, as a share of the font's size and in points.
const SHIFT_MAX: f64 = 0.25;
const SHIFT_POINTS_MAX: f64 = 4.0;

/// Texts by their hash, direction and baseline, and then by tenths of a point across, each with the index of its first
/// mark.
#[derive(Default)]
struct Drawn(HashMap<(u64, i32, i32), BTreeMap<i32, usize>, RandomState>);

impl Drawn {
    /// Finds the same text within these numbers of points of `first`. If there is none, the text is recorded as being
    /// at `index`.
    fn find_or_add(&mut self, text: &str, first: &Mark, [across, down]: [f64; 2], index: usize) -> Option<usize> {
        let hash = xxh3_64(text.as_bytes());
        let x = (10.0 * first.bounds.x0) as i32;
        let y = first.bounds.y1.round() as i32;
        let across = (10.0 * across) as i32;
        let down = down.ceil() as i32;
        let line = |y| (hash, first.degrees, y);
        let near = |y| self.0.get(&line(y))?.range(x.saturating_sub(across)..=x.saturating_add(across)).next();
        let found = (y.saturating_sub(down)..=y.saturating_add(down)).find_map(near).map(|(_, index)| *index);
        // An accent has no width, and several may stand on one letter.
        let found = if across > 0 { found } else { None };
        if found.is_none() {
            self.0.entry(line(y)).or_default().insert(x, index);
        }
        found
    }
}

/// Keeps the first of each set of copies, and marks it.
pub(super) fn remove(marks: Vec<Mark>) -> Vec<Mark> {
    without_copied_glyphs(without_copied_words(marks))
}

/// No two of this letter are set closer, even where a font misstates its widths.
fn least_step(mark: &Mark) -> f64 {
    let narrowest = if mark.is_digit() { SHIFT_MAX } else { 0.16 };
    (0.7 * mark.bounds.width()).min(narrowest * mark.size)
}

fn without_copied_words(marks: Vec<Mark>) -> Vec<Mark> {
    let are_in_one_word = |last: &Mark, next: &Mark| {
        !last.is_space()
            && !next.is_space()
            && last.is_level_with(next, SHIFT_MAX)
            && (last.bounds.x0 + least_step(last)..last.bounds.x1 + SPACE * last.size).contains(&next.bounds.x0)
    };
    let lengths: Vec<usize> = marks.chunk_by(are_in_one_word).map(<[Mark]>::len).collect();
    let mut drawn = Drawn::default();
    let mut kept: Vec<Mark> = Vec::with_capacity(marks.len());
    let mut marks = marks.into_iter();
    for length in lengths {
        let start = kept.len();
        kept.extend(marks.by_ref().take(length));
        let first = &kept[start];
        if first.is_space() {
            continue;
        }
        let text: String = kept[start..].iter().map(|mark| mark.text.as_str()).collect();
        let shift = (SHIFT_MAX * first.size).min(SHIFT_POINTS_MAX);
        let width = kept[kept.len() - 1].bounds.x1 - first.bounds.x0;
        if let Some(original) = drawn.find_or_add(&text, first, [shift.min(0.9 * width).max(0.0), shift], start) {
            kept.truncate(start);
            kept[original..].iter_mut().take(length).for_each(|mark| mark.is_overprinted = true);
        }
    }
    kept
}

fn without_copied_glyphs(marks: Vec<Mark>) -> Vec<Mark> {
    let mut drawn = Drawn::default();
    let mut kept: Vec<Mark> = Vec::with_capacity(marks.len());
    for mark in marks {
        // Some writers strike each letter twice before they go on to the next.
        let is_struck_again = |last: &Mark| {
            last.text == mark.text
                && last.is_level_with(&mark, SHIFT_MAX)
                && (mark.bounds.x0 - last.bounds.x0).abs() < least_step(last)
        };
        let original = match kept.last() {
            _ if mark.is_space() => None,
            Some(last) if is_struck_again(last) => Some(kept.len() - 1),
            _ => drawn.find_or_add(&mark.text, &mark, [0.3 * mark.bounds.width(), 1.0], kept.len()),
        };
        match original {
            Some(original) => kept[original].is_overprinted = true,
            None => kept.push(mark),
        }
    }
    kept
}

//! Reads the minus signs that are drawn as strokes, and not written as glyphs.
//!
//! Distances are shares of the font's size unless their names say points.

use std::{collections::BTreeMap, ops::RangeInclusive};

use hayro_interpret::kurbo::Rect;

use super::marks::{Ink, Mark, Places, turn_back};

/// A minus sign can have these lengths, from a hyphen to a long dash.
const LENGTH: RangeInclusive<f64> = 0.18..=1.1;
const LENGTH_POINTS: RangeInclusive<f64> = 1.0..=30.0;
const THICKNESS_MAX: f64 = 0.22;
/// A minus sign stands this far above the baseline. An underline is lower, and an overline higher.
const HEIGHT: RangeInclusive<f64> = 0.12..=0.55;
const GAP_BEFORE_FIGURE_MAX: f64 = 0.6;
const GAP_AFTER_FIGURE_MAX: f64 = 0.35;
/// A stroke that reaches further into a glyph strikes it out.
const OVERLAP_MAX: f64 = 0.15;
const TOUCH_POINTS: f64 = 0.3;
/// A stroke that is drawn twice is no further from itself.
const OVERPRINT_POINTS: f64 = 2.0;

/// Something thin that runs along an edge of the page.
pub(super) struct Stroke {
    pub(super) bounds: Rect,
    pub(super) is_white: bool,
    /// This many covers were painted before the stroke.
    pub(super) layer: usize,
}

/// Gives each figure the sign that stands beside it.
pub(super) fn add(marks: Vec<Mark>, strokes: &[Stroke], is_covered: impl Fn(&Stroke) -> bool) -> Vec<Mark> {
    let is_short = |stroke: &&Stroke| {
        let size = stroke.bounds.size();
        LENGTH_POINTS.contains(&size.max_side()) && size.max_side() >= 2.0 * size.min_side()
    };
    if !strokes.iter().any(|stroke| is_short(&stroke)) {
        return marks;
    }
    let places = Places::of(&marks);
    let mut signs = BTreeMap::new();
    for stroke in strokes.iter().filter(is_short) {
        if let Some((index, sign)) = sign_of(stroke, &marks, &places)
            && places.spend(strokes.len())
            && !strokes.iter().any(|other| is_joined(stroke.bounds, other.bounds))
            && !is_covered(stroke)
        {
            signs.entry(index).or_insert(sign);
        }
    }
    let mut signed = Vec::with_capacity(marks.len() + signs.len());
    for (index, mark) in marks.into_iter().enumerate() {
        signed.extend(signs.remove(&index));
        signed.push(mark);
    }
    signed.extend(signs.into_values());
    signed
}

/// Returns the sign that a stroke would be, and the index of the mark before which it goes.
fn sign_of(stroke: &Stroke, marks: &[Mark], places: &Places) -> Option<(usize, Mark)> {
    let reach = (6.0 * stroke.bounds.size().max_side()).min(*LENGTH_POINTS.end());
    let mut before: Option<(usize, Rect)> = None;
    let mut after: Option<(usize, Rect)> = None;
    for index in places.within(stroke.bounds.inflate(reach, reach)) {
        let mark = &marks[index];
        let Some(dash) = as_dash_beside(stroke, mark) else { continue };
        let gap_before = (dash.x0 - mark.bounds.x1) / mark.size;
        let gap_after = (mark.bounds.x0 - dash.x1) / mark.size;
        if gap_before.max(gap_after) < -OVERLAP_MAX {
            return None;
        } else if gap_after > gap_before {
            if gap_after <= GAP_BEFORE_FIGURE_MAX && after.is_none_or(|it| mark.bounds.x0 < marks[it.0].bounds.x0) {
                after = Some((index, dash));
            }
        } else if gap_before <= GAP_AFTER_FIGURE_MAX && before.is_none_or(|it| mark.bounds.x1 > marks[it.0].bounds.x1) {
            before = Some((index, dash));
        }
    }
    let sign = |like: &Mark, x0: f64, x1: f64| Mark {
        text: "-".into(),
        bounds: Rect { x0, x1, ..like.bounds },
        stem: None,
        ..like.clone()
    };
    // A sign is stretched to its figure so that they make one word, unless it stands between two.
    match (before.filter(|(index, _)| marks[*index].is_digit()), after) {
        (before, Some((index, dash))) if begins_figure(&marks[index..]) => {
            let end = if before.is_some() { dash.x1 } else { marks[index].bounds.x0 };
            Some((index, sign(&marks[index], dash.x0, end)))
        }
        (Some((index, dash)), _) => Some((index + 1, sign(&marks[index], marks[index].bounds.x1, dash.x1))),
        _ => None,
    }
}

/// Returns the stroke in the frame of a mark, if it has the colour, size and height that a dash in that mark's line
/// would.
fn as_dash_beside(stroke: &Stroke, mark: &Mark) -> Option<Rect> {
    let dash = turn_back(mark.degrees).transform_rect_bbox(stroke.bounds);
    let is_dash = mark.ink == if stroke.is_white { Ink::White } else { Ink::Coloured }
        && dash.width() > dash.height()
        && LENGTH.contains(&(dash.width() / mark.size))
        && dash.height() / mark.size <= THICKNESS_MAX
        && HEIGHT.contains(&((mark.baseline - dash.center().y) / mark.size));
    is_dash.then_some(dash)
}

fn begins_figure(marks: &[Mark]) -> bool {
    let is_lead = |mark: &Mark| mark.is_space() || mark.text.starts_with(['$', '€', '£', '¥', '₹', '.', ',']);
    marks.iter().take(4).find(|mark| !is_lead(mark)).is_some_and(Mark::is_digit)
}

/// Tells whether the two are parts of one thing: a tick and its axis, a plus sign, or a dashed line.
fn is_joined(stroke: Rect, other: Rect) -> bool {
    let is_alike = (stroke.size() - other.size()).to_vec2().length() < 1.5;
    if is_alike && stroke.center().distance(other.center()) <= OVERPRINT_POINTS {
        return false;
    }
    let along = if is_alike { stroke.size().max_side() } else { TOUCH_POINTS };
    let (across, down) = if stroke.width() > stroke.height() { (along, TOUCH_POINTS) } else { (TOUCH_POINTS, along) };
    stroke.inflate(across, down).overlaps(other)
}

//! Holds the glyphs of a page with their positions, and finds those near a point.

use std::cell::Cell;

use hayro_interpret::kurbo::{Affine, Point, Rect};

/// Text within this many degrees of an edge of the page runs along it.
const SKEW_DEGREES: f64 = 10.0;
/// One page may take this many comparisons of shapes with glyphs. Only a map or a drawing comes near it.
const STEPS_MAX: usize = 20_000_000;

/// What a glyph is painted in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    White,
    Coloured,
    /// OCR software lays such text over its picture.
    Invisible,
    /// The glyph lies outside the area to which painting was limited.
    Clipped,
}

/// One glyph, in the frame in which it is upright.
#[derive(Clone)]
pub(super) struct Mark {
    pub(super) text: String,
    /// The glyph's frame is turned this far from the page.
    pub(super) degrees: i32,
    pub(super) bounds: Rect,
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// The glyph's upright strokes are this thick at size 1.
    pub(super) stem: Option<f64>,
    pub(super) ink: Ink,
    /// The glyph was drawn again in nearly the same place.
    pub(super) is_overprinted: bool,
}

pub(super) fn turn_back(degrees: i32) -> Affine {
    Affine::rotate(-f64::from(degrees).to_radians())
}

impl Mark {
    /// `place` maps a glyph of size 1 to the page, and `advance` is its width at that size.
    pub(super) fn new(text: &str, place: Affine, advance: f64, stem: Option<f64>, ink: Ink) -> Option<Self> {
        let [across, down, ..] = place.as_coeffs();
        let angle = down.atan2(across).to_degrees();
        let square = (angle / 90.0).round() * 90.0;
        let degrees =
            (if (angle - square).abs() < SKEW_DEGREES { square } else { angle.round() } as i32).rem_euclid(360);
        let place = turn_back(degrees) * place;
        let start = place * Point::ZERO;
        let end = place * Point::new(advance, 0.0);
        let size = place.as_coeffs()[3].abs().max(1.0);
        let bounds = Rect::new(start.x, start.y - 0.8 * size, end.x, start.y + 0.2 * size).abs();
        (bounds.is_finite() && !text.is_empty()).then(|| Self {
            text: text.to_owned(),
            degrees,
            bounds,
            baseline: start.y,
            size,
            stem,
            ink,
            is_overprinted: false,
        })
    }

    pub(super) fn is_space(&self) -> bool {
        self.text.chars().all(|letter| letter.is_whitespace() || letter.is_control())
    }

    pub(super) fn is_digit(&self) -> bool {
        self.text.starts_with(|letter: char| letter.is_ascii_digit())
    }

    /// Tells whether another stands on its line, give or take this share of its size.
    pub(super) fn is_level_with(&self, other: &Self, tolerance: f64) -> bool {
        self.degrees == other.degrees && (self.baseline - other.baseline).abs() < tolerance * self.size
    }

    /// Returns the middle of the glyph, on the page. No letter can be read without that.
    pub(super) fn core(&self) -> Rect {
        let margin = 0.25 * self.bounds.width();
        let top = self.baseline - 0.55 * self.size;
        let bottom = self.baseline - 0.1 * self.size;
        turn_back(-self.degrees).transform_rect_bbox(Rect::new(
            self.bounds.x0 + margin,
            top,
            self.bounds.x1 - margin,
            bottom,
        ))
    }
}

/// Where on the page each mark that is no space has its middle.
pub(super) struct Places {
    /// The middles of the marks run from the top down, each with the index of its mark.
    middles: Vec<(Point, usize)>,
    steps_left: Cell<usize>,
}

impl Places {
    pub(super) fn of(marks: &[Mark]) -> Self {
        let letters = marks.iter().enumerate().filter(|(_, mark)| !mark.is_space());
        let mut middles: Vec<_> = letters.map(|(index, mark)| (mark.core().center(), index)).collect();
        middles.sort_by(|a, b| a.0.y.total_cmp(&b.0.y));
        Self { middles, steps_left: Cell::new(STEPS_MAX) }
    }

    /// Returns whether the page may still take that many comparisons.
    pub(super) fn spend(&self, steps: usize) -> bool {
        let left = self.steps_left.get().checked_sub(steps);
        self.steps_left.set(left.unwrap_or(0));
        left.is_some()
    }

    /// Returns the indexes of the marks in an area. There are none once the page has taken too long.
    pub(super) fn within(&self, area: Rect) -> impl Iterator<Item = usize> + Clone {
        let below = &self.middles[self.middles.partition_point(|(middle, _)| middle.y < area.y0)..];
        let count = below.partition_point(|(middle, _)| middle.y <= area.y1);
        let level = if self.spend(count) { &below[..count] } else { &[] };
        level.iter().filter(move |(middle, _)| (area.x0..=area.x1).contains(&middle.x)).map(|(_, index)| *index)
    }
}

//! Follows what is painted over what, to keep only the text that a reader sees.
//!
//! A correction is often made by painting over the old value, which stays in the file. Text is left out only where it
//! is certain to be hidden: paint that may let it show through hides nothing.

use std::ops::Range;

use hayro_interpret::{
    FillRule,
    kurbo::{BezPath, Line, ParamCurve, PathSeg, Point, Rect, Shape},
};

use super::{
    layout::{GUTTER, THICKNESS_MAX, is_box, keep, shapes},
    marks::{Ink, Mark, Places, turn_back},
    overprint,
    signs::{self, Stroke},
};

/// A patch over a value is no taller than this many lines of its text.
const PATCH_LINES_MAX: f64 = 3.0;
/// A shape with more parts than this is a drawing, and is not searched for text beneath it.
const OUTLINE_ELEMENTS_MAX: usize = 64;
/// A shape with more parts than this may have a small window in it.
const BOX_ELEMENTS_MAX: usize = 6;

/// What a shape is painted with.
#[derive(Clone, Copy)]
pub(super) struct PaintStyle {
    /// The colour is red, green, blue and opacity. A pattern or a picture has none.
    pub(super) colour: Option<[u8; 4]>,
    /// A mask or a blend mode lets what is beneath it show.
    pub(super) is_blended: bool,
}

impl PaintStyle {
    pub(super) fn is_white(self) -> bool {
        !self.is_blended && self.colour.is_some_and(|[red, green, blue, _]| red.min(green).min(blue) >= 250)
    }

    pub(super) fn is_clear(self) -> bool {
        matches!(self.colour, Some([.., 0]))
    }

    fn is_opaque(self) -> bool {
        !self.is_blended && matches!(self.colour, Some([.., 255]))
    }

    fn is_grey(self) -> bool {
        self.colour.is_some_and(|[red, green, blue, _]| red == green && green == blue)
    }
}

/// Paint that nothing shows through.
struct Cover {
    bounds: Rect,
    /// A cover has an outline unless it fills its bounds.
    outline: Option<(BezPath, FillRule)>,
    is_picture: bool,
}

impl Cover {
    fn hides(&self, area: Rect) -> bool {
        let corners = [(area.x0, area.y0), (area.x1, area.y0), (area.x0, area.y1), (area.x1, area.y1)];
        self.bounds.contains_rect(area)
            && self.outline.as_ref().is_none_or(|(outline, rule)| {
                corners.map(Point::from).into_iter().chain([area.center()]).all(|point| match rule {
                    FillRule::NonZero => outline.winding(point) != 0,
                    FillRule::EvenOdd => outline.winding(point) % 2 != 0,
                })
            })
    }
}

/// The area to which painting is limited.
#[derive(Clone, Copy)]
struct Clip {
    bounds: Rect,
    fills_bounds: bool,
}

#[derive(Default)]
pub(super) struct Canvas {
    marks: Vec<Mark>,
    /// This gives, for each mark, the number of covers that were painted before it.
    layers: Vec<usize>,
    covers: Vec<Cover>,
    /// These are the bounds of all that white text could show against.
    grounds: Vec<Rect>,
    strokes: Vec<Stroke>,
    clips: Vec<Clip>,
    /// This tells for each open group whether it or one around it is see-through.
    groups: Vec<bool>,
    is_in_annotations: bool,
}

/// The text of a page as a reader sees it, in the order of drawing.
pub(super) struct Seen {
    pub(super) marks: Vec<Mark>,
    pub(super) has_hidden_text: bool,
}

impl Canvas {
    pub(super) fn begin_annotations(&mut self) {
        self.is_in_annotations = true;
    }

    pub(super) fn push_clip(&mut self, path: &BezPath) {
        let own = Clip { bounds: path.bounding_box(), fills_bounds: is_one_box(path) };
        self.clips.push(self.clips.last().map_or(own, |outer| Clip {
            bounds: outer.bounds.intersect(own.bounds),
            fills_bounds: outer.fills_bounds && own.fills_bounds,
        }));
    }

    pub(super) fn pop_clip(&mut self) {
        self.clips.pop();
    }

    pub(super) fn push_group(&mut self, is_see_through: bool) {
        self.groups.push(is_see_through || self.is_see_through());
    }

    pub(super) fn pop_group(&mut self) {
        self.groups.pop();
    }

    fn is_see_through(&self) -> bool {
        self.groups.last() == Some(&true)
    }

    /// Adds glyphs that were drawn in one go. A value that is only too long for its cell or its field stays whole.
    pub(super) fn write(&mut self, mut run: Vec<Mark>) {
        if let Some(Clip { bounds, .. }) = self.clips.last()
            && !self.is_in_annotations
            && !run.iter().any(|mark| bounds.area() > 0.0 && bounds.overlaps(mark.core()))
        {
            run.iter_mut().for_each(|mark| mark.ink = Ink::Clipped);
        }
        self.marks.extend(run);
        self.layers.resize(self.marks.len(), self.covers.len());
    }

    pub(super) fn fill(&mut self, path: &BezPath, rule: FillRule, paint_style: PaintStyle) {
        let bounds = path.bounding_box();
        self.add_ground(bounds, paint_style);
        shapes(path).for_each(|shape| self.add_stroke(shape.control_box(), paint_style));
        if self.is_hiding(paint_style) && path.elements().len() <= OUTLINE_ELEMENTS_MAX {
            let is_plain_box = path.elements().len() <= BOX_ELEMENTS_MAX && is_one_box(path);
            let outline = (!is_plain_box).then(|| (shapes(path).flatten().collect(), rule));
            self.add_cover(Cover { bounds, outline, is_picture: false });
        }
    }

    /// `width` is that of the line on the page.
    pub(super) fn stroke(&mut self, path: &BezPath, width: f64, is_dashed: bool, paint_style: PaintStyle) {
        let bounds = path.bounding_box().inflate(width / 2.0, width / 2.0);
        if width > THICKNESS_MAX {
            self.add_ground(bounds, paint_style);
        }
        // The outline of a thin box is one stroke, and not four.
        if bounds.size().min_side() <= THICKNESS_MAX && !is_dashed && is_one_box(path) {
            return self.add_stroke(bounds, paint_style);
        }
        for segment in path.segments().filter(|segment| matches!(segment, PathSeg::Line(_)) && !is_dashed) {
            let Some(bounds) = painted_by(Line::new(segment.start(), segment.end()), width) else { continue };
            self.add_stroke(bounds, paint_style);
            if self.is_hiding(paint_style) {
                self.add_cover(Cover { bounds, outline: None, is_picture: false });
            }
        }
    }

    /// Adds a picture. `is_solid` says that it has no mask, and fills its bounds.
    pub(super) fn picture(&mut self, bounds: Rect, is_solid: bool) {
        let paint_style = PaintStyle { colour: None, is_blended: !is_solid };
        self.add_ground(bounds, paint_style);
        // TeX draws its rules as pictures of one dot.
        self.add_stroke(bounds, paint_style);
        if is_solid && !self.is_see_through() {
            self.add_cover(Cover { bounds, outline: None, is_picture: true });
        }
    }

    /// Viewers let text show through a highlight by its kind of annotation, though its drawing may not say so.
    fn is_hiding(&self, paint_style: PaintStyle) -> bool {
        paint_style.is_opaque() && !self.is_see_through() && (paint_style.is_grey() || !self.is_in_annotations)
    }

    fn add_cover(&mut self, mut cover: Cover) {
        if let Some(clip) = self.clips.last() {
            cover.bounds = if clip.fills_bounds { cover.bounds.intersect(clip.bounds) } else { Rect::ZERO };
        }
        if cover.bounds.size().min_side() > THICKNESS_MAX {
            keep(&mut self.covers, cover);
        }
    }

    fn add_ground(&mut self, bounds: Rect, paint_style: PaintStyle) {
        if !paint_style.is_white() && !keep(&mut self.grounds, bounds) {
            self.grounds[0] = self.grounds[0].union(bounds);
        }
    }

    fn add_stroke(&mut self, bounds: Rect, paint_style: PaintStyle) {
        let is_shown = !paint_style.is_clear() && self.clips.last().is_none_or(|clip| clip.bounds.overlaps(bounds));
        if is_shown && bounds.size().min_side() <= THICKNESS_MAX {
            keep(&mut self.strokes, Stroke { bounds, is_white: paint_style.is_white(), layer: self.covers.len() });
        }
    }

    /// `is_scan` says that pictures cover the page, in which case they show what its text says.
    ///
    /// `keeps_unshown` keeps white and clipped text, unless it would run into text that shows.
    pub(super) fn finish(mut self, is_scan: bool, keeps_unshown: bool) -> Seen {
        let places = Places::of(&self.marks);
        let mut is_hidden = self.covered(&places, is_scan);
        let is_unshown: Vec<bool> = self.marks.iter().map(|mark| self.is_unshown(mark, &places)).collect();
        for phrase in self.phrases(&is_unshown) {
            let is_shown = |index: usize| !is_hidden[index] && !is_unshown[index];
            let runs_into_shown = |mark: &Mark| {
                let around = mark.bounds.inflate(GUTTER * mark.size, 0.0);
                places.within(turn_back(-mark.degrees).transform_rect_bbox(around)).any(is_shown)
            };
            if !keeps_unshown || self.marks[phrase.clone()].iter().any(runs_into_shown) {
                is_hidden[phrase].fill(true);
            }
        }
        let has_hidden_text = self.marks.iter().zip(&is_hidden).any(|(mark, is_hidden)| *is_hidden && !mark.is_space());
        let mut is_hidden = is_hidden.into_iter();
        self.marks.retain(|_| is_hidden.next() == Some(false));

        let is_covered = |stroke: &Stroke| {
            let later = &self.covers[stroke.layer..];
            places.spend(later.len()) && later.iter().any(|cover| cover.hides(stroke.bounds))
        };
        let marks = signs::add(overprint::remove(self.marks), &self.strokes, is_covered);
        Seen { marks, has_hidden_text }
    }

    fn is_unshown(&self, mark: &Mark, places: &Places) -> bool {
        match mark.ink {
            Ink::White if places.spend(self.grounds.len()) => {
                let core = mark.core();
                !self.grounds.iter().any(|ground| ground.overlaps(core))
            }
            ink => ink == Ink::Clipped,
        }
    }

    /// Returns the runs of chosen marks that follow one another closely on a line.
    fn phrases(&self, is_chosen: &[bool]) -> Vec<Range<usize>> {
        let mut phrases: Vec<Range<usize>> = Vec::new();
        for (index, mark) in self.marks.iter().enumerate().filter(|(index, _)| is_chosen[*index]) {
            let follows = |last: &Mark| {
                last.is_level_with(mark, 0.5) && (mark.bounds.x0 - last.bounds.x1).abs() < GUTTER * mark.size
            };
            match phrases.last_mut().filter(|phrase| phrase.end == index && follows(&self.marks[index - 1])) {
                Some(phrase) => phrase.end += 1,
                None => phrases.push(index..index + 1),
            }
        }
        phrases
    }

    /// Tells for each mark whether it lies under later paint.
    fn covered(&self, places: &Places, is_scan: bool) -> Vec<bool> {
        let mut is_covered = vec![false; self.marks.len()];
        for (layer, cover) in self.covers.iter().enumerate() {
            let within = places.within(cover.bounds);
            // A picture that nothing is written on may be one of the very text beneath it.
            if cover.is_picture && !within.clone().any(|index| self.layers[index] > layer) {
                continue;
            }
            for index in within.filter(|index| self.layers[*index] <= layer) {
                let mark = &self.marks[index];
                let is_patch = cover.bounds.size().min_side() <= PATCH_LINES_MAX * mark.size;
                let may_be_pictured = is_scan || cover.is_picture || mark.ink == Ink::Invisible;
                let steps = cover.outline.as_ref().map_or(0, |(outline, _)| outline.elements().len());
                is_covered[index] |= (is_patch || !may_be_pictured) && places.spend(steps) && cover.hides(mark.core());
            }
        }
        is_covered
    }
}

fn is_one_box(path: &BezPath) -> bool {
    let mut shapes = shapes(path);
    shapes.next().is_some_and(|shape| is_box(&shape)) && shapes.next().is_none()
}

/// Returns the box that a line of this width paints, if it runs along an edge of the page.
fn painted_by(line: Line, width: f64) -> Option<Rect> {
    let bounds = Rect::from_points(line.p0, line.p1);
    let (across, down) = if bounds.width() > bounds.height() { (0.0, width / 2.0) } else { (width / 2.0, 0.0) };
    (bounds.size().min_side() < 0.5).then(|| bounds.inflate(across, down))
}

//! Turns what a page draws into the level and upright lines that a reader sees.

use hayro_interpret::kurbo::{Affine, BezPath, Line, ParamCurve, PathEl, PathSeg, Point, Rect, Shape};

/// Lines this many points apart meet.
pub(super) const SNAP: f64 = 2.5;
/// A filled shape no thicker than this is a line.
pub(in crate::pdf) const THICKNESS_MAX: f64 = 3.5;
/// A page with more rules than this in one direction, or more shaded boxes, is a map or a drawing.
const RULES_MAX: usize = 5000;
/// At most this many pieces of each kind are kept of a page.
const PIECES_MAX: usize = 200_000;
const WHITE: Colour = Some([255; 4]);

/// A colour, or `None` for a pattern.
type Colour = Option<[u8; 4]>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub(super) at: f64,
    pub(super) from: f64,
    pub(super) to: f64,
}

impl Rule {
    pub(super) fn reaches(&self, place: f64) -> bool {
        (self.from - SNAP..=self.to + SNAP).contains(&place)
    }

    pub(super) fn passes(&self, place: f64) -> bool {
        (self.from..=self.to).contains(&place)
    }
}

/// The rules of a page, sorted by position in each direction.
#[derive(Default)]
pub(in crate::pdf) struct Rules {
    pub(super) across: Vec<Rule>,
    pub(super) down: Vec<Rule>,
    /// These are the bounds of each curve and slanting line, of which charts are made.
    pub(super) curves: Vec<Rect>,
}

/// Returns the rules whose place is from `start` to `end`.
pub(super) fn between(rules: &[Rule], start: f64, end: f64) -> &[Rule] {
    let rules = &rules[rules.partition_point(|rule| rule.at < start)..];
    &rules[..rules.partition_point(|rule| rule.at <= end)]
}

#[derive(Default)]
pub(in crate::pdf) struct Drawing {
    lines: Vec<Line>,
    /// The boxes are in the order of painting.
    boxes: Vec<(Rect, Colour)>,
    curves: Vec<Rect>,
}

/// Adds a piece, and returns whether there was room for it.
pub(in crate::pdf) fn keep<T>(pieces: &mut Vec<T>, piece: T) -> bool {
    let has_room = pieces.len() < PIECES_MAX;
    if has_room {
        pieces.push(piece);
    }
    has_room
}

/// Returns the parts of a path that enclose something, each closed as filling closes it.
pub(in crate::pdf) fn shapes(path: &BezPath) -> impl Iterator<Item = BezPath> {
    let parts = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
    parts.filter(|part| part.len() > 2 && matches!(part[0], PathEl::MoveTo(_))).map(|part| {
        let mut shape = BezPath::from_vec(part.to_vec());
        shape.close_path();
        shape
    })
}

/// Tells whether a closed shape fills its bounds, but for rounded corners.
pub(in crate::pdf) fn is_box(shape: &BezPath) -> bool {
    shape.area().abs() > 0.95 * shape.control_box().area()
}

impl Drawing {
    pub(in crate::pdf) fn stroke(&mut self, path: &BezPath) {
        path.segments().for_each(|segment| self.trace(segment));
    }

    fn trace(&mut self, segment: PathSeg) {
        let bounds = Rect::from_points(segment.start(), segment.end());
        match segment {
            PathSeg::Line(line) if bounds.width().min(bounds.height()) < 1.0 => keep(&mut self.lines, line),
            _ => keep(&mut self.curves, bounds),
        };
    }

    pub(in crate::pdf) fn fill(&mut self, path: &BezPath, colour: Colour) {
        for shape in shapes(path) {
            let bounds = shape.control_box();
            let middle = shape.control_box().center();
            if bounds.height() <= THICKNESS_MAX.min(bounds.width()) {
                keep(&mut self.lines, Line::new((bounds.x0, middle.y), (bounds.x1, middle.y)));
            } else if bounds.width() <= THICKNESS_MAX {
                keep(&mut self.lines, Line::new((middle.x, bounds.y0), (middle.x, bounds.y1)));
            } else if is_box(&shape) {
                keep(&mut self.boxes, (bounds, colour));
            } else {
                self.stroke(&shape);
            }
        }
    }

    pub(in crate::pdf) fn has_curves(&self) -> bool {
        !self.curves.is_empty()
    }

    pub(in crate::pdf) fn into_rules(mut self, turn: Affine) -> Rules {
        if self.boxes.len() <= RULES_MAX {
            self.lines.extend(visible_edges(&self.boxes));
        }
        let lines = || self.lines.iter().map(|line| turn * *line).filter(|line| line.is_finite());
        let across = merge(lines().map(|line| (line.p0.y, line.p1.y, line.p0.x, line.p1.x)));
        let down = merge(lines().map(|line| (line.p0.x, line.p1.x, line.p0.y, line.p1.y)));
        let curves = self.curves.iter().map(|curve| turn.transform_rect_bbox(*curve)).collect();
        if across.len().max(down.len()) > RULES_MAX { Rules::default() } else { Rules { across, down, curves } }
    }
}

/// Word processors shade each line of a cell anew, so an edge counts only where the colour changes.
fn visible_edges(boxes: &[(Rect, Colour)]) -> Vec<Line> {
    const STEP: f64 = 0.4;
    let mut edges = Vec::new();
    for &(bounds, _) in boxes {
        let around = bounds.inflate(STEP, STEP);
        let near: Vec<_> = boxes.iter().filter(|(other, _)| other.overlaps(around)).collect();
        let colour_at = |point: Point| near.iter().rfind(|(other, _)| other.contains(point)).map_or(WHITE, |it| it.1);
        let corners = [(bounds.x0, bounds.y0), (bounds.x1, bounds.y0), (bounds.x1, bounds.y1), (bounds.x0, bounds.y1)];
        for edge in (0..4).map(|side| Line::new(corners[side], corners[(side + 1) % 4])) {
            let outwards = (edge.midpoint() - bounds.center()).normalize() * STEP;
            if colour_at(edge.midpoint() + outwards) != colour_at(edge.midpoint() - outwards) {
                edges.push(edge);
            }
        }
    }
    edges
}

/// Joins the pieces in which the rules of one direction are drawn.
fn merge(edges: impl Iterator<Item = (f64, f64, f64, f64)>) -> Vec<Rule> {
    let straight = edges.filter(|(at, end_at, from, to)| (at - end_at).abs() < (from - to).abs().min(1.0));
    let mut pieces: Vec<_> = straight.map(|(at, _, a, b)| Rule { at, from: a.min(b), to: a.max(b) }).collect();
    pieces.sort_by(|a, b| a.at.total_cmp(&b.at));
    let mut rules = Vec::<Rule>::new();
    let mut rest = pieces.as_mut_slice();
    while let Some(&Rule { at: start, .. }) = rest.first() {
        let (level, later) = rest.split_at_mut(rest.partition_point(|piece| piece.at - start < 0.7 * SNAP));
        let at = level[level.len() / 2].at;
        let first = rules.len();
        level.sort_by(|a, b| a.from.total_cmp(&b.from));
        for piece in level {
            match rules[first..].last_mut() {
                Some(last) if piece.from <= last.to + SNAP => last.to = last.to.max(piece.to),
                _ => rules.push(Rule { at, ..*piece }),
            }
        }
        rest = later;
    }
    rules.retain(|rule| rule.to - rule.from > 2.0 * SNAP);
    rules
}

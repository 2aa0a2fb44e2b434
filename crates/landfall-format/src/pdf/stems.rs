//! Measures how heavy a glyph is from its outline, since fonts do not reliably say that they are bold.

use std::collections::HashMap;

use hayro_interpret::{
    font::{GlyphIdentifier, OutlineGlyph},
    kurbo::{BezPath, Line},
};

use super::page::GLYPH_UNITS;

/// Stems are measured at these two heights within a small letter. A crossbar seldom lies at both.
const HEIGHTS: [f64; 2] = [170.0, 340.0];
/// Anything wider is not an upright stroke.
const STEM_MAX: f64 = 230.0;

#[derive(Default)]
pub(super) struct Stems(HashMap<GlyphIdentifier, Option<f64>>);

impl Stems {
    /// Returns the thickness of the glyph's main stroke, as a share of the font's size.
    pub(super) fn measure(&mut self, glyph: &OutlineGlyph) -> Option<f64> {
        *self.0.entry(glyph.identifier()).or_insert_with(|| {
            let outline = glyph.outline();
            let stem = HEIGHTS.into_iter().filter_map(|height| widest_ink(&outline, height)).reduce(f64::min);
            stem.filter(|&stem| stem < STEM_MAX).map(|stem| stem / GLYPH_UNITS)
        })
    }
}

fn widest_ink(outline: &BezPath, height: f64) -> Option<f64> {
    // The fraction keeps the line off the outline's corners, which would each count twice.
    let across = Line::new((-GLYPH_UNITS, height + 0.37), (2.0 * GLYPH_UNITS, height + 0.37));
    let crossings = outline.segments().flat_map(|segment| segment.intersect_line(across));
    let mut places: Vec<f64> = crossings.map(|crossing| crossing.line_t * 3.0 * GLYPH_UNITS).collect();
    places.sort_by(f64::total_cmp);
    places.chunks_exact(2).map(|ink| ink[1] - ink[0]).reduce(f64::max)
}

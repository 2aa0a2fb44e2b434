//! Joins glyphs into snippets: words, or runs of words that were written in one go. Many documents draw no spaces, so
//! gaps count too.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Affine, Rect};

use super::{
    layout::{SPACE, Snippet, lines},
    marks::{Mark, turn_back},
};

/// Stems this thick, as a share of the font's size, are bold in any typeface.
const BOLD_STEM: f64 = 0.118;

/// A snippet in the frame in which it is upright.
struct Drawn {
    snippet: Snippet,
    baseline: f64,
    /// This is the baseline of the last glyph, which may be raised.
    last_baseline: f64,
    degrees: i32,
    /// The space after the snippet ends here.
    space_end: f64,
    stem_sum: f64,
    stem_count: u32,
}

#[derive(Default)]
pub(super) struct Snippets {
    drawn: Vec<Drawn>,
}

/// A page's text, with the page turned so that most of it is upright.
pub(super) struct Upright {
    pub(super) snippets: Vec<Snippet>,
    /// These lines run across the others, as a watermark does.
    pub(super) slanted: Vec<String>,
    pub(super) turn: Affine,
}

impl Snippets {
    pub(super) fn push(&mut self, mark: &Mark) {
        let Mark { degrees, bounds, baseline, size, .. } = *mark;
        let is_level = |last: &&mut Drawn| {
            last.degrees == degrees && (last.baseline - baseline).abs() < 0.5 * size.max(last.snippet.size)
        };
        let last = self.drawn.last_mut().filter(is_level);
        if mark.is_space() {
            if let Some(last) =
                last.filter(|last| !last.snippet.is_spaced && (bounds.x0 - last.snippet.bounds.x1).abs() < 0.5 * size)
            {
                last.snippet.is_spaced = true;
                last.space_end = bounds.x1;
            }
            return;
        }
        if !last.is_some_and(|last| last.goes_on_with(mark)) {
            let snippet = Snippet { bounds, size, ..Snippet::default() };
            self.drawn.push(Drawn {
                snippet,
                baseline,
                last_baseline: baseline,
                degrees,
                space_end: 0.0,
                stem_sum: 0.0,
                stem_count: 0,
            });
        }
        if let Some(last) = self.drawn.last_mut() {
            last.add(mark);
        }
    }

    pub(super) fn finish(self, page: Rect) -> Upright {
        let mut stems: Vec<f64> = self.drawn.iter().filter_map(Drawn::stem).collect();
        stems.sort_by(f64::total_cmp);
        // The bold of a light typeface shows only beside the rest of the page.
        let bold_stem = stems.get(stems.len() / 3).map_or(BOLD_STEM, |usual| (1.4 * usual).clamp(0.095, BOLD_STEM));
        let mut directions: BTreeMap<i32, Vec<Snippet>> = BTreeMap::new();
        for mut drawn in self.drawn {
            drawn.snippet.is_bold |= drawn.stem().is_some_and(|stem| stem > bold_stem);
            directions.entry(drawn.degrees).or_default().push(drawn.snippet);
        }
        let letters =
            |degrees: &i32| directions.get(degrees).into_iter().flatten().map(|it| it.text.len()).sum::<usize>();
        let main = [270, 180, 90, 0].into_iter().max_by_key(letters).unwrap_or(0);
        let turn = turn_back(main).then_translate(-turn_back(main).transform_rect_bbox(page).origin().to_vec2());
        let mut snippets = Vec::new();
        let mut slanted = Vec::new();
        for (degrees, mut group) in directions {
            if degrees % 90 != 0 {
                slanted.extend(lines(&group).iter().map(|line| line.text()));
                continue;
            }
            if degrees != main {
                // Words on their side would each fall into another line.
                group = lines(&group).iter().flat_map(|line| &line.phrases).map(|phrase| phrase.to_snippet()).collect();
            }
            let to_page = turn * turn_back(-degrees);
            snippets
                .extend(group.into_iter().map(|it| Snippet { bounds: to_page.transform_rect_bbox(it.bounds), ..it }));
        }
        Upright { snippets, slanted, turn }
    }
}

impl Drawn {
    fn goes_on_with(&mut self, mark: &Mark) -> bool {
        let bounds = mark.bounds;
        let size = bounds.height();
        let last = &mut self.snippet;
        let gap = bounds.x0 - last.bounds.x1;
        let joins_digits = mark.is_digit() && last.text.ends_with(|letter: char| letter.is_ascii_digit());
        if last.is_spaced {
            // One space may be all that parts two columns of figures, or two columns of a typewriter's face.
            return (bounds.x0 - self.space_end).abs() < 0.04 * size && gap < 0.45 * size && !joins_digits;
        }
        // A footnote's mark must not become one more digit of a figure.
        if joins_digits && (bounds.y1 - 0.2 * size - self.last_baseline).abs() > 0.2 * size.max(last.size) {
            last.is_spaced = true;
            return false;
        }
        (-0.6 * size..SPACE * size).contains(&gap)
    }

    fn add(&mut self, mark: &Mark) {
        let bounds = mark.bounds;
        let snippet = &mut self.snippet;
        snippet.is_bold |= mark.is_overprinted;
        if std::mem::take(&mut snippet.is_spaced) {
            snippet.text.push(' ');
        }
        match mark.text.as_str() {
            "ﬀ" => snippet.text.push_str("ff"),
            "ﬁ" => snippet.text.push_str("fi"),
            "ﬂ" => snippet.text.push_str("fl"),
            "ﬃ" => snippet.text.push_str("ffi"),
            "ﬄ" => snippet.text.push_str("ffl"),
            text if text.starts_with(super::layout::is_right_to_left) => snippet.text.extend(text.chars().rev()),
            text => snippet.text.extend(text.chars().filter(|letter| !letter.is_control())),
        }
        // The largest letters set the line, so that a raised mark at the start does not lift the snippet out of it.
        if bounds.height() > 1.05 * snippet.size {
            snippet.size = bounds.height();
            snippet.bounds.y0 = bounds.y0;
            snippet.bounds.y1 = bounds.y1;
            self.baseline = bounds.y1 - 0.2 * bounds.height();
        }
        self.last_baseline = bounds.y1 - 0.2 * bounds.height();
        snippet.bounds.x1 = snippet.bounds.x1.max(bounds.x1);
        if let Some(stem) = mark.stem {
            self.stem_sum += stem;
            self.stem_count += 1;
        }
    }

    fn stem(&self) -> Option<f64> {
        (self.stem_count > 0).then(|| self.stem_sum / f64::from(self.stem_count))
    }
}

//! Sorts snippets into lines, and cuts each line into phrases at its wide gaps.

use hayro_interpret::kurbo::Rect;

use super::text::{PROSE_WORDS, in_reading_order, is_figure, is_prefix, runs_on};

/// A gap between words is at least this share of the font's size.
pub(in crate::pdf) const SPACE: f64 = 0.15;
/// A gap between phrases is at least this share of the font's size.
pub(in crate::pdf) const GUTTER: f64 = 0.75;
/// Figures are set closer than prose, and two in a row are seldom one value.
const FIGURE_GUTTER: f64 = 0.45;
/// This many dots or dashes in a row lead the eye, or stand for a rule.
const LEADER_MARKS: usize = 4;

/// A word, or several that were written in one go.
#[derive(Clone, Debug, Default)]
pub(in crate::pdf) struct Snippet {
    /// The text runs as it stands on the page, from left to right.
    pub(in crate::pdf) text: String,
    pub(in crate::pdf) bounds: Rect,
    pub(in crate::pdf) size: f64,
    pub(in crate::pdf) is_bold: bool,
    /// A space was drawn after the snippet.
    pub(in crate::pdf) is_spaced: bool,
}

/// Snippets with no more than a space between them. There is at least one.
#[derive(Clone)]
pub(in crate::pdf) struct Phrase<'a> {
    pub(super) snippets: Vec<&'a Snippet>,
    /// The text excludes leaders, and so does `bounds`.
    pub(in crate::pdf) text: String,
    pub(super) bounds: Rect,
}

#[derive(Clone)]
pub(in crate::pdf) struct Line<'a> {
    pub(super) snippets: Vec<&'a Snippet>,
    /// The phrases run from left to right. A line of nothing but leaders has none.
    pub(in crate::pdf) phrases: Vec<Phrase<'a>>,
    pub(super) bounds: Rect,
    pub(super) size: f64,
}

/// Sorts snippets into lines, from the top down.
pub(in crate::pdf) fn lines<'a>(snippets: impl IntoIterator<Item = &'a Snippet>) -> Vec<Line<'a>> {
    let mut snippets: Vec<&Snippet> = snippets.into_iter().collect();
    let middle = |snippet: &Snippet| snippet.bounds.center().y;
    snippets.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
    let mut levels: Vec<(&Snippet, Vec<&Snippet>)> = Vec::new();
    for snippet in snippets {
        // Each snippet is measured against the largest so far, which lets a line keep its raised and lowered marks.
        let is_level = |largest: &Snippet| {
            let small = snippet.size.min(largest.size);
            let large = snippet.size.max(largest.size);
            middle(snippet) - middle(largest)
                < if small < 0.85 * large { (0.55 * large).min(small) } else { 0.35 * large }
        };
        match levels.last_mut().filter(|(largest, _)| is_level(largest)) {
            Some((largest, level)) => {
                *largest = if snippet.size > 1.1 * largest.size { snippet } else { largest };
                level.push(snippet);
            }
            None => levels.push((snippet, vec![snippet])),
        }
    }
    levels.into_iter().map(|(largest, level)| Line::new(level, largest.size)).collect()
}

pub(super) fn union(boxes: impl IntoIterator<Item = Rect>) -> Rect {
    boxes.into_iter().reduce(|a, b| a.union(b)).unwrap_or_default()
}

/// Tells whether the gap between two neighbours is too wide for a space. Text that overflows into the next is apart
/// too.
fn are_apart(left: (&str, Rect), right: (&str, Rect), size: f64) -> bool {
    let gutter =
        if left.0.rsplit(' ').next().is_some_and(is_figure) && is_figure(right.0) { FIGURE_GUTTER } else { GUTTER };
    !(-size..gutter * size).contains(&(right.1.x0 - left.1.x1)) && !is_prefix(left.0)
}

/// Tells whether a line is prose whose spaces were all stretched alike.
fn is_justified(words: &[&Snippet]) -> bool {
    let gap = |pair: &[&Snippet]| pair[1].bounds.x0 - pair[0].bounds.x1;
    let is_space = |pair: &[&Snippet]| pair[0].is_spaced && (gap(pair) - gap(words)).abs() < 0.05 * pair[0].size;
    words.len() >= PROSE_WORDS
        && gap(words) < 2.0 * words[0].size
        && words.windows(2).all(is_space)
        && 2 * words.iter().filter(|word| runs_on(&word.text)).count() > words.len()
}

impl<'a> Line<'a> {
    fn new(mut snippets: Vec<&'a Snippet>, size: f64) -> Self {
        snippets.sort_by(|a, b| a.bounds.x0.total_cmp(&b.bounds.x0));
        let is_dot = |snippet: &Snippet| snippet.text.bytes().all(|byte| matches!(byte, b'.' | b' '));
        let is_near = |a: &Snippet, b: &Snippet| b.bounds.x0 - a.bounds.x1 < size;
        let runs =
            snippets.chunk_by(|a, b| is_dot(a) && is_dot(b) && is_near(a, b)).filter(|run| run.len() < LEADER_MARKS);
        let kept: Vec<&Snippet> =
            runs.flatten().copied().filter(|snippet| !snippet.without_leader().0.is_empty()).collect();
        let is_rule = kept.len() < snippets.len() && snippets.iter().all(|snippet| snippet.is_dashes());
        let kept = if is_rule { Vec::new() } else { kept };
        let is_one_phrase = is_justified(&kept);
        let phrases = kept
            .chunk_by(|a, b| is_one_phrase || !are_apart(a.without_leader(), b.without_leader(), a.size.max(b.size)));
        let bounds = union(snippets.iter().map(|snippet| snippet.bounds));
        Self { phrases: phrases.map(Phrase::new).collect(), snippets, bounds, size }
    }

    pub(in crate::pdf) fn text(&self) -> String {
        in_reading_order(join(&self.snippets, |snippet| &snippet.text))
    }

    /// Cuts its phrases further, wherever `parts` says so of two neighbours.
    pub(super) fn cut(&mut self, parts: impl Fn(&Snippet, &Snippet) -> bool) {
        let pieces = self.phrases.iter().flat_map(|phrase| phrase.snippets.chunk_by(|a, b| !parts(a, b)));
        self.phrases = pieces.map(Phrase::new).collect();
    }
}

impl<'a> Phrase<'a> {
    fn new(snippets: &[&'a Snippet]) -> Self {
        let text = in_reading_order(join(snippets, |snippet| snippet.without_leader().0));
        Self { snippets: snippets.to_vec(), text, bounds: union(snippets.iter().map(|it| it.without_leader().1)) }
    }

    pub(super) fn is_bold(&self) -> bool {
        let bold = self.snippets.iter().filter(|snippet| snippet.is_bold).map(|snippet| snippet.text.len());
        2 * bold.sum::<usize>() > self.text.len()
    }

    pub(in crate::pdf) fn to_snippet(&self) -> Snippet {
        let text = join(&self.snippets, |snippet| &snippet.text);
        let size = self.bounds.height();
        Snippet { text, bounds: self.bounds, size, is_bold: self.is_bold(), is_spaced: true }
    }
}

fn join<'a>(snippets: &[&'a Snippet], text_of: impl Fn(&'a Snippet) -> &'a str) -> String {
    let mut text = String::new();
    for (index, snippet) in snippets.iter().enumerate() {
        let touches = |last: &Snippet| {
            !last.is_spaced && (-0.3 * last.size..SPACE * last.size).contains(&(snippet.bounds.x0 - last.bounds.x1))
        };
        if index > 0 && !touches(snippets[index - 1]) {
            text.push(' ');
        }
        text.push_str(text_of(snippet));
    }
    text
}

impl Snippet {
    fn is_dashes(&self) -> bool {
        self.text.chars().all(|letter| "-_= ".contains(letter))
    }

    /// Returns the text and bounds without the dots that lead on to the next column. Nothing is left of a typed rule.
    fn without_leader(&self) -> (&str, Rect) {
        let is_rule = self.text.len() >= LEADER_MARKS && self.is_dashes();
        let kept = if is_rule { "" } else { self.text.trim_end_matches(['.', '…', ' ']) };
        let marks = self.text[kept.len()..].chars().map(|mark| if mark == '…' { 3 } else { usize::from(mark != ' ') });
        if marks.sum::<usize>() < LEADER_MARKS {
            return (&self.text, self.bounds);
        }
        let width = (0.5 * self.size * kept.chars().count() as f64).min(self.bounds.width());
        (kept, Rect { x1: self.bounds.x0 + width, ..self.bounds })
    }
}

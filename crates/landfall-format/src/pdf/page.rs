//! Runs a page's drawing commands, and keeps its text and its lines.

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, Paint, RenderContent, SoftMask, TransformExt,
    font::{Glyph, GlyphRun},
    hayro_cmap::BfString,
    hayro_syntax::{self, content::TypedIter},
    interpret, interpret_page,
    kurbo::{Affine, BezPath, Rect},
};

use super::{
    canvas::{Canvas, PaintStyle, Seen},
    layout::{Drawing, Rules, Snippet},
    marks::{Ink, Mark},
    snippets::{Snippets, Upright},
    stems::Stems,
};

/// Glyphs are measured in thousandths of their font's size.
pub(super) const GLYPH_UNITS: f64 = 1000.0;

/// A page's content. Positions are in points from the top left, with the page turned so that most of its text is
/// upright.
pub(super) struct Page {
    /// Pages are numbered from 1.
    pub(super) number: u64,
    pub(super) snippets: Vec<Snippet>,
    pub(super) slanted: Vec<String>,
    pub(super) rules: Rules,
    /// The page has images, or curves such as those of letters turned into outlines.
    pub(super) has_pictures: bool,
    pub(super) is_covered_by_images: bool,
    /// This much text could be read, not counting spaces.
    pub(super) known_bytes: usize,
    /// Some glyph's font does not say which character it is.
    pub(super) has_unknown_glyphs: bool,
    /// The page has text that no reader can see, which was left out.
    pub(super) has_hidden_text: bool,
}

/// Reads the pages of one document, which share their fonts.
pub(super) struct Reader<'a> {
    cache: InterpreterCache<'a>,
    /// Only tables need to know what is bold and what is ruled.
    stems: Option<Stems>,
    text_bytes_max: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(finds_tables: bool, text_bytes_max: usize) -> Self {
        Self { cache: InterpreterCache::new(), stems: finds_tables.then(Stems::default), text_bytes_max }
    }

    /// Reads a page. Returns `None` if it has more text than allowed.
    pub(super) fn read(&mut self, number: u64, page: &hayro_syntax::page::Page<'a>, content: &[u8]) -> Option<Page> {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let transform = page.initial_transform(true).to_kurbo();
        let settings = InterpreterSettings { render_content: RenderContent::ANNOTATIONS, ..Default::default() };
        let context = || Context::new(transform, bounds, &self.cache, page.xref(), settings.clone());
        let mut recorder =
            Recorder { stems: self.stems.as_mut(), text_bytes_max: self.text_bytes_max, ..Recorder::default() };
        // Left to decode the content itself, the library would keep that of every page to the end.
        interpret(TypedIter::new(content), page.resources(), &mut context(), &mut recorder);
        // What was typed into a form is drawn by annotations.
        recorder.canvas.begin_annotations();
        interpret_page(page, &mut context(), &mut recorder);
        let Recorder { canvas, drawing, text_bytes, known_bytes, image_area, has_unknown_glyphs, .. } = recorder;
        let has_pictures = image_area > 0.0 || drawing.has_curves();
        let is_covered_by_images = image_area > 0.7 * bounds.area();
        // In a table, text that never showed would fill a cell that a reader sees as empty.
        let Seen { marks, has_hidden_text } = canvas.finish(is_covered_by_images, self.stems.is_none());
        let mut snippets = Snippets::default();
        marks.into_iter().for_each(|mark| snippets.push(&mark));
        let Upright { snippets, slanted, turn } = snippets.finish(bounds);
        let rules = if self.stems.is_some() { drawing.into_rules(turn) } else { Rules::default() };
        (text_bytes <= self.text_bytes_max).then_some(Page {
            number,
            snippets,
            slanted,
            rules,
            has_pictures,
            is_covered_by_images,
            known_bytes,
            has_unknown_glyphs,
            has_hidden_text,
        })
    }
}

#[derive(Default)]
struct Recorder<'s> {
    canvas: Canvas,
    drawing: Drawing,
    stems: Option<&'s mut Stems>,
    text_bytes: usize,
    text_bytes_max: usize,
    known_bytes: usize,
    image_area: f64,
    has_unknown_glyphs: bool,
}

fn paint_style(props: &DrawProps<'_>) -> PaintStyle {
    let colour = match &props.paint {
        Paint::Color(colour) => Some(colour.to_rgba().to_rgba8()),
        Paint::Pattern(_) => None,
    };
    PaintStyle { colour, is_blended: props.soft_mask.is_some() || props.blend_mode != BlendMode::Normal }
}

impl<'a> Device<'a> for Recorder<'_> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let path = props.transform * path;
        let paint_style = paint_style(&props);
        match mode {
            DrawMode::Fill(rule) => {
                self.drawing.fill(&path, paint_style.colour);
                self.canvas.fill(&path, *rule, paint_style);
            }
            DrawMode::Stroke(line) | DrawMode::FillAndStroke(_, line) => {
                // A line that is stretched along its length gets no wider by that.
                let [a, b, c, d, ..] = props.transform.as_coeffs();
                let width = f64::from(line.line_width) * a.hypot(b).min(c.hypot(d));
                self.drawing.stroke(&path);
                self.canvas.stroke(&path, width, !line.dash_array.is_empty(), paint_style);
            }
            DrawMode::Invisible => {}
        }
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let paint_style = paint_style(&props);
        let mut marks = Vec::new();
        for glyph in run.glyphs() {
            let letters = glyph.as_unicode();
            let mut buffer = [0; 4];
            let text: &str = match &letters {
                Some(BfString::Char(letter)) => letter.encode_utf8(&mut buffer),
                Some(BfString::String(letters)) => letters,
                None => "\u{FFFD}",
            };
            self.has_unknown_glyphs |= letters.is_none();
            self.known_bytes += if letters.is_some() { text.trim().len() } else { 0 };
            self.text_bytes += text.len();
            if self.text_bytes > self.text_bytes_max {
                return;
            }
            let stems = if text.starts_with(char::is_alphanumeric) { self.stems.as_mut() } else { None };
            let (advance, stem) = match &**glyph {
                Glyph::Outline(glyph) => (glyph.advance_width(), stems.and_then(|stems| stems.measure(glyph))),
                Glyph::Type3(glyph) => (glyph.advance_width(), None),
            };
            let place = props.transform * glyph.transform() * Affine::scale(GLYPH_UNITS);
            let advance = advance.map_or(0.5, |advance| f64::from(advance) / GLYPH_UNITS);
            let ink = match &**glyph {
                _ if matches!(mode, DrawMode::Invisible) || paint_style.is_clear() => Ink::Invisible,
                // The other kind can have colours of its own.
                Glyph::Outline(_) if paint_style.is_white() => Ink::White,
                _ => Ink::Coloured,
            };
            marks.extend(Mark::new(text, place, advance, stem, ink));
        }
        self.canvas.write(marks);
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let dots = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.determinant().abs() * dots.area();
        let bounds = props.transform.transform_rect_bbox(dots);
        let has_mask = match &image {
            Image::Stencil(_) => true,
            Image::Raster(image) => {
                ["Mask", "SMask", "SMaskInData"].into_iter().any(|key| image.stream().dict().contains_key(key))
            }
        };
        self.image_area += area;
        self.canvas.picture(bounds, !has_mask && area > 0.95 * bounds.area());
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.canvas.push_clip(&clip.path);
    }

    fn pop_clip(&mut self) {
        self.canvas.pop_clip();
    }

    fn push_transparency_group(&mut self, opacity: f32, mask: Option<SoftMask<'a>>, blend_mode: BlendMode) {
        self.canvas.push_group(opacity < 1.0 || mask.is_some() || blend_mode != BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.canvas.pop_group();
    }
}

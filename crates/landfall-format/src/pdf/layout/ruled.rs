//! Reads a table whose cells are drawn, as lines or as shaded boxes.
//!
//! Few tables draw every border. Where one is missing, the text decides between a merged cell and a rule left out.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::{
    grid::{Grid, Starts},
    gutters::gutters,
    lines::{Line, Phrase, Snippet, lines},
    table::{CELLS_MAX, Cell, Row, Table, filled},
    text::{is_figure, is_prose, runs_on},
    wrapped,
};

/// A space that rules close off, and the text in it.
struct Enclosure<'a> {
    bounds: Rect,
    lines: Vec<Line<'a>>,
}

/// Returns where a snippet counts as standing. Text that overflows its cell starts within it.
pub(super) fn anchor(snippet: &Snippet) -> Point {
    Point::new(snippet.bounds.x0 + (snippet.bounds.width() / 2.0).min(snippet.size), snippet.bounds.center().y)
}

/// Reads a ruled table. Returns `None` if the grid leaves all or many of the columns to the spacing.
pub(super) fn read(grid: &Grid, snippets: &[&Snippet]) -> Option<Table> {
    let enclosures = enclosures(grid, snippets);
    let ruled = Starts::new(enclosures.iter().map(|enclosure| enclosure.bounds.x0));
    let is_value = |enclosure: &Enclosure<'_>| matches!(&enclosure.lines[..], [line] if line.phrases.len() == 1 && !is_prose(&line.text()));
    if ruled.0.len() < 2 && (enclosures.len() < 3 || !enclosures.iter().all(is_value)) {
        return None;
    }
    let columns = Starts::new(ruled.0.iter().copied().chain(unruled_starts(&enclosures, &ruled)));
    let bands = Starts::new(enclosures.iter().map(|enclosure| enclosure.bounds.y0));
    if lines(snippets.iter().copied()).len() * columns.0.len() > CELLS_MAX {
        return None;
    }
    let is_parted = |line: &Line<'_>| is_parted(line, &columns);
    let lacks_rules =
        enclosures.iter().flat_map(|enclosure| &enclosure.lines).filter(|line| is_parted(line)).count() > 1;
    let mut placed: Vec<Vec<(usize, Cell)>> = vec![Vec::new(); bands.0.len()];
    for enclosure in &enclosures {
        let is_wide = lacks_rules && enclosure.lines.iter().any(is_parted);
        let is_tall = holds_rows(enclosure, &bands);
        for (line, phrase) in
            enclosure.lines.iter().flat_map(|line| line.phrases.iter().map(move |phrase| (line, phrase)))
        {
            let band = bands.index(if is_tall { line.bounds.center().y } else { enclosure.bounds.y0 });
            let (first, last) = if is_wide {
                columns_of(phrase, &columns)
            } else {
                (columns.index(enclosure.bounds.x0), columns.last_index(enclosure.bounds.x1))
            };
            let bounds = Rect { y0: line.bounds.y0, y1: line.bounds.y1, ..phrase.bounds };
            placed[band].push((first, Cell { reach: last.saturating_sub(first), bounds, ..Cell::of(phrase) }));
        }
    }
    let bands: Vec<Vec<Row>> = placed.into_iter().map(|cells| band_lines(cells, columns.0.len())).collect();
    let line_count = bands.iter().map(Vec::len).sum::<usize>();
    if 3 * enclosures.iter().flat_map(|enclosure| &enclosure.lines).filter(|line| is_crowded(line, &columns)).count()
        > line_count
    {
        return None;
    }
    // A column with no text has no start, and must not pass for more of the one before.
    let mut ends: Vec<f64> = columns.0.iter().skip(1).copied().chain([grid.bounds.x1]).collect();
    for enclosure in &enclosures {
        let end = &mut ends[columns.index(enclosure.bounds.x0)];
        *end = end.min(enclosure.bounds.x1);
    }
    let table =
        Table { rows: rows(bands), columns: columns.0.iter().copied().zip(ends).collect(), bounds: grid.bounds };
    (!table.rows.is_empty()).then_some(table)
}

fn enclosures<'a>(grid: &Grid, snippets: &[&'a Snippet]) -> Vec<Enclosure<'a>> {
    let mut enclosures: BTreeMap<[u64; 2], (Rect, Vec<&Snippet>)> = BTreeMap::new();
    for snippet in snippets {
        let bounds = grid.cell_at(anchor(snippet));
        enclosures.entry([bounds.y0, bounds.x0].map(f64::to_bits)).or_insert((bounds, Vec::new())).1.push(snippet);
    }
    enclosures.into_values().map(|(bounds, snippets)| Enclosure { bounds, lines: lines(snippets) }).collect()
}

/// Returns the starts of columns of figures that share the space between two rules.
fn unruled_starts(enclosures: &[Enclosure<'_>], ruled: &Starts) -> Vec<f64> {
    let mut columns: Vec<Vec<&Line<'_>>> = vec![Vec::new(); ruled.0.len()];
    for enclosure in
        enclosures.iter().filter(|enclosure| ruled.last_index(enclosure.bounds.x1) <= ruled.index(enclosure.bounds.x0))
    {
        columns[ruled.index(enclosure.bounds.x0)].extend(&enclosure.lines);
    }
    let is_value = |phrase: &Phrase<'_>| is_figure(&phrase.text) && !phrase.text.starts_with('(');
    columns.retain(|lines| {
        let parted = lines.iter().filter(|line| line.phrases.iter().skip(1).any(is_value)).count();
        parted > 1 && 2 * parted > lines.len()
    });
    columns.iter().flat_map(|lines| gutters(lines)).map(|(left, right)| left.midpoint(right)).collect()
}

fn columns_of(phrase: &Phrase<'_>, columns: &Starts) -> (usize, usize) {
    let margin = phrase.bounds.width().min(phrase.bounds.height()) / 2.0;
    (columns.index(phrase.bounds.x0 + margin), columns.index(phrase.bounds.x1 - margin))
}

/// Tells whether a line has phrases that each keep to a column of their own.
fn is_parted(line: &Line<'_>, columns: &Starts) -> bool {
    let places = line.phrases.iter().map(|phrase| columns_of(phrase, columns));
    let mut kept: Vec<usize> = places.filter(|(first, last)| first == last).map(|(first, _)| first).collect();
    kept.dedup();
    kept.len() > 1
        || (kept.len() == 1
            && line.phrases.len() == 2
            && columns_of(&line.phrases[0], columns).1 < kept[0]
            && is_figure(&line.phrases[1].text))
}

/// Tells whether a line has two figures that the columns do not part.
fn is_crowded(line: &Line<'_>, columns: &Starts) -> bool {
    let is_value = |phrase: &Phrase<'_>| is_figure(&phrase.text) && !phrase.text.starts_with(['(', '[', '±']);
    let share = |pair: &[Phrase<'_>]| columns_of(&pair[0], columns).1 == columns_of(&pair[1], columns).0;
    line.phrases.windows(2).any(|pair| pair.iter().all(is_value) && share(pair))
}

/// Tells whether a space that runs down beside several rows has a value for each, as opposed to one for all.
fn holds_rows(enclosure: &Enclosure<'_>, bands: &Starts) -> bool {
    let count = |holds: &dyn Fn(&Line<'_>) -> bool| {
        let mut used: Vec<_> =
            enclosure.lines.iter().filter(|it| holds(it)).map(|it| bands.index(it.bounds.center().y)).collect();
        used.dedup();
        used.len()
    };
    let spanned = (bands.last_index(enclosure.bounds.y1) + 1).saturating_sub(bands.index(enclosure.bounds.y0));
    let starts = count(&|line| line.phrases.first().is_some_and(|phrase| !runs_on(&phrase.text)));
    count(&|line| line.phrases.iter().any(|phrase| is_figure(&phrase.text))) > 1
        || (starts > 2 && 4 * starts > 3 * spanned)
}

/// Returns the cells between two rules, as a row for each line of text.
fn band_lines(mut cells: Vec<(usize, Cell)>, width: usize) -> Vec<Row> {
    cells.sort_by(|a, b| a.1.bounds.center().y.total_cmp(&b.1.bounds.center().y));
    let is_level = |a: &(usize, Cell), b: &(usize, Cell)| {
        b.1.bounds.center().y - a.1.bounds.center().y < 0.3 * a.1.bounds.height().min(b.1.bounds.height())
    };
    let row = |level: &[(usize, Cell)]| {
        let mut row = vec![Cell::default(); width];
        level.iter().for_each(|(column, cell)| row[*column].append(cell.clone()));
        row
    };
    cells.chunk_by(is_level).map(row).collect()
}

/// The lines between two rules are one row, unless they stack figures or are nearly the whole table.
pub(super) fn rows(bands: Vec<Vec<Row>>) -> Vec<Row> {
    let records = |band: &[Row]| {
        let is_record = |line: &&Row| {
            let starts = filled(line).filter(|cell| !runs_on(&cell.text)).count();
            !line[0].is_empty()
                && (!runs_on(&line[0].text) || 2 * starts >= line.len().max(3))
                && 2 * filled(line).count() > line.len()
        };
        band.iter().filter(is_record).count()
    };
    let total = bands.iter().map(|band| records(band)).sum::<usize>();
    let is_open = bands.len() <= 4;
    let count = bands.len();
    let rows_of = |(index, band): (usize, Vec<Row>)| {
        let is_body = (is_open && (index > 0 || count == 1) || records(&band) > 7)
            && records(&band) > 2
            && 3 * records(&band) > 2 * total;
        if is_body || wrapped::are_stacked(&band, count <= 2 && index + 1 == count) {
            return wrapped::join(band);
        }
        let joined = band.into_iter().reduce(|mut row, line| {
            wrapped::append(&mut row, line);
            row
        });
        Vec::from_iter(joined)
    };
    bands.into_iter().enumerate().flat_map(rows_of).collect()
}

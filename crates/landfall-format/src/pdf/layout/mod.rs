//! Finds the lines, paragraphs and tables of a page from nothing but where its text and rules stand.
//!
//! Tables with drawn cells are taken out first (`grid`, `ruled`, `outside`). The rest is parted into the page's columns
//! (`zones`), and searched for lines whose gaps stand one under another (`runs`, `unruled`). `judge` has the last word
//! on both.

mod grid;
mod gutters;
mod headings;
mod judge;
mod lines;
mod outside;
mod ruled;
mod rules;
mod runs;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod unruled;
mod wrapped;
mod zones;

pub(super) use self::{
    lines::{GUTTER, Line, SPACE, Snippet, lines},
    rules::{Drawing, Rules, THICKNESS_MAX, is_box, keep, shapes},
    table::{HEADING_ROWS_MAX, Row, Table, is_bold, join_headings, row_text},
    text::{is_right_to_left, is_title},
};

/// The lines of a paragraph are at most this share of the font's size apart.
const LEADING_MAX: f64 = 0.7;

pub(super) enum Item {
    Table(Table),
    Paragraph(String),
}

impl Item {
    pub(super) fn paragraph(&self) -> Option<&str> {
        match self {
            Self::Table(_) => None,
            Self::Paragraph(text) => Some(text),
        }
    }
}

/// What is known to be a table, however few rows it has.
pub(super) struct Expected<'a> {
    /// This tells whether a line holds headings that the user named.
    pub(super) is_heading: &'a dyn Fn(&Line<'_>) -> bool,
    /// The previous page ended with this table.
    pub(super) earlier: Option<&'a Table>,
}

impl Expected<'_> {
    fn goes_on_in(&self, table: &Table) -> bool {
        table.columns.len() > 1 && self.earlier.is_some_and(|earlier| table.as_more_of(earlier).is_some())
    }
}

/// Returns all the text, a line at a time.
pub(super) fn text(snippets: &[Snippet]) -> Vec<String> {
    zones::zones(lines(snippets)).iter().flatten().map(Line::text).collect()
}

/// Returns a page's tables and paragraphs, in reading order.
pub(super) fn divide(snippets: &[Snippet], rules: &Rules, expected: &Expected<'_>) -> Vec<Item> {
    let mut rest: Vec<&Snippet> = snippets.iter().collect();
    let mut tables = take_ruled(&mut rest, rules, expected).into_iter().peekable();
    let mut items = Vec::new();
    for zone in zones::zones(lines(rest)) {
        // A ruled table parts the lines above it from those below.
        let mut zone = zone.as_slice();
        while let Some(table) = tables.next_if(|table| zone.last().is_some_and(|last| table.bounds.y0 < last.bounds.y0))
        {
            let is_beside = |line: &Line<'_>| (table.bounds.y0..table.bounds.y1).contains(&line.bounds.center().y);
            let count = if zone.iter().any(is_beside) {
                0
            } else {
                zone.partition_point(|line| line.bounds.y0 < table.bounds.y0)
            };
            divide_zone(&zone[..count], rules, expected, &mut items);
            items.push(Item::Table(table));
            zone = &zone[count..];
        }
        divide_zone(zone, rules, expected, &mut items);
    }
    items.extend(tables.map(Item::Table));
    items
}

/// Reads an area that is known to hold one table and nothing else.
pub(super) fn one_table<'a>(snippets: impl Iterator<Item = &'a Snippet> + Clone, rules: &Rules) -> Option<Table> {
    let mut rest: Vec<&Snippet> = snippets.clone().collect();
    let mut tables = take_ruled(&mut rest, rules, &Expected { is_heading: &|_| true, earlier: None });
    if tables.len() == 1 && rest.is_empty() {
        return tables.pop();
    }
    let lines = table_lines(&lines(snippets), rules);
    unruled::read(&lines, rules, false)
}

/// Takes the ruled tables out of `snippets`, from the top down.
fn take_ruled(snippets: &mut Vec<&Snippet>, rules: &Rules, expected: &Expected<'_>) -> Vec<Table> {
    let mut tables = Vec::new();
    for grid in grid::grids(rules) {
        let (inside, outside): (Vec<_>, Vec<_>) =
            snippets.iter().partition(|it| grid.bounds.contains(ruled::anchor(it)));
        let is_table = |table: &Table| {
            let is_expected =
                || expected.goes_on_in(table) || lines(inside.iter().copied()).iter().any(expected.is_heading);
            let is_only_headings =
                table.rows.len() <= 2 && !table.shows_headings() && outside::has_rows_below(table, &outside);
            (judge::is_ruled_table(table, rules) || is_expected()) && !is_only_headings
        };
        if let Some(table) = ruled::read(&grid, &inside).filter(is_table) {
            tables.push(table);
            *snippets = outside;
        }
    }
    tables.iter_mut().for_each(|table| outside::take_in(table, snippets));
    tables.sort_by(|a, b| a.bounds.y0.total_cmp(&b.bounds.y0));
    tables
}

/// Returns the lines with their phrases cut at upright rules, less those that are only typed rules.
fn table_lines<'a>(lines: &[Line<'a>], rules: &Rules) -> Vec<Line<'a>> {
    let mut lines: Vec<Line<'a>> = lines.iter().filter(|line| !line.phrases.is_empty()).cloned().collect();
    let is_ruled = |left: &Snippet, right: &Snippet| {
        rules::between(&rules.down, left.bounds.x1, right.bounds.x0)
            .iter()
            .any(|rule| rule.passes(left.bounds.center().y))
    };
    lines.iter_mut().for_each(|line| line.cut(is_ruled));
    lines
}

fn divide_zone(zone: &[Line<'_>], rules: &Rules, expected: &Expected<'_>, items: &mut Vec<Item>) {
    let lines = table_lines(zone, rules);
    let mut done = 0;
    let mut next = 0;
    while next < lines.len() {
        let Some(run) = runs::candidate(&lines, done, next, rules, expected) else {
            next += 1;
            continue;
        };
        let is_announced = (expected.is_heading)(&lines[run.start]);
        next = run.end;
        let Some(table) = unruled::read(&lines[run.clone()], rules, is_announced) else { continue };
        let is_first = !items.iter().any(|item| matches!(item, Item::Table(_))) && run.start <= 3;
        let is_remainder = is_first && expected.goes_on_in(&table);
        if is_announced || is_remainder || judge::is_unruled_table(&table, rules) {
            items.extend(paragraphs(&lines[done..run.start]));
            items.push(Item::Table(table));
            done = run.end;
        }
    }
    items.extend(paragraphs(&lines[done..]));
}

fn paragraphs(lines: &[Line<'_>]) -> Vec<Item> {
    let is_close = |a: &Line<'_>, b: &Line<'_>| b.bounds.y0 - a.bounds.y1 < LEADING_MAX * b.size;
    let text = |lines: &[Line<'_>]| lines.iter().map(Line::text).collect::<Vec<_>>().join("\n");
    lines.chunk_by(is_close).map(text).map(Item::Paragraph).collect()
}

//! Groups the rules that touch one another.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::{
    lines::union,
    rules::{Rule, Rules, SNAP, between},
};

/// Rules closer than this leave no room for a cell between them.
const CELL_MIN: f64 = 5.0;

/// The rules of one grid, sorted by position in each direction.
#[derive(Default)]
pub(super) struct Grid {
    across: Vec<Rule>,
    down: Vec<Rule>,
    pub(super) bounds: Rect,
}

/// Finds the grids, from the smallest up, so that a frame around a table does not take its text.
pub(super) fn grids(rules: &Rules) -> Vec<Grid> {
    fn root(parents: &mut [usize], mut rule: usize) -> usize {
        while parents[rule] != rule {
            parents[rule] = parents[parents[rule]];
            rule = parents[rule];
        }
        rule
    }
    let Rules { across, down, .. } = rules;
    let mut parents: Vec<usize> = (0..across.len() + down.len()).collect();
    for (index, a) in across.iter().enumerate() {
        for (other, _) in down.iter().enumerate().filter(|(_, b)| a.reaches(b.at) && b.reaches(a.at)) {
            let joined = root(&mut parents, across.len() + other);
            parents[joined] = root(&mut parents, index);
        }
    }
    let mut grids: BTreeMap<usize, Grid> = BTreeMap::new();
    for (index, rule) in across.iter().chain(down).enumerate() {
        let grid = grids.entry(root(&mut parents, index)).or_default();
        if index < across.len() { grid.across.push(*rule) } else { grid.down.push(*rule) }
    }
    let mut grids: Vec<Grid> = grids.into_values().filter(|it| !it.across.is_empty() && !it.down.is_empty()).collect();
    for grid in &mut grids {
        let across = grid.across.iter().map(|rule| Rect::new(rule.from, rule.at, rule.to, rule.at));
        grid.bounds = union(across.chain(grid.down.iter().map(|rule| Rect::new(rule.at, rule.from, rule.at, rule.to))));
    }
    grids.sort_by(|a, b| a.bounds.area().total_cmp(&b.bounds.area()));
    grids
}

impl Grid {
    /// Returns the cell around a point. Where no rule closes it, it runs to the edge of the grid.
    pub(super) fn cell_at(&self, point: Point) -> Rect {
        let sides = |rules: &[Rule], place: f64, other: f64, (start, end): (f64, f64)| {
            let before = between(rules, start, place).iter().rfind(|rule| rule.passes(other));
            let after = between(rules, place, end).iter().find(|rule| rule.passes(other));
            (before.map_or(start, |rule| rule.at), after.map_or(end, |rule| rule.at))
        };
        let (x0, x1) = sides(&self.down, point.x, point.y, (self.bounds.x0, self.bounds.x1));
        let (y0, y1) = sides(&self.across, point.y, point.x, (self.bounds.y0, self.bounds.y1));
        Rect { x0, y0, x1, y1 }
    }
}

/// The places at which the rows, or the columns, of a table start.
pub(super) struct Starts(pub(super) Vec<f64>);

impl Starts {
    pub(super) fn new(places: impl Iterator<Item = f64>) -> Self {
        let mut places: Vec<f64> = places.collect();
        places.sort_by(f64::total_cmp);
        places.dedup_by(|next, kept| *next - *kept < CELL_MIN);
        Self(places)
    }

    /// Returns the row or column in which a place lies.
    pub(super) fn index(&self, place: f64) -> usize {
        self.0.partition_point(|&start| start <= place).saturating_sub(1)
    }

    /// Returns the last row or column that a cell covers, given the position at which it ends.
    pub(super) fn last_index(&self, end: f64) -> usize {
        self.index(end - CELL_MIN - SNAP / 10.0)
    }
}

//! Finds the rows of a batch that a database or a server refuses.
//!
//! One bad row fails a whole statement or request, so the caller tries a window of rows, and reports how that went.
//! The first window is the whole batch. Each window starts at the first row that has neither landed nor been
//! refused, and a row is refused only as the first of its window. So it is judged against the rows that did land.
//! The search does no I/O, so it serves a blocking driver as well as any other. The same answers give the same windows.

use std::ops::Range;

pub struct RefusalSearch<'a> {
    row_count: usize,
    window: Range<usize>,
    narrowing: ReportFilter<'a>,
    just_failed: bool,
}

#[derive(Clone, Copy)]
enum ReportFilter<'a> {
    Halves,
    /// The whole chunk has yet to be tried.
    BeforeGroups(&'a [Range<usize>]),
    /// The rows before `failed_until` are in a group that has failed.
    Groups {
        groups: &'a [Range<usize>],
        failed_until: usize,
    },
}

impl<'a> RefusalSearch<'a> {
    /// A failure narrows the window, to the rows before the one that the database names or else to half, and a success
    /// doubles it. What is sent in vain therefore stays in proportion to what lands, however many rows are bad.
    pub fn by_halves(row_count: usize) -> Self {
        Self { row_count, window: 0..row_count, narrowing: ReportFilter::Halves, just_failed: false }
    }

    /// After a failure each group is tried, and then each row of a group that fails. A good group is never cut, so its
    /// rows may refer to each other. The groups must cover the rows in order, and none may be empty.
    pub fn by_groups(groups: &'a [Range<usize>]) -> Self {
        let row_count = groups.last().map_or(0, |group| group.end);
        Self { narrowing: ReportFilter::BeforeGroups(groups), ..Self::by_halves(row_count) }
    }

    /// Gives the rows to try next, until every row has landed or been refused.
    pub fn window(&self) -> Option<Range<usize>> {
        (!self.window.is_empty()).then(|| self.window.clone())
    }

    /// Whether the last window failed.
    pub fn just_failed(&self) -> bool {
        self.just_failed
    }

    /// Notes that the window has landed.
    pub fn landed(&mut self) {
        self.move_to(self.window.end, self.window.len() * 2);
        self.just_failed = false;
    }

    /// Notes that the window failed, and returns the refused row if that is now known. `blamed` is the position within
    /// the window that the database named, from 0.
    pub fn failed(&mut self, blamed: Option<usize>) -> Option<usize> {
        let Range { start, end } = self.window;
        let count = end - start;
        let blamed = blamed.filter(|position| *position < count);
        let is_found = count == 1 || blamed == Some(0);
        let length = match blamed {
            _ if is_found => count / 2,
            // A server that buffers rows may name the last one of the buffer, and not the bad one.
            Some(position) if self.just_failed => position.min(count / 2),
            Some(position) => position,
            None => count / 2,
        };
        self.narrowing = match self.narrowing {
            ReportFilter::Halves => ReportFilter::Halves,
            ReportFilter::BeforeGroups(groups) => ReportFilter::Groups { groups, failed_until: 0 },
            ReportFilter::Groups { groups, failed_until } => {
                ReportFilter::Groups { groups, failed_until: failed_until.max(end) }
            }
        };
        self.move_to(start + usize::from(is_found), length);
        self.just_failed = true;
        is_found.then_some(start)
    }

    /// Starts the next window at `start`. Only a search by halves heeds `length`.
    fn move_to(&mut self, start: usize, length: usize) {
        let end = match self.narrowing {
            ReportFilter::Halves | ReportFilter::BeforeGroups(_) => start + length.max(1),
            ReportFilter::Groups { failed_until, .. } if start < failed_until => start + 1,
            ReportFilter::Groups { groups, .. } => {
                groups.get(groups.partition_point(|group| group.end <= start)).map_or(start, |group| group.end)
            }
        };
        self.window = start..end.min(self.row_count);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Runs a search against a database that refuses the `bad` rows. Returns the windows, and the refused rows.
    fn run(mut search: RefusalSearch<'_>, bad: &[bool], names_rows: bool) -> (Vec<Range<usize>>, Vec<usize>) {
        let mut windows = Vec::new();
        let mut refused = Vec::new();
        while let Some(window) = search.window() {
            match bad[window.clone()].iter().position(|is_bad| *is_bad) {
                Some(position) => refused.extend(search.failed(names_rows.then_some(position))),
                None => search.landed(),
            }
            windows.push(window);
        }
        (windows, refused)
    }

    #[test]
    fn only_a_group_that_fails_is_cut() {
        let bad = [false, false, false, true, false, false, false];
        let (windows, _) = run(RefusalSearch::by_groups(&[0..2, 2..5, 5..7]), &bad, false);
        assert_eq!(windows, [0..7, 0..2, 2..5, 2..3, 3..4, 4..5, 5..7]);
    }

    #[test]
    fn a_row_that_the_database_names_is_refused_without_halving() {
        let bad = [false, false, false, false, false, true, false];
        let (windows, _) = run(RefusalSearch::by_halves(bad.len()), &bad, true);
        assert_eq!(windows, [0..7, 0..5, 5..7, 6..7]);
    }

    proptest! {
        #[test]
        fn each_good_row_lands_once_and_each_bad_one_is_refused(
            bad in prop::collection::vec(prop::bool::weighted(0.2), 0..60),
            group_rows in 1..9usize,
            names_rows: bool,
        ) {
            let count = bad.len();
            let starts = (0..count).step_by(group_rows);
            let groups = Vec::from_iter(starts.map(|start| start..count.min(start + group_rows)));
            for search in [RefusalSearch::by_halves(count), RefusalSearch::by_groups(&groups)] {
                let (windows, refused) = run(search, &bad, names_rows);
                let landed = windows.into_iter().filter(|window| !bad[window.clone()].contains(&true)).flatten();
                prop_assert_eq!(Vec::from_iter(landed), Vec::from_iter((0..count).filter(|row| !bad[*row])));
                prop_assert_eq!(refused, Vec::from_iter((0..count).filter(|row| bad[*row])));
            }
        }
    }
}

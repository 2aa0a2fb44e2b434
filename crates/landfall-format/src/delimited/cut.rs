//! Finds a record boundary without splitting fields. This is the one step that cannot run in parallel.

use std::ops::ControlFlow;

use fearless_simd::{Level, Simd, dispatch};
use memchr::memrchr2;

use super::{
    dialect::Dialect,
    record::{Records, Rules},
    scanner::{LineScanner, Scanner},
};
use crate::text::{
    Cut, Window,
    lines::{Line, after_line_end},
    masks::STRIDE,
};

/// Returns the first record boundary at or after `limit`, or an earlier one if more text is needed.
pub(super) fn cut(rules: Rules<'_>, window: Window<'_>, limit: usize) -> Cut {
    cut_or_stop(rules, window, limit, &mut |_| false)
}

/// Works like [`cut`], but stops before a record whose line is bare if `stops` says so.
pub(super) fn cut_or_stop(
    rules: Rules<'_>,
    window: Window<'_>,
    limit: usize,
    stops: &mut dyn FnMut(Cut) -> bool,
) -> Cut {
    let dialect = rules.dialect;
    let text = &window.text[..limit];
    let may_join_lines = dialect.may_join_lines(text);
    let mut records = Records::new(rules, window);
    let mut cut = Cut::default();
    while cut.bytes < limit {
        let passed = dispatch!(Level::new(), simd => match may_join_lines {
            true => pass_regular_lines::<true>(simd, dialect, text, cut, stops),
            false => pass_regular_lines::<false>(simd, dialect, text, cut, stops),
        });
        match passed {
            ControlFlow::Continue(next) if next.bytes < limit => cut = next,
            ControlFlow::Continue(end) | ControlFlow::Break(end) => return end,
        }
        if dialect.is_bare(Line::at(text, cut.bytes).of(text)) && stops(cut) {
            break;
        }
        let regular = dispatch!(Level::new(), simd => regular_record(simd, &records.rules, window.text, cut.bytes));
        let scalar = || records.read(cut.bytes).map(|record| Cut { bytes: record.span.next, lines: record.lines });
        let Some(end) = regular.or_else(scalar) else { break };
        cut = Cut { lines: cut.lines + end.lines, ..end };
    }
    cut
}

/// Returns where the record at `start` ends and how many lines it has, if it is regular and sound.
#[inline(always)]
fn regular_record(simd: impl Simd, rules: &Rules<'_>, text: &[u8], start: usize) -> Option<Cut> {
    let mut scanner = Scanner::new(rules.dialect);
    let mut fields = 1;
    let mut lines = 1;
    let end_max = text.len().min(start.saturating_add(rules.options.limits.record_size.bytes()));
    for at in (start..end_max).step_by(STRIDE) {
        let marks = scanner.next(simd, text, at);
        let within = marks.line_ends.wrapping_sub(1) & !marks.line_ends;
        fields += (marks.delimiters & within).count_ones() as usize;
        lines += u64::from((marks.quoted_ends & within).count_ones());
        if marks.line_ends != 0 {
            let end = at + marks.line_ends.trailing_zeros() as usize;
            let is_sound =
                end <= end_max && rules.widths.contains(&fields) && !rules.leaves_out_first(&text[start..end]);
            return is_sound.then(|| Cut { bytes: after_line_end(text, end), lines });
        }
        if !marks.is_regular {
            break;
        }
    }
    None
}

/// A regular line is one record, whether or not it has the right number of fields.
#[inline(always)]
fn pass_regular_lines<const MAY_JOIN_LINES: bool>(
    simd: impl Simd,
    dialect: &Dialect,
    text: &[u8],
    from: Cut,
    stops: &mut dyn FnMut(Cut) -> bool,
) -> ControlFlow<Cut, Cut> {
    let mut lines = from.lines;
    let mut latest = (0, 0);
    let mut with_quotes = Scanner::new(dialect);
    let mut without = LineScanner::new(dialect);
    for at in (from.bytes..text.len()).step_by(STRIDE) {
        let marks = if MAY_JOIN_LINES {
            with_quotes.next(simd, text, at).of_single_lines()
        } else {
            without.next(simd, text, at)
        };
        let mut bare_ends = marks.bare_ends;
        while bare_ends != 0 {
            let end = at + bare_ends.trailing_zeros() as usize;
            let earlier = !bare_ends & (bare_ends - 1);
            let start = Cut {
                bytes: memrchr2(b'\n', b'\r', &text[..end]).map_or(0, |before| before + 1),
                lines: lines + u64::from((marks.line_ends & earlier).count_ones()),
            };
            if stops(start) {
                return ControlFlow::Break(start);
            }
            bare_ends &= bare_ends - 1;
        }
        lines += u64::from(marks.line_ends.count_ones());
        latest = std::hint::select_unpredictable(marks.line_ends != 0, (at, marks.line_ends), latest);
        if !marks.is_regular {
            break;
        }
    }
    let (at, line_ends) = latest;
    let end = line_ends.checked_ilog2().map(|bit| Cut { bytes: after_line_end(text, at + bit as usize), lines });
    ControlFlow::Continue(end.unwrap_or(from))
}

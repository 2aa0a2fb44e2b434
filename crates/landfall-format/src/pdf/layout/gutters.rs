//! Finds the strips of white space that run down between columns.

use super::lines::Line;

/// Returns the left and right of each gutter, in order.
///
/// Each gap between two phrases votes for the places within it, and each phrase against those that it covers. So a
/// heading over several columns, or one overlong value, does not join them.
pub(super) fn gutters(lines: &[&Line<'_>]) -> Vec<(f64, f64)> {
    let rows = || lines.iter().filter(|line| line.phrases.len() > 1);
    let mut gaps: Vec<(f64, f64)> = Vec::new();
    // Each entry is a position, and the change there in the numbers of phrases and of gaps.
    let mut changes: Vec<(f64, i32, i32)> = Vec::new();
    for line in rows() {
        changes.extend(line.phrases.iter().flat_map(|it| [(it.bounds.x0, 1, 0), (it.bounds.x1, -1, 0)]));
        let pairs = line.phrases.windows(2).map(|pair| (pair[0].bounds.x1, pair[1].bounds.x0));
        gaps.extend(pairs.filter(|(left, right)| left < right));
    }
    changes.extend(gaps.iter().flat_map(|&(left, right)| [(left, 0, 1), (right, 0, -1)]));
    changes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut strips = Vec::new();
    let mut covered = 0;
    let mut open = 0;
    for pair in changes.windows(2) {
        covered += pair[0].1;
        open += pair[0].2;
        if pair[1].0 - pair[0].0 > 0.3 && open > covered {
            strips.push((covered, open, pair[0].0, pair[1].0));
        }
    }
    strips.sort_by_key(|&(covered, open, ..)| (covered, -open));
    let mut gutters = Vec::new();
    for (covered, _, left, right) in strips {
        let holds = |gap: &(f64, f64)| gap.0 <= left && right <= gap.1;
        if gaps.iter().filter(|gap| holds(gap)).count() as i32 > covered {
            gaps.retain(|gap| !holds(gap));
            gutters.push((left, right));
        }
    }
    gutters.sort_by(|a, b| a.0.total_cmp(&b.0));
    gutters
}

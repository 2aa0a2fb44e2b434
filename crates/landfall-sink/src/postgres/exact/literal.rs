//! Takes the text of an array, a range or a composite value apart, as the server does.

use std::mem;

/// Lists the elements of an array of any number of dimensions.
pub fn elements(array: &str) -> Vec<String> {
    // Bounds such as `[0:2]=` may come first.
    let start = array.find('{').unwrap_or(array.len());
    let mut elements = split(&array[start..], &['{', '}', ','], true);
    elements.retain(|element| !element.is_empty() && !element.eq_ignore_ascii_case("NULL"));
    elements
}

/// Lists the bounds of a range, or of each range of a multirange.
pub fn bounds(range: &str) -> Vec<String> {
    let mut bounds = split(range, &['{', '}', '[', ']', '(', ')', ','], true);
    bounds.retain(|bound| !bound.is_empty() && !bound.eq_ignore_ascii_case("empty"));
    bounds
}

/// Lists the fields of a composite value, in order. A null one is empty.
pub fn fields(record: &str) -> Vec<String> {
    let inner = record.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.map(|inner| split(inner, &[','], false)).unwrap_or_default()
}

/// Lists the pieces between those `separators` that are neither quoted nor escaped. With `trims`, a piece loses the
/// bare white space around it.
fn split(text: &str, separators: &[char], trims: bool) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    // This is the length of the piece without the white space that it would lose at its end.
    let mut kept = 0;
    let mut is_quoted = false;
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => piece.extend(letters.next()),
            '"' if is_quoted && letters.next_if_eq(&'"').is_some() => piece.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => piece.push(letter),
            _ if separators.contains(&letter) => {
                piece.truncate(kept);
                pieces.push(mem::take(&mut piece));
            }
            _ if trims && letter.is_ascii_whitespace() => {
                piece.extend((!piece.is_empty()).then_some(letter));
                continue;
            }
            _ => piece.push(letter),
        }
        kept = piece.len();
    }
    piece.truncate(kept);
    pieces.push(piece);
    pieces
}

//! Finds the values in the corrected text of a row whose values were only joined by commas.
//!
//! Such a text has no quotes, so a comma may part two values or lie within one. The values as they were tell which.

/// Returns a value for each of `before`, or nothing if it is unclear which value a comma belongs to.
pub(crate) fn split_like<'a>(before: &[&'a str], mut text: &'a str) -> Option<Vec<&'a str>> {
    let mut values = before.to_vec();
    let mut changed = 0..before.len();
    while changed.len() > 1
        && let Some(rest) = text.strip_prefix(before[changed.start]).and_then(|rest| rest.strip_prefix(','))
    {
        text = rest;
        changed.start += 1;
    }
    while changed.len() > 1
        && let Some(rest) = text.strip_suffix(before[changed.end - 1]).and_then(|rest| rest.strip_suffix(','))
    {
        text = rest;
        changed.end -= 1;
    }
    let commas = |text: &str| text.matches(',').count();
    if changed.len() == 1 {
        values[changed.start] = text;
        // A new comma could as well belong to the value beside it.
        return (commas(text) <= commas(before[changed.start])).then_some(values);
    }
    let mut rest = Some(text);
    for value in &mut values[changed] {
        let text = rest?;
        let length = if value.contains(',') { value.len() } else { text.find(',').unwrap_or(text.len()) };
        let (own, after) = text.split_at_checked(length)?;
        if value.contains(',') && own != *value {
            return None;
        }
        *value = own;
        rest = if after.is_empty() { None } else { Some(after.strip_prefix(',')?) };
    }
    rest.is_none().then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_only_where_every_comma_has_a_sure_place() {
        for (before, text, expected) in [
            ("1|x|z", "1,2,z", Some("1|2|z")),
            ("1|2,5|Lee, A", "1,2.5,Lee, A", Some("1|2.5|Lee, A")),
            ("x|Lee, A|y", "1,Lee, A,2", Some("1|Lee, A|2")),
            ("x||y", "1,,", Some("1||")),
            ("a|b", "a,c,b", None),
            ("a|b|c", "a,c", None),
            ("x|Lee, A|y", "1,Low, B,2", None),
            ("x|y", "1,2,3", None),
        ] {
            let values = split_like(&Vec::from_iter(before.split('|')), text);
            assert_eq!(values.map(|values| values.join("|")).as_deref(), expected, "{text}");
        }
    }
}

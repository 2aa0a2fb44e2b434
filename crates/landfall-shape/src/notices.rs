//! Words the notices about how a file's names match its table.

use std::collections::HashMap;

use landfall_core::{Column, Origin, excerpt};

use crate::{
    Coverage,
    matching::Link,
    names::{squashed, symbols},
};

/// Reports a name that is spelled in two ways and so fills two columns, as can happen where records name their own
/// fields.
pub(crate) fn spelled_twice(names: &[String], links: &[Link], columns: &[Column]) -> Option<String> {
    let mut seen = HashMap::new();
    names.iter().zip(links).find_map(|(name, link)| {
        let Link::Column(column) = link else { return None };
        let column =
            Some(&columns[*column]).filter(|column| !matches!(column.origin, Origin::Declared | Origin::Sample))?;
        let key = Some(squashed(name)).filter(|key| !key.is_empty())?;
        let (first_name, first_column) = *seen.entry((key, symbols(name))).or_insert((name, &column.name));
        (first_name != name).then(|| {
            format!(
                "The file has both {} and {}, which fill two columns: {first_column} and {}.",
                excerpt(first_name.as_bytes()),
                excerpt(name.as_bytes()),
                column.name
            )
        })
    })
}

pub(crate) fn ignored(names: &[&str]) -> Option<String> {
    let names = (!names.is_empty()).then(|| listed(names.iter().copied()))?;
    Some(format!("The table has no column for {names}, and on_new_column is \"ignore\", so those values are left out."))
}

pub(crate) fn unmet(key: &str, entries: &[&str], coverage: Coverage) -> Option<String> {
    let entries = (!entries.is_empty()).then(|| listed(entries.iter().copied()))?;
    Some(format!("The key {key} names {entries}, but there is no such column in {}.", extent(coverage)))
}

/// Lists the first few names, in quotes.
pub(crate) fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN_MAX: usize = 10;
    let more = names.len().saturating_sub(SHOWN_MAX);
    let shown = names.take(SHOWN_MAX).map(|name| excerpt(name.as_bytes())).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

pub(crate) fn extent(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::Sample => "the file's first records",
        Coverage::Whole => "the file",
    }
}

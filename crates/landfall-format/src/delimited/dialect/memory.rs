//! A feed remembers only the parts of a dialect that a key or a file has confirmed, so that a default stays open.

use landfall_core::FileLayout;
use serde_json::Value;

use super::{Confirmed, Dialect, dump};
use crate::delimited::options::Options;

/// These facts record that a feed's backslashes are text, and that its tables are drawn with rules.
const PLAIN_BACKSLASHES: &str = "plain_backslashes";
const RULED: &str = "ruled";

impl Dialect {
    /// Writes what has been shown into the layout of a table that has so many columns. Call it once the file has
    /// been read, since its last row may show something.
    pub(in crate::delimited) fn remember(&self, columns: usize, layout: &mut FileLayout) {
        let dialect = self.latest();
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let is_plain = dialect.escape == dialect.quote;
        let keys = [
            ("delimiter", columns > 1, text(&dialect.delimiter)),
            ("quote", dialect.shown.quote, text(dialect.quote.as_slice())),
            ("escape", dialect.shown.escape && !is_plain, dialect.escape_key().into()),
        ];
        for (key, is_shown, value) in keys {
            match is_shown {
                true => layout.keys.insert(key.to_owned(), value),
                false => layout.keys.remove(key),
            };
        }
        for (fact, holds) in [(PLAIN_BACKSLASHES, dialect.shown.escape && is_plain), (RULED, dialect.is_ruled)] {
            match holds {
                true => layout.facts.insert(fact.to_owned(), true.into()),
                false => layout.facts.remove(fact),
            };
        }
    }

    /// Returns the dialect in which to read the top of a file, to see whether it has this layout. A key wins, and what
    /// the feed has not shown is the default. There is none if the layout has one column, and so no delimiter.
    pub(in crate::delimited) fn recall(layout: &FileLayout, options: &Options) -> Option<Self> {
        let key = |name: &str| layout.keys.get(name).and_then(Value::as_str);
        let delimiter = options.delimiter.as_deref().or(key("delimiter")).filter(|text| !text.is_empty())?.as_bytes();
        let character = |text: &str| if text == dump::NAME { Some(b'\\') } else { text.bytes().next() };
        let is_usable = |byte: &u8| !delimiter.contains(byte);
        let known_quote = options.quote.or(key("quote").map(character));
        let known_escape = options.escape.or(key("escape").map(character));
        let quote = known_quote.unwrap_or(Some(b'"')).filter(is_usable);
        let escape = known_escape.unwrap_or(quote).filter(is_usable);
        let names_dump = if options.escape.is_some() { options.is_dump } else { key("escape") == Some(dump::NAME) };
        Some(Self {
            is_dump: names_dump && escape.is_some(),
            is_ruled: layout.facts.contains_key(RULED) && key("delimiter").map(str::as_bytes) == Some(delimiter),
            shown: Confirmed {
                quote: known_quote.is_some(),
                escape: known_escape.is_some() || layout.facts.contains_key(PLAIN_BACKSLASHES),
            },
            ..Self::new(delimiter, quote, escape, options.trim)
        })
    }
}

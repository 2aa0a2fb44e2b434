//! Turns a grok pattern into a regex, in two spellings.
//!
//! The exact one may need a backtracking engine. Nearly every pattern would, since the bundled numbers, addresses and
//! times look at the text beside them, so as not to begin or end in the middle of a value. In the relaxed spelling
//! each such look-around is an empty group, and its [`Guard`] is asked after the match.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

/// Definitions that use one another can multiply.
const REGEX_BYTES_MAX: usize = 1 << 20;
const DEPTH_MAX: usize = 64;

/// Whether a look-around holds between the text before it and the text after it.
pub(super) type Guard = fn(&[u8], &[u8]) -> bool;

const GUARDS: [(&str, Guard); 7] = [
    ("(?<![0-9])", |before, _| !matches!(before, [.., b'0'..=b'9'])),
    ("(?<![0-9.+-])", |before, _| !matches!(before, [.., b'0'..=b'9' | b'.' | b'+' | b'-'])),
    ("(?<![0-9A-Fa-f])", |before, _| !before.last().is_some_and(u8::is_ascii_hexdigit)),
    ("(?<![0-9A-Fa-f.])", |before, _| !before.last().is_some_and(|last| last.is_ascii_hexdigit() || *last == b'.')),
    (r"(?<!\\)", |before, _| !matches!(before, [.., b'\\'])),
    ("(?![0-9])", |_, after| !matches!(after, [b'0'..=b'9', ..])),
    (r"(?!\.[0-9])", |_, after| !matches!(after, [b'.', b'0'..=b'9', ..])),
];

/// These take the place of bundled definitions that have atomic groups, or repeats that cost time or memory.
const RESPELLED: [(&str, &str); 6] = [
    ("BASE10NUM", r"(?<![0-9.+-])[+-]?(?:[0-9]*\.[0-9]+|[0-9]+(?!\.[0-9]))(?![0-9])"),
    ("EMAILLOCALPART", r"[a-zA-Z0-9!#$%&'*+\-/=?^_`{|}~]+(?:\.[a-zA-Z0-9!#$%&'*+\-/=?^_`{|}~]+)*"),
    ("QUOTEDSTRING", r#"(?<!\\)(?:"(?:[^\\"]|\\.)*"|'(?:[^\\']|\\.)*'|`(?:[^\\`]|\\.)*`)"#),
    ("URIPROTO", r"[A-Za-z][A-Za-z0-9+\-.]+"),
    ("WINPATH", r"(?:[A-Za-z]+:|\\)(?:\\[^\\?*]*)+"),
    ("YEAR", r"(?:[0-9]{2}){1,2}"),
];

/// The bundled time patterns have this typo. It always holds, since a digit follows it.
const IDLE_LOOK_AHEAD: &str = "(?!<[0-9])";

/// This matches what is rewritten, and the escapes and classes within which nothing is.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let guards = GUARDS.map(|(text, _)| regex::escape(text)).join("|");
    let tokens = [
        r"%\{(?<reference>[^{}]*\}?)",
        r"\(\?P?<(?<field>[^>=!][^>]*)>",
        &guards,
        r"\(\??",
        r"\\.",
        r"\[\^?\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]",
    ];
    Regex::new(&tokens.join("|")).expect("the regex is valid")
});

/// Each group of either spelling is that of a field or of a guard.
#[derive(Default)]
pub(super) struct Expansion {
    pub(super) exact: String,
    pub(super) relaxed: String,
    /// Each group's name is paired with its field's name.
    pub(super) fields: Vec<(String, String)>,
    pub(super) guards: Vec<(String, Guard)>,
}

pub(super) fn expand(pattern: &str, definitions: &BTreeMap<String, String>) -> Result<Expansion, String> {
    let mut expander = Expander { definitions, open: Vec::new(), groups: HashSet::new(), out: Expansion::default() };
    expander.add(pattern, false).map(|()| expander.out)
}

struct Expander<'a> {
    definitions: &'a BTreeMap<String, String>,
    /// These definitions are being expanded.
    open: Vec<String>,
    groups: HashSet<String>,
    out: Expansion,
}

impl Expander<'_> {
    fn add(&mut self, source: &str, is_bundled: bool) -> Result<(), String> {
        let mut copied = 0;
        for token in TOKEN.captures_iter(source) {
            let whole = token.get_match();
            self.push(&source[copied..whole.start()]);
            copied = whole.end();
            // A user's own look-around may well be repeated, and a group shows only its last round.
            let guard = GUARDS.iter().find(|(text, _)| is_bundled && *text == whole.as_str());
            match (token.name("reference"), token.name("field"), guard) {
                (Some(reference), ..) => self.add_reference(reference.as_str())?,
                (_, Some(field), _) => self.open_field(field.as_str()),
                (.., Some(guard)) => self.add_guard(*guard),
                _ if !is_bundled && whole.as_str().starts_with('[') && whole.as_str().contains("%{") => {
                    return Err(format!(r"{} is a class of characters; for brackets, write \[ and \]", whole.as_str()));
                }
                _ => self.push(match whole.as_str() {
                    "(" => "(?:",
                    // In grok these are not word boundaries, and a digit is an ASCII one.
                    r"\<" => "<",
                    r"\>" => ">",
                    r"\d" => "[0-9]",
                    other => other,
                }),
            }
        }
        self.push(&source[copied..]);
        Ok(())
    }

    /// `reference` is what follows `%{`.
    fn add_reference(&mut self, reference: &str) -> Result<(), String> {
        let inner = reference.strip_suffix('}').ok_or_else(|| format!("%{{{reference} lacks its closing brace"))?;
        let (name, field) = match *inner.split(':').collect::<Vec<_>>() {
            [name] => (name, None),
            [name, field] | [name, field, "int" | "long" | "float" | "double"] if !field.is_empty() => {
                (name, Some(field))
            }
            _ => {
                return Err(format!("expected %{{NAME}} or %{{NAME:field}}, found %{{{inner}}}; `columns` sets types"));
            }
        };
        if self.open.iter().any(|open| open == name) {
            return Err(format!("%{{{name}}} is defined in terms of itself"));
        } else if self.open.len() == DEPTH_MAX || self.out.exact.len() > REGEX_BYTES_MAX {
            return Err("its definitions expand to a regex that is too large".to_owned());
        }
        match field {
            Some(field) => self.open_field(field),
            None => self.push("(?:"),
        }
        self.open.push(name.to_owned());
        let definitions = self.definitions;
        match (definitions.get(name), bundled().find(|(known, _)| *known == name)) {
            (Some(body), _) => self.add(body, false)?,
            (None, Some((_, body))) => self.add(&body.replace(IDLE_LOOK_AHEAD, ""), true)?,
            (None, None) => return Err(self.unknown(name)),
        }
        self.open.pop();
        self.push(")");
        Ok(())
    }

    /// The group has the field's name if it can, so that `\k<name>` finds it.
    fn open_field(&mut self, field: &str) {
        let is_plain = field.starts_with(|first: char| first.is_ascii_alphabetic())
            && field.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_free = is_plain && self.groups.insert(field.to_owned());
        let group = if is_free { field.to_owned() } else { format!("_field{}", self.out.fields.len()) };
        self.push(&format!("(?<{group}>"));
        self.out.fields.push((group, field.to_owned()));
    }

    fn add_guard(&mut self, (look_around, guard): (&str, Guard)) {
        let group = format!("_guard{}", self.out.guards.len());
        self.out.exact.push_str(look_around);
        self.out.relaxed.push_str(&format!("(?<{group}>)"));
        self.out.guards.push((group, guard));
    }

    fn push(&mut self, text: &str) {
        self.out.exact.push_str(text);
        self.out.relaxed.push_str(text);
    }

    fn unknown(&self, name: &str) -> String {
        let known = self.definitions.keys().map(String::as_str).chain(bundled().map(|(known, _)| known));
        let nearest = known.min_by_key(|known| strsim::levenshtein(&known.to_uppercase(), &name.to_uppercase()));
        let nearest = nearest.unwrap_or_default();
        format!("there is no pattern %{{{name}}}; add it to format.definitions, or use another, such as %{{{nearest}}}")
    }
}

/// Yields the name and the body of each bundled definition. Where a name comes twice, the first counts.
pub(super) fn bundled<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    RESPELLED.into_iter().chain(::grok::patterns().iter().copied())
}

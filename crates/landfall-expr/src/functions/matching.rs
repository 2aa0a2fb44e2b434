//! Implements `LIKE`, and regexes as Java reads them.

use landfall_core::ColumnType::{Boolean, Text};
use regex::{Regex, RegexBuilder};

use super::{Function, comparison::Predicate, function, text_columns};
use crate::{
    call::{Call, Lowered},
    kernel::{Value, text},
    term::Term,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function("like", 2..=3, |call| like(call, arrow_string::like::like)),
    function("ilike", 2..=3, |call| like(call, arrow_string::like::ilike)),
    function("rlike regexp regexp_like", 2..=2, rlike),
    function("regexp_extract", 2..=3, regexp_extract),
    function("regexp_replace", 3..=3, regexp_replace),
];

fn like(mut call: Call, predicate: Predicate) -> Lowered {
    if call.arguments.len() == 3 {
        let escape: char = call.pop_text("escape")?.parse().map_err(|_| "the escape must be one character")?;
        let pattern = call.pop_text("pattern")?;
        let mut usual = String::new();
        let mut letters = pattern.chars();
        while let Some(letter) = letters.next() {
            if letter == escape || letter == '\\' {
                usual.push('\\');
            }
            usual.push(if letter == escape { letters.next().ok_or("the pattern ends in its escape")? } else { letter });
        }
        call.arguments.push(Term::text(&usual));
    }
    text_columns::test(call, predicate)
}

pub fn rlike(mut call: Call) -> Lowered {
    let regex = compile(&call.pop_text("regex")?)?;
    call.of(&[Text])?.rows(Boolean, move |row| Ok(Value::Boolean(regex.is_match(row.text(0)))))
}

fn regexp_extract(call: Call) -> Lowered {
    let mut call = call.or_default(2, Term::integer(1));
    let group = call.pop_integer("group")?;
    let regex = compile(&call.pop_text("regex")?)?;
    let Some(group) = usize::try_from(group).ok().filter(|group| *group < regex.captures_len()) else {
        return Err(format!("the regex has no group {group}; add parentheses, or ask for group 0, the whole match"));
    };
    call.of(&[Text])?.rows(Text, move |row| {
        text(regex.captures(row.text(0)).and_then(|groups| groups.get(group)).map_or("", |found| found.as_str()))
    })
}

fn regexp_replace(mut call: Call) -> Lowered {
    let replacement = call.pop_text("replacement")?;
    let regex = compile(&call.pop_text("regex")?)?;
    let template = template(&replacement, &regex)?;
    call.of(&[Text])?.rows(Text, move |row| {
        let whole = row.text(0);
        let mut out = String::new();
        let mut copied = 0;
        let mut from = 0;
        // Unlike `replace_all`, Java also finds an empty match right after another match.
        while let Some(groups) = whole.get(from..).and_then(|_| regex.captures_at(whole, from)) {
            let found = groups.get_match();
            out.push_str(&whole[copied..found.start()]);
            groups.expand(&template, &mut out);
            copied = found.end();
            from = copied + if found.is_empty() { whole[copied..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        }
        text(out + &whole[copied..])
    })
}

/// Rewrites the escapes that mean something else to the regex crate. Above all, Java's classes are ASCII.
fn compile(java: &str) -> Result<Regex, String> {
    const POSIX: [&str; 13] = [
        "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space", "Upper",
        "XDigit",
    ];
    let mut source = String::new();
    let mut rest = java;
    while let Some((before, escaped)) = rest.split_once('\\') {
        source.push_str(before);
        let mut letters = escaped.chars();
        let letter = letters.next().ok_or(r"the regex ends in a backslash; to match one, write '\\\\' or r'\\'")?;
        rest = letters.as_str();
        let class = |name: &str| format!("[[:{}{name}:]]", if letter.is_uppercase() { "^" } else { "" });
        source.push_str(&match letter {
            'd' | 'D' => class("digit"),
            's' | 'S' => class("space"),
            'w' | 'W' => class("word"),
            '<' | '>' => letter.to_string(),
            'p' | 'P'
                if let Some((name, after)) = rest.strip_prefix('{').and_then(|inner| inner.split_once('}'))
                    && POSIX.contains(&name) =>
            {
                rest = after;
                class(&name.to_lowercase())
            }
            'Q' => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                rest = after;
                regex::escape(quoted)
            }
            _ => format!("\\{letter}"),
        });
    }
    source.push_str(rest);
    RegexBuilder::new(&source).crlf(true).build().map_err(|error| {
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or(&message).trim_start_matches("error: ");
        format!("the regex '{java}' cannot be used: {cause}")
    })
}

/// Translates Java's replacement text into the regex crate's notation, in which `$1a` would be a group named `1a`.
fn template(java: &str, regex: &Regex) -> Result<String, String> {
    let mut out = String::new();
    let mut letters = java.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some(digit @ '0'..='9') => return Err(format!("in the replacement, a group is written ${digit}")),
                Some('$') => out.push_str("$$"),
                Some(escaped) => out.push(escaped),
                None => return Err(r"the replacement ends in a backslash; to insert one, write '\\\\'".into()),
            },
            '$' if letters.next_if_eq(&'{').is_some() => {
                let name: String = letters.by_ref().take_while(|letter| *letter != '}').collect();
                if !regex.capture_names().any(|known| known == Some(&name)) {
                    return Err(format!("the regex has no group named {name}"));
                }
                out.push_str(&format!("${{{name}}}"));
            }
            '$' => {
                let digit = |letter: &char| letter.to_digit(10).map(|digit| digit as usize);
                let mut group =
                    letters.next().as_ref().and_then(digit).ok_or(r"in the replacement, a $ is written \$")?;
                while let Some(longer) = letters.peek().and_then(digit).map(|next| group * 10 + next)
                    && longer < regex.captures_len()
                {
                    group = longer;
                    letters.next();
                }
                if group >= regex.captures_len() {
                    return Err(format!("the regex has no group {group}"));
                }
                out.push_str(&format!("${{{group}}}"));
            }
            _ => out.push(letter),
        }
    }
    Ok(out)
}

//! Keeps the key of `hmac_sha256` out of every message.
//!
//! A key is a literal, which the function takes out of its call when it is bound, so no row's failure can quote it. The
//! parser does quote what it stumbles on. So an expression that may hold a key and does not parse is parsed once more
//! with all its texts blanked, and only that error is shown.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Node;

pub const UNSHOWN: &str = "a text in quotes is not valid where it stands; it is not shown, since it may be a key";
const NOT_REPLACED: &str = "hmac_sha256: only a config file can take the key from a variable or a file";

/// Tells whether an error is about what a key says. It quotes nothing, and a blanked key would not give it.
pub fn is_own(error: &str) -> bool {
    error == NOT_REPLACED
}

/// Returns the tokens without their texts, if they may hold a key. The function's name may well be misspelt.
pub fn blanked(tokens: &[TokenWithSpan]) -> Option<Vec<TokenWithSpan>> {
    let is_keyed = |token: &TokenWithSpan| {
        let Token::Word(word) = &token.token else { return false };
        let name = word.value.to_lowercase();
        name.contains("hmac") || name.ends_with("sha256")
    };
    let blank = |token: &TokenWithSpan| match token.token.to_string().ends_with('\'') {
        true => TokenWithSpan { token: Token::SingleQuotedString("…".to_owned()), span: token.span },
        false => token.clone(),
    };
    tokens.iter().any(is_keyed).then(|| tokens.iter().map(blank).collect())
}

/// Refuses a key that is computed, since the functions that compute it could quote it.
pub fn check(name: &str, arguments: &[Node]) -> Result<(), String> {
    let ("hmac_sha256", [_, key]) = (name, arguments) else { return Ok(()) };
    let literal = match key {
        Node::Call { name: "unbase64", arguments, .. } => arguments.first(),
        key => Some(key),
    };
    let text = if let Some(Node::Literal(term)) = literal { term.as_text() } else { None };
    match text {
        None => Err("hmac_sha256: the key must be text in single quotes, such as '${VAR}', or unbase64 of one".into()),
        Some(text) if text.starts_with("${") && text.ends_with('}') => Err(NOT_REPLACED.into()),
        Some(_) => Ok(()),
    }
}

//! Parses SQL text into a tree of the few things that an expression can be.

mod convert;
mod dialect;
mod keys;
mod literal;

use landfall_core::ColumnType;
use sqlparser::{
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Token, TokenWithSpan, Tokenizer},
};

use self::dialect::Landfall;
use crate::{call::Build, term::Term};

#[derive(Debug)]
pub struct Tree {
    pub root: Node,
    pub columns: Vec<String>,
}

#[derive(Debug)]
pub enum Node {
    /// A column is given by its index in [`Tree::columns`].
    Column(usize),
    Literal(Term),
    Cast {
        operand: Box<Node>,
        to: ColumnType,
        lenient: bool,
    },
    /// A call applies a function or an operator.
    Call {
        name: &'static str,
        build: Build,
        arguments: Vec<Node>,
    },
}

/// Lowering and evaluation recurse this deep, on the stacks of ordinary threads.
const DEPTH_MAX: usize = 128;
const TOKENS_MAX: usize = 10_000;
const TOO_DEEP: &str = "the expression is nested too deeply; split it over several columns";

pub fn parse(sql: &str) -> Result<Tree, String> {
    let tokens = Tokenizer::new(&Landfall, sql).with_unescape(false).tokenize_with_location().map_err(|error| {
        let hint = if sql.contains(r"\'") { r"; a backslash at the end of text is written \\" } else { "" };
        format!("{error}{hint}")
    })?;
    let length = length(&tokens)?;
    // The parser limits its own recursion, but not the depth of a chain such as `1 + 1 + ...`, which it then copies,
    // prints and drops recursively. Only the pages that are touched cost memory.
    let parser = std::thread::Builder::new().stack_size((32 << 20) + length * (32 << 10));
    let parsing =
        parser.spawn(|| parse_without_leak(tokens)).map_err(|error| format!("cannot start a thread: {error}"))?;
    parsing.join().unwrap_or_else(|_| Err("this is not valid SQL".into()))
}

/// Counts the tokens that can add to the tree's depth. The items of a list do not.
fn length(tokens: &[TokenWithSpan]) -> Result<usize, String> {
    let mut length = 0;
    let mut after_comma = false;
    for token in tokens.iter().map(|token| &token.token).filter(|token| !matches!(token, Token::Whitespace(_))) {
        if matches!(token, Token::Word(word) if word.keyword == Keyword::SELECT) {
            return Err("an expression sees one row, so it cannot hold a query; write only what follows SELECT".into());
        }
        length += usize::from(!after_comma && *token != Token::Comma);
        after_comma = *token == Token::Comma;
    }
    match length {
        0 => Err("the expression is empty".into()),
        1..=TOKENS_MAX => Ok(length),
        _ => Err("the expression is too large; split it over several columns".into()),
    }
}

fn parse_without_leak(tokens: Vec<TokenWithSpan>) -> Result<Tree, String> {
    let blanked = keys::blanked(&tokens);
    parse_tokens(tokens).map_err(|error| match blanked {
        Some(blanked) if !keys::is_own(&error) => parse_tokens(blanked).err().unwrap_or_else(|| keys::UNSHOWN.into()),
        _ => error,
    })
}

fn parse_tokens(tokens: Vec<TokenWithSpan>) -> Result<Tree, String> {
    let mut parser = Parser::new(&Landfall).with_recursion_limit(DEPTH_MAX).with_tokens_with_locations(tokens);
    let expr = parser.parse_expr().map_err(|error| match error {
        ParserError::RecursionLimitExceeded => TOO_DEEP.to_owned(),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            format!("this is not valid SQL. {}", message.replace("found: EOF", "found the end"))
        }
    })?;
    let next = parser.peek_token();
    let hint = match &next.token {
        Token::EOF => return convert::tree(&expr),
        Token::Word(word) if word.keyword != Keyword::AS => "; a name with spaces goes in backticks",
        _ => "",
    };
    Err(format!("unexpected `{}`{}, after a complete expression{hint}", next.token, next.span.start))
}

use std::any::TypeId;

use sqlparser::{
    ast::Expr,
    dialect::{Dialect, GenericDialect, Precedence, SparkSqlDialect},
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::Token,
};

/// The dialect has Spark's syntax, except that double quotes make a name, as in standard SQL.
#[derive(Debug)]
pub struct Landfall;

impl Dialect for Landfall {
    /// The tokenizer reads `r'...'` only for the dialects that it knows.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }

    /// A mistake after one of these is reported as such, and not read as a column followed by something else.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        matches!(keyword, Keyword::CASE | Keyword::CAST | Keyword::TRY_CAST | Keyword::NOT)
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_bang_not_operator(&self) -> bool {
        true
    }

    /// The parser would bind `||` as tightly as `*`, and so read `a || b * 2` as `(a || b) * 2`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }

    /// The parser would first try `position(a, b)` as `position(a IN b)`, which doubles its work at each level.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let is_position =
            matches!(&parser.peek_token_ref().token, Token::Word(word) if word.keyword == Keyword::POSITION);
        (is_position && list_follows(parser)).then(|| {
            let name = parser.parse_object_name(false)?;
            parser.parse_function(name)
        })
    }

    /// Spark's dialect is asked here, because it parses `DIV`.
    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        SparkSqlDialect.parse_infix(parser, left, precedence)
    }
}

/// Tells whether the next token is followed by parentheses with a comma directly inside them.
fn list_follows(parser: &Parser) -> bool {
    let mut depth = 0;
    let tokens = (parser.index()..).map(|index| &parser.token_at(index).token);
    for token in tokens.filter(|token| !matches!(token, Token::Whitespace(_))).skip(1) {
        match (token, depth) {
            (Token::LParen, _) => depth += 1,
            (_, 0) | (Token::RParen, 1) | (Token::EOF, _) => break,
            (Token::RParen, _) => depth -= 1,
            (Token::Comma, 1) => return true,
            _ => {}
        }
    }
    false
}

//! sqlparser's PostgreSQL dialect, corrected where it would group operators otherwise than PostgreSQL does.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, ErrorKind};

const INNER: PostgreSqlDialect = PostgreSqlDialect {};

/// Words that sqlparser reserves for another database.
const NOT_RESERVED: [Keyword; 9] = {
    use Keyword::*;
    [SAMPLE, SETTINGS, FORMAT, START, VIEW, OUTPUT, SORT, OPEN, MATCH]
};

type Parsed = Result<Expr, ParserError>;

#[derive(Debug)]
pub struct Corrected;

macro_rules! as_inner {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { INNER.$feature() })* };
}

impl Dialect for Corrected {
    // Not `supports_named_fn_args_with_expr_name`: it parses each argument twice, and so nested calls in exponential time.
    as_inner! {
        allow_extract_custom allow_extract_single_quotes supports_array_typedef_with_brackets
        supports_bitwise_shift_operators supports_comma_separated_trim supports_empty_projections
        supports_filter_during_aggregation supports_group_by_expr supports_interval_options
        supports_notnull_operator supports_geometric_types supports_nested_comments
        supports_numeric_literal_underscores supports_string_escape_constant supports_unicode_string_literal
    }

    fn dialect(&self) -> TypeId {
        INNER.dialect()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        INNER.is_identifier_start(c)
    }

    /// With Hive's backquotes.
    fn is_delimited_identifier_start(&self, c: char) -> bool {
        matches!(c, '"' | '`')
    }

    fn is_custom_operator_part(&self, c: char) -> bool {
        c != '`' && INNER.is_custom_operator_part(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        INNER.is_identifier_part(c)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        INNER.is_reserved_for_identifier(keyword)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        NOT_RESERVED.contains(keyword) || INNER.is_table_alias(keyword, parser)
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        NOT_RESERVED.contains(keyword) || INNER.is_column_alias(keyword, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        INNER.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::*;
        let precedence = match &parser.peek_token_ref().token {
            Tilde
            | TildeAsterisk
            | ExclamationMarkTilde
            | ExclamationMarkTildeAsterisk
            | DoubleTilde
            | DoubleTildeAsterisk
            | ExclamationMarkDoubleTilde
            | ExclamationMarkDoubleTildeAsterisk => Precedence::PgOther,
            Word(word) if word.keyword == Keyword::OPERATOR && parser.peek_nth_token_ref(1).token == LParen => {
                Precedence::PgOther
            }
            Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull") => Precedence::Is,
            _ => return INNER.get_next_precedence(parser),
        };
        Some(Ok(self.prec_value(precedence)))
    }

    /// A sign binds more tightly than `^` and `AT TIME ZONE`, and the other prefixes more loosely than `+`.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, Precedence::AtTz),
            Token::Tilde => (UnaryOperator::BitwiseNot, Precedence::PgOther),
            Token::AtSign => (UnaryOperator::PGAbs, Precedence::PgOther),
            Token::PGSquareRoot => (UnaryOperator::PGSquareRoot, Precedence::PgOther),
            Token::PGCubeRoot => (UnaryOperator::PGCubeRoot, Precedence::PgOther),
            _ => return None,
        };
        parser.advance_token();
        Some(parser.parse_subexpr(self.prec_value(precedence)).map(|expr| Expr::UnaryOp { op, expr: Box::new(expr) }))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Parsed> {
        use Keyword::*;
        let left = || Box::new(left.clone());
        Some(if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            parser.parse_subexpr(precedence).map(|right| Expr::IsDistinctFrom(left(), Box::new(right)))
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            parser.parse_subexpr(precedence).map(|right| Expr::IsNotDistinctFrom(left(), Box::new(right)))
        } else if parser.parse_keyword(COLLATE) {
            parser.parse_object_name(false).map(|collation| Expr::Collate { expr: left(), collation })
        } else if parser.parse_keywords(&[BETWEEN, SYMMETRIC]) {
            parser.parse_between(*left(), false).map(either_way)
        } else if parser.parse_keywords(&[NOT, BETWEEN, SYMMETRIC]) {
            let not = |inside| Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(either_way(inside)) };
            parser.parse_between(*left(), false).map(not)
        } else if matches!(&parser.peek_token_ref().token, Token::Word(word) if word.value.eq_ignore_ascii_case("isnull"))
        {
            parser.advance_token();
            Ok(Expr::IsNull(left()))
        } else {
            return None;
        })
    }
}

fn either_way(between: Expr) -> Expr {
    let mut swapped = between.clone();
    if let Expr::Between { low, high, .. } = &mut swapped {
        std::mem::swap(low, high);
    }
    Expr::BinaryOp { left: Box::new(between), op: BinaryOperator::Or, right: Box::new(swapped) }
}

/// Spells out what sqlparser knows only in another form.
pub fn respelled(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut spelled, mut last) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), Keyword::NoKeyword);
    let mut tokens = tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).peekable();
    while let Some(mut token) = tokens.next() {
        if let Token::Word(word) = &mut token.token
            && is_name(
                spelled.last().map(|before| &before.token),
                word.keyword,
                tokens.peek().map(|after| &after.token),
            )
        {
            word.keyword = Keyword::NoKeyword;
        }
        let keyword = if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
        match (last, keyword) {
            _ if let Some(parts) = operator_and_sign(&token.token) => {
                spelled.extend(parts.map(|part| TokenWithSpan::new(part, token.span)))
            }
            (Keyword::LEADING | Keyword::TRAILING | Keyword::BOTH, Keyword::FROM) => {
                spelled.extend([TokenWithSpan::new(Token::SingleQuotedString(" ".to_owned()), token.span), token]);
            }
            // No table has children.
            (Keyword::FROM | Keyword::JOIN | Keyword::TRUNCATE, Keyword::ONLY) => {}
            _ => spelled.push(token),
        }
        last = keyword;
    }
    spelled
}

/// Whether a word that sqlparser would take for a keyword is a name in this place.
fn is_name(before: Option<&Token>, keyword: Keyword, after: Option<&Token>) -> bool {
    let starts_value = match before {
        Some(Token::Word(word)) => matches!(word.keyword, Keyword::SELECT | Keyword::BY | Keyword::WHERE),
        other => other == Some(&Token::Comma),
    };
    match keyword {
        Keyword::TOP => true,
        Keyword::INTERVAL if starts_value => !matches!(
            after,
            Some(
                Token::SingleQuotedString(_)
                    | Token::EscapedStringLiteral(_)
                    | Token::Number(..)
                    | Token::Placeholder(_)
                    | Token::LParen
            )
        ),
        _ => {
            before == Some(&Token::Period)
                && after != Some(&Token::LParen)
                && matches!(
                    keyword,
                    Keyword::USER
                        | Keyword::INTERVAL
                        | Keyword::TRIM
                        | Keyword::EXISTS
                        | Keyword::CURRENT_USER
                        | Keyword::CASE
                        | Keyword::NOT
                )
        }
    }
}

/// `a>-1` is `a > -1`.
fn operator_and_sign(token: &Token) -> Option<[Token; 2]> {
    let Token::CustomBinaryOperator(written) = token else { return None };
    let (operator, sign) = written
        .strip_suffix('-')
        .map(|rest| (rest, Token::Minus))
        .or(written.strip_suffix('+').map(|rest| (rest, Token::Plus)))?;
    let known = [
        Token::Gt,
        Token::GtEq,
        Token::Lt,
        Token::LtEq,
        Token::Neq,
        Token::Arrow,
        Token::LongArrow,
        Token::ShiftLeft,
        Token::ShiftRight,
    ];
    known.into_iter().find(|known| known.to_string() == operator).map(|operator| [operator, sign])
}

/// Where sqlparser stops at one of these words, the statement is most likely right and only beyond it.
pub fn explained(error: Error) -> Error {
    let stopped_at = |word: &&str| {
        error.kind == ErrorKind::Syntax && error.message.to_uppercase().contains(&format!("FOUND: {word} "))
    };
    let word = ["EXCLUDE", "USING", "SIMILAR", "SEARCH", "CYCLE", "VARIADIC", "SYMMETRIC"].into_iter().find(stopped_at);
    word.map_or(error, |word| Error::unsupported(format!("{word} in this place")))
}

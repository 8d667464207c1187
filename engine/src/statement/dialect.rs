//! sqlparser's PostgreSQL dialect, corrected where it would group operators otherwise than PostgreSQL does.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, ErrorKind};

const INNER: PostgreSqlDialect = PostgreSqlDialect {};

type Parsed = Result<Expr, ParserError>;

#[derive(Debug)]
pub struct Corrected;

macro_rules! as_inner {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { INNER.$feature() })* };
}

impl Dialect for Corrected {
    as_inner! {
        allow_extract_custom allow_extract_single_quotes supports_array_typedef_with_brackets
        supports_bitwise_shift_operators supports_comma_separated_trim supports_empty_projections
        supports_filter_during_aggregation supports_group_by_expr supports_interval_options
        supports_named_fn_args_with_expr_name supports_notnull_operator
    }

    fn dialect(&self) -> TypeId {
        INNER.dialect()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        INNER.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        INNER.is_identifier_part(c)
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        INNER.is_reserved_for_identifier(keyword)
    }

    /// A word that sqlparser reserves for another database is an ordinary alias.
    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        matches!(keyword, Keyword::TOP | Keyword::SAMPLE | Keyword::SETTINGS | Keyword::FORMAT | Keyword::START)
            || INNER.is_table_alias(keyword, parser)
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

    /// A sign binds more tightly than `^` and `AT TIME ZONE`.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        parser.consume_token(&Token::Minus).then(|| {
            let expr = Box::new(parser.parse_subexpr(self.prec_value(Precedence::AtTz))?);
            Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr })
        })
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
    let (mut spelled, mut last) = (Vec::with_capacity(tokens.len()), Keyword::NoKeyword);
    for token in tokens {
        let keyword = if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
        match (last, keyword) {
            _ if matches!(token.token, Token::Whitespace(_)) => continue,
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

/// Where sqlparser stops at one of these words, the statement is most likely right and only beyond it.
pub fn explained(error: Error) -> Error {
    let stopped_at = |word: &&str| {
        error.kind == ErrorKind::Syntax && error.message.to_uppercase().contains(&format!("FOUND: {word} "))
    };
    let word = ["EXCLUDE", "USING", "SIMILAR", "SEARCH", "CYCLE", "VARIADIC", "SYMMETRIC"].into_iter().find(stopped_at);
    word.map_or(error, |word| Error::unsupported(format!("{word} in this place")))
}

//! Refuses statements that are too large to plan, before anything recurses over them.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 16 << 20;
/// A chain such as `a + b + …` is a tree as deep as it is long.
const MAX_DEPTH: usize = 1000;

pub fn check_size(sql: &str) -> Result<()> {
    (sql.len() <= MAX_BYTES)
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::Limit, "the text of the statements is longer than 16 MiB"))
}

/// What one pair of parentheses holds so far.
#[derive(Default)]
struct Level {
    /// Operators in the current item of a list.
    operators: usize,
    /// Joins and set operations, which go on across commas.
    relations: usize,
    /// The depth of the deepest parentheses in the current item.
    inner: usize,
    deepest_item: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.relations + self.deepest_item.max(self.operators + self.inner)
    }

    fn end_item(&mut self) {
        self.deepest_item =
            self.deepest_item.max(std::mem::take(&mut self.operators) + std::mem::take(&mut self.inner));
    }
}

/// Estimates from above how deep a tree the tokens make.
pub fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket => {
                level.operators += usize::from(token.token == Token::LBracket);
                outer.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket => {
                let depth = std::mem::replace(&mut level, outer.pop().unwrap_or_default()).depth();
                level.inner = level.inner.max(depth + 1);
            }
            Token::SemiColon => level = Level::default(),
            Token::Comma => level.end_item(),
            Token::Word(word) => match word.keyword {
                Keyword::WHEN | Keyword::SELECT => level.end_item(),
                Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::JOIN => level.relations += 1,
                Keyword::AND
                | Keyword::OR
                | Keyword::XOR
                | Keyword::NOT
                | Keyword::IS
                | Keyword::IN
                | Keyword::LIKE
                | Keyword::ILIKE
                | Keyword::BETWEEN
                | Keyword::SIMILAR
                | Keyword::AT
                | Keyword::COLLATE
                | Keyword::NOTNULL
                | Keyword::OPERATOR
                | Keyword::REGEXP
                | Keyword::RLIKE
                | Keyword::OVERLAPS
                | Keyword::MEMBER => level.operators += 1,
                _ => {}
            },
            Token::Whitespace(_)
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Placeholder(_)
            | Token::Period => {}
            _ => level.operators += 1,
        }
        if level.depth() + outer.len() > MAX_DEPTH {
            let message = format!(
                "the statement nests or chains more than {MAX_DEPTH} operators: use IN for a long list of values"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
    }
    Ok(())
}

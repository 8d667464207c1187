//! Parses logmill's own statements, and hands queries and expressions to sqlparser.

use std::sync::Arc;

use datafusion::common::format::ExplainFormat;
use datafusion::logical_expr::ExplainOption;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};
use logmill_catalog::{Assertion, Column, Options};

use super::dialect::{self, Corrected};
use super::{Define, Insert, Kind, Name, Orchestrate, Query, Show, Statement, Write, folded, limits};
use crate::{Error, ErrorKind, Result};

const MAX_NESTING: usize = 200;
/// The first words of PostgreSQL's statements that logmill does not have.
const OTHER_STATEMENTS: &str = "ALTER ANALYZE ANALYSE CALL CHECKPOINT CLUSTER COMMENT CREATE DO DROP IMPORT LISTEN LOAD \
                                LOCK MERGE NOTIFY REFRESH REINDEX SECURITY UPDATE";

pub struct Grammar<'a> {
    sql: &'a str,
    /// The last place that was looked up in `sql`, and its offset.
    mark: (Location, usize),
    pub(super) parser: Parser<'static>,
}

impl<'a> Grammar<'a> {
    pub fn new(sql: &'a str) -> Result<Self> {
        limits::check_size(sql)?;
        let tokens = Tokenizer::new(&Corrected, sql).tokenize_with_location().map_err(ParserError::from)?;
        limits::check_depth(&tokens)?;
        let parser = Parser::new(&Corrected)
            .with_recursion_limit(MAX_NESTING)
            .with_tokens_with_locations(dialect::respelled(tokens));
        Ok(Grammar { sql, mark: (Location::new(1, 1), 0), parser })
    }

    pub fn statements(mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while self.parser.consume_token(&Token::SemiColon) {}
            if self.parser.peek_token_ref().token == Token::EOF {
                return Ok(statements);
            }
            let whole = self.statement().and_then(|statement| {
                if self.at_end() { Ok(statement) } else { self.expected("the end of the statement") }
            });
            statements.push(whole.map_err(dialect::explained)?);
        }
    }

    pub fn whole<T>(mut self, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = part(&mut self)?;
        self.parser.expect_token(&Token::EOF)?;
        Ok(parsed)
    }

    pub(super) fn statement(&mut self) -> Result<Statement> {
        let (kind, text) = self.with_text(Self::kind)?;
        let text = match &kind {
            Kind::Define(Define::Role { name, create, .. }) if super::may_hold_password(text) => {
                format!("{} ROLE {name} PASSWORD …", if *create { "CREATE" } else { "ALTER" }).into()
            }
            Kind::Orchestrate(inner) if let Orchestrate::CreateChannel { name, .. } = &**inner => {
                format!("CREATE CHANNEL {name} …").into()
            }
            _ if !matches!(kind, Kind::Query(_)) && super::has_login(text) => {
                "a statement with credentials in a URL".into()
            }
            _ => text.into(),
        };
        Ok(Statement { kind, text })
    }

    fn kind(&mut self) -> Result<Kind> {
        if let Some(insert) = self.insert_after_with()? {
            return Ok(Kind::Write(Write::Insert(insert)));
        }
        if self.starts_query() {
            return Ok(Kind::Query(self.query()?));
        }
        for group in [
            Self::pipeline_statement,
            Self::hive_statement,
            Self::copy_statement,
            Self::correction,
            Self::session_statement,
            Self::access_statement,
        ] {
            if let Some(kind) = group(self)? {
                return Ok(kind);
            }
        }
        Ok(if self.words("EXPLAIN") {
            self.explain()?
        } else if let Some(opening) = self.any_of(["INSERT INTO", "INSERT OVERWRITE"]) {
            Kind::Write(Write::Insert(self.insert(opening != "INSERT INTO")?))
        } else if self.words("CREATE TABLE") || self.words("CREATE UNLOGGED TABLE") {
            Kind::Define(self.create_table(false)?)
        } else if self.words("CREATE EXTERNAL TABLE") {
            Kind::Define(self.create_table(true)?)
        } else if self.words("CREATE VIEW") {
            Kind::Define(self.create_view(false)?)
        } else if self.words("CREATE OR REPLACE VIEW") {
            Kind::Define(self.create_view(true)?)
        } else if self.words("ALTER TABLE") {
            self.alter_table()?
        } else if self.words("CREATE ASSERTION") {
            Kind::Define(self.create_assertion()?)
        } else if self.words("DROP ASSERTION") {
            let (if_exists, name) = (self.words("IF EXISTS"), self.name()?);
            Kind::Define(Define::DropAssertion { if_exists, name, table: self.after("ON", Self::table)? })
        } else if self.words("VALIDATE") {
            self.words("TABLE");
            Kind::Validate { table: self.table()?, partition: self.partition()? }
        } else if self.words("SHOW") {
            Kind::Show(Show::Setting(self.setting()?))
        } else {
            let [first, second] = [0, 1].map(|at| self.parser.peek_nth_token(at).to_string().to_uppercase());
            return match &*first {
                "CREATE" | "ALTER" | "DROP" => Err(Error::unsupported(format!("{first} {second}"))),
                _ if OTHER_STATEMENTS.split(' ').any(|known| known == first) => Err(Error::unsupported(first)),
                _ => self.expected("a statement"),
            };
        })
    }

    pub(super) fn starts_query(&self) -> bool {
        self.is_next(&Token::LParen) || ["SELECT", "WITH", "VALUES", "TABLE"].iter().any(|word| self.comes(word))
    }

    pub fn query(&mut self) -> Result<Query> {
        if self.words("TABLE") {
            return super::parse_query(&format!("SELECT * FROM {}", self.with_text(Self::table)?.1));
        }
        Ok(self.parser.parse_query()?.into())
    }

    fn explain(&mut self) -> Result<Kind> {
        let mut options = ExplainOption::default();
        let listed =
            self.is_next(&Token::LParen) && !self.parser.peek_nth_token(1).to_string().eq_ignore_ascii_case("select");
        let mut option = |grammar: &mut Self| {
            let (name, value) = match grammar.any_of(["ANALYZE", "ANALYSE", "VERBOSE", "FORMAT"]) {
                Some("FORMAT") => ("FORMAT", grammar.value()?),
                Some(name) if !listed => (name, "on".to_owned()),
                None if !listed => return Ok(false),
                name => (name.map_or_else(|| grammar.name().map(|_| ""), Ok)?, grammar.option_value()?),
            };
            match (name, &*value.to_lowercase()) {
                ("FORMAT", "text" | "indent") => options.format = ExplainFormat::Indent,
                ("FORMAT", "tree") => options.format = ExplainFormat::Tree,
                ("FORMAT", other) => return Err(Error::unsupported(format!("EXPLAIN in the format {other}"))),
                ("VERBOSE", _) => options.verbose = logmill_values::scalar::parse_bool(&value)?,
                ("", _) => {}
                _ => options.analyze = logmill_values::scalar::parse_bool(&value)?,
            }
            Ok(true)
        };
        if listed {
            self.parenthesized(|grammar| grammar.list(&mut option))?;
        }
        while !listed && option(self)? {}
        if !self.starts_query() {
            return Err(Error::unsupported("EXPLAIN of anything but a query, COPY INTO, a pipeline or a rerun"));
        }
        Ok(Kind::Explain { query: self.query()?, options })
    }

    /// Hive has no other place for the `WITH` of an `INSERT`'s query.
    fn insert_after_with(&mut self) -> Result<Option<Insert>> {
        let (start, with_token) =
            (self.parser.index(), ast::helpers::attached_token::AttachedToken(self.parser.peek_token()));
        if !self.comes("WITH") {
            return Ok(None);
        }
        let recursive = self.any_of(["WITH RECURSIVE", "WITH"]) != Some("WITH");
        let cte_tables = self.list(|grammar| Ok(grammar.parser.parse_cte()?))?;
        let Some(opening) = self.any_of(["INSERT INTO", "INSERT OVERWRITE"]) else {
            (start..self.parser.index()).for_each(|_| self.parser.prev_token());
            return Ok(None);
        };
        let mut insert = self.insert(opening != "INSERT INTO")?;
        match Arc::make_mut(&mut insert.query).with.replace(ast::With { with_token, recursive, cte_tables }) {
            Some(_) => Err(Error::unsupported("WITH both before INSERT and in its query")),
            None => Ok(Some(insert)),
        }
    }

    fn insert(&mut self, overwrite: bool) -> Result<Insert> {
        if self.comes("DIRECTORY") || self.comes("LOCAL DIRECTORY") {
            return Err(Error::unsupported("INSERT OVERWRITE DIRECTORY, as opposed to COPY … TO,"));
        }
        self.words("TABLE");
        let (table, partition) = (self.table()?, self.after("PARTITION", Self::insert_partition)?);
        let if_not_exists = overwrite && self.words("IF NOT EXISTS");
        self.after("AS", Self::name)?;
        let insert =
            Insert { table, overwrite, partition, if_not_exists, columns: self.column_names()?, query: self.query()? };
        match self.any_of(["ON CONFLICT", "RETURNING"]) {
            Some(clause) => Err(Error::unsupported(format!("INSERT … {clause}"))),
            None => Ok(insert),
        }
    }

    /// A list in parentheses, unless they hold a query or are not there.
    pub(super) fn column_names(&mut self) -> Result<Vec<String>> {
        let is_list = self.is_next(&Token::LParen)
            && matches!(self.parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen);
        if is_list { self.parenthesized(|grammar| grammar.list(Self::name)) } else { Ok(Vec::new()) }
    }

    fn create_view(&mut self, replace: bool) -> Result<Define> {
        let (view, names) = (self.table()?, self.column_names()?);
        if self.words("WITH")
            && self.parenthesized(|grammar| grammar.name().and_then(|name| Ok((name, grammar.option_value()?))))?.0
                != "security_barrier"
        {
            return Err(Error::unsupported("a view's option other than security_barrier, which every view has,"));
        }
        self.expect("AS")?;
        Ok(Define::CreateView { view, replace, names, query: self.with_text(Self::query)?.1.to_owned() })
    }

    fn create_assertion(&mut self) -> Result<Define> {
        let name = self.name()?;
        self.expect("ON")?;
        let table = self.table()?;
        self.expect("CHECK")?;
        Ok(Define::CreateAssertion { table, assertion: self.assertion(name)? })
    }

    pub(super) fn assertion(&mut self, name: String) -> Result<Assertion> {
        let check = self.parenthesized(Self::expression_text)?;
        let warn_only = !self.words("ON VIOLATION FAIL") && self.words("ON VIOLATION WARN");
        Ok(Assertion { name, check, warn_only })
    }

    /// `(name = value, …)`
    pub(super) fn options(&mut self) -> Result<Options> {
        let option = |grammar: &mut Self| {
            let name = grammar.value()?.to_lowercase();
            grammar.parser.expect_token(&Token::Eq)?;
            Ok((name, grammar.value()?))
        };
        self.distinct_pairs(option)
    }

    /// A list of names and values in parentheses, with no name twice.
    pub(super) fn distinct_pairs(&mut self, pair: impl Fn(&mut Self) -> Result<(String, String)>) -> Result<Options> {
        let mut options = Options::new();
        for (name, value) in self.parenthesized(|grammar| grammar.list(&pair))? {
            if options.insert(name.clone(), value).is_some() {
                return Err(Error::new(ErrorKind::InvalidOption, format!("{name} is given twice")));
            }
        }
        Ok(options)
    }

    /// What follows an option's name in parentheses. Nothing means `on`.
    pub(super) fn option_value(&mut self) -> Result<String> {
        let _ = self.parser.consume_token(&Token::Eq);
        if self.is_next(&Token::Comma) || self.is_next(&Token::RParen) { Ok("on".to_owned()) } else { self.value() }
    }

    /// A string, a number or a word.
    pub(super) fn value(&mut self) -> Result<String> {
        let sign = if self.parser.consume_token(&Token::Minus) { "-" } else { "" };
        let _ = self.parser.consume_token(&Token::Plus);
        let value = match self.parser.peek_token().token {
            Token::Number(number, _) => format!("{sign}{number}"),
            Token::Word(word) => word.value,
            _ => return self.string(),
        };
        self.parser.advance_token();
        Ok(value)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let text = match self.parser.peek_token().token {
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text,
            Token::DollarQuotedString(quoted) => quoted.value,
            _ => return self.expected("a string in single quotes"),
        };
        self.parser.advance_token();
        Ok(text)
    }

    /// An expression as the user wrote it.
    pub(super) fn expression_text(&mut self) -> Result<String> {
        Ok(self.with_text(|grammar| Ok(grammar.parser.parse_expr()?))?.1.to_owned())
    }

    pub(super) fn with_text<T>(&mut self, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, &'a str)> {
        let start = self.offset(self.parser.peek_token_ref().span.start);
        let parsed = part(self)?;
        self.parser.prev_token();
        let end = self.parser.next_token().span.end;
        Ok((parsed, &self.sql[start..self.offset(end).max(start)]))
    }

    /// Places are looked up in order, so a long script is walked once.
    pub(super) fn offset(&mut self, wanted: Location) -> usize {
        let (at, offset) = &mut self.mark;
        for c in self.sql[*offset..].chars() {
            if *at >= wanted {
                break;
            }
            *at = if c == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
            *offset += c.len_utf8();
        }
        *offset
    }

    pub(super) fn name(&mut self) -> Result<String> {
        checked_name(&self.parser.parse_identifier()?)
    }

    pub(super) fn dotted_name(&mut self) -> Result<Vec<String>> {
        let name = self.parser.parse_object_name(false)?;
        match name.0.iter().filter_map(|part| part.as_ident()).collect::<Vec<_>>()[..] {
            // Hive 2 prints a database and its table in one pair of backquotes.
            [both] if both.quote_style == Some('`') => {
                both.value.split('.').map(|part| checked_name(&ast::Ident::new(part))).collect()
            }
            ref parts => parts.iter().copied().map(checked_name).collect(),
        }
    }

    pub(super) fn table(&mut self) -> Result<Name> {
        Name::of_parts(self.dotted_name()?)
    }

    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.parser.expect_token(&Token::LParen)?;
        let value = inside(self)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(value)
    }

    /// Takes the words if they all come next. They need not be keywords of sqlparser.
    pub(super) fn words(&mut self, words: &str) -> bool {
        let found = self.comes(words);
        words.split(' ').filter(|_| found).for_each(|_| self.parser.advance_token());
        found
    }

    pub(super) fn comes(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(at, wanted)| match &self.parser.peek_nth_token_ref(at).token {
            Token::Word(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted),
            _ => false,
        })
    }

    pub(super) fn is_next(&self, token: &Token) -> bool {
        self.parser.peek_token_ref().token == *token
    }

    /// Takes the first of the phrases that comes next.
    pub(super) fn any_of<const N: usize>(&mut self, phrases: [&'static str; N]) -> Option<&'static str> {
        phrases.into_iter().find(|phrase| self.words(phrase))
    }

    pub(super) fn after<T>(&mut self, words: &str, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.words(words).then(|| part(self)).transpose()
    }

    pub(super) fn expect(&mut self, words: &str) -> Result<()> {
        if self.words(words) { Ok(()) } else { self.expected(words) }
    }

    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected(what, self.parser.peek_token())?)
    }

    pub(super) fn at_end(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::SemiColon | Token::EOF)
    }
}

fn checked_name(identifier: &ast::Ident) -> Result<String> {
    check_name(&identifier.value).map(|()| folded(identifier))
}

pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > Column::MAX_NAME_BYTES || name.contains('\0') {
        let start = &name[..name.floor_char_boundary(Column::MAX_NAME_BYTES)];
        return Err(Error::new(
            ErrorKind::Syntax,
            format!("a name must have 1 to {} bytes and no NUL: {start:?}", Column::MAX_NAME_BYTES),
        ));
    }
    Ok(())
}

//! Parses logmill's own statements, and hands queries and expressions to sqlparser.

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};
use logmill_catalog::{Assertion, Column, Options, Partition, TableName};

use super::{Copy, Define, Kind, Show, Statement, Write, folded, limits};
use crate::{DATABASE, Error, ErrorKind, Result};

const MAX_NESTING: usize = 200;

pub struct Grammar<'a> {
    sql: &'a str,
    pub(super) parser: Parser<'static>,
}

impl<'a> Grammar<'a> {
    pub fn new(sql: &'a str) -> Result<Self> {
        limits::check_size(sql)?;
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location().map_err(ParserError::from)?;
        limits::check_depth(&tokens)?;
        Ok(Grammar {
            sql,
            parser: Parser::new(&PostgreSqlDialect {})
                .with_recursion_limit(MAX_NESTING)
                .with_tokens_with_locations(tokens),
        })
    }

    pub fn statements(mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while self.parser.consume_token(&Token::SemiColon) {}
            if self.parser.peek_token().token == Token::EOF {
                return Ok(statements);
            }
            statements.push(Statement(self.statement()?));
            if !self.at_end() {
                return self.expected("the end of the statement");
            }
        }
    }

    pub fn whole_expression(mut self) -> Result<ast::Expr> {
        let expression = self.parser.parse_expr()?;
        self.parser.expect_token(&Token::EOF)?;
        Ok(expression)
    }

    fn statement(&mut self) -> Result<Kind> {
        Ok(if self.words("COPY INTO") {
            Kind::Write(Write::Copy(self.copy(false)?))
        } else if self.words("EXPLAIN COPY INTO") {
            Kind::Write(Write::Copy(self.copy(true)?))
        } else if let Some(correction) = self.correction()? {
            correction
        } else if self.words("CREATE TABLE") {
            Kind::Define(self.create_table()?)
        } else if self.words("ALTER TABLE") {
            self.alter_table()?
        } else if self.words("DROP TABLE") {
            Kind::Define(Define::DropTables { if_exists: self.words("IF EXISTS"), tables: self.list(Self::table)? })
        } else if self.words("CREATE ASSERTION") {
            Kind::Define(self.create_assertion()?)
        } else if self.words("DROP ASSERTION") {
            let (if_exists, name) = (self.words("IF EXISTS"), self.name()?);
            Kind::Define(Define::DropAssertion {
                if_exists,
                name,
                table: self.words("ON").then(|| self.table()).transpose()?,
            })
        } else if self.words("VALIDATE") {
            self.words("TABLE");
            Kind::Validate { table: self.table()?, partition: self.partition()? }
        } else if self.words("DESCRIBE")
            || self.words("DESC")
            || self.words("SHOW COLUMNS FROM")
            || self.words("SHOW COLUMNS IN")
        {
            self.words("TABLE");
            Kind::Show(Show::Columns(self.any_table()?))
        } else if self.words("SHOW TABLES") {
            Kind::Show(Show::Tables)
        } else if self.words("SHOW PARTITIONS") {
            Kind::Show(Show::Partitions { table: self.table()?, partition: self.partition()? })
        } else if self.words("SHOW") {
            Kind::Show(Show::Setting(self.setting()?))
        } else if self.words("SET SESSION") || self.words("SET") {
            self.set()?
        } else if self.words("RESET") {
            Kind::Set { name: self.setting()?, value: None }
        } else {
            self.standard()?
        })
    }

    /// The part of sqlparser's grammar that logmill allows.
    fn standard(&mut self) -> Result<Kind> {
        use ast::{Statement as Sql, TransactionIsolationLevel as Level, TransactionMode as Mode};
        let opening = [0, 1].map(|at| self.parser.peek_nth_token(at).to_string().to_uppercase());
        Ok(match self.parser.parse_statement()? {
            Sql::Explain { statement, .. } if !matches!(*statement, Sql::Query(_)) => {
                return Err(Error::unsupported("EXPLAIN of anything but a query"));
            }
            query @ (Sql::Query(_) | Sql::Explain { .. }) => Kind::Query(Box::new(query)),
            Sql::Insert(insert) => match &insert.table {
                ast::TableObject::TableName(name) if !insert.overwrite && !insert.replace_into => {
                    Kind::Write(Write::Insert { table: user_table(table_name(name)?)?, insert: Box::new(insert) })
                }
                _ => return Err(Error::unsupported("this form of INSERT")),
            },
            Sql::StartTransaction { modes, .. } => match modes.iter().find(|mode| {
                matches!(mode, Mode::IsolationLevel(Level::RepeatableRead | Level::Serializable | Level::Snapshot))
            }) {
                Some(mode) => return Err(Error::unsupported(mode)),
                None => Kind::Begin,
            },
            Sql::Deallocate { name, .. } => Kind::Deallocate { all: folded(&name) == "all" },
            Sql::Commit { chain: false, .. } => Kind::Commit,
            Sql::Rollback { chain: false, savepoint: None } => Kind::Rollback,
            Sql::Copy { .. } => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "this COPY is not supported: load files with COPY INTO table FROM 'path'",
                ));
            }
            _ if ["CREATE", "ALTER", "DROP"].contains(&&*opening[0]) => {
                return Err(Error::unsupported(opening.join(" ")));
            }
            _ => return Err(Error::unsupported(&opening[0])),
        })
    }

    fn copy(&mut self, dry_run: bool) -> Result<Copy> {
        let table = self.table()?;
        self.expect("FROM")?;
        let mut copy = Copy {
            table,
            paths: self.list(Self::string)?,
            overwrite: false,
            dry_run,
            quiet: false,
            options: Options::new(),
            filter: None,
        };
        loop {
            if self.words("OVERWRITE") {
                copy.overwrite = true;
            } else if self.words("QUIET") {
                copy.quiet = true;
            } else if copy.options.is_empty() && self.words("WITH") {
                copy.options = self.options()?;
            } else if copy.filter.is_none() && self.words("WHERE") {
                copy.filter = Some(self.expression_text()?);
            } else {
                return Ok(copy);
            }
        }
    }

    fn create_assertion(&mut self) -> Result<Define> {
        let name = self.name()?;
        self.expect("ON")?;
        let table = self.table()?;
        self.expect("CHECK")?;
        let check = self.parenthesized(Self::expression_text)?;
        let warn_only = !self.words("ON VIOLATION FAIL") && self.words("ON VIOLATION WARN");
        Ok(Define::CreateAssertion { table, assertion: Assertion { name, check, warn_only } })
    }

    fn setting(&mut self) -> Result<String> {
        Ok(if self.words("TIME ZONE") {
            "timezone".to_owned()
        } else if self.words("TRANSACTION ISOLATION LEVEL") {
            "transaction_isolation".to_owned()
        } else {
            self.parser.parse_object_name(false)?.to_string().to_lowercase()
        })
    }

    fn set(&mut self) -> Result<Kind> {
        let name = self.setting()?;
        let _ = self.words("TO") || self.parser.consume_token(&Token::Eq);
        Ok(Kind::Set {
            name,
            value: (!self.words("DEFAULT"))
                .then(|| self.list(Self::value))
                .transpose()?
                .map(|values| values.join(", ")),
        })
    }

    pub(super) fn partition(&mut self) -> Result<Option<Partition>> {
        let spec = |grammar: &mut Self| {
            let column = grammar.name()?;
            grammar.parser.expect_token(&Token::Eq)?;
            grammar.words("DATE");
            Ok(format!("{column}={}", grammar.string()?).parse::<Partition>()?)
        };
        self.words("PARTITION").then(|| self.parenthesized(spec)).transpose()
    }

    /// `(name = value, …)`
    pub(super) fn options(&mut self) -> Result<Options> {
        let option = |grammar: &mut Self| {
            let name = grammar.value()?.to_lowercase();
            grammar.parser.expect_token(&Token::Eq)?;
            Ok((name, grammar.value()?))
        };
        let mut options = Options::new();
        for (name, value) in self.parenthesized(|grammar| grammar.list(option))? {
            if options.insert(name.clone(), value).is_some() {
                return Err(Error::new(ErrorKind::InvalidOption, format!("{name} is given twice")));
            }
        }
        Ok(options)
    }

    /// A string, a number or a word.
    pub(super) fn value(&mut self) -> Result<String> {
        let sign = if self.parser.consume_token(&Token::Minus) { "-" } else { "" };
        let value = match self.parser.peek_token().token {
            Token::Number(number, _) => format!("{sign}{number}"),
            Token::Word(word) => word.value,
            _ => return self.string(),
        };
        self.parser.advance_token();
        Ok(value)
    }

    fn string(&mut self) -> Result<String> {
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
        let start = self.parser.peek_token().span.start;
        self.parser.parse_expr()?;
        self.parser.prev_token();
        let end = self.parser.next_token().span.end;
        Ok(self.sql[self.offset(start)..self.offset(end)].to_owned())
    }

    fn offset(&self, location: Location) -> usize {
        let line: usize = self.sql.split_inclusive('\n').take(location.line as usize - 1).map(str::len).sum();
        line + self.sql[line..].chars().take(location.column as usize - 1).map(char::len_utf8).sum::<usize>()
    }

    pub(super) fn name(&mut self) -> Result<String> {
        checked_name(&self.parser.parse_identifier()?)
    }

    pub(super) fn table(&mut self) -> Result<TableName> {
        user_table(self.any_table()?)
    }

    fn any_table(&mut self) -> Result<TableName> {
        table_name(&self.parser.parse_object_name(false)?)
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
        let is = |(at, wanted): (usize, &str)| match &self.parser.peek_nth_token_ref(at).token {
            Token::Word(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted),
            _ => false,
        };
        let found = words.split(' ').enumerate().all(is);
        words.split(' ').filter(|_| found).for_each(|_| self.parser.advance_token());
        found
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
    let name = folded(identifier);
    if name.is_empty() || name.len() > Column::MAX_NAME_BYTES || name.contains('\0') {
        return Err(Error::new(
            ErrorKind::Syntax,
            format!("a name must have 1 to {} bytes and no NUL: {name:?}", Column::MAX_NAME_BYTES),
        ));
    }
    Ok(name)
}

fn table_name(name: &ast::ObjectName) -> Result<TableName> {
    let parts = name.0.iter().filter_map(|part| part.as_ident()).map(checked_name).collect::<Result<Vec<_>>>()?;
    match &parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [name] => Ok(TableName::public(name)),
        [schema, name] | [DATABASE, schema, name] => {
            Ok(TableName { schema: (*schema).to_owned(), name: (*name).to_owned() })
        }
        _ => Err(Error::no_table(name)),
    }
}

fn user_table(name: TableName) -> Result<TableName> {
    match name.schema.as_str() {
        TableName::DEFAULT_SCHEMA => Ok(name),
        crate::system::SCHEMA => {
            Err(Error::new(ErrorKind::InvalidStatement, format!("{name} is a system table, which can only be queried")))
        }
        schema => Err(Error::new(ErrorKind::UndefinedObject, format!("schema \"{schema}\" does not exist"))),
    }
}

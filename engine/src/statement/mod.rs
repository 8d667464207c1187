//! The statements that logmill runs.

mod grammar;
mod limits;
mod tables;

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use logmill_catalog::{Assertion, ColumnType, LoadId, Options, Partition, TableName};

use crate::{Error, ErrorKind, Result};
use grammar::Grammar;

#[derive(Debug, Clone)]
pub struct Statement(pub(crate) Kind);

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    /// A query, or the `EXPLAIN` of one.
    Query(Box<ast::Statement>),
    Write(Write),
    Define(Define),
    Show(Show),
    /// No table means all of them.
    Vacuum {
        table: Option<TableName>,
        retain_micros: Option<i64>,
    },
    Validate {
        table: TableName,
        partition: Option<Partition>,
    },
    Begin,
    Commit,
    Rollback,
    /// Drivers send it to free their prepared statements, which the server keeps.
    Deallocate {
        all: bool,
    },
    /// No value resets it.
    Set {
        name: String,
        value: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum Write {
    Copy(Copy),
    Insert {
        table: TableName,
        insert: Box<ast::Insert>,
    },
    /// The condition may call the table `alias`.
    Delete {
        table: TableName,
        alias: String,
        condition: String,
    },
    Truncate(TableName),
    Undo(LoadId),
    Optimize {
        table: TableName,
        partition: Option<Partition>,
    },
    Columns {
        table: TableName,
        changes: Vec<ColumnChange>,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum ColumnChange {
    Add { name: String, kind: ColumnType, if_not_exists: bool },
    Drop { name: String, if_exists: bool },
    Rename { name: String, to: String },
    Retype { name: String, kind: ColumnType },
    OnLoad { name: String, expression: Option<String> },
}

#[derive(Debug, Clone)]
pub(crate) struct Copy {
    pub table: TableName,
    pub paths: Vec<String>,
    pub overwrite: bool,
    /// `EXPLAIN`: everything but publishing.
    pub dry_run: bool,
    /// A run that finds nothing new is neither recorded nor reported.
    pub quiet: bool,
    pub options: Options,
    pub filter: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Define {
    CreateTable { table: TableName, if_not_exists: bool, columns: Vec<(String, ColumnType)>, properties: Options },
    DropTables { tables: Vec<TableName>, if_exists: bool },
    SetProperties { table: TableName, set: Options, unset: Vec<String> },
    CreateAssertion { table: TableName, assertion: Assertion },
    DropAssertion { name: String, table: Option<TableName>, if_exists: bool },
}

#[derive(Debug, Clone)]
pub(crate) enum Show {
    Tables,
    Partitions { table: TableName, partition: Option<Partition> },
    Columns(TableName),
    Setting(String),
}

/// Blank text and comments give no statements.
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    Grammar::new(sql)?.statements()
}

/// For an expression that was kept as text.
pub(crate) fn parse_expression(sql: &str) -> Result<ast::Expr> {
    Grammar::new(sql)?.whole_expression()
}

/// For a query that logmill has put together.
pub(crate) fn parse_query(sql: &str) -> Result<ast::Statement> {
    match <[_; 1]>::try_from(parse(sql)?) {
        Ok([Statement(Kind::Query(query))]) => Ok(*query),
        _ => Err(Error::new(ErrorKind::Internal, format!("internal error: not one query: {sql}"))),
    }
}

/// Whether the text ends in a semicolon that is outside quotes and comments.
pub fn is_complete(sql: &str) -> bool {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize().unwrap_or_default();
    tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
}

pub fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The name that an identifier stands for: folded to lower case, unless it is quoted.
pub(crate) fn folded(identifier: &ast::Ident) -> String {
    if identifier.quote_style.is_some() { identifier.value.clone() } else { identifier.value.to_ascii_lowercase() }
}

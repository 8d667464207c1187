//! The statements that logmill runs.

mod grammar;
mod limits;
mod tables;

use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use logmill_catalog::{Assertion, ColumnType, Options, Partition, TableName};

use crate::Result;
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
    Insert { table: TableName, insert: Box<ast::Insert> },
}

#[derive(Debug, Clone)]
pub(crate) struct Copy {
    pub table: TableName,
    pub paths: Vec<String>,
    pub overwrite: bool,
    pub options: Options,
    pub filter: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Define {
    CreateTable { table: TableName, if_not_exists: bool, columns: Vec<(String, ColumnType)>, properties: Options },
    DropTables { tables: Vec<TableName>, if_exists: bool },
    SetProperties { table: TableName, properties: Options },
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

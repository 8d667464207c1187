//! The statements that logmill runs.

mod access;
mod copy;
mod create;
mod dialect;
mod grammar;
mod hive;
mod limits;
mod pipeline;
mod session;
mod tables;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::logical_expr::ExplainOption;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use logmill_catalog::{
    Assertion, FileFormat, HiveType, KeyTest, LoadId, Options, Origin, Placement, Privilege, Selection, TableName,
};

use crate::codec::CopyFormat;
use crate::{DATABASE, Error, ErrorKind, Result, Type};
use grammar::Grammar;
pub(crate) use grammar::check_name;
pub(crate) use pipeline::{Orchestrate, PipelineClauses, Request, Scope, Times, Trial, with_interval};

#[derive(Clone)]
pub struct Statement {
    pub(crate) kind: Kind,
    /// As others may see it, so with no password.
    pub(crate) text: Arc<str>,
}

/// A relation as a statement names it, before `search_path` has had its say.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Name {
    pub schema: Option<String>,
    pub name: String,
}

pub(crate) type Query = Arc<ast::Query>;
/// What `PARTITION (…)` says. Empty for all partitions.
pub(crate) type Spec = Vec<KeyTest>;

#[derive(Clone)]
pub(crate) enum Kind {
    Query(Query),
    Explain {
        query: Query,
        options: ExplainOption,
    },
    /// No file means the client.
    CopyTo {
        query: Query,
        file: Option<String>,
        format: CopyFormat,
    },
    Write(Write),
    Define(Define),
    Show(Show),
    /// No table means all of them.
    Vacuum {
        table: Option<Name>,
        retain_micros: Option<i64>,
    },
    Validate {
        table: Name,
        partition: Spec,
    },
    Assert(Assertion),
    Orchestrate(Box<Orchestrate>),
    Control(Control),
    Cursor(Cursor),
    Execute {
        name: String,
        arguments: Vec<ast::Expr>,
    },
}

#[derive(Clone)]
pub(crate) enum Control {
    /// The modes are settings and their values.
    Begin {
        tag: &'static str,
        modes: Vec<(String, String)>,
    },
    Commit,
    Rollback {
        to: Option<String>,
    },
    Savepoint(String),
    Release(String),
    /// A setting with no value is reset.
    Set {
        tag: &'static str,
        values: Vec<(String, Option<String>)>,
        local: bool,
    },
    ResetAll,
    Use(String),
    Prepare {
        name: String,
        types: Vec<Type>,
        statement: Box<Statement>,
    },
    /// No name means all.
    Deallocate(Option<String>),
    DiscardAll,
    /// It clears something that logmill does not keep.
    Nothing(&'static str),
}

#[derive(Clone)]
pub(crate) enum Cursor {
    Declare {
        name: String,
        held: bool,
        query: Query,
    },
    Fetch {
        name: String,
        count: usize,
        discard: bool,
    },
    /// No name means all.
    Close(Option<String>),
}

#[derive(Clone)]
pub(crate) enum Write {
    Copy(Copy),
    CopyFrom(CopyFrom),
    Insert(Insert),
    Delete(Delete),
    LoadData(LoadData),
    Truncate(Vec<(Name, Spec)>),
    Undo(LoadId),
    Optimize { table: Name, partition: Spec },
    Columns { table: Name, changes: Vec<ColumnChange> },
    Partitions { table: Name, change: PartitionChange },
}

#[derive(Clone)]
pub(crate) enum PartitionChange {
    Add {
        if_not_exists: bool,
        added: Vec<(Spec, Placement)>,
    },
    Drop {
        if_exists: bool,
        dropped: Vec<Spec>,
    },
    Rename {
        partition: Spec,
        to: Spec,
    },
    /// With no partition, the table.
    Relocate {
        partition: Spec,
        location: String,
    },
    Exchange {
        partition: Spec,
        source: Name,
    },
    Repair {
        add: bool,
        drop: bool,
    },
}

#[derive(Clone)]
pub(crate) struct LoadData {
    pub path: String,
    pub is_local: bool,
    pub overwrite: bool,
    pub table: Name,
    pub partition: Spec,
}

#[derive(Debug, Clone)]
pub struct Declared {
    pub name: String,
    pub kind: HiveType,
    pub comment: Option<String>,
}

#[derive(Clone)]
pub(crate) struct DeclaredKey {
    pub name: String,
    pub kind: Option<HiveType>,
    pub origin: Option<Origin>,
    pub comment: Option<String>,
}

/// What `CREATE TABLE` says after the name.
#[derive(Clone, Default)]
pub(crate) struct Definition {
    pub columns: Vec<Declared>,
    pub keys: Option<Vec<DeclaredKey>>,
    pub comment: Option<String>,
    pub is_external: bool,
    pub location: Option<String>,
    pub format: Option<FileFormat>,
    pub properties: Options,
}

#[derive(Clone)]
pub(crate) struct Insert {
    pub table: Name,
    pub overwrite: bool,
    /// The keys that it gives values, and those that it only names.
    pub partition: Option<(Spec, Vec<String>)>,
    pub if_not_exists: bool,
    pub columns: Vec<String>,
    pub query: Query,
}

#[derive(Clone)]
pub(crate) struct Delete {
    pub table: Name,
    pub alias: String,
    pub condition: Arc<ast::Expr>,
}

/// PostgreSQL's `COPY … FROM`. No file means the client.
#[derive(Clone)]
pub(crate) struct CopyFrom {
    pub table: Name,
    pub columns: Vec<String>,
    pub file: Option<String>,
    pub format: CopyFormat,
}

#[derive(Debug, Clone)]
pub(crate) enum ColumnChange {
    Add { column: Declared, if_not_exists: bool },
    Drop { name: String, if_exists: bool },
    Rename { name: String, to: String },
    Retype { name: String, kind: HiveType },
    OnLoad { name: String, expression: Option<String> },
}

#[derive(Debug, Clone)]
pub(crate) struct Copy {
    pub table: Name,
    pub paths: Vec<String>,
    /// In a pipeline: the names of `WAIT FOR` that it copies from, and the files that one of those has.
    pub inputs: Vec<String>,
    pub found: Option<Found>,
    pub overwrite: bool,
    /// `EXPLAIN`: everything but publishing.
    pub dry_run: bool,
    /// A run that finds nothing new is neither recorded nor reported.
    pub quiet: bool,
    pub options: Options,
    pub filter: Option<String>,
    /// From `LOAD DATA`: the values that it gives some keys, as folders, and the partitions that have them.
    pub partition: Option<(String, Selection)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Found {
    pub files: Vec<String>,
    /// Their source's. The statement's own come first, and the table does not remember these.
    pub options: Options,
    /// A test has written the files, and its options come before all others.
    pub is_given: bool,
}

#[derive(Clone)]
pub(crate) enum Define {
    CreateTable {
        table: Name,
        if_not_exists: bool,
        definition: Definition,
    },
    CreateTableAs {
        table: Name,
        if_not_exists: bool,
        names: Vec<String>,
        definition: Definition,
        query: Query,
        with_data: bool,
    },
    CreateView {
        view: Name,
        replace: bool,
        names: Vec<String>,
        query: String,
    },
    CreateSchema {
        name: String,
        if_not_exists: bool,
        owner: Option<String>,
        comment: Option<String>,
    },
    Drop {
        noun: &'static str,
        objects: Vec<Target>,
        if_exists: bool,
        cascade: bool,
    },
    SetProperties {
        table: Name,
        set: Options,
        unset: Vec<String>,
    },
    CreateAssertion {
        table: Name,
        assertion: Assertion,
    },
    DropAssertion {
        name: String,
        table: Option<Name>,
        if_exists: bool,
    },
    Comment {
        object: Target,
        column: Option<String>,
        text: Option<String>,
    },
    Owner {
        tag: &'static str,
        object: Target,
        owner: String,
    },
    /// `DROP OWNED` if there is no heir, or else `REASSIGN OWNED`.
    Disown {
        roles: Vec<String>,
        heir: Option<String>,
        cascade: bool,
    },
    Role {
        name: String,
        create: bool,
        changes: Vec<RoleChange>,
    },
    Grant(Grant),
}

#[derive(Clone)]
pub(crate) enum Target {
    Relation(Name),
    View(Name),
    Schema(String),
    Role(String),
    Location(String),
    Source(String),
    Channel(String),
    Pipeline(String),
    /// All the tables and views that a schema has now.
    AllIn(String),
    /// Those that `creator`, or else the current role, makes from now on in a schema, or else in any.
    Future {
        schema: Option<String>,
        creator: Option<String>,
    },
}

#[derive(Clone)]
pub(crate) enum RoleChange {
    Superuser(bool),
    Login(bool),
    CreatesChannels(bool),
    Password(Option<String>),
    ConnectionLimit(Option<u32>),
    MemberOf(Vec<String>),
    /// No value resets it, and no name resets all.
    Setting(Option<String>, Option<String>),
}

#[derive(Clone)]
pub(crate) struct Grant {
    pub tag: &'static str,
    pub revoke: bool,
    pub privileges: Vec<Privilege>,
    pub objects: Vec<Target>,
    pub roles: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Show {
    Tables {
        schema: Option<String>,
        pattern: Option<String>,
    },
    Schemas {
        pattern: Option<String>,
    },
    /// `MSCK` without `REPAIR`.
    Repairs(Name),
    Details {
        table: Name,
        partition: Spec,
    },
    Definition(Name),
    /// `SHOW CREATE` of a source, channel or pipeline.
    Declaration(Target),
    Bundle(String),
    Properties(Name),
    Partitions {
        table: Name,
        partition: Spec,
    },
    Columns(Name),
    Setting(String),
}

impl Name {
    pub fn of(name: &ast::ObjectName) -> Result<Name> {
        Name::of_parts(name.0.iter().filter_map(|part| part.as_ident()).map(folded).collect())
    }

    pub fn of_parts(mut parts: Vec<String>) -> Result<Name> {
        match (parts.pop(), parts.pop(), &parts[..]) {
            (Some(name), schema, rest) if rest.is_empty() || rest == [DATABASE] => Ok(Name { schema, name }),
            _ => Err(Error::unsupported("a reference to another database")),
        }
    }
}

impl From<&TableName> for Name {
    fn from(table: &TableName) -> Name {
        Name { schema: Some(table.schema.clone()), name: table.name.clone() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

impl Insert {
    /// Whether it only adds values of its own.
    pub fn reads_nothing(&self) -> bool {
        !self.overwrite
            && self.partition.is_none()
            && ast::visit_relations(&*self.query, |_| ControlFlow::Break(())).is_continue()
    }
}

/// Blank text and comments give no statements.
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    let parsed = Grammar::new(sql).and_then(Grammar::statements);
    // What Hive's SHOW CREATE TABLE prints can have `\'` in a string. Text that a client has quoted in the standard way
    // causes no syntax error, so it is never read like that. The other statements must stay as they were written.
    let fault = parsed.as_ref().err().filter(|fault| fault.kind == ErrorKind::Syntax);
    let Some(respelled) = fault.and_then(|_| hive::with_doubled_quotes(sql)) else { return parsed };
    let mut rest = sql;
    let mut is_sound = |statement: &Statement| {
        matches!(statement.kind, Kind::Define(Define::CreateTable { .. } | Define::CreateSchema { .. }))
            || rest.split_once(&*statement.text).map(|(_, after)| rest = after).is_some()
    };
    let statements = Grammar::new(&respelled).and_then(Grammar::statements);
    statements.ok().filter(|all| all.iter().all(&mut is_sound)).map_or(parsed, Ok)
}

/// For an expression that was kept as text.
pub(crate) fn parse_expression(sql: &str) -> Result<ast::Expr> {
    Grammar::new(sql)?.whole(|grammar| Ok(grammar.parser.parse_expr()?))
}

/// For a query that was kept as text.
pub(crate) fn parse_query(sql: &str) -> Result<Query> {
    Grammar::new(sql)?.whole(Grammar::query)
}

pub(crate) fn parse_type(sql: &str) -> Result<ast::DataType> {
    Grammar::new(sql)?.whole(|grammar| Ok(grammar.parser.parse_data_type()?))
}

/// Such text must not be kept, whether it parses or not.
pub fn may_hold_password(sql: &str) -> bool {
    let lower = sql.to_ascii_lowercase();
    lower.contains("password") && ["role", "user", "group"].iter().any(|word| lower.contains(word))
        || lower.contains("channel") && lower.contains("webhook")
        || has_login(sql)
}

/// Whether a URL in it has `name:secret@` in front of its host.
fn has_login(sql: &str) -> bool {
    let urls = sql.split("://").skip(1).filter_map(|rest| rest.split(['\'', '"', ' ']).next());
    urls.filter_map(|url| url.split_once('@')?.0.split_once(':')).any(|(name, _)| !name.contains('/'))
}

/// Whether the text ends in a semicolon that is outside quotes and comments.
pub fn is_complete(sql: &str) -> bool {
    let tokens = Tokenizer::new(&dialect::Corrected, sql).tokenize().unwrap_or_default();
    tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
}

pub fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The name that an identifier stands for: folded to lower case unless it is in double quotes, and cut to 63 bytes.
pub(crate) fn folded(identifier: &ast::Ident) -> String {
    let name = &identifier.value[..identifier.value.floor_char_boundary(logmill_catalog::Column::MAX_NAME_BYTES)];
    if identifier.quote_style.is_some_and(|quote| quote != '`') { name.to_owned() } else { name.to_ascii_lowercase() }
}

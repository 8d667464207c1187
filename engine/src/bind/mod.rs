//! Gives a query PostgreSQL's meaning, as a DataFusion plan in which every name, type and function is settled.
//!
//! DataFusion's own SQL planner has other rules for literals, casts, names, set operations and subqueries, and no way
//! to carry a type such as `jsonb` or `regclass`. So it is not used. A query is bound in this order:
//!
//! 1. `query` takes `WITH`, `ORDER BY` and `LIMIT`, and `sets` takes `UNION` and its relatives.
//! 2. `from` and `join` make the `scope` of names, out of the `tables` and views that the role may read.
//! 3. `select` binds the other clauses, with `group` and `window`, and `names` gives the result's columns theirs.
//! 4. `expression` turns each expression into a [`Typed`]: through `literal`, `cast`, `compare` and `subquery`, and
//!    through `call` and `aggregate` for all that has a name or is an operator.
//! 5. `decorrelate` turns the subqueries of common shapes into joins. The others run once for each value.

mod aggregate;
mod call;
mod cast;
mod compare;
mod decorrelate;
mod expression;
mod foreign;
mod from;
mod group;
mod join;
mod literal;
mod names;
mod query;
mod scope;
mod select;
mod sets;
mod split;
mod subquery;
mod tables;
mod window;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, Projection, TableSource};
use datafusion::sql::sqlparser::ast;
use logmill_catalog::{Oid, TableName};

pub use cast::Coercion;
pub use literal::written_type;
use scope::{Outer, Relation, Scope};
pub use tables::{columns_of, table_columns};

use crate::scan::View;
use crate::session::Caller;
use crate::{Column, Error, ErrorKind, Result, Type, run};

/// Views, `WITH` queries and some functions repeat their parts, so a short statement can stand for a huge plan.
const MAX_NODES: usize = 2_000_000;
const RELATION_NODES: usize = 1000;
const MAX_DEPTH: usize = 100;

/// An expression and its PostgreSQL type. Its Arrow type is exactly that type's.
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub kind: Type,
}

/// `$1`, `$2` and so on. The values are PostgreSQL's text, and are missing while a statement is only described.
#[derive(Clone)]
pub struct Parameters {
    pub types: Vec<Type>,
    pub values: Option<Arc<[Option<String>]>>,
}

/// A query that is ready to run. The plan gives the columns, in order.
pub struct Bound {
    pub plan: LogicalPlan,
    pub columns: Vec<Column>,
    /// Only such a query waits its turn and runs on several cores.
    pub reads_logs: bool,
}

pub struct Binder {
    pub caller: Arc<Caller>,
    pub parameters: Parameters,
    /// The stored relations that the statement itself names, and their columns.
    pub relations_named: BTreeMap<Oid, Vec<String>>,
    /// For a load's `WHERE` and masks, where a value that does not convert is NULL and not an error.
    pub lenient: bool,
    select: select::State,
    /// The queries around this one, outermost first.
    outer: Vec<Outer>,
    ctes: Vec<query::Cte>,
    source: tables::Source,
    /// What an assertion sees in place of its table, and as `staged`.
    proposed: Option<((TableName, View), View)>,
    /// Built-in tables, whose rows are made once for a statement.
    builtin: HashMap<String, Arc<dyn TableSource>>,
    scan_names: HashSet<String>,
    reads_logs: bool,
    volatile_calls: usize,
    names_given: usize,
    nodes: usize,
    depth: usize,
}

impl Parameters {
    pub fn none() -> Parameters {
        Parameters { types: Vec::new(), values: Some(Arc::default()) }
    }
}

impl Binder {
    pub fn new(caller: &Caller, parameters: Parameters) -> Binder {
        Binder {
            source: tables::Source::of(caller),
            caller: Arc::new(caller.clone()),
            parameters,
            relations_named: BTreeMap::new(),
            lenient: false,
            select: select::State::default(),
            outer: Vec::new(),
            ctes: Vec::new(),
            proposed: None,
            builtin: HashMap::new(),
            scan_names: HashSet::new(),
            reads_logs: false,
            volatile_calls: 0,
            names_given: 0,
            nodes: 0,
            depth: 0,
        }
    }

    pub fn with_views(self, proposed: Option<((TableName, View), View)>) -> Binder {
        Binder { proposed, ..self }
    }

    /// For a client. A `regclass` or the like comes as its object's name.
    pub fn result(&mut self, query: &ast::Query) -> Result<Bound> {
        // Constants are worked out here, which can take long.
        let relation = tokio::task::block_in_place(|| self.query(query))?;
        let columns = relation.scope.columns();
        let values = relation.scope.values().into_iter().map(|value| self.printable(value)).collect::<Result<_>>()?;
        Ok(Bound { columns, ..self.finish(relation.plan, values)? })
    }

    /// For a new table or view, whose columns may be given other names and must all have different ones.
    pub fn stored_result(&mut self, query: &ast::Query, names: &[String]) -> Result<Bound> {
        let relation = self.query(query)?;
        let mut bound = self.finish(relation.plan, relation.scope.values())?;
        bound.columns = renamed(relation.scope.columns(), names)?;
        Ok(bound)
    }

    /// The values of the query's columns, each converted as `INSERT` converts for the type at its place.
    pub fn inserted(
        &mut self,
        query: &ast::Query,
        types: &[Type],
        reads_text: impl Fn(usize) -> bool,
    ) -> Result<Bound> {
        let relation = self.query_for(query, types)?;
        if relation.scope.fields.len() > types.len() {
            return Err(Error::syntax("INSERT has more expressions than target columns"));
        }
        let values = relation.scope.values().into_iter().zip(types).enumerate().map(|(at, (value, kind))| {
            let is_read = value.kind.is_text() && (reads_text(at) || *kind == Type::Json);
            let value = if is_read { self.cast(value, kind, Coercion::Explicit)? } else { value };
            self.assign(value, kind)
        });
        let values = values.collect::<Result<_>>()?;
        self.finish(relation.plan, values)
    }

    /// Converts each column of a result for the type at its place.
    pub fn converted(&mut self, bound: Bound, types: &[Type]) -> Result<Bound> {
        let columns = bound.plan.schema().columns().into_iter().zip(bound.columns).zip(types);
        let values = columns
            .map(|((column, Column { kind, .. }), to)| self.assign(Typed { expr: Expr::Column(column), kind }, to));
        let values = values.collect::<Result<_>>()?;
        self.reads_logs |= bound.reads_logs;
        self.finish(bound.plan, values)
    }

    /// Some columns of the rows of `view` for which the condition is true, or else those for which it is not.
    pub fn matching(
        &mut self,
        view: View,
        alias: &str,
        condition: &ast::Expr,
        is_true: bool,
        names: &[&str],
    ) -> Result<Bound> {
        let mut rows = self.scan(view, alias)?;
        let condition = self.with_scope(&rows.scope, |binder| binder.condition(condition, "WHERE"))?;
        // A join could change the order of the rows.
        rows.plan = if is_true {
            self.filter(rows.plan, condition)?
        } else {
            select::plain_filter(rows.plan, condition.is_not_true())
        };
        let values = names
            .iter()
            .map(|name| Ok(rows.scope.find(None, name)?.ok_or_else(|| scope::no_column(name))?.value.clone()));
        self.finish(rows.plan.clone(), values.collect::<Result<_>>()?)
    }

    /// An expression over the given columns, which have their own names in the plan.
    pub fn over_columns(&mut self, expression: &ast::Expr, columns: &[Column]) -> Result<Typed> {
        let scope = Scope::of_values(
            None,
            columns.iter().map(|column| (column.name.clone(), Typed::column(&column.name, column.kind.clone()))),
        );
        self.with_scope(&scope, |binder| binder.expression(expression)).and_then(|value| self.settled(value))
    }

    /// A column of text, read as a value of a table's column.
    pub fn read_as(&mut self, column: &str, kind: &Type) -> Result<Typed> {
        self.cast(Typed::column(column, Type::Text), kind, Coercion::Explicit)
            .and_then(|value| self.represent(value, kind))
    }

    pub fn type_of(&mut self, expression: &ast::Expr) -> Result<Type> {
        Ok(self.expression(expression)?.kind)
    }

    /// Works out expressions that read no column, converts each to the type at its place, and gives it as text.
    pub fn texts(&mut self, expressions: &[ast::Expr], types: &[Type]) -> Result<Vec<Option<String>>> {
        if expressions.len() != types.len() {
            return Err(Error::syntax(format!("wrong number of parameters: {} are needed", types.len())));
        }
        let text = |(expression, kind)| {
            let value = self.expression(expression).and_then(|value| self.cast(value, kind, Coercion::Assignment))?;
            let value = self.cast(value, &Type::Text, Coercion::Explicit).and_then(|text| self.constant(&text))?;
            Ok(value.try_as_str().flatten().map(str::to_owned))
        };
        expressions.iter().zip(types).map(text).collect()
    }

    pub fn is_volatile(&self) -> bool {
        self.volatile_calls > 0
    }

    fn finish(&mut self, plan: LogicalPlan, values: Vec<Typed>) -> Result<Bound> {
        let columns = values.iter().map(|value| Column::new("", value.kind.clone())).collect();
        let is_whole = matches!(plan, LogicalPlan::Projection(_))
            && values.iter().map(|value| value.expr.try_as_col().cloned()).eq(plan
                .schema()
                .columns()
                .into_iter()
                .map(Some));
        let plan = if is_whole { plan } else { self.project(plan, values.into_iter().map(|value| ("", value)))?.0 };
        Ok(Bound { plan, columns, reads_logs: self.reads_logs })
    }

    /// The value of an expression that reads no column.
    pub fn constant(&self, value: &Typed) -> Result<ScalarValue> {
        match &value.expr {
            Expr::Literal(value, _) => Ok(value.clone()),
            expr if subquery::has_placeholder(expr) && self.parameters.values.is_none() => {
                Ok(ScalarValue::try_from(value.kind.arrow())?)
            }
            expr if expr.any_column_refs() || subquery::has_placeholder(expr) => {
                Err(Error::unsupported("a value that varies by row here"))
            }
            expr => run::evaluate(expr),
        }
    }

    /// A name that no other column of the plan has.
    fn fresh(&mut self, hint: &str) -> String {
        self.names_given += 1;
        format!("{hint}#{}", self.names_given)
    }

    /// Gives each value a column of its own.
    fn project<'a>(
        &mut self,
        plan: LogicalPlan,
        values: impl IntoIterator<Item = (&'a str, Typed)>,
    ) -> Result<(LogicalPlan, Vec<Typed>)> {
        let (mut exprs, mut columns) = (Vec::new(), Vec::new());
        for (hint, Typed { expr, kind }) in values {
            let name = self.fresh(hint);
            columns.push(Typed::column(&name, kind));
            exprs.push(self.in_turn(expr)?.alias(name));
        }
        let plan = self.join_subqueries(plan, &mut exprs)?;
        Ok((LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?), columns))
    }

    /// Keeps the plan's columns, and adds these.
    fn extend(&mut self, plan: LogicalPlan, added: impl IntoIterator<Item = (Expr, String)>) -> Result<LogicalPlan> {
        let kept = plan.schema().columns().into_iter().map(Expr::Column);
        let mut exprs: Vec<_> = kept.chain(added.into_iter().map(|(expr, name)| expr.alias(name))).collect();
        let plan = self.join_subqueries(plan, &mut exprs)?;
        Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?))
    }

    /// A copy, counted against the limit on a plan's size. DataFusion's time grows as the square of an expression's.
    pub fn again(&mut self, value: &Typed) -> Result<Typed> {
        let mut nodes = 0;
        value.expr.apply(|_| {
            nodes += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.spend(nodes + nodes * nodes / 50).map(|()| value.clone())
    }

    fn spend(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        match self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            true => {
                Err(Error::sql("54001", "the statement is too complex, with its views and WITH queries written out"))
            }
            false => Ok(()),
        }
    }
}

impl Typed {
    pub fn literal(value: ScalarValue, kind: Type) -> Typed {
        Typed { expr: Expr::Literal(value, None), kind }
    }

    pub fn null(kind: &Type) -> Result<Typed> {
        Ok(Typed::literal(ScalarValue::try_from(kind.arrow())?, kind.clone()))
    }

    pub fn text(text: &str) -> Typed {
        Typed::literal(ScalarValue::Utf8View(Some(text.to_owned())), Type::Text)
    }

    pub fn int(value: i32) -> Typed {
        Typed::literal(value.into(), Type::Int4)
    }

    pub fn bool(expr: Expr) -> Typed {
        Typed { expr, kind: Type::Bool }
    }

    fn column(name: &str, kind: Type) -> Typed {
        Typed { expr: column(name), kind }
    }

    fn placeholder(id: String, kind: Type) -> Typed {
        Typed { expr: Expr::Placeholder(Placeholder::new_with_field(id, Some(kind.field("").into()))), kind }
    }

    /// For another type that is stored in the same way.
    pub fn relabelled(self, kind: Type) -> Typed {
        Typed { kind, ..self }
    }
}

fn column(name: &str) -> Expr {
    Expr::Column(datafusion::common::Column::new_unqualified(name))
}

fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation {
        produce_one_row: true,
        schema: Arc::new(datafusion::common::DFSchema::empty()),
    })
}

/// Gives the first columns these names, and refuses two of one name.
pub fn renamed(mut columns: Vec<Column>, names: &[String]) -> Result<Vec<Column>> {
    if names.len() > columns.len() {
        return Err(Error::syntax("there are more column names than columns"));
    }
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name.clone_from(name));
    let mut seen = HashSet::new();
    match columns.iter().find(|column| !seen.insert(&column.name)) {
        Some(twice) => {
            Err(Error::new(ErrorKind::Sql("42701"), format!("column \"{}\" specified more than once", twice.name)))
        }
        None => Ok(columns),
    }
}

/// For a clause that sqlparser takes for another database's sake.
fn refuse(present: bool, what: &str) -> Result<()> {
    if present { Err(Error::unsupported(what)) } else { Ok(()) }
}

impl Relation {
    fn empty() -> Relation {
        Relation { plan: one_row(), scope: Scope::default(), order: Vec::new() }
    }
}

//! What a name in `FROM` stands for, and whether the role may read it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::common::{DFSchema, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, LogicalPlanBuilder, TableSource};
use datafusion::sql::sqlparser::ast;
use logmill_catalog::{Columns, Key, Object, Oid, Partition, Privilege, Table, TableName};

use super::scope::{Field, Reach, Relation, Scope};
use super::{Binder, Bound, Parameters, Typed};
use crate::access::Rights;
use crate::assertion::STAGED;
use crate::builtin::{self, Definition};
use crate::external::ExternalTable;
use crate::run::Barrier;
use crate::scan::{self, LogTable, View};
use crate::session::Caller;
use crate::statement::{Name, parse_query};
use crate::{Column, Error, Result, Type};

/// Whose text is being bound: the statement's, or that of a view or function which it uses.
#[derive(Clone)]
pub struct Source {
    rights: Arc<Rights>,
    path: Arc<[String]>,
    within: Within,
    /// The views that are being bound, outermost first.
    views: Vec<Oid>,
    /// A view has read something that the statement's role may not.
    borrowed_rights: bool,
}

#[derive(Clone, PartialEq)]
enum Within {
    Statement,
    /// With the relations and columns that it may name.
    View(Arc<BTreeMap<Oid, Vec<String>>>),
    Builtin,
}

impl Source {
    pub fn of(caller: &Caller) -> Source {
        let (rights, path) = (caller.rights.clone(), caller.search_path().into());
        Source { rights, path, within: Within::Statement, views: Vec::new(), borrowed_rights: false }
    }

    pub fn is_statement(&self) -> bool {
        self.within == Within::Statement
    }

    pub fn is_builtin(&self) -> bool {
        self.within == Within::Builtin
    }
}

/// What `*` gives of a table.
pub fn table_columns(table: &Table) -> Vec<Column> {
    shown_columns(&table.columns, table.is_external())
}

fn shown_columns(columns: &Columns, is_external: bool) -> Vec<Column> {
    let partition = scan::shows_partition(columns).then(|| Column::new(Partition::COLUMN, Type::Date));
    columns
        .shown()
        .map(|column| Column::new(&column.name, Type::of_column(column, is_external)))
        .chain(partition)
        .collect()
}

/// What `*` gives of a stored table or view. It checks no rights of the caller's.
pub fn columns_of(caller: &Caller, name: &TableName, object: &Object) -> Result<Vec<Column>> {
    match &object.view {
        Some(_) => Ok(Binder::new(caller, Parameters::none()).view(name, object)?.scope.columns()),
        None => Ok(table_columns(&caller.table(name)?.table)),
    }
}

impl Binder {
    pub(super) fn named(&mut self, name: &Name) -> Result<Relation> {
        if name.schema.is_none()
            && let Some(cte) = self.cte(&name.name)?
        {
            return Ok(cte);
        }
        let proposed = self.proposed.clone();
        match &proposed {
            Some((_, staged)) if name.name == STAGED && self.source.is_statement() => {
                return self.scan(staged.clone(), STAGED);
            }
            _ if name.schema.as_deref() == Some(builtin::BASE) && self.source.is_builtin() => {
                return self.builtin(&TableName { schema: builtin::BASE.to_owned(), name: name.name.clone() });
            }
            // The table of an assertion may be a new one.
            Some(((table, whole), _))
                if name.name == table.name
                    && name.schema.as_ref().is_none_or(|schema| *schema == table.schema)
                    && self.source.is_statement() =>
            {
                return self.scan(whole.clone(), &table.name);
            }
            _ => {}
        }
        let Source { rights, path, within, .. } = self.source.clone();
        let counts =
            |object: &Object| if let Within::View(reads) = &within { reads.contains_key(&object.oid) } else { true };
        let table = rights.find(name, &path, counts)?.ok_or_else(|| Error::no_table(name))?;
        if builtin::is_schema(&table.schema) {
            return self.builtin(&table);
        }
        let object = rights.require(&Key::Relation(table.clone()), Privilege::Select)?;
        self.source.borrowed_rights |= !self.caller.rights.reads(&table, object);
        let mut relation = match proposed {
            _ if object.view.is_some() => self.view(&table, object)?,
            Some(((own, whole), _)) if own == table => self.scan(whole, &table.name)?,
            _ => match self.caller.rows_of(&table)? {
                stored if stored.table.is_external() => {
                    self.external(ExternalTable::new(stored, &self.caller)?, &table.name)?
                }
                stored => self.scan(stored.into(), &table.name)?,
            },
        };
        let fields = Arc::make_mut(&mut relation.scope.fields).iter_mut().filter(|field| field.reach == Reach::Open);
        fields.zip(1..).for_each(|(field, number)| field.origin = Some((object.oid.0, number)));
        match &within {
            Within::View(reads) => relation.scope = relation.scope.as_it_was(&reads[&object.oid]),
            _ => {
                _ = self
                    .relations_named
                    .insert(object.oid, relation.scope.star(None).map(|field| field.name.clone()).collect())
            }
        }
        Ok(relation)
    }

    pub(super) fn scan(&mut self, view: View, alias: &str) -> Result<Relation> {
        self.reads_logs = true;
        let (shown, table) = (shown_columns(view.columns(), false), LogTable::new(view, &self.caller));
        let columns = table.columns();
        let mut relation = self.scan_source(alias, provider_as_source(Arc::new(table)), &columns)?;
        // The scan has the columns as they are stored.
        let places: HashMap<_, _> = shown.iter().map(|column| &column.name).zip(0..).collect();
        let fields = Arc::make_mut(&mut relation.scope.fields);
        fields.sort_by_cached_key(|field| places.get(&field.name).copied().unwrap_or(usize::MAX));
        fields[shown.len()..].iter_mut().for_each(|field| field.reach = Reach::Hidden);
        Ok(relation)
    }

    fn external(&mut self, table: ExternalTable, alias: &str) -> Result<Relation> {
        self.reads_logs = true;
        let columns = table.columns();
        self.scan_source(alias, provider_as_source(Arc::new(table)), &columns)
    }

    pub fn all_of(&mut self, table: ExternalTable) -> Result<Bound> {
        let relation = self.external(table, "files")?;
        self.finish(relation.plan, relation.scope.values())
    }

    /// `columns` describe the source's, in order.
    pub(super) fn scan_source(
        &mut self,
        alias: &str,
        source: Arc<dyn TableSource>,
        columns: &[Column],
    ) -> Result<Relation> {
        let name = if self.scan_names.insert(alias.to_owned()) { alias.to_owned() } else { self.fresh(alias) };
        let plan = LogicalPlanBuilder::scan(TableReference::bare(name), source, None)?.build()?;
        self.spend(columns.len())?;
        let values = plan.schema().columns().into_iter().zip(columns);
        let values = values.map(|(column, Column { name, kind, .. })| {
            (name.clone(), Typed { expr: Expr::Column(column), kind: kind.clone() })
        });
        Ok(Relation { scope: Scope::of_values(Some(alias), values), plan, order: Vec::new() })
    }

    /// A view reads with its owner's rights.
    fn view(&mut self, name: &TableName, object: &Object) -> Result<Relation> {
        let view = object.view.as_ref().ok_or_else(|| Error::no_table(name))?;
        if self.source.views.contains(&object.oid) {
            return Err(Error::sql("42P17", format!("view {name} reads itself")));
        }
        let source = Source {
            rights: Arc::new(Rights::of(self.caller.rights.directory.clone(), object.owner)),
            path: view.search_path.clone().into(),
            within: Within::View(view.reads.clone().into()),
            views: [&self.source.views[..], &[object.oid]].concat(),
            borrowed_rights: false,
        };
        let (relation, borrowed) = self
            .within(source, |binder| Ok((binder.query(&*parse_query(&view.query)?)?, binder.source.borrowed_rights)))?;

        let fields = relation.scope.fields.iter().zip(&view.columns);
        let scope = Scope::new(fields.map(|(field, name)| Field { name: name.clone(), ..field.clone() }));
        if !borrowed {
            return Ok(Relation { scope, ..relation });
        }
        let keys = relation.order.iter().map(|each| each.key.clone());
        let inner = self.finish(relation.plan, scope.values().into_iter().chain(keys).collect())?;
        let outer =
            self.scan_source(&name.name, provider_as_source(Arc::new(Barrier::new(inner.plan))), &inner.columns)?;
        let mut values = outer.scope.values();
        let order =
            relation.order.iter().zip(values.split_off(scope.fields.len())).map(|(key, value)| key.on(value)).collect();
        Ok(Relation { plan: outer.plan, scope: scope.with_values(values), order })
    }

    /// Binds text that sees nothing of the statement that uses it.
    fn within<T>(&mut self, source: Source, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (source, ctes) = (std::mem::replace(&mut self.source, source), std::mem::take(&mut self.ctes));
        let result = self.hiding_from(0, bind);
        (self.source, self.ctes) = (source, ctes);
        result
    }

    fn within_builtin<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.within(Source { path: Arc::default(), within: Within::Builtin, ..self.source.clone() }, bind)
    }

    /// The body of a function that is written in SQL, where `$1` is its first argument.
    pub(super) fn inline(&mut self, body: &ast::Expr, arguments: Vec<Typed>) -> Result<Typed> {
        let scope =
            Scope::of_values(None, arguments.into_iter().zip(1..).map(|(value, number)| (format!("${number}"), value)));
        self.within_builtin(|binder| binder.with_scope(&scope, |binder| binder.expression(body)))
    }

    pub fn builtin_columns(&mut self, name: &TableName) -> Result<Vec<Column>> {
        Ok(self.builtin(name)?.scope.columns())
    }

    fn builtin(&mut self, name: &TableName) -> Result<Relation> {
        match builtin::definition(name)? {
            Definition::View(query) => self.within_builtin(|binder| binder.query(&query)),
            Definition::Empty(columns) => {
                let names: Vec<_> = columns.iter().map(|column| self.fresh(&column.name)).collect();
                let fields: Vec<_> = columns.iter().zip(&names).map(|(column, name)| column.kind.field(name)).collect();
                let schema = Arc::new(DFSchema::from_unqualified_fields(fields.into(), Default::default())?);
                let values = columns
                    .into_iter()
                    .zip(&names)
                    .map(|(column, name)| (column.name, Typed::column(name, column.kind)));
                let plan = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
                Ok(Relation { plan, scope: Scope::of_values(None, values), order: Vec::new() })
            }
            Definition::Made(maker) => {
                let columns = maker.columns()?;
                let made =
                    || provider_as_source(Arc::new(builtin::Made::new(maker, columns.clone(), self.caller.clone())));
                let source = self.builtin.entry(name.to_string()).or_insert_with(made).clone();
                self.scan_source(&name.name, source, &columns)
            }
        }
    }
}

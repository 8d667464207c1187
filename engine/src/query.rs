//! Plans and runs queries with DataFusion, over the tables as one snapshot of the metastore has them.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, SchemaRef, TimeUnit};
use datafusion::catalog::{CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList};
use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::common::datatype::DataTypeExt;
use datafusion::common::{ScalarValue, TableReference};
use datafusion::execution::context::SQLOptions;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::Statement as DataFusionStatement;
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};
use futures::{StreamExt, TryStreamExt};
use logmill_catalog::{Reader, TableName, Warehouse};
use logmill_ingest::UTC;

use crate::scan::{self, LogTable, View};
use crate::{DATABASE, Engine, Error, ErrorKind, Result, Rows, names, system, wildcard};

/// The schema in which an `INSERT` finds its target, which never shows hidden columns.
pub const INSERT_TARGET: &str = "insert into";

pub fn planner(warehouse: &Warehouse) -> Result<SessionState> {
    let mut config = SessionConfig::new()
        .with_default_catalog_and_schema(DATABASE, TableName::DEFAULT_SCHEMA)
        .with_create_default_catalog_and_schema(false);
    config.options_mut().execution.time_zone = Some(UTC.to_owned());
    let runtime = RuntimeEnvBuilder::new().build_arc()?;
    // Queries reach the warehouse's data files and nothing else.
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    runtime.register_object_store(scan::store_url()?.as_ref(), Arc::new(scan::Store(warehouse.clone())));
    let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features();
    let mut state = builder.with_type_planner(Arc::new(Microseconds)).build();
    state.register_udf(Arc::new(crate::date_trunc::function()))?;
    Ok(state)
}

/// Gives SQL's timestamps the unit of the columns, and so PostgreSQL's range.
#[derive(Debug)]
struct Microseconds;

impl TypePlanner for Microseconds {
    fn plan_type_field(&self, written: &ast::DataType) -> datafusion::error::Result<Option<FieldRef>> {
        let ast::DataType::Timestamp(None, zone) = written else { return Ok(None) };
        let zone = matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone).then(|| UTC.into());
        Ok(Some(DataType::Timestamp(TimeUnit::Microsecond, zone).into_nullable_field_ref()))
    }
}

pub fn table_name(reference: &TableReference) -> TableName {
    TableName {
        schema: reference.schema().unwrap_or(TableName::DEFAULT_SCHEMA).to_owned(),
        name: reference.table().to_owned(),
    }
}

/// A statement together with the tables that it names.
pub struct Scope {
    state: SessionState,
    statement: ast::Statement,
}

impl Scope {
    /// `views` take the place of the stored tables of their names.
    pub fn of(engine: &Engine, statement: &ast::Statement, views: &[(TableName, View)]) -> Result<Scope> {
        let (mut state, mut statement) = (engine.planner()?.clone(), statement.clone());
        let references =
            state.resolve_table_references(&DataFusionStatement::Statement(Box::new(statement.clone())))?;
        let named_hidden = wildcard::hidden_names_in(&statement);
        let (catalog, mut hiding) = (Arc::new(MemoryCatalogProvider::new()), Vec::new());
        let mut add = |reader: &Reader, reference: &TableReference| -> Result<()> {
            let name = table_name(reference);
            let view = match views.iter().find(|(known, _)| *known == name) {
                Some((_, view)) => Some(view.clone()),
                None => reader.table(&name)?.map(View::from),
            };
            let table: Arc<dyn TableProvider> = match view {
                _ if reference.catalog().is_some_and(|database| database != DATABASE) => {
                    return Err(Error::no_table(reference));
                }
                Some(view) => {
                    let table = LogTable::new(view, if name.schema == INSERT_TARGET { &[] } else { &named_hidden });
                    hiding.push((name.clone(), table.hidden().to_vec()));
                    Arc::new(table)
                }
                None if state.table_functions().contains_key(&name.name) => return Ok(()),
                None => system::table(reader, &name)?.ok_or_else(|| Error::no_table(&name))?,
            };
            let schema = catalog.schema(&name.schema).unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
            if !schema.table_exist(&name.name) {
                schema.register_table(name.name, table)?;
            }
            Ok(catalog.register_schema(&name.schema, schema).map(drop)?)
        };
        if !references.is_empty() {
            engine.catalog().read(|reader| references.iter().try_for_each(|reference| add(reader, reference)))?;
        }
        wildcard::leave_out_hidden(&mut statement, &hiding)?;
        names::number(&mut statement);
        let catalogs = MemoryCatalogProviderList::new();
        catalogs.register_catalog(DATABASE.to_owned(), catalog);
        state.register_catalog_list(Arc::new(catalogs));
        state.mark_start_execution();
        Ok(Scope { state, statement })
    }

    /// Keeps rows in the order of their file.
    pub fn on_one_core(mut self) -> Scope {
        self.state.config_mut().options_mut().execution.target_partitions = 1;
        self
    }

    /// Gives `now()` one value in all the queries of a statement.
    pub fn started_at(mut self, time: chrono::DateTime<chrono::Utc>) -> Scope {
        self.state.execution_props_mut().query_execution_start_time = Some(time);
        self
    }

    pub async fn plan(&self) -> Result<LogicalPlan> {
        Ok(self.state.statement_to_plan(DataFusionStatement::Statement(Box::new(self.statement.clone()))).await?)
    }

    pub async fn run(&self, plan: LogicalPlan) -> Result<Rows> {
        // `SELECT … INTO` and a `WITH` that inserts get through the grammar as queries.
        let only_reads = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        only_reads.verify_plan(&plan).map_err(|_| Error::unsupported("a query that changes or creates a table"))?;
        let batches = execute_stream(self.state.create_physical_plan(&plan).await?, self.state.task_ctx())?;
        Ok(Rows { schema: names::without_numbers(&batches.schema()), batches: batches.map_err(Error::from).boxed() })
    }
}

/// The values of `$1`, `$2` and so on, as text.
pub struct Parameters {
    pub values: Vec<Option<String>>,
    pub declared: Vec<Option<DataType>>,
}

impl Parameters {
    const MAX: usize = u16::MAX as usize;

    pub fn bind(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let types = self.types(&plan)?;
        if types.len() > self.values.len() {
            return Err(Error::new(
                ErrorKind::InvalidStatement,
                format!("there is no value for the parameter ${}", types.len()),
            ));
        }
        if types.is_empty() {
            return Ok(plan);
        }
        let values = self.values.iter().zip(&types).map(|(text, kind)| ScalarValue::Utf8(text.clone()).cast_to(kind));
        Ok(plan.with_param_values(values.collect::<Result<Vec<_>, _>>()?)?)
    }

    /// The types of the parameters, and the columns of the result.
    pub fn describe(self, plan: LogicalPlan) -> Result<(Vec<DataType>, SchemaRef)> {
        let types = self.types(&plan)?;
        let plan = Parameters { values: vec![None; types.len()], ..self }.bind(plan)?;
        Ok((types, names::without_numbers(plan.schema().inner())))
    }

    fn types(&self, plan: &LogicalPlan) -> Result<Vec<DataType>> {
        let mut types = self.declared.clone();
        for (name, implied) in plan.get_parameter_types()? {
            let number = name[1..].parse().ok().filter(|number| (1..=Self::MAX).contains(number));
            let number: usize =
                number.ok_or_else(|| Error::new(ErrorKind::Syntax, format!("there is no parameter {name}")))?;
            types.resize(types.len().max(number), None);
            types[number - 1] = types[number - 1].take().or(implied);
        }
        Ok(types.into_iter().map(|kind| kind.unwrap_or(DataType::Utf8)).collect())
    }
}

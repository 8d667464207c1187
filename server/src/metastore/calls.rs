//! The calls that Spark and Trino make. Arguments and exceptions go by their numbers in `hive_metastore.thrift`.

use std::collections::HashSet;

use logmill_engine::hive::{Metastore, Partition, PartitionName, Table, matches};
use logmill_engine::{Error, ErrorKind, Result};
use thrift::ApplicationErrorKind::{InternalError, UnknownMethod};
use thrift::protocol::TType;

use super::filter;
use super::objects::{self, EXTERNAL_TABLE};
use super::wire::{Value, failure};

/// The kinds of exception that a client tells apart. A call lists them in its own order.
#[derive(Clone, Copy, PartialEq)]
enum Thrown {
    Meta,
    Missing,
    Exists,
    Invalid,
}
use Thrown::*;

/// The result, or else Thrift's own exception.
pub fn answer(metastore: &Metastore, writes: bool, name: &str, arguments: &Value) -> Result<Value, Value> {
    let (call, plain) = (
        Call { metastore, arguments },
        name.trim_end_matches("_with_environment_context").trim_end_matches("_with_cascade"),
    );
    let (thrown, result) = match (call.reading(plain), Call::change(plain)) {
        (Some(answered), _) => answered,
        (None, Some((thrown, change))) if writes => (thrown, change(&call)),
        (None, Some((thrown, _))) => (
            thrown,
            Err(Error::new(ErrorKind::Denied, "logmill's metastore is read-only: --metastore-writes allows changes")),
        ),
        (None, None) => return Err(failure(UnknownMethod, &format!("Invalid method name: '{name}'"))),
    };
    result.map(|value| Value::of([(0, value)])).or_else(|error| {
        let kind = match error.kind {
            ErrorKind::UndefinedTable | ErrorKind::UndefinedObject | ErrorKind::Sql("3F000") => Missing,
            ErrorKind::Duplicate | ErrorKind::Sql("42P06") => Exists,
            ErrorKind::Io | ErrorKind::Internal | ErrorKind::Conflict => Meta,
            _ => Invalid,
        };
        let number = [kind, Meta].iter().find_map(|kind| thrown.iter().position(|own| own == kind));
        let number = number.ok_or_else(|| failure(InternalError, &error.message))?;
        Ok(Value::of([(number as i16 + 1, Value::of([(1, (&error.message).into())]))]))
    })
}

struct Call<'a> {
    metastore: &'a Metastore,
    arguments: &'a Value,
}

type Change = fn(&Call) -> Result<Value>;

impl Call<'_> {
    fn at(&self, number: i16) -> &Value {
        self.arguments.field(number)
    }

    /// For a call whose arguments come in one request.
    fn request(&self) -> Call<'_> {
        Call { metastore: self.metastore, arguments: self.at(1) }
    }

    /// Newer clients put `@catalog#` in front, and write an empty name as `!`.
    fn database(&self) -> &str {
        let name = self.at(1).text();
        Some(name.strip_prefix('@').and_then(|rest| Some(rest.split_once('#')?.1)).unwrap_or(name))
            .filter(|name| *name != "!")
            .unwrap_or("")
    }

    fn table(&self) -> Result<Table> {
        self.metastore.table(self.database(), self.at(2).text())
    }

    fn reading(&self, name: &str) -> Option<(&'static [Thrown], Result<Value>)> {
        let own = self.metastore;
        let nothing = |value| Ok(Value::of([(1, value)]));
        Some(match name {
            "set_ugi" => (&[], Ok(Value::texts(&self.at(2).strings()))),
            "get_config_value" => (&[], Ok(self.at(2).text().into())),
            "flushCache" => (&[], Ok(Value::Absent)),
            "get_all_databases" | "get_databases" => (&[Meta], own.databases().map(|all| like(all, self.database()))),
            "get_database" => (&[Missing, Meta], own.database(self.database()).map(|found| objects::database(&found))),
            "get_tables_by_type" if self.at(3).text() != EXTERNAL_TABLE => (&[], Ok(Value::texts::<&str>([]))),
            "get_all_tables" | "get_tables" | "get_tables_by_type" => {
                (&[Meta], own.tables(self.database()).map(|all| like(all, self.at(2).text())))
            }
            "get_table_meta" => (&[Meta], self.table_summaries()),
            "get_table" => (&[Meta, Missing], self.table().map(|table| objects::table(&table))),
            "get_table_req" => {
                (&[Meta, Missing], self.request().table().map(|table| Value::of([(1, objects::table(&table))])))
            }
            "get_table_objects_by_name" => (&[Meta], self.tables()),
            "get_table_objects_by_name_req" => {
                (&[Meta], self.request().tables().map(|tables| Value::of([(1, tables)])))
            }
            "get_fields" => (&[Meta, Missing], self.table().map(|table| objects::columns(&table.columns))),
            "get_schema" => {
                (&[Meta, Missing], self.table().map(|table| objects::columns(table.columns.iter().chain(&table.keys))))
            }
            "get_functions" => (&[], Ok(Value::texts::<&str>([]))),
            "get_function" => (
                &[Meta, Missing],
                Err(Error::new(ErrorKind::UndefinedObject, format!("function {} does not exist", self.at(2).text()))),
            ),
            "get_indexes" => (&[], Ok(Value::structs([]))),
            "get_all_functions"
            | "get_table_statistics_req"
            | "get_primary_keys"
            | "get_foreign_keys"
            | "get_unique_constraints"
            | "get_not_null_constraints"
            | "get_default_constraints"
            | "get_check_constraints" => (&[], nothing(Value::structs([]))),
            "get_partitions_statistics_req" => (&[], nothing(Value::Map([TType::String, TType::List], Vec::new()))),
            _ => return self.reading_partitions(name),
        })
    }

    fn reading_partitions(&self, name: &str) -> Option<(&'static [Thrown], Result<Value>)> {
        let whole = |(table, found): (Table, Vec<Partition>)| objects::partitions(&table, found);
        let names = |(table, found): (Table, Vec<Partition>)| {
            Value::texts(found.iter().map(|own| Value::Text(table.partition_name(&own.values))))
        };
        Some(match name {
            "get_partitions" | "get_partitions_with_auth" => {
                (&[Missing, Meta], self.partitions(&[], self.at(3)).map(whole))
            }
            "get_partition_names" => (&[Meta], self.partitions(&[], self.at(3)).map(names)),
            "get_partitions_ps" => (&[Meta, Missing], self.partitions(&self.at(3).strings(), self.at(4)).map(whole)),
            "get_partitions_ps_with_auth" => {
                (&[Missing, Meta], self.partitions(&self.at(3).strings(), self.at(4)).map(whole))
            }
            "get_partition_names_ps" => {
                (&[Meta, Missing], self.partitions(&self.at(3).strings(), self.at(4)).map(names))
            }
            "get_partitions_by_filter" => (&[Meta, Missing], self.filtered().map(whole)),
            "get_num_partitions_by_filter" => {
                (&[Meta, Missing], self.filtered().map(|(_, found)| Value::I32(found.len() as i32)))
            }
            "get_partitions_by_names" => {
                (&[Meta, Missing], self.having(self.at(3).strings().iter().map(|name| values_of(name))).map(whole))
            }
            "get_partition" | "get_partition_with_auth" => (&[Meta, Missing], self.partition(self.at(3).strings())),
            "get_partition_by_name" => (&[Meta, Missing], self.partition(values_of(self.at(3).text()))),
            _ => return None,
        })
    }

    fn tables(&self) -> Result<Value> {
        let found = self.at(2).items().iter().map(|name| self.metastore.table(self.database(), name.text()));
        let found = found.filter(|found| !found.as_ref().is_err_and(|error| error.kind == ErrorKind::UndefinedTable));
        Ok(Value::structs(found.map(|table| Ok(objects::table(&table?))).collect::<Result<Vec<_>>>()?))
    }

    fn table_summaries(&self) -> Result<Value> {
        let (types, mut found) = (self.at(3).strings(), Vec::new());
        let is_wanted = types.is_empty() || types.iter().any(|kind| kind == EXTERNAL_TABLE);
        for database in like(self.metastore.databases()?, self.database()).items().iter().filter(|_| is_wanted) {
            let tables = like(self.metastore.tables(database.text())?, self.at(2).text());
            found.extend(
                tables
                    .items()
                    .iter()
                    .map(|table| Value::of([(1, database.clone()), (2, table.clone()), (3, EXTERNAL_TABLE.into())])),
            );
        }
        Ok(Value::structs(found))
    }

    /// Those that have the `values`, of which an empty one is any.
    fn partitions(&self, values: &[String], most: &Value) -> Result<(Table, Vec<Partition>)> {
        let (table, mut all) = self.metastore.partitions(self.database(), self.at(2).text())?;
        all.retain(|own| own.values.iter().zip(values).all(|(own, wanted)| wanted.is_empty() || own == wanted));
        all.truncate(limit(most));
        Ok((table, all))
    }

    fn filtered(&self) -> Result<(Table, Vec<Partition>)> {
        let (table, mut all) = self.partitions(&[], &Value::Absent)?;
        let passes = filter::parse(self.at(3).text(), &table.keys)?;
        all.retain(|own| passes(&own.values));
        all.truncate(limit(self.at(4)));
        Ok((table, all))
    }

    fn having(&self, values: impl IntoIterator<Item = Vec<String>>) -> Result<(Table, Vec<Partition>)> {
        let ((table, mut all), wanted) = (self.partitions(&[], &Value::Absent)?, HashSet::<_>::from_iter(values));
        all.retain(|own| wanted.contains(&own.values));
        Ok((table, all))
    }

    fn partition(&self, values: Vec<String>) -> Result<Value> {
        let (table, found) = self.having([values.clone()])?;
        let missing = || {
            Error::new(
                ErrorKind::UndefinedObject,
                format!("{} has no partition {}", table.name, table.partition_name(&values)),
            )
        };
        objects::partitions(&table, found).items().first().cloned().ok_or_else(missing)
    }

    fn change(name: &str) -> Option<(&'static [Thrown], Change)> {
        const ADDING: &[Thrown] = &[Invalid, Exists, Meta];
        Some(match name {
            "create_database" => (&[Exists, Invalid, Meta], |call| {
                done(call.metastore.create_database(call.at(1).field(1).text(), call.at(1).field(2).some_text(), false))
            }),
            "drop_database" => (&[Missing, Invalid, Meta], |call| done(call.metastore.drop_database(call.database()))),
            "create_table" => (&[Exists, Invalid, Meta, Missing], |call| call.create_table()),
            "alter_table" => (&[Invalid, Meta], |call| {
                done(call.metastore.replace_table(&call.table()?, &external_table(call.at(3))?))
            }),
            "drop_table" => (&[Missing, Meta], |call| done(call.metastore.drop_table(&call.table()?))),
            "add_partition" => {
                (ADDING, |call| Ok(call.add(std::slice::from_ref(call.at(1)), false)?.items().first().cloned().into()))
            }
            "add_partitions" => {
                (ADDING, |call| Ok(Value::I32(call.add(call.at(1).items(), false)?.items().len() as i32)))
            }
            "add_partitions_req" => (ADDING, |call| {
                let added = call.add(call.at(1).field(3).items(), *call.at(1).field(4) == Value::Bool(true))?;
                Ok(Value::of([(1, added)]))
            }),
            "append_partition" => (ADDING, |call| {
                let bare = Value::of([(1, call.at(3).clone()), (2, call.at(1).clone()), (3, call.at(2).clone())]);
                Ok(call.add(&[bare], false)?.items().first().cloned().into())
            }),
            "alter_partition" => (&[Invalid, Meta], |call| call.alter(std::slice::from_ref(call.at(3)))),
            "alter_partitions" => (&[Invalid, Meta], |call| call.alter(call.at(3).items())),
            "rename_partition" => (&[Invalid, Meta], |call| {
                done(call.metastore.replace_partitions(
                    &call.table()?,
                    &[call.at(3).strings()],
                    &[objects::read_partition(call.at(4))],
                ))
            }),
            "drop_partition" => (&[Missing, Meta], |call| call.drop(call.at(3).strings())),
            "drop_partition_by_name" => (&[Missing, Meta], |call| call.drop(values_of(call.at(3).text()))),
            "drop_partitions_req" => (&[Missing, Meta], |call| call.request().drop_named()),
            // No statistics are kept.
            "update_table_column_statistics"
            | "update_partition_column_statistics"
            | "set_aggr_stats_for"
            | "delete_table_column_statistics"
            | "delete_partition_column_statistics" => (&[], |_| Ok(Value::Bool(true))),
            _ => return None,
        })
    }

    fn create_table(&self) -> Result<Value> {
        let given = external_table(self.at(1))?;
        self.metastore.create_table(&given, &[])?;
        done(self.metastore.make_folders(&self.metastore.table(&given.database, &given.name)?.location))
    }

    /// Returns them as they are now.
    fn add(&self, given: &[Value], if_not_exists: bool) -> Result<Value> {
        let Some(first) = given.first() else { return Ok(Value::structs([])) };
        if given.iter().any(|own| (own.field(2), own.field(3)) != (first.field(2), first.field(3))) {
            return Err(Error::new(ErrorKind::InvalidStatement, "the partitions must be of one table"));
        }
        let arguments = &Value::of([(1, first.field(2).clone()), (2, first.field(3).clone())]);
        let (call, added): (_, Vec<_>) =
            (Call { metastore: self.metastore, arguments }, given.iter().map(objects::read_partition).collect());
        self.metastore.add_partitions(&call.table()?, &added, if_not_exists)?;
        let (table, found) = call.having(added.into_iter().map(|own| own.values))?;
        self.metastore.make_folders(found.iter().flat_map(|own| &own.location))?;
        Ok(objects::partitions(&table, found))
    }

    fn alter(&self, given: &[Value]) -> Result<Value> {
        let new: Vec<_> = given.iter().map(objects::read_partition).collect();
        done(self.metastore.replace_partitions(
            &self.table()?,
            &new.iter().map(|own| own.values.clone()).collect::<Vec<_>>(),
            &new,
        ))
    }

    fn drop(&self, values: Vec<String>) -> Result<Value> {
        self.metastore.replace_partitions(&self.table()?, &[values], &[]).map(|()| Value::Bool(true))
    }

    fn drop_named(&self) -> Result<Value> {
        let Value::List(_, names) = self.at(3).field(1) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "partitions can be dropped by name, and not by one of Hive's expressions",
            ));
        };
        let mut values: Vec<_> = names.iter().map(|name| values_of(name.text())).collect();
        let (table, found) = self.having(values.clone())?;
        if *self.at(5) == Value::Bool(true) {
            values = found.iter().map(|own| own.values.clone()).collect();
        }
        self.metastore
            .replace_partitions(&table, &values, &[])
            .map(|()| Value::of([(1, objects::partitions(&table, found))]))
    }
}

fn done(result: Result<()>) -> Result<Value> {
    result.map(|()| Value::Absent)
}

/// No pattern is any name.
fn like(names: Vec<String>, pattern: &str) -> Value {
    Value::texts(names.iter().filter(|name| pattern.is_empty() || matches(pattern, name)))
}

/// A negative count is no limit.
fn limit(most: &Value) -> usize {
    match *most {
        Value::I16(count @ 0..) => count as usize,
        Value::I32(count @ 0..) => count as usize,
        _ => usize::MAX,
    }
}

fn values_of(name: &str) -> Vec<String> {
    PartitionName::named(name).values().map(|value| value.unwrap_or(PartitionName::DEFAULT.to_owned())).collect()
}

fn external_table(given: &Value) -> Result<Table> {
    if objects::table_type(given) != EXTERNAL_TABLE {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "logmill's metastore takes no views, and only tables that have a LOCATION",
        ));
    }
    objects::read_table(given)
}

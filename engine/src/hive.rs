//! The catalog as Hive's metastore presents it. Every change runs as the statement that would make it, and only
//! external tables can be changed this way.

pub use logmill_catalog::{Bound, FileFormat, HiveType, KeyTest, Options, Partition as PartitionName};
use logmill_catalog::{Key, Placement, Privilege, Snapshot, TableName};

use crate::access::Need;
use crate::bind::Parameters;
use crate::define::{self, OWN_PROPERTIES, UNPLACED};
use crate::session::Caller;
pub use crate::statement::Declared;
use crate::statement::{DeclaredKey, Define, Definition, Name, PartitionChange, Spec, Target, Write};
use crate::{Engine, Error, ErrorKind, Result, describe, scan, write};

/// Hive's name for `public`.
pub const DEFAULT_DATABASE: &str = "default";
/// They would go stale, and an engine that trusts them plans badly or answers from them.
const STATISTICS: [&str; 7] = [
    "numRows",
    "numFiles",
    "totalSize",
    "rawDataSize",
    "COLUMN_STATS_ACCURATE",
    "numPartitions",
    "spark.sql.statistics.",
];

/// Spark deletes a table's files before it asks the metastore. But first it reads these, and stops at their value.
const WRITE_OPTIONS: [&str; 2] = ["partitionOverwriteMode", "maxRecordsPerFile"];
const NOT_FOR_WRITING: &str = "only logmill writes to this table";

pub struct Database {
    pub name: String,
    pub comment: Option<String>,
    pub location: String,
}

#[derive(Clone)]
pub struct Table {
    pub database: String,
    pub name: String,
    pub owner: String,
    pub columns: Vec<Declared>,
    pub keys: Vec<Declared>,
    pub location: Option<String>,
    pub format: FileFormat,
    pub properties: Options,
}

pub struct Partition {
    /// With [`PartitionName::DEFAULT`] for NULL.
    pub values: Vec<String>,
    pub location: Option<String>,
    pub format: Option<FileFormat>,
}

/// Acts as one role. Its calls block.
#[derive(Clone)]
pub struct Metastore {
    engine: Engine,
    role: String,
}

/// Hive's patterns: `*` or `%` is any text, and `|` divides alternatives.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase().replace(".*", "*"), name.to_lowercase());
    pattern.split('|').any(|pattern| {
        let mut parts = pattern.trim().split(['*', '%']);
        let (rest, last) = (name.strip_prefix(parts.next().unwrap_or_default()), parts.next_back());
        let rest = rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
        rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
    })
}

impl Engine {
    pub fn metastore(&self, role: &str) -> Result<Metastore> {
        let metastore = Metastore { engine: self.clone(), role: role.to_owned() };
        metastore.caller().map(|_| metastore)
    }
}

impl Table {
    fn relation(&self) -> Name {
        relation(&self.database, &self.name)
    }

    pub fn spec(&self, values: &[String]) -> Spec {
        self.keys.iter().zip(values).map(|(key, value)| KeyTest::equal(&key.name, Some(value))).collect()
    }

    pub fn partition_name(&self, values: &[String]) -> String {
        PartitionName::new(self.keys.iter().zip(values).map(|(key, value)| (&*key.name, Some(&**value)))).to_string()
    }

    fn definition(&self) -> Definition {
        let key = |key: &Declared| DeclaredKey {
            name: key.name.clone(),
            kind: Some(key.kind.clone()),
            origin: None,
            comment: key.comment.clone(),
        };
        let mut properties = self.properties.clone();
        properties.retain(|name, _| {
            !OWN_PROPERTIES.contains(&&**name) && !STATISTICS.iter().any(|start| name.starts_with(start))
        });
        Definition {
            columns: self.columns.clone(),
            keys: Some(self.keys.iter().map(key).collect()),
            comment: properties.remove("comment"),
            is_external: true,
            location: self.location.clone(),
            format: Some(self.format.clone()),
            properties,
        }
    }
}

fn relation(database: &str, table: &str) -> Name {
    Name { schema: Some(database.to_lowercase()), name: table.to_lowercase() }
}

impl Metastore {
    fn caller(&self) -> Result<Caller> {
        Caller::of_role(
            &self.engine,
            self.engine
                .directory()?
                .get(&Key::Role(self.role.clone()))
                .ok_or_else(|| Error::missing(&Key::Role(self.role.clone())))?
                .oid,
            &self.role,
        )
    }

    /// All of `body` is published, or none.
    fn change<T>(&self, body: impl FnOnce(&Caller) -> Result<T>) -> Result<T> {
        let caller = self.caller()?;
        let done = body(&caller).inspect_err(|error| caller.transaction().roll_back(&self.engine, &error.message))?;
        caller.commit().map(|()| done)
    }

    pub fn databases(&self) -> Result<Vec<String>> {
        let caller = self.caller()?;
        let mut names: std::collections::BTreeSet<_> = caller.schemas().map(|(name, _)| name.to_owned()).collect();
        names.insert(DEFAULT_DATABASE.to_owned());
        Ok(names.into_iter().collect())
    }

    pub fn database(&self, name: &str) -> Result<Database> {
        let (caller, name) = (self.caller()?, name.to_lowercase());
        // Spark does not start without it.
        let schema = caller
            .usable_schema(&name)
            .or_else(|error| if name == DEFAULT_DATABASE { Ok(name.clone()) } else { Err(error) })?;
        let comment =
            caller.rights.directory.get(&Key::Schema(schema.clone())).and_then(|object| object.comment.clone());
        let folder = logmill_catalog::Warehouse::folder(&TableName { schema, name: String::new() });
        Ok(Database {
            name,
            comment,
            location: format!(
                "{}/{UNPLACED}/{}",
                self.engine.catalog().warehouse().location(),
                folder.trim_end_matches('/')
            ),
        })
    }

    /// Those that the role may read. A view's SQL is PostgreSQL's, so no view is shown. Nor is a name with capitals,
    /// which no client can ask for.
    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        let caller = self.caller()?;
        let schema = caller.rights.schema_named(&database.to_lowercase());
        let own = caller.rights.directory.tables().filter(|(name, object)| {
            name.schema == schema && name.name == name.name.to_lowercase() && caller.rights.reads(name, object)
        });
        Ok(own.map(|(name, _)| name.name.clone()).collect())
    }

    pub fn table(&self, database: &str, name: &str) -> Result<Table> {
        self.read(database, name).map(|(table, _)| table)
    }

    fn read(&self, database: &str, name: &str) -> Result<(Table, std::sync::Arc<Snapshot>)> {
        let (caller, relation) = (self.caller()?, relation(database, name));
        let stored =
            caller.resolve(&relation, Need::Privilege(Privilege::Select)).map_err(|_| Error::no_table(&relation))?;
        let (snapshot, object) = (caller.table(&stored)?, caller.rights.object(&Key::Relation(stored))?);
        let (own, mut location) = (&snapshot.table, describe::location(&caller, &snapshot.table));
        let declared = |column: &logmill_catalog::Column| Declared {
            name: column.name.clone(),
            // Clients of Hive 2 know one kind of time.
            kind: match if own.is_external() { column.hive_type() } else { column.kind.into() } {
                HiveType::Instant => HiveType::Timestamp,
                other => other,
            },
            comment: object.column_comments.get(&column.name).cloned(),
        };
        let mut columns: Vec<_> = own.columns.without_keys().map(declared).collect();
        let mut keys: Vec<_> = own.columns.key_columns().map(|(_, column)| declared(column)).collect();
        if own.columns.keys.is_none() && (own.columns.time.is_some() || scan::shows_partition(&own.columns)) {
            columns.retain(|column| column.name != PartitionName::COLUMN);
            keys.push(Declared { name: PartitionName::COLUMN.to_owned(), kind: HiveType::Date, comment: None });
        } else if own.columns.keys.is_none() {
            location = format!("{location}/{}", PartitionName::of_day(None));
        }
        let mut properties = own.settings.properties.clone();
        // The rest are about the files that `LOAD DATA` reads.
        properties.retain(|name, _| own.is_external() || OWN_PROPERTIES.contains(&&**name));
        properties.extend(object.comment.clone().map(|comment| ("comment".to_owned(), comment)));
        properties.extend(
            (!own.is_external()).then(|| {
                ("totalSize".to_owned(), snapshot.files.iter().map(|file| file.bytes).sum::<u64>().to_string())
            }),
        );
        let format = match own.settings.format.clone().filter(|_| own.is_external()) {
            Some(format) => format,
            None => FileFormat {
                properties: WRITE_OPTIONS.map(|name| (name.to_owned(), NOT_FOR_WRITING.to_owned())).into(),
                ..FileFormat::named("parquet")?
            },
        };
        if !own.is_external() && keys.is_empty() && snapshot.files.is_empty() {
            make_folder(&caller, &location, true);
        }
        let table = Table {
            database: database.to_lowercase(),
            name: own.name.name.clone(),
            owner: caller.rights.directory.find(object.owner).map_or("", |(key, _)| key.name()).to_owned(),
            columns,
            keys,
            location: Some(location),
            format,
            properties,
        };
        Ok((table, snapshot))
    }

    /// In the order of their names.
    pub fn partitions(&self, database: &str, name: &str) -> Result<(Table, Vec<Partition>)> {
        let (table, snapshot) = self.read(database, name)?;
        let mut names = Vec::from_iter(snapshot.partitions().into_iter().filter(|_| !table.keys.is_empty()));
        names.sort_by_key(|partition| partition.name());
        let partition = |name: &PartitionName| {
            let Placement { location, format } = snapshot.placements.get(name).cloned().unwrap_or_default();
            Partition {
                values: name.values().map(|value| value.unwrap_or(PartitionName::DEFAULT.to_owned())).collect(),
                location: location.or_else(|| Some(format!("{}/{name}", table.location.as_ref()?))),
                format,
            }
        };
        let partitions = names.into_iter().map(partition).collect();
        Ok((table, partitions))
    }

    /// Whether the table lies at a location, however that is spelled.
    pub fn is_at(&self, table: &Table, location: Option<&str>) -> Result<bool> {
        Ok(location.map(|location| define::location(&self.caller()?, location)).transpose()? == table.location)
    }

    /// Hive's metastore makes the folders of what is created, and Spark relies on that.
    pub fn make_folders<'a>(&self, locations: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let caller = self.caller()?;
        locations.into_iter().for_each(|location| make_folder(&caller, location, false));
        Ok(())
    }

    pub fn create_database(&self, name: &str, comment: Option<String>, if_not_exists: bool) -> Result<()> {
        self.change(|caller| {
            let name = caller.rights.schema_named(&checked(name)?);
            define::run(caller, Define::CreateSchema { name, if_not_exists, owner: None, comment }, Parameters::none())
                .map(drop)
        })
    }

    pub fn drop_database(&self, name: &str) -> Result<()> {
        let objects = vec![Target::Schema(name.to_lowercase())];
        self.change(|caller| {
            define::run(
                caller,
                Define::Drop { noun: "SCHEMA", objects, if_exists: false, cascade: false },
                Parameters::none(),
            )
            .map(drop)
        })
    }

    pub fn create_table(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        checked(&table.name)?;
        if table.columns.is_empty() {
            return Err(Error::unsupported("a table whose columns only its serde knows"));
        }
        self.change(|caller| {
            let create =
                Define::CreateTable { table: table.relation(), if_not_exists: false, definition: table.definition() };
            define::run(caller, create, Parameters::none())?;
            alter(&caller.refreshed()?, table, adding(table, partitions, false)?)
        })
    }

    /// Gives it the columns, location, format and properties of `new`.
    pub fn replace_table(&self, old: &Table, new: &Table) -> Result<()> {
        if old.relation() != new.relation() {
            return Err(Error::unsupported("renaming a table"));
        }
        self.change(|caller| define::redefine(caller, &external(caller, old)?, &new.definition()))
    }

    pub fn drop_table(&self, table: &Table) -> Result<()> {
        self.change(|caller| {
            let objects = vec![Target::Relation((&external(caller, table)?).into())];
            define::run(
                caller,
                Define::Drop { noun: "TABLE", objects, if_exists: false, cascade: false },
                Parameters::none(),
            )
            .map(drop)
        })
    }

    pub fn add_partitions(&self, table: &Table, partitions: &[Partition], if_not_exists: bool) -> Result<()> {
        self.change(|caller| alter(caller, table, adding(table, partitions, if_not_exists)?))
    }

    /// Drops the partitions that have the `old` values and adds the `new`, together.
    pub fn replace_partitions(&self, table: &Table, old: &[Vec<String>], new: &[Partition]) -> Result<()> {
        let dropped = old.iter().map(|values| whole_spec(table, values)).collect::<Result<_>>()?;
        self.change(|caller| {
            alter(caller, table, PartitionChange::Drop { if_exists: false, dropped })?;
            alter(caller, table, adding(table, new, false)?)
        })
    }
}

/// Outside the warehouse it takes the right to write there. A client may well make the folder itself, so failing is no error.
fn make_folder(caller: &Caller, location: &str, is_managed: bool) {
    let reach = if is_managed { caller.reach(Privilege::Read).unlimited() } else { caller.reach(Privilege::Write) };
    if let Err(error) = logmill_ingest::external::make_folder(location, &reach) {
        tracing::warn!("the metastore service made no folder: {error}");
    }
}

fn checked(name: &str) -> Result<String> {
    crate::statement::check_name(name).map(|()| name.to_lowercase())
}

fn external(caller: &Caller, table: &Table) -> Result<TableName> {
    let name = caller.resolve(&table.relation(), Need::Owner)?;
    let refusal = || {
        Error::new(ErrorKind::Denied, format!("{name} is a managed table, which only logmill's own statements change"))
    };
    caller.table(&name)?.table.is_external().then(|| name.clone()).ok_or_else(refusal)
}

fn alter(caller: &Caller, table: &Table, change: PartitionChange) -> Result<()> {
    write::run(caller, &Write::Partitions { table: (&external(caller, table)?).into(), change }, Parameters::none())
        .map(drop)
}

fn whole_spec(table: &Table, values: &[String]) -> Result<Spec> {
    let message = || format!("a partition of {} has {} values, not {}", table.name, table.keys.len(), values.len());
    (values.len() == table.keys.len() && !values.is_empty())
        .then(|| table.spec(values))
        .ok_or_else(|| Error::new(ErrorKind::InvalidStatement, message()))
}

fn adding(table: &Table, partitions: &[Partition], if_not_exists: bool) -> Result<PartitionChange> {
    let added = partitions.iter().map(|own| {
        Ok((whole_spec(table, &own.values)?, Placement { location: own.location.clone(), format: own.format.clone() }))
    });
    Ok(PartitionChange::Add { if_not_exists, added: added.collect::<Result<_>>()? })
}

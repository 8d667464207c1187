//! Copies another metastore's tables, as external ones. It reads no file, and changes nothing there.

use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use logmill_engine::hive::{Metastore, Partition, Table, matches};
use logmill_engine::{ADMIN, Engine, Error, ErrorKind, Result};
use thrift::protocol::{TMessageIdentifier, TMessageType};

use super::objects;
use super::wire::{Connection, Value};

const DEFAULT_PORT: u16 = 9083;
const CONNECT_TIME: Duration = Duration::from_secs(10);
const ANSWER_TIME: Duration = Duration::from_secs(300);
/// Each comes with all its table's columns.
const PARTITIONS_AT_ONCE: usize = 200;

/// What became of one table or database.
pub enum Imported {
    Created {
        partitions: usize,
    },
    /// An earlier import made it. These partitions are new.
    Extended {
        partitions: usize,
    },
    Left(String),
}

/// Each table comes over whole or not at all, and is told to `report` by its full name. Fails if the connection does.
pub fn import(engine: &Engine, url: &str, databases: &str, mut report: impl FnMut(&str, Imported)) -> Result<()> {
    let (mut hive, own) = (Client::connect(url)?, engine.metastore(ADMIN)?);
    let mut names = hive.call("get_all_databases", [])?.strings();
    names.retain(|name| matches(databases, name));
    if names.is_empty() {
        return Err(Error::new(ErrorKind::UndefinedObject, format!("{url} has no database named {databases}")));
    }
    for database in names {
        let tables = hive.call("get_all_tables", [(&database).into()]).and_then(|tables| {
            let comment = hive.call("get_database", [(&database).into()]).map(|found| found.field(2).some_text());
            own.create_database(&database, comment.unwrap_or_default(), true).map(|()| tables.strings())
        });
        let tables = tables.or_else(|error| left(error).map(|why| report(&database, why)).map(|()| Vec::new()))?;
        for table in tables {
            report(&format!("{database}.{table}"), take(&mut hive, &own, &database, &table).or_else(left)?);
        }
    }
    Ok(())
}

fn left(error: Error) -> Result<Imported> {
    if error.kind == ErrorKind::Io { Err(error) } else { Ok(Imported::Left(error.message)) }
}

fn take(hive: &mut Client, own: &Metastore, database: &str, name: &str) -> Result<Imported> {
    // Hive 4 has only the first, and Hive 1 only the second.
    let found = match hive.call("get_table_req", [Value::of([(1, database.into()), (2, name.into())])]) {
        Err(error) if error.kind == ErrorKind::Unsupported => hive.call("get_table", [database.into(), name.into()])?,
        found => found?.field(1).clone(),
    };
    if !["MANAGED_TABLE", objects::EXTERNAL_TABLE].contains(&objects::table_type(&found)) {
        return Ok(Imported::Left(format!(
            "it is a {}, and only tables are imported",
            objects::table_type(&found).to_lowercase().replace('_', " ")
        )));
    }
    let table = objects::read_table(&found)?;
    let partitions = hive.partitions(&table)?;
    match own.partitions(database, name) {
        Err(error) if error.kind == ErrorKind::UndefinedTable => {
            own.create_table(&table, &partitions).map(|()| Imported::Created { partitions: partitions.len() })
        }
        Ok((known, _)) if !own.is_at(&known, table.location.as_deref())? => {
            Ok(Imported::Left("logmill has another table of that name".to_owned()))
        }
        known => {
            let (known, before) = known?;
            own.add_partitions(&known, &partitions, true)?;
            Ok(Imported::Extended { partitions: own.partitions(database, name)?.1.len().saturating_sub(before.len()) })
        }
    }
}

struct Client<'a> {
    url: &'a str,
    connection: Connection,
}

impl Client<'_> {
    fn connect(url: &str) -> Result<Client<'_>> {
        let address = url.strip_prefix("thrift://").map(|address| address.trim_end_matches('/'));
        let address = address
            .ok_or_else(|| Error::new(ErrorKind::InvalidOption, format!("write {url} as thrift://HOST:PORT")))?;
        let connect = || {
            let candidates = if address.contains(':') {
                address.to_socket_addrs()?
            } else {
                (address, DEFAULT_PORT).to_socket_addrs()?
            };
            let attempt = |last: std::io::Result<_>, address| {
                last.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIME))
            };
            Connection::new(candidates.fold(Err(std::io::ErrorKind::AddrNotAvailable.into()), attempt)?, ANSWER_TIME)
        };
        let connection =
            connect().map_err(|cause| Error::new(ErrorKind::Io, format!("cannot connect to {url}: {cause}")))?;
        Ok(Client { url, connection })
    }

    fn call<const N: usize>(&mut self, name: &str, arguments: [Value; N]) -> Result<Value> {
        let mut exchange = || {
            self.connection.send(
                &TMessageIdentifier::new(name, TMessageType::Call, 0),
                &Value::of((1..).zip(arguments.clone())),
            )?;
            Ok((self.connection.receive_name()?.message_type, self.connection.receive_body()?))
        };
        let (kind, answer) = exchange().map_err(|cause: thrift::Error| {
            let cause = match cause {
                thrift::Error::Transport(own) => own.message,
                thrift::Error::Protocol(own) => own.message,
                other => other.to_string(),
            };
            Error::new(
                ErrorKind::Io,
                format!(
                    "{} did not answer {name} ({cause}): is it a Hive metastore, without Kerberos or TLS?",
                    self.url
                ),
            )
        })?;
        match &answer {
            _ if kind == TMessageType::Exception => Err(Error::new(ErrorKind::Unsupported, answer.field(1).text())),
            Value::Struct(fields) if let Some((number, value)) = fields.first() => match number {
                0 => Ok(value.clone()),
                _ => Err(Error::new(ErrorKind::Denied, format!("the metastore says: {}", value.field(1).text()))),
            },
            _ => Err(Error::new(ErrorKind::Unsupported, format!("the metastore's answer to {name} is empty"))),
        }
    }

    fn partitions(&mut self, table: &Table) -> Result<Vec<Partition>> {
        let (database, name, mut all) = (Value::from(&table.database), Value::from(&table.name), Vec::new());
        if table.keys.is_empty() {
            return Ok(all);
        }
        for names in self
            .call("get_partition_names", [database.clone(), name.clone(), Value::I16(-1)])?
            .strings()
            .chunks(PARTITIONS_AT_ONCE)
        {
            let found = self.call("get_partitions_by_names", [database.clone(), name.clone(), Value::texts(names)])?;
            all.extend(found.items().iter().map(objects::read_partition));
        }
        Ok(all)
    }
}

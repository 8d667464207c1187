//! The extended query protocol: Parse makes a prepared statement, Bind a portal from it, and Execute runs that.

use std::collections::HashMap;
use std::sync::Arc;

use logmill_engine::arrow::datatypes::{DataType, SchemaRef};
use logmill_engine::{Reply, Statement, Transaction};
use pgwire::api::Type;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_PORTAL as PORTAL, TARGET_TYPE_BYTE_STATEMENT as STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use crate::connection::Connection;
use crate::fault::{Fault, Result, code};
use crate::parameter;
use crate::rows::{Cursor, Layout};
use crate::types::{self, Format};

const MAX_STATEMENTS: usize = 10_000;
const MAX_PORTALS: usize = 1_000;

/// A connection's statements and portals by name. The unnamed ones, which the next of their kind replaces, are `""`.
#[derive(Default)]
pub struct Prepared {
    statements: HashMap<String, Arc<PreparedStatement>>,
    portals: HashMap<String, Portal>,
}

struct PreparedStatement {
    /// `None` for an empty query.
    statement: Option<Statement>,
    declared: Vec<Option<DataType>>,
    parameter_oids: Vec<u32>,
    columns: Option<SchemaRef>,
}

struct Portal {
    source: Arc<PreparedStatement>,
    parameters: Vec<Option<String>>,
    layout: Option<Layout>,
    state: State,
}

impl Portal {
    /// The parameter types that the client declared, with each numeric sized to its value.
    fn declared(&self) -> Vec<Option<DataType>> {
        let sized = |(declared, value): (&Option<DataType>, &Option<String>)| match (declared, value) {
            (Some(DataType::Decimal128(..)), Some(value)) => types::exact_numeric(value).or(declared.clone()),
            _ => declared.clone(),
        };
        self.source.declared.iter().zip(&self.parameters).map(sized).collect()
    }
}

enum State {
    Bound,
    Reading(Cursor),
    Finished,
}

impl Prepared {
    /// Portals last until the end of their transaction.
    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    pub fn close_statements(&mut self) {
        self.statements.retain(|name, _| name.is_empty());
    }

    pub fn close_unnamed(&mut self) {
        self.statements.remove("");
        self.portals.remove("");
    }

    fn statement(&self, name: &str) -> Result<&Arc<PreparedStatement>> {
        let missing =
            || Fault::error(code::UNDEFINED_STATEMENT, format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(name).ok_or_else(missing)
    }
}

impl Connection {
    pub async fn parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        let taken = code::DUPLICATE_STATEMENT;
        make_room(&mut self.prepared.statements, &name, "prepared statement", taken, MAX_STATEMENTS)?;
        let mut statements = logmill_engine::parse(&parse.query)?;
        if statements.len() > 1 {
            return Err(Fault::error(code::SYNTAX, "cannot insert multiple commands into a prepared statement"));
        }
        let statement = statements.pop();
        let mut parameter_oids = parse.type_oids;
        let declared: Vec<_> = parameter_oids.iter().map(|&oid| types::declared(oid)).collect();
        let (inferred, columns) = match &statement {
            Some(statement) => {
                let description = self.session.describe(statement, &declared).await?;
                (description.parameters, description.columns)
            }
            None => (Vec::new(), None),
        };

        // A type that the client declared stands, since it will encode its values for that one.
        parameter_oids.resize(parameter_oids.len().max(inferred.len()), 0);
        for (index, oid) in parameter_oids.iter_mut().enumerate() {
            if *oid == 0 || *oid == Type::UNKNOWN.oid() {
                *oid = inferred.get(index).map_or(Type::TEXT, types::of).oid();
            }
        }
        let prepared = PreparedStatement { statement, declared, parameter_oids, columns };
        self.prepared.statements.insert(name, Arc::new(prepared));
        self.socket.send(ParseComplete::new())
    }

    pub fn bind(&mut self, bind: Bind) -> Result<()> {
        let name = bind.portal_name.unwrap_or_default();
        make_room(&mut self.prepared.portals, &name, "portal", code::DUPLICATE_PORTAL, MAX_PORTALS)?;
        let source = self.prepared.statement(&bind.statement_name.unwrap_or_default())?.clone();
        let (given, wanted) = (bind.parameters.len(), source.parameter_oids.len());
        if given != wanted {
            let message = format!("bind message supplies {given} parameters, but the statement requires {wanted}");
            return Err(Fault::error(code::PROTOCOL_VIOLATION, message));
        }
        let formats = Format::for_each_of(given, &bind.parameter_format_codes)?;
        let parameters = (bind.parameters.iter().zip(formats).zip(&source.parameter_oids))
            .map(|((value, format), &oid)| value.as_ref().map(|value| parameter::text(value, format, oid)).transpose())
            .collect::<Result<_>>()?;
        let layout = source.columns.as_ref().map(|columns| Layout::new(columns, &bind.result_column_format_codes));
        let portal = Portal { layout: layout.transpose()?, source, parameters, state: State::Bound };
        self.prepared.portals.insert(name, portal);
        self.socket.send(BindComplete::new())
    }

    pub fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let layout = match describe.target_type {
            STATEMENT => {
                let source = self.prepared.statement(&name)?;
                self.socket.send(ParameterDescription::new(source.parameter_oids.clone()))?;
                source.columns.as_ref().map(|columns| Layout::new(columns, &[])).transpose()?
            }
            PORTAL => self.prepared.portals.get(&name).ok_or_else(|| no_portal(&name))?.layout.clone(),
            _ => return Err(Fault::error(code::PROTOCOL_VIOLATION, "Describe names neither a statement nor a portal")),
        };
        match layout {
            Some(layout) => self.socket.send(layout.description()),
            None => self.socket.send(NoData::new()),
        }
    }

    pub async fn execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        // Taken out while it runs, so that an error or a panic drops it, and its query with it.
        let mut portal = self.prepared.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        let limit = usize::try_from(execute.max_rows).ok().filter(|&rows| rows > 0).unwrap_or(usize::MAX);
        match (&portal.source.statement, &portal.state) {
            (None, _) => self.socket.send(EmptyQueryResponse::new())?,
            (Some(statement), State::Bound) => {
                portal.state = match self.run(statement, &portal.parameters, &portal.declared()).await? {
                    Reply::Done { tag } => {
                        self.socket.send(CommandComplete::new(tag))?;
                        State::Finished
                    }
                    // A load can add or widen a column between Parse and Execute.
                    Reply::Rows(rows) => match portal.layout.clone().filter(|layout| layout.fits(&rows.schema)) {
                        Some(layout) => State::Reading(Cursor::new(rows, layout)),
                        None => return Err(Fault::result_type_changed()),
                    },
                };
            }
            (_, State::Finished) => {
                return Err(Fault::error(code::PORTAL_FINISHED, format!("portal \"{name}\" cannot be run again")));
            }
            (_, State::Reading(_)) if matches!(self.session.transaction(), Transaction::Failed) => {
                let message = "current transaction is aborted, commands ignored until end of transaction block";
                return Err(Fault::error(code::FAILED_TRANSACTION, message));
            }
            (_, State::Reading(_)) => {}
        }
        if let State::Reading(cursor) = &mut portal.state {
            match cursor.send(limit, &mut self.socket, &mut self.interrupt).await? {
                sent if sent == limit => self.socket.send(PortalSuspended::new())?,
                sent => self.socket.send(CommandComplete::new(format!("SELECT {sent}")))?,
            }
        }
        self.prepared.portals.insert(name, portal);
        Ok(())
    }

    pub fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            STATEMENT => drop(self.prepared.statements.remove(&name)),
            PORTAL => drop(self.prepared.portals.remove(&name)),
            _ => return Err(Fault::error(code::PROTOCOL_VIOLATION, "Close names neither a statement nor a portal")),
        }
        self.socket.send(CloseComplete::new())
    }
}

/// Makes sure that `name` can be added to `named`.
fn make_room<T>(named: &mut HashMap<String, T>, name: &str, kind: &str, taken: &'static str, max: usize) -> Result<()> {
    if name.is_empty() {
        named.remove(name);
    } else if named.contains_key(name) {
        return Err(Fault::error(taken, format!("{kind} \"{name}\" already exists")));
    } else if named.len() >= max {
        return Err(Fault::error(code::LIMIT, format!("a connection may hold {max} {kind}s: close some")));
    }
    Ok(())
}

fn no_portal(name: &str) -> Fault {
    Fault::error(code::UNDEFINED_PORTAL, format!("portal \"{name}\" does not exist"))
}

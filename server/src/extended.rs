//! The extended query protocol: Parse makes a prepared statement, Bind a portal from it, and Execute runs that.

use std::collections::HashMap;
use std::sync::Arc;

use logmill_engine::codec::{self, Form};
use logmill_engine::{Prepared, Rows, Type};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_PORTAL as PORTAL, TARGET_TYPE_BYTE_STATEMENT as STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use crate::connection::{Connection, Ran};
use crate::fault::{Fault, Result, code};
use crate::rows::description;

const MAX_PORTALS: usize = 1_000;

/// By name. The nameless one is replaced by the next. They last until the end of their transaction.
pub type Portals = HashMap<String, Portal>;

pub struct Portal {
    source: Arc<Prepared>,
    /// For each column of the result.
    binary: Vec<bool>,
    state: State,
}

enum State {
    /// With the values of the parameters.
    Bound(Vec<Option<String>>),
    Reading(Box<Rows>),
    Finished,
}

impl Connection {
    pub fn parse(&mut self, parse: Parse) -> Result<()> {
        let mut statements = logmill_engine::parse(&parse.query)?;
        if statements.len() > 1 {
            return Err(Fault::error(code::SYNTAX, "cannot insert multiple commands into a prepared statement"));
        }
        let declared = parse.type_oids.iter().map(|&oid| {
            let kind = if oid == 0 { Some(Type::Unknown) } else { Type::from_oid(oid) };
            kind.ok_or_else(|| {
                Fault::error(code::NOT_SUPPORTED, format!("a parameter of the type with OID {oid} is not supported"))
            })
        });
        self.session.prepare(&parse.name.unwrap_or_default(), statements.pop(), declared.collect::<Result<_>>()?)?;
        self.socket.send(ParseComplete::new())
    }

    pub fn bind(&mut self, bind: Bind) -> Result<()> {
        let name = bind.portal_name.unwrap_or_default();
        if !name.is_empty() && self.portals.contains_key(&name) {
            return Err(Fault::error(code::DUPLICATE_PORTAL, format!("portal \"{name}\" already exists")));
        } else if self.portals.len() >= MAX_PORTALS {
            return Err(Fault::error(code::LIMIT, format!("a connection may hold {MAX_PORTALS} portals: close some")));
        }
        let source = self.session.prepared(&bind.statement_name.unwrap_or_default())?;
        let (given, wanted) = (bind.parameters.len(), source.parameters.len());
        if given != wanted {
            let message = format!("bind message supplies {given} parameters, but the statement requires {wanted}");
            return Err(Fault::error(code::PROTOCOL_VIOLATION, message));
        }
        let values =
            bind.parameters.iter().zip(are_binary(given, &bind.parameter_format_codes)?).zip(&source.parameters);
        let values = values
            .map(|((value, binary), kind)| value.as_ref().map(|value| codec::text_of(value, kind, binary)).transpose());
        let state = State::Bound(values.collect::<logmill_engine::Result<_>>()?);
        let binary = source.columns.as_ref().map(|columns| are_binary(columns.len(), &bind.result_column_format_codes));
        self.portals.insert(name, Portal { binary: binary.transpose()?.unwrap_or_default(), source, state });
        self.socket.send(BindComplete::new())
    }

    pub fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let as_text = |columns: &[_]| description(columns, &vec![false; columns.len()]);
        let described = match (describe.target_type, self.portals.get(&name)) {
            (STATEMENT, _) => {
                let source = self.session.prepared(&name)?;
                self.socket.send(ParameterDescription::new(source.parameters.iter().map(Type::oid).collect()))?;
                source.columns.as_deref().map(as_text)
            }
            (PORTAL, Some(portal)) => {
                portal.source.columns.as_ref().map(|columns| description(columns, &portal.binary))
            }
            (PORTAL, None) => Some(as_text(&self.session.cursor_columns(&name).ok_or_else(|| no_portal(&name))?)),
            _ => return Err(Fault::error(code::PROTOCOL_VIOLATION, "Describe names neither a statement nor a portal")),
        };
        match described {
            Some(described) => self.socket.send(described),
            None => self.socket.send(NoData::new()),
        }
    }

    pub async fn execute(&mut self, execute: Execute) -> Result<()> {
        let name = execute.name.unwrap_or_default();
        // Taken out while it runs, so that an error or a panic drops it, and its query with it.
        let Portal { source, binary, state } = self.portals.remove(&name).ok_or_else(|| no_portal(&name))?;
        let limit = usize::try_from(execute.max_rows).ok().filter(|&rows| rows > 0).unwrap_or(usize::MAX);
        let mut state = match (&source.statement, state) {
            (None, state) => self.socket.send(EmptyQueryResponse::new()).map(|()| state)?,
            (Some(statement), State::Bound(values)) => match self.run(statement, &source.parameters, values).await? {
                Ran::Done { tag } => self.socket.send(CommandComplete::new(tag)).map(|()| State::Finished)?,
                Ran::Rows(rows) => {
                    // A load can add or widen a column between Parse and Execute.
                    let promised = source.columns.iter().flatten().map(|column| column.kind.oid());
                    if !promised.eq(rows.columns.iter().map(|column| column.kind.oid())) {
                        return Err(Fault::result_type_changed());
                    }
                    State::Reading(Box::new(rows))
                }
            },
            (_, State::Finished) => {
                return Err(Fault::error(code::PORTAL_FINISHED, format!("portal \"{name}\" cannot be run again")));
            }
            (_, reading) => self.session.resume().map(|()| reading)?,
        };
        if let State::Reading(rows) = &mut state {
            match self.send_rows(rows, Form::Wire(&binary), limit).await? {
                sent if sent == limit => self.socket.send(PortalSuspended::new())?,
                sent => self.socket.send(CommandComplete::new(rows.tag(sent)))?,
            }
        }
        self.portals.insert(name, Portal { source, binary, state });
        Ok(())
    }

    pub fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            STATEMENT => self.session.deallocate(&name),
            PORTAL => drop(self.portals.remove(&name)),
            _ => return Err(Fault::error(code::PROTOCOL_VIOLATION, "Close names neither a statement nor a portal")),
        }
        self.socket.send(CloseComplete::new())
    }
}

/// A client sends no format code for all text, one code for all values, or one for each.
fn are_binary(count: usize, codes: &[i16]) -> Result<Vec<bool>> {
    let violation = |message| Err(Fault::error(code::PROTOCOL_VIOLATION, message));
    match codes {
        _ if let Some(code) = codes.iter().find(|code| !(0..=1).contains(*code)) => {
            violation(format!("unsupported format code: {code}"))
        }
        [] | [_] => Ok(vec![codes == [1]; count]),
        _ if codes.len() == count => Ok(codes.iter().map(|code| *code == 1).collect()),
        _ => violation(format!("bind message has {} formats for {count} values", codes.len())),
    }
}

fn no_portal(name: &str) -> Fault {
    Fault::error(code::UNDEFINED_PORTAL, format!("portal \"{name}\" does not exist"))
}

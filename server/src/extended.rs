//! The extended query protocol: Parse makes a prepared statement, Bind a portal from it, and Execute runs that.

use logmill_engine::codec::{self, Form};
use logmill_engine::{Cursor, Opened, Type};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_PORTAL as PORTAL, TARGET_TYPE_BYTE_STATEMENT as STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use crate::connection::{Connection, while_connected};
use crate::fault::{Fault, Result, code};
use crate::rows::description;

impl Connection {
    pub fn parse(&mut self, parse: Parse) -> Result<()> {
        parse.name.is_none().then(|| self.session.deallocate(""));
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
        let values = values.collect::<logmill_engine::Result<_>>()?;
        let binary = source.columns.as_ref().map(|columns| are_binary(columns.len(), &bind.result_column_format_codes));
        self.session.bind(
            &bind.portal_name.unwrap_or_default(),
            source,
            values,
            binary.transpose()?.unwrap_or_default(),
        )?;
        self.socket.send(BindComplete::new())
    }

    pub fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let described = match describe.target_type {
            STATEMENT => {
                let source = self.session.prepared(&name)?;
                self.socket.send(ParameterDescription::new(source.parameters.iter().map(Type::oid).collect()))?;
                source.columns.as_ref().map(|columns| description(columns, &vec![false; columns.len()]))
            }
            PORTAL => {
                let Cursor { columns, binary, .. } = self.session.cursor(&name)?;
                columns.as_ref().map(|columns| description(columns, binary))
            }
            _ => return Err(Fault::error(code::PROTOCOL_VIOLATION, "Describe names neither a statement nor a portal")),
        };
        match described {
            Some(described) => self.socket.send(described),
            None => self.socket.send(NoData::new()),
        }
    }

    pub async fn execute(&mut self, execute: Execute) -> Result<()> {
        let (name, handle) = (execute.name.unwrap_or_default(), self.session.handle().clone());
        let limit = usize::try_from(execute.max_rows).ok().filter(|&rows| rows > 0).unwrap_or(usize::MAX);
        let binary = self.session.cursor(&name)?.binary.clone();
        let tag = match while_connected(&mut self.socket, &handle, self.session.open(&name)).await? {
            Opened::Empty => return self.socket.send(EmptyQueryResponse::new()),
            Opened::Other(outcome) => self.conclude(*outcome).await?,
            Opened::Rows(rows, notices) => {
                self.tell(&notices)?;
                let mut rows = rows.lock().await;
                match self.send_rows(&mut rows, Form::Wire(&binary), limit).await? {
                    sent if sent == limit => return self.socket.send(PortalSuspended::new()),
                    sent => rows.tag(sent),
                }
            }
        };
        self.socket.send(CommandComplete::new(tag))
    }

    pub fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            STATEMENT => self.session.deallocate(&name),
            PORTAL => self.session.close(&name),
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

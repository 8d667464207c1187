//! Thrift messages as trees of values, so that a field or a call that is not known does no harm.

use std::io::{BufReader, BufWriter, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
};
use thrift::protocol::{TMapIdentifier, TMessageIdentifier, TOutputProtocol, TType};
use thrift::{ApplicationErrorKind, ProtocolErrorKind, TConfiguration, new_protocol_error};

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_VALUES: usize = 1_000_000;
const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// Also any value of a type that no call here reads.
    Absent,
    Bool(bool),
    I16(i16),
    I32(i32),
    Text(String),
    List(TType, Arc<[Value]>),
    /// Its keys and values, in turn.
    Map([TType; 2], Vec<Value>),
    Struct(Vec<(i16, Value)>),
}

impl Value {
    pub fn of(fields: impl IntoIterator<Item = (i16, Value)>) -> Value {
        Value::Struct(fields.into_iter().filter(|(_, value)| *value != Value::Absent).collect())
    }

    pub fn structs(items: impl IntoIterator<Item = Value>) -> Value {
        Value::List(TType::Struct, items.into_iter().collect())
    }

    pub fn texts<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
        Value::List(TType::String, items.into_iter().map(Into::into).collect())
    }

    pub fn field(&self, id: i16) -> &Value {
        let Value::Struct(fields) = self else { return &Value::Absent };
        fields.iter().find(|(own, _)| *own == id).map_or(&Value::Absent, |(_, value)| value)
    }

    /// Empty if it is not text.
    pub fn text(&self) -> &str {
        if let Value::Text(text) = self { text } else { "" }
    }

    pub fn some_text(&self) -> Option<String> {
        Some(self.text().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn items(&self) -> &[Value] {
        match self {
            Value::List(_, items) => items,
            Value::Map(_, items) => items,
            _ => &[],
        }
    }

    pub fn strings(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().to_owned()).collect()
    }

    fn kind(&self) -> TType {
        match self {
            Value::Absent => TType::Void,
            Value::Bool(_) => TType::Bool,
            Value::I16(_) => TType::I16,
            Value::I32(_) => TType::I32,
            Value::Text(_) => TType::String,
            Value::List(..) => TType::List,
            Value::Map(..) => TType::Map,
            Value::Struct(_) => TType::Struct,
        }
    }

    fn write(&self, out: &mut impl TOutputProtocol) -> thrift::Result<()> {
        match self {
            Value::Absent => return Ok(()),
            Value::Bool(flag) => out.write_bool(*flag)?,
            Value::I16(number) => out.write_i16(*number)?,
            Value::I32(number) => out.write_i32(*number)?,
            Value::Text(text) => out.write_string(text)?,
            Value::List(kind, items) => out.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?,
            Value::Map([key, value], items) => {
                out.write_map_begin(&TMapIdentifier::new(*key, *value, items.len() as i32 / 2))?
            }
            Value::Struct(fields) => {
                for (id, value) in fields {
                    out.write_field_begin(&TFieldIdentifier { name: None, field_type: value.kind(), id: Some(*id) })?;
                    value.write(out)?;
                }
                out.write_field_stop()?
            }
        }
        self.items().iter().try_for_each(|item| item.write(out))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.to_owned())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Value {
        Value::Text(text.clone())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Absent, Into::into)
    }
}

/// Thrift's own exception, which any call may give.
pub fn failure(kind: ApplicationErrorKind, message: &str) -> Value {
    Value::of([(1, message.into()), (2, Value::I32(kind as i32))])
}

pub struct Connection {
    input: BufReader<TcpStream>,
    output: BufWriter<TcpStream>,
}

impl Connection {
    pub fn new(stream: TcpStream, patience: Duration) -> std::io::Result<Connection> {
        stream
            .set_nodelay(true)
            .and(stream.set_read_timeout(Some(patience)))
            .and(stream.set_write_timeout(Some(patience)))?;
        Ok(Connection { input: BufReader::new(stream.try_clone()?), output: BufWriter::new(stream) })
    }

    fn protocol(input: impl Read) -> thrift::Result<impl TInputProtocol> {
        let limits =
            TConfiguration::builder().max_string_size(Some(MAX_TEXT_BYTES)).max_container_size(Some(MAX_VALUES));
        Ok(TBinaryInputProtocol::with_config(input, false, limits.build()?))
    }

    pub fn receive_name(&mut self) -> thrift::Result<TMessageIdentifier> {
        Self::protocol(&mut self.input)?.read_message_begin()
    }

    pub fn receive_body(&mut self) -> thrift::Result<Value> {
        let mut limited = (&mut self.input).take(MAX_MESSAGE_BYTES as u64);
        let body = read(&mut Self::protocol(&mut limited)?, TType::Struct, MAX_DEPTH, &mut { MAX_VALUES });
        body.map_err(|cause| if limited.limit() == 0 { too_large() } else { cause })
    }

    pub fn send(&mut self, message: &TMessageIdentifier, body: &Value) -> thrift::Result<()> {
        let mut out = TBinaryOutputProtocol::new(&mut self.output, true);
        out.write_message_begin(message).and_then(|()| body.write(&mut out)).and_then(|()| out.flush())
    }
}

fn too_large() -> thrift::Error {
    new_protocol_error(
        ProtocolErrorKind::SizeLimit,
        "a message can have at most 64 MiB, a million values and 32 levels",
    )
}

fn read(input: &mut impl TInputProtocol, kind: TType, depth: usize, room: &mut usize) -> thrift::Result<Value> {
    let depth = depth.checked_sub(1).ok_or_else(too_large)?;
    *room = room.checked_sub(1).ok_or_else(too_large)?;
    Ok(match kind {
        TType::Bool => Value::Bool(input.read_bool()?),
        TType::I16 => Value::I16(input.read_i16()?),
        TType::I32 => Value::I32(input.read_i32()?),
        TType::String => Value::Text(String::from_utf8_lossy(&input.read_bytes()?).into_owned()),
        // A set is written as a list is.
        TType::List | TType::Set => {
            let list = input.read_list_begin()?;
            Value::List(
                list.element_type,
                (0..list.size).map(|_| read(input, list.element_type, depth, room)).collect::<Result<_, _>>()?,
            )
        }
        TType::Map => {
            let map = input.read_map_begin()?;
            let kinds = [map.key_type, map.value_type].map(|kind| kind.unwrap_or(TType::String));
            Value::Map(
                kinds,
                (0..map.size)
                    .flat_map(|_| kinds)
                    .map(|kind| read(input, kind, depth, room))
                    .collect::<Result<_, _>>()?,
            )
        }
        TType::Struct => {
            let mut fields = Vec::new();
            while let TFieldIdentifier { field_type, id: Some(id), .. } = input.read_field_begin()?
                && field_type != TType::Stop
            {
                fields.push((id, read(input, field_type, depth, room)?));
            }
            Value::Struct(fields)
        }
        other => input.skip(other).map(|()| Value::Absent)?,
    })
}

//! Results, streamed. A connection holds one batch and one buffer of output, however long the result.

use futures::StreamExt;
use futures::stream::{BoxStream, Fuse, empty};
use logmill_engine::Rows;
use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::arrow::datatypes::{DataType, Schema};
use pgwire::api::Type;
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};

use crate::cancel::Interrupt;
use crate::fault::{Fault, Result, code, without_nuls};
use crate::socket::Socket;
use crate::types::{self, Format};
use crate::value::{self, Encoder};

/// What the client is told about a result's columns, and how it wants their values.
#[derive(Clone)]
pub struct Layout {
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    name: String,
    sent_as: Type,
    format: Format,
}

impl Layout {
    pub fn new(schema: &Schema, format_codes: &[i16]) -> Result<Self> {
        if i16::try_from(schema.fields().len()).is_err() {
            return Err(Fault::error(code::LIMIT, format!("a result may have at most {} columns", i16::MAX)));
        }
        let formats = Format::for_each_of(schema.fields().len(), format_codes)?;
        let columns = schema.fields().iter().zip(formats).map(|(field, format)| Column {
            name: without_nuls(field.name()),
            sent_as: types::of(field.data_type()),
            format,
        });
        Ok(Self { columns: columns.collect() })
    }

    pub fn description(&self) -> RowDescription {
        let describe = |Column { name, sent_as, format }: &Column| {
            FieldDescription::new(name.clone(), 0, 0, sent_as.oid(), types::size(sent_as), -1, *format as i16)
        };
        RowDescription::new(self.columns.iter().map(describe).collect())
    }

    /// Whether a client that was given this layout would read rows of `schema` correctly.
    pub fn fits(&self, schema: &Schema) -> bool {
        self.columns.len() == schema.fields().len()
            && self.columns.iter().zip(schema.fields()).all(|(column, field)| column.takes(field.data_type()))
    }
}

impl Column {
    /// Anything can be sent as text, and NULL as anything.
    fn takes(&self, data_type: &DataType) -> bool {
        self.sent_as == Type::TEXT || data_type.is_null() || self.sent_as == types::of(data_type)
    }
}

/// A result that is partly sent.
pub struct Cursor {
    layout: Layout,
    batches: Fuse<BoxStream<'static, logmill_engine::Result<RecordBatch>>>,
    unsent: Option<RecordBatch>,
}

impl Cursor {
    pub fn new(rows: Rows, layout: Layout) -> Self {
        Self { layout, batches: rows.batches.fuse(), unsent: None }
    }

    /// Sends rows up to `limit` and says how many. Fewer means that the result has ended.
    pub async fn send(&mut self, limit: usize, socket: &mut Socket, interrupt: &mut Interrupt) -> Result<usize> {
        let mut sent = 0;
        while sent < limit {
            interrupt.check()?;
            let Some(batch) = self.next_batch(socket, interrupt).await? else {
                // Frees the query's memory now: the portal may stay for the rest of a transaction.
                self.batches = empty().boxed().fuse();
                break;
            };
            let count = self.queue(&batch.slice(0, batch.num_rows().min(limit - sent)), socket)?;
            sent += count;
            self.unsent = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
            if socket.is_full() {
                socket.flush().await?;
            }
        }
        Ok(sent)
    }

    async fn next_batch(&mut self, socket: &mut Socket, interrupt: &mut Interrupt) -> Result<Option<RecordBatch>> {
        if let Some(batch) = self.unsent.take() {
            return Ok(Some(batch));
        }
        tokio::select! {
            biased;
            fault = interrupt.wait() => Err(fault),
            batch = self.batches.next() => Ok(batch.transpose()?),
            () = socket.closed() => Err(Fault::fatal(code::CONNECTION_FAILURE, "the client left during a query")),
        }
    }

    /// Queues rows until the socket's buffer is full, and says how many.
    fn queue(&self, batch: &RecordBatch, socket: &mut Socket) -> Result<usize> {
        if !self.layout.fits(batch.schema_ref()) {
            return Err(Fault::error(code::INTERNAL, "internal error: rows differ from their description"));
        }
        let encoders = (batch.columns().iter().zip(&self.layout.columns))
            .map(|(array, column)| Encoder::new(array.as_ref(), &column.sent_as, column.format))
            .collect::<Result<Vec<_>>>()?;
        let mut row = 0;
        while row < batch.num_rows() && !socket.is_full() {
            socket.send_with(|out| {
                out.push(MESSAGE_TYPE_BYTE_DATA_ROW);
                let start = out.len();
                out.extend_from_slice(&[0; 4]);
                out.extend_from_slice(&(encoders.len() as i16).to_be_bytes());
                encoders.iter().try_for_each(|encoder| encoder.write(row, out))?;
                value::set_length(out, start, start)
            })?;
            row += 1;
        }
        Ok(row)
    }
}

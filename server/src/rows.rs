//! Results, streamed. A connection holds a few batches and one buffer of output, however long the result.

use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::codec::{Form, RowWriter};
use logmill_engine::{Column, Rows};
use pgwire::messages::copy::MESSAGE_TYPE_BYTE_COPY_DATA;
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};

use crate::connection::Connection;
use crate::fault::{Fault, Result, code, without_nuls};

pub fn description(columns: &[Column], binary: &[bool]) -> RowDescription {
    let describe = |(column, binary): (&Column, &bool)| {
        let (table, number) = column.origin.unwrap_or_default();
        let (oid, bytes) = (column.kind.oid(), column.kind.bytes());
        FieldDescription::new(
            without_nuls(&column.name),
            table.cast_signed(),
            number,
            oid,
            bytes,
            column.modifier(),
            (*binary).into(),
        )
    };
    RowDescription::new(columns.iter().zip(binary).map(describe).collect())
}

impl Connection {
    /// Sends rows up to `limit` and says how many. Fewer means that the result has ended.
    pub async fn send_rows(&mut self, rows: &mut Rows, form: Form<'_>, limit: usize) -> Result<usize> {
        self.send_rows_after(&mut Vec::new(), rows, form, limit).await
    }

    /// The first row's message takes `opening` and starts with it.
    pub async fn send_rows_after(
        &mut self,
        opening: &mut Vec<u8>,
        rows: &mut Rows,
        form: Form<'_>,
        limit: usize,
    ) -> Result<usize> {
        let mut sent = 0;
        while sent < limit {
            let batch = tokio::select! {
                biased;
                batch = self.session.next_batch(rows, limit - sent) => batch?,
                () = self.socket.closed() => return Err(Fault::fatal(code::CONNECTION_FAILURE, "the client left during a query")),
            };
            let Some(batch) = batch else { break };
            let mut row = 0;
            while row < batch.num_rows() {
                row = self.queue(&batch, row, opening, rows, form)?;
                if self.socket.is_full() {
                    self.flush().await?;
                }
            }
            sent += row;
        }
        Ok(sent)
    }

    /// Queues rows from `row` on until the socket's buffer is full, and says which is next.
    fn queue(
        &mut self,
        batch: &RecordBatch,
        mut row: usize,
        opening: &mut Vec<u8>,
        rows: &Rows,
        form: Form,
    ) -> Result<usize> {
        let writer = RowWriter::new(batch, &rows.columns, &rows.zone, form)?;
        let kind = if matches!(form, Form::Wire(_)) { MESSAGE_TYPE_BYTE_DATA_ROW } else { MESSAGE_TYPE_BYTE_COPY_DATA };
        while row < batch.num_rows() && !self.socket.is_full() {
            self.socket.send_with(kind, |out| {
                out.append(opening);
                Ok(writer.write(row, out)?)
            })?;
            row += 1;
        }
        Ok(row)
    }
}

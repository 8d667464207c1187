//! Results on standard output, printed batch by batch.

mod delimited;
mod json;
mod table;

use std::io::{self, BufWriter, Write};

use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::codec::{self, CopyFormat, Layout};
use logmill_engine::{Rows, Session};

use crate::failure::Result;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, with control characters spelled out
    Table,
    /// A header and rows; NULL is empty and the empty string is ""
    Csv,
    /// An array of objects for each result
    Json,
}

trait Printer {
    fn rows(&mut self, batch: &RecordBatch, rows: &Rows, out: &mut dyn Write) -> Result<()>;

    /// Not called after an error, so a result that was cut short does not look whole.
    fn finish(&mut self, out: &mut dyn Write) -> Result<()>;
}

pub async fn print(session: &Session, rows: Rows, format: Format) -> Result<()> {
    match format {
        Format::Table => stream(session, table::Table::new(&rows.columns), rows).await,
        Format::Json => stream(session, json::Json::new(&rows.columns), rows).await,
        Format::Csv => {
            let mut format = CopyFormat::new(Layout::Csv);
            format.header = true;
            copy(session, rows, format).await
        }
    }
}

pub async fn copy(session: &Session, rows: Rows, format: CopyFormat) -> Result<()> {
    stream(session, delimited::Delimited::new(&rows.columns, format), rows).await
}

/// Most errors come with the first batch, and then not even a header is printed.
async fn stream(session: &Session, mut printer: impl Printer, mut rows: Rows) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    while let Some(batch) = session.next_batch(&mut rows, usize::MAX).await? {
        printer.rows(&batch, &rows, &mut out)?;
        out.flush()?;
    }
    printer.finish(&mut out)?;
    Ok(out.flush()?)
}

fn columns<'a>(batch: &'a RecordBatch, rows: &'a Rows) -> Result<Vec<codec::Printer<'a>>> {
    batch
        .columns()
        .iter()
        .zip(&rows.columns)
        .map(|(array, column)| Ok(codec::Printer::new(array, &column.kind, &rows.zone)?))
        .collect()
}

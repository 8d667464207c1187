//! Results on standard output, printed batch by batch.

mod csv;
mod json;
mod table;

use std::io::{self, BufWriter, Write};

use futures::TryStreamExt;
use logmill_engine::Rows;
use logmill_engine::arrow::array::RecordBatch;
use logmill_engine::text::Column;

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
    fn rows(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> Result<()>;

    /// Not called after an error, so a result that was cut short does not look whole.
    fn finish(&mut self, out: &mut dyn Write) -> Result<()>;
}

pub async fn print(Rows { schema, mut batches }: Rows, format: Format) -> Result<()> {
    // Most errors come with the first batch, and then not even a header is printed.
    let mut next = batches.try_next().await?;
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    let mut printer: Box<dyn Printer> = match format {
        Format::Table => Box::new(table::Table::new(&schema)),
        Format::Csv => Box::new(csv::Csv::begin(&schema, &mut out)?),
        Format::Json => Box::new(json::Json::begin(&schema, &mut out)?),
    };
    while let Some(batch) = next {
        printer.rows(&batch, &mut out)?;
        out.flush()?;
        next = batches.try_next().await?;
    }
    printer.finish(&mut out)?;
    Ok(out.flush()?)
}

fn columns(batch: &RecordBatch) -> Result<Vec<Column<'_>>> {
    batch.columns().iter().map(|array| Ok(Column::new(array.as_ref())?)).collect()
}

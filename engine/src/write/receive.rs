//! PostgreSQL's `COPY … FROM`. Unlike `COPY INTO`, it keeps no ledger and rejects nothing: it is an `INSERT` in bulk.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewBuilder};
use datafusion::arrow::datatypes::Schema;
use logmill_catalog::{Context, Privilege};
use tokio::sync::mpsc;

use super::insert::Target;
use crate::bind::{Binder, Parameters};
use crate::codec::{Layout, RowReader};
use crate::session::Caller;
use crate::statement::CopyFrom;
use crate::{CopyIn, Error, Outcome, Reply, Result, Type, run};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;
const PIECES_AHEAD: usize = 16;

pub fn copy_in(caller: Caller, copy: &CopyFrom) -> Result<Outcome> {
    let (target, copy) = (Target::new(&caller, &copy.table, &copy.columns, &[])?, copy.clone());
    let ((data, pieces), binary, columns) =
        (mpsc::channel(PIECES_AHEAD), copy.format.layout == Layout::Binary, target.columns.len());
    let work = tokio::task::spawn_blocking(move || {
        load(&caller, &target, &copy, BufReader::new(Pieces { pieces, piece: Some(Bytes::new()) }))
    });
    Ok(Reply::CopyIn(CopyIn { binary, columns, data, work, running: None }).into())
}

pub fn copy_file(caller: &Caller, copy: &CopyFrom) -> Result<Outcome> {
    let (written, reach) = (copy.file.as_deref().unwrap_or_default(), caller.reach(Privilege::Read));
    let target = Target::new(caller, &copy.table, &copy.columns, &[])?;
    reach.check_named(written)?;
    let path = reach.resolve(Path::new(written))?;
    if !path.is_file() {
        return Err(Error::sql("42809", format!("{written} is not a file")));
    }
    let file = File::open(&path).cannot("read", &path)?;
    reach.check_open(&file, &path)?;
    load(caller, &target, copy, BufReader::new(file))
}

fn load(caller: &Caller, target: &Target, copy: &CopyFrom, input: impl BufRead) -> Result<Outcome> {
    let (types, schema) = (target.types(), Arc::new(Schema::new(vec![Type::Text.field("text")])));
    let mut binder = Binder::new(caller, Parameters::none());
    let readers = types
        .iter()
        .map(|kind| run::compile(binder.read_as("text", kind)?.expr, &schema))
        .collect::<Result<Vec<_>>>()?;
    let fewest = if copy.columns.is_empty() { target.fewest() } else { types.len() };
    let at_line = |line: u64, error: Error| {
        Error::new(error.kind, format!("{error} (COPY {}, line {line})", target.base.table.name))
    };

    let mut reader = RowReader::new(input, &copy.format, &types)?;
    let (rows, warnings) = target.append(caller, |take| {
        let (mut texts, mut lines, mut bytes) =
            (types.iter().map(|_| StringViewBuilder::new()).collect::<Vec<_>>(), Vec::new(), 0);
        // A key that no line gives follows from the time.
        let mut most = fewest;
        loop {
            let fields = reader.next(|at, text| {
                bytes += text.map_or(0, str::len);
                texts.get_mut(at).into_iter().for_each(|column| column.append_option(text));
            });
            let fields = fields.and_then(|fields| match fields {
                Some(fields) if fields < fewest => {
                    Err(Error::sql("22P04", format!("missing data for column \"{}\"", target.columns[fields].name)))
                }
                Some(fields) if fields > types.len() => {
                    Err(Error::sql("22P04", "extra data after last expected column"))
                }
                _ => Ok(fields),
            });
            let fields = fields.map_err(|error| at_line(reader.count, error))?;
            texts.iter_mut().skip(fields.unwrap_or(usize::MAX)).for_each(StringViewBuilder::append_null);
            lines.extend(fields.map(|_| reader.count));
            most = most.max(fields.unwrap_or(0));
            if fields.is_some() && lines.len() < BATCH_ROWS && bytes < BATCH_BYTES {
                continue;
            }
            let column = |(at, texts): (usize, &mut StringViewBuilder)| {
                let texts = RecordBatch::try_new(schema.clone(), vec![Arc::new(texts.finish())])?;
                let read = |texts: &RecordBatch| -> Result<ArrayRef> {
                    Ok(readers[at].evaluate(texts)?.into_array(texts.num_rows())?)
                };
                let first_fault = |error| {
                    (0..lines.len())
                        .find_map(|row| Some(at_line(lines[row], read(&texts.slice(row, 1)).err()?)))
                        .unwrap_or(error)
                };
                Ok((at.to_string(), read(&texts).map_err(first_fault)?))
            };
            take(RecordBatch::try_from_iter(
                texts.iter_mut().enumerate().map(column).take(most).collect::<Result<Vec<_>>>()?,
            )?)?;
            (lines, bytes) = (Vec::new(), 0);
            if fields.is_none() {
                return reader.finish();
            }
        }
    })?;
    Ok(Outcome::done(format!("COPY {rows}")).with(warnings))
}

/// What the client sends. `piece` is `None` after the end.
struct Pieces {
    pieces: mpsc::Receiver<Option<Bytes>>,
    piece: Option<Bytes>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.as_ref().is_some_and(Bytes::is_empty) {
            self.piece =
                self.pieces.blocking_recv().ok_or_else(|| io::Error::other("the client did not send all its data"))?;
        }
        self.piece.as_mut().map_or(Ok(0), |piece| piece.reader().read(buffer))
    }
}

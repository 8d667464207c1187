//! What a statement gives back.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use futures::StreamExt;
use futures::stream::BoxStream;
use logmill_values::time::Zone;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::codec::CopyFormat;
use crate::session::Running;
use crate::{Error, Result, Type};

pub struct Outcome {
    pub notices: Vec<Notice>,
    pub result: Reply,
}

#[derive(Debug, Clone)]
pub struct Notice {
    pub warning: bool,
    pub sqlstate: &'static str,
    pub message: String,
}

pub enum Reply {
    /// Take them with [`Session::next_batch`](crate::Session::next_batch).
    Rows(Rows),
    /// `COPY … TO STDOUT`
    CopyOut(Rows, CopyFormat),
    /// `COPY … FROM STDIN`, which goes on in [`Session::copy_data`](crate::Session::copy_data).
    CopyIn(CopyIn),
    /// PostgreSQL's command tag, such as `COPY 9999`.
    Done { tag: String },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    /// The OID of the table or view, and the number of its column, that this one shows unchanged.
    pub origin: Option<(u32, i16)>,
}

/// The query runs a little ahead of the batches taken, and stops when this is dropped.
pub struct Rows {
    pub columns: Vec<Column>,
    /// What its times are printed in.
    pub zone: Zone,
    /// The first word of the command tag.
    pub(crate) verb: &'static str,
    pub(crate) batches: BoxStream<'static, Result<RecordBatch>>,
    /// The rest of a batch that was taken in part.
    pub(crate) held: Option<RecordBatch>,
    pub(crate) running: Option<Running>,
}

pub struct CopyIn {
    pub binary: bool,
    pub columns: usize,
    /// `None` ends the data. If the sender is dropped before that, nothing is loaded.
    pub(crate) data: mpsc::Sender<Option<Bytes>>,
    pub(crate) work: JoinHandle<Result<Outcome>>,
    pub(crate) running: Option<Running>,
}

impl Column {
    /// PostgreSQL's `typmod`. A computed numeric has the greatest precision here, and none there.
    pub fn modifier(&self) -> i32 {
        let is_computed = self.origin.is_none() && matches!(self.kind, Type::Numeric(Some((Type::MAX_PRECISION, _))));
        if is_computed { -1 } else { self.kind.modifier() }
    }

    pub(crate) fn new(name: &str, kind: Type) -> Column {
        Column { name: name.to_owned(), kind, origin: None }
    }
}

impl Rows {
    pub(crate) fn new(columns: Vec<Column>, zone: Zone, batches: BoxStream<'static, Result<RecordBatch>>) -> Rows {
        Rows { columns, zone, verb: "SELECT", batches, held: None, running: None }
    }

    pub fn tag(&self, rows_sent: usize) -> String {
        if matches!(self.verb, "SHOW" | "EXPLAIN") {
            self.verb.to_owned()
        } else {
            format!("{} {rows_sent}", self.verb)
        }
    }

    /// At most `limit` rows, and never none.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Option<RecordBatch>> {
        while self.held.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            // The query is dropped, and stays failed, unless a batch comes. So no reader takes a part for the whole.
            let stopped = || Err(Error::sql("55000", "the query of this cursor has failed or was cancelled"));
            let mut batches = std::mem::replace(&mut self.batches, futures::stream::repeat_with(stopped).boxed());
            self.held = batches.next().await.transpose()?;
            self.batches = if self.held.is_some() { batches } else { futures::stream::empty().boxed() };
            if self.held.is_none() {
                return Ok(None);
            }
        }
        Ok(self.held.as_mut().map(|held| {
            let taken = held.slice(0, held.num_rows().min(limit));
            *held = held.slice(taken.num_rows(), held.num_rows() - taken.num_rows());
            taken
        }))
    }
}

/// The columns of a batch that logmill made for a report.
pub(crate) fn columns_of(batch: &RecordBatch) -> Vec<Column> {
    let kind = |array: &ArrayRef| Type::of_arrow(array.data_type()).unwrap_or(Type::Text);
    batch
        .schema()
        .fields()
        .iter()
        .zip(batch.columns())
        .map(|(field, array)| Column::new(field.name(), kind(array)))
        .collect()
}

impl Notice {
    pub(crate) fn info(message: impl Into<String>) -> Notice {
        Notice { warning: false, sqlstate: "00000", message: message.into() }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Notice {
        Notice { warning: true, sqlstate: "01000", message: message.into() }
    }
}

impl Outcome {
    pub(crate) fn done(tag: impl Into<String>) -> Outcome {
        Reply::Done { tag: tag.into() }.into()
    }

    pub(crate) fn batch(batch: RecordBatch) -> Outcome {
        Reply::Rows(Rows::new(columns_of(&batch), Zone::UTC, futures::stream::iter([Ok(batch)]).boxed())).into()
    }

    pub(crate) fn with(self, notices: impl IntoIterator<Item = Notice>) -> Outcome {
        Outcome { notices: notices.into_iter().chain(self.notices).collect(), ..self }
    }
}

impl From<Reply> for Outcome {
    fn from(result: Reply) -> Outcome {
        Outcome { notices: Vec::new(), result }
    }
}

/// A batch of text columns.
pub(crate) fn text_batch<const N: usize>(names: [&str; N], rows: &[[String; N]]) -> Result<RecordBatch> {
    let column = |at: usize| Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row[at]))) as ArrayRef;
    Ok(RecordBatch::try_from_iter_with_nullable(
        names.into_iter().enumerate().map(|(at, name)| (name, column(at), true)),
    )?)
}

/// `1 row`, or `1,234 rows`.
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let digits = count.try_into().unwrap_or(u64::MAX).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if digits == "1" { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>, most: usize, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{}{separator}and {more} more", shown.join(separator)),
    }
}

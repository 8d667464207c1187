//! What a statement gives back.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::Result;

pub struct Outcome {
    pub notices: Vec<Notice>,
    pub result: Reply,
}

#[derive(Debug, Clone)]
pub struct Notice {
    pub warning: bool,
    pub message: String,
}

pub enum Reply {
    Rows(Rows),
    /// PostgreSQL's command tag, such as `COPY 9999`.
    Done {
        tag: String,
    },
}

/// The query runs as the batches are taken, and stops when they are dropped.
pub struct Rows {
    /// The columns' names are here. Those in the batches are internal.
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

/// A statement's shape, known before it runs.
pub struct Description {
    pub parameters: Vec<DataType>,
    pub columns: Option<SchemaRef>,
}

impl Notice {
    pub(crate) fn info(message: impl Into<String>) -> Notice {
        Notice { warning: false, message: message.into() }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Notice {
        Notice { warning: true, message: message.into() }
    }
}

impl Outcome {
    pub(crate) fn done(tag: impl Into<String>) -> Outcome {
        Outcome { notices: Vec::new(), result: Reply::Done { tag: tag.into() } }
    }

    pub(crate) fn batch(batch: RecordBatch) -> Outcome {
        let rows = Rows { schema: batch.schema(), batches: futures::stream::iter([Ok(batch)]).boxed() };
        Outcome { notices: Vec::new(), result: Reply::Rows(rows) }
    }

    pub(crate) fn with(self, notices: impl IntoIterator<Item = Notice>) -> Outcome {
        Outcome { notices: notices.into_iter().chain(self.notices).collect(), ..self }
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

//! What a scan's expressions read: a block, or a summary that stands for it.

use std::sync::Arc;

use datafusion::arrow::array::Date32Array;
use datafusion::arrow::datatypes::SchemaRef;
use logmill_blocks::index::{Figure, Summary};
use logmill_blocks::{Block, Reader, Vector};
use logmill_catalog::{Column, ColumnType};

use super::paths::{Counts, Paths};
use crate::Result;

/// What all parts of one scan share. Expressions name a column by its place in `schema`.
pub struct Source {
    pub name: String,
    /// Those that are read from files. `dt` may follow them in `schema`.
    pub columns: Arc<[Column]>,
    pub schema: SchemaRef,
    pub reader: Arc<Reader>,
    pub paths: Paths,
    pub counts: Counts,
}

/// The figures that a summary must have, each with its column's type.
pub type Needs = Vec<(Figure, ColumnType)>;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub source: &'a Source,
    pub block: &'a Block,
    pub summary: Option<&'a Summary>,
}

impl<'a> Input<'a> {
    pub fn new(source: &'a Source, block: &'a Block) -> Input<'a> {
        Input { source, block, summary: None }
    }

    pub fn rows(&self) -> usize {
        self.summary.map_or(self.block.rows(), |summary| summary.rows)
    }

    /// `None` for `dt`, and for a column that is NULL throughout the block. No summary needs to hold those.
    pub fn varying(&self, at: usize) -> Option<&'a Column> {
        self.source.columns.get(at).filter(|column| self.block.nulls(column.id) < self.block.rows())
    }

    pub fn column(&self, at: usize) -> Result<Vector> {
        Ok(match (self.source.columns.get(at), self.summary) {
            (None, _) => {
                Vector::same(Arc::new(Date32Array::from(vec![self.block.file().partition.day()])), self.rows())
            }
            (Some(column), None) => self.block.column(column)?,
            (Some(column), Some(summary)) if self.varying(at).is_some() => summary.figure(Figure::Value(column.id))?,
            (Some(column), Some(_)) => Vector::same(self.block.column(column)?.values, self.rows()),
        })
    }
}

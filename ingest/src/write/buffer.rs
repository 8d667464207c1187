//! One column of the row group that is being filled.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use logmill_catalog::{Column, ColumnType};

use super::text::Texts;

/// Up to this precision, Parquet stores a numeric as an integer.
const SHORT_PRECISION: u8 = 18;

pub struct Buffer {
    pub(super) column: Arc<Column>,
    /// A bit for each row up to the last that has a value.
    pub(super) present: BooleanBufferBuilder,
    /// The first pages, if they are encoded already. Their values are no longer in `values`.
    pub(super) pages: Vec<EncodedPage>,
    pub(super) values: Values,
}

#[derive(Clone)]
pub(super) struct EncodedPage {
    pub bytes: bytes::Bytes,
    pub uncompressed_bytes: usize,
    pub rows: usize,
    pub values: usize,
}

/// The values that are not NULL.
pub(super) enum Values {
    /// Whatever fits in 64 bits. A double is its bits.
    Words(Vec<i64>),
    Wide(Vec<i128>),
    Texts(Texts),
}

impl Buffer {
    pub(super) fn new(column: Arc<Column>) -> Buffer {
        let values = match column.kind {
            ColumnType::Text => Values::Texts(Texts::default()),
            ColumnType::Numeric { precision, .. } if precision > SHORT_PRECISION => Values::Wide(Vec::new()),
            _ => Values::Words(Vec::new()),
        };
        Buffer { column, present: BooleanBufferBuilder::new(0), pages: Vec::new(), values }
    }

    /// Empties it for another row group, and keeps its memory. Text that had no dictionary does not try one, unless
    /// told to `retry`.
    pub(super) fn reset(&mut self, retry: bool) {
        self.present.truncate(0);
        self.pages.clear();
        match &mut self.values {
            Values::Words(words) => words.clear(),
            Values::Wide(values) => values.clear(),
            Values::Texts(texts) => texts.reset(texts.is_plain() && !retry),
        }
    }

    /// Says that the next values are those of a run of rows.
    pub fn mark_run(&mut self, rows: Range<usize>) {
        self.present.resize(rows.start);
        self.present.append_n(rows.len(), true);
    }

    /// Says that the next values are those of `rows`, which rise and are below `end`.
    #[inline]
    pub fn mark(&mut self, rows: impl Iterator<Item = usize>, end: usize) {
        self.present.resize(end);
        let bits = self.present.as_slice_mut();
        rows.for_each(|row| bits[row / 8] |= 1 << (row % 8));
    }

    pub fn words(&mut self) -> &mut Vec<i64> {
        let Values::Words(words) = &mut self.values else {
            unreachable!("{} is not stored in 64 bits", self.column.name)
        };
        words
    }

    pub fn push_numeric(&mut self, value: i128) {
        match &mut self.values {
            Values::Wide(values) => values.push(value),
            _ => self.words().push(value as i64),
        }
    }

    pub fn texts(&mut self) -> &mut Texts {
        let Values::Texts(texts) = &mut self.values else { unreachable!("{} is not text", self.column.name) };
        texts
    }

    pub(super) fn len(&self) -> usize {
        match &self.values {
            Values::Words(words) => words.len(),
            Values::Wide(values) => values.len(),
            Values::Texts(texts) => texts.keys().len() + self.pages.iter().map(|page| page.values).sum::<usize>(),
        }
    }

    pub(super) fn text_bytes(&self) -> usize {
        let Values::Texts(texts) = &self.values else { return 0 };
        texts.dictionary_page().len() + self.pages.iter().map(|page| page.uncompressed_bytes).sum::<usize>()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let values = match &self.values {
            Values::Words(words) => 8 * words.capacity(),
            Values::Wide(values) => 16 * values.capacity(),
            Values::Texts(texts) => {
                texts.memory_bytes() + self.pages.iter().map(|page| page.bytes.len()).sum::<usize>()
            }
        };
        size_of::<Buffer>() + self.present.capacity() / 8 + values
    }
}

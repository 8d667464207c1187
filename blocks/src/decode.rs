//! Turns a column chunk into a [`Vector`]. It reads what logmill's writer writes, whose packed values never straddle a
//! byte. Anything else is damage.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float64Array, Int64Array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::ArrowNativeType;
use bytes::Bytes;
use logmill_catalog::ColumnType;
use logmill_ingest::arrow_type;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, ColumnPath, Type};

use crate::text::Texts;
use crate::{Keys, Vector};

pub fn decode(chunk: Bytes, compression: Compression, kind: ColumnType, rows: usize) -> Result<Vector> {
    // The reader of pages wants a column's description, and has no use for it.
    static ANY_COLUMN: LazyLock<Option<ColumnDescPtr>> = LazyLock::new(|| {
        let kind = Type::primitive_type_builder("", parquet::basic::Type::INT64).build().ok()?;
        Some(Arc::new(ColumnDescriptor::new(Arc::new(kind), 1, 0, ColumnPath::new(Vec::new()))))
    });
    let metadata = ColumnChunkMetaData::builder(ANY_COLUMN.clone().ok_or_else(malformed)?)
        .set_compression(compression)
        .set_total_compressed_size(chunk.len() as i64)
        .build()?;
    let mut pages = SerializedPageReader::new(Arc::new(chunk), &metadata, rows, None)?;
    let mut chunk = Chunk::new(kind, rows);
    while let Some(page) = pages.get_next_page()? {
        match page {
            Page::DictionaryPage { buf, num_values, .. } => chunk.dictionary(buf, num_values as usize),
            Page::DataPage { buf, num_values, encoding, .. } => chunk.data(&buf, num_values as usize, encoding),
            Page::DataPageV2 { .. } => None,
        }
        .ok_or_else(malformed)?;
    }
    chunk.finish().ok_or_else(malformed)
}

fn malformed() -> ParquetError {
    ParquetError::General("a page is malformed".to_owned())
}

struct Chunk {
    kind: ColumnType,
    rows: usize,
    present: BooleanBufferBuilder,
    values: Values,
    /// Those of the rows that have a value, if there is a dictionary.
    keys: Option<Dense>,
}

enum Values {
    /// Whatever fits in 64 bits. A double is its bits.
    Words(Vec<i64>),
    Wide(Vec<i128>),
    Texts(Texts),
}

enum Dense {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

impl Chunk {
    fn new(kind: ColumnType, rows: usize) -> Chunk {
        let (values, keys) = match kind {
            ColumnType::Text => (Values::Texts(Texts::default()), None),
            ColumnType::Boolean => (Values::Words(vec![0, 1]), Some(Dense::U8(Vec::new()))),
            ColumnType::Numeric { precision: 19.., .. } => (Values::Wide(Vec::new()), None),
            _ => (Values::Words(Vec::new()), None),
        };
        Chunk { kind, rows, present: BooleanBufferBuilder::new(rows), values, keys }
    }

    fn dictionary(&mut self, page: Bytes, count: usize) -> Option<()> {
        (self.keys.is_none() && self.present.is_empty() && count <= page.len() / 4).then_some(())?;
        // One key is kept for NULL.
        self.keys = Some(match count {
            ..0x100 => Dense::U8(Vec::with_capacity(self.rows)),
            0x100..0x1_0000 => Dense::U16(Vec::with_capacity(self.rows)),
            _ => Dense::U32(Vec::with_capacity(self.rows)),
        });
        let Values::Texts(texts) = &mut self.values else { return self.plain(&page, count) };
        let (mut page, mut spans, mut at) = (Vec::from(page), Vec::with_capacity(count), 0);
        for _ in 0..count {
            // With its lengths wiped, the whole page is text.
            let len = u32::from_le_bytes(std::mem::take(page.get_mut(at..)?.first_chunk_mut()?)) as usize;
            spans.push(at + 4..at + 4 + len);
            at += 4 + len;
        }
        texts.add(Buffer::from_vec(page), spans.into_iter())
    }

    fn data(&mut self, page: &Bytes, rows: usize, encoding: Encoding) -> Option<()> {
        (self.present.len() + rows <= self.rows).then_some(())?;
        let (length, rest) = page.split_first_chunk()?;
        let (mut levels, mut data) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let count = match varint(&mut levels)? {
            run if run == rows as u64 * 2 => {
                let is_present = *levels.first()? == 1;
                self.present.append_n(rows, is_present);
                if is_present { rows } else { 0 }
            }
            packed if packed == rows.div_ceil(8) as u64 * 2 + 1 && levels.len() == rows.div_ceil(8) => {
                self.present.append_packed_range(0..rows, levels);
                arrow::util::bit_chunk_iterator::UnalignedBitChunk::new(levels, 0, rows).count_ones()
            }
            _ => return None,
        };
        match (encoding, &mut self.keys, &mut self.values) {
            _ if count == 0 => Some(()),
            (Encoding::RLE_DICTIONARY, Some(Dense::U8(keys)), _) => hybrid(data, count, keys),
            (Encoding::RLE_DICTIONARY, Some(Dense::U16(keys)), _) => hybrid(data, count, keys),
            (Encoding::RLE_DICTIONARY, Some(Dense::U32(keys)), _) => hybrid(data, count, keys),
            (Encoding::PLAIN, Some(Dense::U8(keys)), _) if self.kind == ColumnType::Boolean => {
                unpack(data, 1, count, keys)
            }
            (Encoding::PLAIN, None, _) => self.plain(data, count),
            (Encoding::DELTA_BINARY_PACKED, None, Values::Words(words)) => {
                words.reserve(self.rows + 1 - words.len());
                deltas(&mut data, count, words)
            }
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, None, Values::Texts(texts)) => {
                let (mut lengths, mut end) = (Vec::with_capacity(count), 0_usize);
                deltas(&mut data, count, &mut lengths)?;
                let span = |len: &i64| {
                    let start = end;
                    end = end.wrapping_add(*len as usize);
                    start..end
                };
                texts.add(page.slice_ref(data).into(), lengths.iter().map(span))
            }
            _ => None,
        }
    }

    /// The width of the values follows from their number.
    fn plain(&mut self, data: &[u8], count: usize) -> Option<()> {
        match (&mut self.values, data.len().checked_div(count).filter(|width| width * count == data.len())?) {
            (Values::Words(words), 4) => {
                words.extend(data.as_chunks().0.iter().map(|word| i64::from(i32::from_le_bytes(*word))))
            }
            (Values::Words(words), 8) => words.extend(data.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word))),
            (Values::Wide(values), width @ 1..=16) => values.extend(data.chunks(width).map(|digits| {
                digits[1..].iter().fold(i128::from(digits[0] as i8), |value, &byte| value << 8 | i128::from(byte))
            })),
            _ => return None,
        }
        Some(())
    }

    fn finish(mut self) -> Option<Vector> {
        let present = NullBuffer::new(self.present.finish());
        (present.len() == self.rows).then_some(())?;
        let count = match &self.values {
            Values::Words(words) => words.len(),
            Values::Wide(values) => values.len(),
            Values::Texts(texts) => texts.len(),
        };
        let (has_null, is_distinct) = (present.null_count() > 0, self.keys.is_some());
        let keys = match self.keys {
            _ if count + usize::from(has_null) == 1 => Keys::Same(self.rows),
            Some(Dense::U8(keys)) => Keys::U8(spread(keys, count, &present)?),
            Some(Dense::U16(keys)) => Keys::U16(spread(keys, count, &present)?),
            Some(Dense::U32(keys)) => Keys::U32(spread(keys, count, &present)?),
            None if !has_null => Keys::Own,
            None if count < 0x100 => Keys::U8(spread((0..count as u8).collect(), count, &present)?),
            None if count < 0x1_0000 => Keys::U16(spread((0..count as u16).collect(), count, &present)?),
            None => Keys::U32(spread((0..count as u32).collect(), count, &present)?),
        };
        let nulls = has_null.then(|| {
            let mut valid = BooleanBufferBuilder::new(count + 1);
            valid.append_n(count, true);
            valid.append(false);
            NullBuffer::new(valid.finish())
        });
        Some(Vector { values: self.values.array(self.kind, nulls)?, keys, is_distinct })
    }
}

impl Values {
    /// With `nulls`, a NULL follows them.
    fn array(self, kind: ColumnType, nulls: Option<NullBuffer>) -> Option<ArrayRef> {
        fn padded<T: ArrowNativeType>(mut values: Vec<T>, nulls: &Option<NullBuffer>) -> ScalarBuffer<T> {
            values.reserve_exact(1);
            values.extend(nulls.iter().map(|_| T::default()));
            values.into()
        }
        Some(match (self, kind) {
            (Values::Texts(texts), _) => Arc::new(texts.finish(nulls)),
            (Values::Wide(values), _) => {
                Arc::new(Decimal128Array::new(padded(values, &nulls), nulls).with_data_type(arrow_type(kind)))
            }
            (Values::Words(words), ColumnType::Numeric { .. }) => {
                return Values::Wide(words.into_iter().map(i128::from).collect()).array(kind, nulls);
            }
            (Values::Words(words), ColumnType::Boolean) => {
                Arc::new(BooleanArray::new(padded(words, &nulls).iter().map(|word| *word == 1).collect(), nulls))
            }
            (Values::Words(words), ColumnType::Double) => {
                Arc::new(Float64Array::new(padded(words, &nulls).into_inner().into(), nulls))
            }
            (Values::Words(words), _) => {
                cast(&Int64Array::new(padded(words, &nulls), nulls), &arrow_type(kind)).ok()?
            }
        })
    }
}

/// A key for every row, from those of the rows that are `present`. The key of NULL is the number of `values`.
fn spread<K: ArrowNativeType + Ord>(keys: Vec<K>, values: usize, present: &NullBuffer) -> Option<ScalarBuffer<K>> {
    let null = K::usize_as(values);
    (keys.iter().copied().max().is_none_or(|most| most < null)).then_some(())?;
    if present.null_count() == 0 {
        return Some(keys.into());
    }
    let (mut all, mut rest) = (vec![null; present.len()], &keys[..]);
    for (mut word, rows) in present.inner().bit_chunks().iter_padded().zip(all.chunks_mut(64)) {
        for key in rest.split_off(..word.count_ones() as usize)? {
            rows[word.trailing_zeros() as usize] = *key;
            word &= word - 1;
        }
    }
    Some(all.into())
}

fn varint(data: &mut &[u8]) -> Option<u64> {
    let bytes = data.split_off(..data.iter().take(10).position(|byte| *byte < 0x80)? + 1)?;
    Some(bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

fn zigzag(data: &mut &[u8]) -> Option<i64> {
    varint(data).map(|value| (value >> 1) as i64 ^ -(value as i64 & 1))
}

/// Adds the first `count` values of `width` bits.
fn unpack<T: ArrowNativeType>(data: &[u8], width: usize, count: usize, out: &mut Vec<T>) -> Option<()> {
    fn bytes<const N: usize, T: ArrowNativeType>(data: &[u8], out: &mut Vec<T>) {
        out.extend(data.as_chunks::<N>().0.iter().map(|bytes| {
            let mut word = [0; 8];
            word[..N].copy_from_slice(bytes);
            T::usize_as(u64::from_le_bytes(word) as usize)
        }));
    }
    fn bits<const PER_BYTE: usize, T: ArrowNativeType>(data: &[u8], out: &mut Vec<T>) {
        let (start, width) = (out.len(), 8 / PER_BYTE);
        out.resize(start + data.len() * PER_BYTE, T::default());
        for (byte, values) in data.iter().zip(out[start..].as_chunks_mut::<PER_BYTE>().0) {
            *values = std::array::from_fn(|at| T::usize_as(usize::from(byte >> (at * width) & ((1 << width) - 1))));
        }
    }
    let (data, end) = (data.get(..(count * width).div_ceil(8))?, out.len() + count);
    match width {
        0 => {}
        1 => bits::<8, T>(data, out),
        2 => bits::<4, T>(data, out),
        4 => bits::<2, T>(data, out),
        8 => bytes::<1, T>(data, out),
        16 => bytes::<2, T>(data, out),
        24 => bytes::<3, T>(data, out),
        32 => bytes::<4, T>(data, out),
        40 => bytes::<5, T>(data, out),
        48 => bytes::<6, T>(data, out),
        56 => bytes::<7, T>(data, out),
        64 => bytes::<8, T>(data, out),
        _ => return None,
    }
    out.resize(end, T::default());
    Some(())
}

/// RLE_DICTIONARY
fn hybrid<K: ArrowNativeType>(mut data: &[u8], count: usize, keys: &mut Vec<K>) -> Option<()> {
    let (width, end) = (usize::from(*data.split_off_first()?), keys.len() + count);
    (1..=8 * size_of::<K>()).contains(&width).then_some(())?;
    while keys.len() < end {
        let (header, left) = (u32::try_from(varint(&mut data)?).ok()? as usize, end - keys.len());
        if header % 2 == 1 {
            unpack(data.split_off(..header / 2 * width)?, width, left.min(header / 2 * 8), keys)?;
        } else {
            let key =
                data.split_off(..width.div_ceil(8))?.iter().rev().fold(0, |key, &byte| key << 8 | usize::from(byte));
            keys.resize(keys.len() + left.min(header / 2), K::usize_as(key));
        }
    }
    Some(())
}

/// DELTA_BINARY_PACKED. It leaves `data` at what follows.
fn deltas(data: &mut &[u8], count: usize, out: &mut Vec<i64>) -> Option<()> {
    let (block, miniblocks) = (u16::try_from(varint(data)?).ok()?, u16::try_from(varint(data)?).ok()?);
    let per_miniblock = usize::from(block.checked_div(miniblocks).filter(|values| *values > 0)?);
    (varint(data)? == count as u64).then_some(())?;
    let (end, mut last) = (out.len() + count, zigzag(data)?);
    out.push(last);
    while out.len() < end {
        let (least, start) = (zigzag(data)?, out.len());
        for &width in data.split_off(..usize::from(miniblocks))? {
            if out.len() < end {
                let packed = data.split_off(..per_miniblock * usize::from(width) / 8)?;
                unpack(packed, width.into(), per_miniblock.min(end - out.len()), out)?;
            }
        }
        for value in &mut out[start..] {
            last = last.wrapping_add(value.wrapping_add(least));
            *value = last;
        }
    }
    Some(())
}

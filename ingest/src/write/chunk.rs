//! Turns a full [`Buffer`] into a Parquet column chunk: it chooses the encoding, and writes pages and statistics.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::Schema;
use bytes::Bytes;
use hashbrown::HashTable;
use logmill_catalog::{Bound, Column, ColumnId, ColumnStatistics, ColumnType};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::buffer::{Buffer, EncodedPage, Values};
use super::text::Texts;
use super::{Codec, encode};
use crate::arrays::arrow_field;

/// A multiple of eight, so that a page's levels are whole bytes of the bitmap.
const PAGE_ROWS: usize = 16_384;
/// Longer text has no bounds, which keeps footers and the metastore small.
const MAX_BOUND_BYTES: usize = 64;
/// With fewer uses of each entry, numbers compress better without a dictionary.
const DICTIONARY_REPEATS: usize = 12;
const ZSTD_LEVEL: i32 = 1;

pub struct Chunk {
    pub column: Arc<Column>,
    pub bytes: Bytes,
    pub close: ColumnCloseResult,
    pub statistics: ColumnStatistics,
}

enum Layout<'a> {
    /// The encoded entries, their number, and a key for each value.
    Dictionary(Cow<'a, [u8]>, usize, &'a [u32]),
    Deltas(&'a [i64]),
    Plain(&'a [i64]),
    Wide(&'a [i128]),
    Lengths(&'a Texts),
}

pub struct Encoder {
    codec: Codec,
    /// For text and keys, and for numbers.
    zstd: [Option<zstd::bulk::Compressor<'static>>; 2],
    page: Vec<u8>,
    descriptors: foldhash::HashMap<(ColumnId, ColumnType), ColumnDescPtr>,
}

impl Encoder {
    pub fn new(codec: Codec) -> Encoder {
        Encoder { codec, zstd: [None, None], page: Vec::new(), descriptors: Default::default() }
    }

    pub fn descriptor(&mut self, column: &Column) -> Result<ColumnDescPtr> {
        if let Some(known) = self.descriptors.get(&(column.id, column.kind)) {
            return Ok(known.clone());
        }
        let descriptor = ArrowSchemaConverter::new().convert(&Schema::new(vec![arrow_field(column)]))?.column(0);
        self.descriptors.insert((column.id, column.kind), descriptor.clone());
        Ok(descriptor)
    }

    /// Text that has no dictionary needs nothing of later rows, so its full pages are compressed while they are
    /// still in the cache, and take little memory from then on.
    pub fn encode_early(&mut self, buffer: &mut Buffer, rows: usize) -> Result<()> {
        let first_page = buffer.pages.len();
        if rows < (first_page + 1) * PAGE_ROWS || !matches!(&buffer.values, Values::Texts(texts) if texts.is_plain()) {
            return Ok(());
        }
        buffer.present.resize(rows);
        let (descriptor, mut taken) = (self.descriptor(&buffer.column)?, 0);
        for number in first_page..rows / PAGE_ROWS {
            let page = self.data_page(
                buffer,
                &layout(buffer, Type::BYTE_ARRAY, &mut Vec::new()),
                &descriptor,
                number * PAGE_ROWS,
                taken,
            )?;
            taken += page.values;
            buffer.pages.push(page);
        }
        buffer.texts().forget(taken);
        Ok(())
    }

    /// The page that starts at `first_row`, whose first value is the buffer's `first_value`.
    fn data_page(
        &mut self,
        buffer: &Buffer,
        layout: &Layout,
        descriptor: &ColumnDescPtr,
        first_row: usize,
        first_value: usize,
    ) -> Result<EncodedPage> {
        let (rows, mut page) = (PAGE_ROWS.min(buffer.present.len() - first_row), std::mem::take(&mut self.page));
        let bitmap = &buffer.present.as_slice()[first_row / 8..][..rows.div_ceil(8)];
        let values = arrow::util::bit_chunk_iterator::UnalignedBitChunk::new(bitmap, 0, rows).count_ones();
        page.clear();
        encode::levels(bitmap, rows, values, &mut page);
        layout.write(first_value..first_value + values, descriptor, &mut page);
        let bytes = self.compress(&page, !matches!(layout, Layout::Lengths(_) | Layout::Dictionary(..)))?;
        self.page = page;
        Ok(EncodedPage { bytes, uncompressed_bytes: self.page.len(), rows, values })
    }

    pub fn encode(&mut self, buffer: &mut Buffer, rows: usize) -> Result<Chunk> {
        buffer.present.resize(rows);
        let descriptor = self.descriptor(&buffer.column)?;
        let (physical, nulls) = (descriptor.physical_type(), (rows - buffer.len()) as u64);
        let mut keys = Vec::new();
        let layout = layout(buffer, physical, &mut keys);
        let mut sink = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut sink);
        let (mut uncompressed, mut dictionary_bytes) = (0, None);
        if let Layout::Dictionary(entries, count, _) = &layout {
            let (buf, num_values) = (self.compress(entries, physical != Type::BYTE_ARRAY)?, *count as u32);
            let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
            let written = pages.write_page(CompressedPage::new(page, entries.len()))?;
            (uncompressed, dictionary_bytes) = (written.uncompressed_size, Some(written.bytes_written as i64));
        }

        let (mut offsets, mut index) = (OffsetIndexBuilder::new(), ColumnIndexBuilder::new(physical));
        let (mut next_value, mut bounds, indexed) = (0, None, matches!(physical, Type::INT32 | Type::INT64));
        for (number, first_row) in (0..rows).step_by(PAGE_ROWS).enumerate() {
            let early = buffer.pages.get(number).cloned();
            let first_value = next_value;
            let page =
                early.map_or_else(|| self.data_page(buffer, &layout, &descriptor, first_row, first_value), Ok)?;
            next_value += if number < buffer.pages.len() { 0 } else { page.values };
            let (page_rows, count, values) = (page.rows, page.values, first_value..next_value);
            let data = Page::DataPage {
                buf: page.bytes,
                num_values: page_rows as u32,
                encoding: layout.encoding(),
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            let written = pages.write_page(CompressedPage::new(data, page.uncompressed_bytes))?;
            uncompressed += written.uncompressed_size;
            offsets.append_row_count(page_rows as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            if let (true, Values::Words(words)) = (indexed, &buffer.values) {
                let here = extremes(words[values].iter().copied());
                let plain = |value: i64| value.to_le_bytes()[..word_bytes(physical)].to_vec();
                let (min, max) = here.map(|(min, max)| (plain(min), plain(max))).unwrap_or_default();
                index.append(count == 0, min, max, (page_rows - count) as i64);
                bounds = extremes(bounds.into_iter().chain(here).flat_map(|(min, max)| [min, max]));
            }
        }

        let bounds =
            bounds.map(|(min, max)| (Bound::Int(min), Bound::Int(max))).or_else(|| other_bounds(buffer, &layout));
        let bytes = Bytes::from(sink.into_inner()?.into_boxed_slice());
        let dictionary_encoding = dictionary_bytes.map(|_| Encoding::PLAIN);
        let metadata = ColumnChunkMetaData::builder(descriptor)
            .set_compression(self.compression())
            .set_encodings([Encoding::RLE, layout.encoding()].into_iter().chain(dictionary_encoding).collect())
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(dictionary_bytes.map(|_| 0))
            .set_data_page_offset(dictionary_bytes.unwrap_or(0))
            .set_statistics(parquet_statistics(physical, bounds.as_ref(), nulls))
            .build()?;
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: indexed.then(|| index.build()).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok(Chunk { column: buffer.column.clone(), bytes, close, statistics: ColumnStatistics { nulls, bounds } })
    }

    fn compression(&self) -> Compression {
        match self.codec {
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::Snappy => Compression::SNAPPY,
        }
    }

    fn compress(&mut self, page: &[u8], is_numbers: bool) -> Result<Bytes> {
        let compressed = match self.codec {
            Codec::Zstd => match &mut self.zstd[usize::from(is_numbers)] {
                Some(zstd) => zstd.compress(page)?,
                none => {
                    let zstd = none.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?);
                    // Any reader then fails on a damaged page instead of returning other values.
                    zstd.include_checksum(true)?;
                    // Numbers repeat in shorter stretches than text does.
                    zstd.set_parameter(zstd::zstd_safe::CParameter::MinMatch(if is_numbers { 4 } else { 0 }))?;
                    zstd.compress(page)?
                }
            },
            Codec::Gzip => {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
                gzip.write_all(page)?;
                gzip.finish()?
            }
            Codec::Snappy => snap::raw::Encoder::new().compress_vec(page)?,
        };
        // It has room for the worst case.
        Ok(Bytes::copy_from_slice(&compressed))
    }
}

fn word_bytes(physical: Type) -> usize {
    if physical == Type::INT32 { 4 } else { 8 }
}

fn layout<'a>(buffer: &'a Buffer, physical: Type, keys: &'a mut Vec<u32>) -> Layout<'a> {
    match &buffer.values {
        Values::Wide(values) => Layout::Wide(values),
        Values::Texts(_) if buffer.len() == 0 => Layout::Plain(&[]),
        Values::Texts(texts) if texts.suits_dictionary() => {
            Layout::Dictionary(texts.dictionary_page().into(), texts.entries().len(), texts.keys())
        }
        Values::Texts(texts) => Layout::Lengths(texts),
        Values::Words(words) if physical == Type::BOOLEAN || words.is_empty() => Layout::Plain(words),
        Values::Words(words) if buffer.column.id <= ColumnId::OFFSET => Layout::Deltas(words),
        Values::Words(words) => match dictionary(words, keys) {
            Some(distinct) => {
                let mut entries = Vec::new();
                plain(&distinct, physical, &mut entries);
                Layout::Dictionary(entries.into(), distinct.len(), keys)
            }
            None if physical == Type::INT64 && moves_slowly(words) => Layout::Deltas(words),
            None => Layout::Plain(words),
        },
    }
}

/// The distinct words, if they repeat enough for a dictionary to pay. It gives up as soon as they cannot.
fn dictionary(words: &[i64], keys: &mut Vec<u32>) -> Option<Vec<i64>> {
    // Most numbers in logs are small, and find their key by position. 0 is no key yet.
    let mut small = vec![0_u32; (2 * words.len()).min(1 << 16)];
    let (mut distinct, mut table, hasher) =
        (Vec::new(), HashTable::<(i64, u32)>::new(), foldhash::fast::RandomState::default());
    keys.resize(words.len(), 0);
    let most = words.len() / DICTIONARY_REPEATS;
    for (&word, key) in words.iter().zip(keys) {
        let next = match small.get_mut(word as usize) {
            Some(next) => next,
            None => {
                &mut table
                    .entry(hasher.hash_one(word), |entry| entry.0 == word, |entry| hasher.hash_one(entry.0))
                    .or_insert((word, 0))
                    .into_mut()
                    .1
            }
        };
        if *next == 0 {
            if distinct.len() > most {
                return None;
            }
            distinct.push(word);
            *next = distinct.len() as u32;
        }
        *key = *next - 1;
    }
    Some(distinct)
}

/// Whether the steps between neighbours are much smaller than the values, as with times and counters.
fn moves_slowly(words: &[i64]) -> bool {
    let sample = words.windows(2).take(256);
    let bits = |value: i64| i64::from(u64::BITS - value.unsigned_abs().leading_zeros());
    sample.map(|pair| bits(pair[1]) - bits(pair[1].wrapping_sub(pair[0])) - 4).sum::<i64>() > 0
}

fn plain(words: &[i64], physical: Type, out: &mut Vec<u8>) {
    match physical {
        Type::BOOLEAN => {
            out.extend(words.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8)))
        }
        Type::INT32 => out.extend(words.iter().flat_map(|&word| (word as i32).to_le_bytes())),
        _ => out.extend(words.iter().flat_map(|word| word.to_le_bytes())),
    }
}

impl Layout<'_> {
    fn encoding(&self) -> Encoding {
        match self {
            Layout::Dictionary(..) => Encoding::RLE_DICTIONARY,
            Layout::Deltas(_) => Encoding::DELTA_BINARY_PACKED,
            Layout::Plain(_) | Layout::Wide(_) => Encoding::PLAIN,
            Layout::Lengths(_) => Encoding::DELTA_LENGTH_BYTE_ARRAY,
        }
    }

    fn write(&self, values: Range<usize>, descriptor: &ColumnDescPtr, out: &mut Vec<u8>) {
        match self {
            Layout::Dictionary(_, entries, keys) => encode::keys(&keys[values], *entries, out),
            Layout::Deltas(words) => encode::deltas(&words[values], out),
            Layout::Plain(words) => plain(&words[values], descriptor.physical_type(), out),
            Layout::Wide(wide) => {
                let skipped = 16 - descriptor.type_length() as usize;
                wide[values].iter().for_each(|value| out.extend_from_slice(&value.to_be_bytes()[skipped..]));
            }
            Layout::Lengths(texts) => {
                let texts = texts.keys()[values].iter().map(|&key| texts.entry(key));
                encode::deltas(&texts.clone().map(|text| text.len() as i64).collect::<Vec<_>>(), out);
                texts.for_each(|text| out.extend_from_slice(text));
            }
        }
    }
}

fn extremes<T: PartialOrd + Copy>(mut values: impl Iterator<Item = T>) -> Option<(T, T)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(min, max), value| {
        (if value < min { value } else { min }, if value > max { value } else { max })
    }))
}

/// The bounds of doubles and of text that repeats. Ids and messages span everything, so theirs would prune nothing.
fn other_bounds(buffer: &Buffer, layout: &Layout) -> Option<(Bound, Bound)> {
    match &buffer.values {
        Values::Words(words) if buffer.column.kind == ColumnType::Double => {
            let doubles = words.iter().map(|&bits| f64::from_bits(bits as u64));
            // Readers disagree on where NaN and -0 sort.
            let ordinary = doubles.clone().all(|value| value.is_finite() && value.to_bits() != (-0.0_f64).to_bits());
            extremes(doubles).filter(|_| ordinary).map(|(min, max)| (Bound::Double(min), Bound::Double(max)))
        }
        Values::Texts(texts) if matches!(layout, Layout::Dictionary(..)) || buffer.len() < 1024 => {
            let bound = |text: &[u8]| {
                (text.len() <= MAX_BOUND_BYTES).then(|| Bound::Text(String::from_utf8_lossy(text).into_owned()))
            };
            extremes(texts.entries()).and_then(|(min, max)| bound(min).zip(bound(max)))
        }
        _ => None,
    }
}

fn parquet_statistics(physical: Type, bounds: Option<&(Bound, Bound)>, nulls: u64) -> Statistics {
    let nulls = Some(nulls);
    match (physical, bounds) {
        (Type::INT32, Some((Bound::Int(min), Bound::Int(max)))) => {
            Statistics::int32(Some(*min as i32), Some(*max as i32), None, nulls, false)
        }
        (_, Some((Bound::Int(min), Bound::Int(max)))) => Statistics::int64(Some(*min), Some(*max), None, nulls, false),
        (_, Some((Bound::Double(min), Bound::Double(max)))) => {
            Statistics::double(Some(*min), Some(*max), None, nulls, false)
        }
        (_, Some((Bound::Text(min), Bound::Text(max)))) => {
            Statistics::byte_array(Some(min.as_str().into()), Some(max.as_str().into()), None, nulls, false)
        }
        (Type::BOOLEAN, _) => Statistics::boolean(None, None, None, nulls, false),
        (Type::INT32, _) => Statistics::int32(None, None, None, nulls, false),
        (Type::INT64, _) => Statistics::int64(None, None, None, nulls, false),
        (Type::DOUBLE, _) => Statistics::double(None, None, None, nulls, false),
        (Type::BYTE_ARRAY, _) => Statistics::byte_array(None, None, None, nulls, false),
        _ => Statistics::fixed_len_byte_array(None, None, None, nulls, false),
    }
}

//! A data file's row groups, and their columns.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{Array, Int64Array, new_null_array};
use arrow::compute::cast;
use bytes::Bytes;
use foldhash::HashMap;
use logmill_catalog::{Column, ColumnId, Context, DataFile, Error, Result, TableName, Warehouse};
use logmill_ingest::{arrow_type, footer, words};
use logmill_storage::{Blob, Pending};
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

use crate::cache::{Cache, Entry, Kept, Key, Part};
use crate::decode::decode;
use crate::index::Contents;
use crate::vector::with_keys;
use crate::{Keys, Vector};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;

/// Reads the files of one table for one query.
pub struct Reader {
    pub(crate) warehouse: Warehouse,
    table: TableName,
    cache: Option<Arc<Cache>>,
    hits: AtomicUsize,
    misses: AtomicUsize,
}

impl Reader {
    pub fn new(warehouse: Warehouse, table: TableName, cache: Option<Arc<Cache>>) -> Arc<Reader> {
        Arc::new(Reader { warehouse, table, cache, hits: AtomicUsize::new(0), misses: AtomicUsize::new(0) })
    }

    /// How many parts of files were found in the cache, and how many were decoded.
    pub fn hits_and_misses(&self) -> [usize; 2] {
        [&self.hits, &self.misses].map(|count| count.load(Relaxed))
    }

    pub fn blocks(self: &Arc<Self>, file: &Arc<DataFile>) -> Result<Vec<Block>> {
        let file = Arc::new(Opened {
            reader: self.clone(),
            name: file.name.as_str().into(),
            stored: file.clone(),
            data: OnceLock::new(),
            index: OnceLock::new(),
            contents: OnceLock::new(),
        });
        let footer: Arc<Footer> = file.cached(0, Part::Footer, || file.footer())?;
        let block = |number| Block {
            file: file.clone(),
            footer: footer.clone(),
            number,
            held: Mutex::default(),
            requested: Mutex::default(),
            bypasses_cache: AtomicBool::new(false),
        };
        Ok((0..footer.0.len()).map(block).collect())
    }
}

/// Nothing is opened until a part of it is missing from the cache.
pub(crate) struct Opened {
    pub reader: Arc<Reader>,
    name: Arc<str>,
    pub stored: Arc<DataFile>,
    data: OnceLock<Result<Blob>>,
    pub index: OnceLock<Option<Blob>>,
    pub contents: OnceLock<Option<Arc<Contents>>>,
}

struct Footer(Vec<Layout>);

struct Layout {
    rows: usize,
    chunks: HashMap<ColumnId, Chunk>,
}

struct Chunk {
    place: Range<u64>,
    compression: Compression,
    decoded_bytes: usize,
    nulls: usize,
    bounds: Option<(i64, i64)>,
}

impl Kept for Footer {
    fn memory_bytes(&self) -> usize {
        self.0.iter().map(|layout| layout.chunks.capacity() * size_of::<(ColumnId, Chunk)>()).sum()
    }
}

impl Kept for () {
    fn memory_bytes(&self) -> usize {
        0
    }
}

impl Kept for Vector {
    fn memory_bytes(&self) -> usize {
        Vector::memory_bytes(self)
    }
}

fn typed<T: Kept>(entry: Entry) -> Result<Arc<T>> {
    (entry as Arc<dyn Any + Send + Sync>).downcast().map_err(|_| "the cache holds another type").internal()
}

impl Opened {
    fn key(&self, block: usize, part: Part) -> Key {
        Key { file: self.name.clone(), block, part }
    }

    pub fn cached<T: Kept>(&self, block: usize, part: Part, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut counter = &self.reader.hits;
        let make = || {
            counter = &self.reader.misses;
            Ok(Arc::new(make()?) as Entry)
        };
        let entry = match &self.reader.cache {
            Some(cache) => cache.get(&self.key(block, part), make),
            None => make(),
        }?;
        counter.fetch_add(1, Relaxed);
        typed(entry)
    }

    pub fn forget(&self, block: usize, part: Part) {
        self.reader.cache.iter().for_each(|cache| cache.forget(&self.key(block, part)));
    }

    pub fn path(&self) -> String {
        Warehouse::path(&self.reader.table, &self.stored)
    }

    fn data(&self) -> Result<&Blob> {
        self.data
            .get_or_init(|| self.reader.warehouse.open_file(&self.reader.table, &self.stored))
            .as_ref()
            .map_err(Error::clone)
    }

    fn damaged(&self, cause: impl Into<Box<dyn std::error::Error>>) -> Error {
        Error::unreadable(&self.path(), &*cause.into())
    }

    fn footer(&self) -> Result<Footer> {
        let footer = footer(self.data()?).map_err(|cause| self.damaged(cause))?;
        let chunk = |chunk: &ColumnChunkMetaData| {
            let (start, field) =
                (chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()), chunk.column_descr());
            let (field, statistics) = (field.self_type().get_basic_info(), chunk.statistics()?);
            let bounds = match statistics {
                Statistics::Int32(own) => own.min_opt().zip(own.max_opt()).map(|(&min, &max)| (min.into(), max.into())),
                Statistics::Int64(own) => own.min_opt().copied().zip(own.max_opt().copied()),
                _ => None,
            };
            let chunk = Chunk {
                place: start as u64..start.checked_add(chunk.compressed_size())? as u64,
                compression: chunk.compression(),
                decoded_bytes: chunk.uncompressed_size() as usize,
                nulls: statistics.null_count_opt()? as usize,
                bounds,
            };
            field.has_id().then(|| (ColumnId(field.id() as u32), chunk))
        };
        let layouts = footer.row_groups().iter().map(|group| {
            let rows = u32::try_from(group.num_rows()).ok()? as usize;
            Some(Layout { rows, chunks: group.columns().iter().map(chunk).collect::<Option<_>>()? })
        });
        let is_whole =
            |layouts: &Vec<Layout>| layouts.iter().map(|layout| layout.rows as u64).sum::<u64>() == self.stored.rows;
        let layouts = layouts.collect::<Option<_>>().filter(is_whole);
        layouts.map(Footer).ok_or_else(|| self.damaged("its footer is not the one that was written"))
    }
}

pub struct Block {
    pub(crate) file: Arc<Opened>,
    footer: Arc<Footer>,
    pub(crate) number: usize,
    /// What it has given out, so that nothing is decoded twice however small the cache is.
    held: Mutex<HashMap<Part, Arc<OnceLock<Result<Entry>>>>>,
    /// Chunks that are on their way from an object store.
    requested: Mutex<HashMap<ColumnId, Pending<Bytes>>>,
    bypasses_cache: AtomicBool,
}

impl Block {
    pub fn file(&self) -> &DataFile {
        &self.file.stored
    }

    pub fn rows(&self) -> usize {
        self.footer.0[self.number].rows
    }

    fn chunk(&self, column: ColumnId) -> Option<&Chunk> {
        self.footer.0[self.number].chunks.get(&column).filter(|chunk| chunk.nulls < self.rows())
    }

    pub fn nulls(&self, column: ColumnId) -> usize {
        self.chunk(column).map_or(self.rows(), |chunk| chunk.nulls)
    }

    /// The least and greatest value of a column that is stored as integers.
    pub fn bounds(&self, column: ColumnId) -> Option<(i64, i64)> {
        self.chunk(column)?.bounds
    }

    /// A measure of the work that reading the column takes.
    pub fn decoded_bytes(&self, column: ColumnId) -> usize {
        self.chunk(column).map_or(0, |chunk| chunk.decoded_bytes)
    }

    pub(crate) fn stored_bytes(&self) -> usize {
        self.footer.0[self.number].chunks.values().map(|chunk| (chunk.place.end - chunk.place.start) as usize).sum()
    }

    /// Lets go of what it has decoded.
    pub fn release(&self) {
        self.held.lock().iter_mut().for_each(|held| held.clear());
    }

    /// Says that only a few of its rows are wanted. Its columns then enter the cache only if that has happened before:
    /// one lookup would otherwise push out megabytes of what is used more.
    pub fn glance(&self) {
        let cache = self.file.reader.cache.as_ref();
        let is_first = cache.is_some_and(|cache| !cache.has(&self.file.key(self.number, Part::Glance)));
        self.bypasses_cache.store(is_first && self.file.cached(self.number, Part::Glance, || Ok(())).is_ok(), Relaxed);
    }

    /// Keeps the columns that it decodes from now on out of the cache.
    pub fn bypass_cache(&self) {
        self.bypasses_cache.store(true, Relaxed);
    }

    pub fn is_cached(&self, column: ColumnId) -> bool {
        self.file
            .reader
            .cache
            .as_ref()
            .is_some_and(|cache| cache.has(&self.file.key(self.number, Part::Column(column))))
    }

    /// Asks an object store for columns that will be read, so that their waits overlap.
    pub fn request(&self, columns: impl Iterator<Item = ColumnId>) -> Result<()> {
        if !self.file.reader.warehouse.is_remote() {
            return Ok(());
        }
        for (column, chunk) in columns.filter_map(|column| Some((column, self.chunk(column)?))) {
            if !self.is_cached(column) && !self.held.lock().internal()?.contains_key(&Part::Column(column)) {
                let data = self.file.data()?;
                self.requested.lock().internal()?.entry(column).or_insert_with(|| data.request(chunk.place.clone()));
            }
        }
        Ok(())
    }

    /// Other threads that want the part wait while one makes it.
    pub(crate) fn part<T: Kept>(&self, part: Part, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let held = self.held.lock().internal()?.entry(part).or_default().clone();
        let made = held.get_or_init(|| match part {
            Part::Column(column) if self.bypasses_cache.load(Relaxed) && !self.is_cached(column) => {
                Ok(Arc::new(make()?))
            }
            _ => Ok(self.file.cached(self.number, part, make)?),
        });
        typed(made.clone()?)
    }

    pub fn column(&self, column: &Column) -> Result<Vector> {
        let Some(chunk) = self.chunk(column.id) else {
            return Ok(Vector::same(new_null_array(&arrow_type(column.kind), 1), self.rows()));
        };
        let decoded = self.part(Part::Column(column.id), || {
            let (data, requested) = (self.file.data()?, self.requested.lock().internal()?.remove(&column.id));
            let bytes = requested.unwrap_or_else(|| data.request(chunk.place.clone())).wait();
            let bytes = bytes.map_err(|cause| self.file.damaged(cause))?;
            decode(bytes, chunk.compression, column.kind, self.rows()).map_err(|cause| self.file.damaged(cause))
        });
        decoded.map(Arc::unwrap_or_clone)
    }

    /// The column with a dictionary. One that has to be made takes the column's place in the cache.
    pub fn distinct(&self, column: &Column) -> Result<Vector> {
        let own = self.column(column)?;
        if own.is_distinct {
            return Ok(own);
        }
        let (made, key) = (own.distinct()?, self.file.key(self.number, Part::Column(column.id)));
        self.file.reader.cache.iter().for_each(|cache| cache.replace(key.clone(), Arc::new(made.clone())));
        Ok(made)
    }

    /// The first and the last multiple of `step` that the column's times round down to.
    pub fn span(&self, column: ColumnId, step: i64) -> Option<(i64, i64)> {
        let (min, max) = self.bounds(column)?;
        // Times beyond these may be infinities.
        let is_ordinary = min <= max && min > i64::MIN / 4 && max < i64::MAX / 4;
        is_ordinary.then(|| (min.div_euclid(step) * step, max.div_euclid(step) * step))
    }

    /// Times rounded down to a [`MINUTE`] or [`SECOND`]. Its values are each step of the [`Block::span`], then NULL.
    pub fn steps(&self, column: &Column, step: i64) -> Result<Vector> {
        let make = || {
            let (own, (first, last)) = (self.column(column)?, self.span(column.id, step).ok_or("no span").internal()?);
            let (count, times) = (((last - first) / step + 1) as usize, words(&own.values)?);
            let starts = (0..count as i64).map(|at| Some(first + at * step));
            let starts: Int64Array = starts.chain((times.null_count() > 0).then_some(None)).collect();
            // Dividing by a constant is several times as fast.
            let place = |time: i64| match time.wrapping_sub(first) as u64 {
                since if step == MINUTE => (since / MINUTE as u64) as usize,
                since => (since / SECOND as u64) as usize,
            };
            let place = |key| if times.is_null(key) { count } else { place(times.value(key)).min(count - 1) };
            let keys = with_keys!(own, |keys| Keys::of(keys.map(place), starts.len()));
            Ok(Vector { values: cast(&starts, own.values.data_type()).internal()?, keys, is_distinct: true })
        };
        self.part(Part::Steps(column.id, step), make).map(Arc::unwrap_or_clone)
    }
}

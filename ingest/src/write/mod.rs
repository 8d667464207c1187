//! The one Parquet writer. It takes rows for any number of partitions, in bounded memory.
//!
//! Values gather in a `buffer` for each column. A full row group is encoded as a `chunk` for each column, and a
//! partition's row groups become a `file` when there are enough of them, memory is short, or the rows end.

mod buffer;
mod chunk;
mod encode;
mod file;
mod text;

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use logmill_catalog::{Column, ColumnId, Context, DataFile, Error, ErrorKind, LoadId, Partition, Result, Stage, Table};
use parquet::file::metadata::ParquetMetaDataReader;

pub use buffer::Buffer;
use chunk::Encoder;
pub use file::Encoded;
use file::RowGroup;

const ROW_GROUP_ROWS: usize = 131_072;
/// A row group with less text than this takes twice the rows. Its dictionaries are then stored half as often, and
/// still fit the cache.
const SMALL_TEXT_BYTES: usize = 6 << 20;
const ROW_GROUP_MEMORY_BYTES: usize = 56 << 20;
const FILE_BYTES: usize = 24 << 20;
/// For all of one writer's partitions together.
const MEMORY_BYTES: usize = 80 << 20;
/// A key with more values than this is most likely an id, and would make a file of each row.
const MAX_PARTITIONS: usize = 100_000;
/// A column that gave up its dictionary gets another try after this many row groups.
const DICTIONARY_RETRY_GROUPS: usize = 16;
/// What a chunk's metadata takes in memory, roughly.
const CHUNK_OVERHEAD_BYTES: usize = 1024;

/// The table property `compression`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Codec {
    #[default]
    Zstd,
    Gzip,
    Snappy,
}

impl Codec {
    pub fn of(table: &Table) -> Result<Codec> {
        match table.settings.properties.get("compression").map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("zstd") => Ok(Codec::Zstd),
            Some("gzip") => Ok(Codec::Gzip),
            Some("snappy") => Ok(Codec::Snappy),
            Some(other) => Err(Error::new(
                ErrorKind::InvalidOption,
                format!("compression must be zstd, gzip or snappy, not {other}"),
            )),
        }
    }
}

impl Buffer {
    /// The pages of a chunk that belongs to no file.
    pub fn encode_alone(
        column: Column,
        rows: usize,
        fill: impl FnOnce(&mut Buffer) -> Result<()>,
    ) -> Result<bytes::Bytes> {
        let mut buffer = Buffer::new(Arc::new(column));
        fill(&mut buffer)?;
        Ok(Encoder::new(Codec::Zstd).encode(&mut buffer, rows).internal()?.bytes)
    }
}

/// Where finished files go.
pub trait Store: Sync {
    /// Returns the file's description if it was kept.
    fn put(&self, file: Encoded) -> Result<Option<DataFile>>;
}

impl Store for Stage {
    fn put(&self, file: Encoded) -> Result<Option<DataFile>> {
        let (partition, loads, mut staged) = (file.partition.clone(), file.loads.clone(), self.create()?);
        let path = staged.path().to_owned();
        let statistics = file.write(&mut staged).cannot("write", &path)?;
        let (name, bytes, checksum) = self.close(staged)?;
        // The rows are counted from what was written, so that the accounting assertion checks the writer too.
        let footer = ParquetMetaDataReader::new()
            .parse_and_finish(&File::open(&path).cannot("read", &path)?)
            .cannot("read", &path)?;
        let rows = footer.file_metadata().num_rows() as u64;
        Ok(Some(DataFile { name, partition, rows, bytes, checksum, loads, statistics }))
    }
}

pub struct Writer<'a> {
    store: &'a dyn Store,
    encoder: Encoder,
    partitions: HashMap<Partition, OpenFile>,
    seen: HashSet<Partition>,
    /// The emptied buffers of the last row group. Fresh memory would cost a page fault for every 4 kB.
    spare: HashMap<ColumnId, Buffer>,
    flushes: usize,
    memory_bytes: usize,
    files: Vec<DataFile>,
}

#[derive(Default)]
struct OpenFile {
    rows: usize,
    buffers: HashMap<ColumnId, Buffer>,
    buffer_bytes: usize,
    groups: Vec<RowGroup>,
    encoded_bytes: usize,
    loads: BTreeSet<LoadId>,
}

/// Rows that are being added to one partition.
pub struct Rows<'a> {
    file: &'a mut OpenFile,
    spare: &'a mut HashMap<ColumnId, Buffer>,
    /// Their numbers in the row group.
    pub numbers: std::ops::Range<usize>,
}

impl Rows<'_> {
    pub fn column(&mut self, column: &Arc<Column>) -> &mut Buffer {
        self.file.buffers.entry(column.id).or_insert_with(|| {
            self.spare
                .remove(&column.id)
                .filter(|spare| spare.column == *column)
                .unwrap_or_else(|| Buffer::new(column.clone()))
        })
    }

    pub fn came_from(&mut self, load: LoadId) {
        self.file.loads.insert(load);
    }
}

impl<'a> Writer<'a> {
    pub fn new(store: &'a dyn Store, codec: Codec) -> Self {
        let (partitions, seen, spare, files) = Default::default();
        Writer { store, encoder: Encoder::new(codec), partitions, seen, spare, flushes: 0, memory_bytes: 0, files }
    }

    /// Adds `count` rows, whose values `fill` gives. A column that it leaves alone is NULL in them.
    pub fn append(
        &mut self,
        partition: &Partition,
        count: usize,
        fill: impl FnOnce(&mut Rows) -> Result<()>,
    ) -> Result<()> {
        if self.seen.insert(partition.clone()) && self.seen.len() > MAX_PARTITIONS {
            let message =
                format!("one statement can write to at most {MAX_PARTITIONS} partitions, and {partition} is one more");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let file = self.partitions.entry(partition.clone()).or_default();
        let numbers = file.rows..file.rows + count;
        file.rows = numbers.end;
        fill(&mut Rows { file, spare: &mut self.spare, numbers })?;
        let mut buffer_bytes = 0;
        for buffer in file.buffers.values_mut() {
            self.encoder.encode_early(buffer, file.rows).internal()?;
            buffer_bytes += buffer.memory_bytes();
        }
        self.memory_bytes = self.memory_bytes + buffer_bytes - std::mem::replace(&mut file.buffer_bytes, buffer_bytes);
        let text_bytes = || file.buffers.values().map(Buffer::text_bytes).sum::<usize>();
        let is_full =
            file.rows >= 2 * ROW_GROUP_ROWS || (file.rows >= ROW_GROUP_ROWS && text_bytes() >= SMALL_TEXT_BYTES);
        if is_full || buffer_bytes >= ROW_GROUP_MEMORY_BYTES {
            self.flush(partition)?;
        }
        if self.memory_bytes > MEMORY_BYTES { self.relieve() } else { Ok(()) }
    }

    /// Closes every file. The writer can then take more rows.
    pub fn finish(&mut self) -> Result<Vec<DataFile>> {
        for partition in self.partitions.keys().cloned().collect::<BTreeSet<_>>() {
            self.flush(&partition)?;
            self.close(&partition)?;
        }
        Ok(std::mem::take(&mut self.files))
    }

    /// Forgets every row since the last [`Writer::finish`].
    pub fn abandon(&mut self) {
        (self.partitions, self.memory_bytes, self.files) = Default::default();
    }

    /// Frees the largest buffers first. Only if that is not enough are files closed early, since that makes small ones.
    fn relieve(&mut self) -> Result<()> {
        let mut largest: Vec<_> =
            self.partitions.iter().map(|(partition, file)| (file.buffer_bytes, partition.clone())).collect();
        let encoded: usize = self.partitions.values().map(|file| file.encoded_bytes).sum();
        let closing = encoded > MEMORY_BYTES / 2;
        if closing {
            largest.iter_mut().for_each(|(bytes, partition)| *bytes += self.partitions[partition].encoded_bytes);
        }
        largest.sort_unstable();
        while let Some((_, partition)) = largest.pop().filter(|_| self.memory_bytes > MEMORY_BYTES * 3 / 4) {
            self.flush(&partition)?;
            if closing {
                self.close(&partition)?;
            }
        }
        self.spare.clear();
        Ok(())
    }

    /// Encodes the partition's buffered rows as a row group.
    fn flush(&mut self, partition: &Partition) -> Result<()> {
        let Some(file) = self.partitions.get_mut(partition).filter(|file| file.rows > 0) else { return Ok(()) };
        let is_reusable = file.buffer_bytes < ROW_GROUP_MEMORY_BYTES * 3 / 4;
        let mut group = RowGroup { rows: std::mem::take(&mut file.rows), chunks: Default::default() };
        self.memory_bytes -= std::mem::take(&mut file.buffer_bytes);
        self.flushes += 1;
        self.spare = std::mem::take(&mut file.buffers);
        for (id, buffer) in &mut self.spare {
            if buffer.len() > 0 {
                let chunk = self.encoder.encode(buffer, group.rows).internal()?;
                file.encoded_bytes += chunk.bytes.len() + CHUNK_OVERHEAD_BYTES;
                self.memory_bytes += chunk.bytes.len() + CHUNK_OVERHEAD_BYTES;
                group.chunks.insert(*id, chunk);
            }
            buffer.reset(self.flushes.is_multiple_of(DICTIONARY_RETRY_GROUPS));
        }
        // Large buffers would count against the next partition, and cut its row group short.
        if !is_reusable {
            self.spare.clear();
        }
        file.groups.push(group);
        if file.encoded_bytes >= FILE_BYTES { self.close(partition) } else { Ok(()) }
    }

    fn close(&mut self, partition: &Partition) -> Result<()> {
        let Some(file) = self.partitions.remove(partition) else { return Ok(()) };
        self.memory_bytes -= file.encoded_bytes;
        let encoded = Encoded {
            partition: partition.clone(),
            loads: file.loads.into_iter().collect(),
            groups: file.groups,
            encoder: &mut self.encoder,
        };
        self.files.extend(self.store.put(encoded)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests;

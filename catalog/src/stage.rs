//! The start of a write: its turn at the table, its row in `loads`, and the folder for its files.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use logmill_storage::Place;
use serde::{Deserialize, Serialize};

use crate::{Catalog, Context, Error, Faults, Hasher, Oid, Result, SourceId, TableId, TableName};
use crate::{hash_line, now_micros, warehouse};

const WRITE_BUFFER_BYTES: usize = 256 << 10;
const LOCK_POLL: Duration = Duration::from_millis(5);
/// Writers wait when this many files are not yet synced, which also caps the open descriptors.
const MAX_UNSYNCED_FILES: usize = 64;
const MAX_UPLOADING_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LoadId(pub i64);

/// Held while a transaction writes a table. It only saves work: [`Catalog::publish`] refuses a stale change anyway.
pub struct TableLock {
    _file: File,
}

/// Who makes a load.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub role: Oid,
    pub role_name: &'a str,
    /// A pipeline, and the start of its run.
    pub run: Option<(Oid, i64)>,
    /// It will not be published, and leaves no record.
    pub is_trial: bool,
}

/// A running load's folder. Its lease ends when it is dropped or its process dies.
pub struct Stage {
    load: LoadId,
    is_trial: bool,
    folder: PathBuf,
    next_file: AtomicU64,
    /// Files are synced behind the writers' backs, so that the disk works while they do.
    syncer: Mutex<Option<Syncer>>,
    /// A file that could not be made durable fails every later `sync`.
    failure: OnceLock<Error>,
    /// Where its files are sent, if the warehouse is in an object store.
    remote: Option<Place>,
    faults: Faults,
    _lease: File,
}

/// A data file that is being written.
pub struct StagedFile {
    file: BufWriter<File>,
    path: PathBuf,
    name: String,
    bytes: u64,
    hasher: Hasher,
}

impl StagedFile {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

struct Syncer {
    files: SyncSender<(File, PathBuf)>,
    thread: JoinHandle<Result<()>>,
}

impl Catalog {
    /// Waits for the table's other writers, for as long as `may_wait` succeeds.
    pub fn lock_table(&self, name: &TableName, may_wait: impl Fn() -> Result<()>) -> Result<TableLock> {
        let key = hash_line(format!("{}\0{}", name.schema, name.name).as_bytes());
        let path = self.warehouse.locks().join(format!("{key:016x}"));
        loop {
            if let Some(file) = try_lock(&path)? {
                return Ok(TableLock { _file: file });
            }
            may_wait()?;
            std::thread::sleep(LOCK_POLL);
        }
    }

    /// Records a running load. End it with [`Catalog::publish`] or [`Catalog::fail`].
    pub fn begin(&self, table: &TableName, statement: &str, author: Author) -> Result<Stage> {
        self.recover()?;
        self.db.write_lightly(|tx| {
            let load = LoadId(tx.advance("load", 1)?);
            let [shown, schema, name] =
                [&table.to_string(), &table.schema, &table.name].map(|text| text.as_str().into());
            let row = [
                load.0.into(),
                shown,
                statement.into(),
                author.role_name.into(),
                now_micros().into(),
                schema,
                name,
                author.role.into(),
                author.run.map(|(pipeline, _)| pipeline).into(),
                author.run.map(|(_, start)| start).into(),
            ];
            tx.execute("insert_load", &row)?;
            // The lease is taken before the row shows, so recovery never sees a live load without one.
            let folder = self.warehouse.staging().join(load.0.to_string());
            fs::create_dir_all(&folder).cannot("create", &folder)?;
            let lease = File::create(lease_path(&folder)).cannot("write in", &folder)?;
            lease.lock().cannot("lock", &folder)?;
            Ok(Stage {
                load,
                is_trial: author.is_trial,
                folder,
                next_file: AtomicU64::new(0),
                syncer: Mutex::default(),
                failure: OnceLock::new(),
                remote: self.warehouse.remote_stage(load.0)?,
                faults: self.faults.clone(),
                _lease: lease,
            })
        })
    }

    /// An id for a new role, schema, relation or location.
    pub fn reserve_oid(&self) -> Result<Oid> {
        self.db.write_lightly(|tx| tx.advance("table", 1)).map(|id| TableId(id).oid())
    }

    /// Returns the first of `count` new ids in a row.
    pub fn reserve_source_ids(&self, count: usize) -> Result<SourceId> {
        self.db.write_lightly(|tx| tx.advance("source", count as i64)).map(SourceId)
    }
}

impl Stage {
    pub fn load(&self) -> LoadId {
        self.load
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.is_trial
    }

    /// Also the place for the load's scratch files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts a data file.
    pub fn create(&self) -> Result<StagedFile> {
        self.faults.step()?;
        let number = self.next_file.fetch_add(1, Ordering::Relaxed);
        // The time keeps names apart even if a metastore is put back to an earlier state.
        let name = format!("{}-{number:05}-{:x}.parquet", self.load.0, now_micros());
        let path = self.folder.join(&name);
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, File::create(&path).cannot("create", &path)?);
        Ok(StagedFile { file, path, name, bytes: 0, hasher: Hasher::default() })
    }

    /// Returns the file's name, size and checksum. It is durable after [`Catalog::publish`].
    pub fn close(&self, StagedFile { file, path, name, bytes, hasher }: StagedFile) -> Result<(String, u64, String)> {
        self.faults.step()?;
        let file = file.into_inner().cannot("write", &path)?;
        let files =
            self.syncer.lock().internal()?.get_or_insert_with(|| Syncer::start(self.remote.clone())).files.clone();
        // A syncer that has stopped gives its reason when it is joined.
        if files.send((file, path)).is_err() {
            self.sync()?;
        }
        Ok((name, bytes, hasher.finish()))
    }

    /// Every file written so far is durable once this returns.
    pub fn sync(&self) -> Result<()> {
        let syncer = self.syncer.lock().internal()?.take();
        if let Some(Syncer { files, thread }) = syncer {
            drop(files);
            let synced = thread.join().map_err(|_| "syncing files panicked").internal().flatten();
            let synced = synced.and_then(|()| self.faults.step());
            let synced = synced.and_then(|()| self.folder.ancestors().take(2).try_for_each(warehouse::sync));
            synced.map_err(|error| self.failure.get_or_init(|| error).clone())?;
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// An upload that outlived the lease could land after the load's objects are cleared away.
impl Drop for Stage {
    fn drop(&mut self) {
        if self.remote.is_some() {
            _ = self.sync();
        }
    }
}

impl Syncer {
    fn start(remote: Option<Place>) -> Syncer {
        let (files, queue) = sync_channel::<(File, PathBuf)>(MAX_UNSYNCED_FILES);
        let thread = std::thread::spawn(move || match remote {
            None => queue.into_iter().try_for_each(|(file, path)| file.sync_all().cannot("sync", &path)),
            Some(stage) => upload(&stage, queue.into_iter().map(|(_, path)| path)),
        });
        Syncer { files, thread }
    }
}

fn upload(stage: &Place, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
    let (mut running, mut bytes) = (VecDeque::new(), 0);
    for path in paths {
        let file = File::open(&path).cannot("read", &path)?;
        let len = file.metadata().cannot("read", &path)?.len().max(MAX_UPLOADING_BYTES / MAX_UNSYNCED_FILES as u64);
        let place = stage.join(&path.file_name().unwrap_or_default().to_string_lossy()).internal()?;
        running.push_back((place.put_file(file), len));
        bytes += len;
        while let Some((upload, len)) = running.pop_front_if(|_| bytes > MAX_UPLOADING_BYTES) {
            upload.wait().cannot("write to", stage.url())?;
            bytes -= len;
        }
    }
    running.into_iter().try_for_each(|(upload, _)| upload.wait().cannot("write to", stage.url()))
}

pub(crate) fn lease_path(folder: &Path) -> PathBuf {
    folder.join("lease")
}

/// `None` if another holds the lock.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = File::create(path).cannot("create", path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => locked.map(|()| Some(file)).cannot("lock", path),
    }
}

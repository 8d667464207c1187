//! Where data files lie, and how they move: from staging to their table's folder, and from there to `_retired`.
//! A live file may have an index in `_indexes`.
//!
//! In an object store the data files have the same paths. Locks, leases and indexes then stay in the home.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use logmill_storage::{Blob, Pending, Place};

use crate::{Context, DataFile, Error, ErrorKind, Faults, Result, TableName, partition};

const STAGING: &str = "_staging";
const RETIRED: &str = "_retired";
const LOCKS: &str = "_locks";
/// Holds the id of the home whose warehouse it is.
const OWNER: &str = "_home";

/// Anyone may delete it at any time.
const INDEXES: &str = "_indexes";
const INDEX: &str = "index";
const UNFINISHED_INDEX: &str = "part";

#[derive(Debug, Clone)]
pub struct Warehouse {
    root: PathBuf,
    remote: Option<Place>,
}

/// A file that may not yet be where its state says.
pub(crate) struct Move {
    pub name: String,
    pub path: String,
    pub is_retired: bool,
}

impl Warehouse {
    pub(crate) fn open(root: &Path, remote: Option<Place>) -> Result<Warehouse> {
        let root = std::path::absolute(root).cannot("find", root)?;
        for folder in [STAGING, RETIRED, LOCKS, INDEXES] {
            create_folder(&root.join(folder))?;
        }
        Ok(Warehouse { root: root.canonicalize().cannot("find", &root)?, remote })
    }

    /// The path or URL that its tables lie under.
    pub fn location(&self) -> String {
        self.remote.as_ref().map_or_else(|| self.root.to_string_lossy().into_owned(), Place::url)
    }

    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// A table's folder, relative to the warehouse.
    pub fn folder(table: &TableName) -> String {
        // The warehouse's own folders start with an underscore.
        let schema =
            table.schema.strip_prefix('_').map_or_else(|| escape(&table.schema), |rest| format!("%5F{}", escape(rest)));
        format!("{schema}/{}", escape(&table.name))
    }

    /// Where a live file belongs, relative to the warehouse.
    pub fn path(table: &TableName, file: &DataFile) -> String {
        format!("{}/{}/{}", Self::folder(table), file.partition, file.name)
    }

    /// Opens a file wherever it lies just now.
    pub fn open_file(&self, table: &TableName, file: &DataFile) -> Result<Blob> {
        let (live, staged) = (Self::path(table, file), staged(&file.name));
        // Files only move forward, so after the first look, which is the usual hit, this order cannot miss one.
        let paths = [&live, &staged, &live, &retired(&file.name)];
        // A load reads its own files from the disk, as they may not be uploaded yet.
        for path in paths.iter().filter(|path| !self.is_remote() || ***path == staged).map(|path| self.root.join(path))
        {
            match File::open(&path) {
                Err(cause) if cause.kind() == NotFound => {}
                opened => return opened.and_then(|file| Blob::local(file.into())).cannot("open", &path),
            }
        }
        let missing = || Error::new(ErrorKind::Damaged, format!("data file {}/{live} is missing", self.location()));
        let remote = self.remote.as_ref().ok_or_else(missing)?;
        Ok(Blob::moving(paths.iter().map(|path| remote.join(path).internal()).collect::<Result<_>>()?, file.bytes))
    }

    pub(crate) fn staging(&self) -> PathBuf {
        self.root.join(STAGING)
    }

    pub(crate) fn locks(&self) -> PathBuf {
        self.root.join(LOCKS)
    }

    pub(crate) fn remote_stage(&self, load: i64) -> Result<Option<Place>> {
        self.remote.as_ref().map(|remote| remote.join(&format!("{STAGING}/{load}")).internal()).transpose()
    }

    fn staged(&self, name: &str) -> PathBuf {
        self.root.join(staged(name))
    }

    fn has(&self, path: &str) -> Result<bool> {
        let Some(remote) = &self.remote else { return Ok(self.root.join(path).exists()) };
        Ok(remote.join(path).and_then(|place| place.find()).cannot("read", remote.url())?.is_some())
    }

    pub(crate) fn first_missing<'a>(&self, paths: &'a [String]) -> Result<Option<&'a String>> {
        let Some(remote) = self.remote.as_ref().filter(|_| !paths.is_empty()) else {
            return Ok(paths.iter().find(|path| !self.root.join(path).exists()));
        };
        let objects = remote.list().wait().cannot("list", remote.url())?;
        let urls: HashSet<_> = objects.iter().map(|object| object.place.url()).collect();
        Ok(paths.iter().find(|path| !urls.contains(&format!("{}/{path}", remote.url()))))
    }

    /// Marks it as one home's. False if it is another's.
    pub(crate) fn claim(&self, home: &str) -> Result<bool> {
        let claim = || match &self.remote {
            None if self.root.join(OWNER).exists() => Ok(fs::read(self.root.join(OWNER))? == home.as_bytes()),
            None => fs::write(self.root.join(OWNER), home).map(|()| true),
            Some(remote) => match remote.join(OWNER)?.find()? {
                Some(mark) => Ok(Blob::from(&mark).read(0..mark.len)? == home),
                None => remote.join(OWNER)?.put(bytes::Bytes::from(home.to_owned()).into()).wait().map(|()| true),
            },
        };
        claim().cannot("write to", self.location())
    }

    /// Deletes what a load has staged. Its folder goes last, since that is how a load is known to need this.
    pub(crate) fn discard(&self, load: i64) -> Result<()> {
        let folder = self.staging().join(load.to_string());
        let has_files = fs::read_dir(&folder).is_ok_and(|entries| entries.count() > 1);
        if let Some(stage) = self.remote_stage(load)?.filter(|_| has_files) {
            stage.clear().wait().cannot("delete", stage.url())?;
        }
        unless_missing(fs::remove_dir_all(&folder)).cannot("delete", &folder)
    }

    pub(crate) fn delete_retired(&self, names: &[String]) -> Result<()> {
        let mut paths = names.iter().map(|name| retired(name));
        let Some(remote) = &self.remote else {
            return paths
                .try_for_each(|path| unless_missing(fs::remove_file(self.root.join(&path))).cannot("delete", path));
        };
        let places = paths.map(|path| remote.join(&path).internal()).collect::<Result<Vec<_>>>()?;
        Pending::all(places.iter().map(Place::delete)).map(drop).cannot("delete from", remote.url())
    }

    /// Where the index of a data file lies, if it has one.
    pub fn index(&self, name: &str) -> PathBuf {
        self.root.join(INDEXES).join(name).with_extension(INDEX)
    }

    /// Tells whether a data file had an index when this was called.
    pub fn indexed(&self) -> Result<impl Fn(&DataFile) -> bool> {
        let folder = self.root.join(INDEXES);
        create_folder(&folder)?;
        let paths = fs::read_dir(&folder).cannot("list", &folder)?.map(|entry| Ok(entry?.path()));
        let paths: HashSet<_> = paths.collect::<std::io::Result<_>>().cannot("list", &folder)?;
        Ok(move |file: &DataFile| paths.contains(&self.index(&file.name)))
    }

    /// Stores the index of the data file that belongs at `path`. It is not synced, since its readers check it.
    pub fn put_index(&self, path: &str, content: &[u8]) -> Result<()> {
        let name = path.rsplit('/').next().unwrap_or(path);
        create_folder(&self.root.join(INDEXES))?;
        // That of a staged file is published or discarded with it.
        if self.staged(name).exists() {
            let index = self.staged(name).with_extension(INDEX);
            return unless_missing(fs::write(&index, content)).cannot("write", &index);
        }
        let (index, unfinished) = (self.index(name), self.index(name).with_extension(UNFINISHED_INDEX));
        let mut file = File::options().create(true).append(true).open(&unfinished).cannot("create", &unfinished)?;
        // Whoever holds the lock is writing the same index, or has just finished it.
        if file.try_lock().is_err() || !unfinished.exists() {
            return Ok(());
        }
        let written = file.set_len(0).and_then(|()| std::io::Write::write_all(&mut file, content));
        let written = written.and_then(|()| fs::rename(&unfinished, &index));
        // An index holds values, so it must not outlast a file that was retired meanwhile.
        let is_live = self.has(path).unwrap_or(false);
        if written.is_err() || !is_live {
            self.delete_index(name)?;
        }
        if is_live { written.cannot("write", &index) } else { Ok(()) }
    }

    fn delete_index(&self, name: &str) -> Result<()> {
        [UNFINISHED_INDEX, INDEX]
            .map(|end| self.index(name).with_extension(end))
            .iter()
            .try_for_each(|path| unless_missing(fs::remove_file(path)).cannot("delete", path))
    }

    /// Moves files to where they belong, unless they are there already. Durable once this returns.
    pub(crate) fn settle(&self, moves: &[Move], faults: &Faults) -> Result<()> {
        let (mut folders, mut requests) = (BTreeSet::new(), Vec::new());
        for Move { name, path, is_retired } in moves {
            faults.step()?;
            let target = if *is_retired { retired(name) } else { path.clone() };
            let sources = [staged(name), path.clone()].into_iter().filter(|source| *source != target);
            match &self.remote {
                Some(remote) => {
                    let sources = sources.map(|source| remote.join(&source).internal()).collect::<Result<_>>()?;
                    requests.push(remote.join(&target).internal()?.take(sources));
                }
                None => folders.extend(self.move_locally(sources, &target, path)?),
            }
        }
        Pending::all(requests).cannot("move files in", self.location())?;
        for Move { name, is_retired, .. } in moves {
            let index = self.staged(name).with_extension(INDEX);
            match is_retired {
                true => self.delete_index(name)?,
                false => unless_missing(fs::rename(&index, self.index(name))).cannot("move", &index)?,
            }
        }
        folders.iter().filter(|folder| folder.exists()).try_for_each(|folder| sync(folder))
    }

    /// Returns the folders to sync.
    fn move_locally(&self, sources: impl Iterator<Item = String>, target: &str, live: &str) -> Result<Vec<PathBuf>> {
        let (target, depth, live) = (self.root.join(target), live.matches('/').count(), self.root.join(live));
        create_folder(target.parent().unwrap_or(&self.root))?;
        for source in sources.map(|source| self.root.join(source)) {
            unless_missing(fs::rename(&source, &target)).cannot("move", &source)?;
        }
        // Only empty folders can be removed: the partition's, then the table's.
        live.ancestors().take(depth).skip(1).filter(|_| target != live).for_each(|folder| drop(fs::remove_dir(folder)));
        let folder = |file: &PathBuf| file.ancestors().skip(1).find(|folder| folder.is_dir()).map(Path::to_owned);
        Ok([target, live].iter().filter_map(folder).collect())
    }
}

fn staged(name: &str) -> String {
    format!("{STAGING}/{}/{name}", name.split('-').next().unwrap_or(name))
}

fn retired(name: &str) -> String {
    format!("{RETIRED}/{name}")
}

fn unless_missing(done: std::io::Result<()>) -> std::io::Result<()> {
    done.or_else(|cause| if cause.kind() == NotFound { Ok(()) } else { Err(cause) })
}

/// Makes a file's content, or a folder's entries, durable.
pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).cannot("sync", path)
}

/// Logs are often not for every user of a machine to read, so a new home is its owner's alone.
pub(crate) fn create_home(home: &Path) -> Result<()> {
    let home = std::path::absolute(home).cannot("find", home)?;
    if !home.exists() {
        create_folder(&home)?;
        fs::set_permissions(&home, fs::Permissions::from_mode(0o700)).cannot("protect", &home)?;
    }
    Ok(())
}

/// Durable once this returns.
fn create_folder(folder: &Path) -> Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    fs::create_dir_all(folder).cannot("create", folder)?;
    sync(parent)
}

/// Escapes a name as Hive does, and a leading dot too, so that no name can leave its folder.
fn escape(name: &str) -> String {
    name.strip_prefix('.').map_or_else(|| partition::escape(name), |rest| format!("%2E{}", partition::escape(rest)))
}

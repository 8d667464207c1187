//! Where data files lie, and how they move: from staging to their table's folder, and from there to `_retired`.
//! A live file may have an index in `_indexes`.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Context, DataFile, Error, ErrorKind, Result, TableName};

/// Anyone may delete it at any time.
const INDEXES: &str = "_indexes";
const INDEX: &str = "index";
const UNFINISHED_INDEX: &str = "part";

#[derive(Debug, Clone)]
pub struct Warehouse {
    root: PathBuf,
}

impl Warehouse {
    pub(crate) fn open(root: &Path) -> Result<Warehouse> {
        let root = std::path::absolute(root).cannot("find", root)?;
        for folder in ["_staging", "_retired", "_locks", INDEXES] {
            create_folder(&root.join(folder))?;
        }
        Ok(Warehouse { root: root.canonicalize().cannot("find", &root)? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where a live file belongs, relative to the warehouse.
    pub fn path(table: &TableName, file: &DataFile) -> String {
        // The warehouse's own folders start with an underscore.
        let schema =
            table.schema.strip_prefix('_').map_or_else(|| escape(&table.schema), |rest| format!("%5F{}", escape(rest)));
        format!("{schema}/{}/{}/{}", escape(&table.name), file.partition, file.name)
    }

    /// Opens the file that belongs at `path`, wherever it lies just now.
    pub fn open_file(&self, path: &str) -> Result<File> {
        let (live, name) = (self.root.join(path), path.rsplit('/').next().unwrap_or(path));
        // Files only move forward, so after the first look, which is the usual hit, this order cannot miss one.
        for place in [&live, &self.staged(name), &live, &self.retired(name)] {
            match File::open(place) {
                Err(cause) if cause.kind() == NotFound => {}
                opened => return opened.cannot("open", place),
            }
        }
        Err(Error::new(ErrorKind::Damaged, format!("data file {} is missing", live.display())))
    }

    pub(crate) fn staging(&self) -> PathBuf {
        self.root.join("_staging")
    }

    pub(crate) fn staged(&self, name: &str) -> PathBuf {
        self.staging().join(name.split('-').next().unwrap_or(name)).join(name)
    }

    pub(crate) fn retired(&self, name: &str) -> PathBuf {
        self.root.join("_retired").join(name)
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
        let is_live = self.root.join(path).exists();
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

    /// Moves a file to where it belongs, unless it is there already. Returns the folders to sync.
    pub(crate) fn settle(&self, name: &str, path: &str, retired: bool) -> Result<Vec<PathBuf>> {
        let (staged, live) = (self.staged(name), self.root.join(path));
        let target = if retired { self.retired(name) } else { live.clone() };
        let folder = |file: &Path| file.parent().unwrap_or(&self.root).to_owned();
        create_folder(&folder(&target))?;
        for place in [&staged, &live].into_iter().filter(|place| **place != target) {
            unless_missing(fs::rename(place, &target)).cannot("move", place)?;
        }
        if !retired {
            let index = staged.with_extension(INDEX);
            unless_missing(fs::rename(&index, self.index(name))).cannot("move", &index)?;
        } else {
            self.delete_index(name)?;
            // Only empty folders can be removed: the partition's, then the table's.
            live.ancestors().skip(1).take(2).for_each(|folder| drop(fs::remove_dir(folder)));
        }
        Ok([&target, &live]
            .into_iter()
            .filter_map(|f| f.ancestors().skip(1).find(|a| a.is_dir()))
            .map(Path::to_owned)
            .collect())
    }
}

pub(crate) fn unless_missing(done: std::io::Result<()>) -> std::io::Result<()> {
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
    let mut escaped = String::new();
    for c in name.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) || (c == '.' && escaped.is_empty()) {
            let _ = write!(escaped, "%{:02X}", c as u32);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

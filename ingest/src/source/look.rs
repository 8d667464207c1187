//! Looks at folders that are being waited for, and notes what would show that they have changed.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use logmill_catalog::{Context, Result};
use logmill_storage::is_url;

use super::{Input, Listing, Reach, Rule};

/// Of the files in a folder, so many of the newest are watched for growth.
const WATCHED_FILES: usize = 4;

/// A file or folder on disk, and when it had last changed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    path: PathBuf,
    /// `None` if that was too recent to tell a later change from it.
    changed: Option<SystemTime>,
}

impl Watch {
    /// Of the path, or else of the nearest folder above it that exists.
    fn of(path: &Path) -> Option<Watch> {
        let (path, metadata) = path.ancestors().find_map(|part| Some((part, fs::metadata(part).ok()?)))?;
        let grain = Duration::from_millis(if metadata.ctime_nsec() == 0 { 2000 } else { 20 });
        let changed = changed(&metadata);
        Some(Watch {
            path: path.to_owned(),
            changed: changed.elapsed().is_ok_and(|age| age > grain).then_some(changed),
        })
    }

    pub fn has_changed(&self) -> bool {
        self.changed.is_none_or(|known| fs::metadata(&self.path).map(|now| changed(&now)).ok() != Some(known))
    }
}

fn changed(metadata: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

pub struct Lookout {
    reach: Reach,
    /// What it has seen on disk stays true until one of these changes, or a file that is not among the newest does.
    pub watches: BTreeSet<Watch>,
}

impl Lookout {
    pub fn new(reach: Reach) -> Lookout {
        Lookout { reach, watches: BTreeSet::new() }
    }

    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    /// Whether there is something at a path on disk.
    fn watch(&mut self, path: &str) -> Result<bool> {
        self.reach.check_named(path)?;
        // The folder is watched before the path is looked at, so that nothing can come unseen in between.
        let nearest = Watch::of(Path::new(path));
        let is_there = match fs::metadata(path) {
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => false,
            found => found.cannot("read", path).map(|_| true)?,
        };
        self.watches.extend(nearest);
        Ok(is_there)
    }

    pub fn exists(&mut self, path: &str) -> Result<bool> {
        if is_url(path) { Ok(self.reach.place(path)?.find().cannot("read", path)?.is_some()) } else { self.watch(path) }
    }

    pub fn children(&mut self, folder: &str) -> Result<Vec<String>> {
        if is_url(folder) {
            let (mut names, objects) = self.reach.place(folder)?.children().wait().cannot("list", folder)?;
            names.extend(objects.iter().filter_map(|object| Some(object.place.url().rsplit_once('/')?.1.to_owned())));
            return Ok(names);
        }
        let folder = &format!("{folder}/");
        if !self.watch(folder)? {
            return Ok(Vec::new());
        }
        let names = fs::read_dir(folder)
            .cannot("list", folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.collect::<std::io::Result<_>>().cannot("list", folder)
    }

    /// The files at or under a path, each with the name by which that path leads to it. `None` if nothing is there.
    pub fn files(&mut self, path: &str) -> Result<Option<Vec<(String, Input)>>> {
        if is_url(path) {
            let Listing { inputs, hidden, .. } = Listing::under(path, &self.reach, Rule::Hive)?;
            return Ok(
                (inputs.len() + hidden > 0).then(|| inputs.into_iter().map(|each| (each.name.clone(), each)).collect())
            );
        }
        if !self.watch(path)? {
            return Ok(None);
        }
        let (root, mut listing) =
            (self.reach.resolve(Path::new(path))?, Listing::under(path, &self.reach, Rule::Hive)?);
        listing.inputs.sort_by_key(|input| std::cmp::Reverse(input.modified_micros));
        let newest = listing.inputs.iter().take(WATCHED_FILES).map(|input| Path::new(&input.name));
        let seen = listing.folders.iter().map(PathBuf::as_path).chain(newest);
        self.watches.extend(seen.filter_map(Watch::of));
        let named = |input: Input| {
            let below = input.link.as_ref().unwrap_or(&input.name).strip_prefix(&*root.to_string_lossy());
            (below.map_or(input.name.clone(), |below| format!("{path}{below}")), input)
        };
        Ok(Some(listing.inputs.into_iter().map(named).collect()))
    }
}

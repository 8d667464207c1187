//! A home's part of the S3 bucket that `TEST_S3_URL` names. `tests/s3/run` sets that, with an endpoint and keys.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use logmill_storage::{Place, Stores};

pub struct Bucket {
    root: Place,
    /// The length and time that each log file had when it was sent.
    sent: Mutex<HashMap<PathBuf, (u64, SystemTime)>>,
}

impl Bucket {
    pub fn for_folder(scratch: &Path) -> Option<Bucket> {
        let url = format!("{}{}", std::env::var("TEST_S3_URL").ok()?, scratch.display());
        Some(Bucket { root: Stores::default().place(&url).unwrap(), sent: Mutex::default() })
    }

    pub fn warehouse(&self) -> Place {
        self.root.join("warehouse").unwrap()
    }

    pub fn count(&self, folder: &str) -> usize {
        self.warehouse().join(folder).unwrap().list().wait().unwrap().len()
    }

    /// Brings its copy of the `logs` up to date, and returns the URL of one of them.
    pub fn mirror(&self, logs: &Path, name: &str) -> String {
        let place =
            |path: &Path| self.root.join(&format!("logs/{}", path.strip_prefix(logs).unwrap().display())).unwrap();
        let stamp = |path: &PathBuf| path.metadata().map(|own| (own.len(), own.modified().unwrap())).unwrap();
        let now: HashMap<_, _> = files_under(logs).into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        let mut sent = self.sent.lock().unwrap();
        // As in a rotation, new names appear before old ones get other content.
        let mut changed: Vec<_> = now.keys().filter(|path| sent.get(*path) != now.get(*path)).collect();
        changed.sort_by_key(|path| sent.contains_key(*path));
        changed.into_iter().for_each(|path| place(path).put_file(fs::File::open(path).unwrap()).wait().unwrap());
        sent.keys().filter(|path| !now.contains_key(*path)).for_each(|path| place(path).delete().wait().unwrap());
        *sent = now;
        place(&logs.join(name)).url()
    }
}

/// Without links.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries
        .filter(|path| !path.is_symlink())
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}

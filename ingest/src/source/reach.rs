//! The part of the file system that a role's grants open to it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use logmill_catalog::{Context, Error, ErrorKind, Result};

/// By default, everything.
#[derive(Debug, Clone, Default)]
pub struct Reach(Option<Arc<(Vec<PathBuf>, PathBuf)>>);

impl Reach {
    /// All that lies at or under one of `roots`, except what is in the home. None of the paths has a link in it.
    pub fn within(roots: Vec<PathBuf>, home: &Path) -> Reach {
        Reach(Some(Arc::new((roots, home.to_owned()))))
    }

    /// For a path or glob that need not exist. It is judged by the nearest part of it that does.
    pub fn check_named(&self, named: &str) -> Result<()> {
        if self.0.is_none() {
            return Ok(());
        }
        let path = Path::new(named);
        let nearest = path.ancestors().find_map(|part| Some((part, part.canonicalize().ok()?)));
        let goes_up =
            |part| path.strip_prefix(part).is_ok_and(|rest| rest.components().any(|c| c == Component::ParentDir));
        match nearest {
            Some((part, resolved)) if self.holds(&resolved) && !goes_up(part) => Ok(()),
            _ => Err(denied(path)),
        }
    }

    /// The path with its links resolved.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let resolved = path.canonicalize().cannot("read", path)?;
        if self.holds(&resolved) { Ok(resolved) } else { Err(denied(path)) }
    }

    /// Whether the path, or the folder that has its name, is in reach.
    pub(crate) fn lists(&self, path: &Path) -> bool {
        self.0.is_none() || path.ancestors().take(2).any(|part| self.resolve(part).is_ok())
    }

    pub(crate) fn resolve_if_limited(&self, path: &Path) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |_| self.resolve(path).map(drop))
    }

    /// A link can be put in a path between its check and its opening, so the open file is checked too.
    pub fn check_open(&self, file: &File, path: &Path) -> Result<()> {
        if self.0.is_none() {
            return Ok(());
        }
        // Only Linux tells where a descriptor leads. Elsewhere the path must still lead to the same file.
        let own = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let resolved = self.resolve(if cfg!(target_os = "linux") { &own } else { path }).map_err(|_| denied(path))?;
        let [found, open] = [resolved.metadata(), file.metadata()].map(|each| each.ok().map(|m| (m.dev(), m.ino())));
        if found.is_some() && found == open { Ok(()) } else { Err(denied(path)) }
    }

    fn holds(&self, resolved: &Path) -> bool {
        self.0.as_deref().is_none_or(|(roots, home)| {
            !resolved.starts_with(home) && roots.iter().any(|root| resolved.starts_with(root))
        })
    }
}

fn denied(path: &Path) -> Error {
    let message = format!(
        "permission denied for location {}: it lies outside the role's grants, or in logmill's home",
        path.display()
    );
    Error::new(ErrorKind::Denied, message)
}

//! The files and objects that a role's grants open to it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use logmill_catalog::{Context, Error, ErrorKind, Result};
use logmill_storage::{Place, Stores, common_form, is_url, normal_url};

#[derive(Debug, Clone)]
pub struct Reach {
    /// `None` for everything.
    roots: Option<Arc<[PathBuf]>>,
    /// The home and the warehouse, which no grant opens.
    closed: Arc<[PathBuf]>,
    stores: Stores,
}

impl Reach {
    /// All that lies at or under one of `roots`, which are URLs, or paths with no link in them.
    pub fn new(roots: Option<Vec<PathBuf>>, closed: [PathBuf; 2], stores: Stores) -> Reach {
        Reach {
            roots: roots.map(Arc::from),
            closed: closed.map(|own| own.to_str().map_or_else(|| own.clone(), |own| common_form(own).into())).into(),
            stores,
        }
    }

    pub fn unlimited(&self) -> Reach {
        Reach { roots: None, ..self.clone() }
    }

    pub(crate) fn is_closed(&self, resolved: impl AsRef<Path>) -> bool {
        let url = resolved.as_ref().to_str().filter(|location| is_url(location)).map(common_form);
        self.closed.iter().any(|closed| url.as_ref().map_or(resolved.as_ref(), Path::new).starts_with(closed))
    }

    pub(crate) fn place(&self, url: &str) -> Result<Place> {
        self.check_named(url).and_then(|()| self.any_place(url))
    }

    pub(crate) fn any_place(&self, url: &str) -> Result<Place> {
        self.stores.place(&normal(url)?).cannot("reach", url)
    }

    /// For a path or glob that need not exist. It is judged by the nearest part of it that does.
    pub fn check_named(&self, named: &str) -> Result<()> {
        if is_url(named) {
            return if self.holds(normal(named)?.as_ref()) { Ok(()) } else { Err(denied(named.as_ref())) };
        }
        if self.roots.is_none() {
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
        self.roots.is_none() || path.ancestors().take(2).any(|part| self.resolve(part).is_ok())
    }

    pub(crate) fn resolve_if_limited(&self, path: &Path) -> Result<()> {
        self.roots.as_ref().map_or(Ok(()), |_| self.resolve(path).map(drop))
    }

    /// A link can be put in a path between its check and its opening, so the open file is checked too.
    pub fn check_open(&self, file: &File, path: &Path) -> Result<()> {
        if self.roots.is_none() {
            return Ok(());
        }
        // Only Linux tells where a descriptor leads. Elsewhere the path must still lead to the same file.
        let own = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let resolved = self.resolve(if cfg!(target_os = "linux") { &own } else { path }).map_err(|_| denied(path))?;
        let [found, open] = [resolved.metadata(), file.metadata()].map(|each| each.ok().map(|m| (m.dev(), m.ino())));
        if found.is_some() && found == open { Ok(()) } else { Err(denied(path)) }
    }

    fn holds(&self, resolved: &Path) -> bool {
        self.roots
            .as_deref()
            .is_none_or(|roots| !self.is_closed(resolved) && roots.iter().any(|root| resolved.starts_with(root)))
    }
}

fn normal(url: &str) -> Result<String> {
    normal_url(url).map_err(|cause| Error::new(ErrorKind::InvalidOption, cause.to_string()))
}

fn denied(path: &Path) -> Error {
    let message = format!(
        "permission denied for location {}: it lies outside the role's grants, or in logmill's home",
        path.display()
    );
    Error::new(ErrorKind::Denied, message)
}

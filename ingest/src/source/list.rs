//! Finds the files that paths, folders and globs name.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use logmill_catalog::{Context, Error, ErrorKind, Ledger, Result};

use super::{Finder, Head, Input, Reach};

/// The path, and the source's name, of a load from standard input.
pub const STANDARD_INPUT: &str = "-";
/// Well under the usual limit of 1,024 descriptors.
const MAX_HELD_FILES: usize = 256;
const GLOB: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// The paths that a statement names.
pub struct Paths {
    paths: Vec<String>,
    /// Standard input and pipes are copied to files, since a load may read its input twice.
    spooled: Vec<PathBuf>,
    /// Nothing under it is listed unless it is named.
    home: PathBuf,
    reach: Reach,
}

impl Paths {
    /// Reads any streams to their end.
    pub fn new(named: &[String], home: &Path, scratch: &Path, streams_allowed: bool, reach: Reach) -> Result<Paths> {
        let mut paths = Paths { paths: Vec::new(), spooled: Vec::new(), home: home.to_owned(), reach };
        for path in named {
            // Before anything is looked up, so that no error tells what lies elsewhere.
            paths.reach.check_named(path)?;
            let mut stream: Box<dyn Read> = match fs::metadata(path) {
                found
                    if !streams_allowed
                        && (path == STANDARD_INPUT
                            || path == "/dev/stdin"
                            || found.as_ref().is_ok_and(|found| found.file_type().is_fifo())) =>
                {
                    let message = "standard input and pipes are not available here: use `logmill ingest TABLE -`";
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
                _ if path == STANDARD_INPUT => Box::new(io::stdin().lock()),
                Ok(metadata) if metadata.file_type().is_fifo() => {
                    Box::new(File::open(path).cannot("read", Path::new(path))?)
                }
                _ => {
                    paths.paths.push(path.clone());
                    continue;
                }
            };
            let copy = scratch.join(format!("stream-{}", paths.spooled.len()));
            File::create(&copy)
                .and_then(|mut file| io::copy(&mut stream, &mut file))
                .cannot("copy the input to", &copy)?;
            paths.spooled.push(copy);
        }
        Ok(paths)
    }
}

#[derive(Default)]
pub struct Listing {
    pub inputs: Vec<Input>,
    /// The paths named, with their links resolved, as globs. A source that lies at or under one is "at the paths named".
    named: Vec<glob::Pattern>,
    identities: HashSet<String>,
    /// Files and folders inside a folder that were passed over because their names start with a dot.
    pub hidden: usize,
    reach: Reach,
}

impl Listing {
    /// The table must be locked: a listing older than the ledger would make grown files look truncated.
    pub fn new(Paths { paths, spooled, home, reach }: &Paths) -> Result<Listing> {
        let mut listing = Listing { reach: reach.clone(), ..Listing::default() };
        for copy in spooled {
            listing.add(Input::new(STANDARD_INPUT.to_owned(), copy.clone(), &fs::metadata(copy).cannot("read", copy)?));
            listing.name(STANDARD_INPUT)?;
        }
        for path in paths {
            let missing = |what| Error::new(ErrorKind::Io, format!("{path}: {what}"));
            match fs::metadata(path) {
                Ok(metadata) if metadata.is_file() || metadata.is_dir() => {
                    let resolved = listing.walk(Path::new(path), home)?;
                    listing.name(&glob::Pattern::escape(&resolved.to_string_lossy()))?;
                }
                Ok(_) => return Err(missing("not a file, a folder or a pipe")),
                Err(_) if path.contains("://") => {
                    return Err(Error::new(ErrorKind::Unsupported, format!("{path}: only local files can be loaded")));
                }
                Err(_) if path.contains(['*', '?', '[']) => {
                    let found = glob::glob_with(path, GLOB).map_err(|cause| missing(cause.msg))?;
                    // A pattern can lead through `..` or a link, and must not tell what lies there.
                    let is_known = |each: &Result<PathBuf, glob::GlobError>| {
                        reach.lists(each.as_ref().map_or_else(glob::GlobError::path, PathBuf::as_path))
                    };
                    let found =
                        found.filter(is_known).collect::<Result<Vec<_>, _>>().cannot("list", Path::new(path))?;
                    if found.is_empty() {
                        return Err(missing("no file matches"));
                    }
                    for each in
                        found.iter().filter(|each| each.canonicalize().is_ok_and(|each| !each.starts_with(home)))
                    {
                        listing.walk(each, home)?;
                    }
                    listing.name(&resolve_glob(path)?)?;
                }
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(missing("no such file or folder")),
                Err(cause) => return Err(cause).cannot("read", Path::new(path)),
            }
        }
        let mut newest: Vec<_> = listing.inputs.iter_mut().collect();
        newest.sort_by_key(|input| std::cmp::Reverse(input.modified_micros));
        newest.into_iter().take(MAX_HELD_FILES).try_for_each(Input::hold)?;
        Ok(listing)
    }

    /// Adds what a named file was before it was rotated, so that its last lines are not missed.
    pub fn add_rotated(&mut self, ledger: &Ledger, wide: Option<&'static encoding_rs::Encoding>) -> Result<()> {
        let (finder, mut found) = (Finder::default(), Vec::new());
        for input in self.inputs.iter().filter(|input| !input.in_folder) {
            let seen = ledger.sightings.get(&input.name).filter(|seen| seen.stamp.as_ref() != Some(&input.stamp));
            let Some((seen, source)) = seen.and_then(|seen| Some((seen, ledger.sources.get(&seen.source)?))) else {
                continue;
            };
            let has_grown = seen.identity == input.identity && Head::read(input)?.0.lines.starts_with(&source.head);
            if source.path == input.name && !has_grown {
                found.extend(finder.find(source, wide)?);
            }
        }
        for (mut input, _) in found {
            if input.confine(&self.reach).is_ok() {
                self.add(input);
            }
        }
        Ok(())
    }

    pub fn names(&self, source: &str) -> bool {
        Path::new(source).ancestors().any(|path| self.named.iter().any(|named| named.matches_path_with(path, GLOB)))
    }

    fn name(&mut self, pattern: &str) -> Result<()> {
        self.named.push(glob::Pattern::new(pattern).internal()?);
        Ok(())
    }

    fn walk(&mut self, root: &Path, home: &Path) -> Result<PathBuf> {
        let root = self.reach.resolve(root)?;
        // The folders being walked whose own path has a link in it.
        let mut linked_depth = usize::MAX;
        let mut entries = walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Err(cause) if cause.loop_ancestor().is_some() || cause.io_error().is_some_and(is_missing) => continue,
                entry => entry.cannot("list", &root)?,
            };
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if entry.depth() > 0 && (hidden || entry.path() == home) {
                self.hidden += usize::from(hidden);
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                continue;
            }
            if entry.path_is_symlink() {
                self.reach.resolve(entry.path())?;
            }
            if entry.depth() <= linked_depth {
                linked_depth = if entry.path_is_symlink() { entry.depth() } else { usize::MAX };
            }
            if entry.file_type().is_file() {
                let path =
                    if linked_depth == usize::MAX { Ok(entry.path().to_owned()) } else { entry.path().canonicalize() };
                match path.and_then(|path| Ok((fs::metadata(&path)?, path))) {
                    Ok((metadata, path)) => {
                        let mut input = Input::new(path.to_string_lossy().into_owned(), path, &metadata);
                        input.link = (linked_depth != usize::MAX).then(|| entry.path().to_string_lossy().into_owned());
                        input.in_folder = entry.depth() > 0;
                        input.confine(&self.reach)?;
                        self.add(input);
                    }
                    Err(cause) if is_missing(&cause) => {}
                    Err(cause) => return Err(cause).cannot("read", entry.path()),
                }
            }
        }
        Ok(root)
    }

    /// A file counts once, however many names lead to it.
    fn add(&mut self, input: Input) {
        if self.identities.insert(input.identity.clone()) {
            self.inputs.push(input);
        }
    }
}

/// A dangling link, or a file deleted since its folder was listed.
fn is_missing(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::NotFound
}

/// Resolves the folders before the first wildcard, as the names of sources are resolved.
fn resolve_glob(pattern: &str) -> Result<String> {
    let wildcard = pattern.find(['*', '?', '[']).unwrap_or(0);
    let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let folder = Path::new(".").join(folder).canonicalize().cannot("read", Path::new(folder))?;
    Ok(format!(
        "{}/{}",
        glob::Pattern::escape(folder.to_string_lossy().trim_end_matches('/')),
        rest.trim_end_matches('/')
    ))
}

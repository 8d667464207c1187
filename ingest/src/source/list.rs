//! Finds the files that paths, folders and globs name.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use logmill_catalog::{Context, Error, ErrorKind, Ledger, Result};
use logmill_storage::{is_url, normal_url};

use super::{Finder, Head, Input, Reach};
use crate::parallel;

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
    /// Files that a [`Lookout`](super::Lookout) has found.
    found: Vec<String>,
    reach: Reach,
}

impl Paths {
    /// Reads any streams to their end.
    pub fn new(named: &[String], scratch: &Path, streams_allowed: bool, reach: Reach) -> Result<Paths> {
        let mut paths = Paths { paths: Vec::new(), spooled: Vec::new(), found: Vec::new(), reach };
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

    /// They count as found in a folder, and no name is a pattern.
    pub fn with_files(self, found: &[String]) -> Paths {
        Paths { found: found.to_vec(), ..self }
    }
}

/// Which of a folder's files count.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// Names that start with a dot are hidden, and a file counts once, however many names lead to it.
    Logs,
    /// So are those that start with an underscore, and the marks that Hadoop leaves for folders.
    Hive,
}

impl Rule {
    fn hides(self, name: &str) -> bool {
        name.starts_with('.')
            || (self == Rule::Hive && ((name.starts_with('_') && !name.contains('=')) || name.ends_with("_$folder$")))
    }
}

/// Nothing in the home or the warehouse is listed unless it is named.
pub struct Listing {
    rule: Rule,
    pub inputs: Vec<Input>,
    /// The paths named, with their links resolved, as globs. A source that lies at or under one is "at the paths named".
    named: Vec<glob::Pattern>,
    identities: HashSet<String>,
    /// Files and folders inside a folder that were passed over because their names start with a dot.
    pub hidden: usize,
    /// Those that were walked.
    pub(super) folders: Vec<PathBuf>,
    reach: Reach,
}

impl Listing {
    /// The table must be locked: a listing older than the ledger would make grown files look truncated.
    pub fn new(paths: &Paths) -> Result<Listing> {
        Listing::by(Rule::Logs, paths)
    }

    fn empty(rule: Rule, reach: &Reach) -> Listing {
        Listing {
            rule,
            inputs: Vec::new(),
            named: Vec::new(),
            identities: HashSet::new(),
            hidden: 0,
            folders: Vec::new(),
            reach: reach.clone(),
        }
    }

    /// For a folder that need not exist, and whose name is no pattern.
    pub fn under(location: &str, reach: &Reach, rule: Rule) -> Result<Listing> {
        let mut listing = Listing::empty(rule, reach);
        reach.check_named(location)?;
        if is_url(location) {
            listing.add_objects(location, None)?;
        } else if Path::new(location).try_exists().cannot("read", location)? {
            listing.walk(Path::new(location))?;
        }
        Ok(listing)
    }

    pub fn by(rule: Rule, Paths { paths, spooled, found, reach }: &Paths) -> Result<Listing> {
        let mut listing = Listing::empty(rule, reach);
        let look = |path: &String| {
            reach.check_named(path)?;
            let name =
                if is_url(path) { path.clone() } else { reach.resolve(path.as_ref())?.to_string_lossy().into_owned() };
            let mut input =
                Input::at(&name, reach)?.ok_or_else(|| Error::new(ErrorKind::Io, format!("{path}: no such file")))?;
            (input.in_folder, input.found_as) = (true, Some(path.clone()));
            input.confine(reach).map(|()| input)
        };
        for input in parallel::map_waiting(found, found.iter().any(|path| is_url(path)), look)? {
            listing.name(&glob::Pattern::escape(&input.name))?;
            listing.add(input);
        }
        for copy in spooled {
            listing.add(Input::new(
                STANDARD_INPUT.to_owned(),
                copy.clone(),
                &fs::metadata(copy).cannot("read", copy)?,
                reach,
            ));
            listing.name(STANDARD_INPUT)?;
        }
        for path in paths {
            let missing = |what| Error::new(ErrorKind::Io, format!("{path}: {what}"));
            match fs::metadata(path) {
                _ if is_url(path) => {
                    listing.add_url(&normal_url(path).internal()?)?.then_some(()).ok_or_else(|| {
                        missing(if path.contains(['*', '?', '[']) {
                            "no file matches"
                        } else {
                            "no such file or folder"
                        })
                    })?
                }
                Ok(metadata) if metadata.is_file() || metadata.is_dir() => {
                    let resolved = listing.walk(Path::new(path))?;
                    listing.name(&glob::Pattern::escape(&resolved.to_string_lossy()))?;
                }
                Ok(_) => return Err(missing("not a file, a folder or a pipe")),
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
                    for each in found.iter().filter(|each| each.canonicalize().is_ok_and(|each| !reach.is_closed(each)))
                    {
                        listing.walk(each)?;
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
        let (finder, mut found) = (Finder::new(&self.reach), Vec::new());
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

    fn walk(&mut self, root: &Path) -> Result<PathBuf> {
        let root = self.reach.resolve(root)?;
        // The folders being walked whose own path has a link in it.
        let mut linked_depth = usize::MAX;
        let mut entries = walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Err(cause) if cause.loop_ancestor().is_some() || cause.io_error().is_some_and(is_missing) => continue,
                entry => entry.cannot("list", &root)?,
            };
            let hidden = self.rule.hides(&entry.file_name().to_string_lossy());
            if entry.depth() > 0 && (hidden || (self.reach.is_closed(entry.path()) && !self.reach.is_closed(&root))) {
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
            if entry.file_type().is_dir() {
                self.folders.push(entry.path().to_owned());
            } else if entry.file_type().is_file() {
                let path =
                    if linked_depth == usize::MAX { Ok(entry.path().to_owned()) } else { entry.path().canonicalize() };
                match path.and_then(|path| Ok((fs::metadata(&path)?, path))) {
                    Ok((metadata, path)) => {
                        let mut input = Input::new(path.to_string_lossy().into_owned(), path, &metadata, &self.reach);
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

    /// An object, a prefix or a pattern. False if it names nothing.
    fn add_url(&mut self, url: &str) -> Result<bool> {
        if self.add_objects(url, None)? {
            return self.name(&glob::Pattern::escape(url)).map(|()| true);
        }
        let Some(folder) = url.find(['*', '?', '[']).and_then(|wildcard| url[..wildcard].rsplit_once('/')) else {
            return Ok(false);
        };
        let pattern = glob::Pattern::new(url)
            .map_err(|cause| Error::new(ErrorKind::InvalidOption, format!("{url}: {}", cause.msg)))?;
        self.named.push(pattern.clone());
        self.add_objects(folder.0, Some(&pattern))
    }

    /// The objects under a prefix, or else the one that has its name. False if there are none.
    fn add_objects(&mut self, url: &str, pattern: Option<&glob::Pattern>) -> Result<bool> {
        let place = self.reach.place(url)?;
        let mut objects = place.list().wait().cannot("list", url)?;
        if objects.is_empty() && pattern.is_none() {
            objects.extend(place.find().cannot("read", url)?);
        }
        let mut found = false;
        for object in &objects {
            let mut input = Input::remote(object, &self.reach);
            let is_named =
                |part: &&Path| pattern.map_or(*part == Path::new(url), |pattern| pattern.matches_path_with(part, GLOB));
            let Some(named) = Path::new(&input.name).ancestors().find(is_named).map(|named| named.as_os_str().len())
            else {
                continue;
            };
            (found, input.in_folder) = (true, named < input.name.len());
            if input.name[named..].split('/').any(|name| self.rule.hides(name)) {
                self.hidden += 1;
            } else if !self.reach.is_closed(&input.name) || self.reach.is_closed(url) {
                input.confine(&self.reach)?;
                self.add(input);
            }
        }
        Ok(found)
    }

    fn add(&mut self, input: Input) {
        if self.rule == Rule::Hive || self.identities.insert(input.identity.clone()) {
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

//! The folders and files under a location, as they are now.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use logmill_catalog::{Context, Error, ErrorKind, Partition, Result};
use logmill_storage::is_url;

use super::Input;
use crate::source::{Listing, Rule};
use crate::{Paths, Reach, parallel};

/// The data files at any depth. A location that does not exist has none.
pub fn files(location: &str, reach: &Reach) -> Result<Vec<Input>> {
    let mut inputs = Listing::under(location, reach, Rule::Hive)?.inputs;
    inputs.retain(|input| input.len > 0);
    let is_delta = |folder: &str| {
        let numbers = ["base_", "delta_", "delete_delta_"].iter().find_map(|start| folder.strip_prefix(start));
        numbers.is_some_and(|numbers| numbers.bytes().take_while(u8::is_ascii_digit).count() >= 7)
    };
    match inputs.iter().find(|input| input.folder().rsplit('/').next().is_some_and(is_delta)) {
        Some(input) => Err(Error::new(
            ErrorKind::Unsupported,
            format!(
                "{} belongs to a transactional table, whose deleted rows logmill would show: export it in Hive",
                input.name
            ),
        )),
        None => Ok(inputs),
    }
}

/// The data files that a path or pattern names. It is an error if there is no such path.
pub fn named_files(paths: &Paths) -> Result<Vec<Input>> {
    Ok(Listing::by(Rule::Hive, paths)?.inputs.into_iter().filter(|input| input.len > 0).collect())
}

pub fn exists(location: &str, reach: &Reach) -> Result<bool> {
    if is_url(location) {
        let (folders, objects) = reach.place(location)?.children().wait().cannot("list", location)?;
        return Ok(!folders.is_empty() || !objects.is_empty());
    }
    reach.check_named(location)?;
    Path::new(location).try_exists().cannot("read", location)
}

/// In an object store, a hidden and empty object stands for it.
pub fn make_folder(location: &str, reach: &Reach) -> Result<()> {
    if exists(location, reach)? {
        return Ok(());
    }
    match is_url(location) {
        true => reach.place(&format!("{location}/_folder"))?.put(bytes::Bytes::new().into()).wait(),
        false => std::fs::create_dir_all(location),
    }
    .cannot("create", location)
}

#[derive(Default)]
pub struct Folders {
    /// The values that each is named for, and its location.
    pub found: Vec<(Vec<Option<String>>, String)>,
    /// Those that are not named `key=value`.
    pub strays: Vec<String>,
}

/// The partitions' folders under a table's, one level for each key.
pub fn folders(location: &str, keys: &[&str], reach: &Reach, go_on: impl Fn() -> Result<()> + Sync) -> Result<Folders> {
    let mut folders = Folders { found: vec![(Vec::new(), location.to_owned())], strays: Vec::new() };
    for key in keys {
        let parents = std::mem::take(&mut folders.found);
        let children = parallel::map_waiting(&parents, is_url(location), |(_, parent)| {
            go_on().and_then(|()| subfolders(parent, reach))
        })?;
        for ((values, parent), names) in parents.iter().zip(children) {
            for name in names {
                match Partition::read_folder(&name).filter(|(own, _)| own.eq_ignore_ascii_case(key)) {
                    Some((_, value)) => {
                        folders.found.push(([&values[..], &[value]].concat(), format!("{parent}/{name}")))
                    }
                    None if name.starts_with(['_', '.']) => {}
                    None => folders.strays.push(format!("{parent}/{name}")),
                }
            }
        }
    }
    Ok(folders)
}

fn subfolders(location: &str, reach: &Reach) -> Result<Vec<String>> {
    if is_url(location) {
        return Ok(reach.place(location)?.children().wait().cannot("list", location)?.0);
    }
    reach.check_named(location)?;
    let mut names = Vec::new();
    let entries = match std::fs::read_dir(location) {
        Err(cause) if cause.kind() == NotFound => return Ok(names),
        entries => entries.cannot("list", location)?,
    };
    for entry in entries {
        let entry = entry.cannot("list", location)?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) || entry.path().is_dir() {
            names.push(
                entry.file_name().into_string().map_err(|_| "its name is not UTF-8").cannot("list", entry.path())?,
            );
        }
    }
    Ok(names)
}

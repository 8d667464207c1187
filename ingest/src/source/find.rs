//! Finds the file that holds a source now, which rotation may have renamed or compressed.

use std::collections::HashMap;
use std::sync::Mutex;

use encoding_rs::Encoding;
use logmill_catalog::{Context, Result, Source};

use super::{Head, Input, folder_of};

/// Keeps the names of the files in each folder that it has looked into, by their first line.
#[derive(Default)]
pub struct Finder(Mutex<HashMap<String, HashMap<u64, Vec<String>>>>);

impl Finder {
    /// Looks where the source was last seen, and then in the rest of that folder.
    pub fn find(&self, source: &Source, wide: Option<&'static Encoding>) -> Result<Option<(Input, Head)>> {
        let open = |name: &str| {
            let mut input = Input::at(name)?;
            input.wide = wide;
            input.open().and_then(|mut content| content.holds(&source.ranges)).ok().filter(|&holds| holds)?;
            Head::read(&input).ok().map(|(head, ..)| (input, head))
        };
        if let Some(found) = open(&source.path) {
            return Ok(Some(found));
        }
        let folder = folder_of(&source.path);
        let alike = self
            .0
            .lock()
            .internal()?
            .entry(folder.to_owned())
            .or_insert_with(|| first_lines(folder))
            .get(&source.head[0])
            .cloned();
        Ok(alike.into_iter().flatten().find_map(|name| open(&name)))
    }
}

fn first_lines(folder: &str) -> HashMap<u64, Vec<String>> {
    let mut names = HashMap::<_, Vec<_>>::new();
    for input in
        std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| Input::at(entry.path().to_str()?))
    {
        if let Some(&first) = Head::read(&input).ok().as_ref().and_then(|(head, ..)| head.lines.first()) {
            names.entry(first).or_default().push(input.name);
        }
    }
    names
}

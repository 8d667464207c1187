//! Finds the file that holds a source now, which rotation may have renamed or compressed.

use std::collections::HashMap;
use std::sync::Mutex;

use encoding_rs::Encoding;
use logmill_catalog::{Context, Result, Source};
use logmill_storage::is_url;

use super::{Head, Input, Reach, folder_of};
use crate::parallel;

pub struct Finder<'a> {
    reach: &'a Reach,
    /// The names of the files in each folder that it has looked into, by their first line.
    folders: Mutex<HashMap<String, HashMap<u64, Vec<String>>>>,
}

impl<'a> Finder<'a> {
    pub fn new(reach: &'a Reach) -> Self {
        Finder { reach, folders: Mutex::default() }
    }

    /// Looks where the source was last seen, and then in the rest of that folder.
    pub fn find(&self, source: &Source, wide: Option<&'static Encoding>) -> Result<Option<(Input, Head)>> {
        let open = |name: &str| {
            let Some(mut input) = Input::at(name, self.reach)? else { return Ok(None) };
            input.wide = wide;
            let holds = input.unless_unreadable(input.open().and_then(|mut content| content.holds(&source.ranges)))?;
            let head = if holds == Some(true) { input.unless_unreadable(Head::read(&input))? } else { None };
            Ok(head.map(|(head, ..)| (input, head)))
        };
        if let Some(found) = open(&source.path)? {
            return Ok(Some(found));
        }
        let (folder, mut folders) = (folder_of(&source.path), self.folders.lock().internal()?);
        if !folders.contains_key(folder) {
            folders.insert(folder.to_owned(), self.first_lines(folder)?);
        }
        let alike = folders[folder].get(&source.head[0]).cloned();
        drop(folders);
        alike.into_iter().flatten().find_map(|name| open(&name).transpose()).transpose()
    }

    fn first_lines(&self, folder: &str) -> Result<HashMap<u64, Vec<String>>> {
        let inputs: Vec<_> = if is_url(folder) {
            let (_, objects) = self.reach.any_place(folder)?.children().wait().cannot("list", folder)?;
            objects.iter().map(|object| Input::remote(object, self.reach)).collect()
        } else {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| Input::at(entry.path().to_str()?, self.reach).ok()?).collect()
        };
        let first = |input: &Input| {
            Ok(input.unless_unreadable(Head::read(input))?.and_then(|(head, ..)| head.lines.first().copied()))
        };
        let mut names = HashMap::<_, Vec<_>>::new();
        for (first, input) in parallel::map_waiting(&inputs, is_url(folder), first)?.into_iter().zip(&inputs) {
            first.into_iter().for_each(|first| names.entry(first).or_default().push(input.name.clone()));
        }
        Ok(names)
    }
}

//! Compares files with the ledger, and with each other, to find the content that a table does not have yet.
//!
//! A file *is* a source if its content begins with all of that source's ranges. Only sources of the file's folder
//! are considered, and those that can be shown to have moved.

use std::collections::{BTreeMap, HashMap, HashSet};

use logmill_catalog::{Error, ErrorKind, Hasher, Ledger, Range, Result, Sighting, Source, SourceId};

use super::content::folder_of;
use super::{Head, Input, STANDARD_INPUT};

/// How many files with the same first lines a file is compared with, byte for byte.
const MAX_COMPARISONS: usize = 8;

const CHECKED_RANGES: usize = 3;

/// A file that gives a source its content in this load.
pub struct Stream<'a> {
    /// Its position among the inputs.
    pub input: usize,
    /// `None` for a new source.
    pub source: Option<&'a Source>,
    /// Whether it has content that is not loaded.
    pub has_more: bool,
    /// Whether what follows an open last record shows that it was complete.
    pub open_is_final: bool,
    /// Other files that hold the same content, or the start of it.
    pub copies: Vec<usize>,
}

impl Stream<'_> {
    /// The loaded ranges that stay as they are. An open one is read again with what follows it.
    pub fn kept(&self) -> &[Range] {
        match self.source.map_or(&[][..], |source| &source.ranges) {
            [closed @ .., last] if last.open && self.has_more && !self.open_is_final => closed,
            all => all,
        }
    }

    pub fn resume_offset(&self) -> u64 {
        self.kept().last().map_or(0, |range| range.end)
    }
}

#[derive(Default)]
pub struct Survey<'a> {
    pub streams: Vec<Stream<'a>>,
    /// Files that hold only content of a source that no stream has.
    pub copies: Vec<(usize, SourceId)>,
    /// Files that are like a source but differ from it, so that loading them could double lines.
    pub doubts: Vec<(SourceId, Error)>,
    /// Files whose earlier content is gone, and which are loaded from their start.
    pub rewritten: Vec<usize>,
}

/// `heads` has one entry for each input: `None` for those that the ledger says are unchanged.
pub fn survey<'a>(inputs: &[Input], heads: &[Option<Head>], ledger: &'a Ledger) -> Result<Survey<'a>> {
    let mut surveyor = Surveyor { inputs, heads, ledger, ..Surveyor::empty(ledger) };
    let mut waiting = Vec::new();
    for (index, (input, head)) in inputs.iter().zip(heads).enumerate() {
        match head {
            None => drop(surveyor.unchanged.insert(ledger.sightings[&input.name].source, index)),
            Some(head) if head.lines.is_empty() => {}
            Some(_) if input.name == STANDARD_INPUT => surveyor.start(index, None, true),
            Some(_) => waiting.push(index),
        }
    }
    if !waiting.is_empty() {
        surveyor.run(waiting)?;
    }
    surveyor.survey.streams.sort_by_key(|stream| stream.input);
    Ok(surveyor.survey)
}

/// Things by their folder and first lines. A head sorts just before the heads that begin with it.
type HeadIndex<'k, T> = BTreeMap<(&'k str, &'k [u64]), Vec<T>>;

struct Surveyor<'a, 'b> {
    inputs: &'b [Input],
    heads: &'b [Option<Head>],
    ledger: &'a Ledger,
    survey: Survey<'a>,
    unchanged: HashMap<SourceId, usize>,
    claimed: HashSet<SourceId>,
    sources: HeadIndex<'b, &'a Source>,
    streams: HeadIndex<'b, usize>,
}

impl<'a: 'b, 'b> Surveyor<'a, 'b> {
    fn empty(ledger: &'a Ledger) -> Self {
        let (survey, unchanged, claimed, sources, streams) = Default::default();
        Surveyor { inputs: &[], heads: &[], ledger, survey, unchanged, claimed, sources, streams }
    }

    fn run(&mut self, waiting: Vec<usize>) -> Result<()> {
        for source in self.ledger.sources.values() {
            self.sources.entry((folder_of(&source.path), &source.head)).or_default().push(source);
        }
        let by_identity: HashMap<_, _> =
            self.ledger.sightings.values().map(|seen| (seen.identity.as_str(), seen)).collect();

        let present: HashSet<_> = self.inputs.iter().map(|input| input.identity.as_str()).collect();

        // 1. Most files are what they were last time, grown or moved.
        let (mut strangers, mut truncated) = (Vec::new(), Vec::new());
        for index in waiting {
            let input = &self.inputs[index];
            let at_path = self.ledger.sightings.get(&input.name);
            let same_file = at_path
                .filter(|seen| seen.identity == input.identity)
                .or(by_identity.get(input.identity.as_str()).copied());
            let before = same_file.or(at_path).and_then(|seen: &Sighting| self.ledger.sources.get(&seen.source));
            // The file that had this name is still there under another, so this one only begins as that did.
            let (head, was_renamed) = (
                self.head(index),
                same_file.is_none() && at_path.is_some_and(|seen| present.contains(&*seen.identity)),
            );
            if was_renamed
                && head.is_plain
                && before.is_some_and(|source| head.lines.iter().zip(&source.head).all(|(a, b)| a == b))
            {
                truncated.push(index);
                continue;
            }
            let before = before.filter(|source| !self.claimed.contains(&source.id));
            let grown = before
                .filter(|_| same_file.is_some_and(|seen| input.len > seen.bytes))
                .map(|source| self.has_grown(index, source))
                .transpose()?;
            match if grown == Some(true) { before.zip(grown) } else { self.longest_match(index, before.as_slice())? } {
                Some((source, has_more)) => self.start(index, Some(source), has_more),
                None if same_file.is_some_and(|seen| input.len < seen.bytes) && self.head(index).is_plain => {
                    truncated.push(index)
                }
                None => strangers.push(index),
            }
        }

        // 2. The others may be copies. Longer heads come first, so that a copy finds its original in place.
        strangers.sort_by_key(|&index| {
            (std::cmp::Reverse(self.key(index)), self.head(index).fingerprint, !self.head(index).is_plain)
        });
        let mut unmatched = Vec::new();
        for index in strangers {
            let mut sources: Vec<_> =
                self.begun_by(&self.sources, index).filter(|source| !self.claimed.contains(&source.id)).collect();
            sources.extend(self.left_for_subfolder(index)?);
            if self.join_stream(index)? {
                continue;
            }
            match self.longest_match(index, &sources)? {
                Some((source, false)) if self.unchanged.contains_key(&source.id) => {
                    self.survey.copies.push((index, source.id))
                }
                Some((source, has_more)) => self.start(index, Some(source), has_more),
                None => match self.partial_copy(index)? {
                    Some(source) => self.survey.copies.push((index, source)),
                    None => {
                        self.start(index, None, true);
                        unmatched.push(index);
                    }
                },
            }
        }

        // 3. What a file holds after it was truncated or replaced is new, even if it repeats earlier lines.
        for &index in &truncated {
            self.start(index, None, true);
        }
        unmatched.into_iter().chain(truncated).for_each(|index| self.question(index));
        Ok(())
    }

    fn head(&self, index: usize) -> &'b Head {
        self.heads[index].as_ref().expect("changed inputs have heads")
    }

    fn key(&self, index: usize) -> (&'b str, &'b [u64]) {
        (self.inputs[index].folder(), &self.head(index).lines)
    }

    fn start(&mut self, input: usize, source: Option<&'a Source>, has_more: bool) {
        self.claimed.extend(source.map(|source| source.id));
        self.streams.entry(self.key(input)).or_default().push(self.survey.streams.len());
        self.survey.streams.push(Stream { input, source, has_more, open_is_final: false, copies: Vec::new() });
    }

    /// The sources of the folder above that the input may be: logrotate's `olddir` keeps a file's name in front, and
    /// leaves nothing of its content behind.
    fn left_for_subfolder(&self, index: usize) -> Result<Vec<&'a Source>> {
        let (input, lines, mut left) = (&self.inputs[index], &self.head(index).lines, Vec::new());
        let file_name = |path: &'b str| &path[folder_of(path).len()..];
        for source in
            (1..=lines.len()).filter_map(|len| self.sources.get(&(folder_of(input.folder()), &lines[..len]))).flatten()
        {
            let stem = file_name(&source.path).split('.').next().unwrap_or_default();
            if file_name(&input.name).starts_with(stem)
                && !self.claimed.contains(&source.id)
                && !self.unchanged.contains_key(&source.id)
            {
                let remains =
                    Input::at(&source.path, input.reach())?.map(|old| old.open()?.holds(&source.ranges)).transpose()?;
                left.extend((remains != Some(true)).then_some(*source));
            }
        }
        Ok(left)
    }

    /// The entries whose heads the input begins with, longest first.
    fn begun_by<T: Copy>(&self, among: &HeadIndex<'b, T>, index: usize) -> impl Iterator<Item = T> {
        let (folder, lines) = self.key(index);
        (1..=lines.len())
            .rev()
            .filter_map(move |len| among.get(&(folder, &lines[..len])))
            .flat_map(|found| found.iter().rev().copied())
    }

    /// The entries whose heads begin with the input's.
    fn beginning_with<T: Copy>(&self, among: &HeadIndex<'b, T>, index: usize) -> impl Iterator<Item = T> {
        let (folder, lines) = self.key(index);
        let found =
            among.range((folder, lines)..).take_while(move |(key, _)| key.0 == folder && key.1.starts_with(lines));
        found.flat_map(|(_, found)| found.iter().rev().copied())
    }

    /// Whether a file that was this source has only been added to. Its first lines and last ranges stand for the rest,
    /// so that a load costs what is new and not what is old. VALIDATE compares it all.
    fn has_grown(&self, index: usize, source: &Source) -> Result<bool> {
        let (head, last) = (self.head(index), &source.ranges[source.ranges.len().saturating_sub(CHECKED_RANGES)..]);
        if !head.is_plain || head.lines != source.head || last.len() == source.ranges.len() {
            return Ok(false);
        }
        let mut content = self.inputs[index].open()?;
        Ok(content.seek(last[0].start)? && content.holds(last)? && content.fill(&mut [0])? > 0)
    }

    /// The longest of `sources` that the input begins with, and whether the input goes on after it.
    fn longest_match(&self, index: usize, sources: &[&'a Source]) -> Result<Option<(&'a Source, bool)>> {
        if sources.is_empty() {
            return Ok(None);
        }
        // One pass checks every first range, so that many sources with the same head cost little more than one.
        let mut sources: Vec<_> = sources.iter().filter_map(|&source| Some((source.ranges.first()?, source))).collect();
        sources.sort_by_key(|(first, _)| first.end);
        let (mut content, mut hasher, mut begun) = (self.inputs[index].open()?, Hasher::default(), Vec::new());
        for (first, source) in sources {
            if content.hash_to(first.end, &mut hasher)? && hasher.finish() == first.hash {
                begun.push(source);
            }
        }
        begun.sort_by_key(|source| std::cmp::Reverse(source.ranges.last().map(|range| range.end)));
        for source in begun {
            if content.seek(source.ranges[0].end)? && content.holds(&source.ranges[1..])? {
                return Ok(Some((source, content.fill(&mut [0])? > 0)));
            }
        }
        Ok(None)
    }

    /// Attaches the input to a stream of which it is a copy, be it a shorter or a longer one.
    fn join_stream(&mut self, index: usize) -> Result<bool> {
        let shorter = self.begun_by(&self.streams, index).take(MAX_COMPARISONS);
        let mut candidates: Vec<_> = self.beginning_with(&self.streams, index).take(MAX_COMPARISONS).collect();
        candidates.extend(
            shorter.filter(|stream| {
                self.head(self.survey.streams[*stream].input).lines.len() < self.head(index).lines.len()
            }),
        );
        for stream in candidates {
            let stream = &mut self.survey.streams[stream];
            match compare(&self.inputs[index], &self.inputs[stream.input])? {
                None => continue,
                Some(std::cmp::Ordering::Greater) => {
                    stream.copies.push(std::mem::replace(&mut stream.input, index));
                    stream.has_more = true;
                }
                Some(_) => stream.copies.push(index),
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The source of which the input is a copy that was taken before the source reached its loaded length.
    fn partial_copy(&self, index: usize) -> Result<Option<SourceId>> {
        let (input, head) = (&self.inputs[index], self.head(index));
        for source in self.beginning_with(&self.sources, index).take(MAX_COMPARISONS) {
            let at_path = Input::at(&source.path, input.reach())?.filter(|_| source.path != input.name);
            let original = self.unchanged.get(&source.id).map(|&holder| &self.inputs[holder]).or(at_path.as_ref());
            let mut content = input.open()?;
            let end = source.ranges.last().map_or(0, |range| range.end);
            if source.path == input.name || content.seek(end)? {
                continue;
            }
            let is_copy = match original {
                _ if head.is_all => true,
                Some(original) if original.open()?.holds(&source.ranges)? => compare(input, original)?.is_some(),
                // copytruncate copied the file, a load took a few more lines, and then it was truncated.
                Some(truncated)
                    if self
                        .ledger
                        .sightings
                        .get(&source.path)
                        .is_some_and(|seen| seen.identity == truncated.identity) =>
                {
                    let whole = source.ranges.partition_point(|range| range.end <= content.offset());
                    head.resembles(&source.head) && content.seek(0)? && content.holds(&source.ranges[..whole])?
                }
                _ => false,
            };
            if is_copy {
                return Ok(Some(source.id));
            }
        }
        Ok(None)
    }

    /// Looks at a file that loads as new, at a path whose earlier content is now nowhere to be found.
    fn question(&mut self, index: usize) {
        let name = &self.inputs[index].name;
        let before = self.ledger.sightings.get(name).and_then(|seen| self.ledger.sources.get(&seen.source));
        let found = |id| {
            self.claimed.contains(id)
                || self.unchanged.contains_key(id)
                || self.survey.copies.iter().any(|copy| copy.1 == *id)
        };
        match before.filter(|source| source.path == *name && !found(&source.id)) {
            Some(source) if self.head(index).resembles(&source.head) => {
                let message = format!(
                    "{name} was edited after it was loaded, so loading it again would double its lines: \
                     use OVERWRITE (--overwrite) to replace them, or rename the file to add it as new"
                );
                self.survey.doubts.push((source.id, Error::new(ErrorKind::BadData, message)));
            }
            Some(_) => self.survey.rewritten.push(index),
            None => {}
        }
    }
}

/// How two contents compare in length, if one is the start of the other.
fn compare(a: &Input, b: &Input) -> Result<Option<std::cmp::Ordering>> {
    const STEP: usize = 64 << 10;
    let (mut a, mut b, mut a_bytes, mut b_bytes) = (a.open()?, b.open()?, vec![0; STEP], vec![0; STEP]);
    loop {
        let (a_len, b_len) = (a.fill(&mut a_bytes)?, b.fill(&mut b_bytes)?);
        let shared = a_len.min(b_len);
        if a_bytes[..shared] != b_bytes[..shared] {
            return Ok(None);
        }
        if shared < STEP {
            return Ok(Some(a_len.cmp(&b_len)));
        }
    }
}

//! Decides what a load reads and what it takes back, before any of it is converted.

use std::collections::BTreeSet;

use logmill_catalog::{Cut, Error, Ledger, Result, Sighting, SourceId};

use crate::format::{Format, Sample};
use crate::source::{Head, Input, Listing, STANDARD_INPUT, Survey, survey};
use crate::{LoadOptions, Progress, parallel};

/// What the files' first lines say. A file that is unchanged since the ledger saw it is not opened, and has neither.
pub struct Heads {
    pub heads: Vec<Option<Head>>,
    /// The error counts only if the file turns out to need reading.
    pub formats: Vec<Option<Result<Format>>>,
}

impl Heads {
    pub fn read(
        inputs: &[Input],
        ledger: Option<&Ledger>,
        options: &LoadOptions,
        progress: &Progress,
    ) -> Result<Heads> {
        let read = |input: &Input| {
            progress.check()?;
            if ledger.and_then(|ledger| ledger.sightings.get(&input.name)).is_some_and(|seen| is_unchanged(input, seen))
            {
                return Ok((None, None));
            }
            let (head, text, is_all) = Head::read(input)?;
            let format = if head.is_parquet { Ok(Format::Json) } else { choose_format(input, &text, is_all, options) };
            Ok((Some(head), Some(format)))
        };
        let (heads, formats) = parallel::map(inputs, read)?.into_iter().unzip();
        Ok(Heads { heads, formats })
    }
}

fn is_unchanged(input: &Input, seen: &Sighting) -> bool {
    (seen.bytes, &seen.identity, seen.stamp.as_ref()) == (input.len, &input.identity, Some(&input.stamp))
}

pub fn sighting(input: &Input, source: SourceId) -> Option<(String, Sighting)> {
    let seen = Sighting {
        source,
        identity: input.identity.clone(),
        stamp: input.settled.then(|| input.stamp.clone()),
        bytes: input.len,
    };
    (input.name != STANDARD_INPUT).then(|| (input.name.clone(), seen))
}

fn choose_format(input: &Input, raw: &[u8], is_all: bool, options: &LoadOptions) -> Result<Format> {
    let decoded = options.block_encoding().map(|encoding| encoding.decode_without_bom_handling(raw).0);
    let paths = [input.link.as_ref().unwrap_or(&input.name).as_str(), &input.name];
    let sample = Sample { text: decoded.as_ref().map_or(raw, |text| text.as_bytes()), raw, is_all, paths };
    let chosen = options.formats.choose(&sample, options.max_rejects < 1.0);
    chosen.map_err(|error| Error::new(error.kind, format!("{}: {error}", input.name)))
}

/// The sources that `OVERWRITE` replaces: those that the files match, and those last seen at the paths named.
pub fn overwritten(listing: &Listing, heads: &[Option<Head>], ledger: &Ledger) -> Result<Vec<Cut>> {
    let Survey { streams, copies, doubts, .. } = survey(&listing.inputs, heads, ledger)?;
    let mut sources: BTreeSet<_> = streams.iter().filter_map(|stream| Some(stream.source?.id)).collect();
    sources.extend(copies.iter().map(|(_, source)| source).chain(doubts.iter().map(|(source, _)| source)));
    sources.extend(ledger.sources.values().filter(|source| listing.names(&source.path)).map(|source| source.id));
    Ok(sources.into_iter().map(Cut::Whole).collect())
}

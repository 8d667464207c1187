//! Decides what a load reads and what it takes back, before any of it is converted.

use std::collections::BTreeSet;

use logmill_catalog::{Cut, Error, ErrorKind, Ledger, Result, Sighting, SourceId};

use crate::format::Format;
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
            let (head, text) = Head::read(input)?;
            Ok((Some(head), Some(choose_format(input, &text, options))))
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

fn choose_format(input: &Input, head: &[u8], options: &LoadOptions) -> Result<Format> {
    let wrong = |message: String| Err(Error::new(ErrorKind::BadData, format!("{}: {message}", input.name)));
    match (&options.format, Format::detect(head)) {
        (Some(named), Some(found)) if *named != found && named.rows_in(head) == 0 && options.max_rejects < 1.0 => {
            wrong(format!("format is '{named}', but its first lines are not {named}: they look like {found}"))
        }
        (Some(named), _) => Ok(named.clone()),
        (None, Some(found)) => Ok(found),
        // Blank lines, or a first line that is still being written: it is read again when there is more.
        (None, None) if !head.trim_ascii_start().contains(&b'\n') => Ok(Format::Json),
        (None, None) => {
            let line: String = String::from_utf8_lossy(head.trim_ascii_start())
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(80)
                .collect();
            wrong(format!(
                "the format is not one that logmill knows (JSON lines or an access log): it starts with {line:?}"
            ))
        }
    }
}

/// The sources that `OVERWRITE` replaces: those that the files match, and those last seen at the paths named.
pub fn overwritten(listing: &Listing, heads: &[Option<Head>], ledger: &Ledger) -> Result<Vec<Cut>> {
    let Survey { streams, copies, doubts, .. } = survey(&listing.inputs, heads, ledger)?;
    let mut sources: BTreeSet<_> = streams.iter().filter_map(|stream| Some(stream.source?.id)).collect();
    sources.extend(copies.iter().map(|(_, source)| source).chain(doubts.iter().map(|(source, _)| source)));
    sources.extend(ledger.sources.values().filter(|source| listing.names(&source.path)).map(|source| source.id));
    Ok(sources.into_iter().map(Cut::Whole).collect())
}

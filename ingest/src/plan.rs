//! Decides what a load reads and what it takes back, before any of it is converted.

use std::collections::BTreeSet;

use logmill_catalog::{Cut, Error, Ledger, LedgerChange, Range, Result, Sighting, Source, SourceId};

use crate::format::{Format, Sample};
use crate::source::{Block, Head, Input, Listing, Piece, STANDARD_INPUT, Stream, Survey, survey};
use crate::{LoadOptions, Progress, Report, parallel};

const NEXT_LINE_BYTES: usize = 64 << 10;

/// What the files' first lines say. A file that is unchanged since the ledger saw it is not opened, and has neither.
pub struct Heads {
    pub heads: Vec<Option<Head>>,
    /// The error counts only if the file turns out to need reading.
    pub formats: Vec<Option<Result<Format>>>,
}

impl Heads {
    /// Without a ledger, every file is read.
    pub fn read(
        listing: &mut Listing,
        ledger: Option<&Ledger>,
        options: &LoadOptions,
        progress: &Progress,
    ) -> Result<Heads> {
        ledger.map_or(Ok(()), |ledger| listing.add_rotated(ledger, options.wide_encoding()))?;
        listing.inputs.iter_mut().for_each(|input| input.wide = options.wide_encoding());
        let read = |input: &Input| {
            progress.check()?;
            if ledger.and_then(|ledger| ledger.sightings.get(&input.name)).is_some_and(|seen| is_unchanged(input, seen))
            {
                return Ok((None, None));
            }
            let (mut head, text, is_all) = Head::read(input)?;
            let format = if head.is_parquet { Ok(Format::Json) } else { choose_format(input, &text, is_all, options) };
            // A folder such as /var/log also holds databases. They are passed over like empty files.
            if input.in_folder && options.formats.is_auto() && format.is_err() {
                head.lines.clear();
            }
            Ok((Some(head), Some(format)))
        };
        let (heads, formats) =
            parallel::map_waiting(&listing.inputs, listing.inputs.iter().any(Input::is_remote), read)?
                .into_iter()
                .unzip();
        Ok(Heads { heads, formats })
    }
}

/// What there is to read, and what is known of the ledger's change and the report before it is.
#[derive(Default)]
pub struct Plan<'a> {
    /// Those of one source are together, in the order of `streams`.
    pub pieces: Vec<Piece<'a>>,
    /// Each with its entry in the ledger, which the pieces' ranges are still to be added to.
    pub streams: Vec<(Stream<'a>, Source)>,
    pub ledger: LedgerChange,
    pub report: Report,
}

impl<'a> Plan<'a> {
    pub fn new(
        listing: &'a Listing,
        heads: &'a Heads,
        ledger: &'a Ledger,
        options: &LoadOptions,
        reserve_sources: impl FnOnce(usize) -> Result<SourceId>,
    ) -> Result<Self> {
        let (inputs, mut plan) = (&listing.inputs, Plan::default());
        let Survey { streams, copies, doubts, rewritten } = survey(inputs, &heads.heads, ledger)?;
        doubts.into_iter().next().map_or(Ok(()), |(_, doubt)| Err(doubt))?;
        for (input, source) in copies {
            plan.copy(&inputs[input], source, &ledger.sources[&source].path);
        }
        let new_sources = streams.iter().filter(|stream| stream.source.is_none()).count();
        let mut new_ids = if new_sources > 0 { reserve_sources(new_sources)?.0 } else { 0 }..;
        for stream in streams {
            let (input, Some(head), Some(format)) =
                (&inputs[stream.input], &heads.heads[stream.input], &heads.formats[stream.input])
            else {
                continue;
            };
            let source = stream.source.map_or_else(|| SourceId(new_ids.next().unwrap_or_default()), |source| source.id);
            stream.copies.iter().for_each(|&copy| plan.copy(&inputs[copy], source, &input.name));
            plan.ledger.sightings.extend(sighting(input, source));
            plan.add(stream, source, input, head, format, options)?;
        }

        let report = &mut plan.report;
        for ((input, head), format) in inputs.iter().zip(&heads.heads).zip(&heads.formats) {
            match format {
                _ if head.as_ref().is_none_or(|head| !head.lines.is_empty()) => report.files_skipped += 1,
                Some(Err(_)) => report.binary.push(input.name.clone()),
                _ => report.files_empty += 1,
            }
        }
        if let Some(Some(Err(error))) = heads.formats.first().filter(|_| report.binary.len() == inputs.len()) {
            return Err(error.clone());
        }
        report.files_skipped -= plan.streams.len() + report.copies.len();
        (report.files_read, report.files_hidden) = (plan.streams.len(), listing.hidden);
        report.rewritten = rewritten.into_iter().map(|input| inputs[input].name.clone()).collect();
        Ok(plan)
    }

    fn copy(&mut self, input: &Input, source: SourceId, original: &str) {
        self.ledger.sightings.extend(sighting(input, source));
        self.report.copies.push((input.name.clone(), original.to_owned()));
    }

    fn add(
        &mut self,
        mut stream: Stream<'a>,
        source: SourceId,
        input: &'a Input,
        head: &'a Head,
        detected: &Result<Format>,
        options: &LoadOptions,
    ) -> Result<()> {
        let mut record = Source { id: source, path: input.name.clone(), head: head.lines.clone(), ranges: Vec::new() };
        let mut spans: Vec<_> =
            stream.kept().iter().filter(|range| range.undone).map(|range| (range.start, Some(range.end))).collect();
        if !stream.has_more && spans.is_empty() {
            self.ledger.sources.push(record);
            return Ok(());
        }
        // A source keeps the format that gave it rows, unless another is named.
        let earlier = stream.kept().iter().rfind(|range| range.rows > 0).filter(|_| options.formats.is_auto());
        let earlier = earlier.map(|range| Format::from_stored(&range.format)).transpose()?;
        let format = earlier.filter(|format| !format.is_unknown()).map_or_else(|| detected.clone(), Ok)?;
        self.report.formats.insert(if head.is_parquet { "parquet".to_owned() } else { format.to_string() });

        if let Some(open) = stream.source.and_then(|source| source.ranges.get(stream.kept().len())) {
            stream.open_is_final = open.format == format.stored()? && ends_a_record(input, &format, open)?;
            match stream.open_is_final {
                true => record.ranges.push(Range { open: false, ..open.clone() }),
                false => self.ledger.cuts.push(Cut::Tail(source, open.start)),
            }
        }
        spans.extend(stream.has_more.then_some((stream.resume_offset(), None)));
        let year_anchor_micros = input.modified_micros;
        self.pieces.extend(spans.into_iter().map(|(start, end)| Piece {
            input,
            head,
            format: format.clone(),
            source,
            start,
            end,
            year_anchor_micros,
            path: input.found_as.as_ref().unwrap_or(&input.name),
        }));
        self.streams.push((stream, record));
        Ok(())
    }
}

/// Whether the line after an open range starts a record. The range's rows then stay, as those of their own load.
fn ends_a_record(input: &Input, format: &Format, open: &Range) -> Result<bool> {
    let (mut content, mut framer, len) = (input.open()?, format.framer()?, (open.end - open.start) as usize);
    if len > Block::MAX_RECORD_BYTES || framer.context().is_some() || !content.seek(open.start)? {
        return Ok(false);
    }
    let mut bytes = vec![0; len + NEXT_LINE_BYTES];
    let read = content.fill(&mut bytes)?;
    let next_line = bytes.get(len..read).and_then(|after| memchr::memchr(b'\n', after));
    Ok(next_line.is_some_and(|newline| framer.whole(&bytes[..len + newline + 1], false) == len))
}

fn is_unchanged(input: &Input, seen: &Sighting) -> bool {
    (seen.bytes, &seen.identity, seen.stamp.as_ref()) == (input.len, &input.identity, Some(&input.stamp))
}

fn sighting(input: &Input, source: SourceId) -> Option<(String, Sighting)> {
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

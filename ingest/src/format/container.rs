//! What container runtimes write around a program's output: Kubernetes' CRI lines and Docker's json-file.
//!
//! Both split a long line into parts, and the parts of stdout and stderr can alternate.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::framing::{Framer, lines, whole_lines};
use super::json::JsonScanner;
use super::json_text::{self, skip_blanks};
use super::{Scanner, text};
use crate::batch::{Batch, FieldId, Kind};
use crate::simd::Portable;
use crate::source::Block;
use crate::summary::Summary;
use crate::time::civil;

/// Each of these has its position as its field id.
const FIELDS: [&str; 5] = ["ts", "stream", "message", "level", "attrs"];
const MESSAGE: FieldId = 2;
const LEVEL: FieldId = 3;
const ATTRS: FieldId = 4;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub docker: bool,
    /// The program starts its records with a date, so a line without one continues the record before it.
    pub dated: bool,
    /// Columns that come from the file's path.
    pub labels: Vec<(String, String)>,
}

/// One line of the file.
#[derive(Default)]
struct Part {
    time: Range<usize>,
    stream: Range<usize>,
    /// For Docker, still escaped. It has no line ending.
    text: Range<usize>,
    attrs: Range<usize>,
    is_last: bool,
}

impl Layout {
    /// `None` unless the first line is one of this runtime's, or the format is `named`.
    pub fn detect(docker: bool, head: &[u8], paths: [&str; 2], named: bool) -> Option<Layout> {
        let mut layout =
            Layout { docker, dated: false, labels: paths.into_iter().find_map(labels).unwrap_or_default() };
        let block = Block::of(head);
        let parts: Vec<_> = lines(head)
            .filter(|line| !line.is_empty())
            .take(32)
            .map(|line| layout.part(block.padded(), line))
            .collect();
        // Other JSON can have just a `log` field too, but then no newline at its end.
        let is_likely = parts.iter().flatten().count() * 2 > parts.len()
            && parts.iter().flatten().any(|part| part.is_last || !part.stream.is_empty());
        layout.dated =
            parts.iter().flatten().next().is_some_and(|first| text::starts_with_date(&head[first.text.clone()]));
        (named || is_likely).then_some(layout)
    }

    /// `data` is padded.
    #[inline(always)]
    fn part(&self, data: &[u8], line: Range<usize>) -> Option<Part> {
        if self.docker { docker_part(data, line) } else { cri_part(data, line) }
    }

    #[inline]
    fn continues(&self, data: &[u8], part: &Part) -> bool {
        self.dated && !data[part.text.clone()].starts_with(b"{") && !text::starts_with_date(&data[part.text.clone()])
    }
}

#[inline(always)]
fn cri_part(data: &[u8], line: Range<usize>) -> Option<Part> {
    let blank = line.start + memchr::memchr(b' ', &data[line.clone()])?;
    let rest =
        data[blank..line.end].strip_prefix(b" stdout ").or_else(|| data[blank..line.end].strip_prefix(b" stderr "))?;
    let tags = rest.iter().position(|&byte| byte == b' ').unwrap_or(rest.len());
    let ([tag @ (b'F' | b'P')] | [tag @ (b'F' | b'P'), b':', ..]) = rest[..tags] else { return None };
    let text = (blank + 9 + tags).min(line.end)..line.end;
    Some(Part { time: line.start..blank, stream: blank + 1..blank + 7, text, attrs: 0..0, is_last: tag == b'F' })
}

fn docker_part(data: &[u8], line: Range<usize>) -> Option<Part> {
    let (mut part, mut at, mut has_text) = (Part::default(), line.start, false);
    while data[at] == if at == line.start { b'{' } else { b',' } {
        let (key, value) = json_text::key(Portable, data, skip_blanks(data, at + 1)).ok()?;
        let end = json_text::skip_value(Portable, data, value).ok()?;
        match (&data[key], data[value]) {
            (b"log", b'"') => (part.text, has_text) = (value + 1..end - 1, true),
            (b"stream", b'"') => part.stream = value + 1..end - 1,
            (b"time", b'"') => part.time = value + 1..end - 1,
            (b"attrs", _) => part.attrs = value..end,
            _ => return None,
        }
        at = skip_blanks(data, end);
    }
    let ends_with = |text: &Range<usize>, escape: u8| {
        let before = data[text.clone()].strip_suffix(&[escape]).unwrap_or_default();
        before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    };
    part.is_last = ends_with(&part.text, b'n');
    part.text.end -= 2 * usize::from(part.is_last);
    part.text.end -= 2 * usize::from(part.is_last && ends_with(&part.text, b'r'));
    (has_text && data[at] == b'}' && skip_blanks(data, at + 1) >= line.end).then_some(part)
}

/// The names in `pods/NAMESPACE_POD_UID/CONTAINER/0.log`, `containers/POD_NAMESPACE_CONTAINER-ID.log` or Docker's
/// `ID/ID-json.log`.
fn labels(path: &str) -> Option<Vec<(String, String)>> {
    let named = |pairs: &[(&str, &str)]| {
        Some(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect())
    };
    let is_id = |id: &str| id.len() >= 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut names = path.rsplit('/');
    let (stem, folder, above) = (names.next()?.split(".log").next()?, names.next()?, names.next().unwrap_or_default());
    match (&above.split('_').collect::<Vec<_>>()[..], &stem.split('_').collect::<Vec<_>>()[..], stem.rsplit_once('-')) {
        ([namespace, pod, _], ..) if stem.bytes().all(|byte| byte.is_ascii_digit()) => {
            named(&[("namespace", namespace), ("pod", pod), ("container", folder)])
        }
        (_, [pod, namespace, rest], Some((_, id))) if is_id(id) => {
            named(&[("namespace", namespace), ("pod", pod), ("container", rest.rsplit_once('-')?.0)])
        }
        (.., Some((id, "json"))) if is_id(id) => named(&[("container_id", id)]),
        _ => None,
    }
}

pub struct Framing(pub Arc<Layout>);

impl Framer for Framing {
    /// Up to the last line before which no line is waiting for more parts, and no record for more lines.
    fn whole(&mut self, bytes: &[u8], _: bool) -> usize {
        let (layout, bytes) = (&self.0, &bytes[..whole_lines(bytes)]);
        if !layout.docker
            && !layout.dated
            && [b"out P", b"err P"].iter().all(|partial| memchr::memmem::find(bytes, *partial).is_none())
        {
            return bytes.len();
        }
        let copy = layout.docker.then(|| Block::of(bytes));
        let data = copy.as_ref().map_or(bytes, Block::padded);
        let (mut waiting, mut whole, mut previous) = ([false; 2], 0, None);
        for line in lines(bytes) {
            let Some(part) = layout.part(data, line.clone()) else { continue };
            let stream = stream_number(data, &part);
            if waiting == [false; 2] && !(previous == Some(stream) && layout.continues(data, &part)) {
                whole = line.start;
            }
            (waiting[stream], previous) = (!part.is_last, Some(stream));
        }
        if waiting == [false; 2] && !layout.dated { bytes.len() } else { whole_lines(&bytes[..whole]) }
    }
}

#[inline]
fn stream_number(data: &[u8], part: &Part) -> usize {
    usize::from(data[part.stream.clone()] == *b"stderr")
}

pub struct ContainerScanner {
    layout: Arc<Layout>,
    labels: Vec<FieldId>,
    inner: JsonScanner,
}

/// A record whose parts are being gathered.
struct Record {
    offset: usize,
    first: Part,
    /// Its text, if that is not simply the first part's.
    joined: Option<Vec<u8>>,
    is_whole: bool,
}

impl ContainerScanner {
    pub fn new(layout: Arc<Layout>, batch: &mut Batch) -> Self {
        for name in FIELDS {
            batch.field(name);
        }
        batch.fields[MESSAGE].promised = Some(Summary::TEXT);
        let labels = layout.labels.iter().map(|(name, _)| batch.field(name)).collect();
        let own = ["ts", "stream", "attrs"]
            .into_iter()
            .map(str::to_owned)
            .chain(layout.labels.iter().map(|(name, _)| name.clone()));
        ContainerScanner { labels, inner: JsonScanner::inside(own.collect()), layout }
    }

    fn append(&self, data: &[u8], text: Range<usize>, to: &mut Vec<u8>) {
        if self.layout.docker { json_text::unescape(&data[text], to) } else { to.extend_from_slice(&data[text]) }
    }

    #[inline(always)]
    fn emit(
        &mut self,
        data: &[u8],
        Record { offset, first, joined, .. }: Record,
        labels: &[Range<usize>],
        batch: &mut Batch,
    ) {
        let row = batch.row(offset);
        let has_time = !first.time.is_empty();
        for (field, span) in [(0, first.time), (1, first.stream)] {
            if !span.is_empty() {
                batch.push(field, row, span, Kind::Text);
            }
        }
        for (&field, span) in self.labels.iter().zip(labels) {
            batch.push(field, row, span.clone(), Kind::Text);
        }
        if !first.attrs.is_empty() {
            batch.push(ATTRS, row, first.attrs, Kind::Json);
        }
        let text = joined.as_deref().unwrap_or(&data[first.text.clone()]);
        if text.starts_with(b"{") && self.inner.scan_into(text, batch, row) {
            return;
        }
        if let Some(date) = (!has_time).then(|| civil::parse(text)).flatten() {
            batch.push_made(0, row, &text[..date.len]);
        }
        if self.layout.dated {
            text::push_level_of(&text[..memchr::memchr(b'\n', text).unwrap_or(text.len())], batch, LEVEL, row);
        }
        match &joined {
            Some(text) => batch.push_made(MESSAGE, row, text),
            None => batch.push(MESSAGE, row, first.text, Kind::Text),
        }
    }
}

impl Scanner for ContainerScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        let data = block.padded();
        let labels: Vec<_> =
            self.layout.labels.iter().map(|(_, value)| batch.make(|made| made.extend(value.bytes()))).collect();
        let (mut records, mut previous): ([Option<Record>; 2], _) = ([None, None], None);
        for line in lines(block.content()).filter(|line| !data[line.clone()].trim_ascii_start().is_empty()) {
            let Some(part) = self.layout.part(data, line.clone()) else {
                let shape = if self.layout.docker {
                    "a JSON object of log, stream and time"
                } else {
                    "a time, stdout or stderr, and F or P"
                };
                batch.reject(batch.rows(), line, format!("expected {shape}"));
                continue;
            };
            let (stream, is_last) = (stream_number(data, &part), part.is_last);
            let is_adjacent = previous.replace(stream) == Some(stream);
            match &mut records[stream] {
                Some(record) if !record.is_whole || (is_adjacent && self.layout.continues(data, &part)) => {
                    let joined = record.joined.get_or_insert_with(|| data[record.first.text.clone()].to_vec());
                    joined.extend(record.is_whole.then_some(b'\n'));
                    self.append(data, part.text, joined);
                    record.is_whole = is_last;
                }
                slot => {
                    let mut joined = (self.layout.docker && data[part.text.clone()].contains(&b'\\')).then(Vec::new);
                    joined.iter_mut().for_each(|joined| self.append(data, part.text.clone(), joined));
                    if let Some(done) =
                        slot.replace(Record { offset: line.start, first: part, joined, is_whole: is_last })
                    {
                        self.emit(data, done, &labels, batch);
                    }
                }
            }
            if let Some(done) = records[1 - stream].take_if(|record| record.is_whole) {
                self.emit(data, done, &labels, batch);
            }
        }
        records.into_iter().flatten().for_each(|record| self.emit(data, record, &labels, batch));
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

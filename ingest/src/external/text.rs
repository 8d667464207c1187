//! Text with a record on each line, compressed or not.

use std::ops::Range;

use arrow::array::ArrayRef;
use logmill_catalog::{Encoding, Error, ErrorKind, FileFormat, HiveType, Options, Result};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::fields::{Csv, Delimited};
use super::values::{Text, json_tree, nested, scalars};
use super::{Fault, Found, Input, Reading, binary_format};
use crate::batch::Batch;
use crate::format::{self, JsonScanner};
use crate::source::Block;

const CHUNK_BYTES: usize = 512 << 10;
/// Hive's separators for the levels below those that a table can choose.
const DEEP_SEPARATORS: [u8; 8] = [4, 5, 6, 7, 8, 11, 14, 15];

pub struct Layout {
    syntax: Syntax,
    header_lines: usize,
    footer_lines: usize,
    charset: Option<&'static encoding_rs::Encoding>,
}

enum Syntax {
    /// With how many parts a line has at most.
    Delimited(Delimited, usize),
    Csv(Csv),
    Regex(Regex),
    /// With each column's key.
    Json {
        keys: Vec<String>,
        forgives: bool,
    },
}

impl Layout {
    pub fn new(format: &FileFormat, table: &Options, columns: &[(String, HiveType)]) -> Result<Layout> {
        let get = |name: &str| {
            let found = table.iter().chain(&format.properties).find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.as_str())
        };
        let invalid = |name: &str, why: &str| Error::new(ErrorKind::InvalidOption, format!("{name} must be {why}"));
        let is_on = |name| get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let count = |name| get(name).map_or(Ok(0), |count| count.trim().parse().map_err(|_| invalid(name, "a count")));
        let charset = get("serialization.encoding").map(|label| {
            let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())
                .filter(|own| own.is_ascii_compatible());
            known.ok_or_else(|| invalid("serialization.encoding", "an encoding such as windows-1252"))
        });
        let charset = charset.transpose()?.filter(|charset| *charset != encoding_rs::UTF_8);
        // Hive takes a number as a byte, and of any other text the first character.
        let separator =
            |names: &[&str], default: u8| match names.iter().find_map(|name| get(name)).filter(|text| !text.is_empty())
            {
                None => vec![default],
                Some(text) if format.serde.ends_with("MultiDelimitSerDe") => text.into(),
                Some(text) if let Ok(byte) = text.parse::<i8>() => vec![byte as u8],
                Some(text) => text.bytes().take(text.ceil_char_boundary(1)).collect(),
            };
        let character = |name, default| get(name).and_then(|text| text.bytes().next()).unwrap_or(default);
        if get("line.delim").is_some_and(|text| !["\n", "10", "\r\n"].contains(&text)) {
            return Err(invalid("the end of a line", "'\\n', as in Hive"));
        }
        let encoding = format.encoding()?;
        let is_unread = |kind: &HiveType| {
            kind.to_string().contains("uniontype<")
                || (kind.is_nested() && matches!(encoding, Encoding::Csv | Encoding::Regex))
        };
        if let Some((name, kind)) = columns.iter().find(|(_, kind)| is_unread(kind)) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("column {name} is {kind}, which this format cannot hold"),
            ));
        }
        let syntax = match encoding {
            Encoding::Json => {
                let key = |(name, _): &(String, _)| get(&format!("mapping.{name}")).unwrap_or(name).to_lowercase();
                Syntax::Json { keys: columns.iter().map(key).collect(), forgives: is_on("ignore.malformed.json") }
            }
            Encoding::Csv => Syntax::Csv(Csv {
                separator: character("separatorChar", b','),
                quote: character("quoteChar", b'"'),
                escape: character("escapeChar", b'\\'),
            }),
            Encoding::Regex => {
                let pattern = format!("^(?:{})$", get("input.regex").ok_or_else(|| invalid("input.regex", "given"))?);
                let regex = RegexBuilder::new(&pattern).case_insensitive(is_on("input.regex.case.insensitive")).build();
                let regex = regex.map_err(|cause| invalid("input.regex", &format!("a regular expression: {cause}")))?;
                let is_whole = regex.captures_len() == columns.len() + 1;
                Syntax::Regex(
                    is_whole
                        .then_some(regex)
                        .ok_or_else(|| invalid("input.regex", "a pattern with a group for each column"))?,
                )
            }
            _ => {
                // The second spelling is Hive's own, up to version 2.
                let chosen = [
                    separator(&["field.delim", "serialization.format"], 1),
                    separator(&["collection.delim", "colelction.delim"], 2),
                    separator(&["mapkey.delim"], 3),
                ];
                let rules = Delimited {
                    separators: chosen.into_iter().chain(DEEP_SEPARATORS.map(|byte| vec![byte])).collect(),
                    escape: get("escape.delim").map(|_| separator(&["escape.delim"], b'\\')[0]),
                    null: get("serialization.null.format").unwrap_or("\\N").into(),
                    escapes_breaks: is_on("serialization.escape.crlf"),
                };
                Syntax::Delimited(
                    rules,
                    if is_on("serialization.last.column.takes.rest") { columns.len() } else { usize::MAX },
                )
            }
        };
        Ok(Layout {
            syntax,
            header_lines: count("skip.header.line.count")?,
            footer_lines: count("skip.footer.line.count")?,
            charset,
        })
    }
}

pub fn read(
    reading: &Reading,
    input: &Input,
    format: &FileFormat,
    bytes: Range<u64>,
    found: Found,
) -> Result<(), Fault> {
    let layout = Layout::new(format, &reading.properties, &reading.columns)?;
    let mut json = (JsonScanner::unflattened(), Batch::default());
    each_chunk(input, &layout, bytes, |chunk, offset| {
        let decoded = layout.charset.map(|charset| charset.decode_without_bom_handling(chunk).0);
        let chunk = decoded.as_ref().map_or(chunk, |text| text.as_bytes());
        let (rows, arrays) = match &layout.syntax {
            Syntax::Json { keys, forgives } => objects(reading, keys, *forgives, &mut json, chunk, offset)?,
            syntax => columns(reading, syntax, chunk)?,
        };
        found(rows, arrays.into_iter().map(Some).collect())
    })
}

/// Gives `take` whole lines, each with its newline, and where they start in the content.
fn each_chunk(
    input: &Input,
    layout: &Layout,
    bytes: Range<u64>,
    mut take: impl FnMut(&[u8], u64) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut content = input.open()?;
    if content.is_parquet() || [".lzo", ".lzo_deflate", ".lz4"].iter().any(|end| input.name.ends_with(end)) {
        return Err(
            if content.is_parquet() { "it is a Parquet file" } else { "its compression is not supported" }.into()
        );
    }
    // Only the whole file tells which lines are its first and last.
    let is_divided = content.is_plain() && layout.footer_lines == 0 && layout.header_lines <= 1;
    if !is_divided && bytes.start > 0 {
        return Ok(());
    }
    let end = if is_divided && bytes.end < input.len { bytes.end } else { u64::MAX };
    // The line that begins before the part, or ends just there, is the last part's.
    let (mut offset, mut skipped) = bytes.start.checked_sub(1).map_or((0, layout.header_lines), |before| (before, 1));
    content.seek(offset)?;
    content.expect(end);
    let mut buffer = Vec::new();
    while offset < end {
        let filled = buffer.len();
        buffer.resize(filled + CHUNK_BYTES, 0);
        let read = content.fill(&mut buffer[filled..])?;
        buffer.truncate(filled + read);
        buffer.extend((read < CHUNK_BYTES && buffer.last().is_some_and(|last| *last != b'\n')).then_some(b'\n'));
        // As in Hadoop, a carriage return by itself ends a line too.
        let mut at = filled.saturating_sub(1);
        while let Some(found) = memchr::memchr(b'\r', &buffer[at..]) {
            at += found + 1;
            if buffer.get(at).is_some_and(|next| *next != b'\n') {
                buffer[at - 1] = b'\n';
            }
        }
        if let Some(format) = binary_format(&buffer).filter(|_| offset == 0) {
            return Err(format!("it is {format}: see that the table is STORED AS it should be").into());
        }
        let line_end = |at: usize| memchr::memchr(b'\n', &buffer[at..]).map(|newline| at + newline + 1);
        let mut start = if offset == 0 && buffer.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        while let Some(next) = line_end(start).filter(|_| skipped > 0) {
            (start, skipped) = (next, skipped - 1);
        }
        let whole = memchr::memrchr_iter(b'\n', &buffer[start..])
            .nth(layout.footer_lines)
            .map_or(start, |last| start + last + 1);
        let whole = if end - offset < whole as u64 {
            line_end((end - offset - 1) as usize).unwrap_or(whole).max(start)
        } else {
            whole
        };
        if start < whole {
            take(&buffer[start..whole], offset + start as u64)?;
        }
        buffer.drain(..whole);
        offset += whole as u64;
        match buffer.len() {
            _ if read < CHUNK_BYTES => break,
            ..=Block::MAX_RECORD_BYTES => {}
            _ => return Err(format!("the line at byte {offset} is longer than 16 MiB").into()),
        }
    }
    Ok(())
}

fn columns(reading: &Reading, syntax: &Syntax, chunk: &[u8]) -> Result<(usize, Vec<ArrayRef>), Fault> {
    let (needed, mut rows) = (reading.wanted.iter().max().map_or(0, |last| last + 1), 0);
    let (mut texts, mut row) = (vec![Vec::<Text>::new(); reading.wanted.len()], Vec::<Text>::new());
    for line in
        memchr::memchr_iter(b'\n', chunk).scan(0, |start, end| Some(&chunk[std::mem::replace(start, end + 1)..end]))
    {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        row.clear();
        match syntax {
            Syntax::Delimited(rules, parts) => row.extend(
                rules
                    .split(line, 0, *parts)
                    .take(needed)
                    .zip(&reading.columns)
                    .map(|(text, (_, kind))| if kind.is_nested() { Some(text.into()) } else { rules.scalar(text) }),
            ),
            Syntax::Csv(rules) => row.extend(rules.split(line).take(needed).map(Some)),
            Syntax::Regex(regex) if let Some(groups) = regex.captures(line) => {
                row.extend(groups.iter().skip(1).map(|group| Some(group?.as_bytes().into())))
            }
            _ => {}
        }
        texts
            .iter_mut()
            .zip(&reading.wanted)
            .for_each(|(texts, &at)| texts.push(row.get_mut(at).and_then(Option::take)));
        rows += 1;
    }
    let array = |(texts, (_, kind)): (&Vec<Text>, &(String, HiveType))| match syntax {
        Syntax::Delimited(rules, _) if kind.is_nested() => tree(texts, kind, |text| rules.value(text, kind, 1)),
        _ => scalars(texts, kind),
    };
    Ok((rows, texts.iter().zip(reading.wanted()).map(array).collect::<Result<_, _>>()?))
}

fn objects(
    reading: &Reading,
    keys: &[String],
    forgives: bool,
    (scanner, batch): &mut (JsonScanner, Batch),
    chunk: &[u8],
    offset: u64,
) -> Result<(usize, Vec<ArrayRef>), Fault> {
    // A file with ever new keys would fill the memory with what the scanner remembers.
    if batch.fields.len() > format::MAX_REMEMBERED_FIELDS {
        (*scanner, *batch) = (JsonScanner::unflattened(), Batch::default());
    }
    let mut block = Block::of(chunk);
    format::scan(scanner, &mut block, batch);
    if let Some(bad) = batch.rejected.first().filter(|_| !forgives) {
        let at = offset + bad.span.start as u64;
        return Err(format!(
            "the line at byte {at}: {}. Set 'ignore.malformed.json' = 'true' to pass over such lines",
            bad.reason
        )
        .into());
    }
    let array = |&at: &usize| {
        let (mut texts, kind) = (vec![None; batch.rows()], &reading.columns[at].1);
        let cells =
            batch.fields.iter().filter(|field| field.path.to_lowercase() == keys[at]).flat_map(|field| &field.cells);
        cells.for_each(|cell| texts[cell.row as usize] = Some(cell.text(block.all()).into()));
        let exact_levels = if kind.to_string().contains("decimal(") { HiveType::MAX_DEPTH + 1 } else { 0 };
        if kind.is_nested() { tree(&texts, kind, |text| json_tree(text, exact_levels)) } else { scalars(&texts, kind) }
    };
    Ok((batch.rows(), reading.wanted.iter().map(array).collect::<Result<_, _>>()?))
}

fn tree(texts: &[Text], kind: &HiveType, parse: impl Fn(&[u8]) -> Value) -> Result<ArrayRef, Fault> {
    let values: Vec<_> = texts.iter().map(|text| text.as_deref().map_or(Value::Null, &parse)).collect();
    nested(&values.iter().collect::<Vec<_>>(), kind)
}

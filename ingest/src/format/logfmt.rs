//! logfmt: `key=value key="quoted value" flag`, one record to a line.

use super::json_text::{self, Fault, skip_blanks};
use super::{Scanner, first_record, line_end};
use crate::batch::{Batch, FieldId, Kind};
use crate::simd::{self, Kernel, Lanes, WINDOW, Window};
use crate::source::Block;

const GUESSES: usize = 4;

#[derive(Default)]
pub struct LogfmtScanner {
    /// By field: the keys that came after it, the latest first.
    followers: Vec<[Guess; GUESSES]>,
    first: [Guess; GUESSES],
}

/// A key with its `=`.
#[derive(Clone, Copy, Default)]
struct Guess {
    window: Window,
    /// 0 if it is not in use.
    len: u32,
    field: u32,
}

impl Scanner for LogfmtScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        simd::dispatch(Lines(self, block, batch));
        // auditd has its time in `msg=audit(1740823200.123:45):`, and firewalls theirs in `date=… time=…`.
        let data = block.content();
        let mut times = Vec::new();
        for cell in batch.cells_of("msg").iter().chain(batch.shadowed_of("msg")) {
            let audit =
                data.get(cell.span()).and_then(|text| text.strip_prefix(b"audit(")?.split(|&byte| byte == b':').next());
            times.extend(audit.map(|time| (cell.row, time.to_vec())));
        }
        for date in batch.cells_of("date") {
            let clocks = batch.cells_of("time");
            let clock =
                clocks.binary_search_by_key(&date.row, |cell| cell.row).ok().and_then(|at| data.get(clocks[at].span()));
            let halves = data.get(date.span()).zip(clock.filter(|clock| clock.get(2) == Some(&b':')));
            times.extend(halves.map(|(day, clock)| (date.row, [day, b" ", clock].concat())));
        }
        batch.add_times(times);
    }
}

struct Lines<'a>(&'a mut LogfmtScanner, &'a Block, &'a mut Batch);

impl Kernel for Lines<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Lines(scanner, block, batch) = self;
        let (data, mut at) = (block.padded(), 0);
        while let Some(start) = first_record(block, at) {
            let row = batch.row(start);
            at = 1 + scanner.line(lanes, data, start, batch, row).unwrap_or_else(|fault| {
                batch.reject(row as usize, start..line_end(data, start), fault.describe(data, start));
                line_end(data, start)
            });
        }
    }
}

impl LogfmtScanner {
    /// Returns where the line's newline is.
    #[inline(always)]
    fn line<L: Lanes>(
        &mut self,
        lanes: L,
        data: &[u8],
        mut at: usize,
        batch: &mut Batch,
        row: u32,
    ) -> Result<usize, Fault> {
        let mut previous: Option<FieldId> = None;
        while data[at] != b'\n' {
            let (here, mut known) = (simd::window(data, at), None);
            for guess in previous.map_or(&self.first, |previous| &self.followers[previous]) {
                if guess.len != 0 && lanes.equal(here, &guess.window).trailing_ones() >= guess.len {
                    known = Some((guess.field as FieldId, at + guess.len as usize));
                    break;
                }
            }
            let (field, value) = match known {
                Some(known) => known,
                None => self.learn(data, at, previous, batch)?,
            };
            let end = match (data[value - 1], data[value]) {
                (b'=', b'"') => {
                    let end = lanes.find(data, value + 1, *b"\"\\\n");
                    let (span, end) =
                        if data[end] == b'"' { (value + 1..end, end + 1) } else { escaped(data, value, batch)? };
                    batch.put(field, row, span, Kind::Text);
                    end
                }
                (b'=', b'\'') if data[lanes.find(data, value + 1, *b"'\n")] == b'\'' => {
                    let end = lanes.find(data, value + 1, *b"'\n");
                    batch.put(field, row, value + 1..end, Kind::Text);
                    end + 1
                }
                (b'=', _) => {
                    let end = lanes.find(data, value, *b" \t\r\n");
                    match end - value {
                        0 => batch.put_null(field, row),
                        _ => batch.put(field, row, value..end, Kind::of_bare(&data[value..end])),
                    }
                    end
                }
                _ => {
                    let span = batch.make(|made| made.extend(b"true"));
                    batch.put(field, row, span, Kind::Bool);
                    value
                }
            };
            (previous, at) = (Some(field), skip_blanks(data, end));
        }
        Ok(at)
    }

    /// Parses the key at `at`. Returns its field, and where its value starts.
    #[inline(never)]
    fn learn(
        &mut self,
        data: &[u8],
        at: usize,
        previous: Option<FieldId>,
        batch: &mut Batch,
    ) -> Result<(FieldId, usize), Fault> {
        let end = at + data[at..].iter().take_while(|&&byte| byte > b' ' && !b"=\"".contains(&byte)).count();
        // A word alone is a flag, but a line that starts with one is some other text.
        let is_flag = previous.is_some() && data[end].is_ascii_whitespace();
        if end == at || !(data[end] == b'=' || is_flag) {
            return Err(Fault::expected("key=value", at));
        }
        let field = batch.field(&String::from_utf8_lossy(&data[at..end]));
        self.followers.resize(batch.fields.len(), Default::default());
        if !is_flag && end - at < WINDOW {
            let guesses = previous.map_or(&mut self.first, |previous| &mut self.followers[previous]);
            guesses.rotate_right(1);
            guesses[0] = Guess { window: *simd::window(data, at), len: (end + 1 - at) as u32, field: field as u32 };
        }
        Ok((field, end + usize::from(!is_flag)))
    }
}

/// JSON's escapes are undone. A value with others, such as a Windows path, stays as written.
fn escaped(data: &[u8], quote: usize, batch: &mut Batch) -> Result<(std::ops::Range<usize>, usize), Fault> {
    json_text::escaped(data, quote, batch).or_else(|_| {
        let end =
            json_text::closing_quote(data, quote).ok_or(Fault::expected("a closing quote", line_end(data, quote)))?;
        Ok((quote + 1..end, end + 1))
    })
}

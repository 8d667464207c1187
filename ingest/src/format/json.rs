//! JSON records, one to a line.
//!
//! Records of one log have much the same keys in much the same order. So each key remembers those that followed it,
//! and the next one is usually confirmed with one comparison, without being parsed or hashed.

use std::ops::Range;

use foldhash::HashMap;

use super::json_text::{self, Fault, skip_blanks};
use super::{Scanner, first_record, line_end};
use crate::batch::{Batch, FieldId, Kind};
use crate::number;
use crate::simd::{self, Kernel, Lanes, WINDOW, Window};
use crate::source::Block;

/// An object under a longer path stays JSON text, which bounds both nesting and the memory that paths take.
const MAX_PATH_BYTES: usize = 512;
/// A block of ordinary size cannot reach this. One huge record can.
const MAX_KEYS: usize = 250_000;
const GUESSES: usize = 4;

type KeyId = u32;
/// The key that whole records are the value of. As a guess, it matches nothing.
const ROOT: KeyId = 0;

/// One spelling of a key in one object: all that stands between two values, such as `, "level": `.
struct Key {
    window: Window,
    /// The bytes of `window` that count.
    mask: u32,
    len: u32,
    field: u32,
    /// The keys seen next, and those seen first in this key's own object. The latest comes first.
    guesses: [[KeyId; GUESSES]; 2],
    /// What the window has no room for.
    rest: Box<[u8]>,
}

pub struct JsonScanner {
    keys: Vec<Key>,
    /// By the enclosing object's field, then by spelling.
    known: HashMap<u32, HashMap<Box<[u8]>, KeyId>>,
    open_objects: Vec<KeyId>,
    /// The fields of the format around the JSON. Keys of the same names are put under `log`.
    outer_fields: Vec<String>,
    max_path_bytes: usize,
}

impl Default for JsonScanner {
    fn default() -> Self {
        // Its length keeps it from ever matching as a guess.
        let root = Key {
            window: [b'\n'; WINDOW],
            mask: u32::MAX,
            len: u32::MAX,
            field: u32::MAX,
            guesses: Default::default(),
            rest: Box::new([]),
        };
        JsonScanner {
            keys: vec![root],
            known: HashMap::default(),
            open_objects: Vec::new(),
            outer_fields: Vec::new(),
            max_path_bytes: MAX_PATH_BYTES,
        }
    }
}

impl Scanner for JsonScanner {
    fn scan(&mut self, block: &Block, batch: &mut Batch) {
        simd::dispatch(Lines(self, block, batch));
    }

    fn size(&self) -> usize {
        self.keys.len()
    }
}

struct Lines<'a>(&'a mut JsonScanner, &'a Block, &'a mut Batch);

impl Kernel for Lines<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Lines(scanner, block, batch) = self;
        let data = block.padded();
        let mut at = 0;
        while let Some(line) = first_record(block, at) {
            let first_row = batch.rows();
            let mut next = line;
            at = loop {
                let row = batch.row(next);
                match scanner.object(lanes, data, next, 0, batch, row) {
                    Ok(end) if data[end] == b'\n' => break end + 1,
                    Ok(end) => next = skip_blanks(data, end),
                    Err(fault) => {
                        let end = line_end(data, line);
                        batch.reject(first_row, line..end, fault.describe(data, line));
                        break end + 1;
                    }
                }
                if data[next] == b'\n' {
                    break next + 1;
                }
            };
        }
    }
}

impl JsonScanner {
    /// For JSON that is a value in another format, whose own fields are `outer_fields`.
    pub fn inside(outer_fields: Vec<String>) -> Self {
        JsonScanner { outer_fields, ..JsonScanner::default() }
    }

    /// It leaves every object inside a record as JSON text.
    pub fn unflattened() -> Self {
        JsonScanner { max_path_bytes: 0, ..JsonScanner::default() }
    }

    /// Adds the members of `text` to a row, if it is one JSON object.
    pub fn scan_into(&mut self, text: &[u8], batch: &mut Batch, row: u32) -> bool {
        let copy = Block::of(text);
        let data = copy.padded();
        json_text::skip_value(simd::Portable, data, 0).is_ok_and(|end| skip_blanks(data, end) == text.len()) && {
            let base = batch.make(|made| made.extend_from_slice(text)).start;
            self.object(simd::Portable, data, 0, base, batch, row).is_ok()
        }
    }

    /// Reads the object at `at` into `row`, and returns where it ends. `data` lies at `base` among the block's bytes.
    #[inline(always)]
    fn object<L: Lanes>(
        &mut self,
        lanes: L,
        data: &[u8],
        mut at: usize,
        base: usize,
        batch: &mut Batch,
        row: u32,
    ) -> Result<usize, Fault> {
        if data[at] != b'{' {
            return Err(Fault::expected("a JSON object", at));
        }
        at += 1;
        self.open_objects.clear();
        let (mut owner, mut previous, mut first) = (ROOT, ROOT, true);
        loop {
            let guessed = if data[at] == b'}' { None } else { self.guess(lanes, data, at, previous, first) };
            let id = match guessed {
                Some(id) => id,
                None if data[skip_blanks(data, at)] == b'}' => {
                    at = skip_blanks(data, at) + 1;
                    let Some(outer) = self.open_objects.pop() else { return Ok(at) };
                    (previous, first, owner) = (owner, false, outer);
                    continue;
                }
                None => self.learn(data, at, owner, previous, first, batch)?,
            };
            let key = &self.keys[id as usize];
            let field = key.field as FieldId;
            at += key.len as usize;
            (previous, first) = (id, false);
            if data[at] != b'"' {
                at = skip_blanks(data, at);
            }
            let (span, kind): (Range<usize>, Kind) = match data[at] {
                b'"' => {
                    let end = lanes.find(data, at + 1, *b"\"\\\n");
                    let (span, after) = if data[end] == b'"' {
                        (base + at + 1..base + end, end + 1)
                    } else {
                        json_text::escaped(data, at, batch)?
                    };
                    batch.put(field, row, span, Kind::Text);
                    at = after;
                    continue;
                }
                b'{' if batch.fields[field].path.len() < self.max_path_bytes => {
                    self.open_objects.push(owner);
                    (owner, first, at) = (id, true, at + 1);
                    continue;
                }
                b'{' | b'[' => (at..json_text::skip_value(lanes, data, at)?, Kind::Json),
                b'0'..=b'9' => {
                    let (end, kind) = number::scan(data, at).ok_or(Fault::expected("a number", at))?;
                    (at..end, kind)
                }
                _ => match json_text::scalar(data, at)? {
                    (end, Some(kind)) => (at..end, kind),
                    (end, None) => {
                        batch.put_null(field, row);
                        at = end;
                        continue;
                    }
                },
            };
            at = span.end;
            batch.put(field, row, base + span.start..base + span.end, kind);
        }
    }

    #[inline(always)]
    fn guess<L: Lanes>(&self, lanes: L, data: &[u8], at: usize, previous: KeyId, first: bool) -> Option<KeyId> {
        let here = simd::window(data, at);
        for &id in &self.keys[previous as usize].guesses[usize::from(first)] {
            let key = &self.keys[id as usize];
            if !lanes.equal(here, &key.window) & key.mask == 0
                && (key.len as usize <= WINDOW || (id != ROOT && data[at + WINDOW..].starts_with(&key.rest)))
            {
                return Some(id);
            }
        }
        None
    }

    /// Parses the key at `at`, and makes it the first guess for next time.
    #[inline(never)]
    fn learn(
        &mut self,
        data: &[u8],
        at: usize,
        owner: KeyId,
        previous: KeyId,
        first: bool,
        batch: &mut Batch,
    ) -> Result<KeyId, Fault> {
        let mut quote = skip_blanks(data, at);
        if !first {
            if data[quote] != b',' {
                return Err(Fault::expected("a comma or }", quote));
            }
            quote = skip_blanks(data, quote + 1);
        }
        let (name, end) = json_text::key(simd::Portable, data, quote)?;
        let spelling = &data[at..end];
        let parent = self.keys[owner as usize].field;
        let siblings = self.known.entry(parent).or_default();
        let id = match siblings.get(spelling) {
            Some(&id) => id,
            None if self.keys.len() >= MAX_KEYS => {
                return Err(Fault::expected("at most 250,000 fields in a record", quote));
            }
            None => {
                let mut path = batch
                    .fields
                    .get(parent as usize)
                    .map_or_else(Vec::new, |parent| format!("{}.", parent.path).into_bytes());
                json_text::unescape(&data[name], &mut path);
                let path = String::from_utf8_lossy(&path);
                let is_taken = self.outer_fields.iter().any(|outer| *outer == path);
                let field = batch.field(&if is_taken { format!("log.{path}").into() } else { path }) as u32;
                let kept = spelling.len().min(WINDOW);
                let (window, mask) = (*simd::window(data, at), u32::MAX >> (WINDOW - kept));
                let id = self.keys.len() as KeyId;
                self.keys.push(Key {
                    window,
                    mask,
                    len: spelling.len() as u32,
                    field,
                    guesses: Default::default(),
                    rest: spelling[kept..].into(),
                });
                siblings.insert(spelling.into(), id);
                id
            }
        };
        let guesses = &mut self.keys[previous as usize].guesses[usize::from(first)];
        guesses.rotate_right(1);
        guesses[0] = id;
        Ok(id)
    }
}

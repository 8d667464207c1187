//! A row group's text values, made into a dictionary as they arrive.
//!
//! Values are hashed, compared and copied a whole window at a time, with the bytes past their end masked off. Most
//! fit one window, so nothing branches on their length, which is what makes a general hash table slow here.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use crate::simd::{self, Kernel, Lanes, WINDOW, window};

/// After this many values, a column whose values hardly repeat stops being hashed.
const TRIAL_VALUES: usize = 16_384;
/// A dictionary this small stays in the cache.
const CACHED_BYTES: usize = 8192;
const LENGTH_BYTES: usize = 4;
/// Hashes are worked out this many ahead, so that the cache misses of their slots overlap.
const AHEAD: usize = 64;

/// Random, so that no input can be made to collide. The files do not depend on them.
static SEEDS: LazyLock<Words> =
    LazyLock::new(|| [0, 1, 2, 3].map(|n| foldhash::quality::RandomState::default().hash_one(n)));

type Words = [u64; WINDOW / 8];

#[derive(Default)]
pub struct Texts {
    /// The entries as a dictionary page has them, each after its length. What follows `used` is room to spare.
    bytes: Vec<u8>,
    used: usize,
    /// Where each entry's length is.
    starts: Vec<u32>,
    /// Each value's entry. Without a dictionary, every value is an entry.
    keys: Vec<u32>,
    /// Open addressing. Its size is a power of two.
    slots: Vec<Slot>,
    plain: bool,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Never 0 in a slot that is in use.
    hash: u32,
    key: u32,
    /// Where the entry is, which saves a cache miss in `starts`.
    start: u32,
}

impl Texts {
    /// Empties it, and keeps its memory.
    pub fn reset(&mut self, plain: bool) {
        self.starts.clear();
        self.keys.clear();
        self.slots.fill(Slot::default());
        (self.used, self.plain) = (0, plain);
    }

    /// Drops the first `count` values of text that has no dictionary.
    pub fn forget(&mut self, count: usize) {
        let (data, spans) = gathered(self.keys[count..].iter().map(|&key| self.entry(key)));
        self.slots = Vec::new();
        self.reset(true);
        self.extend_from(&data, &spans, Range::clone);
    }

    /// Adds values that lie anywhere.
    pub fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let (data, spans) = gathered(values);
        self.extend_from(&data, &spans, Range::clone);
    }

    /// Adds values that lie in `data`, which has a window to spare after each of them.
    pub fn extend_from<T>(&mut self, data: &[u8], values: &[T], span: impl Fn(&T) -> Range<usize>) {
        simd::dispatch(Extend(self, data, values, span));
    }

    #[inline(always)]
    fn look_up<L: Lanes, T>(&mut self, lanes: L, data: &[u8], values: &[T], span: impl Fn(&T) -> Range<usize>) {
        self.make_room(values.len());
        let (mut hashes, mut keys, last_slot, seeds) = ([0; AHEAD], [0; AHEAD], self.slots.len() - 1, *SEEDS);
        for (value, hash) in values.iter().zip(&mut hashes) {
            *hash = hash_of(data, span(value), &seeds);
            lanes.prefetch(&self.slots[*hash as usize & last_slot]);
        }
        if self.used > CACHED_BYTES {
            for hash in &hashes[..values.len()] {
                lanes.prefetch(&self.bytes[self.slots[*hash as usize & last_slot].start as usize]);
            }
        }
        for ((value, hash), key) in values.iter().zip(hashes).zip(&mut keys) {
            let mut at = hash as usize & last_slot;
            *key = loop {
                let slot = self.slots[at];
                if slot.hash == hash && self.entry_is(lanes, slot.start, data, span(value)) {
                    break slot.key;
                }
                if slot.hash == 0 {
                    self.slots[at] = Slot { hash, start: self.used as u32, key: self.add(data, span(value)) };
                    break self.slots[at].key;
                }
                at = (at + 1) & last_slot;
            };
        }
        self.keys.extend_from_slice(&keys[..values.len()]);
    }

    /// A small table is kept nearly empty, since every collision costs a mispredicted branch.
    fn make_room(&mut self, more: usize) {
        let entries = self.starts.len() + more;
        let wanted = (entries * 4).min(2048).max(entries * 2);
        if wanted > self.slots.len() {
            let old = std::mem::replace(&mut self.slots, vec![Slot::default(); wanted.next_power_of_two()]);
            let last_slot = self.slots.len() - 1;
            for slot in old.into_iter().filter(|slot| slot.hash != 0) {
                let mut at = slot.hash as usize & last_slot;
                while self.slots[at].hash != 0 {
                    at = (at + 1) & last_slot;
                }
                self.slots[at] = slot;
            }
        }
    }

    #[inline(always)]
    fn entry_is<L: Lanes>(&self, lanes: L, start: u32, data: &[u8], span: Range<usize>) -> bool {
        let (start, len) = (start as usize + LENGTH_BYTES, span.end - span.start);
        self.bytes[start - LENGTH_BYTES..start] == (len as u32).to_le_bytes()
            && lanes.same(&self.bytes, start, data, span)
    }

    #[inline(always)]
    fn add(&mut self, data: &[u8], span: Range<usize>) -> u32 {
        let (key, len, start) = (self.starts.len() as u32, span.end - span.start, self.used + LENGTH_BYTES);
        if self.bytes.len() < start + len + WINDOW {
            self.bytes.resize((start + len + WINDOW) * 5 / 4, 0);
        }
        self.bytes[self.used..start].copy_from_slice(&(len as u32).to_le_bytes());
        match len {
            0..=WINDOW => self.bytes[start..start + WINDOW].copy_from_slice(window(data, span.start)),
            _ => self.bytes[start..start + len].copy_from_slice(&data[span]),
        }
        self.starts.push(self.used as u32);
        self.used = start + len;
        key
    }

    pub fn keys(&self) -> &[u32] {
        &self.keys
    }

    #[inline]
    pub fn entry(&self, key: u32) -> &[u8] {
        let end = self.starts.get(key as usize + 1).map_or(self.used, |&next| next as usize);
        &self.bytes[self.starts[key as usize] as usize + LENGTH_BYTES..end]
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.starts.len() as u32).map(|key| self.entry(key))
    }

    pub fn dictionary_page(&self) -> &[u8] {
        &self.bytes[..self.used]
    }

    /// Whether hashing was given up.
    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn suits_dictionary(&self) -> bool {
        !self.plain && self.starts.len() * 4 <= self.keys.len() * 3
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + 4 * (self.starts.capacity() + self.keys.capacity()) + size_of_val(&self.slots[..])
    }
}

/// The values end to end, with a window to spare, and their spans.
fn gathered<'a>(values: impl Iterator<Item = &'a [u8]>) -> (Vec<u8>, Vec<Range<usize>>) {
    let (mut data, mut spans) = (Vec::new(), Vec::new());
    for value in values {
        spans.push(data.len()..data.len() + value.len());
        data.extend_from_slice(value);
    }
    data.extend([0; WINDOW]);
    (data, spans)
}

struct Extend<'a, T, F>(&'a mut Texts, &'a [u8], &'a [T], F);

impl<T, F: Fn(&T) -> Range<usize>> Kernel for Extend<'_, T, F> {
    #[inline(always)]
    fn run<L: Lanes>(self, lanes: L) {
        let Extend(texts, data, values, span) = self;
        if texts.plain {
            for value in values {
                let key = texts.add(data, span(value));
                texts.keys.push(key);
            }
            return;
        }
        let tried = texts.keys.len() / TRIAL_VALUES;
        // A value that stands for a whole block, such as a label from its path, is looked up once.
        if let [first, .., last] = values
            && span(first) == span(last)
            && values.iter().all(|value| span(value) == span(first))
        {
            texts.look_up(lanes, data, &values[..1], &span);
            texts.keys.resize(texts.keys.len() + values.len() - 1, texts.keys[texts.keys.len() - 1]);
            return;
        }
        for values in values.chunks(AHEAD) {
            texts.look_up(lanes, data, values, &span);
        }
        texts.plain = texts.keys.len() / TRIAL_VALUES > tried && texts.starts.len() * 10 > texts.keys.len() * 9;
    }
}

#[inline(always)]
fn words(data: &[u8], at: usize) -> Words {
    let chunks = window(data, at).as_chunks::<8>().0;
    std::array::from_fn(|i| u64::from_le_bytes(chunks[i]))
}

/// Keeps the first `len` bytes of a window.
#[inline(always)]
fn mask(len: usize) -> Words {
    static EDGE: [[u8; WINDOW]; 2] = [[0xff; WINDOW], [0; WINDOW]];
    words(EDGE.as_flattened(), WINDOW - len.min(WINDOW))
}

#[inline(always)]
fn hash_of(data: &[u8], span: Range<usize>, seeds: &Words) -> u32 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    let (mut hash, mut at) = ((span.end - span.start) as u64, span.start);
    loop {
        let (given, mask) = (words(data, at), mask(span.end - at));
        let [a, b, c, d]: Words = std::array::from_fn(|i| given[i] & mask[i] ^ seeds[i]);
        hash = fold(a ^ hash, b) ^ fold(c, d);
        at += WINDOW;
        if at >= span.end {
            return (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1 << 31;
        }
    }
}

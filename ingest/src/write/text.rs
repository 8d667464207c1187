//! A row group's text values, made into a dictionary as they arrive.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// After this many values, a column whose values hardly repeat stops being hashed.
const TRIAL_VALUES: usize = 16_384;

#[derive(Default)]
pub struct Texts {
    /// The entries, end to end. Without a dictionary, every value is an entry.
    bytes: Vec<u8>,
    ends: Vec<u32>,
    /// Each value's entry.
    keys: Vec<u32>,
    table: HashTable<Entry>,
    hasher: RandomState,
    plain: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    len: u32,
    key: u32,
    hash: u32,
}

/// The table takes its slot from the low bits of a hash and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Texts {
    pub fn new(plain: bool) -> Texts {
        Texts { plain, ..Texts::default() }
    }

    #[inline]
    pub fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        if self.plain {
            return values.for_each(|value| _ = self.add(value));
        }
        let tried = self.keys.len() / TRIAL_VALUES;
        for value in values {
            let hash = self.hasher.hash_one(Raw(value)) as u32;
            let same = |entry: &Entry| &self.bytes[entry.start as usize..][..entry.len as usize] == value;
            match self.table.find(spread(hash), same) {
                Some(entry) => self.keys.push(entry.key),
                None => {
                    let entry =
                        Entry { start: self.bytes.len() as u32, len: value.len() as u32, key: self.add(value), hash };
                    self.table.insert_unique(spread(hash), entry, |entry| spread(entry.hash));
                }
            }
        }
        if self.keys.len() / TRIAL_VALUES > tried && self.ends.len() * 10 > self.keys.len() * 9 {
            (self.plain, self.table) = (true, HashTable::new());
        }
    }

    #[inline(always)]
    fn add(&mut self, value: &[u8]) -> u32 {
        let key = self.ends.len() as u32;
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len() as u32);
        self.keys.push(key);
        key
    }

    pub fn keys(&self) -> &[u32] {
        &self.keys
    }

    #[inline]
    pub fn entry(&self, key: u32) -> &[u8] {
        let start = key.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.bytes[start as usize..self.ends[key as usize] as usize]
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.ends.len() as u32).map(|key| self.entry(key))
    }

    /// Whether hashing was given up.
    pub fn is_plain(&self) -> bool {
        self.plain
    }

    pub fn suits_dictionary(&self) -> bool {
        !self.plain && self.ends.len() * 4 <= self.keys.len() * 3
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.capacity() + 4 * (self.ends.capacity() + self.keys.capacity()) + self.table.allocation_size()
    }
}

/// Hashes without the length prefix that a slice would add.
struct Raw<'a>(&'a [u8]);

impl std::hash::Hash for Raw<'_> {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

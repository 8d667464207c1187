//! The hashes of stored files and of loaded ranges.

use twox_hash::{XxHash3_64, XxHash3_128};

/// Hashes a stream of bytes.
#[derive(Default, Clone)]
pub struct Hasher(XxHash3_128);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    /// The stored form, which starts with the hash's name.
    pub fn finish(&self) -> String {
        format!("xxh3-128:{:032x}", self.0.finish_128())
    }
}

/// One entry of [`Source::head`](crate::Source::head).
pub fn hash_line(line: &[u8]) -> u64 {
    XxHash3_64::oneshot(line)
}

//! The framing that Hadoop puts around Snappy, in files named `.snappy`.

use std::io::{self, BufRead, Cursor, Read};

/// Hadoop's own are 256 KiB.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// Each block has its plain length, then chunks that each have their packed length.
pub struct SnappyBlocks<R> {
    packed: R,
    left_in_block: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> SnappyBlocks<R> {
    pub fn new(packed: R) -> Self {
        SnappyBlocks { packed, left_in_block: 0, chunk: Cursor::default() }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.packed.read_exact(&mut bytes).map(|()| u32::from_be_bytes(bytes) as usize)
    }
}

impl<R: BufRead> Read for SnappyBlocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.left_in_block == 0 {
                if self.packed.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.left_in_block = self.length()?;
                continue;
            }
            let (len, mut packed) = (self.length()?.min(MAX_CHUNK_BYTES), Vec::new());
            self.packed.by_ref().take(len as u64).read_to_end(&mut packed)?;
            if snap::raw::decompress_len(&packed)? > self.left_in_block.min(MAX_CHUNK_BYTES) || packed.is_empty() {
                return Err(io::Error::other("a chunk does not fit its block"));
            }
            self.chunk = Cursor::new(snap::raw::Decoder::new().decompress_vec(&packed)?);
            self.left_in_block -= self.chunk.get_ref().len();
        }
        self.chunk.read(buffer)
    }
}

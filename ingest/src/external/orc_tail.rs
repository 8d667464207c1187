//! An ORC file with the gaps in its tail filled. Hive 0.11 wrote no length of the metadata, and until 0.13 a decimal had
//! no precision or scale. `orc-rust` needs all three.

use std::io::{self, Read};

use bytes::Bytes;
use logmill_storage::Blob;
use orc_rust::compression::Decompressor;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::read_metadata;
use prost::Message;

use super::Fault;

/// What ORC's own reader takes for a decimal that states none.
pub const USUAL_SCALE: u8 = 10;
const CHUNK_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Mended {
    file: Blob,
    /// Where the footer starts. `tail` takes the place of the rest.
    body: u64,
    tail: Bytes,
}

impl Mended {
    /// A decimal with no scale gets `scale`.
    pub fn new(file: Blob, scale: u8) -> Result<Mended, Fault> {
        let end = file.read(file.len().saturating_sub(256)..file.len())?;
        let written = end.split_last().and_then(|(len, rest)| rest.get(rest.len().checked_sub((*len).into())?..));
        let script = written
            .and_then(|written| PostScript::decode(written).ok())
            .filter(|script| script.footer_length.is_some());
        let (script, len) = script.zip(written.map(<[u8]>::len)).ok_or("it does not end as an ORC file does")?;
        let footer_end = file.len() - 1 - len as u64;
        let body = footer_end.checked_sub(script.footer_length()).ok_or("it is cut short")?;

        // The library tells a file's compression only along with a footer that it has read.
        let empty =
            Footer { types: vec![Type { kind: Some(Kind::Struct.into()), ..Type::default() }], ..Footer::default() };
        let tail = encode(&empty, PostScript { metadata_length: None, ..script.clone() });
        let compression = read_metadata(&mut Mended { file: file.clone(), body: 0, tail })?.compression();
        let mut plain = Vec::new();
        Decompressor::new(file.read(body..footer_end)?, compression, Vec::new()).read_to_end(&mut plain)?;
        let mut footer = Footer::decode(&plain[..])?;
        if footer.types.first().is_none_or(|root| root.kind() != Kind::Struct) {
            return Err("it holds bare values, and not rows with columns".into());
        }
        for decimal in footer.types.iter_mut().filter(|own| own.kind() == Kind::Decimal && own.precision() == 0) {
            (decimal.precision, decimal.scale) = (Some(38), Some(scale.into()));
        }
        Ok(Mended { file, body, tail: encode(&footer, script) })
    }
}

fn encode(footer: &Footer, script: PostScript) -> Bytes {
    let mut tail = footer.encode_to_vec();
    if script.compression() != CompressionKind::None {
        // Each chunk's header has its length, and a bit for "stored as it is".
        let size = CHUNK_BYTES.min(script.compression_block_size.map_or(usize::MAX, |size| size as usize)).max(1);
        tail = tail
            .chunks(size)
            .flat_map(|chunk| [&(chunk.len() as u32 * 2 + 1).to_le_bytes()[..3], chunk].concat())
            .collect();
    }
    let lengths = (Some(tail.len() as u64), Some(script.metadata_length()));
    let script = PostScript { footer_length: lengths.0, metadata_length: lengths.1, ..script }.encode_to_vec();
    [&tail[..], &script, &[script.len() as u8]].concat().into()
}

impl ChunkReader for Mended {
    type T = io::Cursor<Bytes>;

    fn len(&self) -> u64 {
        self.body + self.tail.len() as u64
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start)).map(io::Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let end = start.checked_add(length).filter(|end| *end <= self.len()).ok_or(io::ErrorKind::UnexpectedEof)?;
        let body = self.file.read(start.min(self.body)..end.min(self.body))?;
        let tail = &self.tail[start.saturating_sub(self.body) as usize..end.saturating_sub(self.body) as usize];
        Ok(if tail.is_empty() { body } else { [&body[..], tail].concat().into() })
    }
}

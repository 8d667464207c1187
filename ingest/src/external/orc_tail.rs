//! An ORC file with its footers as `orc-rust` needs them. Hive 0.11 wrote no length of the metadata, until 0.13 a decimal
//! had no precision or scale, and Java has names of its own for time zones.

use std::io::{self, Read};

use bytes::Bytes;
use logmill_storage::Blob;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, StripeFooter, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::read_metadata;
use prost::Message;

use super::Fault;

/// What ORC's own reader takes for a decimal that states none.
pub const USUAL_SCALE: u8 = 10;
const JAVA_ZONES: &str = "AET=Australia/Sydney AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CST=America/Chicago \
                          CTT=Asia/Shanghai ECT=Europe/Paris IST=Asia/Kolkata JST=Asia/Tokyo NST=Pacific/Auckland \
                          PST=America/Los_Angeles VST=Asia/Ho_Chi_Minh";
const CPP_WRITER: u32 = 1;
const CHUNK_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Mended {
    file: Blob,
    /// Where the footer starts. `tail` takes the place of the rest.
    body: u64,
    tail: Bytes,
    compression: Option<Compression>,
    script: PostScript,
    /// Where each stripe's footer starts.
    stripe_footers: Vec<u64>,
    /// Written with ORC's C++ library, as Arrow does.
    pub is_from_cpp: bool,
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
        let mut mended = Mended {
            file,
            body: 0,
            tail,
            compression: None,
            script: script.clone(),
            stripe_footers: Vec::new(),
            is_from_cpp: false,
        };
        mended.compression = read_metadata(&mut mended)?.compression();
        let mut footer: Footer = mended.decode(mended.file.read(body..footer_end)?)?;
        if footer.types.first().is_none_or(|root| root.kind() != Kind::Struct) {
            return Err("it holds bare values, and not rows with columns".into());
        }
        for decimal in footer.types.iter_mut().filter(|own| own.kind() == Kind::Decimal && own.precision() == 0) {
            (decimal.precision, decimal.scale) = (Some(38), Some(scale.into()));
        }
        let starts = footer
            .stripes
            .iter()
            .map(|own| own.offset().saturating_add(own.index_length()).saturating_add(own.data_length()));
        let is_from_cpp = footer.writer == Some(CPP_WRITER);
        Ok(Mended { body, tail: encode(&footer, script), stripe_footers: starts.collect(), is_from_cpp, ..mended })
    }

    fn decode<T: Message + Default>(&self, packed: Bytes) -> io::Result<T> {
        let mut plain = Vec::new();
        Decompressor::new(packed, self.compression, Vec::new()).read_to_end(&mut plain)?;
        Ok(T::decode(&plain[..])?)
    }

    fn with_known_zone(&self, packed: Bytes) -> io::Result<Bytes> {
        let mut footer: StripeFooter = self.decode(packed.clone())?;
        // Times are read as the writer's clock showed them, which a fixed offset does not change. The library is
        // much faster for UTC by that name.
        let is_fixed = |zone: &str| zone.starts_with("GMT") || zone.starts_with("Etc/");
        let zone = footer.writer_timezone.take();
        let Some(zone) = zone.filter(|zone| is_fixed(zone) || zone.parse::<chrono_tz::Tz>().is_err()) else {
            return Ok(packed);
        };
        let fixed = is_fixed(&zone).then_some("UTC");
        let known = JAVA_ZONES.split(' ').find_map(|pair| pair.strip_prefix(&zone)?.strip_prefix('=')).or(fixed);
        footer.writer_timezone =
            Some(known.ok_or_else(|| io::Error::other(format!("its time zone, {zone}, is not known")))?.to_owned());
        Ok(framed(&footer, &self.script).into())
    }
}

fn framed(message: &impl Message, script: &PostScript) -> Vec<u8> {
    let plain = message.encode_to_vec();
    if script.compression() == CompressionKind::None {
        return plain;
    }
    // Each chunk's header has its length, and a bit for "stored as it is".
    let size = CHUNK_BYTES.min(script.compression_block_size.map_or(usize::MAX, |size| size as usize)).max(1);
    plain.chunks(size).flat_map(|chunk| [&(chunk.len() as u32 * 2 + 1).to_le_bytes()[..3], chunk].concat()).collect()
}

fn encode(footer: &Footer, script: PostScript) -> Bytes {
    let tail = framed(footer, &script);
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
        if self.stripe_footers.binary_search(&start).is_ok() && end <= self.body && length > 0 {
            return self.with_known_zone(body);
        }
        let tail = &self.tail[start.saturating_sub(self.body) as usize..end.saturating_sub(self.body) as usize];
        Ok(if tail.is_empty() { body } else { [&body[..], tail].concat().into() })
    }
}

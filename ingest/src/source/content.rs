//! A file's content: its bytes up to a fixed length, decompressed, and converted if they are UTF-16.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use logmill_catalog::{Context, Error, ErrorKind, Hasher, Range, Result, hash_line};
use logmill_storage::{Blob, Object, Stream, is_url};

use super::Reach;
use crate::Progress;

/// File times are this coarse, so a file changed more recently could change again and keep its stamp.
const SETTLED: Duration = Duration::from_millis(20);
const PROBE_BYTES: u64 = 1024;
const COMPRESSED_BUFFER_BYTES: usize = 64 << 10;

/// A file as it was when the load listed it.
#[derive(Debug)]
pub struct Input {
    /// Its name in the ledger and in messages.
    pub name: String,
    path: PathBuf,
    /// The link by which it was found, if any.
    pub link: Option<String>,
    /// The path that a source's template gave, which partitions and fields are then read from.
    pub found_as: Option<String>,
    /// It was not named itself, but found in a folder that was.
    pub in_folder: bool,
    /// Held from the start for objects, and for the files most likely to be rotated. The others are checked when they
    /// are opened.
    handle: Option<Blob>,
    /// What an object's first bytes say. Any read fails once it is replaced, so they are not asked for again.
    probed: OnceLock<(Wrapping, u64)>,
    pub len: u64,
    pub identity: String,
    pub stamp: String,
    /// Whether its stamp can be trusted to change when it does.
    pub settled: bool,
    pub modified_micros: i64,
    /// The UTF-16 of a file with no byte-order mark.
    pub wide: Option<&'static Encoding>,
    reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Wrapping {
    None,
    Utf16,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Deflate,
    Snappy,
    Parquet,
}

impl Input {
    pub fn new(name: String, path: PathBuf, metadata: &Metadata, reach: &Reach) -> Input {
        let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        // A file system that keeps whole seconds may keep only even ones.
        let grain = if metadata.ctime_nsec() == 0 { Duration::from_secs(2) } else { SETTLED };
        Input {
            name,
            path,
            link: None,
            found_as: None,
            in_folder: false,
            handle: None,
            probed: OnceLock::new(),
            len: metadata.len(),
            identity: identity(metadata),
            stamp: format!(
                "{}.{}:{}.{}",
                metadata.mtime(),
                metadata.mtime_nsec(),
                metadata.ctime(),
                metadata.ctime_nsec()
            ),
            settled: SystemTime::now().duration_since(changed).is_ok_and(|age| age > grain),
            modified_micros: metadata.mtime().saturating_mul(1_000_000).saturating_add(metadata.mtime_nsec() / 1000),
            wide: None,
            reach: reach.unlimited(),
        }
    }

    pub fn remote(object: &Object, reach: &Reach) -> Input {
        let name = object.place.url();
        Input {
            path: name.clone().into(),
            link: None,
            found_as: None,
            in_folder: false,
            handle: Some(object.into()),
            probed: OnceLock::new(),
            len: object.len,
            identity: name.clone(),
            name,
            stamp: object.tag.clone().unwrap_or_else(|| object.modified_micros.to_string()),
            settled: true,
            modified_micros: object.modified_micros,
            wide: None,
            reach: reach.unlimited(),
        }
    }

    /// The regular file or the object at a path of the ledger, if there still is one.
    pub fn at(name: &str, reach: &Reach) -> Result<Option<Input>> {
        if is_url(name) {
            return Ok(reach.any_place(name)?.find().cannot("read", name)?.map(|object| Input::remote(&object, reach)));
        }
        let metadata = std::fs::metadata(name).ok().filter(|metadata| metadata.is_file() && name.starts_with('/'));
        Ok(metadata.map(|metadata| Input::new(name.to_owned(), name.into(), &metadata, reach)))
    }

    pub fn is_remote(&self) -> bool {
        self.handle.as_ref().is_some_and(Blob::is_remote)
    }

    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    /// For a search among files, which passes over what cannot be read. An outage must not look like that.
    pub fn unless_unreadable<T>(&self, read: Result<T>) -> Result<Option<T>> {
        match read {
            Err(error) if self.is_remote() && error.kind == ErrorKind::Io => Err(error),
            read => Ok(read.ok()),
        }
    }

    pub fn folder(&self) -> &str {
        folder_of(&self.name)
    }

    /// Refuses a file out of reach, now and each time that it is opened.
    pub fn confine(&mut self, reach: &Reach) -> Result<()> {
        self.reach = reach.clone();
        if self.is_remote() { reach.check_named(&self.name) } else { reach.resolve_if_limited(&self.path) }
    }

    pub fn hold(&mut self) -> Result<()> {
        self.handle = Some(self.blob()?);
        Ok(())
    }

    pub fn blob(&self) -> Result<Blob> {
        if let Some(handle) = &self.handle {
            return Ok(handle.clone());
        }
        match File::open(&self.path).and_then(|file| Ok((identity(&file.metadata()?), file))) {
            Ok((identity, file)) if identity == self.identity => {
                self.reach.check_open(&file, &self.path).map(|()| Blob::start_of(Arc::new(file), self.len))
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause).cannot("read", &self.path),
            _ => Err(self.changed()),
        }
    }

    pub fn changed(&self) -> Error {
        Error::new(
            ErrorKind::Conflict,
            format!("{} was replaced or truncated while it was read: load it again", self.name),
        )
    }

    pub fn open(&self) -> Result<Content<'_>> {
        let blob = self.blob()?;
        let mut raw = blob.stream(0);
        let (wrapping, fingerprint) = self.probed.get().copied().map_or_else(|| self.probe(&mut raw), Ok)?;
        if self.is_remote() {
            _ = self.probed.set((wrapping, fingerprint));
        }
        let wrapping = if wrapping == Wrapping::None && self.wide.is_some() { Wrapping::Utf16 } else { wrapping };
        let raw = Counted { stream: raw, progress: None };
        Ok(Content { input: self, blob, raw, wrapping, decoder: None, offset: 0, fingerprint })
    }

    fn probe(&self, start: &mut Stream) -> Result<(Wrapping, u64)> {
        let probe = start.peek(PROBE_BYTES).map_err(|cause| self.failure(&cause))?;
        let wrapping = match probe[..] {
            [0x1f, 0x8b, ..] => Wrapping::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Wrapping::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => Wrapping::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Wrapping::Xz,
            [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => Wrapping::Parquet,
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Wrapping::Utf16,
            // Hadoop's codecs have no mark but the name.
            [0x78, ..] if self.name.ends_with(".deflate") => Wrapping::Deflate,
            [0, ..] if self.name.ends_with(".snappy") => Wrapping::Snappy,
            _ => Wrapping::None,
        };
        Ok((wrapping, hash_line(&probe)))
    }

    fn failure(&self, cause: &io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle => {
                self.changed()
            }
            _ => Error::new(ErrorKind::Io, format!("cannot read {}: {cause}", self.name)),
        }
    }
}

pub fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(folder, _)| folder)
}

/// The birth time tells a file from a later one that was given the same inode.
fn identity(metadata: &Metadata) -> String {
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    format!("{}:{}:{}", metadata.dev(), metadata.ino(), born.as_nanos())
}

pub struct Content<'a> {
    input: &'a Input,
    blob: Blob,
    /// A decoder takes it over, and leaves one that is at the start.
    raw: Counted,
    wrapping: Wrapping,
    decoder: Option<Box<dyn Read + Send>>,
    offset: u64,
    /// A hash of the file's first bytes, which change if it is truncated and written again.
    pub fingerprint: u64,
}

impl Content<'_> {
    /// Whether an offset of the content is the same offset of the file.
    pub fn is_plain(&self) -> bool {
        self.wrapping == Wrapping::None
    }

    pub fn is_parquet(&self) -> bool {
        self.wrapping == Wrapping::Parquet
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Counts the file's bytes as they are read.
    pub fn report_to(&mut self, progress: Arc<Progress>) {
        self.raw.progress = Some(progress);
    }

    /// Says that it will be read up to `end`, so that an object's bytes are fetched ahead.
    pub fn expect(&mut self, end: u64) {
        if self.decoder.is_none() && !self.is_parquet() {
            self.raw.stream.expect(if self.is_plain() { end } else { u64::MAX });
        }
    }

    /// Returns false if the content ends before `offset`.
    pub fn seek(&mut self, offset: u64) -> Result<bool> {
        if self.is_plain() {
            self.offset = offset.min(self.blob.len());
            if self.offset != self.raw.stream.position() {
                self.raw.stream = self.blob.stream(self.offset);
            }
            return Ok(self.offset == offset);
        }
        if offset < self.offset {
            (self.decoder, self.offset) = (None, 0);
        }
        self.stream_to(offset, |_| ())
    }

    /// Hashes from here to `end`. Returns false if the content ends first.
    pub fn hash_to(&mut self, end: u64, hasher: &mut Hasher) -> Result<bool> {
        self.stream_to(end, |bytes| hasher.update(bytes))
    }

    /// Whether the content goes on from here with exactly these ranges.
    pub fn holds(&mut self, ranges: &[Range]) -> Result<bool> {
        for range in ranges {
            let mut hasher = Hasher::default();
            if !self.hash_to(range.end, &mut hasher)? || hasher.finish() != range.hash {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn stream_to(&mut self, end: u64, mut take: impl FnMut(&[u8])) -> Result<bool> {
        let mut buffer = vec![0; (end - self.offset).min(256 << 10) as usize];
        while self.offset < end {
            let want = buffer.len().min((end - self.offset) as usize);
            match self.fill(&mut buffer[..want])? {
                0 => return Ok(false),
                read => take(&buffer[..read]),
            }
        }
        Ok(true)
    }

    /// Fills `buffer` unless the content ends first, and returns how much it read.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(cause) => return Err(self.explain(cause)),
            }
        }
        self.offset += filled as u64;
        Ok(filled)
    }

    /// Fails if the file is no longer the one that had `fingerprint`, or has shrunk.
    pub fn check(&self, fingerprint: u64) -> Result<()> {
        let Some(file) = self.blob.file() else { return Ok(()) };
        let len = file.metadata().cannot("read", &self.input.name)?.len();
        let intact = len >= self.input.len && self.input.probe(&mut self.blob.stream(0))?.1 == fingerprint;
        intact.then_some(()).ok_or_else(|| self.input.changed())
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_plain() {
            return self.raw.read(buffer);
        }
        if self.decoder.is_none() {
            let fresh = Counted { stream: self.blob.stream(0), progress: self.raw.progress.clone() };
            let raw = BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, std::mem::replace(&mut self.raw, fresh));
            let unpacked: Box<dyn Read + Send> = match self.wrapping {
                Wrapping::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
                Wrapping::Zstd => Box::new(zstd::Decoder::with_buffer(raw)?),
                Wrapping::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(raw)),
                Wrapping::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(raw)),
                Wrapping::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(raw)),
                Wrapping::Snappy => Box::new(super::hadoop::SnappyBlocks::new(raw)),
                Wrapping::Parquet => Box::new(super::parquet::ParquetLines::new(self.blob.clone())?),
                Wrapping::None | Wrapping::Utf16 => Box::new(raw),
            };
            let mut text = DecodeReaderBytesBuilder::new();
            self.decoder = Some(Box::new(text.encoding(self.input.wide).utf8_passthru(true).build(unpacked)));
        }
        self.decoder.as_mut().map_or(Ok(0), |decoder| decoder.read(buffer))
    }

    fn explain(&self, cause: io::Error) -> Error {
        let name = &self.input.name;
        match self.check(self.fingerprint) {
            Err(changed) => changed,
            Ok(()) if self.is_plain() || cause.raw_os_error().is_some() || is_request(&cause) => {
                self.input.failure(&cause)
            }
            Ok(()) => {
                let wrapping = format!("{:?}", self.wrapping).to_lowercase();
                Error::new(ErrorKind::BadData, format!("{name}: its {wrapping} data is cut short or damaged ({cause})"))
            }
        }
    }
}

struct Counted {
    stream: Stream,
    progress: Option<Arc<Progress>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.progress.iter().for_each(|progress| progress.advance(read as u64));
        Ok(read)
    }
}

/// Whether a store failed, as opposed to a decoder.
fn is_request(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle)
        || logmill_storage::is_outage(cause)
        || cause.get_ref().is_some_and(|inner| logmill_storage::is_outage(inner))
}

//! Content of a known length, wherever it lies.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use object_store::GetOptions;

use crate::{Object, Pending, Place};

/// A stream's requests grow from the first size to the second, so that a look at a file's start costs little.
const REQUEST_BYTES: Range<u64> = 64 << 10..4 << 20;
const REQUESTS_AHEAD: usize = 4;

/// Clones share the handle.
#[derive(Debug, Clone)]
pub struct Blob {
    content: Content,
    len: u64,
}

#[derive(Debug, Clone)]
enum Content {
    Memory(Bytes),
    Local(Arc<File>),
    Remote(Arc<Remote>),
}

#[derive(Debug)]
struct Remote {
    places: Vec<Place>,
    /// The one where it was last found.
    last: AtomicUsize,
    tag: Option<String>,
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Blob {
        Blob { len: bytes.len() as u64, content: Content::Memory(bytes) }
    }
}

/// A read fails with [`io::ErrorKind::StaleNetworkFileHandle`] once the object is replaced.
impl From<&Object> for Blob {
    fn from(object: &Object) -> Blob {
        let remote = Remote { places: vec![object.place.clone()], last: 0.into(), tag: object.tag.clone() };
        Blob { content: Content::Remote(Arc::new(remote)), len: object.len }
    }
}

impl Blob {
    pub fn local(file: Arc<File>) -> io::Result<Blob> {
        Ok(Blob::start_of(file.clone(), file.metadata()?.len()))
    }

    /// The first `len` bytes of a file that may go on growing.
    pub fn start_of(file: Arc<File>, len: u64) -> Blob {
        Blob { content: Content::Local(file), len }
    }

    /// An object that may be moved at any time. Each read looks in the `places` in turn.
    pub fn moving(places: Vec<Place>, len: u64) -> Blob {
        Blob { content: Content::Remote(Arc::new(Remote { places, last: 0.into(), tag: None })), len }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.content, Content::Remote(_))
    }

    pub fn file(&self) -> Option<&File> {
        if let Content::Local(file) = &self.content { Some(file) } else { None }
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        self.request(range).wait()
    }

    /// A damaged file can name any range, so it is checked before memory is taken for it.
    pub fn request(&self, range: Range<u64>) -> Pending<Bytes> {
        match &self.content {
            _ if range.start > range.end || range.end > self.len => {
                Pending::ready(Err(io::ErrorKind::UnexpectedEof.into()))
            }
            _ if range.is_empty() => Pending::ready(Ok(Bytes::new())),
            Content::Memory(bytes) => Pending::ready(Ok(bytes.slice(range.start as usize..range.end as usize))),
            Content::Local(file) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                Pending::ready(file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into()))
            }
            Content::Remote(remote) => Pending::start(remote.clone().get(range)),
        }
    }

    pub fn stream(&self, at: u64) -> Stream {
        Stream {
            blob: self.clone(),
            at,
            asked_to: at,
            size: REQUEST_BYTES.start,
            expected_end: None,
            current: Bytes::new(),
            ahead: VecDeque::new(),
        }
    }
}

impl Remote {
    async fn get(self: Arc<Self>, range: Range<u64>) -> io::Result<Bytes> {
        let mut missing = io::ErrorKind::NotFound.into();
        for at in [self.last.load(Relaxed)].into_iter().chain((0..self.places.len()).filter(|_| self.places.len() > 1))
        {
            let (Place { store, key }, if_match) = (&self.places[at], self.tag.clone());
            let options = GetOptions { range: Some(range.clone().into()), if_match, ..GetOptions::default() };
            match async { store.client.get_opts(key, options).await?.bytes().await }.await {
                Ok(bytes) if bytes.len() as u64 != range.end - range.start => {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Ok(bytes) => {
                    self.last.store(at, Relaxed);
                    return Ok(bytes);
                }
                Err(cause @ object_store::Error::NotFound { .. }) => missing = store.error(cause),
                Err(cause) => return Err(store.error(cause)),
            }
        }
        Err(missing)
    }
}

/// Reads on from an offset. For an object, the next parts are on their way while one is used.
pub struct Stream {
    blob: Blob,
    at: u64,
    asked_to: u64,
    size: u64,
    /// Nothing beyond it is asked for before it is needed.
    expected_end: Option<u64>,
    current: Bytes,
    ahead: VecDeque<Pending<Bytes>>,
}

impl Stream {
    pub fn position(&self) -> u64 {
        self.at
    }

    /// Says that it will be read up to `end`, and starts on that.
    pub fn expect(&mut self, end: u64) {
        (self.expected_end, self.size) = (Some(end.min(self.blob.len)), REQUEST_BYTES.end);
        self.ask_ahead();
    }

    /// The next bytes, without moving on. At the start of a stream they are `len`, unless the content is shorter.
    pub fn peek(&mut self, len: u64) -> io::Result<Bytes> {
        let end = self.blob.len.min(self.at + len);
        if !self.blob.is_remote() || self.at >= end {
            return self.blob.read(self.at.min(end)..end);
        }
        self.fetch().map(|()| self.current.slice(..self.current.len().min(len as usize)))
    }

    fn fetch(&mut self) -> io::Result<()> {
        if self.current.is_empty() {
            if self.ahead.is_empty() {
                self.ask(self.blob.len);
            }
            self.current = self.ahead.pop_front().map_or(Ok(Bytes::new()), Pending::wait)?;
            self.ask_ahead();
        }
        Ok(())
    }

    fn ask_ahead(&mut self) {
        let end = self.expected_end.unwrap_or(self.blob.len);
        while self.blob.is_remote()
            && self.size == REQUEST_BYTES.end
            && self.ahead.len() < REQUESTS_AHEAD
            && self.asked_to < end
        {
            self.ask(end);
        }
    }

    fn ask(&mut self, end: u64) {
        let range = self.asked_to..end.min(self.asked_to + self.size);
        (self.asked_to, self.size) = (range.end, (self.size * 4).min(REQUEST_BYTES.end));
        self.ahead.push_back(self.blob.request(range));
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut len = (buffer.len() as u64).min(self.blob.len.saturating_sub(self.at)) as usize;
        if let Some(file) = self.blob.file() {
            file.read_exact_at(&mut buffer[..len], self.at)?;
        } else if len > 0 {
            self.fetch()?;
            len = len.min(self.current.len());
            self.current.copy_to_slice(&mut buffer[..len]);
        }
        self.at += len as u64;
        Ok(len)
    }
}

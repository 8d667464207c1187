//! The files that sorts and groups spill to. They have no names, so not even a crash leaves one behind.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use datafusion::error::Result;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

/// For all queries together.
const MAX_BYTES: u64 = 100 << 30;
const READ_BYTES: usize = 128 << 10;

pub struct Spills {
    folder: PathBuf,
    bytes: Arc<AtomicU64>,
}

#[derive(Clone)]
struct Spill(Arc<Open>);

struct Open {
    file: File,
    bytes: AtomicU64,
    all_bytes: Arc<AtomicU64>,
}

impl Spills {
    pub fn new(folder: PathBuf) -> Spills {
        Spills { folder, bytes: Arc::default() }
    }
}

impl TempFileFactory for Spills {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        let open = Open { file: tempfile::tempfile_in(&self.folder)?, bytes: 0.into(), all_bytes: self.bytes.clone() };
        Ok(Arc::new(Spill(Arc::new(open))))
    }
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        Some(self.0.bytes.load(Relaxed))
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        Ok(Box::pin(futures::stream::try_unfold((self.clone(), 0), async |(spill, offset)| {
            let mut piece = vec![0; READ_BYTES];
            let read = spill.0.file.read_at(&mut piece, offset)?;
            piece.truncate(read);
            Ok((read > 0).then(|| (piece.into(), (spill, offset + read as u64))))
        })))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Spill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.all_bytes.load(Relaxed) > MAX_BYTES {
            return Err(io::Error::other("queries have spilled more than 100 GiB to disk"));
        }
        let written = (&self.0.file).write(bytes)?;
        [&self.0.bytes, &*self.0.all_bytes].into_iter().for_each(|count| _ = count.fetch_add(written as u64, Relaxed));
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Spill {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.all_bytes.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

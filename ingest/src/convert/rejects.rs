//! A load's rejects. They wait on disk until the commit, since there can be any number of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use logmill_catalog::{Context, Reject, Result, SourceId};

use crate::batch::Rejected;
use crate::source::Block;

pub struct Rejects {
    path: PathBuf,
    spool: Mutex<Spool>,
}

#[derive(Default)]
struct Spool {
    file: Option<File>,
    /// Each piece's first.
    first: BTreeMap<usize, Reject>,
}

impl Rejects {
    pub fn new(scratch: &Path) -> Rejects {
        Rejects { path: scratch.join("rejects"), spool: Mutex::default() }
    }

    /// Lines are counted from the start of the piece, since the pieces before it may not have been read yet.
    pub fn add(&self, source: SourceId, block: &Block, rejected: &[Rejected]) -> Result<()> {
        let (mut json, mut first) = (Vec::new(), None);
        let mut line_of = block.line_counter();
        for Rejected { span, reason } in rejected {
            let line = block.lines_before + 1 + u64::from(line_of(span.start));
            let raw = String::from_utf8_lossy(&block.content()[span.clone()]).trim_end_matches('\r').to_owned();
            let reject =
                Reject { source, offset: block.source_offset(span.start as u32), line, raw, reason: reason.clone() };
            serde_json::to_writer(&mut json, &(block.piece, &reject)).internal()?;
            first.get_or_insert(Reject { raw: String::new(), ..reject });
        }
        let mut spool = self.spool.lock().internal()?;
        if let Some(first) =
            first.filter(|first| spool.first.get(&block.piece).is_none_or(|known| first.line < known.line))
        {
            spool.first.insert(block.piece, first);
        }
        let file = spool.file.take().map_or_else(|| File::create(&self.path), Ok).cannot("create", &self.path)?;
        spool.file.insert(file).write_all(&json).cannot("write", &self.path)
    }

    /// The line within the piece, and the reason.
    pub fn first(&self, piece: usize) -> Option<(u64, String)> {
        self.spool.lock().ok()?.first.get(&piece).map(|first| (first.line, first.reason.clone()))
    }

    /// `lines_before` has the lines of each piece's source that come before the piece.
    pub fn read(self, lines_before: Vec<u64>) -> Result<Option<logmill_catalog::Rejects>> {
        let Rejects { path, spool } = self;
        Ok(spool.into_inner().internal()?.file.map(|_| -> logmill_catalog::Rejects {
            Box::new(move |take| {
                let file = BufReader::new(File::open(&path).cannot("read", &path)?);
                serde_json::Deserializer::from_reader(file).into_iter::<(usize, Reject)>().try_for_each(|entry| {
                    let (piece, reject) = entry.cannot("read", &path)?;
                    take(Reject { line: lines_before[piece] + reject.line, ..reject })
                })
            })
        }))
    }
}

//! Values as clients send and get them: PostgreSQL's text and binary forms, and the rows of `COPY`.
//!
//! The wire and the command line both print through here, so they cannot disagree.

mod binary;
mod read;
mod text;
mod write;

pub use binary::text_of;
pub(crate) use read::RowReader;
pub use text::{Printer, show_nuls};
pub use write::{Form, RowWriter};

const BINARY_SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    Text,
    Csv,
    Binary,
}

/// The options of `COPY`.
#[derive(Debug, Clone)]
pub struct CopyFormat {
    pub layout: Layout,
    pub header: bool,
    /// For a file. A client gets [`show_nuls`].
    pub keeps_nuls: bool,
    pub(crate) delimiter: u8,
    pub(crate) null: String,
    pub(crate) quote: u8,
    pub(crate) escape: u8,
    pub(crate) quotes_all: bool,
}

impl CopyFormat {
    pub fn new(layout: Layout) -> CopyFormat {
        let (delimiter, null) = if layout == Layout::Csv { (b',', "") } else { (b'\t', "\\N") };
        CopyFormat {
            layout,
            header: false,
            keeps_nuls: false,
            delimiter,
            null: null.to_owned(),
            quote: b'"',
            escape: b'"',
            quotes_all: false,
        }
    }
}

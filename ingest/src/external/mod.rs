//! Files that Hive and its kin wrote, read with a table's declared columns and never changed.
//!
//! 1. `list` finds a table's partition folders, and the files in one.
//! 2. A [`Reading`] takes part of a file through the reader for its format: `parquet`, `orc`, or `text`, whose lines
//!    are divided into `fields` and read as `values`.
//! 3. `conform` brings each array to its column's type. What PostgreSQL has no type for becomes `json`.

mod conform;
mod fields;
mod json;
mod list;
mod orc;
mod orc_tail;
mod parquet;
mod text;
mod values;

use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{ArrayRef, UInt64Array, new_null_array};
use logmill_catalog::{Encoding, Error, ErrorKind, FileFormat, HiveType, Options, Result};

pub use conform::is_json;
pub use list::{Folders, exists, files, folders, make_folder, named_files};
pub use values::partition_values;

pub use crate::source::Input;

const BATCH_ROWS: usize = 8192;

/// What a reader may fail with. [`Reading::read`] adds the file's name.
type Fault = Box<dyn std::error::Error + Send + Sync>;
/// Takes some rows: how many, and an array for each wanted column that the file has.
type Found<'a> = &'a mut dyn FnMut(usize, Vec<Option<ArrayRef>>) -> Result<(), Fault>;

/// What a query wants of a table's files.
pub struct Reading {
    /// All but the partition keys.
    pub columns: Vec<(String, HiveType)>,
    /// Places in `columns`.
    pub wanted: Vec<usize>,
    /// The table's, which can hold those of its format too.
    pub properties: Options,
    pub pruner: Option<Pruner>,
}

pub struct Pruner {
    /// The columns that it wants to know about.
    pub columns: Vec<String>,
    pub keep: Box<Keep>,
}

/// Says which of a file's row groups or stripes may have a row that is wanted.
type Keep = dyn Fn(&Groups) -> Vec<bool> + Send + Sync;

/// Each array has a value for each group, which is NULL where that is not known.
pub struct Groups {
    pub rows: UInt64Array,
    pub bounds: HashMap<String, Bounds>,
}

pub struct Bounds {
    pub least: ArrayRef,
    pub greatest: ArrayRef,
    pub nulls: UInt64Array,
}

impl Reading {
    /// Reads the lines, row groups or stripes that start within `bytes`. An error of `take` stops it.
    pub fn read(
        &self,
        input: &Input,
        format: &FileFormat,
        bytes: Range<u64>,
        mut take: impl FnMut(usize, Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let mut found = |rows, arrays: Vec<Option<ArrayRef>>| {
            let conformed = self.wanted().zip(arrays).map(|((name, kind), array)| match array {
                Some(array) => {
                    conform::conform(&array, kind).map_err(|cause| format!("column {name} is {kind}, but {cause}"))
                }
                None => Ok(new_null_array(&conform::arrow_type(kind), rows)),
            });
            Ok(take(rows, conformed.collect::<Result<_, _>>()?)?)
        };
        let encoding = format.encoding()?;
        guarded(input, encoding, || match encoding {
            Encoding::Parquet => parquet::read(self, input.blob()?, bytes, &mut found),
            Encoding::Orc => orc::read(self, input.blob()?, bytes, &mut found),
            _ => text::read(self, input, format, bytes, &mut found),
        })
    }

    fn wanted(&self) -> impl Iterator<Item = &(String, HiveType)> {
        self.wanted.iter().map(|&at| &self.columns[at])
    }

    /// Which groups to read, given the bounds of each column that has some.
    fn kept(&self, rows: Vec<u64>, bounds: impl Fn(usize) -> Option<Bounds>) -> Vec<bool> {
        let Some(pruner) = &self.pruner else { return vec![true; rows.len()] };
        let known = self.columns.iter().enumerate().filter(|(_, (name, _))| pruner.columns.contains(name));
        let known = known.filter_map(|(at, (name, kind))| {
            let Bounds { least, greatest, nulls } =
                bounds(at).filter(|bounds| conform::keeps_order(bounds.least.data_type(), kind))?;
            let [least, greatest] = [least, greatest].map(|array| conform::bound(array, kind));
            Some((name.clone(), Bounds { least: least?, greatest: greatest?, nulls }))
        });
        (pruner.keep)(&Groups { bounds: known.collect(), rows: rows.into() })
    }

    /// For a group of which no column is wanted.
    fn count(&self, rows: u64, found: Found) -> Result<(), Fault> {
        (0..rows)
            .step_by(BATCH_ROWS)
            .try_for_each(|at| found((rows - at).min(BATCH_ROWS as u64) as usize, vec![None; self.wanted.len()]))
    }
}

/// Whether parts of the file can be read apart without each starting from its beginning.
pub fn may_split(input: &Input, format: &FileFormat) -> bool {
    matches!(format.encoding(), Ok(Encoding::Parquet | Encoding::Orc))
        || input.open().is_ok_and(|content| content.is_plain())
}

/// Refuses a format that no file could be read with.
pub fn check(format: &FileFormat, columns: &[(String, HiveType)], properties: &Options) -> Result<()> {
    match format.encoding()? {
        Encoding::Parquet | Encoding::Orc => Ok(()),
        _ => text::Layout::new(format, properties, columns).map(drop),
    }
}

/// The format of a file that tells its own: Parquet, ORC, or text with Hive's separator.
pub fn evident_format(input: &Input) -> Result<Option<FileFormat>> {
    let (mut content, mut start) = (input.open()?, [0; 4096]);
    let len = if content.is_parquet() { 0 } else { content.fill(&mut start)? };
    let name = match &start[..len] {
        _ if content.is_parquet() => "parquet",
        start if binary_format(start) == Some(ORC_FILE) => "orc",
        start if start.contains(&1) => "textfile",
        _ => return Ok(None),
    };
    FileFormat::named(name).map(Some)
}

const ORC_FILE: &str = "an ORC file";

/// What a file is, if it starts as one of Hadoop's binary formats and not as text that happens to.
fn binary_format(start: &[u8]) -> Option<&'static str> {
    let is_binary = || {
        start.iter().take(4096).any(|byte| *byte == 0 || (4..8).contains(byte))
            || std::str::from_utf8(&start[..start.len().min(4096)]).is_err_and(|cause| cause.error_len().is_some())
    };
    let marks = [
        (&b"ORC"[..], ORC_FILE),
        (b"SEQ\x06", "a SequenceFile"),
        (b"RCF\x01", "an RCFile"),
        (b"Obj\x01", "an Avro file"),
    ];
    marks.into_iter().find(|(mark, _)| start.starts_with(mark) && is_binary()).map(|(_, name)| name)
}

/// The columns that a Parquet or ORC file says it has.
pub fn columns_of(input: &Input, encoding: Encoding) -> Result<Vec<(String, HiveType)>> {
    guarded(input, encoding, || {
        let schema =
            if encoding == Encoding::Orc { orc::schema(input.blob()?)? } else { parquet::schema(&input.blob()?)? };
        schema
            .fields()
            .iter()
            .map(|field| Ok((field.name().to_lowercase(), conform::hive_type(field.data_type())?)))
            .collect()
    })
}

/// The libraries can panic on a damaged file.
fn guarded<T>(input: &Input, encoding: Encoding, read: impl FnOnce() -> Result<T, Fault>) -> Result<T> {
    let read = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("it is damaged".into()));
    read.map_err(|fault| match fault.downcast::<Error>() {
        Ok(own) => *own,
        Err(cause) if logmill_storage::is_outage(&*cause) => {
            Error::new(ErrorKind::Io, format!("cannot read {}: {cause}", input.name))
        }
        Err(cause) => {
            let format = match encoding {
                Encoding::Parquet => "Parquet",
                Encoding::Orc => "ORC",
                Encoding::Json => "JSON",
                _ => "text",
            };
            Error::new(ErrorKind::BadData, format!("{} cannot be read as {format}: {cause}", input.name))
        }
    })
}

/// Where a file has the column or field that is declared `at` a place. Hive's names have no case, and where it has
/// left them out, the place counts.
fn position<'a>(mut names: impl Iterator<Item = &'a String> + Clone, at: usize, wanted: &str) -> Option<usize> {
    if names.clone().enumerate().all(|(at, name)| name.strip_prefix("_col") == Some(&at.to_string())) {
        return names.nth(at).map(|_| at);
    }
    names
        .clone()
        .position(|name| name == wanted)
        .or_else(|| names.position(|name| name.to_lowercase() == wanted.to_lowercase()))
}

/// The file's columns to read, in its order, and where each wanted one is among them.
fn projection(wanted: Vec<Option<usize>>) -> (Vec<usize>, Vec<Option<usize>>) {
    let read = Vec::from_iter(wanted.iter().flatten().copied().collect::<std::collections::BTreeSet<_>>());
    let places = wanted.iter().map(|column| read.binary_search(column.as_ref()?).ok()).collect();
    (read, places)
}

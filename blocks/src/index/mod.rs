//! A data file's index has, for each block, `bloom` filters of ids, the `shapes` of long texts, and a `summary` or
//! several. It is made from the file alone, and a query that finds none, or a damaged one, reads the file.
//!
//! An index is a list of sections, each with a hash. `format` writes and reads them, and `build` chooses them.

mod bloom;
mod build;
mod format;
mod shapes;
mod summary;

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use logmill_catalog::{Column, ColumnId, ColumnType, Context, Result};
use logmill_storage::Blob;
use parquet::basic::Compression;

pub use build::{build, is_intact, is_worthwhile};
pub(crate) use format::Contents;
use format::Place;
#[cfg(test)]
pub(crate) use shapes::mask;
pub use shapes::{is_legible, legible_part};
pub use summary::{Figure, Summary};

use crate::cache::{Kept, Part};
use crate::decode::decode;
use crate::{Block, Vector};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Section {
    Bloom(ColumnId),
    Shapes(ColumnId),
    /// With the summary's number in its block.
    Figure(u16, Figure),
}

fn open(index: &std::path::Path) -> Option<Blob> {
    std::fs::File::open(index).and_then(|file| Blob::local(file.into())).ok()
}

impl Block {
    pub fn has_index(&self) -> bool {
        self.contents().is_some()
    }

    /// False if the column surely has none of the `values`.
    pub fn may_hold(&self, column: ColumnId, values: &ArrayRef) -> bool {
        let filter = self.section(Section::Bloom(column), |bytes, _| Ok(bloom::Filter::read(&bytes)));
        filter.is_none_or(|filter| filter.may_hold(values))
    }

    /// A text column with its numbers and ids masked. A search for what [`is_legible`] finds the same rows in it.
    pub fn shapes(&self, column: &Column) -> Option<Vector> {
        self.vector(Section::Shapes(column.id), ColumnType::Text)
    }

    /// The smallest summary that has all the figures, each of which comes with its column's type.
    pub fn summary(&self, figures: &[(Figure, ColumnType)]) -> Option<Summary> {
        let contents = self.contents()?;
        let place = |number, figure| contents.place(self.number, Section::Figure(number, figure));
        let sizes = (0..).map_while(|number| Some((place(number, Figure::Rows)?.rows, number)));
        let (rows, number) =
            sizes.filter(|(_, number)| figures.iter().all(|(figure, _)| place(*number, *figure).is_some())).min()?;
        let vectors = [(Figure::Rows, ColumnType::BigInt)]
            .iter()
            .chain(figures)
            .map(|&(figure, kind)| Some((figure, self.vector(Section::Figure(number, figure), figure.kind(kind))?)));
        Some(Summary { rows, vectors: vectors.collect::<Option<_>>()? })
    }

    fn vector(&self, section: Section, kind: ColumnType) -> Option<Vector> {
        let read =
            |bytes, place: &Place| decode(bytes, Compression::ZSTD(Default::default()), kind, place.rows).internal();
        self.section(section, read).map(Arc::unwrap_or_clone)
    }

    fn section<T: Kept>(&self, section: Section, read: impl FnOnce(Bytes, &Place) -> Result<T>) -> Option<Arc<T>> {
        let contents = self.contents()?;
        let place = contents.place(self.number, section)?;
        let make = || read(place.read(self.index_file().ok_or("it is gone").internal()?)?, place);
        self.unless_damaged(self.part(Part::Section(section, place.hash), make))
    }

    fn contents(&self) -> Option<Arc<Contents>> {
        is_worthwhile(self.file()).then_some(())?;
        let read = || Contents::read(self.index_file().ok_or("there is none").internal()?, self.file());
        self.file.contents.get_or_init(|| self.unless_damaged(self.file.cached(0, Part::Contents, read))).clone()
    }

    fn index_file(&self) -> Option<&Blob> {
        self.file.index.get_or_init(|| open(&self.index_path())).as_ref()
    }

    fn index_path(&self) -> std::path::PathBuf {
        self.file.reader.warehouse.index(&self.file().name)
    }

    /// A damaged index is deleted, so that upkeep makes it again.
    fn unless_damaged<T>(&self, read: Result<T>) -> Option<T> {
        if read.is_err() {
            self.file.forget(0, Part::Contents);
            if self.index_file().is_some() && std::fs::remove_file(self.index_path()).is_ok() {
                tracing::warn!("the index of {} is damaged, and will be made again", self.file.path());
            }
        }
        read.ok()
    }
}

//! What a scanner makes of a block: for each field, where its values lie. No value is copied or converted yet.

use std::ops::Range;

use foldhash::HashMap;

use crate::number;
use crate::source::Block;
use crate::summary::Summary;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// At most 18 digits.
    Int,
    /// At most 15 digits, with a point among them and no exponent.
    Decimal,
    /// Any other number, NaN and the infinities included.
    Number,
    Text,
    /// An array, or an object too deep to flatten.
    Json,
}

impl Kind {
    /// The kind of a value in a format that has no types. `007` is text.
    #[inline(always)]
    pub fn of_bare(text: &[u8]) -> Kind {
        match text.first() {
            Some(b'-' | b'0'..=b'9') => match number::scan(text, 0) {
                // Hexadecimal ids such as 12e45 would pass for numbers.
                Some((_, Kind::Number))
                    if text.iter().any(u8::is_ascii_alphabetic) && !text.iter().any(|b| b".+-".contains(b)) =>
                {
                    Kind::Text
                }
                Some((end, kind)) if end == text.len() => kind,
                _ => Kind::Text,
            },
            Some(b't' | b'T') if text.eq_ignore_ascii_case(b"true") => Kind::Bool,
            Some(b'f' | b'F') if text.eq_ignore_ascii_case(b"false") => Kind::Bool,
            _ => Kind::Text,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Kind::Int | Kind::Decimal | Kind::Number)
    }
}

/// One value that is not NULL.
#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub row: u32,
    pub start: u32,
    pub len: u32,
    pub kind: Kind,
}

impl Cell {
    #[inline(always)]
    pub fn text<'a>(&self, data: &'a [u8]) -> &'a [u8] {
        &data[self.span()]
    }

    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// A position in [`Batch::fields`].
pub type FieldId = usize;

pub struct Field {
    /// Nested keys joined by dots.
    pub path: String,
    /// In row order, at most one for a row.
    pub cells: Vec<Cell>,
    /// Values that a later value of the same field in the same record replaced.
    pub shadowed: Vec<Cell>,
    /// Set where the format promises the column even if it has no value.
    pub promised: Option<Summary>,
}

pub struct Rejected {
    pub span: Range<usize>,
    pub reason: String,
}

/// Fields outlive a block, so that a scanner can keep what it has learned about them.
#[derive(Default)]
pub struct Batch {
    pub fields: Vec<Field>,
    /// How many of the first fields belong to the format, and are in its order.
    pub own_fields: usize,
    by_path: HashMap<String, FieldId>,
    /// Where each row's record starts in the block.
    pub offsets: Vec<u32>,
    pub rejected: Vec<Rejected>,
    /// Rows that turned out to be part of a rejected record.
    abandoned: Vec<Range<usize>>,
    /// Text that is not in the block as it stands, such as unescaped strings. It is addressed from `made_start`.
    made: Vec<u8>,
    made_start: usize,
}

impl Batch {
    /// Marks a row that [`Batch::regroup`] drops.
    pub const DROPPED: u32 = u32::MAX;

    pub fn field(&mut self, path: &str) -> FieldId {
        if let Some(&id) = self.by_path.get(path) {
            return id;
        }
        self.by_path.insert(path.to_owned(), self.fields.len());
        self.fields.push(Field { path: path.to_owned(), cells: Vec::new(), shadowed: Vec::new(), promised: None });
        self.fields.len() - 1
    }

    pub fn promise(&mut self, path: &str, summary: Summary) -> FieldId {
        let id = self.field(path);
        self.fields[id].promised = Some(summary);
        id
    }

    pub fn cells_of(&self, path: &str) -> &[Cell] {
        self.by_path.get(path).map_or(&[], |&id| &self.fields[id].cells)
    }

    pub fn shadowed_of(&self, path: &str) -> &[Cell] {
        self.by_path.get(path).map_or(&[], |&id| &self.fields[id].shadowed)
    }

    /// Gives a `ts` to those of the rows that have none.
    pub fn add_times(&mut self, mut times: Vec<(u32, Vec<u8>)>) {
        times.retain(|(row, _)| self.cells_of("ts").binary_search_by_key(row, |cell| cell.row).is_err());
        if !times.is_empty() {
            let field = self.field("ts");
            times.iter().for_each(|(row, text)| self.push_made(field, *row, text));
            self.fields[field].cells.sort_by_key(|cell| cell.row);
            self.fields[field].cells.dedup_by_key(|cell| cell.row);
        }
    }

    /// Gives every row of a finished batch one value. A record's own is shadowed, if it is another.
    pub fn fill(&mut self, path: &str, text: &[u8], block: &mut Block) {
        let (id, rows) = (self.field(path), 0..self.rows() as u32);
        let (start, len, kind, field) =
            (block.append(text) as u32, text.len() as u32, Kind::of_bare(text), &mut self.fields[id]);
        field.shadowed.extend(field.cells.drain(..).filter(|own| own.text(block.all()) != text));
        field.cells.extend(rows.map(|row| Cell { row, start, len, kind }));
    }

    pub fn rows(&self) -> usize {
        self.offsets.len()
    }

    pub fn begin(&mut self, block: &Block) {
        for field in &mut self.fields {
            // Room that the last block did not need is given back, or rare fields would hoard it.
            if field.cells.capacity() > 4 * field.cells.len() + 256 {
                field.cells = Vec::new();
            }
            field.cells.clear();
            field.shadowed = Vec::new();
        }
        self.offsets.clear();
        self.rejected.clear();
        self.made.clear();
        self.made_start = block.padded().len();
    }

    /// Starts the row that the next values belong to.
    #[inline(always)]
    pub fn row(&mut self, offset: usize) -> u32 {
        self.offsets.push(offset as u32);
        self.offsets.len() as u32 - 1
    }

    /// For a field that a record can have only once.
    #[inline(always)]
    pub fn push(&mut self, field: FieldId, row: u32, span: Range<usize>, kind: Kind) {
        self.fields[field].cells.push(Cell {
            row,
            start: span.start as u32,
            len: (span.end - span.start) as u32,
            kind,
        });
    }

    /// Like [`Batch::push`], for a text that is not in the block.
    pub fn push_made(&mut self, field: FieldId, row: u32, text: &[u8]) {
        let span = self.make(|made| made.extend_from_slice(text));
        self.push(field, row, span, Kind::Text);
    }

    /// For a field that a record may repeat: the last value wins.
    #[inline(always)]
    pub fn put(&mut self, field: FieldId, row: u32, span: Range<usize>, kind: Kind) {
        self.put_null(field, row);
        self.push(field, row, span, kind);
    }

    #[inline(always)]
    pub fn put_null(&mut self, field: FieldId, row: u32) {
        let field = &mut self.fields[field];
        if field.cells.last().is_some_and(|last| last.row == row) {
            field.shadowed.extend(field.cells.pop());
        }
    }

    /// Lets `write` append a text, and returns the span by which a cell refers to it.
    pub fn make(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Range<usize> {
        let start = self.made_start + self.made.len();
        write(&mut self.made);
        start..self.made_start + self.made.len()
    }

    /// Rejects a record, with the rows that it began from `first_row` on.
    pub fn reject(&mut self, first_row: usize, span: Range<usize>, reason: String) {
        if first_row < self.rows() {
            self.abandoned.push(first_row..self.rows());
        }
        self.rejected.push(Rejected { span, reason });
    }

    /// After this, every cell is valid UTF-8 within `block.all()`.
    pub fn finish(&mut self, block: &mut Block) {
        if !self.abandoned.is_empty() {
            let mut groups = vec![0; self.rows()];
            self.abandoned.drain(..).for_each(|rows| groups[rows].fill(Self::DROPPED));
            self.regroup(&groups, 1);
        }
        block.append(&self.made);
        if simdutf8::basic::from_utf8(block.content()).is_err() {
            for cell in self.fields.iter_mut().flat_map(|field| field.cells.iter_mut().chain(&mut field.shadowed)) {
                if let std::borrow::Cow::Owned(mended) = String::from_utf8_lossy(cell.text(block.all())) {
                    (cell.start, cell.len) = (block.append(mended.as_bytes()) as u32, mended.len() as u32);
                }
            }
        }
    }

    /// Sorts the rows by their group, keeping the order within each, and drops those marked [`Self::DROPPED`].
    /// Returns each row's new number.
    pub fn regroup(&mut self, groups: &[u32], count: usize) -> Vec<u32> {
        let (numbers, rows) = places(groups.iter().copied(), count);
        self.offsets = reorder(&self.offsets, &numbers, rows);
        for cells in self.fields.iter_mut().flat_map(|field| [&mut field.cells, &mut field.shadowed]) {
            if count > 1 && cells.len() > 1 {
                let (places, kept) = places(cells.iter().map(|cell| groups[cell.row as usize]), count);
                *cells = reorder(cells, &places, kept);
            }
            cells.retain_mut(|cell| {
                cell.row = numbers[cell.row as usize];
                cell.row != Self::DROPPED
            });
        }
        numbers
    }
}

/// A counting sort: the new place of each item, and how many are kept.
fn places(groups: impl Iterator<Item = u32> + Clone, count: usize) -> (Vec<u32>, usize) {
    let mut next = vec![0_u32; count];
    groups.clone().filter(|&group| group != Batch::DROPPED).for_each(|group| next[group as usize] += 1);
    let kept = next.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
    let place =
        |group: u32| next.get_mut(group as usize).map_or(Batch::DROPPED, |next| std::mem::replace(next, *next + 1));
    (groups.map(place).collect(), kept as usize)
}

/// Puts each item at its place, as [`Batch::regroup`] gives them.
pub fn reorder<T: Copy>(items: &[T], places: &[u32], kept: usize) -> Vec<T> {
    let mut moved = items[..kept].to_vec();
    for (item, &place) in items.iter().zip(places).filter(|(_, place)| **place != Batch::DROPPED) {
        moved[place as usize] = *item;
    }
    moved
}

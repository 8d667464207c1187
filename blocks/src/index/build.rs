//! Makes a file's index. What it holds is chosen from each block's values, within a share of the block's size.

use std::sync::Arc;

use logmill_catalog::{Column, ColumnId, ColumnType, Columns, DataFile, Result, Warehouse};
use logmill_ingest::encode_column;

use super::format::{self, Contents, Encoded};
use super::summary::{self, Figures};
use super::{Figure, Section, bloom, shapes};
use crate::{Block, Reader};

/// A smaller file is read about as quickly as its index, and is likely to be merged soon.
const MIN_ROWS: u64 = 8192;
const MAX_PERCENT: usize = 18;
/// Of a wider table, those that most rows have.
const MAX_COLUMNS: usize = 64;
/// Numbers that are ids take up less than one in this many of their range.
const SPARSE_RANGE: u64 = 32;
/// Shapes are kept if they spare reading this many times their bytes.
const SHAPES_GAIN: usize = 10;

pub fn is_worthwhile(file: &DataFile) -> bool {
    file.rows >= MIN_ROWS
}

/// Whether the file has an index, with every section as it was written.
pub fn is_intact(warehouse: &Warehouse, file: &DataFile) -> bool {
    super::open(&warehouse.index(&file.name)).is_some_and(|index| {
        Contents::read(&index, file).is_ok_and(|contents| contents.places().all(|place| place.read(&index).is_ok()))
    })
}

/// Stops where `go_on` fails.
pub fn build(
    reader: &Arc<Reader>,
    file: &Arc<DataFile>,
    columns: &Columns,
    go_on: impl Fn() -> Result<()>,
) -> Result<()> {
    let of_block = |block: Block| go_on().and_then(|()| sections(&block, columns));
    let blocks = reader.blocks(file)?;
    let path = blocks.first().map(|block| block.file.path()).unwrap_or_default();
    let blocks = blocks.into_iter().map(of_block).collect::<Result<Vec<_>>>()?;
    reader.warehouse.put_index(&path, &format::write(&blocks, file))
}

fn sections(block: &Block, table: &Columns) -> Result<Vec<Encoded>> {
    let mut columns: Vec<Column> =
        table.list.iter().filter(|column| block.nulls(column.id) < block.rows()).cloned().collect();
    columns.sort_by_key(|column| block.nulls(column.id));
    columns.truncate(MAX_COLUMNS);
    block.request(columns.iter().map(|column| column.id))?;
    let (mut sections, mut room) = (Vec::new(), block.stored_bytes() * MAX_PERCENT / 100);
    let mut add = |set: Vec<Encoded>| {
        let left = room.checked_sub(stored_bytes(&set));
        left.map(|left| (room = left, sections.extend(set))).is_some()
    };
    let encode = |number: u16, figures: Figures| {
        let encoded = figures.into_iter().map(|(figure, kind, array)| {
            Ok(Encoded {
                section: Section::Figure(number, figure),
                rows: array.len(),
                bytes: encode_column(kind, &array)?,
            })
        });
        encoded.collect::<Result<Vec<_>>>()
    };

    let (mut searches, mut measures, mut number) = (Vec::new(), Vec::new(), 0);
    for column in &columns {
        searches.extend(for_searches(block, column)?.into_iter().map(|section| vec![section]));
    }
    // The smallest of each kind come first, so that as many as can be get in. Sums are asked for more than extremes.
    searches.sort_by_key(|set| stored_bytes(set));
    searches.into_iter().for_each(|set| _ = add(set));
    let time = table.time.and_then(|time: ColumnId| table.get(time));
    for grouped in summary::choose(block, &columns, time)? {
        if add(encode(number, grouped.counts()?)?) {
            for figures in grouped.measures(block, &columns)? {
                measures.push(encode(number, figures)?);
            }
            number += 1;
        }
    }
    let is_extreme = |set: &[Encoded]| matches!(set[0].section, Section::Figure(_, Figure::Min(_)));
    measures.sort_by_key(|set| (is_extreme(set), stored_bytes(set)));
    measures.into_iter().for_each(|set| _ = add(set));
    Ok(sections)
}

fn for_searches(block: &Block, column: &Column) -> Result<Vec<Encoded>> {
    let mut sections = Vec::new();
    if matches!(column.kind, ColumnType::Text | ColumnType::BigInt) {
        let (vector, rows) = (block.distinct(column)?, block.rows());
        // Every block has most of the numbers in a narrow range.
        let is_narrow = block
            .bounds(column.id)
            .is_some_and(|(min, max)| max.abs_diff(min) / SPARSE_RANGE < vector.values.len() as u64);
        let filter = (!is_narrow).then(|| bloom::Filter::encode(&vector.values)).flatten();
        sections.extend(filter.map(|bytes| Encoded { section: Section::Bloom(column.id), rows, bytes }));
        let shapes = shapes::of(&vector)?.map(|shapes| encode_column(column.kind, &shapes.flat()?)).transpose()?;
        let shapes = shapes.filter(|bytes| bytes.len() * SHAPES_GAIN <= block.decoded_bytes(column.id));
        sections.extend(shapes.map(|bytes| Encoded { section: Section::Shapes(column.id), rows, bytes }));
    }
    Ok(sections)
}

fn stored_bytes(set: &[Encoded]) -> usize {
    set.iter().map(Encoded::stored_bytes).sum()
}

//! What the writer encodes, the Parquet library must read back.

use std::sync::Mutex;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringViewArray,
};
use arrow::compute::{cast, concat_batches, max, min, sort_to_indices, take_record_batch};
use arrow::datatypes::{DataType, Int64Type};
use fastrand::Rng;
use logmill_catalog::{Bound, ColumnType, Columns};

use super::*;
use crate::arrays::{self, arrow_type};

#[derive(Default)]
struct Memory(Mutex<Vec<Written>>);

struct Written {
    partition: Partition,
    content: Vec<u8>,
    statistics: std::collections::BTreeMap<ColumnId, logmill_catalog::ColumnStatistics>,
}

impl Store for Memory {
    fn put(&self, file: Encoded) -> Result<Option<DataFile>> {
        let (partition, mut content) = (file.partition.clone(), Vec::new());
        let statistics = file.write(&mut content).unwrap();
        self.0.lock().unwrap().push(Written { partition, content, statistics });
        Ok(None)
    }
}

/// Values of a random shape: constant, few, many, rising or extreme, with no, some or only NULLs.
fn array(rng: &mut Rng, kind: ColumnType, rows: usize) -> ArrayRef {
    let (shape, nulls, mut rising) = (rng.u8(..6), [0.0, 0.0, 0.01, 0.5, 0.999, 1.0][rng.usize(..6)], 1_i64 << 40);
    let spread = 1_i64 << rng.u32(1..20);
    let word = |row: usize| {
        rising += rng.i64(-spread / 8..spread);
        let value = [7, (row / 100) as i64, rng.i64(0..spread), rising, rng.i64(..), [i64::MIN, i64::MAX][row % 2]]
            [usize::from(shape)];
        (rng.f64() >= nulls).then_some(value)
    };
    let (words, to): (Int64Array, _) = ((0..rows).map(word).collect(), arrow_type(kind));
    match kind {
        ColumnType::Boolean => Arc::new(BooleanArray::from_unary(&words, |word| word % 2 == 0)),
        ColumnType::Double => Arc::new(
            words
                .iter()
                .map(|word| word.map(|word| if word == i64::MIN { f64::NAN } else { word as f64 / 8.0 }))
                .collect::<Float64Array>(),
        ),
        ColumnType::Text => Arc::new(
            words
                .iter()
                .map(|word| word.map(|word| format!("{word:x}é").repeat(word.rem_euclid(5) as usize)))
                .collect::<StringViewArray>(),
        ),
        ColumnType::Numeric { precision, .. } => {
            let wide: Decimal128Array = words.unary(|word| (i128::from(word) << 40) % 10_i128.pow(precision.into()));
            Arc::new(wide.with_data_type(to))
        }
        ColumnType::Integer | ColumnType::Date => {
            cast(&words.unary::<_, arrow::datatypes::Int32Type>(|word| word as i32), &to).unwrap()
        }
        _ => cast(&words, &to).unwrap(),
    }
}

#[test]
fn every_type_and_shape_reads_back_with_its_statistics() {
    use ColumnType::*;
    let numerics = [(5, 2), (18, 0), (19, 4), (38, 10)].map(|(precision, scale)| Numeric { precision, scale });
    let mut columns = Columns::default();
    for kind in
        [BigInt, TimestampTz, Boolean, Integer, BigInt, Double, Date, Timestamp, Text, Text].into_iter().chain(numerics)
    {
        columns.add(format!("c{}", columns.list.len()), kind, None);
    }
    columns.time = Some(columns.list[1].id);
    let shared: Vec<_> = columns.list.iter().cloned().map(Arc::new).collect();
    for seed in 0..40 {
        let (mut rng, store) = (Rng::with_seed(seed), Memory::default());
        let mut writer = Writer::new(&store, [Codec::Zstd, Codec::Gzip, Codec::Snappy][seed as usize % 3]);
        let (mut batches, mut next_row, days) = (Vec::new(), 0, if seed == 0 { 1 } else { rng.i64(1..4) });
        // The first seed fills more than a row group.
        for _ in 0..if seed == 0 { 8 } else { rng.usize(1..4) } {
            let rows = if seed == 0 { 40_000 } else { [1, 9, 300, 3000][rng.usize(..4)] };
            let mut arrays: Vec<_> = columns.list.iter().map(|column| array(&mut rng, column.kind, rows)).collect();
            if seed == 0 {
                // Unique text, whose pages are encoded before the row group is full.
                arrays[9] = Arc::new(
                    (0..rows).map(|_| rng.bool().then(|| rng.u64(..).to_string())).collect::<StringViewArray>(),
                );
            }
            arrays[0] = Arc::new(Int64Array::from_iter_values(next_row..next_row + rows as i64));
            let times: Int64Array =
                (0..rows).map(|_| (rng.u8(..) > 0).then(|| rng.i64(0..days * Partition::MICROS_PER_DAY))).collect();
            arrays[1] = cast(&times, &arrow_type(TimestampTz)).unwrap();
            next_row += rows as i64;
            batches.push(
                RecordBatch::try_from_iter_with_nullable(
                    columns.list.iter().zip(arrays).map(|(column, array)| (&column.name, array, true)),
                )
                .unwrap(),
            );
            writer.append_batch(&shared, &columns, batches.last().unwrap()).unwrap();
        }
        writer.finish().unwrap();

        let mut read = Vec::new();
        for file in store.0.into_inner().unwrap() {
            let whole = |rows: Result<arrays::FileRows>| {
                let rows = rows.unwrap();
                let array = |column: &Column| {
                    rows.arrays
                        .get(&column.id)
                        .cloned()
                        .unwrap_or_else(|| arrow::array::new_null_array(&arrow_type(column.kind), rows.len))
                };
                RecordBatch::try_from_iter_with_nullable(
                    columns.list.iter().map(|column| (&column.name, array(column), true)),
                )
                .unwrap()
            };
            let parts: Vec<_> =
                arrays::read(bytes::Bytes::from(file.content).into(), "test", |_| true).unwrap().map(whole).collect();
            let batch = concat_batches(&parts[0].schema(), &parts).unwrap();
            for (column, array) in columns.list.iter().zip(batch.columns()) {
                let statistics = file.statistics.get(&column.id);
                assert_eq!(
                    statistics.map_or(array.len(), |statistics| statistics.nulls as usize),
                    array.null_count(),
                    "seed {seed}"
                );
                assert_eq!(statistics.is_none(), array.null_count() == array.len(), "a file omits all-NULL columns");
                match statistics.and_then(|statistics| statistics.bounds.clone()) {
                    Some((Bound::Int(low), Bound::Int(high))) if !matches!(column.kind, Numeric { .. }) => {
                        let words = cast(array, &DataType::Int64).unwrap();
                        assert_eq!(
                            (min(words.as_primitive::<Int64Type>()), max(words.as_primitive::<Int64Type>())),
                            (Some(low), Some(high))
                        );
                    }
                    Some((Bound::Text(low), Bound::Text(high))) => {
                        let texts = || array.as_string_view().iter().flatten();
                        assert_eq!((texts().min(), texts().max()), (Some(&*low), Some(&*high)), "seed {seed}");
                    }
                    _ => {}
                }
            }
            let partition = |micros: Option<i64>| {
                Partition::of_day(micros.map(|micros| micros.div_euclid(Partition::MICROS_PER_DAY) as i32))
            };
            assert!(
                cast(batch.column(1), &DataType::Int64)
                    .unwrap()
                    .as_primitive::<Int64Type>()
                    .iter()
                    .all(|time| partition(time) == file.partition)
            );
            read.push(batch);
        }
        let read = concat_batches(&read[0].schema(), &read).unwrap();
        let read = take_record_batch(&read, &sort_to_indices(read.column(0), None, None).unwrap()).unwrap();
        for (at, written) in concat_batches(&batches[0].schema(), &batches).unwrap().columns().iter().enumerate() {
            assert!(read.column(at) == written, "seed {seed}: column {at} of type {}", written.data_type());
        }
    }
}
